//! When a room's next frame is due.

use crate::room::roster::Demand;
use std::time::{Duration, Instant};

/// The tick of a small room, a crowd and a huge crowd, and the sizes between them.
#[derive(Clone, Copy, Debug)]
pub struct Tiers {
    pub ticks: [Duration; 3],
    pub above: [usize; 2],
}

impl Tiers {
    /// The tier for a room of `size` that was at `tier`. The way down is at four fifths, so that a room on the
    /// edge does not flap.
    pub fn next(&self, tier: usize, size: usize) -> usize {
        let passed = |(index, &above): (usize, &usize)| size > if index < tier { above * 4 / 5 } else { above };
        self.above.iter().enumerate().filter(|&edge| passed(edge)).count()
    }
}

pub struct Pace {
    tiers: Tiers,
    tier: usize,
    last: Option<SentFrame>,
}

struct SentFrame {
    due: Instant,
    at: Instant,
    had_sole_cause: bool,
}

impl Pace {
    pub fn new(tiers: Tiers) -> Self {
        Self { tiers, tier: 0, last: None }
    }

    pub fn tier(&self) -> usize {
        self.tier
    }

    pub fn tick(&self) -> Duration {
        self.tiers.ticks[self.tier]
    }

    pub fn resize(&mut self, size: usize) {
        self.tier = self.tiers.next(self.tier, size);
    }

    /// Whether one connection alone caused the last frame, and one alone causes the next.
    pub fn has_lone_mover(&self, demand: Option<Demand>) -> bool {
        self.last.as_ref().is_none_or(|last| last.had_sole_cause)
            && demand.is_none_or(|demand| demand.sole_cause.is_some())
    }

    /// The first moment from `time` at which a frame may go out.
    ///
    /// A lone mover, who sends once a tick, waits only four fifths of a tick, so that their delay cannot build up.
    /// Others wait a tick from when the last frame was due, so that a late timer does not slow the room.
    pub fn allowed_from(&self, time: Instant, demand: Option<Demand>) -> Instant {
        let Some(last) = &self.last else { return time };
        // A little over four fifths, since the network can bring two frames closer together.
        let soonest = last.at + self.tick() * 41 / 50;
        time.max(if self.has_lone_mover(demand) { soonest } else { soonest.max(last.due + self.tick()) })
    }

    pub fn frame_sent(&mut self, demand: Option<Demand>, due: Instant, now: Instant) {
        let had_sole_cause = demand.is_some_and(|demand| demand.sole_cause.is_some());
        self.last = Some(SentFrame { due, at: now, had_sole_cause });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TIERS: Tiers = Tiers { ticks: [ms(50), ms(100), ms(200)], above: [50, 200] };

    const fn ms(millis: u64) -> Duration {
        Duration::from_millis(millis)
    }

    fn demand(since: Instant, sole_cause: Option<usize>) -> Option<Demand> {
        Some(Demand { since, sole_cause })
    }

    #[test]
    fn the_first_change_in_a_quiet_room_is_sent_at_once() {
        let (mut pace, start) = (Pace::new(TIERS), Instant::now());
        assert_eq!(pace.allowed_from(start, demand(start, None)), start);
        pace.frame_sent(demand(start, None), start, start);
        let later = start + ms(51);
        assert_eq!(pace.allowed_from(later, demand(later, None)), later);
    }

    #[test]
    fn a_lone_mover_waits_less_than_a_tick_and_several_wait_a_whole_one() {
        let (mut pace, start) = (Pace::new(TIERS), Instant::now());
        pace.frame_sent(demand(start, Some(1)), start, start);
        let several = Demand::merge(demand(start, Some(1)), demand(start, Some(2)));
        assert_eq!(pace.allowed_from(start, demand(start, Some(1))), start + ms(41));
        assert_eq!(pace.allowed_from(start, several), start + ms(50));

        pace.frame_sent(several, start, start);
        assert_eq!(pace.allowed_from(start, demand(start, Some(1))), start + ms(50));
    }

    #[test]
    fn a_late_frame_delays_the_next_only_as_far_as_it_must() {
        let (mut pace, start) = (Pace::new(TIERS), Instant::now());
        for (late, next) in [(5, 50), (30, 71)] {
            pace.frame_sent(demand(start, None), start, start + ms(late));
            assert_eq!(pace.allowed_from(start, demand(start, None)), start + ms(next));
        }
    }

    #[test]
    fn a_room_slows_down_above_a_size_and_speeds_up_at_four_fifths_of_it() {
        let mut pace = Pace::new(TIERS);
        for (size, tick) in [(50, 50), (51, 100), (41, 100), (201, 200), (161, 200), (160, 100), (40, 50), (300, 200)] {
            pace.resize(size);
            assert_eq!(pace.tick(), ms(tick), "with {size}");
        }
    }
}
