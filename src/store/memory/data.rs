//! One partition's entries, tombstones, leases and indexes.

use super::Write;
use crate::{
    model::Revocation,
    model::{Entry, Lease, RosterOp, Tombstone},
    protocol::{ConnId, Reason, RoomId, UserId},
    store::{CHUNK, GatewayInfo, RevocationCursor, Scope, Version},
};
use std::{
    collections::{BTreeMap, BTreeSet, HashMap, VecDeque},
    ops::Bound::{Excluded, Included, Unbounded},
    sync::Arc,
    time::Duration,
};
use tokio::time::Instant;

/// Past this, the oldest tombstones go early.
const MAX_TOMBSTONES: usize = 50_000;

#[derive(Clone, Default)]
pub struct Data {
    rooms: HashMap<RoomId, Stored>,
    occupied: BTreeSet<RoomId>,
    by_user: Index<UserId>,
    by_lease: Index<Lease>,
    burials: VecDeque<(Instant, RoomId, Tombstone)>,
    deadline_of: HashMap<Lease, Instant>,
    deadlines: BTreeSet<(Instant, Lease)>,
    pub(super) tenancies: BTreeMap<Lease, Tenancy>,
    pub(super) unsettled_until: Option<Instant>,
    /// By when each is forgotten.
    pub(super) bans: BTreeMap<RevocationCursor, Revocation>,
    pub(super) bans_version: Version,
}

#[derive(Clone)]
pub(super) struct Tenancy {
    pub beat: u64,
    pub settles_at: Instant,
    pub card: GatewayInfo,
}

#[derive(Clone, Default)]
struct Stored {
    version: Version,
    entries: BTreeMap<ConnId, Arc<Entry>>,
    tombstones: BTreeMap<ConnId, Tombstone>,
}

/// Each holder's entries, by room. `None` sorts before every room and id, so it serves as a lower bound.
#[derive(Clone)]
struct Index<K>(BTreeSet<(K, Option<RoomId>, Option<ConnId>)>);

impl<K> Default for Index<K> {
    fn default() -> Self {
        Self(BTreeSet::new())
    }
}

impl<K: Ord + Clone> Index<K> {
    fn set(&mut self, holder: &K, room: &RoomId, id: ConnId, held: bool) {
        let key = (holder.clone(), Some(room.clone()), Some(id));
        _ = if held { self.0.insert(key) } else { self.0.remove(&key) };
    }

    fn from<'a>(
        &'a self,
        holder: &'a K,
        room: Option<&RoomId>,
    ) -> impl Iterator<Item = (&'a RoomId, ConnId)> + use<'a, K> {
        let range = self.0.range((holder.clone(), room.cloned(), None)..);
        range.take_while(move |key| key.0 == *holder).filter_map(|(_, room, id)| room.as_ref().zip(*id))
    }

    fn rooms(&self, holder: &K, after: Option<&RoomId>, limit: usize) -> Vec<RoomId> {
        let mut last = after;
        let distinct = self.from(holder, after).filter(|(room, _)| last.replace(room) != Some(room));
        distinct.map(|(room, _)| room.clone()).take(limit).collect()
    }

    fn entries(&self, holder: &K, room: &RoomId, rooms: &HashMap<RoomId, Stored>) -> Vec<Arc<Entry>> {
        let ids = self.from(holder, Some(room)).take_while(|(other, _)| *other == room).take(CHUNK);
        ids.filter_map(|(_, id)| rooms.get(room)?.entries.get(&id).cloned()).collect()
    }
}

impl Data {
    pub(super) fn version(&self, room: &RoomId) -> Version {
        self.rooms.get(room).map_or(0, |stored| stored.version)
    }

    /// Returns the version before.
    pub(super) fn set_version(&mut self, room: &RoomId, version: Version) -> Version {
        self.rooms.get_mut(room).map_or(0, |stored| std::mem::replace(&mut stored.version, version))
    }

    pub(super) fn entries(&self, room: &RoomId) -> impl Iterator<Item = Arc<Entry>> {
        self.rooms.get(room).into_iter().flat_map(|stored| stored.entries.values().cloned())
    }

    pub(super) fn tombstones(&self, room: &RoomId) -> impl Iterator<Item = Tombstone> {
        self.rooms.get(room).into_iter().flat_map(|stored| stored.tombstones.values().copied())
    }

    pub(super) fn held_by(&self, lease: &Lease, room: &RoomId) -> Vec<Arc<Entry>> {
        self.by_lease.entries(lease, room, &self.rooms)
    }

    pub(super) fn rooms(&self, scope: Scope, after: Option<&RoomId>, limit: usize) -> Vec<RoomId> {
        match scope {
            Scope::User(user) => self.by_user.rooms(user, after, limit),
            Scope::Lease(lease) => self.by_lease.rooms(lease, after, limit),
            Scope::Prefix(prefix) => {
                let start =
                    after.map(RoomId::as_str).filter(|after| *after >= prefix).map_or(Included(prefix), Excluded);
                let rooms = self.occupied.range::<str, _>((start, Unbounded));
                rooms.take_while(|room| room.as_str().starts_with(prefix)).take(limit).cloned().collect()
            }
        }
    }

