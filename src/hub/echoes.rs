//! Shows that this gateway hears what is published in one partition.
//!
//! No error tells a subscriber that it has stopped receiving. So each renewal of the lease publishes its sequence
//! number to the gateway's own channel, and only a renewal whose echo comes back counts.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use tokio::sync::watch;

#[derive(Default)]
pub struct Echoes {
    last_sent: AtomicU64,
    last_received: watch::Sender<u64>,
    /// Messages may have been lost since the last connection was made.
    gap: AtomicBool,
}

impl Echoes {
    /// The number for the next renewal.
    pub fn next_sequence(&self) -> u64 {
        self.last_sent.fetch_add(1, Relaxed) + 1
    }

    pub fn record(&self, sequence: u64) {
        // Anybody can publish on a channel, and a number that was never sent would make later renewals look echoed.
        if sequence <= self.last_sent.load(Relaxed) {
            self.last_received.send_modify(|last| *last = sequence.max(*last));
        }
    }

    /// Waits for the echo of `sequence`, and returns `false` if a gap comes first.
    pub async fn wait_for(&self, sequence: u64) -> bool {
        let mut received = self.last_received.subscribe();
        let is_decided = |last: &u64| *last >= sequence || self.gap.load(Relaxed);
        received.wait_for(is_decided).await.is_ok_and(|last| *last >= sequence)
    }

    /// Ends with the echo of a renewal that is sent after this call.
    pub fn next(&self) -> impl Future<Output = ()> + use<> {
        let sequence = self.last_sent.load(Relaxed) + 1;
        let mut received = self.last_received.subscribe();
        async move { _ = received.wait_for(|last| *last >= sequence).await }
    }

    pub fn record_gap(&self) {
        self.gap.store(true, Relaxed);
        // The gap may have swallowed an echo, so wake the renewal that waits for it.
        self.last_received.send_modify(|_| ());
    }

    pub fn take_gap(&self) -> bool {
        self.gap.swap(false, Relaxed)
    }
}
