//! What a room has yet to tell the store: entries to write, and motion and events to publish.
//!
//! Of entries and motion it holds only which have changed, not their values, so an outage cannot make it grow.

use super::owned::{Lifecycle, OwnedEntries, Stored};
use crate::{
    model::{Batch, RosterWrite, Tombstone},
    protocol::{ConnId, Fields, Relayed},
    room::{
        Settings,
        budget::EventQueue,
        roster::{EntryKey, Roster},
    },
};
use std::{
    collections::{BTreeMap, BTreeSet},
    mem::take,
    time::{Duration, Instant},
};

#[derive(Default)]
pub struct Outbox {
    unwritten: BTreeSet<EntryKey>,
    /// Removals of entries that this gateway no longer owns.
    removals: BTreeMap<ConnId, Tombstone>,
    /// The other gateways are to be asked for their motion. They answer only gateways that have an entry in the store.
    request_motion: bool,
    write_due: Option<Instant>,
    unpublished: BTreeMap<EntryKey, Fields>,
    events: EventQueue,
    unpublished_since: Option<Instant>,
}

impl Outbox {
    pub fn write_due(&self) -> Option<Instant> {
        self.write_due
    }

    pub fn unpublished_since(&self) -> Option<Instant> {
        self.unpublished_since
    }

    pub fn has_removals_or_events(&self) -> bool {
        !self.removals.is_empty() || !self.events.is_empty()
    }

    pub(super) fn queue_write(&mut self, owned: &OwnedEntries, key: EntryKey, now: Instant) {
        if let Some(from) = owned.writable_from(key, now) {
            self.unwritten.insert(key);
            self.write_by(from);
        }
    }

    pub(super) fn queue_removal(&mut self, tombstone: Tombstone, now: Instant) {
        if self.removals.get(&tombstone.id).is_none_or(|old| tombstone.supersedes(old)) {
            self.removals.insert(tombstone.id, tombstone);
        }
        self.write_by(now);
    }

    /// The request goes out with the next write.
    pub(super) fn request_motion(&mut self) {
        self.request_motion = true;
    }

    /// Makes a write due, if a request for motion waits for one.
    pub(super) fn hurry_motion_request(&mut self, now: Instant) {
        if self.request_motion {
            self.write_by(now);
        }
    }

    pub(super) fn queue_motion(&mut self, key: EntryKey, fields: Fields, now: Instant) {
        *self.unpublished.entry(key).or_default() |= fields;
        self.unpublished_since.get_or_insert(now);
    }

    pub(super) fn queue_event(&mut self, event: Relayed, settings: &Settings, now: Instant) {
        self.events.push(event, settings);
        self.unpublished_since.get_or_insert(now);
    }

    /// The writes that are due.
    pub(super) fn take_write(
        &mut self,
        owned: &mut OwnedEntries,
        roster: &Roster,
        tick: Duration,
        now: Instant,
    ) -> RosterWrite {
        self.write_due = None;
        let mut write = RosterWrite { removals: take(&mut self.removals).into_values().collect(), ..<_>::default() };
        for key in take(&mut self.unwritten) {
            if owned.writable_from(key, now) != Some(now) {
                self.queue_write(owned, key, now);
                continue;
            }
            owned.mark_written(key, now + tick);
            let entry = roster[key].entry();
            match owned.lifecycle(key) {
                Some(Lifecycle::Connected(_) | Lifecycle::InGrace(_)) => write.puts.push(entry.clone()),
                Some(Lifecycle::Leaving(reason)) => write.removals.push(entry.tombstone(reason)),
                Some(Lifecycle::Probing(_)) | None => {}
            }
        }
        if !write.puts.is_empty() || owned.any_listed() {
            write.request_motion = take(&mut self.request_motion);
        }
        write
    }

    /// Every entry, due or not.
    pub(super) fn take_full_write(
        &mut self,
        owned: &mut OwnedEntries,
        roster: &Roster,
        tick: Duration,
        now: Instant,
    ) -> RosterWrite {
        self.unwritten = owned.keys().collect();
        self.unwritten.iter().for_each(|&key| owned.mark_written(key, now));
        self.request_motion = true;
        self.take_write(owned, roster, tick, now)
    }

    /// The motion and events that wait. The caller numbers the batch.
    pub(super) fn take_batch(&mut self, owned: &OwnedEntries, roster: &Roster) -> Option<Batch> {
        self.unpublished_since.take()?;
        let motion = take(&mut self.unpublished)
            .into_iter()
            .filter(|(key, _)| owned.stored(*key) == Some(Stored::Current))
            .map(|(key, fields)| (roster[key].entry().id, roster[key].motion().patch(fields)));
        Some(Batch { from: None, motion: motion.collect(), events: self.events.take() })
    }

    fn write_by(&mut self, due: Instant) {
        self.write_due = Some(self.write_due.map_or(due, |other| other.min(due)));
    }
}
