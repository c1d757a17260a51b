//! The life of the entries that this gateway owns: from a join or a resume, through changes, to their end.

mod arrival;
mod members;
mod outbox;
mod owned;

pub use arrival::Arrival;
pub use members::{Member, MemberKey, Members, Preamble, Stage};

use super::{
    MAX_ENTRIES_PER_USER, Settings, Time,
    roster::{EntryKey, Roster},
};
use crate::{
    model::{Batch, Entry, RosterWrite, Tombstone},
    protocol::{
        ConnId, Fields, Motion, MotionPatch, Patch, Profile, Reason, Refusal, Relayed, Role, State, Status, UserId,
    },
    quota::Claim,
};
use outbox::Outbox;
use owned::{Lifecycle, OwnedEntries, Stored};
use std::{
    cmp::Reverse,
    sync::Arc,
    time::{Duration, Instant},
};

/// What becomes of an entry when its socket ends.
pub enum Departure {
    Now(Reason),
    /// It keeps its place for `grace`, and then leaves for `reason` unless it has been resumed. It holds `claim`
    /// meanwhile.
    AfterGrace {
        grace: Duration,
        reason: Reason,
        claim: Claim,
    },
}

/// Why a member has lost its entry, so that its socket must be closed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Detachment {
    Kicked,
    /// Another socket has taken the entry over.
    Resumed,
}

/// Something for the room's caller to do, which waits for no frame.
#[derive(Debug)]
pub enum Effect {
    Detached { member: MemberKey, cause: Detachment },
    Ping { member: MemberKey },
    Joined { entry: Arc<Entry>, resumed: bool },
    Left { entry: Arc<Entry>, reason: Reason },
}

pub struct LocalEntries {
    settings: Arc<Settings>,
    rng: fastrand::Rng,
    members: Members,
    owned: OwnedEntries,
    outbox: Outbox,
    /// The store is out of reach, so nothing waits for it.
    degraded: bool,
    effects: Vec<Effect>,
}

impl LocalEntries {
    pub fn new(settings: Arc<Settings>, rng: fastrand::Rng) -> Self {
        Self {
            settings,
            rng,
            members: Members::default(),
            owned: OwnedEntries::default(),
            outbox: Outbox::default(),
            degraded: false,
            effects: Vec::new(),
        }
    }

    pub fn members(&self) -> &Members {
        &self.members
    }

    pub fn members_mut(&mut self) -> &mut Members {
        &mut self.members
    }

    pub fn outbox(&self) -> &Outbox {
        &self.outbox
    }

