//! The `watch` message that waits to take effect.
//!
//! Applying one verifies a token and opens rooms. So however fast they come, only the newest is kept, and at most one
//! is applied in each interval.

use crate::protocol::WatchList;
use std::time::{Duration, Instant};

pub struct NextList {
    waiting: Option<Box<WatchList>>,
    not_before: Instant,
    interval: Duration,
}

impl NextList {
    pub fn new(interval: Duration, now: Instant) -> Self {
        Self { waiting: None, not_before: now, interval }
    }

    /// A list with no token keeps that of the list that it supersedes.
    pub fn offer(&mut self, mut list: Box<WatchList>) {
        if list.token.is_none() {
            list.token = self.waiting.take().and_then(|superseded| superseded.token);
        }
        self.waiting = Some(list);
    }

    /// For when a later `auth` has brought a newer token.
    pub fn forget_token(&mut self) {
        if let Some(list) = &mut self.waiting {
            list.token = None;
        }
    }

    pub fn due_at(&self) -> Option<Instant> {
        self.waiting.as_ref().map(|_| self.not_before)
    }

    pub fn take_if_due(&mut self, now: Instant) -> Option<Box<WatchList>> {
        let list = self.waiting.take_if(|_| self.not_before <= now)?;
        self.not_before = now + self.interval;
        Some(list)
    }
}