    /// Returns what was accepted, or `None` for a `Hold` that is refused.
    pub(super) fn write(&mut self, room: &RoomId, write: Write, tombstone_life: Duration) -> Option<Vec<RosterOp>> {
        let now = Instant::now();
        let ending = |entries: Vec<Arc<Entry>>, reason| entries.iter().map(|entry| entry.tombstone(reason)).collect();
        let (puts, removals): (&[Arc<Entry>], Vec<Tombstone>) = match write {
            Write::Changes(changes) => (&changes.puts, changes.removals.clone()),
            Write::Hold(entry, ttl) => {
                if self.is_buried(room, entry)
                    || self.held_by(&entry.lease, room).iter().any(|held| held.id != entry.id)
                {
                    return None;
                }
                self.set_deadline(&entry.lease, Some(now + ttl));
                (std::slice::from_ref(entry), Vec::new())
            }
            Write::Release(lease) => (&[], ending(self.held_by(lease, room), Reason::Closed)),
            Write::Kick(user) => (&[], ending(self.by_user.entries(user, room, &self.rooms), Reason::Kicked)),
            Write::Expire(lease) if self.outlasts(lease, now) => (&[], Vec::new()),
            Write::Expire(lease) => (&[], ending(self.held_by(lease, room), Reason::Expired)),
        };
        let mut ops: Vec<_> =
            removals.into_iter().filter_map(|gone| self.remove(room, gone, now + tombstone_life)).collect();
        ops.extend(puts.iter().filter_map(|entry| self.put(room, entry)));
        Some(ops)
    }

    fn is_buried(&self, room: &RoomId, entry: &Entry) -> bool {
        let tombstone = self.rooms.get(room).and_then(|stored| stored.tombstones.get(&entry.id));
        tombstone.is_some_and(|tombstone| tombstone.ends(entry.owner_epoch))
    }

    fn put(&mut self, room: &RoomId, entry: &Arc<Entry>) -> Option<RosterOp> {
        if self.is_buried(room, entry) {
            return None;
        }
        let stored = self.rooms.entry(room.clone()).or_default();
        if stored.entries.get(&entry.id).is_some_and(|old| !entry.supersedes(old)) {
            return None;
        }
        stored.tombstones.remove(&entry.id);
        let old = stored.entries.insert(entry.id, entry.clone());
        if old.as_ref().is_none_or(|old| old.lease != entry.lease) {
            old.inspect(|old| self.index(room, old, false));
            self.index(room, entry, true);
            self.occupied.insert(room.clone());
        }
        Some(RosterOp::Put(entry.clone()))
    }

    fn remove(&mut self, room: &RoomId, tombstone: Tombstone, until: Instant) -> Option<RosterOp> {
        let (stored, id) = (self.rooms.entry(room.clone()).or_default(), tombstone.id);
        if stored.entries.get(&id).is_some_and(|entry| !tombstone.ends(entry.owner_epoch))
            || stored.tombstones.get(&id).is_some_and(|old| !tombstone.supersedes(old))
        {
            return None;
        }
        stored.tombstones.insert(id, tombstone);
        self.burials.push_back((until, room.clone(), tombstone));
        if let Some(entry) = stored.entries.remove(&id) {
            if stored.entries.is_empty() {
                self.occupied.remove(room);
            }
            self.index(room, &entry, false);
            if !entry.lease.is_gateway() {
                self.set_deadline(&entry.lease, None);
            }
        }
        Some(RosterOp::Remove(tombstone))
    }

    fn index(&mut self, room: &RoomId, entry: &Entry, held: bool) {
        self.by_user.set(&entry.user, room, entry.id, held);
        self.by_lease.set(&entry.lease, room, entry.id, held);
    }

    pub(super) fn outlasts(&self, lease: &Lease, time: Instant) -> bool {
        self.deadline_of.get(lease).is_some_and(|deadline| *deadline >= time)
    }

    pub(super) fn set_deadline(&mut self, lease: &Lease, deadline: Option<Instant>) {
        if let Some(old) = self.deadline_of.remove(lease) {
            self.deadlines.remove(&(old, lease.clone()));
        }
        self.deadline_of.extend(deadline.map(|deadline| (lease.clone(), deadline)));
        self.deadlines.extend(deadline.map(|deadline| (deadline, lease.clone())));
    }

    pub(super) fn expired(&self) -> impl Iterator<Item = &Lease> {
        let now = Instant::now();
        self.deadlines.iter().take_while(move |(deadline, _)| *deadline < now).map(|(_, lease)| lease)
    }

    pub(super) fn due(&mut self, limit: usize) -> Vec<(Lease, RoomId)> {
        let mut due = Vec::new();
        for lease in self.expired().take(limit).cloned().collect::<Vec<_>>() {
            if due.len() == limit {
                break;
            }
            let rooms = self.by_lease.rooms(&lease, None, limit - due.len());
            if rooms.is_empty() {
                self.set_deadline(&lease, None);
                self.tenancies.remove(&lease);
            }
            due.extend(rooms.into_iter().map(|room| (lease.clone(), room)));
        }
        due
    }

    /// Forgets old tombstones and bans, and the rooms that then hold nothing.
    pub(super) fn prune(&mut self, wall: u64) {
        let (now, surplus) = (Instant::now(), self.burials.len().saturating_sub(MAX_TOMBSTONES));
        let over = self.burials.partition_point(|(until, ..)| *until <= now).max(surplus);
        for (_, room, tombstone) in self.burials.drain(..over) {
            let Some(stored) = self.rooms.get_mut(&room) else { continue };
            if stored.tombstones.get(&tombstone.id) == Some(&tombstone) {
                stored.tombstones.remove(&tombstone.id);
            }
            if stored.entries.is_empty() && stored.tombstones.is_empty() {
                self.rooms.remove(&room);
            }
        }
        while self.bans.first_key_value().is_some_and(|(cursor, _)| cursor.forget_at <= wall) {
            self.bans.pop_first();
        }
    }
}
