//! What goes wrong with the store, and on the way to it.

use crate::{
    LEASE,
    network::{Network, PARTITIONS},
};
use presenced::store::memory::{Data, Memory};
use std::{sync::Arc, time::Duration};
use tokio::time::Instant;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// One gateway's calls fail, and it hears nothing.
    Cut,
    /// Its calls work, but it hears nothing.
    Deaf,
    /// Its messages and answers are lost, delayed and repeated.
    Noise,
    /// All that it sends and hears takes this much longer.
    Slow(Duration),
    /// The store answers nobody.
    Freeze,
    Flush,
    /// Saves what a rollback returns to.
    Backup,
    Rollback,
    Kill,
}

impl Fault {
    pub fn random(rng: &mut fastrand::Rng) -> Self {
        use Fault::*;
        let slow = Slow(Duration::from_millis(rng.choice([100, 400, 900]).unwrap()));
        rng.choice([Cut, Deaf, Noise, Noise, slow, slow, Freeze, Flush, Backup, Rollback, Kill]).unwrap()
    }
}

/// The store that all gateways share.
pub struct FaultyStore {
    pub memory: Arc<Memory>,
    pub frozen_until: Instant,
    backup: Vec<Data>,
    backed_up: Option<Instant>,
}

impl FaultyStore {
    pub fn new(unix_ms: fn() -> u64) -> Self {
        let (memory, backup) = (Memory::new(PARTITIONS, unix_ms), vec![Data::default(); PARTITIONS]);
        Self { memory, frozen_until: Instant::now(), backup, backed_up: None }
    }

    /// `all` are the networks of every gateway that there has been. A `silent` fault ends a connection with no error.
    /// Returns when the fault is over.
    pub fn inject(&mut self, fault: Fault, victim: &Network, all: &[Network], until: Instant, silent: bool) -> Instant {
        let now = Instant::now();
        match fault {
            Fault::Cut => victim.with(|wire| wire.cut = wire.cut.max(until)),
            Fault::Deaf => victim.with(|wire| wire.deaf = wire.deaf.max(until)),
            Fault::Noise => victim.with(|wire| wire.noisy = wire.noisy.max(until)),
            Fault::Slow(slowness) => victim.with(|wire| {
                wire.slow = wire.slow.max(until);
                wire.slowness = slowness;
            }),
            Fault::Freeze => {
                self.frozen_until = self.frozen_until.max(until);
                all.iter().for_each(|network| network.with(|wire| wire.frozen = self.frozen_until));
            }
            Fault::Backup => {
                self.backup = (0..PARTITIONS).map(|at| self.memory.with_data(at, |data| data.clone())).collect();
                self.backed_up = Some(now);
            }
            Fault::Flush => self.lose_data(vec![Data::default(); PARTITIONS], all),
            Fault::Rollback => {
                self.lose_data(self.backup.clone(), all);
                if let Some(then) = self.backed_up {
                    all.iter().for_each(|network| network.with(|wire| wire.rewind(then)));
                }
            }
            Fault::Kill => victim.with(|wire| wire.cut = now + LEASE * 1000),
        }
        match fault {
            Fault::Cut | Fault::Deaf => victim.reset(silent),
            Fault::Kill => victim.reset(true),
            // Only a flush can leave the connections up.
            Fault::Flush if silent => {}
            Fault::Flush | Fault::Rollback => all.iter().for_each(|network| network.reset(false)),
            Fault::Noise | Fault::Slow(_) | Fault::Freeze | Fault::Backup => {}
        }
        if matches!(fault, Fault::Flush | Fault::Rollback | Fault::Kill) { now } else { until }
    }

    fn lose_data(&self, left: Vec<Data>, all: &[Network]) {
        for (partition, left) in left.into_iter().enumerate() {
            self.memory.with_data(partition, |data| *data = left);
        }
        all.iter().for_each(|network| network.with(|wire| wire.data_lost = Instant::now()));
    }
}
