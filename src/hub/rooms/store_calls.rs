//! Carries out a replica's jobs against the store.

use super::{
    OpenRoom,
    replica::{Interest, Job, Outcome},
};
use crate::{
    metrics::METRICS,
    model::{Batch, RosterWrite},
    store::{Repaired, Result},
};
use futures_util::future::try_join_all;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub async fn run(job: Job, room: &OpenRoom, next_batch: &AtomicU64) -> Outcome {
    let (result, write) = match job {
        Job::Repair(interest, write) => {
            let result = repair(room, interest, &write).await;
            METRICS.repairs.with_label_values(&[if result.is_ok() { "ok" } else { "failed" }]).inc();
            (result.map(Outcome::Repaired), write)
        }
        Job::Send(batch, write) => (send(room, batch, &write, next_batch).await.map(|()| Outcome::Done), write),
        Job::Unsubscribe(channels) => {
            // A failure ends the connection, and its subscriptions with it.
            let store = &room.context().store;
            _ = try_join_all(channels.iter().map(|channel| store.unsubscribe(room.id(), *channel))).await;
            return Outcome::Done;
        }
    };
    result.unwrap_or_else(|error| {
        tracing::debug!(%error, "a room is out of step with the store");
        room.partition().health().request_renewal();
        Outcome::Failed(write)
    })
}

/// Subscribes before it reads, so that no change can fall between the two.
async fn repair(room: &OpenRoom, interest: Interest, write: &RosterWrite) -> Result<Repaired> {
    let store = &room.context().store;
    try_join_all(interest.channels().iter().map(|channel| store.subscribe(room.id(), *channel))).await?;
    store.repair(room.id(), write).await
}

/// Publishes before it writes, so that a parting event is heard before the leaving.
async fn send(room: &OpenRoom, batch: Option<Batch>, write: &RosterWrite, next_batch: &AtomicU64) -> Result<()> {
    let context = room.context();
    if let Some(batch) = batch {
        let from = Some((context.lease.clone(), next_batch.fetch_add(1, Relaxed)));
        context.store.publish(room.id(), &Batch { from, ..batch }).await?;
    }
    if !write.is_empty() {
        context.store.write(room.id(), write).await?;
    }
    Ok(())
}
