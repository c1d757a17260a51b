//! Brings a roster in line with the store: change by change as they are published, and as a whole after a repair.

use super::{
    local::LocalEntries,
    roster::{EntryKey, Roster},
};
use crate::{
    model::{Batch, Entry, Lease, RosterOp, Tombstone},
    protocol::{ConnId, Reason, Relayed},
};
use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
    time::{Duration, Instant},
};

/// Batch numbers are kept for this many gateways before those that have gone are forgotten.
const MAX_SENDERS: usize = 1024;

/// Whether this gateway hears all of the other gateways' motion.
#[derive(Clone, Copy, PartialEq)]
enum MotionFeed {
    /// Messages may have been lost since the last repair.
    Interrupted,
    /// The store lists no entry of this gateway's, so the others do not publish to it.
    Unlisted,
    Live,
}

pub struct Reconciler {
    /// How long an entry may be missing before it leaves.
    lease_ttl: Duration,
    /// Entries that the store lacks with no tombstone to say why, and since when. After an outage their gateways
    /// may simply not have written them back yet.
    missing: BTreeMap<ConnId, Instant>,
    missing_due: Option<Instant>,
    /// The store lists an entry under this gateway's lease that this gateway does not own. No sweep will remove it.
    has_strays: bool,
    feed: MotionFeed,
    last_batches: HashMap<Lease, u64>,
}

impl Reconciler {
    pub fn new(lease_ttl: Duration) -> Self {
        Self {
            lease_ttl,
            missing: BTreeMap::new(),
            missing_due: None,
            has_strays: false,
            feed: MotionFeed::Unlisted,
            last_batches: HashMap::new(),
        }
    }

    pub fn missing_due(&self) -> Option<Instant> {
        self.missing_due
    }

    pub fn has_strays(&self) -> bool {
        self.has_strays
    }

    pub fn apply(&mut self, roster: &mut Roster, local: &mut LocalEntries, op: &RosterOp, now: Instant) {
        match op {
            RosterOp::Put(entry) => self.put(roster, local, entry, now),
            RosterOp::Remove(tombstone) => self.remove(roster, local, *tombstone, now),
        }
        match (self.feed, local.any_listed()) {
            (MotionFeed::Unlisted, true) => self.feed = MotionFeed::Live,
            (MotionFeed::Live, false) => {
                self.interrupt_motion(roster, local);
                self.feed = MotionFeed::Unlisted;
            }
            _ => {}
        }
    }

    fn put(&mut self, roster: &mut Roster, local: &mut LocalEntries, entry: &Arc<Entry>, now: Instant) {
        // A put of an entry that has ended means that the store has lost the removal, which is then sent again.
        // Viewers with no socket are exempt, since only the store knows whether they are present.
        let ended = roster.tombstone(entry.id).filter(|tombstone| tombstone.ends(entry.owner_epoch));
        if let Some(tombstone) = ended.filter(|_| entry.lease.is_gateway()) {
            return local.queue_removal(tombstone, now);
        }
        let is_ours = entry.lease == *roster.gateway();
        let is_new_gateway = !is_ours && entry.lease.is_gateway() && !roster.has_entries_of(&entry.lease);
        let key = roster.find(entry.id).unwrap_or_else(|| roster.insert(entry.clone(), now));
        if entry.owner_epoch < roster[key].entry().owner_epoch && roster[key].left().is_none() {
            return;
        }
        if is_ours && local.owns(key) {
            self.missing.remove(&entry.id);
            return local.confirm(roster, key, now);
        }
        local.hand_over(key);
        if is_ours {
            // It is stored under this gateway's lease, but has no socket here. So it has closed or been resumed
            // elsewhere, and the store has lost that write.
            self.mark_missing(entry.id, now);
        } else {
            self.missing.remove(&entry.id);
        }
        if roster[key].entry() != entry {
            roster.replace(key, entry.clone(), now);
        }
        if self.feed != MotionFeed::Live {
            roster.distrust_motion(key);
        }
        roster.show(key, now);
        if entry.reconnecting {
            local.limit_grace(roster, key, now);
        }
        if is_new_gateway {
            local.republish_motion(roster, now);
        }
    }

