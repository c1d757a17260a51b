//! Every wait that is a fraction of the lease, so that one setting scales them all.

use std::time::Duration;

/// The length of a gateway's lease, and the times that follow from it.
#[derive(Clone, Copy, Debug)]
pub struct LeaseTiming(Duration);

impl LeaseTiming {
    pub const fn new(ttl: Duration) -> Self {
        Self(ttl)
    }

    /// How long a lease lasts after a renewal.
    pub fn ttl(self) -> Duration {
        self.0
    }

    /// A lease with less time left than this has lapsed: its gateway has missed several renewals.
    pub fn least_left(self) -> Duration {
        self.0 / 2
    }

    /// The time between renewals. Several can fail before the lease lapses.
    pub fn renewal_interval(self) -> Duration {
        self.0 / 10
    }

    /// The least time between two tries of a call that fails, or between renewals that are asked for early.
    pub fn least_pause(self) -> Duration {
        (self.0 / 200).min(Duration::from_millis(50))
    }

    /// How long a renewal and its echo may take before the store counts as down.
    pub fn echo_timeout(self) -> Duration {
        (self.0 / 4).min(Duration::from_secs(3))
    }

    /// How long a join, or a REST call, waits for a store that is slow but not known to be down.
    pub fn join_timeout(self) -> Duration {
        (self.0 / 4).min(Duration::from_secs(1))
    }

    /// How long a resume waits for its entry to be read. Giving up shows the client leaving and joining.
    pub fn resume_timeout(self) -> Duration {
        self.0 / 2
    }

    /// How long the first gateway on a store waits for others that may be returning from an outage.
    pub fn head_start(self) -> Duration {
        self.0 * 3 / 10
    }

    /// How often a quiet room's version is compared with the store's. An entry that the store has lost is then
    /// written back within the lease for which other gateways keep it.
    pub fn version_check_interval(self) -> Duration {
        self.0 * 7 / 10
    }

    /// How long gateways get to write their entries back after an outage. It leaves a fifth of a lease for
    /// reconnecting, so that REST answers again within one lease.
    pub fn recovery(self) -> Duration {
        self.0 * 4 / 5
    }
}
