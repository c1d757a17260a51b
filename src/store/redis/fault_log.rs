//! Logs a lasting fault once, however often it is met.

use super::fault::Fault;
use fred::prelude::Server;
use parking_lot::Mutex;
use quick_cache::unsync::Cache;
use std::{sync::Arc, time::Duration};
use tokio::time::Instant;

/// A fault that has not been met for this long is news again.
const FORGET_AFTER: Duration = Duration::from_secs(60);
const MAX_REMEMBERED: usize = 256;

/// Holds when each server last had each fault.
#[derive(Clone)]
pub struct FaultLog(Arc<Mutex<Cache<(Server, String), Instant>>>);

impl FaultLog {
    pub fn new() -> Self {
        Self(Arc::new(Mutex::new(Cache::new(MAX_REMEMBERED))))
    }

    pub fn record(&self, server: &Server, fault: &Fault) {
        let key = (server.clone(), fault.summary().to_owned());
        let mut last_met = self.0.lock();
        if last_met.get(&key).is_none_or(|time| time.elapsed() > FORGET_AFTER) {
            tracing::warn!(%server, cause = %fault, "Redis failed");
        }
        last_met.insert(key, Instant::now());
    }
}
