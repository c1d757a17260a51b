//! Keeps a room and the store in step, one job at a time.
//!
//! Sockets are the truth and the store is a copy. No failed call is retried: whatever goes wrong, the answer is the
//! one repair, which subscribes, writes this gateway's entries and reads the room.

use super::Hub;
use crate::{
    metrics::METRICS,
    model::{Batch, Lease, RosterWrite},
    protocol::RoomId,
    room::Room,
    store::{self, Channel, Repaired, StoreEvent, Version},
};
use futures_util::future::try_join_all;
use std::{
    sync::atomic::Ordering::Relaxed,
    time::{Duration, Instant},
};

/// Messages held while a repair is under way. Past this, another repair follows.
const MAX_HELD: usize = 8192;

/// Motion is published on a grid that all rooms share, so that one write to Redis carries many rooms' batches. A
/// lone mover is seen as soon as it arrives, so its grid is fine. Others wait for a tick on arrival anyway.
const SOLO_GRID: Duration = Duration::from_millis(3);
const BUSY_GRID: Duration = Duration::from_millis(8);

/// What this gateway needs to hear of a room. Each includes the one before.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Interest {
    None,
    Roster,
    Motion,
}

impl Interest {
    fn channels(self) -> &'static [Channel] {
        &[Channel::Roster, Channel::Motion][..self as usize]
    }
}

enum Standing {
    /// The partition is out of reach, and says when it is back.
    Suspended,
    Stale {
        repair_at: Instant,
    },
    /// Holds what is heard until the repair's answer says which of it is new. With `again`, something was missed.
    Repairing {
        held: Vec<StoreEvent>,
        again: bool,
    },
    Live(Version),
}

pub struct Replica {
    gateway: Lease,
    standing: Standing,
    subscribed: Interest,
    busy: bool,
    /// A repair has answered since the subscription began.
    loaded: bool,
    /// A repair has answered while the store was settled, so nobody is lacking for want of being written back.
    complete: bool,
    /// The room must stay open for its next repair, to see what the store credits to this gateway.
    inspecting: bool,
    settles_at: Instant,
    /// When the version was last known to be the store's.
    confirmed_at: Instant,
    grid_origin: Instant,
}

pub enum Job {
    Repair(Interest, RosterWrite),
    Send(Option<Batch>, RosterWrite),
    Unsubscribe(&'static [Channel]),
}

pub enum Outcome {
    Repaired(Repaired),
    Done,
    Failed(RosterWrite),
}

impl Replica {
    pub fn new(gateway: Lease, grid_origin: Instant, now: Instant) -> Self {
        Self {
            gateway,
            standing: Standing::Stale { repair_at: now },
            subscribed: Interest::None,
            busy: false,
            loaded: false,
            complete: false,
            inspecting: false,
            settles_at: now,
            confirmed_at: now,
            grid_origin,
        }
    }

    pub fn is_loaded(&self) -> bool {
        self.loaded
    }

    pub fn is_complete(&self) -> bool {
        self.complete
    }

    pub fn inspect(&mut self) {
        self.inspecting = !matches!(self.standing, Standing::Live(_));
    }

    pub fn is_inspecting(&self) -> bool {
        self.inspecting
    }

    pub fn is_busy(&self) -> bool {
        self.busy
    }

    pub fn is_detached(&self) -> bool {
        self.subscribed == Interest::None && !self.busy
    }

    pub fn suspend(&mut self, room: &mut Room, now: Instant) {
        self.standing = Standing::Suspended;
        room.degrade(now);
    }

    /// Asks for a repair. A suspended replica waits for `resume`.
    pub fn suspect(&mut self, repair_at: Instant) {
        match &mut self.standing {
            Standing::Suspended => {}
            Standing::Repairing { again, .. } => *again = true,
            standing => *standing = Standing::Stale { repair_at },
        }
    }

    pub fn resume(&mut self, now: Instant) {
        match self.standing {
            Standing::Suspended => self.standing = Standing::Stale { repair_at: now },
            _ => self.suspect(now),
        }
    }

    /// The version to check against the store's, if nothing has confirmed it since `cutoff`.
    pub fn unconfirmed(&self, cutoff: Instant) -> Option<Version> {
        match self.standing {
            Standing::Live(version) if self.confirmed_at <= cutoff => Some(version),
            _ => None,
        }
    }

    pub fn confirm(&mut self, now: Instant) {
        self.confirmed_at = now;
    }

    pub fn hear(&mut self, heard: StoreEvent, room: &mut Room, now: Instant) {
        match (&mut self.standing, heard) {
            (Standing::Repairing { held, .. }, heard) if held.len() < MAX_HELD => held.push(heard),
            (Standing::Repairing { again, .. }, _) => *again = true,
            (_, StoreEvent::Batch(_, batch)) => room.learn_batch(batch, now),
            (Standing::Live(version), StoreEvent::Change(_, change)) if change.before == *version => {
                (*version, self.confirmed_at) = (change.after, now);
                change.ops.iter().for_each(|fact| room.learn(fact, now));
                if change.request_motion.as_ref().is_some_and(|sender| *sender != self.gateway) {
                    room.republish(now);
                }
            }
            (Standing::Live(version), StoreEvent::Change(_, change)) if change.after > *version => self.suspect(now),
            _ => {}
        }
    }

