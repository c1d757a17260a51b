//! What this gateway's own clients do to a room: join, resume and change their entry.

use super::{
    Entry, Outlet, PeerKey, Room, audit,
    crowd::View,
    peer::{Fields, Own, Tenure},
};
use crate::{
    metrics::METRICS,
    protocol::{Close, ConnId, Motion, MotionPatch, Patch, Profile, Refusal, Role, State, Status, UserId},
};
use std::{
    sync::Arc,
    time::{Duration, Instant},
};
use subtle::ConstantTimeEq;

/// Names a member until it calls `leave`, even after it has lost its entry.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MemberKey(pub(super) usize);

/// A socket in the room, and what its client knows.
pub(super) struct Member {
    pub outlet: Arc<dyn Outlet>,
    /// `None` once the room has closed the socket.
    pub peer: Option<PeerKey>,
    pub stage: Stage,
    pub tick: Duration,
    pub degraded: bool,
    pub view: View,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    /// Its snapshot waits for the store, so that a client that has joined is also in REST's answers.
    Waiting,
    New,
    Current,
    /// It has missed a frame, and is owed a snapshot.
    Behind,
}

pub struct Arrival {
    pub user: UserId,
    pub profile: Profile,
    pub role: Role,
    pub resume: Option<String>,
    /// The unguessable part of `resume`, should this be a new entry.
    pub secret: Arc<str>,
    pub patch: Patch,
    pub outlet: Arc<dyn Outlet>,
}

impl Room {
    /// Whose entry `resume` would take over.
    pub fn resumable(&self, resume: &str) -> Option<&UserId> {
        self.find_resumed(resume).map(|key| &self.peers[key].entry.user)
    }

    fn find_resumed(&self, resume: &str) -> Option<PeerKey> {
        let (id, secret) = resume.split_once('.')?;
        let key = *self.by_id.get(&id.parse().ok()?)?;
        let peer = &self.peers[key];
        let leaving = peer.own.as_ref().is_some_and(|own| matches!(own.tenure, Tenure::Leaving(_)));
        let proven = peer.entry.secret.as_ref()?.as_bytes().ct_eq(secret.as_bytes());
        (proven.into() && peer.is_present() && !leaving).then_some(key)
    }

    /// Seats a client, and returns the fields of its `join` that were refused.
    pub fn join(&mut self, arrival: Arrival, now: Instant) -> (MemberKey, Vec<Refusal>) {
        let Arrival { user, mut profile, role, resume, secret, mut patch, outlet } = arrival;
        let refusals = patch.vet(role, &State::default(), &Motion::default(), self.settings.max_entry_bytes);
        if user.is_guest() {
            profile = self.guest_profile(&user);
        }
        let resumed =
            resume.and_then(|resume| self.find_resumed(&resume)).filter(|&key| self.peers[key].entry.user == user);
        let key = resumed.unwrap_or_else(|| self.insert_own(user, secret, now));
        self.evict(key, Close::ResumedElsewhere, "resumed on another socket");

        let (tick, view) = (self.pace.tick(), View::default());
        let member = Member { outlet, peer: Some(key), stage: Stage::Waiting, tick, degraded: false, view };
        let member = MemberKey(self.members.insert(member));
        (self.peers[key].own, self.peers[key].missing_since) = (Some(Own::new(member)), None);
        let (gateway, wall) = (self.gateway.clone(), self.wall(now));
        self.revise(key, now, |entry| {
            entry.owner_epoch = Entry::epoch_after(entry.owner_epoch, wall);
            (entry.lease, entry.profile, entry.role, entry.reconnecting) = (gateway, profile, role, false);
        });
        self.apply_own(key, patch.whole(), now);
        if self.degraded {
            self.admit(key, now);
        } else {
            self.set_deadline(key, now + self.patience());
        }

        if resumed.is_some() { &METRICS.resumes } else { &METRICS.joins }.inc();
        audit::join(&self.id, &self.peers[key].entry, resumed.is_some());
        (member, refusals)
    }

    /// How long a join waits for a store that has stopped answering but is not yet known to be down.
    pub fn patience(&self) -> Duration {
        (self.settings.lease / 4).min(Duration::from_secs(1))
    }

