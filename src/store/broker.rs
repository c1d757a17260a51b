//! Publishing and subscribing.

use super::{Partitions, Result, Version};
use crate::{
    model::{Batch, Lease, Revocation, RosterOp},
    protocol::RoomId,
};
use async_trait::async_trait;
use std::sync::Arc;

/// Delivers [`StoreEvent`]s to the gateway's listener.
///
/// Within a partition, whatever is published reaches each subscriber in one order. A message can be lost, and then
/// the subscriber gets a [`StoreEvent::Gap`] or misses its next [`StoreEvent::Echo`].
#[async_trait]
pub trait Broker: Partitions {
    /// Connects to a partition, and subscribes to this gateway's echo and to revocations. It is called first, and
    /// again after a gap or a failed renewal. Rooms must then be subscribed to again.
    async fn connect(&self, partition: usize) -> Result<()>;

    /// Returns once the subscription is in force.
    async fn subscribe(&self, room: &RoomId, channel: Channel) -> Result<()>;

    /// May return before the subscription has ended.
    async fn unsubscribe(&self, room: &RoomId, channel: Channel) -> Result<()>;

    /// Sends `batch` on the room's motion channel, to all but the gateway that it is from. Nothing is stored.
    async fn publish(&self, room: &RoomId, batch: &Batch) -> Result<()>;
}

/// Each room has two channels, so that a gateway with only watchers need not receive motion.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Channel {
    Roster,
    Motion,
}

#[derive(Clone, Debug, PartialEq)]
pub enum StoreEvent {
    /// This gateway's own renewal has come back, which proves that its subscriptions work.
    Echo {
        partition: usize,
        sequence: u64,
    },
    /// Messages or subscriptions may have been lost.
    Gap {
        partition: usize,
    },
    Change(RoomId, Arc<Change>),
    Batch(RoomId, Batch),
    /// Revocations were added, which took the list from one version to another.
    Revocations {
        before: Version,
        after: Version,
        revocations: Vec<Revocation>,
    },
}

/// What one write did to a roster. A subscriber whose version is not `before` has missed a change.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub before: Version,
    pub after: Version,
    /// The gateway that asks for the others' motion.
    pub request_motion: Option<Lease>,
    pub ops: Vec<RosterOp>,
}
