//! What gateways share: entries on leases, versioned by room, and the channels that announce their changes.
//!
//! A store knows an entry's user, lease, turn and revision, and nothing of what it means. `tests/e2e/stores/` holds
//! both stores to the guarantees written here.

pub mod memory;
pub mod redis;

use crate::{
    model::Revocation,
    model::{Batch, Entry, Lease, RosterOp, RosterWrite},
    protocol::{RoomId, UserId},
};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use std::{sync::Arc, time::Duration};

/// The partition that also holds what belongs to no room: bans, and the list of gateways.
pub const HOME: usize = 0;

/// One `Kick` or `Expire` removes at most this many entries, so that no call holds the store for long.
pub const CHUNK: usize = 500;

/// Follows the store's clock, so it never repeats, even after data is lost. 0 means that nothing is stored.
pub type Version = u64;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("the store is out of reach: {0}")]
    Unreachable(String),
    #[error("the store is recovering from an outage, and may not hold everyone yet")]
    Recovering,
}

/// One gateway's connection to the store. Every call ends within a timeout. One that fails may still take effect.
///
/// Within a partition, whatever is published reaches each subscriber in one order. It can be lost, and then the
/// subscriber hears a [`Heard::Gap`] or misses its echo.
#[async_trait]
pub trait Store: Send + Sync {
    /// Rooms hash to partitions, which fail and recover apart from each other.
    fn partitions(&self) -> usize;

    /// Connects to a partition, and subscribes to this gateway's echo and to bans. It is called first, and again
    /// after a gap or a failed renewal. Rooms must then be subscribed to again.
    async fn attend(&self, partition: usize) -> Result<()>;

    /// Extends this gateway's lease and echoes `beat`, which must rise with each call.
    ///
    /// A renewal that comes half a lease late, or finds its lease gone or rolled back, leaves the gateway
    /// unsettled for `Tenant::unsettled`. A gateway's first renewal takes over another's unsettled time, and waits
    /// `Tenant::head_start` if it finds nobody alive.
    async fn renew(&self, partition: usize, beat: u64, card: &GatewayInfo) -> Result<Renewed>;

    /// Returns once the subscription is in force.
    async fn subscribe(&self, room: &RoomId, channel: Channel) -> Result<()>;

    async fn unsubscribe(&self, room: &RoomId, channel: Channel) -> Result<()>;

    /// Changes one room and publishes what it accepted as one [`Change`], atomically. Returns how many facts that
    /// has, or `None` if a `Hold` was refused.
    ///
    /// A put must supersede the stored entry and outlive any tombstone. A removal must end the stored entry, and
    /// leaves a tombstone even if there was none. So repeating a write, or racing it, publishes nothing twice.
    async fn write(&self, room: &RoomId, write: Write<'_>) -> Result<Option<usize>>;

    /// Writes `changes` and reads the room, tombstones included, atomically.
    async fn repair(&self, room: &RoomId, changes: &RosterWrite) -> Result<Repaired>;

    /// Sends `batch` on the room's motion channel, to all but the gateway that it is from.
    async fn publish(&self, room: &RoomId, batch: &Batch) -> Result<()>;

    /// Reads rooms of one partition, each unless it still has the version given. `keep` also renews their expiry.
    async fn read(&self, partition: usize, rooms: &[(RoomId, Option<Version>)], keep: bool) -> Result<Reading>;

    /// The entry in `room` that hangs on a viewer's lease.
    async fn find(&self, room: &RoomId, lease: &Lease) -> Result<Option<Arc<Entry>>>;

    /// Occupied rooms in byte order, at a cost that does not grow with the rooms left out.
    async fn rooms(&self, partition: usize, scope: Scope<'_>, after: Option<&RoomId>, limit: usize) -> Result<Listing>;

    /// Rooms with entries whose lease has run out. Forgets the expired leases that hold nothing.
    async fn due(&self, partition: usize, limit: usize) -> Result<Vec<(Lease, RoomId)>>;

    /// Keeps each ban until its `forget_at`, and publishes them.
    async fn ban(&self, bans: &[Revocation]) -> Result<()>;

    async fn bans(&self) -> Result<(Version, Vec<Revocation>)>;

    /// The cards of the gateways whose lease is alive.
    async fn gateways(&self) -> Result<Vec<GatewayInfo>>;

    fn partition_of(&self, room: &RoomId) -> usize {
        room.stable_hash() % self.partitions()
    }
}

/// The gateway on whose behalf a [`Store`] acts.
#[derive(Clone)]
pub struct StoreConfig {
    pub lease: Lease,
    pub ttl: Duration,
    /// How long to give the others to write their people back, after an outage.
    pub unsettled: Duration,
    /// How long to wait for others to come back to a store in which nobody is alive.
    pub head_start: Duration,
    pub tombstone: Duration,
    /// Called with all that is heard, in order. It must not block or call the store.
    pub listener: Arc<dyn Fn(StoreEvent) + Send + Sync>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Channel {
    Roster,
    Motion,
}

#[derive(Clone, Copy, Debug)]
pub enum Write<'a> {
    /// This gateway's own. Puts fail with [`Error::Unsettled`] if its lease is gone or overdue.
    Changes(&'a RosterWrite),
    /// Puts a viewer with no socket and renews their lease, unless that lease holds another id.
    Hold(&'a Arc<Entry>, Duration),
    /// Ends a viewer's lease, and their entry as `closed`.
    Release(&'a Lease),
    /// Ends a user's entries as `kicked`.
    Kick(&'a UserId),
    /// Ends a lease's entries as `expired`, if it has run out and this gateway is settled.
    Expire(&'a Lease),
}

#[derive(Clone, Copy, Debug)]
pub enum Scope<'a> {
    Prefix(&'a str),
    User(&'a UserId),
    Lease(&'a Lease),
}

#[derive(Clone, Debug, PartialEq)]
pub enum StoreEvent {
    Echo {
        partition: usize,
        beat: u64,
    },
    /// Messages or subscriptions may have been lost.
    Gap {
        partition: usize,
    },
    Change(RoomId, Arc<Change>),
    Batch(RoomId, Batch),
    Bans {
        before: Version,
        after: Version,
        bans: Vec<Revocation>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub before: Version,
    pub after: Version,
    /// The gateway that asks for the others' motion.
    pub request_motion: Option<Lease>,
    pub ops: Vec<RosterOp>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Renewed {
    /// The lease was gone, overdue or rolled back, so the store may have lost more.
    pub lapsed: bool,
    pub recovers_in: Duration,
    /// Some lease has run out.
    pub due: bool,
    /// Only in the home partition.
    pub bans: Version,
}

#[derive(Debug)]
pub struct Repaired {
    pub version: Version,
    pub recovers_in: Duration,
    pub ops: Vec<RosterOp>,
}

/// An answer that is whole only if the gateway was `settled` when the store gave it.
#[derive(Debug)]
pub struct Checked<T> {
    pub settled: bool,
    pub value: T,
}

impl<T> Checked<T> {
    pub fn whole(self) -> Result<T> {
        if self.settled { Ok(self.value) } else { Err(Error::Recovering) }
    }
}

/// For each room asked about, its roster if that has changed.
pub type Reading = Checked<Vec<Option<Roster>>>;
pub type Listing = Checked<Vec<RoomId>>;

#[derive(Debug)]
pub struct Roster {
    pub version: Version,
    pub entries: Vec<Arc<Entry>>,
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
