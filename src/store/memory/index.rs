//! Finds entries by their user or their lease.

use crate::protocol::{ConnId, RoomId};
use std::collections::BTreeSet;

/// Each key's entries, in the order of their rooms. `None` sorts before every room and id, and serves as a lower bound.
#[derive(Clone)]
pub struct Index<K>(BTreeSet<(K, Option<RoomId>, Option<ConnId>)>);

impl<K> Default for Index<K> {
    fn default() -> Self {
        Self(BTreeSet::new())
    }
}

impl<K: Ord + Clone> Index<K> {
    pub fn insert(&mut self, key: &K, room: &RoomId, id: ConnId) {
        self.0.insert((key.clone(), Some(room.clone()), Some(id)));
    }

    pub fn remove(&mut self, key: &K, room: &RoomId, id: ConnId) {
        self.0.remove(&(key.clone(), Some(room.clone()), Some(id)));
    }

    /// The distinct rooms in which `key` has entries.
    pub fn rooms(&self, key: &K, after: Option<&RoomId>, limit: usize) -> Vec<RoomId> {
        let mut previous = after;
        let distinct = self.starting_at(key, after).filter(|(room, _)| previous.replace(room) != Some(room));
        distinct.map(|(room, _)| room.clone()).take(limit).collect()
    }

    pub fn ids<'a>(&'a self, key: &'a K, room: &'a RoomId) -> impl Iterator<Item = ConnId> {
        self.starting_at(key, Some(room)).take_while(move |(other, _)| *other == room).map(|(_, id)| id)
    }

    fn starting_at<'a>(
        &'a self,
        key: &'a K,
        room: Option<&RoomId>,
    ) -> impl Iterator<Item = (&'a RoomId, ConnId)> + use<'a, K> {
        let range = self.0.range((key.clone(), room.cloned(), None)..);
        range.take_while(move |(other, ..)| other == key).filter_map(|(_, room, id)| room.as_ref().zip(*id))
    }
}
