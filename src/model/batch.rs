//! What is published to a room and never stored.

use super::Lease;
use crate::protocol::{ConnId, MotionPatch, Relayed};
use serde::{Deserialize, Serialize};

/// Motion and events from one gateway's members, or an event from a backend.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Batch {
    /// The gateway and its count of batches, so that none is applied twice or late.
    pub from: Option<(Lease, u64)>,
    pub motion: Vec<(ConnId, MotionPatch)>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub events: Vec<Relayed>,
}
