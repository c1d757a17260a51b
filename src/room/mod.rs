//! One room as one gateway sees it.
//!
//! A [`Room`] is told what has happened, and when. It returns what changed, and leaves waiting, sending, encoding,
//! logging and counting to its caller. After each call, the caller asks for what is due:
//!
//! | When | Take | And give it to |
//! |---|---|---|
//! | At once | [`Room::take_effects`] | Sockets, logs and metrics |
//! | [`Room::frame_due`] | [`Room::flush`] | Sockets |
//! | [`Room::write_due`] | [`Room::take_write`] | The store |
//! | [`Room::unpublished_since`] | [`Room::take_batch`] | The store |
//! | [`Room::next_deadline`] | | [`Room::handle_deadlines`] |

mod budget;
mod fanout;
mod local;
mod reconciler;
mod roster;
mod viewers;

pub use budget::EventBudget;
pub use fanout::{Flush, Frame, PersonalFrame, Snapshot, Tiers};
pub use local::{Arrival, Departure, Detachment, Effect, MemberKey};
pub use roster::{EntryChange, LiveEntry, MAX_ENTRIES_PER_USER};
pub use viewers::{Query, RosterSnapshot, ViewerList};

use crate::{
    model::{Batch, Entry, Lease, LeaseTiming, RosterOp, RosterWrite},
    protocol::{Code, Event, Patch, Profile, Refusal, Relayed, Role, UserId},
};
use fanout::Fanout;
use local::LocalEntries;
use reconciler::Reconciler;
use roster::Roster;
use std::{
    sync::Arc,
    time::{Duration, Instant},
};

#[derive(Clone, Debug)]
pub struct Settings {
    pub tiers: Tiers,
    pub sample: usize,
    pub sample_hold: Duration,
    pub sample_age: Duration,
    pub max_entry_bytes: usize,
    pub max_tick_event_bytes: usize,
    pub grace: Duration,
    pub lease: LeaseTiming,
    pub tombstone: Duration,
    /// Whether other gateways may use the same store.
    pub shared: bool,
}

/// One moment, for changes that are also dated.
#[derive(Clone, Copy)]
pub struct Time {
    pub instant: Instant,
    /// Milliseconds since 1970, on the store's clock.
    pub unix_ms: u64,
}

pub struct Room {
    roster: Roster,
    local: LocalEntries,
    reconciler: Reconciler,
    fanout: Fanout,
}

