//! The figures that a gateway reports of itself, to other gateways and to Prometheus.

use crate::metrics::METRICS;
use prometheus::IntGauge;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

pub struct Counts {
    connections: Count,
    watchers: Count,
    rooms: Count,
}

impl Default for Counts {
    fn default() -> Self {
        let count = |gauge| Count { value: AtomicI64::new(0), gauge };
        Self {
            connections: count(&METRICS.connections),
            watchers: count(&METRICS.watchers),
            rooms: count(&METRICS.rooms),
        }
    }
}

impl Counts {
    /// Open WebSockets of both kinds.
    pub fn connections(&self) -> &Count {
        &self.connections
    }

    pub fn watchers(&self) -> &Count {
        &self.watchers
    }

    /// Rooms with a member here.
    pub fn rooms(&self) -> &Count {
        &self.rooms
    }
}

pub struct Count {
    value: AtomicI64,
    gauge: &'static IntGauge,
}

impl Count {
    pub fn add(&self, change: i64) {
        self.value.fetch_add(change, Relaxed);
        self.gauge.add(change);
    }

    pub fn get(&self) -> i64 {
        self.value.load(Relaxed)
    }
}