    fn insert_own(&mut self, user: UserId, secret: Arc<str>, now: Instant) -> PeerKey {
        let mut id = ConnId::random(&mut self.rng);
        while self.by_id.contains_key(&id) {
            id = ConnId::random(&mut self.rng);
        }
        let entry = Entry { secret: Some(secret), ..Entry::new(id, user, self.gateway.clone(), self.wall(now)) };
        self.insert(entry.into(), now)
    }

    fn guest_profile(&self, guest: &UserId) -> Profile {
        let entries = || self.peers.iter().filter(|(_, peer)| peer.gone.is_none()).map(|(_, peer)| &peer.entry);
        match entries().find(|entry| entry.user == *guest) {
            Some(other_tab) => other_tab.profile.clone(),
            None => Profile::for_guest(guest, entries().map(|entry| (&entry.user, &entry.profile))),
        }
    }

    /// Ends the wait for the store: the member gets its snapshot, and the others see it join.
    pub(super) fn admit(&mut self, key: PeerKey, now: Instant) {
        let Some(own) = &mut self.peers[key].own else { return };
        let Some(member) = own.member().map(|member| &mut self.members[member.0]) else { return };
        if member.stage == Stage::Waiting {
            (member.stage, own.deadline) = (Stage::New, None);
            self.reveal(key, now);
            self.pace.want_frame(Some(key), now);
        }
    }

    /// Applies a `p` whole, or refuses it whole.
    pub fn update(&mut self, member: MemberKey, mut patch: Patch, now: Instant) -> Result<(), Refusal> {
        let Some(key) = self.heard_from(member, now) else { return Ok(()) };
        let peer = &self.peers[key];
        let refusals = patch.vet(peer.entry.role, &peer.entry.state, &peer.motion, self.settings.max_entry_bytes);
        refusals.into_iter().next().map_or(Ok(()), Err)?;
        self.apply_own(key, patch, now);
        Ok(())
    }

    /// Follows a fresh token.
    pub fn reauthorize(&mut self, member: MemberKey, profile: Profile, role: Role, now: Instant) {
        let Some(key) = self.heard_from(member, now) else { return };
        let entry = &self.peers[key].entry;
        if (&entry.profile, entry.role) != (&profile, role) {
            self.revise(key, now, |entry| (entry.profile, entry.role) = (profile, role));
            self.apply_own(key, Patch::clearing_beyond(role), now);
        }
    }

    /// Notes a sign of life, and returns the member's peer if it still has one.
    pub fn heard_from(&mut self, member: MemberKey, now: Instant) -> Option<PeerKey> {
        let key = self.members[member.0].peer?;
        let own = self.peers[key].own.as_mut()?;
        if own.tenure == Tenure::Doubted(member) {
            (own.tenure, own.stored) = (Tenure::Connected(member), false);
            self.revise(key, now, |entry| entry.owner_epoch += 1);
        }
        Some(key)
    }

    /// The member's socket takes frames again.
    pub fn unblocked(&mut self, member: MemberKey, now: Instant) {
        if matches!(self.members[member.0].stage, Stage::New | Stage::Behind) {
            self.pace.want_frame(None, now);
        }
    }

    pub(super) fn apply_own(&mut self, key: PeerKey, patch: Patch, now: Instant) {
        let entry = &self.peers[key].entry;
        if let Some(state) = patch.state_after(&entry.state).filter(|state| *state != entry.state) {
            let wall = self.wall(now);
            self.revise(key, now, |entry| entry.set_state(state, wall));
        }
        let peer = &mut self.peers[key];
        let active = peer.entry.status() == Status::Active;
        let fields = peer.apply(if active { patch.motion } else { MotionPatch { cursor: Some(None), ..patch.motion } });
        if fields != Fields::empty() {
            self.note(key, fields, now);
            self.publish(key, fields, now);
        }
    }

    /// Changes one of this gateway's entries, for its clients and for the store.
    pub(super) fn revise(&mut self, key: PeerKey, now: Instant, change: impl FnOnce(&mut Entry)) {
        let mut entry = Entry::clone(&self.peers[key].entry);
        entry.revision += 1;
        change(&mut entry);
        self.set_entry(key, entry.into(), now);
        self.write(key, now);
    }
}
