//! A room while this gateway has a use for it: its lock, and the ways to change it and to wait for it.

use super::{
    Published,
    state::{RoomState, RoomStatus},
};
use crate::{
    hub::{Context, now, partition::Partition},
    metrics::METRICS,
    protocol::{Refusal, Relayed, RoomId},
    store::{Scope, Version},
};
use parking_lot::Mutex;
use std::{ops::Deref, pin::pin, sync::Arc, time::Instant};
use tokio::{sync::Notify, time::timeout_at};

pub struct OpenRoom {
    id: RoomId,
    state: Mutex<RoomState>,
    /// Wakes those who wait for the room to be in step with the store, whenever that may have happened or failed.
    progress: Notify,
    /// Wakes the room's task, when something has become due sooner than it had planned.
    due_sooner: Notify,
    context: Arc<Context>,
    partition: Arc<Partition>,
}

/// A live room whose version has not been compared with the store's for a while.
pub struct Unverified {
    pub version: Version,
    pub since: Instant,
    pub only_watched: bool,
}

impl OpenRoom {
    pub(super) fn new(id: RoomId, state: RoomState, context: Arc<Context>, partition: Arc<Partition>) -> Self {
        Self { id, state: state.into(), progress: Notify::new(), due_sooner: Notify::new(), context, partition }
    }

    pub fn id(&self) -> &RoomId {
        &self.id
    }

    pub(super) fn context(&self) -> &Context {
        &self.context
    }

    pub(super) fn partition(&self) -> &Partition {
        &self.partition
    }

    pub(super) fn read<T>(&self, read: impl FnOnce(&RoomState) -> T) -> T {
        read(&self.state.lock())
    }

    /// Changes the room for one of its sockets. If a small room is quiet, the frame goes out from here, with no
    /// other task to wake.
    pub(super) fn act<T>(&self, now: Instant, change: impl FnOnce(&mut RoomState) -> T) -> T {
        let mut state = self.state.lock();
        let result = change(&mut state);
        if !state.room().is_crowd()
            && let Some(mut delivery) = state.flush(now)
        {
            delivery.send(usize::MAX, now);
        }
        self.finish_change(&mut state, now);
        result
    }

    /// Changes the room and leaves the sending to its task, for a caller that serves many rooms.
    pub(super) fn update<T>(&self, change: impl FnOnce(&mut RoomState, Instant) -> T) -> T {
        let mut state = self.state.lock();
        let now = now();
        let result = change(&mut state, now);
        self.finish_change(&mut state, now);
        result
    }

    /// Changes the room for its own task. Also returns when that is next due.
    pub(super) fn work<T>(&self, change: impl FnOnce(&mut RoomState, Instant) -> T) -> (T, Option<Instant>) {
        let mut state = self.state.lock();
        let now = now();
        let result = change(&mut state, now);
        self.apply_effects(&mut state, now);
        (result, state.plan_wake(now))
    }

    fn finish_change(&self, state: &mut RoomState, now: Instant) {
        self.apply_effects(state, now);
        if state.bring_wake_forward(now) {
            self.due_sooner.notify_one();
        }
    }

    fn apply_effects(&self, state: &mut RoomState, now: Instant) {
        let Some((old, new)) = state.apply_effects(&self.id, now) else { return };
        let change = |flag: fn(RoomStatus) -> bool| i64::from(flag(new)) - i64::from(flag(old));
        self.context.counts.rooms().add(change(|status| status.has_members));
        METRICS.crowds.add(change(|status| status.is_crowd));
        if new.is_unstored != old.is_unstored {
            self.partition.rooms().set_unstored(&self.id, new.is_unstored);
            self.report_progress();
        }
    }

    /// Waits until `due`, or until something else has become due sooner.
    pub(super) async fn sleep_until(&self, due: Option<Instant>) {
        match due {
            Some(due) if due <= now() => {}
            Some(due) => _ = timeout_at(due.into(), self.due_sooner.notified()).await,
            None => self.due_sooner.notified().await,
        }
    }

    // What the store's subscriber and the maintenance tasks tell it.

