//! How fast one connection may send.

use std::time::{Duration, Instant};

const FLOOD_WINDOW: Duration = Duration::from_secs(5);
const WARNING_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug)]
pub struct Rate {
    /// One message is earned back in this time.
    pub interval: Duration,
    pub burst: u32,
    /// This many over the rate, within five seconds, is a flood.
    pub flood: u32,
}

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Within,
    Over,
    Flood,
}

/// A token bucket, kept as the time at which it will be full again.
pub struct Limiter {
    full_at: Instant,
    window_ends: Instant,
    /// The messages over the rate in the current flood window.
    over: u32,
    next_warning_at: Instant,
}

impl Limiter {
    pub fn new(now: Instant) -> Self {
        Self { full_at: now, window_ends: now, over: 0, next_warning_at: now }
    }

    pub fn count(&mut self, rate: Rate, now: Instant) -> Verdict {
        let full_at = self.full_at.max(now) + rate.interval;
        if full_at <= now + rate.interval * rate.burst {
            self.full_at = full_at;
            return Verdict::Within;
        }
        if self.window_ends <= now {
            self.window_ends = now + FLOOD_WINDOW;
            self.over = 0;
        }
        self.over += 1;
        if self.over >= rate.flood { Verdict::Flood } else { Verdict::Over }
    }

    /// Whether to tell the client that it is over a rate, which is done at most once a second.
    pub fn take_warning(&mut self, now: Instant) -> bool {
        let is_due = self.next_warning_at <= now;
        if is_due {
            self.next_warning_at = now + WARNING_INTERVAL;
        }
        is_due
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RATE: Rate = Rate { interval: Duration::from_millis(10), burst: 3, flood: 4 };

    #[test]
    fn a_burst_is_allowed_and_then_earned_back() {
        let start = Instant::now();
        let mut limiter = Limiter::new(start);
        let verdicts = [0, 0, 0, 0, 10, 10].map(|ms| limiter.count(RATE, start + Duration::from_millis(ms)));
        assert_eq!(verdicts.map(|verdict| verdict == Verdict::Within), [true, true, true, false, true, false]);
    }

    #[test]
    fn only_an_excess_within_one_window_is_a_flood() {
        let start = Instant::now();
        let mut limiter = Limiter::new(start);
        let mut last_of = |count, at| (0..count).map(|_| limiter.count(RATE, at)).collect::<Vec<_>>().pop();
        assert_eq!(last_of(6, start), Some(Verdict::Over));
        assert_eq!(last_of(6, start + FLOOD_WINDOW), Some(Verdict::Over));
        assert_eq!(last_of(1, start + FLOOD_WINDOW), Some(Verdict::Flood));
    }
}
