//! When to ping a client, and when to give up on it.

use super::{End, Timing, writer::WriteTimes};
use crate::{hub::now, protocol::Close};
use std::{
    sync::LazyLock,
    time::{Duration, Instant},
};

/// Pings are rounded up to this many steps a heartbeat, so that one wake-up serves many idle sockets.
const GRID_STEPS: u32 = 64;
static GRID_START: LazyLock<Instant> = LazyLock::new(now);

pub struct Heartbeat {
    heard_at: Instant,
    pinged_at: Instant,
}

impl Heartbeat {
    pub fn new(now: Instant) -> Self {
        Self { heard_at: now, pinged_at: now }
    }

    pub fn record_heard(&mut self, now: Instant) {
        self.heard_at = now;
    }

    pub fn record_ping(&mut self, now: Instant) {
        self.pinged_at = now;
    }

    /// Fails if the client has been silent, or has not read, for too long. The check was planned for `due_at`.
    pub fn check(&mut self, timing: &Timing, writes: WriteTimes, due_at: Instant, now: Instant) -> Result<(), End> {
        if due_at + timing.heartbeat / 2 < now {
            // The gateway was paused, which is no fault of the client's. It is pinged, and has time to answer.
            self.heard_at = self.heard_at.max(now.checked_sub(timing.heartbeat).unwrap_or(now));
        } else if self.heard_at + timing.timeout <= now {
            return Err(End::server(Close::TimedOut, "the client is silent"));
        } else if writes.blocked_since.is_some_and(|since| since + timing.timeout <= now) {
            return Err(End::server(Close::Overloaded, "the client reads too slowly"));
        }
        Ok(())
    }

    /// A heartbeat after either direction fell quiet.
    pub fn ping_due_at(&self, timing: &Timing, writes: WriteTimes) -> Instant {
        let wrote_at = writes.wrote_at.unwrap_or(self.heard_at);
        self.heard_at.min(wrote_at).max(self.pinged_at) + timing.heartbeat
    }

    /// The earliest time at which a ping could be due or `check` could fail.
    pub fn next_check(&self, timing: &Timing, writes: WriteTimes) -> Instant {
        let step = (timing.heartbeat / GRID_STEPS).as_micros().max(1) as u64;
        let offset = self.ping_due_at(timing, writes).saturating_duration_since(*GRID_START).as_micros() as u64;
        let ping_at = *GRID_START + Duration::from_micros(offset.next_multiple_of(step));
        let stuck_since = writes.blocked_since.map_or(self.heard_at, |since| since.min(self.heard_at));
        ping_at.min(stuck_since + timing.timeout)
    }
}
