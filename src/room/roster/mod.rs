//! Every entry of a room, on all gateways, and which of them have changed since the last frame.

mod changed;
mod tombstones;
mod tracked;
mod users;

pub use changed::{ChangedEntries, Demand};
pub use tracked::{EntryChange, LiveEntry, TrackedEntry};
pub use users::{MAX_ENTRIES_PER_USER, crowd_size};

use super::RosterSnapshot;
use crate::{
    model::{Entry, Lease, Tombstone},
    protocol::{ConnId, Fields, MotionPatch, Reason, UserId},
};
use slab::Slab;
use std::{
    collections::{BTreeMap, HashMap},
    ops::Index,
    sync::Arc,
    time::{Duration, Instant},
};
use tombstones::Tombstones;
use tracked::LastActive;
use users::Users;

/// Names an entry within one roster. A key is reused only after a flush, by which every sample has let go of it.
pub type EntryKey = usize;

/// The changes that count as being active, when a crowd is sampled.
const ACTIVE_FIELDS: Fields = Fields::MOTION.difference(Fields::VIEWPORT).union(Fields::ACTIVITY);

pub struct Roster {
    gateway: Lease,
    entries: Slab<TrackedEntry>,
    by_id: HashMap<ConnId, EntryKey>,
    /// Only the entries that are present.
    users: Users,
    /// How many entries are under each other gateway's lease.
    gateways: HashMap<Lease, usize>,
    /// How many are under this gateway's.
    own_count: usize,
    tombstones: Tombstones,
    changed: ChangedEntries,
    activity_sequence: u64,
    /// Tells this copy of the room from other gateways' copies, which count their versions differently.
    source: u32,
    version: u64,
    /// For each entry that has an activity, the version since which it has had one.
    activity_versions: BTreeMap<ConnId, u64>,
    snapshot: Option<Arc<RosterSnapshot>>,
}

impl Index<EntryKey> for Roster {
    type Output = TrackedEntry;

    fn index(&self, key: EntryKey) -> &TrackedEntry {
        &self.entries[key]
    }
}

impl Roster {
    pub fn new(gateway: Lease, tombstone_lifetime: Duration, source: u32) -> Self {
        Self {
            gateway,
            entries: Slab::new(),
            by_id: HashMap::new(),
            users: Users::default(),
            gateways: HashMap::new(),
            own_count: 0,
            tombstones: Tombstones::new(tombstone_lifetime),
            changed: ChangedEntries::default(),
            activity_sequence: 0,
            source,
            version: 0,
            activity_versions: BTreeMap::new(),
            snapshot: None,
        }
    }

    /// This gateway's lease.
    pub fn gateway(&self) -> &Lease {
        &self.gateway
    }

    pub fn find(&self, id: ConnId) -> Option<EntryKey> {
        self.by_id.get(&id).copied()
    }

    pub fn iter(&self) -> impl Iterator<Item = (EntryKey, &TrackedEntry)> {
        self.entries.iter()
    }

    pub fn present(&self) -> impl Iterator<Item = (EntryKey, &TrackedEntry)> {
        self.iter().filter(|(_, tracked)| tracked.is_present())
    }

