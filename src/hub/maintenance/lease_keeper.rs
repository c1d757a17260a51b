//! Renews this gateway's lease in one partition, and tells its rooms when the store goes down and comes back.
//!
//! A gateway that cannot subscribe lets its lease run out, so that the other gateways remove its entries. It could
//! not tell them when one had left.

use crate::{
    hub::{
        Context, Readiness,
        health::{Health, Renewal},
        now,
        partition::{Partition, PartitionSet},
    },
    metrics::METRICS,
    model::LeaseTiming,
    store::{Error, Renewed, Result},
};
use std::{
    pin::pin,
    sync::Arc,
    time::{Duration, Instant},
};
use tokio::time::{sleep, sleep_until, timeout, timeout_at};

/// A correction of the clock that is worth a warning.
const NOTABLE_SKEW_MS: u64 = 5000;

pub struct LeaseKeeper {
    context: Arc<Context>,
    partition: Arc<Partition>,
    partitions: Arc<PartitionSet>,
    readiness: Arc<Readiness>,
    renewed_at: Instant,
    reconnections: u64,
}

impl LeaseKeeper {
    pub fn new(
        context: Arc<Context>,
        partition: Arc<Partition>,
        partitions: Arc<PartitionSet>,
        readiness: Arc<Readiness>,
    ) -> Self {
        Self { context, partition, partitions, readiness, renewed_at: now(), reconnections: 0 }
    }

    pub async fn run(mut self) {
        loop {
            let started = now();
            self.keep_lease(started).await;
            METRICS.redis_up.set(self.partitions.iter().all(|partition| partition.health().is_up()).into());
            self.readiness.update();
            self.pause(started).await;
        }
    }

    async fn keep_lease(&mut self, started: Instant) {
        let mut reconnect = self.partition.health().echoes().take_gap() || !self.partition.health().is_up();
        let mut result = self.renew_or_go_down(reconnect, started).await;
        // A gap explains a failure, and connecting afresh may mend it before any client needs to be told.
        if result.is_err() && !reconnect && self.partition.health().echoes().take_gap() {
            reconnect = true;
            result = self.renew_or_go_down(reconnect, started).await;
        }
        match result {
            Ok(renewed) => {
                if reconnect || renewed.lapsed || !self.partition.health().is_up() {
                    self.come_up();
                }
                self.renewed_at = started;
                self.partition.health().record_renewal(Renewal { renewed, reconnections: self.reconnections });
            }
            Err(error) => self.go_down(&error),
        }
    }

    /// A renewal that takes too long is still waited for, but meanwhile the partition counts as down.
    async fn renew_or_go_down(&self, reconnect: bool, started: Instant) -> Result<Renewed> {
        let mut renewal = pin!(self.renew(reconnect));
        let result = match timeout_at((started + self.timing().echo_timeout()).into(), &mut renewal).await {
            Ok(result) => result,
            Err(_) => {
                self.go_down(&Error::Unreachable("it is silent".into()));
                renewal.await
            }
        };
        METRICS.echoes.with_label_values(&[if result.is_ok() { "heard" } else { "missed" }]).inc();
        result
    }

    async fn renew(&self, reconnect: bool) -> Result<Renewed> {
        let store = &self.context.store;
        let index = self.partition.index();
        let health = self.partition.health();
        if reconnect {
            store.connect(index).await?;
        }
        let sequence = health.echoes().next_sequence();
        let sent = now();
        let renewed = store.renew(index, sequence, &self.context.gateway_info(self.readiness.is_draining())).await?;
        self.follow_clock(renewed.unix_ms, sent);
        match timeout(self.timing().echo_timeout(), health.echoes().wait_for(sequence)).await {
            Ok(true) => Ok(renewed),
            Ok(false) | Err(_) => Err(Error::Unreachable("the echo did not come back".into())),
        }
    }

    /// A cluster's servers each have a clock, so only that of the first partition that is not down counts.
    fn follow_clock(&self, store_ms: u64, sent: Instant) {
        let mut earlier = self.partitions[..self.partition.index()].iter();
        if earlier.all(|partition| matches!(partition.health().get(), Health::Down { .. })) {
            let skew_ms = self.context.clock.observe(store_ms, sent, now());
            if skew_ms >= NOTABLE_SKEW_MS {
                tracing::warn!(skew_ms, "the store's clock differs from this machine's; the store's counts");
            }
        }
    }

    async fn pause(&self, started: Instant) {
        let timing = self.timing();
        let health = self.partition.health();
        sleep(timing.least_pause()).await;
        match health.get() {
            // Most outages are short, so the first tries come quickly.
            Health::Down { since } => {
                let backoff = (started.saturating_duration_since(since) / 4).min(timing.renewal_interval());
                sleep_until((started + backoff).into()).await;
            }
            _ => _ = timeout_at((started + timing.renewal_interval()).into(), health.renewal_requested()).await,
        }
    }

    fn go_down(&self, error: &Error) {
        if matches!(self.partition.health().get(), Health::Down { .. }) {
            return;
        }
        tracing::warn!(partition = self.partition.index(), %error, "degraded");
        self.partition.health().set(Health::Down { since: now() });
        METRICS.redis_up.set(0);
        self.partition.rooms().all().iter().for_each(|room| room.suspend());
    }

    /// Has every room repaired, since messages or data may have been lost.
    fn come_up(&mut self) {
        if let Health::Down { .. } = self.partition.health().set(Health::Up) {
            tracing::info!(partition = self.partition.index(), "no longer degraded");
        }
        let absence: Duration = now() - self.renewed_at;
        let tombstones_lost = absence > self.context.settings.room.tombstone;
        self.partition.rooms().all().iter().for_each(|room| room.reconnected(tombstones_lost));
        self.reconnections += 1;
    }

    fn timing(&self) -> LeaseTiming {
        self.context.settings.room.lease
    }
}
