//! Goes through all the rooms of a user or a lease in one partition, a chunk at a time.

use crate::{
    protocol::RoomId,
    store::{CHUNK, Result, Scope, Store},
};

pub struct RoomWalk<'a> {
    store: &'a dyn Store,
    partition: usize,
    scope: Scope<'a>,
    position: Position,
}

enum Position {
    After(Option<RoomId>),
    End,
}

impl<'a> RoomWalk<'a> {
    pub fn new(store: &'a dyn Store, partition: usize, scope: Scope<'a>) -> Self {
        Self { store, partition, scope, position: Position::After(None) }
    }

    pub async fn next_chunk(&mut self) -> Result<Option<Vec<RoomId>>> {
        let Position::After(after) = &self.position else { return Ok(None) };
        let rooms = self.store.rooms(self.partition, self.scope, after.as_ref(), CHUNK).await?.value;
        self.position = if rooms.len() < CHUNK { Position::End } else { Position::After(rooms.last().cloned()) };
        Ok(Some(rooms))
    }
}
