//! A socket's way into a room, and its place there.

use super::{Hub, now, open_room::OpenRoom};
use crate::{
    protocol::{Event, Patch, Profile, Reason, Refusal, Role, RoomId, UserId},
    room::{Arrival, MemberKey, RosterSnapshot},
};
use std::{pin::pin, sync::Arc, time::Instant};

/// Holds a room open for a socket that is about to join it.
pub struct PendingJoin {
    room: Arc<OpenRoom>,
    wall: fn() -> u64,
}

/// A member's place in a room. Dropping it starts the grace, unless it was told to `leave`.
pub struct Membership {
    room: Arc<OpenRoom>,
    member: MemberKey,
    reason: Option<Reason>,
}

impl Hub {
    /// Opens a room, and waits a moment for its roster. A client that is `resuming` waits for as long as the store is
    /// not known to be down: in a storm of reconnects, giving up early would show it leaving and joining.
    pub async fn enter(self: &Arc<Self>, room: &RoomId, resuming: bool) -> PendingJoin {
        let (room, patience) = self.open(room, |state, _| {
            state.doors += 1;
            if resuming { self.settings.room.lease / 2 } else { state.room.patience() }
        });
        let door = PendingJoin { room, wall: self.wall };
        _ = tokio::time::timeout(patience, door.until_loaded()).await;
        door
    }
}

impl PendingJoin {
    async fn until_loaded(&self) {
        loop {
            let loaded = pin!(self.room.loaded.notified());
            if self.room.with(|state, _| state.replica.is_loaded() || state.room.is_degraded()) {
                return;
            }
            loaded.await;
        }
    }

    /// Whose entry `resume` would take over.
    pub fn resumable(&self, resume: &str) -> Option<UserId> {
        self.room.state.lock().room.resumable(resume).cloned()
    }

    /// Also returns the fields of the `join` that were refused.
    pub fn join(self, arrival: Arrival) -> (Membership, Vec<Refusal>) {
        let now = now();
        let (member, refusals) = self.room.act(now, |room| {
            room.set_epoch((now, (self.wall)()));
            room.join(arrival, now)
        });
        (Membership { room: self.room.clone(), member, reason: None }, refusals)
    }
}

impl Drop for PendingJoin {
    fn drop(&mut self) {
        self.room.with(|state, _| state.doors -= 1);
    }
}

impl Membership {
    pub fn room(&self) -> &RoomId {
        &self.room.id
    }

    pub fn update(&self, patch: Patch, now: Instant) -> Result<(), Refusal> {
        self.room.act(now, |room| room.update(self.member, patch, now))
    }

    pub fn relay(&self, event: Event, now: Instant) -> Result<(), Refusal> {
        self.room.act(now, |room| room.relay(self.member, event, now))
    }

    pub fn reauthorize(&self, profile: Profile, role: Role, now: Instant) {
        self.room.act(now, |room| room.reauthorize(self.member, profile, role, now));
    }

    pub fn pong(&self, now: Instant) {
        self.room.act(now, |room| room.heard_from(self.member, now));
    }

    pub fn unblocked(&self, now: Instant) {
        self.room.act(now, |room| room.unblocked(self.member, now));
    }

    pub fn census(&self) -> Arc<RosterSnapshot> {
        self.room.state.lock().room.census()
    }

    /// With no `reason`, the entry keeps its place for the grace.
    pub fn leave(mut self, reason: Option<Reason>) {
        self.reason = reason;
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        let now = now();
        self.room.act(now, |room| room.leave(self.member, self.reason, now));
    }
}
