//! Leases, which keep entries alive.

use super::{Partitions, Result, Version};
use crate::{model::Lease, protocol::RoomId};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// A gateway has one lease in each partition.
///
/// Its lease has *lapsed* if it is gone, was rolled back, or has less than half of its time left. The store may then
/// have lost other gateways' entries too, so the gateway is *recovering* until they have had time to write them back.
/// Meanwhile it expires nobody, and what it reads is marked as incomplete.
#[async_trait]
pub trait Leases: Partitions {
    /// Extends this gateway's lease and echoes `sequence`, which must rise with each call.
    ///
    /// A renewal that finds the lease lapsed starts a recovery of `StoreConfig::recovery`. A gateway's first renewal
    /// joins any recovery under way, and waits `StoreConfig::head_start` if it finds no gateway alive.
    async fn renew(&self, partition: usize, sequence: u64, info: &GatewayInfo) -> Result<Renewed>;

    /// Rooms with entries whose lease has run out. Forgets the expired leases that have no entries.
    async fn expired(&self, partition: usize, limit: usize) -> Result<Vec<(Lease, RoomId)>>;

    /// The gateways whose lease is alive, as of their last renewal.
    async fn gateways(&self) -> Result<Vec<GatewayInfo>>;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Renewed {
    /// The lease had lapsed, so the store may have lost more.
    pub lapsed: bool,
    /// Zero unless the gateway is recovering.
    pub recovers_in: Duration,
    /// Some lease in the partition has run out.
    pub any_expired: bool,
    /// The version of the list of revocations. Only in the home partition.
    pub revocations: Version,
    /// The store's clock when the renewal ran, in milliseconds since 1970.
    pub unix_ms: u64,
}

/// What a gateway says of itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[schema(as = Gateway)]
pub struct GatewayInfo {
    /// New at each start.
    #[schema(examples("g5f1c09ab32d7"))]
    pub id: String,
    #[schema(examples("0.1.0"))]
    pub version: String,
    /// Open WebSockets, watchers' included.
    pub connections: i64,
    /// Rooms with a member on this gateway.
    pub rooms: i64,
    pub watchers: i64,
    pub draining: bool,
}
