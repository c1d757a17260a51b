//! What gateways share: rosters, leases and revocations, and the channels that announce their changes.
//!
//! Each subject is a trait with its guarantees written on it, and `tests/stores/` holds both stores to them.

pub mod memory;
pub mod redis;

mod broker;
mod leases;
mod partitions;
mod revocations;
mod rosters;

pub use broker::{Broker, Change, Channel, StoreEvent};
pub use leases::{GatewayInfo, Leases, Renewed};
pub use partitions::{HOME, Partitions};
pub use revocations::{RevocationCursor, RevocationPage, Revocations};
pub use rosters::{Checked, Listing, Reading, Repaired, Rosters, Scope, StoredRoster};

use crate::model::{Lease, LeaseTiming};
use std::{sync::Arc, time::Duration};

/// One kick or expiry removes at most this many entries, so that no call blocks the store for long.
pub const CHUNK: usize = 500;

/// Rises with each change and never repeats, even after data is lost. 0 means that nothing is stored.
pub type Version = u64;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("the store is out of reach: {0}")]
    Unreachable(String),
    #[error("the store is recovering from an outage, and may not hold everyone yet")]
    Recovering,
    #[error("another program has overwritten a key in the store: {0}")]
    Damaged(String),
}

/// One gateway's connection to the store. Every call ends within a timeout. One that fails may still take effect.
pub trait Store: Broker + Leases + Revocations + Rosters {}

impl<T: Broker + Leases + Revocations + Rosters> Store for T {}

/// Describes the gateway on whose behalf a [`Store`] acts.
#[derive(Clone)]
pub struct StoreConfig {
    pub lease: Lease,
    /// How long the lease lasts after each renewal.
    pub ttl: Duration,
    /// How long to give the other gateways to write their entries back, after an outage.
    pub recovery: Duration,
    /// How long to wait for other gateways to come back to a store in which none is alive.
    pub head_start: Duration,
    /// How long a tombstone is kept.
    pub tombstone: Duration,
    /// Called with every event, in order. It must not block or call the store.
    pub listener: Arc<dyn Fn(StoreEvent) + Send + Sync>,
}

impl StoreConfig {
    fn least_left(&self) -> Duration {
        LeaseTiming::new(self.ttl).least_left()
    }
}
