//! Decides what keeps a room and the store in step, one job at a time.
//!
//! Sockets are the truth and the store is a copy. No failed call is retried. Whatever goes wrong, the answer is a
//! repair, which subscribes, writes all of this gateway's entries and reads the whole room.

use crate::{
    model::{Batch, Lease, LeaseTiming, RosterWrite},
    room::Room,
    store::{Change, Channel, Repaired, Version},
};
use std::{
    sync::Arc,
    time::{Duration, Instant},
};

/// Messages buffered while a repair is under way. Past this, another repair follows.
const MAX_BUFFERED: usize = 8192;

/// Motion is published on a grid that all rooms share, so that one write to Redis carries many rooms' batches. A
/// lone mover is seen as soon as their batch arrives, so their grid is fine. Others wait for a tick on arrival anyway.
const LONE_MOVER_GRID: Duration = Duration::from_millis(3);
const BUSY_GRID: Duration = Duration::from_millis(8);

/// A message on one of the room's channels.
pub enum Published {
    Change(Arc<Change>),
    Batch(Batch),
}

/// What this gateway needs to hear of a room. Each includes the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Interest {
    None,
    Roster,
    Motion,
}

impl Interest {
    pub fn channels(self) -> &'static [Channel] {
        &[Channel::Roster, Channel::Motion][..self as usize]
    }
}

/// How the room stands with the store.
enum Sync {
    /// The partition is down. Nothing is tried until it is back.
    Suspended,
    /// Something may have been missed.
    Stale { repair_at: Instant },
    /// Messages are buffered until the repair's answer says which of them are new.
    Repairing { buffered: Vec<Published>, then: AfterRepair },
    /// The room has every change up to `version`.
    Live { version: Version, verified_at: Instant },
}

#[derive(Clone, Copy, PartialEq)]
enum AfterRepair {
    GoLive,
    /// Something was missed meanwhile.
    RepairAgain,
}

/// How much of the roster the room is known to have had.
#[derive(Clone, Copy, PartialEq)]
enum Coverage {
    Unloaded,
    /// It was read while the store was recovering, so it may lack entries that had yet to be written back.
    Partial,
    Complete,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum JobKind {
    Unsubscribe,
    Repair,
    Send,
}

#[derive(Debug)]
pub enum Job {
    Unsubscribe(&'static [Channel]),
    Repair(Interest, RosterWrite),
    Send(Option<Batch>, RosterWrite),
}

pub enum Outcome {
    Repaired(Repaired),
    Done,
    Failed(RosterWrite),
}

pub struct Replica {
    gateway: Lease,
    timing: LeaseTiming,
    grid_origin: Instant,
    sync: Sync,
    coverage: Coverage,
    subscribed: Interest,
    running: Option<JobKind>,
    /// When the store's last recovery ends. A repair before then cannot show that anyone is missing.
    recovers_at: Instant,
}

impl Replica {
    pub fn new(gateway: Lease, timing: LeaseTiming, grid_origin: Instant, now: Instant) -> Self {
        Self {
            gateway,
            timing,
            grid_origin,
            sync: Sync::Stale { repair_at: now },
            coverage: Coverage::Unloaded,
            subscribed: Interest::None,
            running: None,
            recovers_at: now,
        }
    }

    pub fn is_loaded(&self) -> bool {
        self.coverage != Coverage::Unloaded
    }

    pub fn is_live(&self) -> bool {
        matches!(self.sync, Sync::Live { .. })
    }

    /// Whether the room has everyone, as they are now.
    pub fn is_current(&self) -> bool {
        self.is_live() && self.coverage == Coverage::Complete
    }

    pub fn is_idle(&self) -> bool {
        self.running.is_none()
    }

    pub fn is_detached(&self) -> bool {
        self.subscribed == Interest::None && self.is_idle()
    }

    /// The room's version and when it was last known to be the store's, while the room is live.
    pub fn verified(&self) -> Option<(Version, Instant)> {
        match self.sync {
            Sync::Live { version, verified_at } => Some((version, verified_at)),
            _ => None,
        }
    }

    pub fn mark_verified(&mut self, now: Instant) {
        if let Sync::Live { verified_at, .. } = &mut self.sync {
            *verified_at = now;
        }
    }

    pub fn suspend(&mut self, room: &mut Room, now: Instant) {
        self.sync = Sync::Suspended;
        room.degrade(now);
    }

    /// The partition has been connected to again.
    pub fn reconnected(&mut self, room: &mut Room, now: Instant) {
        if matches!(self.sync, Sync::Suspended) {
            self.sync = Sync::Stale { repair_at: now };
        }
        self.mark_stale(room, now);
    }

    /// Asks for a repair at `repair_at`, or after the one under way.
    pub fn mark_stale(&mut self, room: &mut Room, repair_at: Instant) {
        room.missed_messages();
        match &mut self.sync {
            Sync::Suspended => {}
            Sync::Repairing { then, .. } => *then = AfterRepair::RepairAgain,
            sync => *sync = Sync::Stale { repair_at },
        }
    }