impl Room {
    pub fn new(settings: Arc<Settings>, gateway: Lease, seed: u64) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        Self {
            roster: Roster::new(gateway, settings.tombstone, rng.u32(1..)),
            reconciler: Reconciler::new(settings.lease.ttl()),
            fanout: Fanout::new(settings.clone()),
            local: LocalEntries::new(settings, rng),
        }
    }

    // What this gateway's clients do.

    /// Whose entry `resume` would take over.
    pub fn resumable(&self, resume: &str) -> Option<&UserId> {
        let key = self.local.find_resumed(&self.roster, resume)?;
        Some(&self.roster[key].entry().user)
    }

    /// Adds a member, and returns the fields of its `join` that were refused.
    pub fn join(&mut self, arrival: Arrival, time: Time) -> (MemberKey, Vec<Refusal>) {
        self.local.join(&mut self.roster, arrival, time)
    }

    /// Applies a `p` whole, or refuses it whole.
    pub fn update(&mut self, member: MemberKey, patch: Patch, time: Time) -> Result<(), Refusal> {
        self.local.update(&mut self.roster, member, patch, time)
    }

    /// Applies the profile and the role of a new token.
    pub fn reauthorize(&mut self, member: MemberKey, profile: Profile, role: Role, time: Time) {
        self.local.reauthorize(&mut self.roster, member, profile, role, time);
    }

    pub fn send_event(&mut self, member: MemberKey, event: Event, now: Instant) -> Result<(), Refusal> {
        let Some(key) = self.local.mark_alive(&mut self.roster, member, now) else { return Ok(()) };
        let sender = self.roster[key].entry();
        if sender.role < Role::Editor {
            return Err(Refusal::new(Code::Forbidden, "events need the editor role"));
        }
        let event =
            Relayed { by: Some(sender.id), user_id: Some(sender.user.clone()), name: event.name, data: event.data };
        self.spend_event_budget(&event, now)?;
        self.local.publish_event(&event, now);
        self.fanout.queue_event(event, Some(key), now);
        Ok(())
    }

    /// Counts an event that enters the room at this gateway, from a member or from a backend.
    pub fn spend_event_budget(&mut self, event: &Relayed, now: Instant) -> Result<(), Refusal> {
        self.fanout.spend_event_budget(event, now)
    }

    pub fn pong(&mut self, member: MemberKey, now: Instant) {
        self.local.mark_alive(&mut self.roster, member, now);
    }

    /// The member's socket takes frames again.
    pub fn unblocked(&mut self, member: MemberKey, now: Instant) {
        if self.local.members()[member].needs_snapshot() {
            self.fanout.request_frame(now);
        }
    }

    /// The member's socket has ended.
    pub fn leave(&mut self, member: MemberKey, departure: Departure, now: Instant) {
        self.local.leave(&mut self.roster, member, departure, now);
    }

    // What the store says.

    /// Applies a change that the store has published.
    pub fn apply_remote(&mut self, op: &RosterOp, now: Instant) {
        self.reconciler.apply(&mut self.roster, &mut self.local, op, now);
    }

    pub fn apply_batch(&mut self, batch: Batch, now: Instant) {
        for event in self.reconciler.apply_batch(&mut self.roster, batch, now) {
            let sender = event.by.and_then(|id| self.roster.find(id));
            self.fanout.queue_event(event, sender, now);
        }
    }

    /// Another gateway may have missed some motion, and asks for all of it.
    pub fn republish_motion(&mut self, now: Instant) {
        self.local.republish_motion(&self.roster, now);
    }

    /// Published messages may have been lost, so what is known of other gateways' motion may be out of date.
    pub fn missed_messages(&mut self) {
        self.reconciler.interrupt_motion(&mut self.roster, &mut self.local);
    }

    /// Takes in all that the store holds, and stops being degraded. The roster is `complete` unless gateways may
    /// still be writing their entries back after an outage.
    pub fn repaired(&mut self, ops: &[RosterOp], complete: bool, now: Instant) {
        if self.is_degraded() {
            self.fanout.request_frame(now);
        }
        self.reconciler.repaired(&mut self.roster, &mut self.local, ops, complete, now);
    }

    pub fn write_failed(&mut self, write: &RosterWrite, now: Instant) {
        self.local.write_failed(write, now);
    }

    /// The store is out of reach. People on this gateway go on seeing each other, and the rest stay as last known.
    pub fn degrade(&mut self, now: Instant) {
        if !self.is_degraded() {
            self.missed_messages();
            self.fanout.request_frame(now);
            self.local.degrade(&mut self.roster, now);
        }
    }

    /// This gateway has been away for longer than the store keeps tombstones, so any of its entries may have expired.
    pub fn assume_all_expired(&mut self, now: Instant) {
        self.local.assume_all_expired(&mut self.roster, now);
    }

    // What is due.

    pub fn take_effects(&mut self) -> Vec<Effect> {
        self.local.take_effects()
    }

    pub fn next_deadline(&self) -> Option<Instant> {
        self.local.next_deadline()
    }

    pub fn handle_deadlines(&mut self, now: Instant) {
        self.local.handle_deadlines(&mut self.roster, now);
    }

    /// A quiet room has no frame due.
    pub fn frame_due(&self) -> Option<Instant> {
        self.fanout.due(&self.roster)
    }

    /// Says what each member must be told. One that `is_blocked` is told nothing, and gets a snapshot later.
    pub fn flush(&mut self, now: Instant, is_blocked: impl Fn(MemberKey) -> bool) -> Flush {
        let degraded = self.is_degraded();
        self.fanout.flush(&mut self.roster, self.local.members_mut(), degraded, is_blocked, now)
    }

    pub fn write_due(&self) -> Option<Instant> {
        self.local.outbox().write_due()
    }

    pub fn take_write(&mut self, now: Instant) -> RosterWrite {
        self.local.take_write(&self.roster, self.fanout.tick(), now)
    }

    /// All that the store should hold for this gateway, for a repair.
    pub fn take_full_write(&mut self, now: Instant) -> RosterWrite {
        self.local.take_full_write(&self.roster, self.fanout.tick(), now)
    }

    pub fn unpublished_since(&self) -> Option<Instant> {
        self.local.outbox().unpublished_since()
    }

    pub fn take_batch(&mut self) -> Option<Batch> {
        self.local.take_batch(&self.roster)
    }

    /// When another repair could drop an entry that the store lacks.
    pub fn missing_due(&self) -> Option<Instant> {
        self.reconciler.missing_due()
    }

    // What can be asked.

    /// Everyone in the room, on all gateways.
    pub fn snapshot(&mut self) -> Arc<RosterSnapshot> {
        self.roster.snapshot()
    }

    /// Rises with every change that can alter who is viewing.
    pub fn change_count(&self) -> u64 {
        self.roster.version()
    }

    pub fn has_members(&self) -> bool {
        !self.local.members().is_empty()
    }

    /// `None` once the room has closed the member's socket.
    pub fn user_of(&self, member: MemberKey) -> Option<&UserId> {
        let key = self.local.members()[member].entry()?;
        Some(&self.roster[key].entry().user)
    }

    /// The entries that this gateway owns.
    pub fn local_entries(&self) -> impl Iterator<Item = &Entry> {
        self.local.keys().map(|key| &**self.roster[key].entry())
    }

    /// Whether this gateway has anything in the store to keep up, remove or publish.
    pub fn needs_store(&self) -> bool {
        self.roster.has_entries_of(self.roster.gateway())
            || self.reconciler.has_strays()
            || self.local.outbox().has_removals_or_events()
    }

    /// Whether a client has had its snapshot while the store has yet to confirm its entry.
    pub fn has_unconfirmed_entries(&self) -> bool {
        self.local.has_unconfirmed()
    }

    pub fn is_degraded(&self) -> bool {
        self.local.is_degraded()
    }

    pub fn is_crowd(&self) -> bool {
        self.fanout.is_crowd()
    }

    /// Whether one connection has been the only one to change lately, so that no tick delays it.
    pub fn has_lone_mover(&self) -> bool {
        self.fanout.has_lone_mover(&self.roster)
    }

    /// The room's index in [`Tiers::ticks`].
    pub fn tier(&self) -> usize {
        self.fanout.tier()
    }
}
