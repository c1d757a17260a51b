//! A socket's side of being in a room.

use super::{OpenRoom, Outlet, open_room::Held};
use crate::{
    hub::now,
    protocol::{Event, Patch, Profile, Reason, Refusal, Role, RoomId, UserId},
    room::{Arrival, Departure, MemberKey, Room, RosterSnapshot, Time},
};
use std::{
    sync::Arc,
    time::{Duration, Instant},
};

/// A room that is held open for a socket that is about to join it.
pub struct PendingJoin {
    room: Held,
}

impl PendingJoin {
    pub(super) fn new(room: Held) -> Self {
        Self { room }
    }

    /// Whose entry `resume` would take over.
    pub fn resumable(&self, resume: &str) -> Option<UserId> {
        self.room.read(|state| state.room().resumable(resume).cloned())
    }

    /// Also returns the fields of the `join` that were refused.
    pub fn join(self, arrival: Arrival, outlet: Arc<dyn Outlet>) -> (Membership, Vec<Refusal>) {
        let time = self.room.context().clock.time(now());
        let (member, refusals) = self.room.act(time.instant, |state| state.join(arrival, outlet, time));
        let grace = Some(self.room.context().settings.room.grace);
        (Membership { room: Arc::clone(&self.room), member, grace, reason: Reason::Timeout }, refusals)
    }
}

/// A socket's place in a room. When it is dropped, the entry keeps its place for the grace and then times out.
pub struct Membership {
    room: Arc<OpenRoom>,
    member: MemberKey,
    /// How the entry leaves, once this is dropped.
    grace: Option<Duration>,
    reason: Reason,
}

impl Membership {
    pub fn room(&self) -> &RoomId {
        self.room.id()
    }

    pub fn update(&self, patch: Patch, now: Instant) -> Result<(), Refusal> {
        self.room.act(now, |state| state.room_mut().update(self.member, patch, self.time(now)))
    }

    pub fn send_event(&self, event: Event, now: Instant) -> Result<(), Refusal> {
        self.room.act(now, |state| state.room_mut().send_event(self.member, event, now))
    }

    pub fn reauthorize(&self, profile: Profile, role: Role, now: Instant) {
        self.room.act(now, |state| state.room_mut().reauthorize(self.member, profile, role, self.time(now)));
    }

    pub fn pong(&self, now: Instant) {
        self.room.act(now, |state| state.room_mut().pong(self.member, now));
    }

    pub fn unblocked(&self, now: Instant) {
        self.room.act(now, |state| state.room_mut().unblocked(self.member, now));
    }

    pub fn roster(&self) -> Arc<RosterSnapshot> {
        self.room.update(|state, _| state.room_mut().snapshot())
    }

    /// Ends the entry now.
    pub fn leave(mut self, reason: Reason) {
        self.grace = None;
        self.reason = reason;
    }

    /// Ends the entry after `grace`, or the usual grace if that is shorter, unless it is resumed.
    pub fn leave_after(mut self, grace: Duration, reason: Reason) {
        self.grace = self.grace.min(Some(grace));
        self.reason = reason;
    }

    fn time(&self, now: Instant) -> Time {
        self.room.context().clock.time(now)
    }

    /// An entry in its grace has no socket to count against a limit, so it has a limit of its own.
    fn claim_grace(&self, room: &Room) -> Option<Departure> {
        let grace = self.grace?;
        let claim = self.room.context().entries_in_grace.claim(room.user_of(self.member)?).ok()?;
        Some(Departure::AfterGrace { grace, reason: self.reason, claim })
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        let now = now();
        self.room.act(now, |state| {
            let departure = self.claim_grace(state.room()).unwrap_or(Departure::Now(self.reason));
            state.leave(self.member, departure, now);
        });
    }
}
