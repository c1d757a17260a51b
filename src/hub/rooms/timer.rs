//! A timer that any task can set, and that wakes its own task only when it is due.
//!
//! Every message moves a room's next deadline. Telling the room's task through a channel would wake it each time.

use std::{
    pin::Pin,
    task::{Context, Poll, Waker},
    time::{Duration, Instant},
};
use tokio::time::{Sleep, sleep};

/// Stands for never. A `Sleep` that stays registered can be moved without waking its task.
const NEVER: Duration = Duration::from_secs(86_400);

#[derive(Clone, Copy, PartialEq)]
enum Setting {
    /// It has fired, and must be set again.
    Spent,
    Never,
    At(Instant),
}

pub struct DeadlineTimer {
    sleep: Pin<Box<Sleep>>,
    setting: Setting,
    /// It was set for a time that had already come.
    overdue: bool,
    waker: Option<Waker>,
}

impl DeadlineTimer {
    pub fn new() -> Self {
        Self { sleep: Box::pin(sleep(NEVER)), setting: Setting::Never, overdue: false, waker: None }
    }

    pub fn set(&mut self, due: Option<Instant>, now: Instant) {
        if due.is_some_and(|due| due <= now) {
            self.overdue = true;
            self.waker.take().into_iter().for_each(Waker::wake);
            return;
        }
        let setting = due.map_or(Setting::Never, Setting::At);
        if setting != self.setting {
            self.setting = setting;
            self.sleep.as_mut().reset(due.unwrap_or(now + NEVER).into());
        }
    }

    /// After this is ready, the timer must be set again.
    pub fn poll(&mut self, cx: &mut Context) -> Poll<()> {
        if std::mem::take(&mut self.overdue) {
            return Poll::Ready(());
        }
        self.waker.get_or_insert_with(|| cx.waker().clone());
        self.sleep.as_mut().poll(cx).map(|()| self.setting = Setting::Spent)
    }
}