    fn remove(&mut self, roster: &mut Roster, local: &mut LocalEntries, tombstone: Tombstone, now: Instant) {
        roster.record_tombstone(tombstone, now);
        let Some(key) = roster.find(tombstone.id).filter(|&key| roster[key].left().is_none()) else { return };
        if local.owns(key) {
            local.removed(roster, key, tombstone, now);
        } else if tombstone.ends(roster[key].entry().owner_epoch) {
            self.missing.remove(&tombstone.id);
            roster.remove(key, tombstone.reason, now);
        }
    }

    /// Takes in the store's whole roster. A missing entry leaves once it has been missing for a lease and the
    /// roster is `complete`.
    pub fn repaired(
        &mut self,
        roster: &mut Roster,
        local: &mut LocalEntries,
        ops: &[RosterOp],
        complete: bool,
        now: Instant,
    ) {
        // Time in which this gateway could not have seen an entry return does not count.
        if local.is_degraded() {
            self.missing.clear();
            local.end_degraded();
        }
        ops.iter().for_each(|op| self.apply(roster, local, op, now));
        let stored: Vec<&Arc<Entry>> = ops.iter().filter_map(RosterOp::as_put).collect();

        let missing_since = std::mem::take(&mut self.missing);
        self.missing_due = None;
        for key in lacking_from(&stored, roster, local) {
            let id = roster[key].entry().id;
            let since = missing_since.get(&id).copied().unwrap_or(now);
            if complete && since + self.lease_ttl <= now {
                roster.remove(key, Reason::Expired, now);
            } else {
                self.mark_missing(id, since);
            }
        }

        // A missing entry may still be stored: with an earlier epoch, which is restored, or under this gateway's lease
        // though it has no socket here, which is removed.
        self.has_strays = false;
        for entry in stored {
            let Some(key) = roster.find(entry.id) else { continue };
            let is_ours = entry.lease == *roster.gateway();
            match roster[key].left() {
                Some(Reason::Expired) if is_ours => local.queue_removal(entry.tombstone(Reason::Expired), now),
                Some(Reason::Expired) => self.put(roster, local, entry, now),
                _ => self.has_strays |= is_ours && self.missing.contains_key(&entry.id),
            }
        }
        self.feed = if local.any_listed() { MotionFeed::Live } else { MotionFeed::Unlisted };
        local.republish_motion(roster, now);
    }

    fn mark_missing(&mut self, id: ConnId, since: Instant) {
        let due = *self.missing.entry(id).or_insert(since) + self.lease_ttl;
        self.missing_due = Some(self.missing_due.map_or(due, |other| other.min(due)));
    }

    /// Stops giving out what is known of other gateways' motion, and asks them for it again.
    pub fn interrupt_motion(&mut self, roster: &mut Roster, local: &mut LocalEntries) {
        if self.feed == MotionFeed::Live {
            roster.distrust_remote_motion();
        }
        self.feed = MotionFeed::Interrupted;
        local.request_motion();
    }

    /// Applies a batch's motion and returns its events, unless it is a repeat or has been overtaken.
    pub fn apply_batch(&mut self, roster: &mut Roster, batch: Batch, now: Instant) -> Vec<Relayed> {
        let Some((sender, number)) = batch.from else { return batch.events };
        if self.last_batches.len() >= MAX_SENDERS {
            self.last_batches.retain(|sender, _| roster.has_entries_of(sender));
        }
        let last = self.last_batches.entry(sender.clone()).or_default();
        if number <= *last {
            return Vec::new();
        }
        *last = number;
        for (id, patch) in batch.motion {
            // Only an entry's owner may move it.
            let Some(key) = roster.find(id).filter(|&key| roster[key].entry().lease == sender) else { continue };
            let fields = patch.fields();
            roster.apply_motion(key, patch, now);
            if self.feed == MotionFeed::Live {
                roster.verify_motion(key, fields, now);
            }
        }
        batch.events
    }
}

/// The entries that this gateway does not own, and that are not in `stored` at their epoch under another's lease.
fn lacking_from(stored: &[&Arc<Entry>], roster: &Roster, local: &LocalEntries) -> Vec<EntryKey> {
    let others = stored.iter().filter(|entry| entry.lease != *roster.gateway());
    let stored: HashSet<_> = others.map(|entry| (entry.id, entry.owner_epoch)).collect();
    let remote = roster.iter().filter(|(key, tracked)| !local.owns(*key) && tracked.left().is_none());
    let lacking = remote.filter(|(_, tracked)| !stored.contains(&(tracked.entry().id, tracked.entry().owner_epoch)));
    lacking.map(|(key, _)| key).collect()
}
