//! A socket's side of watching a room.
//!
//! A room only tells its watchers that it has changed, and each then looks for itself. So a slow watcher holds
//! nothing back, and one frame can carry many rooms.

use super::OpenRoom;
use crate::{protocol::RoomId, room::RosterSnapshot};
use indexmap::IndexSet;
use parking_lot::Mutex;
use std::sync::Arc;
use tokio::sync::Notify;

/// The rooms that one socket should look at again.
#[derive(Default)]
pub struct ChangedRooms {
    rooms: Mutex<IndexSet<RoomId>>,
    inserted: Notify,
}

impl ChangedRooms {
    /// Waits until a room has been added since the last wait.
    pub async fn wait(&self) {
        self.inserted.notified().await;
    }

    pub fn take(&self) -> IndexSet<RoomId> {
        std::mem::take(&mut self.rooms.lock())
    }

    pub(super) fn insert(&self, room: &RoomId) {
        self.rooms.lock().insert(room.clone());
        self.inserted.notify_one();
    }

    pub(super) fn remove(&self, room: &RoomId) {
        self.rooms.lock().swap_remove(room);
    }
}

/// Watches one room until it is dropped.
pub struct Watch {
    room: Arc<OpenRoom>,
    key: usize,
}

impl Watch {
    pub(super) fn new(room: Arc<OpenRoom>, key: usize) -> Self {
        Self { room, key }
    }

    /// Who is there, if that is known, and whether the room is degraded.
    pub fn look(&self) -> (Option<Arc<RosterSnapshot>>, bool) {
        self.room.read(|state| state.watchers().view())
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.room.update(|state, _| state.watchers_mut().remove(self.room.id(), self.key));
    }
}