    pub fn keys(&self) -> impl Iterator<Item = EntryKey> + use<'_> {
        self.owned.keys()
    }

    pub fn owns(&self, key: EntryKey) -> bool {
        self.owned.lifecycle(key).is_some()
    }

    /// Whether the store lists an entry under this gateway's lease. Only then do other gateways publish to it.
    pub fn any_listed(&self) -> bool {
        self.owned.any_listed()
    }

    pub fn has_unconfirmed(&self) -> bool {
        self.owned.any_unconfirmed()
    }

    pub fn is_degraded(&self) -> bool {
        self.degraded
    }

    pub fn next_deadline(&self) -> Option<Instant> {
        self.owned.next_deadline()
    }

    pub fn take_effects(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.effects)
    }

    // Joining.

    pub fn find_resumed(&self, roster: &Roster, resume: &str) -> Option<EntryKey> {
        arrival::proven_entry(roster, resume).filter(|&key| !self.is_leaving(key))
    }

    pub fn join(&mut self, roster: &mut Roster, arrival: Arrival, time: Time) -> (MemberKey, Vec<Refusal>) {
        let Arrival { user, profile, role, resume, secret, mut patch } = arrival;
        let now = time.instant;
        let refusals = patch.drop_refused(role, &State::default(), Motion::NONE, self.settings.max_entry_bytes);
        let profile = if user.is_guest() { arrival::guest_profile(roster, &user) } else { profile };
        let resumed = resume.and_then(|resume| self.find_resumed(roster, &resume));
        let resumed = resumed.filter(|&key| roster[key].entry().user == user);
        let key = resumed.unwrap_or_else(|| self.insert_entry(roster, user, secret, time));

        self.detach(key, Detachment::Resumed);
        let member = self.members.insert(key);
        self.owned.acquire(key, member, if resumed.is_some() { Stored::Absent } else { Stored::Never });
        let gateway = roster.gateway().clone();
        self.revise(roster, key, now, |entry| {
            if resumed.is_some() {
                entry.owner_epoch = Entry::epoch_after(entry.owner_epoch, time.unix_ms);
            }
            entry.lease = gateway;
            entry.profile = profile;
            entry.role = role;
            entry.reconnecting = false;
        });
        self.apply_patch(roster, key, patch.whole(), time);
        roster.verify_motion(key, Fields::MOTION, now);
        if self.degraded {
            self.end_wait(roster, key, now);
        } else {
            self.owned.set_deadline(key, Some(now + self.settings.lease.join_timeout()));
        }
        self.effects.push(Effect::Joined { entry: roster[key].entry().clone(), resumed: resumed.is_some() });
        (member, refusals)
    }

    fn insert_entry(&mut self, roster: &mut Roster, user: UserId, secret: Arc<str>, time: Time) -> EntryKey {
        let mut id = ConnId::random(&mut self.rng);
        while roster.find(id).is_some() {
            id = ConnId::random(&mut self.rng);
        }
        let mut entry = Entry::new(id, user, roster.gateway().clone(), time.unix_ms);
        entry.secret = Some(secret);
        // A gateway that has never reached the store may have a fast clock, which must not outrank later resumes.
        entry.owner_epoch = 1;
        roster.insert(entry.into(), time.instant)
    }

    /// The store has published the entry's current epoch.
    pub fn confirm(&mut self, roster: &mut Roster, key: EntryKey, now: Instant) {
        if self.owned.stored(key) != Some(Stored::Current) {
            self.owned.set_stored(key, Stored::Current);
            self.publish_motion(roster, key, Fields::MOTION, now);
            self.outbox.hurry_motion_request(now);
        }
        if self.member_of(key).is_some_and(|member| self.members[member].confirm()) {
            self.end_wait(roster, key, now);
            roster.add_to_frame(key, Fields::empty(), now);
        }
    }

    /// Ends a member's wait for the store: it gets its snapshot, and the others see it join.
    fn end_wait(&mut self, roster: &mut Roster, key: EntryKey, now: Instant) {
        let Some(member) = self.member_of(key).filter(|&member| self.members[member].is_waiting()) else { return };
        self.members[member].end_wait();
        self.owned.set_deadline(key, None);
        self.owned.mark_shown(key);
        roster.show(key, now);
        roster.add_to_frame(key, Fields::empty(), now);
    }

    // Changing.

    pub fn update(
        &mut self,
        roster: &mut Roster,
        member: MemberKey,
        mut patch: Patch,
        time: Time,
    ) -> Result<(), Refusal> {
        let Some(key) = self.mark_alive(roster, member, time.instant) else { return Ok(()) };
        let entry = roster[key].entry();
        let motion = roster[key].motion();
        let refusals = patch.drop_refused(entry.role, &entry.state, motion, self.settings.max_entry_bytes);
        if let Some(refusal) = refusals.into_iter().next() {
            return Err(refusal);
        }
        self.apply_patch(roster, key, patch, time);
        Ok(())
    }

    pub fn reauthorize(&mut self, roster: &mut Roster, member: MemberKey, profile: Profile, role: Role, time: Time) {
        let Some(key) = self.mark_alive(roster, member, time.instant) else { return };
        let entry = roster[key].entry();
        if entry.profile != profile || entry.role != role {
            self.revise(roster, key, time.instant, |entry| {
                entry.profile = profile;
                entry.role = role;
            });
            self.apply_patch(roster, key, Patch::clearing_beyond(role), time);
        }
    }

    /// Publishes even if no other gateway is known to have the room: someone may have joined on one a moment ago.
    /// Motion can wait until that is known, since its current values are published then, but an event would be lost.
    pub fn publish_event(&mut self, event: &Relayed, now: Instant) {
        if self.settings.shared && !self.degraded {
            self.outbox.queue_event(event.clone(), &self.settings, now);
        }
    }

    /// Records a sign of life from a member, and returns its entry if it still has one.
    pub fn mark_alive(&mut self, roster: &mut Roster, member: MemberKey, now: Instant) -> Option<EntryKey> {
        let key = self.members[member].entry()?;
        if self.owned.lifecycle(key)? == Lifecycle::Probing(member) {
            self.owned.set_lifecycle(key, Lifecycle::Connected(member));
            self.owned.set_stored(key, Stored::Absent);
            self.owned.mark_shown(key);
            // A higher epoch outlives the tombstone of the expiry.
            self.revise(roster, key, now, |entry| entry.owner_epoch += 1);
        }
        Some(key)
    }

    fn apply_patch(&mut self, roster: &mut Roster, key: EntryKey, patch: Patch, time: Time) {
        let old = &roster[key].entry().state;
        if let Some(state) = patch.state_after(old).filter(|state| state != old) {
            self.revise(roster, key, time.instant, |entry| entry.set_state(state, time.unix_ms));
        }
        self.apply_motion(roster, key, patch.motion, time.instant);
    }

    /// An entry that is not active loses its cursor.
    fn apply_motion(&mut self, roster: &mut Roster, key: EntryKey, mut patch: MotionPatch, now: Instant) {
        if roster[key].entry().status() != Status::Active {
            patch.cursor = Some(None);
        }
        let fields = roster.apply_motion(key, patch, now);
        if !fields.is_empty() {
            self.publish_motion(roster, key, fields, now);
        }
    }

    /// Changes the stored part of an entry, for this gateway's clients and for the store.
    fn revise(&mut self, roster: &mut Roster, key: EntryKey, now: Instant, change: impl FnOnce(&mut Entry)) {
        let mut entry = Entry::clone(roster[key].entry());
        entry.revision += 1;
        change(&mut entry);
        roster.replace(key, entry.into(), now);
        self.outbox.queue_write(&self.owned, key, now);
    }

    // Leaving.

    pub fn leave(&mut self, roster: &mut Roster, member_key: MemberKey, departure: Departure, now: Instant) {
        let member = self.members.remove(member_key);
        let Some(key) = member.entry() else { return };
        let was_expired = self.owned.lifecycle(key) == Some(Lifecycle::Probing(member_key));
        match departure {
            Departure::Now(reason) if was_expired => self.end_at_once(roster, key, reason, now),
            Departure::Now(reason) => self.end(roster, key, reason, now),
            Departure::AfterGrace { .. } if was_expired => self.end_at_once(roster, key, Reason::Expired, now),
            // The client of a new entry never got its `resume`, so it cannot come back for it.
            Departure::AfterGrace { .. } if roster[key].is_pending() => self.end(roster, key, Reason::Closed, now),
            Departure::AfterGrace { grace, reason, claim } => {
                self.owned.start_grace(key, now + grace, reason, claim);
                self.revise(roster, key, now, |entry| entry.reconnecting = true);
                self.apply_motion(roster, key, MotionPatch::default(), now);
                self.limit_grace(roster, key, now);
            }
        }
    }

    /// Ends the grace of the oldest entries of `key`'s user, if they have too many in theirs. Every gateway ranks
    /// the user's entries alike, and ends those that it owns.
    pub fn limit_grace(&mut self, roster: &mut Roster, key: EntryKey, now: Instant) {
        let in_grace = |&key: &EntryKey| roster[key].entry().reconnecting && !self.is_leaving(key);
        let mut keys: Vec<_> = roster.present_of(&roster[key].entry().user).filter(in_grace).collect();
        keys.sort_by_key(|&key| Reverse((roster[key].entry().claimed_at(), roster[key].entry().id)));
        for key in keys.into_iter().skip(MAX_ENTRIES_PER_USER) {
            if let Some(Lifecycle::InGrace(reason)) = self.owned.lifecycle(key) {
                self.end(roster, key, reason, now);
            }
        }
    }

    /// Lets in the members who have waited long enough for the store, and ends the entries whose grace is over.
    pub fn handle_deadlines(&mut self, roster: &mut Roster, now: Instant) {
        let mut store_is_silent = false;
        while let Some(key) = self.owned.pop_overdue(now) {
            match self.owned.lifecycle(key) {
                Some(Lifecycle::InGrace(reason)) => self.end(roster, key, reason, now),
                _ => {
                    self.end_wait(roster, key, now);
                    store_is_silent = true;
                }
            }
        }
        // Other gateways' motion may be held up too, and must not reach the new members' snapshots.
        if store_is_silent {
            roster.distrust_remote_motion();
            self.outbox.request_motion();
        }
    }

    /// Asks the store to remove an entry. Clients see it leave once the store has published that.
    fn end(&mut self, roster: &mut Roster, key: EntryKey, reason: Reason, now: Instant) {
        if self.degraded {
            return self.end_at_once(roster, key, reason, now);
        }
        self.owned.set_lifecycle(key, Lifecycle::Leaving(reason));
        self.owned.set_deadline(key, None);
        self.outbox.queue_write(&self.owned, key, now);
    }

    /// Ends an entry without waiting for the store, which is told when it can be.
    fn end_at_once(&mut self, roster: &mut Roster, key: EntryKey, reason: Reason, now: Instant) {
        let tombstone = roster[key].entry().tombstone(reason);
        if self.owned.stored(key) != Some(Stored::Never) {
            self.outbox.queue_removal(tombstone, now);
        }
        roster.record_tombstone(tombstone, now);
        self.finish(roster, key, reason, now);
    }

    fn finish(&mut self, roster: &mut Roster, key: EntryKey, reason: Reason, now: Instant) {
        self.effects.push(Effect::Left { entry: roster[key].entry().clone(), reason });
        self.owned.release(key);
        roster.remove(key, reason, now);
    }

    // What the store does to an entry.

    /// The store has published the end of an entry that this gateway owns.
    pub fn removed(&mut self, roster: &mut Roster, key: EntryKey, tombstone: Tombstone, now: Instant) {
        let owner_epoch = roster[key].entry().owner_epoch;
        let reason = tombstone.reason;
        if !tombstone.ends(owner_epoch) {
            if self.owned.stored(key) == Some(Stored::Outdated) {
                self.owned.set_stored(key, Stored::Absent);
            }
        } else if reason == Reason::Kicked {
            self.detach(key, Detachment::Kicked);
            self.finish(roster, key, reason, now);
        } else if tombstone.owner_epoch > owner_epoch {
            self.hand_over(key);
            roster.remove(key, reason, now);
        } else if self.member_of(key).is_some() {
            self.assume_expired(roster, key, now);
        } else {
            self.finish(roster, key, reason, now);
        }
    }

    /// Another gateway owns the entry now.
    pub fn hand_over(&mut self, key: EntryKey) {
        self.detach(key, Detachment::Resumed);
        self.owned.release(key);
    }

    pub fn assume_all_expired(&mut self, roster: &mut Roster, now: Instant) {
        for key in self.keys().collect::<Vec<_>>() {
            self.assume_expired(roster, key, now);
        }
    }

    /// After a pause of this gateway the client may be long gone, so an expired entry returns only if it answers.
    fn assume_expired(&mut self, roster: &mut Roster, key: EntryKey, now: Instant) {
        match self.owned.lifecycle(key) {
            Some(Lifecycle::Connected(member)) => {
                self.owned.set_lifecycle(key, Lifecycle::Probing(member));
                self.owned.set_stored(key, Stored::Absent);
                if self.members[member].has_joined() {
                    self.effects.push(Effect::Ping { member });
                } else {
                    self.mark_alive(roster, member, now);
                }
            }
            Some(Lifecycle::InGrace(_)) => self.end_at_once(roster, key, Reason::Expired, now),
            Some(Lifecycle::Leaving(reason)) => self.end_at_once(roster, key, reason, now),
            Some(Lifecycle::Probing(_)) | None => {}
        }
    }

    /// Marks the room degraded, and completes the joins and leaves that wait for the store without it.
    pub fn degrade(&mut self, roster: &mut Roster, now: Instant) {
        self.degraded = true;
        self.take_batch(roster);
        for key in self.keys().collect::<Vec<_>>() {
            match self.owned.lifecycle(key) {
                Some(Lifecycle::Leaving(reason)) => self.end_at_once(roster, key, reason, now),
                _ => self.end_wait(roster, key, now),
            }
        }
    }

    pub fn end_degraded(&mut self) {
        self.degraded = false;
    }

    // What goes to the store.

    pub fn take_write(&mut self, roster: &Roster, tick: Duration, now: Instant) -> RosterWrite {
        self.outbox.take_write(&mut self.owned, roster, tick, now)
    }

    pub fn take_full_write(&mut self, roster: &Roster, tick: Duration, now: Instant) -> RosterWrite {
        self.outbox.take_full_write(&mut self.owned, roster, tick, now)
    }

    pub fn take_batch(&mut self, roster: &Roster) -> Option<Batch> {
        self.outbox.take_batch(&self.owned, roster)
    }

    /// Takes back the removals of a write that failed. Its entries are still here, for the repair that follows.
    pub fn write_failed(&mut self, write: &RosterWrite, now: Instant) {
        write.removals.iter().for_each(|tombstone| self.queue_removal(*tombstone, now));
    }

    pub fn queue_removal(&mut self, tombstone: Tombstone, now: Instant) {
        self.outbox.queue_removal(tombstone, now);
    }

    pub fn request_motion(&mut self) {
        self.outbox.request_motion();
    }

    pub fn republish_motion(&mut self, roster: &Roster, now: Instant) {
        for key in self.keys().collect::<Vec<_>>() {
            self.publish_motion(roster, key, Fields::MOTION, now);
        }
    }

    fn publish_motion(&mut self, roster: &Roster, key: EntryKey, fields: Fields, now: Instant) {
        if roster.has_other_gateways() && !self.degraded && self.owned.stored(key) == Some(Stored::Current) {
            self.outbox.queue_motion(key, fields, now);
        }
    }

    fn detach(&mut self, key: EntryKey, cause: Detachment) {
        if let Some(member) = self.member_of(key) {
            self.members[member].detach();
            self.effects.push(Effect::Detached { member, cause });
        }
    }

    fn member_of(&self, key: EntryKey) -> Option<MemberKey> {
        self.owned.lifecycle(key)?.member()
    }

    fn is_leaving(&self, key: EntryKey) -> bool {
        matches!(self.owned.lifecycle(key), Some(Lifecycle::Leaving(_)))
    }
}