    pub fn receive(&self, published: Published) {
        self.update(|state, now| state.receive(published, now));
    }

    /// The partition is down.
    pub fn suspend(&self) {
        self.update(|state, now| state.replicate(|replica, room| replica.suspend(room, now)));
        self.report_progress();
    }

    /// The partition has been connected to again. If that took so long that the store's tombstones are lost, it can
    /// no longer say whom it expired meanwhile.
    pub fn reconnected(&self, tombstones_lost: bool) {
        self.update(|state, now| {
            if tombstones_lost {
                state.room_mut().assume_all_expired(now);
            }
            state.replicate(|replica, room| replica.reconnected(room, now));
        });
    }

    pub fn unverified(&self, cutoff: Instant) -> Option<Unverified> {
        let state = self.state.lock();
        let (version, since) = state.replica().verified().filter(|(_, since)| *since <= cutoff)?;
        Some(Unverified { version, since, only_watched: state.is_only_watched() })
    }

    pub fn version_checked(&self, matches: bool) {
        self.update(|state, now| {
            state.replicate(
                |replica, room| if matches { replica.mark_verified(now) } else { replica.mark_stale(room, now) },
            )
        });
    }

    // What can be asked of it.

    pub fn spend_event_budget(&self, event: &Relayed) -> Result<(), Refusal> {
        self.update(|state, now| state.room_mut().spend_event_budget(event, now))
    }

    pub fn tier(&self) -> usize {
        self.read(|state| state.room().tier())
    }

    /// Whether this gateway's own entries would put the room in a listing.
    pub fn is_in(&self, scope: Scope) -> bool {
        match scope {
            Scope::Prefix(prefix) => self.id.as_str().starts_with(prefix),
            Scope::User(user) => self.read(|state| state.room().local_entries().any(|entry| entry.user == *user)),
            Scope::Lease(lease) => *lease == self.context.lease,
        }
    }

    /// Whether nothing is left to write, or nothing can be.
    pub fn is_written(&self) -> bool {
        self.read(|state| {
            state.room().is_degraded() || (state.room().write_due().is_none() && state.replica().is_idle())
        })
    }

    // Waiting for the store. Each wait ends early if the room is degraded, and then returns `false`.

    pub(super) fn report_progress(&self) {
        self.progress.notify_waiters();
    }

    pub async fn until_stored(&self) -> bool {
        self.until(|state| !state.is_unstored()).await
    }

    pub(super) async fn until_loaded(&self) -> bool {
        self.until(|state| state.replica().is_loaded()).await
    }

    pub(super) async fn until_live(&self) -> bool {
        self.until(|state| state.replica().is_live()).await
    }

    /// Waits until the entry of `resume` is here, or is known not to be in the store.
    pub(super) async fn until_resume_is_decided(&self, resume: &str) -> bool {
        let is_here = |state: &RoomState| state.room().resumable(resume).is_some();
        if !self.until_loaded().await || self.read(is_here) {
            return self.read(is_here);
        }
        // The client may have been quicker than the news of its entry.
        self.partition.health().next_echo().await;
        self.until(|state| is_here(state) || state.replica().is_live()).await
    }

    async fn until(&self, is_reached: impl Fn(&RoomState) -> bool) -> bool {
        loop {
            let progress = pin!(self.progress.notified());
            match self.read(|state| (is_reached(state), state.room().is_degraded())) {
                (false, false) => progress.await,
                (reached, _) => return reached,
            }
        }
    }
}

/// A reason for a room to stay open though it has no member or watcher.
#[derive(Clone, Copy, PartialEq)]
pub enum Hold {
    Join { guest: bool },
    Repair,
}

/// A room with a [`Hold`] on it, which ends when this is dropped.
pub struct Held {
    room: Arc<OpenRoom>,
    hold: Hold,
}

impl Held {
    pub(super) fn new(room: Arc<OpenRoom>, hold: Hold) -> Self {
        Self { room, hold }
    }
}

impl Deref for Held {
    type Target = Arc<OpenRoom>;

    fn deref(&self) -> &Arc<OpenRoom> {
        &self.room
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.room.update(|state, _| state.remove_hold(self.hold));
    }
}
