//! When a room's next frame is due.

use super::PeerKey;
use std::time::{Duration, Instant};

/// The tick of a small room, a crowd and a huge crowd, and the sizes between them.
#[derive(Clone, Copy, Debug)]
pub struct Steps {
    pub ticks: [Duration; 3],
    pub above: [usize; 2],
}

impl Steps {
    /// The step for `size` entries, coming from `step`. The way down is at four fifths, so that a room on the
    /// edge does not flap.
    pub fn next(&self, step: usize, size: usize) -> usize {
        let passed = |(index, &above): (usize, &usize)| size > if index < step { above * 4 / 5 } else { above };
        self.above.iter().enumerate().filter(|&edge| passed(edge)).count()
    }
}

pub struct Pace {
    steps: Steps,
    pub step: usize,
    last: Option<Sent>,
    wanted: Option<Wanted>,
}

struct Sent {
    due: Instant,
    at: Instant,
    solo: bool,
}

struct Wanted {
    since: Instant,
    /// The one connection that has changed, while there is only one.
    solo: Option<PeerKey>,
}

impl Pace {
    pub fn new(steps: Steps) -> Self {
        Self { steps, step: 0, last: None, wanted: None }
    }

    pub fn tick(&self) -> Duration {
        self.steps.ticks[self.step]
    }

    /// Follows the room's size, and says whether it is a crowd.
    pub fn resize(&mut self, size: usize) -> bool {
        self.step = self.steps.next(self.step, size);
        self.step > 0
    }

    pub fn want_frame(&mut self, by: Option<PeerKey>, now: Instant) {
        let wanted = self.wanted.get_or_insert(Wanted { since: now, solo: by });
        wanted.solo = wanted.solo.filter(|solo| Some(*solo) == by);
    }

    /// Whether one connection has been the only one to change lately.
    pub fn is_solo(&self) -> bool {
        self.last.as_ref().is_none_or(|last| last.solo)
            && self.wanted.as_ref().is_none_or(|wanted| wanted.solo.is_some())
    }

    pub fn due(&self) -> Option<Instant> {
        self.wanted.as_ref().map(|wanted| self.allowed_from(wanted.since))
    }

    /// The first moment from `time` at which a frame may go out. A lone mover waits only four fifths of a tick, so
    /// that their delay cannot build up. Counting from when the last frame was due keeps lateness from adding up.
    pub fn allowed_from(&self, time: Instant) -> Instant {
        let Some(last) = &self.last else { return time };
        // A little over, since the network can bring two frames closer together.
        let soonest = last.at + self.tick() * 41 / 50;
        time.max(if self.is_solo() { soonest } else { soonest.max(last.due + self.tick()) })
    }

    /// Ends the wait. A flush with nothing in it for anybody leaves the room quiet.
    pub fn flushed(&mut self, counts: bool, due: Instant, now: Instant) {
        let solo = self.wanted.take().is_some_and(|wanted| wanted.solo.is_some());
        if counts {
            self.last = Some(Sent { due, at: now, solo });
        }
    }
}
