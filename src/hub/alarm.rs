//! A timer that anybody can set, and that wakes its task only when it is due.

use std::{
    pin::Pin,
    task::{Context, Poll, Waker},
    time::{Duration, Instant},
};
use tokio::time::{Sleep, sleep};

/// Stands for never. A timer that stays registered can be moved without waking its task.
const NEVER: Duration = Duration::from_secs(86_400);

pub struct Alarm {
    sleep: Pin<Box<Sleep>>,
    /// What `sleep` is set for, until it fires.
    set_for: Option<Option<Instant>>,
    rung: bool,
    waker: Option<Waker>,
}

impl Alarm {
    pub fn new() -> Self {
        Self { sleep: Box::pin(sleep(NEVER)), set_for: Some(None), rung: false, waker: None }
    }

    pub fn set(&mut self, due: Option<Instant>, now: Instant) {
        if due.is_some_and(|due| due <= now) {
            self.rung = true;
            self.waker.take().into_iter().for_each(Waker::wake);
        } else if self.set_for.replace(due) != Some(due) {
            self.sleep.as_mut().reset(due.unwrap_or(now + NEVER).into());
        }
    }

    /// After this is ready, the alarm must be set again.
    pub fn poll(&mut self, cx: &mut Context) -> Poll<()> {
        if std::mem::take(&mut self.rung) {
            return Poll::Ready(());
        }
        self.waker.get_or_insert_with(|| cx.waker().clone());
        self.sleep.as_mut().poll(cx).map(|()| self.set_for = None)
    }
}
