//! Whether one partition of the store can be written and heard, as the renewals of the lease have shown.

use super::echoes::Echoes;
use crate::store::{Error, Renewed, Result};
use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Instant,
};
use tokio::sync::{Notify, watch};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Health {
    #[default]
    Untried,
    Down {
        since: Instant,
    },
    Up,
}

/// The latest renewal that succeeded.
#[derive(Clone, Copy)]
pub struct Renewal {
    pub renewed: Renewed,
    /// How often the connection has been made or found to have lost data.
    pub reconnections: u64,
}

#[derive(Default)]
pub struct PartitionHealth {
    health: watch::Sender<Health>,
    renewals: watch::Sender<Option<Renewal>>,
    echoes: Echoes,
    renew_early: Notify,
    swept: AtomicBool,
}

impl PartitionHealth {
    pub fn get(&self) -> Health {
        *self.health.borrow()
    }

    /// Returns the health before.
    pub fn set(&self, health: Health) -> Health {
        self.health.send_replace(health)
    }

    pub fn is_up(&self) -> bool {
        self.get() == Health::Up
    }

    /// Saves a request the wait for a store that is known to be away.
    pub fn ensure_up(&self) -> Result<()> {
        if self.is_up() { Ok(()) } else { Err(Error::Unreachable("this gateway is degraded".into())) }
    }

    pub async fn until(&self, wanted: impl FnMut(&Health) -> bool) {
        _ = self.health.subscribe().wait_for(wanted).await;
    }

    /// Whether expired entries have been removed at least once since the gateway started.
    pub fn has_swept(&self) -> bool {
        self.swept.load(Relaxed)
    }

    pub fn record_sweep(&self) {
        self.swept.store(true, Relaxed);
    }

    pub fn record_renewal(&self, renewal: Renewal) {
        self.renewals.send_replace(Some(renewal));
    }

    pub fn renewals(&self) -> Renewals {
        Renewals(self.renewals.subscribe())
    }

    pub fn echoes(&self) -> &Echoes {
        &self.echoes
    }

    /// Renews early and waits for the echo, or until the partition is down. Messages keep their order, so all that
    /// was published before this call has then been received.
    pub async fn next_echo(&self) {
        let echo = self.echoes.next();
        self.request_renewal();
        tokio::select! {
            biased;
            () = echo => {}
            () = self.until(|health| *health != Health::Up) => {}
        }
    }

    /// Messages may have been lost, so the next renewal must reconnect, and soon.
    pub fn record_gap(&self) {
        self.echoes.record_gap();
        self.request_renewal();
    }

    pub fn request_renewal(&self) {
        self.renew_early.notify_one();
    }

    pub async fn renewal_requested(&self) {
        self.renew_early.notified().await;
    }
}

/// Lets a task act on each renewal. One that is still busy skips to the latest.
pub struct Renewals(watch::Receiver<Option<Renewal>>);

impl Renewals {
    pub async fn next(&mut self) -> Option<Renewal> {
        self.0.changed().await.ok()?;
        *self.0.borrow_and_update()
    }
}
