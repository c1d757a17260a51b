//! Whether one partition of the store can be written and heard.
//!
//! No error tells a subscriber that it has stopped receiving. So each renewal of the lease publishes an echo to this
//! gateway's own channel, and only a renewal whose echo comes back counts.

use crate::store::{Error, Renewed, Result};
use std::{
    sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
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
    last_sent: AtomicU64,
    last_echo: watch::Sender<u64>,
    /// Messages may have been lost since the last connection was made.
    gap: AtomicBool,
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

    /// The number for the next renewal.
    pub fn next_sequence(&self) -> u64 {
        self.last_sent.fetch_add(1, Relaxed) + 1
    }

    pub fn record_echo(&self, sequence: u64) {
        // Anybody can publish on a channel, and a number from the future would vouch for all that follow.
        if sequence <= self.last_sent.load(Relaxed) {
            self.last_echo.send_modify(|last| *last = sequence.max(*last));
        }
    }

    /// Waits for an echo, and returns `false` if a gap comes first.
    pub async fn echo(&self, sequence: u64) -> bool {
        let mut echoes = self.last_echo.subscribe();
        echoes.wait_for(|last| *last >= sequence || self.has_gap()).await.is_ok_and(|last| *last >= sequence)
    }

    /// Renews early and waits for the echo, or until the partition is down. Messages keep their order, so all that
    /// was published before this call has then been received.
    pub async fn next_echo(&self) {
        let sequence = self.last_sent.load(Relaxed) + 1;
        let mut echoes = self.last_echo.subscribe();
        self.request_renewal();
        tokio::select! {
            biased;
            _ = echoes.wait_for(|last| *last >= sequence) => {}
            () = self.until(|health| *health != Health::Up) => {}
        }
    }

    pub fn record_gap(&self) {
        self.gap.store(true, Relaxed);
        // The gap may have swallowed an echo, so wake the renewal that waits for it.
        self.last_echo.send_modify(|_| ());
        self.request_renewal();
    }

    pub fn has_gap(&self) -> bool {
        self.gap.load(Relaxed)
    }

    pub fn take_gap(&self) -> bool {
        self.gap.swap(false, Relaxed)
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