    pub fn receive(&mut self, published: Published, room: &mut Room, now: Instant) {
        match (&mut self.sync, published) {
            (Sync::Repairing { buffered, .. }, published) if buffered.len() < MAX_BUFFERED => buffered.push(published),
            (Sync::Repairing { then, .. }, _) => *then = AfterRepair::RepairAgain,
            (_, Published::Batch(batch)) => room.apply_batch(batch, now),
            (Sync::Live { version, .. }, Published::Change(change)) if change.before == *version => {
                self.sync = Sync::Live { version: change.after, verified_at: now };
                change.ops.iter().for_each(|op| room.apply_remote(op, now));
                if change.request_motion.as_ref().is_some_and(|sender| *sender != self.gateway) {
                    room.republish_motion(now);
                }
            }
            (Sync::Live { version, .. }, Published::Change(change)) if change.after > *version => {
                self.mark_stale(room, now);
            }
            // The last repair has covered this change, or the next one will.
            (_, Published::Change(_)) => {}
        }
    }

    /// The next job, and when it is due.
    pub fn next_job(&self, room: &Room, wanted: Interest, now: Instant) -> Option<(JobKind, Instant)> {
        if !self.is_idle() {
            return None;
        }
        if wanted < self.subscribed {
            return Some((JobKind::Unsubscribe, now));
        }
        let repair = self.repair_due(room, wanted, now).map(|due| (JobKind::Repair, due.max(now)));
        let send = self.send_due(room).map(|due| (JobKind::Send, due.max(now)));
        // Of two that are both due, the first is taken.
        repair.into_iter().chain(send).min_by_key(|(_, due)| *due)
    }

    fn repair_due(&self, room: &Room, wanted: Interest, now: Instant) -> Option<Instant> {
        match self.sync {
            _ if wanted == Interest::None => None,
            Sync::Suspended | Sync::Repairing { .. } => None,
            Sync::Stale { repair_at } => Some(repair_at),
            Sync::Live { .. } if wanted > self.subscribed => Some(now),
            Sync::Live { .. } if self.coverage == Coverage::Partial => Some(self.recovers_at),
            Sync::Live { .. } => room.missing_due().map(|due| due.max(self.recovers_at)),
        }
    }

    fn send_due(&self, room: &Room) -> Option<Instant> {
        let publish_due = room.unpublished_since().map(|since| {
            let grid = if room.has_lone_mover() { LONE_MOVER_GRID } else { BUSY_GRID }.as_micros() as u64;
            let offset = since.saturating_duration_since(self.grid_origin).as_micros() as u64;
            self.grid_origin + Duration::from_micros(offset.next_multiple_of(grid))
        });
        room.write_due().into_iter().chain(publish_due).min().filter(|_| self.is_live())
    }

    /// Starts the job that `next_job` has named. Its outcome must be given to `finish`.
    pub fn start(&mut self, kind: JobKind, room: &mut Room, wanted: Interest, now: Instant) -> Job {
        self.running = Some(kind);
        match kind {
            JobKind::Send => Job::Send(room.take_batch(), room.take_write(now)),
            JobKind::Repair => {
                // Nothing was heard on a channel that is only now subscribed to.
                if wanted > self.subscribed {
                    room.missed_messages();
                }
                self.sync = Sync::Repairing { buffered: Vec::new(), then: AfterRepair::GoLive };
                self.subscribed = wanted;
                Job::Repair(wanted, room.take_full_write(now))
            }
            JobKind::Unsubscribe => {
                let surplus = &self.subscribed.channels()[wanted.channels().len()..];
                self.subscribed = wanted;
                room.missed_messages();
                if wanted == Interest::None {
                    self.coverage = Coverage::Unloaded;
                    self.mark_stale(room, now);
                }
                Job::Unsubscribe(surplus)
            }
        }
    }

    pub fn finish(&mut self, outcome: Outcome, room: &mut Room, now: Instant) {
        self.running = None;
        match (outcome, &mut self.sync) {
            (Outcome::Repaired(repaired), Sync::Repairing { buffered, then }) => {
                let buffered = std::mem::take(buffered);
                let then = *then;
                self.go_live(repaired, room, now);
                buffered.into_iter().for_each(|published| self.receive(published, room, now));
                if then == AfterRepair::RepairAgain {
                    self.mark_stale(room, now);
                }
            }
            (Outcome::Failed(write), Sync::Repairing { then, .. }) => {
                // If the partition has reconnected meanwhile, that explains the failure.
                let pause =
                    if *then == AfterRepair::RepairAgain { Duration::ZERO } else { self.timing.renewal_interval() };
                self.sync = Sync::Stale { repair_at: now + pause };
                room.write_failed(&write, now);
                room.degrade(now);
            }
            (Outcome::Failed(write), _) => {
                room.write_failed(&write, now);
                // The pause keeps a call that always fails from spinning, while repairs succeed.
                self.mark_stale(room, now + self.timing.least_pause());
            }
            (Outcome::Repaired(_) | Outcome::Done, _) => {}
        }
    }

    fn go_live(&mut self, Repaired { version, recovers_in, ops }: Repaired, room: &mut Room, now: Instant) {
        self.sync = Sync::Live { version, verified_at: now };
        self.recovers_at = now + recovers_in;
        // A roster that was complete stays so through a recovery, because missing entries are kept for a lease.
        let complete = recovers_in.is_zero() || self.coverage == Coverage::Complete;
        self.coverage = if complete { Coverage::Complete } else { Coverage::Partial };
        room.repaired(&ops, recovers_in.is_zero(), now);
    }
}

#[cfg(test)]
mod tests;
