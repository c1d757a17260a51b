//! Removes the entries of leases that have run out.
//!
//! Every gateway sweeps, with no leader: removing an entry and publishing its `left` are one step, so whoever comes
//! second finds nothing.

use crate::{
    hub::{Context, audit, health::Renewals, partition::Partition},
    metrics::METRICS,
    protocol::Reason,
    store::{CHUNK, Error, Result},
};
use futures_util::future::join_all;
use std::sync::Arc;

pub struct Sweeper {
    context: Arc<Context>,
    partition: Arc<Partition>,
}

impl Sweeper {
    pub fn new(context: Arc<Context>, partition: Arc<Partition>) -> Self {
        Self { context, partition }
    }

    /// A sweep that fails is tried again at the next renewal.
    pub async fn run(self, mut renewals: Renewals) {
        let mut last_error = None;
        while let Some(renewal) = renewals.next().await {
            if !renewal.renewed.recovers_in.is_zero() {
                continue;
            }
            let error = if renewal.renewed.any_expired { self.sweep().await.err() } else { None };
            // A damaged room answers with errors of its own, and must not keep the gateway from serving the others.
            if matches!(error, None | Some(Error::Damaged(_))) {
                self.partition.health().record_sweep();
            }
            if let Some(error) = error.as_ref().filter(|_| error != last_error) {
                tracing::warn!(partition = self.partition.index(), %error, "a sweep failed");
            }
            last_error = error;
        }
    }

    /// Succeeds only once the store has no expired entry left.
    async fn sweep(&self) -> Result<()> {
        let store = &*self.context.store;
        let mut previous = Vec::new();
        loop {
            let expired = store.expired(self.partition.index(), CHUNK).await?;
            if expired.is_empty() {
                return Ok(());
            }
            let removals = expired
                .iter()
                .map(|(lease, room)| audit::removal(store, room, lease, Reason::Expired, store.expire(room, lease)));
            let results = join_all(removals.collect::<Vec<_>>()).await;
            let removed: usize = results.iter().flatten().sum();
            METRICS.swept.inc_by(removed as u64);
            // Removing nothing once may only mean that another gateway was quicker.
            if removed == 0 && expired == previous {
                let errors = results.into_iter().map(|result| result.err().unwrap_or(Error::Recovering));
                return Err(errors.min_by_key(|error| matches!(error, Error::Damaged(_))).unwrap_or(Error::Recovering));
            }
            previous = expired;
        }
    }
}
