//! The rooms that this gateway has a use for, and the ways into them: to join, and to watch.
//!
//! An [`OpenRoom`] is a [`Room`](crate::room::Room) behind a lock, with all that ties it to the world: its sockets
//! (`outlets`), its `watchers`, its `replica` of the store, and a `task` that does whatever is due.

mod delivery;
mod map;
mod membership;
mod open_room;
mod outlets;
mod repair_queue;
mod replica;
mod state;
mod store_calls;
mod task;
mod watch;
mod watchers;

pub use delivery::Delivery;
pub use map::RoomMap;
pub use membership::{Membership, PendingJoin};
pub use open_room::OpenRoom;
pub use outlets::{Outlet, Outlets};
pub use repair_queue::RepairQueues;
pub use replica::Published;
pub use watch::{ChangedRooms, Watch};

use super::{Context, now, partition::PartitionSet};
use crate::protocol::{Refusal, RoomId, UserId};
use open_room::{Held, Hold};
use state::RoomState;
use std::{
    sync::{Arc, atomic::AtomicU64},
    time::Instant,
};
use task::RoomTask;
use tokio::time::timeout;
use watchers::WatchLimits;

pub struct OpenRooms {
    context: Arc<Context>,
    partitions: Arc<PartitionSet>,
    watch_limits: WatchLimits,
    /// Numbers this gateway's batches. One count serves all rooms, so it never starts again when a room reopens.
    next_batch: Arc<AtomicU64>,
    /// Where the grid starts on which all rooms publish.
    started: Instant,
}

impl OpenRooms {
    pub(super) fn new(context: Arc<Context>, partitions: Arc<PartitionSet>) -> Self {
        Self {
            watch_limits: WatchLimits::new(context.settings.watched_rooms),
            next_batch: Arc::new(AtomicU64::new(1)),
            started: now(),
            context,
            partitions,
        }
    }

    /// Opens a room for a socket that is about to join it, and waits for its roster.
    ///
    /// If that takes too long the join goes ahead. The room then waits for the entry's write.
    pub async fn prepare_join(&self, room: &RoomId, user: &UserId, resume: Option<&str>) -> PendingJoin {
        let held = self.hold(room, Hold::Join { guest: user.is_guest() });
        let timing = self.context.settings.room.lease;
        _ = match resume {
            None => timeout(timing.join_timeout(), held.until_loaded()).await,
            Some(resume) => timeout(timing.resume_timeout(), held.until_resume_is_decided(resume)).await,
        };
        PendingJoin::new(held)
    }

    /// Fails if the room would take `user`, guests or the gateway past a limit on watched rooms.
    pub fn watch(&self, room: &RoomId, user: &UserId, changed: &Arc<ChangedRooms>) -> Result<Watch, Refusal> {
        let (room, key) = self.open(room, |state| state.watchers_mut().add(user, changed, &self.watch_limits));
        let key = key?;
        changed.insert(room.id());
        Ok(Watch::new(room, key))
    }

    /// The room's index in [`Tiers::ticks`](crate::room::Tiers), which is the first unless it is open here.
    pub fn tier(&self, room: &RoomId) -> usize {
        self.partitions.of(room).rooms().tier(room)
    }

    /// Whether the store has been sent all that this gateway's rooms have to write.
    pub fn is_written(&self) -> bool {
        self.partitions.iter().flat_map(|partition| partition.rooms().all()).all(|room| room.is_written())
    }

    pub(super) fn receive(&self, room: &RoomId, published: Published) {
        if let Some(room) = self.partitions.of(room).rooms().get(room) {
            room.receive(published);
        }
    }

    /// Keeps a room open until it is in step with the store. Returns `false` if the store fails first.
    pub(super) async fn ensure_repaired(&self, room: &RoomId) -> bool {
        self.hold(room, Hold::Repair).until_live().await
    }

    fn hold(&self, room: &RoomId, hold: Hold) -> Held {
        let (room, ()) = self.open(room, |state| state.add_hold(hold));
        Held::new(room, hold)
    }

    /// Finds or makes a room, and calls `keep_open` on it. A new room is dropped again unless that gives it a use.
    fn open<T>(&self, id: &RoomId, mut keep_open: impl FnMut(&mut RoomState) -> T) -> (Arc<OpenRoom>, T) {
        let partition = self.partitions.of(id);
        loop {
            // The loop goes round again only if the room closes, or another task opens it, at this very moment.
            if let Some(room) = partition.rooms().get(id) {
                if let Some(kept) = room.update(|state, _| (!state.is_closed()).then(|| keep_open(state))) {
                    return (room, kept);
                }
                continue;
            }
            if let Some(vacancy) = partition.rooms().vacancy(id) {
                // Health is read while the map is locked, so a later change of it finds this room in the map.
                let mut state = RoomState::new(&self.context, self.started, partition.health().is_up());
                let kept = keep_open(&mut state);
                let is_unused = state.can_close();
                let room = Arc::new(OpenRoom::new(id.clone(), state, self.context.clone(), partition.clone()));
                if !is_unused {
                    vacancy.insert(room.clone());
                    self.context.tasks.spawn(RoomTask::new(room.clone(), self.next_batch.clone()).run());
                }
                return (room, kept);
            }
        }
    }
}
