//! Compares quiet rooms' versions with the store's. A lost change shows when the next one arrives, but in a quiet
//! room none does.

use crate::{
    hub::{Context, now, partition::Partition},
    store::{CHUNK, Result},
};
use std::{sync::Arc, time::Instant};
use tokio::time::sleep_until;

pub struct VersionChecker {
    context: Arc<Context>,
    partition: Arc<Partition>,
}

impl VersionChecker {
    pub fn new(context: Arc<Context>, partition: Arc<Partition>) -> Self {
        Self { context, partition }
    }

    pub async fn run(self) {
        loop {
            let next_round = now() + self.context.settings.room.lease.renewal_interval();
            if let Err(error) = self.check(next_round).await {
                tracing::debug!(%error, "rooms' versions could not be checked");
            }
            sleep_until(next_round.into()).await;
        }
    }

    /// Rooms with entries of this gateway's come first. Those that are only watched get the time up to `deadline`,
    /// longest unchecked first.
    async fn check(&self, deadline: Instant) -> Result<()> {
        let Some(cutoff) = now().checked_sub(self.context.settings.room.lease.version_check_interval()) else {
            return Ok(());
        };
        let rooms = self.partition.rooms().all().into_iter();
        let mut quiet: Vec<_> = rooms.filter_map(|room| Some((room.unverified(cutoff)?, room))).collect();
        quiet.sort_by_key(|(unverified, _)| (unverified.only_watched, unverified.since));
        for chunk in quiet.chunks(CHUNK) {
            if chunk[0].0.only_watched && deadline <= now() {
                break;
            }
            let ids: Vec<_> = chunk.iter().map(|(_, room)| room.id().clone()).collect();
            let versions = self.context.store.versions(self.partition.index(), &ids).await?;
            for ((unverified, room), version) in chunk.iter().zip(versions) {
                room.version_checked(unverified.version == version);
            }
        }
        Ok(())
    }
}
