//! Finds strays: entries that a store which was rolled back lists under this gateway's lease, in rooms that have
//! closed here. No sweep would remove them, since the lease is alive. Opening such a room repairs it.

use crate::{
    hub::{Context, OpenRooms, health::Renewals, partition::Partition, room_walk::RoomWalk},
    store::{Error, Result, Scope},
};
use futures_util::future::join_all;
use std::sync::Arc;

pub struct StrayFinder {
    context: Arc<Context>,
    partition: Arc<Partition>,
    rooms: Arc<OpenRooms>,
}

impl StrayFinder {
    pub fn new(context: Arc<Context>, partition: Arc<Partition>, rooms: Arc<OpenRooms>) -> Self {
        Self { context, partition, rooms }
    }

    /// Searches after each reconnection, and again at each renewal until a search succeeds.
    pub async fn run(self, mut renewals: Renewals) {
        let mut searched_after = 0;
        while let Some(renewal) = renewals.next().await {
            if renewal.reconnections != searched_after {
                match self.search().await {
                    Ok(()) => searched_after = renewal.reconnections,
                    Err(error) => tracing::debug!(%error, "the search for stray entries failed"),
                }
            }
        }
    }

    async fn search(&self) -> Result<()> {
        let mut walk = RoomWalk::new(&*self.context.store, self.partition.index(), Scope::Lease(&self.context.lease));
        let mut all_repaired = true;
        while let Some(rooms) = walk.next_chunk().await? {
            let repairs: Vec<_> = rooms.iter().map(|room| self.rooms.ensure_repaired(room)).collect();
            all_repaired &= join_all(repairs).await.into_iter().all(|repaired| repaired);
        }
        all_repaired.then_some(()).ok_or(Error::Unreachable("a room could not be repaired".into()))
    }
}