    /// When `next_job` will have one.
    pub fn due(&self, room: &Room, wanted: Interest, now: Instant) -> Option<Instant> {
        if self.busy {
            None
        } else if wanted < self.subscribed {
            Some(now)
        } else {
            [self.repair_due(room, wanted, now), self.send_due(room)].into_iter().flatten().min()
        }
    }

    fn repair_due(&self, room: &Room, wanted: Interest, now: Instant) -> Option<Instant> {
        match self.standing {
            _ if wanted == Interest::None => None,
            Standing::Stale { repair_at } => Some(repair_at),
            Standing::Live(_) if wanted > self.subscribed => Some(now),
            Standing::Live(_) if !self.complete => Some(self.settles_at),
            Standing::Live(_) => room.missing_due().map(|due| due.max(self.settles_at)),
            Standing::Suspended | Standing::Repairing { .. } => None,
        }
    }

    fn send_due(&self, room: &Room) -> Option<Instant> {
        let publish_due = room.unpublished().map(|(since, solo)| {
            let grid = if solo { SOLO_GRID } else { BUSY_GRID }.as_micros() as u64;
            let offset = since.saturating_duration_since(self.grid_origin).as_micros() as u64;
            self.grid_origin + Duration::from_micros(offset.next_multiple_of(grid))
        });
        [room.write_due(), publish_due]
            .into_iter()
            .flatten()
            .min()
            .filter(|_| matches!(self.standing, Standing::Live(_)))
    }

    pub fn next_job(&mut self, room: &mut Room, wanted: Interest, now: Instant) -> Option<Job> {
        self.due(room, wanted, now).filter(|due| *due <= now)?;
        self.busy = true;
        Some(if wanted < self.subscribed {
            let surplus = &std::mem::replace(&mut self.subscribed, wanted).channels()[wanted as usize..];
            if wanted == Interest::None {
                (self.loaded, self.complete) = (false, false);
                self.suspect(now);
            }
            Job::Unsubscribe(surplus)
        } else if self.repair_due(room, wanted, now).is_some_and(|due| due <= now) {
            (self.standing, self.subscribed) = (Standing::Repairing { held: Vec::new(), again: false }, wanted);
            Job::Repair(wanted, room.take_all_changes(now))
        } else {
            Job::Send(room.take_batch(), room.take_changes(now))
        })
    }

    pub fn finish(&mut self, outcome: Outcome, room: &mut Room, retry_after: Duration, now: Instant) {
        self.busy = false;
        match (outcome, &mut self.standing) {
            (Outcome::Repaired(Repaired { version, recovers_in, ops }), Standing::Repairing { held, again }) => {
                let (held, again) = (std::mem::take(held), *again);
                self.standing = Standing::Live(version);
                (self.loaded, self.settles_at, self.confirmed_at) = (true, now + recovers_in, now);
                self.complete |= recovers_in.is_zero();
                self.inspecting &= again;
                room.repaired(&ops, recovers_in.is_zero(), now);
                held.into_iter().for_each(|heard| self.hear(heard, room, now));
                if again {
                    self.suspect(now);
                }
            }
            (Outcome::Failed(changes), Standing::Repairing { again, .. }) => {
                self.standing = Standing::Stale { repair_at: if *again { now } else { now + retry_after } };
                room.write_failed(&changes, now);
                room.degrade(now);
            }
            (Outcome::Failed(changes), _) => {
                room.write_failed(&changes, now);
                // The pause keeps a call that always fails from spinning, while repairs succeed.
                self.suspect(now + retry_after / 20);
            }
            (Outcome::Repaired(_) | Outcome::Done, _) => {}
        }
    }
}

impl Job {
    pub async fn run(self, hub: &Hub, room: &RoomId) -> Outcome {
        let (result, changes) = match self {
            Self::Repair(interest, changes) => (repair(hub, room, interest, &changes).await, changes),
            Self::Send(batch, changes) => (send(hub, room, batch, &changes).await, changes),
            Self::Unsubscribe(channels) => {
                // A failure ends the connection, and its subscriptions with it.
                _ = try_join_all(channels.iter().map(|channel| hub.store.unsubscribe(room, *channel))).await;
                return Outcome::Done;
            }
        };
        result.unwrap_or_else(|error| {
            tracing::debug!(%error, "a room is out of step with the store");
            hub.partition_of(room).pulse.hurry();
            Outcome::Failed(changes)
        })
    }
}

async fn repair(hub: &Hub, room: &RoomId, interest: Interest, changes: &RosterWrite) -> store::Result<Outcome> {
    let _turn = hub.partition_of(room).repairs.acquire().await;
    let repaired = async {
        try_join_all(interest.channels().iter().map(|channel| hub.store.subscribe(room, *channel))).await?;
        hub.store.repair(room, changes).await
    };
    let repaired = repaired.await;
    METRICS.repairs.with_label_values(&[if repaired.is_ok() { "ok" } else { "failed" }]).inc();
    repaired.map(Outcome::Repaired)
}

/// Publishes before it writes, so that a parting event is heard before the leaving.
async fn send(hub: &Hub, room: &RoomId, batch: Option<Batch>, changes: &RosterWrite) -> store::Result<Outcome> {
    if let Some(batch) = batch {
        let from = Some((hub.lease.clone(), hub.batches.fetch_add(1, Relaxed)));
        hub.store.publish(room, &Batch { from, ..batch }).await?;
    }
    if !changes.puts.is_empty() || !changes.removals.is_empty() {
        hub.store.write(room, changes).await?;
    }
    Ok(Outcome::Done)
}
