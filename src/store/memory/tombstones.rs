//! One partition's tombstones, by room and by age.

use crate::{
    model::{MAX_TOMBSTONES, Tombstone},
    protocol::{ConnId, RoomId},
};
use std::collections::{BTreeMap, HashMap};
use tokio::time::Instant;

/// Past this many in all of a partition's rooms together, the oldest go early.
const MAX_IN_PARTITION: usize = 50_000;

/// Counts tombstones as they are recorded, so the lowest is the oldest.
type Serial = u64;

#[derive(Clone, Default)]
pub struct Tombstones {
    rooms: HashMap<RoomId, RoomTombstones>,
    by_age: BTreeMap<Serial, Expiry>,
    last_serial: Serial,
}

#[derive(Clone, Default)]
struct RoomTombstones {
    by_id: BTreeMap<ConnId, (Serial, Tombstone)>,
    by_age: BTreeMap<Serial, ConnId>,
}

#[derive(Clone)]
struct Expiry {
    at: Instant,
    room: RoomId,
    id: ConnId,
}

impl Tombstones {
    pub fn get(&self, room: &RoomId, id: ConnId) -> Option<Tombstone> {
        self.rooms.get(room)?.by_id.get(&id).map(|(_, tombstone)| *tombstone)
    }

    pub fn in_room(&self, room: &RoomId) -> impl Iterator<Item = Tombstone> {
        self.rooms.get(room).into_iter().flat_map(|kept| kept.by_id.values().map(|(_, tombstone)| *tombstone))
    }

    pub fn insert(&mut self, room: &RoomId, tombstone: Tombstone, expires_at: Instant) {
        self.remove(room, tombstone.id);
        self.last_serial += 1;
        self.by_age.insert(self.last_serial, Expiry { at: expires_at, room: room.clone(), id: tombstone.id });
        let kept = self.rooms.entry(room.clone()).or_default();
        kept.by_id.insert(tombstone.id, (self.last_serial, tombstone));
        kept.by_age.insert(self.last_serial, tombstone.id);
        if kept.by_age.len() > MAX_TOMBSTONES
            && let Some((_, &oldest)) = kept.by_age.first_key_value()
        {
            self.remove(room, oldest);
        }
    }

    pub fn remove(&mut self, room: &RoomId, id: ConnId) {
        let Some(kept) = self.rooms.get_mut(room) else { return };
        let Some((serial, _)) = kept.by_id.remove(&id) else { return };
        kept.by_age.remove(&serial);
        self.by_age.remove(&serial);
        if kept.by_id.is_empty() {
            self.rooms.remove(room);
        }
    }

    /// Removes the oldest tombstone if it has expired or there are too many, and returns its room.
    pub fn evict_oldest(&mut self) -> Option<RoomId> {
        let (_, oldest) = self.by_age.first_key_value()?;
        if oldest.at > Instant::now() && self.by_age.len() <= MAX_IN_PARTITION {
            return None;
        }
        let Expiry { room, id, .. } = oldest.clone();
        self.remove(&room, id);
        Some(room)
    }
}
