//! The audit log's lines for joins and leaves. They are dropped unless that log is switched on.

use crate::{
    model::{Entry, Lease},
    protocol::{Reason, RoomId},
    store::{Result, Store},
};
use std::sync::Arc;

pub fn join(room: &RoomId, Entry { user, id, .. }: &Entry, resumed: bool) {
    tracing::info!(target: "audit", room = room.as_str(), user = user.as_str(), id = id.as_str(), resumed, "join");
}

pub fn leave(room: &RoomId, Entry { user, id, .. }: &Entry, reason: Reason) {
    let reason = reason.as_str();
    tracing::info!(target: "audit", room = room.as_str(), user = user.as_str(), id = id.as_str(), reason, "leave");
}

/// Runs a `removal` that ends the entries under `lease`, and returns how many entries it ended in all. No living
/// gateway owns those under the lease, so their leaving is logged here.
pub async fn removal(
    store: &dyn Store,
    room: &RoomId,
    lease: &Lease,
    reason: Reason,
    removal: impl Future<Output = Result<usize>>,
) -> Result<usize> {
    if !tracing::enabled!(target: "audit", tracing::Level::INFO) {
        return removal.await;
    }
    let mut entries = entries_under(store, room, lease).await?;
    let removed = removal.await?;
    // The store removes a chunk at a time, in the order of the ids.
    entries.sort_by_key(|entry| entry.id);
    entries.iter().take(removed).for_each(|entry| leave(room, entry, reason));
    Ok(removed)
}

async fn entries_under(store: &dyn Store, room: &RoomId, lease: &Lease) -> Result<Vec<Arc<Entry>>> {
    if !lease.is_gateway() {
        return Ok(store.find_viewer(room, lease).await?.into_iter().collect());
    }
    let rosters = store.read(store.partition_of(room), &[(room.clone(), None)]).await?.value;
    let entries = rosters.into_iter().flatten().flat_map(|roster| roster.entries);
    Ok(entries.filter(|entry| entry.lease == *lease).collect())
}
