//! Rosters: the entries of each room.

use super::{Error, Partitions, Result, Version};
use crate::{
    model::{Entry, Lease, RosterOp, RosterWrite},
    protocol::{RoomId, UserId},
};
use async_trait::async_trait;
use std::{sync::Arc, time::Duration};

/// Each call that changes a room is atomic, publishes what it accepted as one [`Change`](super::Change), and returns
/// how many operations that has.
///
/// A put must supersede the stored entry and outlive any tombstone. A removal must end the stored entry, and leaves a
/// tombstone even if there was none. So repeating a write, or racing it, publishes nothing twice.
///
/// The store sets `activity_version` on each put that it accepts. An entry with an activity keeps the stored entry's,
/// or else gets the room's new version. An entry with no activity has none.
#[async_trait]
pub trait Rosters: Partitions {
    /// Writes this gateway's own changes. One with puts fails with [`Error::Recovering`] if the lease has lapsed.
    async fn write(&self, room: &RoomId, write: &RosterWrite) -> Result<usize>;

    /// Does a `write`, and in the same step reads the room with its tombstones.
    async fn repair(&self, room: &RoomId, write: &RosterWrite) -> Result<Repaired>;

    /// Reads rooms of one partition, each unless it still has the version given.
    async fn read(&self, partition: usize, rooms: &[(RoomId, Option<Version>)]) -> Result<Reading>;

    /// The versions of rooms of one partition. It also keeps them stored: a room that nobody writes to or asks about
    /// may be dropped after an hour.
    async fn versions(&self, partition: usize, rooms: &[RoomId]) -> Result<Vec<Version>>;

    /// Occupied rooms in byte order, at a cost that does not grow with the rooms left out.
    async fn rooms(&self, partition: usize, scope: Scope<'_>, after: Option<&RoomId>, limit: usize) -> Result<Listing>;

    /// The entry of a viewer with no socket, who has a lease of their own.
    async fn find_viewer(&self, room: &RoomId, lease: &Lease) -> Result<Option<Arc<Entry>>>;

    /// Puts a viewer with no socket, and renews their lease for `ttl`. It is refused, with `None`, if the entry has
    /// ended or the lease has an entry with another id.
    async fn put_viewer(&self, room: &RoomId, entry: &Arc<Entry>, ttl: Duration) -> Result<Option<usize>>;

    /// Ends a viewer's lease, and their entry as `closed`.
    async fn remove_viewer(&self, room: &RoomId, lease: &Lease) -> Result<usize>;

    /// Ends up to [`CHUNK`](super::CHUNK) of a user's entries as `kicked`.
    async fn kick(&self, room: &RoomId, user: &UserId) -> Result<usize>;

    /// Ends up to [`CHUNK`](super::CHUNK) of a lease's entries as `expired`, if the lease has run out and this gateway
    /// is not recovering.
    async fn expire(&self, room: &RoomId, lease: &Lease) -> Result<usize>;
}

/// Which rooms to list.
#[derive(Clone, Copy, Debug)]
pub enum Scope<'a> {
    Prefix(&'a str),
    User(&'a UserId),
    Lease(&'a Lease),
}

#[derive(Debug)]
pub struct StoredRoster {
    pub version: Version,
    pub entries: Vec<Arc<Entry>>,
}

#[derive(Debug)]
pub struct Repaired {
    pub version: Version,
    /// Zero unless the gateway is recovering, in which case entries may be missing.
    pub recovers_in: Duration,
    /// A put for each entry, and a removal for each tombstone.
    pub ops: Vec<RosterOp>,
}

/// An answer that is `complete` unless the gateway was recovering when the store gave it.
#[derive(Debug)]
pub struct Checked<T> {
    pub complete: bool,
    pub value: T,
}

impl<T> Checked<T> {
    pub fn into_complete(self) -> Result<T> {
        if self.complete { Ok(self.value) } else { Err(Error::Recovering) }
    }
}

/// For each room asked about, its roster if that has changed.
pub type Reading = Checked<Vec<Option<StoredRoster>>>;
pub type Listing = Checked<Vec<RoomId>>;
