//! One partition's leases, and what each gateway said at its last renewal.

use crate::{
    model::Lease,
    store::{GatewayInfo, StoreConfig},
};
use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    time::Duration,
};
use tokio::time::Instant;

#[derive(Clone, Default)]
pub struct LeaseTable {
    deadlines: HashMap<Lease, Instant>,
    by_deadline: BTreeSet<(Instant, Lease)>,
    gateways: BTreeMap<Lease, Renewal>,
    /// When the last recovery under way ends. A new gateway waits for it too.
    recovery_ends: Option<Instant>,
}

#[derive(Clone)]
struct Renewal {
    sequence: u64,
    recovers_at: Instant,
    info: GatewayInfo,
}

impl LeaseTable {
    /// How long the gateway is still recovering, or `None` if its lease has lapsed. `acknowledged` is the sequence
    /// number of its last renewal that succeeded.
    pub fn recovers_in(&self, gateway: &StoreConfig, acknowledged: u64) -> Option<Duration> {
        let now = Instant::now();
        let renewal = self.gateways.get(&gateway.lease)?;
        let is_intact =
            renewal.sequence >= acknowledged && self.lasts_until(&gateway.lease, now + gateway.least_left());
        is_intact.then(|| renewal.recovers_at - now)
    }

    /// Returns how long the gateway is still recovering.
    pub fn renew(&mut self, gateway: &StoreConfig, acknowledged: u64, sequence: u64, info: &GatewayInfo) -> Duration {
        let now = Instant::now();
        let recovers_in =
            self.recovers_in(gateway, acknowledged).unwrap_or_else(|| self.start_recovery(gateway, acknowledged));
        let renewal = Renewal { sequence, recovers_at: now + recovers_in, info: info.clone() };
        self.gateways.insert(gateway.lease.clone(), renewal);
        self.set_deadline(&gateway.lease, now + gateway.ttl);
        recovers_in
    }

    fn start_recovery(&mut self, gateway: &StoreConfig, acknowledged: u64) -> Duration {
        let now = Instant::now();
        let under_way = self.recovery_ends.map_or(Duration::ZERO, |end| end - now);
        let wait = if acknowledged > 0 {
            gateway.recovery
        } else if self.gateways.keys().any(|other| self.lasts_until(other, now + gateway.least_left())) {
            under_way
        } else {
            under_way.max(gateway.head_start)
        };
        self.recovery_ends = Some(now + wait.max(under_way));
        wait
    }

    pub fn set_deadline(&mut self, lease: &Lease, deadline: Instant) {
        if let Some(old) = self.deadlines.insert(lease.clone(), deadline) {
            self.by_deadline.remove(&(old, lease.clone()));
        }
        self.by_deadline.insert((deadline, lease.clone()));
    }

    pub fn remove(&mut self, lease: &Lease) {
        if let Some(deadline) = self.deadlines.remove(lease) {
            self.by_deadline.remove(&(deadline, lease.clone()));
        }
        self.gateways.remove(lease);
    }

    pub fn is_alive(&self, lease: &Lease) -> bool {
        self.lasts_until(lease, Instant::now())
    }

    pub fn expired(&self) -> impl Iterator<Item = &Lease> {
        let now = Instant::now();
        self.by_deadline.iter().take_while(move |(deadline, _)| *deadline < now).map(|(_, lease)| lease)
    }

    pub fn live_gateways(&self) -> Vec<GatewayInfo> {
        let alive = self.gateways.iter().filter(|(lease, _)| self.is_alive(lease));
        alive.map(|(_, renewal)| renewal.info.clone()).collect()
    }

    fn lasts_until(&self, lease: &Lease, time: Instant) -> bool {
        self.deadlines.get(lease).is_some_and(|deadline| *deadline >= time)
    }
}
