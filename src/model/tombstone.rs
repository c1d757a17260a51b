//! The record that an entry has ended.

use crate::protocol::{ConnId, Reason};

/// A room keeps at most this many tombstones. Past that, the oldest go early.
pub const MAX_TOMBSTONES: usize = 10_000;

/// Says who left and why. It keeps a late write, or a store that was rolled back, from bringing them back.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tombstone {
    pub id: ConnId,
    pub owner_epoch: u64,
    pub reason: Reason,
}

impl Tombstone {
    /// Whether it ends the entry at `owner_epoch`. A later epoch outlives it, but nothing outlives a kick.
    pub fn ends(&self, owner_epoch: u64) -> bool {
        self.reason == Reason::Kicked || owner_epoch <= self.owner_epoch
    }

    pub fn supersedes(&self, old: &Self) -> bool {
        old.reason != Reason::Kicked && (self.reason == Reason::Kicked || self.owner_epoch > old.owner_epoch)
    }
}
