//! The open rooms of one partition.
//!
//! No room's lock is ever taken while one of these is held, so a busy room delays no other.

use super::OpenRoom;
use crate::protocol::RoomId;
use indexmap::IndexMap;
use parking_lot::{RwLock, RwLockWriteGuard};
use std::{collections::BTreeSet, sync::Arc};

#[derive(Default)]
pub struct RoomMap {
    rooms: RwLock<IndexMap<RoomId, Arc<OpenRoom>>>,
    /// The rooms in which this gateway has entries that the store may lack. It is nearly always empty.
    unstored: RwLock<BTreeSet<RoomId>>,
}

/// The right to add a room that is not open.
pub struct Vacancy<'a>(RwLockWriteGuard<'a, IndexMap<RoomId, Arc<OpenRoom>>>);

impl Vacancy<'_> {
    pub fn insert(mut self, room: Arc<OpenRoom>) {
        self.0.insert(room.id().clone(), room);
    }
}

impl RoomMap {
    pub fn get(&self, id: &RoomId) -> Option<Arc<OpenRoom>> {
        self.rooms.read().get(id).cloned()
    }

    pub fn all(&self) -> Vec<Arc<OpenRoom>> {
        self.rooms.read().values().cloned().collect()
    }

    pub fn tier(&self, id: &RoomId) -> usize {
        self.get(id).map_or(0, |room| room.tier())
    }

    pub fn all_unstored(&self) -> Vec<Arc<OpenRoom>> {
        self.unstored.read().iter().filter_map(|id| self.get(id)).collect()
    }

    pub fn unstored_among(&self, ids: &[RoomId]) -> Vec<Arc<OpenRoom>> {
        let unstored = self.unstored.read();
        ids.iter().filter(|id| unstored.contains(*id)).filter_map(|id| self.get(id)).collect()
    }

    pub(super) fn vacancy(&self, id: &RoomId) -> Option<Vacancy<'_>> {
        Some(self.rooms.write()).filter(|rooms| !rooms.contains_key(id)).map(Vacancy)
    }

    pub(super) fn remove(&self, id: &RoomId) {
        self.rooms.write().swap_remove(id);
    }

    pub(super) fn set_unstored(&self, id: &RoomId, is_unstored: bool) {
        let mut unstored = self.unstored.write();
        _ = if is_unstored { unstored.insert(id.clone()) } else { unstored.remove(id) };
    }
}
