//! What backends ask. An answer is whole and current, or it is an error.

use super::{Hub, Partition};
use crate::{
    protocol::RoomId,
    room::RosterSnapshot,
    store::{Error, GatewayInfo, HOME, Result, Scope},
};
use futures_util::future::try_join_all;
use std::{collections::BTreeMap, sync::Arc};

/// Some occupied rooms, in order.
pub struct Page {
    pub rooms: Vec<(RoomId, Arc<RosterSnapshot>)>,
    /// The room to go on after, while there are more.
    pub next: Option<RoomId>,
}

impl Partition {
    /// Saves a request the wait for a store that is known to be away.
    pub(super) fn reachable(&self) -> Result<&Self> {
        if self.pulse.is_up() { Ok(self) } else { Err(Error::Unreachable("this gateway is degraded".into())) }
    }
}

impl Hub {
    pub async fn census(&self, room: &RoomId) -> Result<Arc<RosterSnapshot>> {
        Ok(self.partition_of(room).reachable()?.reader.read(vec![room.clone()]).await?.pop().unwrap_or_default())
    }

    /// One read in each partition concerned, all at once. The rooms come back in byte order.
    pub async fn censuses(&self, rooms: Vec<RoomId>) -> Result<BTreeMap<RoomId, Arc<RosterSnapshot>>> {
        let mut by_partition = BTreeMap::<usize, Vec<RoomId>>::new();
        rooms.into_iter().for_each(|room| by_partition.entry(self.store.partition_of(&room)).or_default().push(room));
        let read = async |(partition, rooms): (usize, Vec<RoomId>)| {
            let censuses = self.partitions[partition].reachable()?.reader.read(rooms.clone()).await?;
            Ok::<_, Error>(rooms.into_iter().zip(censuses))
        };
        Ok(try_join_all(by_partition.into_iter().map(read)).await?.into_iter().flatten().collect())
    }

    pub async fn rooms(&self, scope: Scope<'_>, after: Option<&RoomId>, limit: usize) -> Result<Page> {
        let list = async |partition: usize| {
            self.partitions[partition].reachable()?;
            self.store.rooms(partition, scope, after, limit + 1).await?.into_complete()
        };
        let mut rooms = try_join_all((0..self.partitions.len()).map(list)).await?.concat();
        // Each partition's rooms are in order already, which the stable sort makes use of.
        rooms.sort();
        let more = rooms.len() > limit;
        rooms.truncate(limit);
        let next = rooms.last().filter(|_| more).cloned();
        // A room can empty between the two reads.
        let occupied = self.censuses(rooms).await?.into_iter().filter(|(_, census)| !census.entries().is_empty());
        Ok(Page { rooms: occupied.collect(), next })
    }

    /// The step of the room's pace here, which is the first unless the room is open.
    pub fn step(&self, room: &RoomId) -> usize {
        self.find_open(room).map_or(0, |open| open.state.lock().room.step())
    }

    /// In the order of their ids. The others' figures are as of their last renewal.
    pub async fn gateways(&self) -> Result<Vec<GatewayInfo>> {
        self.partitions[HOME].reachable()?;
        let (own, mut cards) = (self.card(), self.store.gateways().await?);
        cards.retain(|card| card.id != own.id);
        cards.push(own);
        cards.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(cards)
    }
}
