//! Changes to a roster, which is the list of a room's entries.

use super::{Entry, Tombstone};
use std::sync::Arc;

/// One change that the store has accepted.
#[derive(Clone, Debug, PartialEq)]
pub enum RosterOp {
    Put(Arc<Entry>),
    Remove(Tombstone),
}

impl RosterOp {
    pub fn as_put(&self) -> Option<&Arc<Entry>> {
        match self {
            Self::Put(entry) => Some(entry),
            Self::Remove(_) => None,
        }
    }
}

/// What a gateway asks the store to accept in one room.
#[derive(Clone, Debug, Default)]
pub struct RosterWrite {
    pub puts: Vec<Arc<Entry>>,
    pub removals: Vec<Tombstone>,
    /// Asks the other gateways to publish all their motion, since this one may have missed some.
    pub request_motion: bool,
}

impl RosterWrite {
    pub fn is_empty(&self) -> bool {
        self.puts.is_empty() && self.removals.is_empty() && !self.request_motion
    }
}
