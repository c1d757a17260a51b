//! How a store is divided.

use crate::protocol::RoomId;

/// The partition that also holds what belongs to no room: revocations, and the list of gateways.
pub const HOME: usize = 0;

/// Rooms hash to partitions, which fail and recover apart from each other.
pub trait Partitions: Send + Sync {
    /// How many there are. It never changes.
    fn partitions(&self) -> usize;

    /// The same on every gateway and in every release.
    fn partition_of(&self, room: &RoomId) -> usize {
        room.stable_hash() % self.partitions()
    }
}