    pub fn present_of(&self, user: &UserId) -> impl Iterator<Item = EntryKey> + use<'_> {
        self.users.entries_of(user)
    }

    /// The number of entries that count towards a crowd.
    pub fn size(&self) -> usize {
        self.users.size()
    }

    pub fn version(&self) -> u64 {
        self.version
    }

    pub fn changed(&self) -> &ChangedEntries {
        &self.changed
    }

    pub fn has_entries_of(&self, gateway: &Lease) -> bool {
        if *gateway == self.gateway { self.own_count > 0 } else { self.gateways.contains_key(gateway) }
    }

    pub fn has_other_gateways(&self) -> bool {
        !self.gateways.is_empty()
    }

    pub fn tombstone(&self, id: ConnId) -> Option<Tombstone> {
        self.tombstones.get(id)
    }

    pub fn record_tombstone(&mut self, tombstone: Tombstone, now: Instant) {
        self.tombstones.record(tombstone, now);
    }

    pub fn snapshot(&mut self) -> Arc<RosterSnapshot> {
        if let Some(snapshot) = &self.snapshot {
            return snapshot.clone();
        }
        let entries = self.present().map(|(_, tracked)| tracked.entry().clone()).collect();
        let snapshot = RosterSnapshot::of_gateway(entries, self.source, self.version, self.activity_versions.clone());
        self.snapshot.insert(snapshot).clone()
    }

    /// Adds an entry, which stays hidden until it is shown.
    pub fn insert(&mut self, entry: Arc<Entry>, now: Instant) -> EntryKey {
        // Many rooms never have a second entry, and a slab would start with room for four.
        if self.entries.capacity() == 0 {
            self.entries.reserve_exact(1);
        }
        self.count_in(&entry.lease);
        let key = self.entries.insert(TrackedEntry::new(entry.clone(), now));
        self.by_id.insert(entry.id, key);
        if entry.state.activity.is_some() {
            self.mark_active(key, now);
        }
        key
    }

    /// Makes an entry present: for the first time, or again before its leaving was told.
    pub fn show(&mut self, key: EntryKey, now: Instant) {
        let tracked = &mut self.entries[key];
        if !tracked.is_present() {
            tracked.show();
            self.users.insert(tracked.entry(), key);
            self.advance_version(key);
            self.mark_changed(key, Fields::empty(), now);
        }
    }

    /// Replaces an entry with a newer one of the same id.
    pub fn replace(&mut self, key: EntryKey, entry: Arc<Entry>, now: Instant) {
        let (old, fields) = self.entries[key].replace_entry(entry.clone());
        if old.lease != entry.lease {
            self.count_in(&entry.lease);
            self.count_out(&old.lease);
        }
        if self.entries[key].is_present() {
            // No gateway changes an entry's user, but the index must survive whatever lies in the store.
            if old.user != entry.user || old.reconnecting != entry.reconnecting {
                self.users.remove(&old, key);
                self.users.insert(&entry, key);
            }
            self.advance_version(key);
        }
        // Even with no field changed, another of the user's tabs may have become their best, which a summary shows.
        self.mark_changed(key, fields, now);
    }

    /// Returns the fields that changed.
    pub fn apply_motion(&mut self, key: EntryKey, patch: MotionPatch, now: Instant) -> Fields {
        let fields = self.entries[key].apply_motion(patch);
        if !fields.is_empty() {
            self.mark_changed(key, fields, now);
        }
        fields
    }

    /// Keeps the motion of other gateways' entries from clients that lack it, until it is verified.
    pub fn distrust_remote_motion(&mut self) {
        let remote = self.entries.iter_mut().filter(|(_, tracked)| tracked.entry().lease != self.gateway);
        remote.for_each(|(_, tracked)| tracked.distrust_motion());
    }

    pub fn distrust_motion(&mut self, key: EntryKey) {
        self.entries[key].distrust_motion();
    }

    /// The entry's owner has just said what `fields` hold.
    pub fn verify_motion(&mut self, key: EntryKey, fields: Fields, now: Instant) {
        let withheld = self.entries[key].verify_motion(fields);
        if !withheld.is_empty() {
            self.add_to_frame(key, withheld, now);
        }
    }

    pub fn remove(&mut self, key: EntryKey, reason: Reason, now: Instant) {
        let tracked = &mut self.entries[key];
        if tracked.is_present() {
            self.users.remove(tracked.entry(), key);
        }
        tracked.end(reason);
        self.advance_version(key);
        self.add_to_frame(key, Fields::empty(), now);
    }

    /// Puts an entry into the next frame, unless it is hidden.
    pub fn add_to_frame(&mut self, key: EntryKey, fields: Fields, now: Instant) {
        let tracked = &mut self.entries[key];
        if !tracked.is_pending() {
            tracked.mark_changed(fields);
            self.changed.add(key, now);
        }
    }

    /// The clients have been told of every change, so the entries that have left can be freed.
    pub fn flushed(&mut self) {
        while let Some(key) = self.changed.pop() {
            self.entries[key].flushed();
            if self.entries[key].left().is_some() {
                let freed = self.entries.remove(key);
                self.by_id.remove(&freed.entry().id);
                self.count_out(&freed.entry().lease);
            }
        }
    }

    fn mark_changed(&mut self, key: EntryKey, fields: Fields, now: Instant) {
        if fields.intersects(ACTIVE_FIELDS) {
            self.mark_active(key, now);
        }
        self.add_to_frame(key, fields, now);
    }

    fn mark_active(&mut self, key: EntryKey, now: Instant) {
        self.activity_sequence += 1;
        self.entries[key].mark_active(LastActive { sequence: self.activity_sequence, at: now });
    }

    /// Records that the entry has joined, changed or left.
    fn advance_version(&mut self, key: EntryKey) {
        self.version += 1;
        self.snapshot = None;
        let tracked = &self.entries[key];
        if tracked.is_present() && tracked.entry().state.activity.is_some() {
            self.activity_versions.entry(tracked.entry().id).or_insert(self.version);
        } else {
            self.activity_versions.remove(&tracked.entry().id);
        }
    }

    fn count_in(&mut self, lease: &Lease) {
        if *lease == self.gateway {
            self.own_count += 1;
        } else if lease.is_gateway() {
            *self.gateways.entry(lease.clone()).or_default() += 1;
        }
    }

    fn count_out(&mut self, lease: &Lease) {
        if *lease == self.gateway {
            self.own_count -= 1;
        } else if let Some(count @ 2..) = self.gateways.get_mut(lease) {
            *count -= 1;
        } else {
            self.gateways.remove(lease);
        }
    }
}
