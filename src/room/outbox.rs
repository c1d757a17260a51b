//! What the room has yet to tell the store: entries to write, and motion to publish.
//!
//! It holds no values, only which entries and fields have changed, so an outage cannot make it grow.

use super::{
    Batch, PeerKey, Room, RosterWrite, Tombstone,
    peer::{Fields, Peer, Tenure},
};
use crate::protocol::{ConnId, Relayed};
use std::{
    collections::{BTreeMap, BTreeSet},
    mem::take,
    time::Instant,
};

#[derive(Default)]
pub struct Outbox {
    unwritten: BTreeSet<PeerKey>,
    /// Removals of entries that are no longer here.
    owed: BTreeMap<ConnId, Tombstone>,
    /// The others are to be asked for their motion, as soon as this gateway has somebody to show it to.
    request_motion: bool,
    write_due: Option<Instant>,
    unpublished: Vec<PeerKey>,
    events: Vec<Relayed>,
    unpublished_since: Option<Instant>,
}

impl Outbox {
    fn write_by(&mut self, due: Instant) {
        self.write_due = Some(self.write_due.map_or(due, |other| other.min(due)));
    }
}

impl Room {
    pub fn write_due(&self) -> Option<Instant> {
        self.outbox.write_due
    }

    /// Since when motion has waited, and whether it is that of a lone mover, whom no tick will delay.
    pub fn unpublished(&self) -> Option<(Instant, bool)> {
        self.outbox.unpublished_since.map(|since| (since, self.pace.is_solo()))
    }

    /// Whether the store may still credit this gateway with anything here.
    pub fn has_entries(&self) -> bool {
        self.credited > 0 || self.has_strays || !self.outbox.owed.is_empty()
    }

    /// The writes that are due.
    pub fn take_changes(&mut self, now: Instant) -> RosterWrite {
        let keys = take(&mut self.outbox.unwritten);
        self.outbox.write_due = None;
        let (due, later): (Vec<_>, Vec<_>) = keys
            .into_iter()
            .filter_map(|key| Some((key, self.writable_from(self.peers.get(key)?, now)?)))
            .partition(|(_, from)| *from <= now);
        for (key, from) in later {
            self.outbox.unwritten.insert(key);
            self.outbox.write_by(from);
        }
        self.changes_of(due.into_iter().map(|(key, _)| key), now)
    }

    /// All that the store should hold for this gateway, for a repair.
    pub fn take_all_changes(&mut self, now: Instant) -> RosterWrite {
        (self.outbox.unwritten, self.outbox.write_due, self.outbox.request_motion) = (BTreeSet::new(), None, true);
        self.changes_of(self.own_keys().into_iter(), now)
    }

    fn changes_of(&mut self, keys: impl Iterator<Item = PeerKey>, now: Instant) -> RosterWrite {
        let mut changes =
            RosterWrite { removals: take(&mut self.outbox.owed).into_values().collect(), ..RosterWrite::default() };
        for key in keys {
            let Peer { own: Some(own), entry, known_to_store, .. } = &mut self.peers[key] else { continue };
            (own.written_at, *known_to_store) = (Some(now), true);
            match own.tenure {
                Tenure::Connected(_) | Tenure::Dropped => changes.puts.push(entry.clone()),
                Tenure::Leaving(reason) => changes.removals.push(entry.tombstone(reason)),
                Tenure::Doubted(_) => {}
            }
        }
        changes.request_motion = !changes.puts.is_empty() && take(&mut self.outbox.request_motion);
        changes
    }

    /// Takes back the removals of a write that failed. Its entries are still here, for the repair.
    pub fn write_failed(&mut self, changes: &RosterWrite, now: Instant) {
        changes.removals.iter().for_each(|tombstone| self.owe(*tombstone, now));
    }

    /// A connection's changes are written at most once a tick. Its leaving does not wait.
    fn writable_from(&self, peer: &Peer, now: Instant) -> Option<Instant> {
        let own = peer.own.as_ref()?;
        let last = own.written_at.filter(|_| !matches!(own.tenure, Tenure::Leaving(_)));
        Some(last.map_or(now, |last| now.max(last + self.pace.tick())))
    }

    pub(super) fn write(&mut self, key: PeerKey, now: Instant) {
        if let Some(from) = self.writable_from(&self.peers[key], now) {
            self.outbox.unwritten.insert(key);
            self.outbox.write_by(from);
        }
    }

    pub(super) fn owe(&mut self, tombstone: Tombstone, now: Instant) {
        if self.outbox.owed.get(&tombstone.id).is_none_or(|old| tombstone.supersedes(old)) {
            self.outbox.owed.insert(tombstone.id, tombstone);
        }
        self.outbox.write_by(now);
    }

    /// The motion and events that wait, unnumbered.
    pub fn take_batch(&mut self) -> Option<Batch> {
        self.outbox.unpublished_since.take()?;
        let unpublished = |key| {
            let peer = self.peers.get_mut(key)?;
            let fields = take(&mut peer.own.as_mut()?.unpublished);
            (!fields.is_empty()).then(|| (peer.entry.id, peer.motion_patch(fields)))
        };
        let motion = self.outbox.unpublished.drain(..).filter_map(unpublished).collect();
        Some(Batch { from: None, motion, events: take(&mut self.outbox.events) })
    }

    fn has_audience(&self) -> bool {
        !self.gateways.is_empty() && !self.degraded
    }

    pub(super) fn publish(&mut self, key: PeerKey, fields: Fields, now: Instant) {
        if self.has_audience()
            && let Some(own) = self.peers[key].own.as_mut().filter(|own| own.stored)
        {
            if own.unpublished.is_empty() {
                self.outbox.unpublished.push(key);
            }
            own.unpublished |= fields;
            self.outbox.unpublished_since.get_or_insert(now);
        }
    }

    pub(super) fn publish_event(&mut self, event: &Relayed, now: Instant) {
        if self.has_audience() {
            self.outbox.events.push(event.clone());
            self.outbox.unpublished_since.get_or_insert(now);
        }
    }

    /// Publishes all current motion, for a gateway that may have missed some.
    pub fn republish(&mut self, now: Instant) {
        if self.has_audience() {
            self.own_keys().into_iter().for_each(|key| self.publish(key, Fields::MOTION, now));
        }
    }

    pub(super) fn own_keys(&self) -> Vec<PeerKey> {
        self.peers.iter().filter(|(_, peer)| peer.own.is_some()).map(|(key, _)| key).collect()
    }
}
