//! The date, taken from the store, so that no rule depends on gateways' own clocks agreeing.

use crate::room::Time;
use std::{
    sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    time::Instant,
};
use tokio::sync::Notify;

/// A correction this large makes deadlines that were worked out before it wrong.
const JUMP_MS: u64 = 1000;

/// The time, on a clock that tests can pause.
pub fn now() -> Instant {
    tokio::time::Instant::now().into_std()
}

/// Follows the store's clock from behind, by at most the time that an answer takes to arrive. It is never ahead, so
/// whatever happened here before a kick is also dated before it.
pub struct Clock {
    origin: Instant,
    /// Microseconds since 1970 at `origin`.
    origin_us: AtomicU64,
    synchronized: AtomicBool,
    jumped: Notify,
}

impl Clock {
    /// `unix_ms` counts until the store has been heard from.
    pub fn new(unix_ms: u64) -> Self {
        Self { origin: now(), origin_us: (unix_ms * 1000).into(), synchronized: false.into(), jumped: Notify::new() }
    }

    pub fn unix_ms(&self, instant: Instant) -> u64 {
        (self.origin_us.load(Relaxed) + self.elapsed_us(instant)) / 1000
    }

    pub fn time(&self, instant: Instant) -> Time {
        Time { instant, unix_ms: self.unix_ms(instant) }
    }

    /// Takes in that the store's clock read `store_ms` at some moment between `sent` and `received`. Returns by how
    /// many milliseconds this clock has moved.
    pub fn observe(&self, store_ms: u64, sent: Instant, received: Instant) -> u64 {
        let store_us = store_ms.saturating_mul(1000);
        let earliest = store_us.saturating_sub(self.elapsed_us(received));
        let latest = store_us.saturating_add(999).saturating_sub(self.elapsed_us(sent));
        let current = self.origin_us.load(Relaxed);
        // A slow answer gives a wide range, and must not undo what a quick one has shown.
        if self.synchronized.swap(true, Relaxed) && (earliest..=latest).contains(&current) {
            return 0;
        }
        self.origin_us.store(earliest, Relaxed);
        let moved_ms = current.abs_diff(earliest) / 1000;
        if moved_ms >= JUMP_MS {
            self.jumped.notify_one();
        }
        moved_ms
    }

    /// Only one task may wait for this.
    pub async fn jumped(&self) {
        self.jumped.notified().await;
    }

    fn elapsed_us(&self, instant: Instant) -> u64 {
        instant.saturating_duration_since(self.origin).as_micros() as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::Duration;

    const STORE: u64 = 1_800_000_000_000;

    /// How far behind the store the clock is after each exchange, given as the milliseconds there and back.
    fn lags(own_unix_ms: u64, exchanges: &[(u64, u64)]) -> Vec<u64> {
        let clock = Clock::new(own_unix_ms);
        let at = |millis| clock.origin + Duration::from_millis(millis);
        let lag = |(sent, &(there, back)): (u64, _)| {
            clock.observe(STORE + sent + there, at(sent), at(sent + there + back));
            STORE + 60_000 - clock.unix_ms(at(60_000))
        };
        (0..).step_by(5000).zip(exchanges).map(lag).collect()
    }

    #[test]
    fn the_quickest_answer_decides_whatever_the_machine_says() {
        for own in [STORE - 3000, STORE + 5, STORE + 30_000] {
            assert_eq!(lags(own, &[(20, 20), (900, 900), (20, 2), (1, 700)]), [20, 20, 2, 2]);
        }
    }

    #[test]
    fn a_store_clock_that_is_set_back_is_followed() {
        let clock = Clock::new(STORE);
        clock.observe(STORE, clock.origin, clock.origin);
        assert_eq!(clock.observe(STORE - 9000, clock.origin, clock.origin), 9000);
        assert_eq!(clock.unix_ms(clock.origin), STORE - 9000);
    }
}
