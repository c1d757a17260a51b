//! What backends ask. An answer is complete and current, or it is an error.

use super::{
    Context, Readiness,
    partition::{Partition, PartitionSet},
    reader::Reader,
    rooms::OpenRoom,
};
use crate::{
    protocol::{Limit, Page, RoomId},
    room::RosterSnapshot,
    store::{Error, GatewayInfo, Result, Scope},
};
use futures_util::future::try_join_all;
use std::{collections::BTreeMap, sync::Arc};
use tokio::time::timeout;

pub struct Queries {
    context: Arc<Context>,
    partitions: Arc<PartitionSet>,
    readiness: Arc<Readiness>,
    /// One for each partition.
    readers: Vec<Reader>,
}

impl Queries {
    pub(super) fn start(context: Arc<Context>, partitions: Arc<PartitionSet>, readiness: Arc<Readiness>) -> Self {
        let reader = |partition| Reader::start(context.store.clone(), partition, &context.tasks);
        Self { readers: (0..partitions.len()).map(reader).collect(), context, partitions, readiness }
    }

    pub async fn roster(&self, room: &RoomId) -> Result<Arc<RosterSnapshot>> {
        Ok(self.read(self.partitions.of(room), vec![room.clone()]).await?.pop().unwrap_or_default())
    }

    /// One read in each partition concerned, all at once.
    pub async fn rosters(&self, rooms: Vec<RoomId>) -> Result<BTreeMap<RoomId, Arc<RosterSnapshot>>> {
        let mut by_partition = BTreeMap::<usize, Vec<RoomId>>::new();
        for room in rooms {
            by_partition.entry(self.partitions.of(&room).index()).or_default().push(room);
        }
        let read = async |(partition, rooms): (usize, Vec<RoomId>)| {
            let rosters = self.read(&self.partitions[partition], rooms.clone()).await?;
            Ok::<_, Error>(rooms.into_iter().zip(rosters))
        };
        Ok(try_join_all(by_partition.into_iter().map(read)).await?.into_iter().flatten().collect())
    }

    /// A page of the occupied rooms in `scope`.
    pub async fn rooms(
        &self,
        scope: Scope<'_>,
        after: Option<&RoomId>,
        Limit(limit): Limit,
    ) -> Result<Page<(RoomId, Arc<RosterSnapshot>), RoomId>> {
        let list = async |partition: &Arc<Partition>| {
            partition.health().ensure_up()?;
            let mut unstored = partition.rooms().all_unstored();
            unstored.retain(|room| room.is_in(scope));
            self.until_stored(unstored).await?;
            self.context.store.rooms(partition.index(), scope, after, limit + 1).await?.into_complete()
        };
        let lists: Vec<_> = self.partitions.iter().map(list).collect();
        let mut rooms = try_join_all(lists).await?.concat();
        // Each partition's rooms are in order already, which the stable sort makes use of.
        rooms.sort();
        let Page { items: rooms, next } = Page::of(rooms, RoomId::clone, after, limit);
        // A room can empty between the two reads.
        let occupied = self.rosters(rooms).await?.into_iter().filter(|(_, roster)| !roster.entries().is_empty());
        Ok(Page { items: occupied.collect(), next })
    }

    /// The others' figures are as of their last renewal.
    pub async fn gateways(&self) -> Result<Vec<GatewayInfo>> {
        self.partitions.home().health().ensure_up()?;
        let own = self.context.gateway_info(self.readiness.is_draining());
        let mut gateways = self.context.store.gateways().await?;
        gateways.retain(|gateway| gateway.id != own.id);
        gateways.push(own);
        Ok(gateways)
    }

    async fn read(&self, partition: &Partition, rooms: Vec<RoomId>) -> Result<Vec<Arc<RosterSnapshot>>> {
        partition.health().ensure_up()?;
        let unstored = partition.rooms().unstored_among(&rooms);
        if !unstored.is_empty() {
            // Boxed, so that the usual read does not carry the space for it.
            Box::pin(self.until_stored(unstored)).await?;
        }
        self.readers[partition.index()].read(rooms).await
    }

    /// The store would answer without the entries that this gateway has yet to write to it.
    async fn until_stored(&self, rooms: Vec<Arc<OpenRoom>>) -> Result<()> {
        let all_stored = async {
            for room in &rooms {
                if !room.until_stored().await {
                    return false;
                }
            }
            true
        };
        match timeout(self.context.settings.room.lease.join_timeout(), all_stored).await {
            Ok(true) => Ok(()),
            Ok(false) | Err(_) => {
                Err(Error::Unreachable("this gateway has entries that it could not store yet".into()))
            }
        }
    }
}
