//! What the store does to a room: facts as they are published, whole rosters after a repair, and others' motion.

use super::{
    Batch, Entry, PeerKey, Room, RosterOp, Tombstone,
    peer::{Fields, Peer, Tenure},
};
use crate::protocol::{Close, Reason};
use std::{collections::HashSet, sync::Arc, time::Instant};

/// Batch numbers are kept for this many gateways before those that have gone are forgotten.
const MAX_SENDERS: usize = 1024;

impl Room {
    pub fn learn(&mut self, fact: &RosterOp, now: Instant) {
        match fact {
            RosterOp::Put(entry) => self.learn_put(entry, now),
            RosterOp::Remove(tombstone) => self.learn_gone(*tombstone, now),
        }
    }

    fn learn_put(&mut self, entry: &Arc<Entry>, now: Instant) {
        // The store has lost a removal. A viewer with no socket has no other truth than the store, though.
        let ended = self.tombstones.get(entry.id).filter(|tombstone| tombstone.ends(entry.owner_epoch));
        if let Some(tombstone) = ended.filter(|_| entry.lease.is_gateway()) {
            return self.owe(tombstone, now);
        }
        let key = self.by_id.get(&entry.id).copied().unwrap_or_else(|| self.insert(entry.clone(), now));
        let peer = &mut self.peers[key];
        peer.known_to_store = true;
        if entry.owner_epoch < peer.entry.owner_epoch && peer.gone.is_none() {
            return;
        }
        if let Some(own) = peer.own.as_mut().filter(|_| entry.lease == self.gateway) {
            if !std::mem::replace(&mut own.stored, true) {
                self.publish(key, Fields::MOTION, now);
            }
            return self.admit(key, now);
        }
        self.evict(key, Close::ResumedElsewhere, "resumed on another gateway");
        self.peers[key].own = None;
        if entry.lease == self.gateway {
            // Credited to this gateway but not here: it has closed or moved, and the store has lost which.
            self.miss(key, now);
        } else {
            self.peers[key].missing_since = None;
        }
        if self.peers[key].entry != *entry {
            self.set_entry(key, entry.clone(), now);
        }
        self.reveal(key, now);
    }

    fn learn_gone(&mut self, tombstone: Tombstone, now: Instant) {
        let Tombstone { id, owner_epoch, reason } = tombstone;
        self.bury(tombstone, now);
        let Some(&key) = self.by_id.get(&id) else { return };
        let peer = &self.peers[key];
        if peer.gone.is_some() || !tombstone.ends(peer.entry.owner_epoch) {
            return;
        }
        match &peer.own {
            None => self.depart(key, reason, now),
            Some(_) if reason == Reason::Kicked => {
                self.evict(key, Close::Forbidden, "kicked");
                self.end_own(key, reason, now);
            }
            Some(_) if owner_epoch > peer.entry.owner_epoch => {
                self.evict(key, Close::ResumedElsewhere, "resumed on another gateway");
                self.depart(key, reason, now);
            }
            Some(own) if own.member().is_some() => self.doubt(key, now),
            Some(_) => self.end_own(key, reason, now),
        }
    }

    pub(super) fn bury(&mut self, tombstone: Tombstone, now: Instant) {
        self.tombstones.keep(tombstone, now, now + self.settings.tombstone);
    }

    /// Takes in all that the store holds, and ends a degraded spell.
    ///
    /// An entry that the store lacks, with no tombstone, may only be waiting for its gateway to write it back. It is
    /// dropped once it has been missing for a lease and the store is `settled`.
    pub fn repaired(&mut self, ops: &[RosterOp], settled: bool, now: Instant) {
        if std::mem::take(&mut self.degraded) {
            self.pace.want_frame(None, now);
            self.peers.iter_mut().for_each(|(_, peer)| peer.missing_since = None);
        }
        ops.iter().for_each(|fact| self.learn(fact, now));
        let puts = || ops.iter().filter_map(|fact| if let RosterOp::Put(entry) = fact { Some(entry) } else { None });
        let held: HashSet<_> =
            puts().filter(|entry| entry.lease != self.gateway).map(|entry| (entry.id, entry.owner_epoch)).collect();
        let is_missing = |peer: &Peer| {
            peer.own.is_none() && peer.gone.is_none() && !held.contains(&(peer.entry.id, peer.entry.owner_epoch))
        };
        let missing: Vec<_> = self.peers.iter().filter(|(_, peer)| is_missing(peer)).map(|(key, _)| key).collect();
        (self.missing_due, self.has_strays) = (None, false);
        for key in missing {
            match self.peers[key].missing_since {
                Some(since) if settled && since + self.settings.lease <= now => self.depart(key, Reason::Expired, now),
                _ => self.miss(key, now),
            }
        }
        // What is left in the store of a missing entry is an earlier turn of it, or a stray of this gateway's.
        for entry in puts() {
            let Some(peer) = self.by_id.get(&entry.id).map(|&key| &self.peers[key]) else { continue };
            match (peer.gone == Some(Reason::Expired), entry.lease == self.gateway) {
                (true, true) => self.owe(entry.tombstone(Reason::Expired), now),
                (true, false) => self.learn_put(entry, now),
                (false, stray) => self.has_strays |= stray && peer.missing_since.is_some(),
            }
        }
        self.republish(now);
    }

    /// When another repair could drop a missing entry.
    pub fn missing_due(&self) -> Option<Instant> {
        self.missing_due
    }

    fn miss(&mut self, key: PeerKey, now: Instant) {
        let due = *self.peers[key].missing_since.get_or_insert(now) + self.settings.lease;
        self.missing_due = Some(self.missing_due.map_or(due, |other| other.min(due)));
    }

    /// The store is out of reach. People on this gateway go on seeing each other, and the rest stay as last known.
    pub fn degrade(&mut self, now: Instant) {
        if std::mem::replace(&mut self.degraded, true) {
            return;
        }
        self.take_batch();
        self.pace.want_frame(None, now);
        for key in self.own_keys() {
            match self.peers[key].own.as_ref().map(|own| own.tenure) {
                Some(Tenure::Leaving(reason)) => self.end_at_once(key, reason, now),
                _ => self.admit(key, now),
            }
        }
    }

    /// This gateway has been away for longer than the store remembers whom it expired.
    pub fn doubt_everyone(&mut self, now: Instant) {
        self.own_keys().into_iter().for_each(|key| self.doubt(key, now));
    }

    pub fn learn_batch(&mut self, batch: Batch, now: Instant) {
        if let Some((sender, number)) = &batch.from {
            if self.batches.len() >= MAX_SENDERS {
                self.batches.retain(|sender, _| self.gateways.contains_key(sender));
            }
            let last = self.batches.entry(sender.clone()).or_default();
            if *number <= *last {
                return;
            }
            *last = *number;
        }
        for (id, patch) in batch.motion {
            let Some(&key) = self.by_id.get(&id) else { continue };
            let peer = &mut self.peers[key];
            if batch.from.as_ref().is_some_and(|(sender, _)| *sender == peer.entry.lease) {
                let fields = peer.apply(patch);
                if !fields.is_empty() {
                    self.note(key, fields, now);
                }
            }
        }
        for event in batch.events {
            let by = event.by.and_then(|id| self.by_id.get(&id).copied());
            self.queue_event(event, by, now);
        }
    }
}
