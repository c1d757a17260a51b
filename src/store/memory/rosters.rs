//! One partition's rosters, and the rules for changing them.

use super::{index::Index, tombstones::Tombstones};
use crate::{
    model::{Entry, Lease, RosterOp, Tombstone},
    protocol::{ConnId, RoomId, UserId},
    store::{CHUNK, Scope, Version},
};
use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    ops::Bound::{Excluded, Included, Unbounded},
    sync::Arc,
};
use tokio::time::Instant;

#[derive(Clone, Default)]
pub struct RosterTable {
    /// The rooms that have entries or tombstones.
    rooms: HashMap<RoomId, Room>,
    occupied: BTreeSet<RoomId>,
    by_user: Index<UserId>,
    by_lease: Index<Lease>,
    tombstones: Tombstones,
}

#[derive(Clone, Default)]
struct Room {
    version: Version,
    entries: BTreeMap<ConnId, Arc<Entry>>,
}

impl RosterTable {
    pub fn version(&self, room: &RoomId) -> Version {
        self.rooms.get(room).map_or(0, |stored| stored.version)
    }

    /// A room that stores nothing stays at version 0.
    pub fn set_version(&mut self, room: &RoomId, version: Version) {
        if let Some(stored) = self.rooms.get_mut(room) {
            stored.version = version;
        }
    }

    pub fn entry(&self, room: &RoomId, id: ConnId) -> Option<&Arc<Entry>> {
        self.rooms.get(room)?.entries.get(&id)
    }

    pub fn entries(&self, room: &RoomId) -> impl Iterator<Item = Arc<Entry>> {
        self.rooms.get(room).into_iter().flat_map(|stored| stored.entries.values().cloned())
    }

    /// At most [`CHUNK`].
    pub fn entries_of_user(&self, room: &RoomId, user: &UserId) -> Vec<Arc<Entry>> {
        self.by_user.ids(user, room).take(CHUNK).filter_map(|id| self.entry(room, id).cloned()).collect()
    }

    /// At most [`CHUNK`].
    pub fn entries_of_lease(&self, room: &RoomId, lease: &Lease) -> Vec<Arc<Entry>> {
        self.by_lease.ids(lease, room).take(CHUNK).filter_map(|id| self.entry(room, id).cloned()).collect()
    }

    pub fn tombstones(&self, room: &RoomId) -> impl Iterator<Item = Tombstone> {
        self.tombstones.in_room(room)
    }

    pub fn has_ended(&self, room: &RoomId, entry: &Entry) -> bool {
        self.tombstones.get(room, entry.id).is_some_and(|tombstone| tombstone.ends(entry.owner_epoch))
    }

    pub fn rooms(&self, scope: Scope, after: Option<&RoomId>, limit: usize) -> Vec<RoomId> {
        match scope {
            Scope::User(user) => self.by_user.rooms(user, after, limit),
            Scope::Lease(lease) => self.by_lease.rooms(lease, after, limit),
            Scope::Prefix(prefix) => {
                let after = after.map(RoomId::as_str).filter(|after| *after >= prefix);
                let rooms = self.occupied.range::<str, _>((after.map_or(Included(prefix), Excluded), Unbounded));
                rooms.take_while(|room| room.as_str().starts_with(prefix)).take(limit).cloned().collect()
            }
        }
    }

    /// Returns the put as it was stored, if it was accepted. `version` is the one that this write gives the room.
    pub fn put(&mut self, room: &RoomId, entry: &Arc<Entry>, version: Version) -> Option<RosterOp> {
        let old = self.entry(room, entry.id).cloned();
        if self.has_ended(room, entry) || old.as_ref().is_some_and(|old| !entry.supersedes(old)) {
            return None;
        }
        let entry = stamp_activity(entry, old.as_deref(), version);
        self.tombstones.remove(room, entry.id);
        self.rooms.entry(room.clone()).or_default().entries.insert(entry.id, entry.clone());
        match old {
            Some(old) if old.lease == entry.lease => {}
            Some(old) => {
                self.unindex(room, &old);
                self.index(room, &entry);
            }
            None => self.index(room, &entry),
        }
        Some(RosterOp::Put(entry))
    }

    /// Returns the removal if it was accepted. Its tombstone is kept until `expires_at`.
    pub fn remove(&mut self, room: &RoomId, tombstone: Tombstone, expires_at: Instant) -> Option<RosterOp> {
        if self.entry(room, tombstone.id).is_some_and(|entry| !tombstone.ends(entry.owner_epoch))
            || self.tombstones.get(room, tombstone.id).is_some_and(|old| !tombstone.supersedes(&old))
        {
            return None;
        }
        self.tombstones.insert(room, tombstone, expires_at);
        let entries = &mut self.rooms.entry(room.clone()).or_default().entries;
        if let Some(entry) = entries.remove(&tombstone.id) {
            if entries.is_empty() {
                self.occupied.remove(room);
            }
            self.unindex(room, &entry);
        }
        Some(RosterOp::Remove(tombstone))
    }

    /// Forgets old tombstones, and the rooms that then store nothing.
    pub fn prune(&mut self) {
        while let Some(room) = self.tombstones.evict_oldest() {
            if !self.occupied.contains(&room) && self.tombstones(&room).next().is_none() {
                self.rooms.remove(&room);
            }
        }
    }

    fn index(&mut self, room: &RoomId, entry: &Entry) {
        self.by_user.insert(&entry.user, room, entry.id);
        self.by_lease.insert(&entry.lease, room, entry.id);
        self.occupied.insert(room.clone());
    }

    fn unindex(&mut self, room: &RoomId, entry: &Entry) {
        self.by_user.remove(&entry.user, room, entry.id);
        self.by_lease.remove(&entry.lease, room, entry.id);
    }
}

fn stamp_activity(entry: &Arc<Entry>, old: Option<&Entry>, version: Version) -> Arc<Entry> {
    let began = old.and_then(|old| old.activity_version).unwrap_or(version);
    let activity_version = entry.state.activity.is_some().then_some(began);
    if entry.activity_version == activity_version {
        entry.clone()
    } else {
        Arc::new(Entry { activity_version, ..Entry::clone(entry) })
    }
}
