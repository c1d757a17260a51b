//! The store of a gateway that runs alone. Several hubs can also share one, which is how races are tested.

mod connection;
mod index;
mod leases;
mod partition;
mod revocations;
mod rosters;
mod tombstones;

pub use partition::Data;

use super::{Store, StoreConfig};
use connection::Connection;
use parking_lot::Mutex;
use partition::Partition;
use std::sync::Arc;

pub struct Memory {
    partitions: Vec<Mutex<Partition>>,
    /// Gives milliseconds since 1970.
    clock: fn() -> u64,
}

impl Memory {
    pub fn new(partitions: usize, clock: fn() -> u64) -> Arc<Self> {
        Arc::new(Self { partitions: (0..partitions).map(|_| Mutex::default()).collect(), clock })
    }

    pub fn connect(self: &Arc<Self>, config: StoreConfig) -> Arc<dyn Store> {
        Arc::new(Connection::new(self.clone(), config))
    }

    /// Lends a partition's data, to copy or replace it as a restart or a failover would.
    pub fn with_data<T>(&self, partition: usize, access: impl FnOnce(&mut Data) -> T) -> T {
        access(self.partitions[partition].lock().data_mut())
    }
}
