//! Watching a room without joining it.
//!
//! A room only rings its watchers' bells, and each watcher then looks for itself. So a slow watcher holds nothing
//! back, and one frame can carry many rooms.

use super::{
    Hub,
    open_room::{OpenRoom, State},
};
use crate::{
    protocol::RoomId,
    room::{Room, RosterSnapshot},
};
use indexmap::IndexSet;
use parking_lot::Mutex;
use slab::Slab;
use std::{
    sync::Arc,
    time::{Duration, Instant},
};
use tokio::sync::Notify;

/// Tells one watcher which of its rooms to look at.
#[derive(Default)]
pub struct ChangedRooms {
    rooms: Mutex<IndexSet<RoomId>>,
    rung: Notify,
}

impl ChangedRooms {
    pub fn ring(&self, room: &RoomId) {
        self.rooms.lock().insert(room.clone());
        self.rung.notify_one();
    }

    pub async fn rung(&self) {
        self.rung.notified().await;
    }

    pub fn take(&self) -> IndexSet<RoomId> {
        std::mem::take(&mut self.rooms.lock())
    }
}

/// One watcher's hold on one room.
pub struct Watch {
    room: Arc<OpenRoom>,
    key: usize,
}

impl Hub {
    pub fn watch(self: &Arc<Self>, room: &RoomId, bell: &Arc<ChangedRooms>) -> Watch {
        let (room, key) = self.open(room, |state, _| state.watchers.bells.insert(bell.clone()));
        bell.ring(&room.id);
        Watch { room, key }
    }
}

impl Watch {
    /// Who is there, once that is known, and whether the room is degraded.
    pub fn look(&self) -> (Option<Arc<RosterSnapshot>>, bool) {
        let watchers = &self.room.state.lock().watchers;
        (watchers.shown.as_ref().map(|shown| shown.census.clone()), watchers.degraded)
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.room.with(|State { watchers, .. }, _| {
            watchers.bells.remove(self.key).rooms.lock().swap_remove(&self.room.id);
            watchers.shown.take_if(|_| watchers.bells.is_empty());
        });
    }
}

/// A room's watchers on this gateway, and what they were last shown.
pub struct Watchers {
    bells: Slab<Arc<ChangedRooms>>,
    interval: Duration,
    shown: Option<Shown>,
    degraded: bool,
}

struct Shown {
    census: Arc<RosterSnapshot>,
    edition: u64,
    at: Instant,
}

impl Watchers {
    pub fn new(interval: Duration) -> Self {
        Self { bells: Slab::new(), interval, shown: None, degraded: false }
    }

    pub fn is_empty(&self) -> bool {
        self.bells.is_empty()
    }

    pub fn due(&self, room: &Room, complete: bool, now: Instant) -> Option<Instant> {
        if self.is_empty() {
            None
        } else if self.degraded != room.is_degraded() {
            Some(now)
        } else {
            self.census_due(room, complete, now)
        }
    }

    /// A roster that may lack people is never shown: watchers keep what they had.
    fn census_due(&self, room: &Room, complete: bool, now: Instant) -> Option<Instant> {
        match &self.shown {
            _ if !complete || room.is_degraded() => None,
            Some(shown) => (shown.edition != room.edition()).then(|| shown.at + self.interval),
            None => Some(now),
        }
    }

    pub fn tell(&mut self, id: &RoomId, room: &mut Room, complete: bool, now: Instant) {
        if self.due(room, complete, now).is_none_or(|due| due > now) {
            return;
        }
        self.degraded = room.is_degraded();
        if self.census_due(room, complete, now).is_some_and(|due| due <= now) {
            self.shown = Some(Shown { census: room.census(), edition: room.edition(), at: now });
        }
        self.bells.iter().for_each(|(_, bell)| bell.ring(id));
    }
}
