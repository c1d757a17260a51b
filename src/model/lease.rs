//! The name of a lease.

use crate::protocol::{RoomId, UserId, digest};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// What keeps an entry alive: its gateway's lease, or for a viewer with no socket a lease of their own. When a lease
/// is not renewed in time, its entries are removed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Lease(Arc<str>);

impl Lease {
    pub fn of_gateway(nonce: u64) -> Self {
        Self(format!("g{:012x}", nonce >> 16).into())
    }

    pub fn of_viewer(room: &RoomId, user: &UserId) -> Self {
        Self(format!("v{}", digest(&[room.as_str(), user.as_str()])).into())
    }

    pub fn is_gateway(&self) -> bool {
        self.0.starts_with('g')
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<&str> for Lease {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}
