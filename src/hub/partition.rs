//! The store's partitions as this gateway sees them. Each fails and recovers apart from the others.

use super::{
    health::PartitionHealth,
    rooms::{RepairQueues, RoomMap},
};
use crate::{
    protocol::RoomId,
    store::{HOME, Store},
};
use std::{ops::Deref, sync::Arc};

pub struct Partition {
    index: usize,
    health: PartitionHealth,
    rooms: RoomMap,
    repairs: RepairQueues,
}

impl Partition {
    pub fn index(&self) -> usize {
        self.index
    }

    pub fn health(&self) -> &PartitionHealth {
        &self.health
    }

    /// The partition's rooms that are open on this gateway.
    pub fn rooms(&self) -> &RoomMap {
        &self.rooms
    }

    pub fn repairs(&self) -> &RepairQueues {
        &self.repairs
    }
}

pub struct PartitionSet {
    store: Arc<dyn Store>,
    partitions: Vec<Arc<Partition>>,
}

impl PartitionSet {
    pub fn new(store: Arc<dyn Store>, concurrent_repairs: usize) -> Self {
        let partition = |index| {
            let repairs = RepairQueues::new(concurrent_repairs);
            Arc::new(Partition { index, health: PartitionHealth::default(), rooms: RoomMap::default(), repairs })
        };
        Self { partitions: (0..store.partitions()).map(partition).collect(), store }
    }

    pub fn of(&self, room: &RoomId) -> &Arc<Partition> {
        &self.partitions[self.store.partition_of(room)]
    }

    /// The partition that also holds what belongs to no room.
    pub fn home(&self) -> &Arc<Partition> {
        &self.partitions[HOME]
    }
}

impl Deref for PartitionSet {
    type Target = [Arc<Partition>];

    fn deref(&self) -> &Self::Target {
        &self.partitions
    }
}
