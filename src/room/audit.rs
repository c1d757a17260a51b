//! The audit log's lines for joins and leaves. They are dropped unless that log is switched on.

use super::Entry;
use crate::protocol::{Reason, RoomId};

pub fn is_on() -> bool {
    tracing::enabled!(target: "audit", tracing::Level::INFO)
}

pub fn join(room: &RoomId, Entry { user, id, .. }: &Entry, resumed: bool) {
    tracing::info!(target: "audit", room = room.as_str(), user = user.as_str(), id = id.as_str(), resumed, "join");
}

pub fn leave(room: &RoomId, Entry { user, id, .. }: &Entry, reason: Reason) {
    let reason = reason.as_str();
    tracing::info!(target: "audit", room = room.as_str(), user = user.as_str(), id = id.as_str(), reason, "leave");
}
