//! Whether this gateway should be given new clients.

use super::{RevocationList, health::Health, now, partition::PartitionSet};
use parking_lot::Mutex;
use std::{sync::Arc, time::Duration};

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    /// It has yet to load the revocations, and to sweep away what earlier gateways left.
    Starting,
    Serving,
    Draining,
}

pub struct Readiness {
    partitions: Arc<PartitionSet>,
    revocations: Arc<RevocationList>,
    unready_after: Duration,
    phase: Mutex<Phase>,
}

impl Readiness {
    pub(super) fn new(
        partitions: Arc<PartitionSet>,
        revocations: Arc<RevocationList>,
        unready_after: Duration,
    ) -> Self {
        Self { partitions, revocations, unready_after, phase: Phase::Starting.into() }
    }

    /// Says why the gateway is not ready, if it is not.
    pub fn check(&self) -> Result<(), &'static str> {
        let long_down = |health| matches!(health, Health::Down { since } if since + self.unready_after <= now());
        match self.advance() {
            Phase::Starting => Err("the gateway is waiting for the store"),
            Phase::Draining => Err("the gateway is draining"),
            Phase::Serving if self.partitions.iter().all(|partition| long_down(partition.health().get())) => {
                Err("the store has long been out of reach")
            }
            Phase::Serving => Ok(()),
        }
    }

    /// Turns the gateway unready for good.
    pub fn start_draining(&self) {
        *self.phase.lock() = Phase::Draining;
    }

    pub(super) fn is_draining(&self) -> bool {
        *self.phase.lock() == Phase::Draining
    }

    /// Waits until each partition has answered or failed, and the revocations are loaded unless their partition is
    /// down. Serving any sooner would tell the first clients `degraded`, and let revoked tokens in.
    pub async fn first_contact(&self) {
        for partition in self.partitions.iter() {
            partition.health().until(|health| *health != Health::Untried).await;
        }
        tokio::select! {
            () = self.revocations.until_loaded() => {}
            () = self.partitions.home().health().until(|health| *health != Health::Up) => {}
        }
    }

    /// Ends the start, if all that it waits for is done.
    pub(super) fn update(&self) {
        self.advance();
    }

    fn advance(&self) -> Phase {
        let mut phase = self.phase.lock();
        if *phase == Phase::Starting && self.has_started() {
            *phase = Phase::Serving;
        }
        *phase
    }

    fn has_started(&self) -> bool {
        let mut healths = self.partitions.iter().map(|partition| partition.health());
        self.revocations.is_loaded()
            && healths.clone().any(|health| health.is_up())
            && healths.all(|health| health.has_swept() || matches!(health.get(), Health::Down { .. }))
    }
}
