//! Work that a renewal finds to do. It has a task of its own, so that the next renewal never waits for it.

use super::{Hub, now};
use crate::{
    metrics::METRICS,
    protocol::Reason,
    store::{CHUNK, Result, Scope},
};
use futures_util::future::join_all;
use parking_lot::Mutex;
use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};
use tokio::sync::Notify;

bitflags::bitflags! {
    #[derive(Clone, Copy, Default, PartialEq)]
    pub struct Chore: u8 {
        const BANS = 1;
        const STRAYS = 1 << 1;
        const SWEEP = 1 << 2;
        const NOTHING_TO_SWEEP = 1 << 3;
        const AUDIT = 1 << 4;
    }
}

#[derive(Default)]
pub struct Chores {
    pending: Mutex<Chore>,
    assigned: Notify,
    swept: AtomicBool,
}

impl Chores {
    pub fn assign(&self, chores: Chore) {
        *self.pending.lock() |= chores;
        self.assigned.notify_one();
    }

    pub fn has_swept(&self) -> bool {
        self.swept.load(Relaxed)
    }
}

impl Hub {
    pub(super) async fn do_chores(self: Arc<Self>, partition: usize) {
        let chores = &self.partitions[partition].chores;
        loop {
            chores.assigned.notified().await;
            let pending = std::mem::take(&mut *chores.pending.lock());
            for chore in pending {
                let result = match chore {
                    Chore::BANS => self.bans.reconcile(&*self.store, self.wall()).await,
                    Chore::STRAYS => self.repair_strays(partition).await,
                    Chore::SWEEP => self.sweep(partition).await,
                    Chore::AUDIT => self.audit(partition).await,
                    _ => Ok(()),
                };
                match result {
                    Ok(()) if (Chore::SWEEP | Chore::NOTHING_TO_SWEEP).contains(chore) => {
                        chores.swept.store(true, Relaxed)
                    }
                    Ok(()) => {}
                    Err(error) => {
                        tracing::debug!(partition, %error, "a chore waits for the next renewal");
                        *chores.pending.lock() |= chore;
                    }
                }
            }
            self.bans.prune(self.wall());
        }
    }

    /// Removes the entries of leases that have run out. Every gateway sweeps, and needs no leader: removing an entry
    /// and publishing its `left` are one step, so whoever comes second finds nothing.
    async fn sweep(&self, partition: usize) -> Result<()> {
        loop {
            let due = self.store.expired(partition, CHUNK).await?;
            let writes = due
                .iter()
                .map(|(lease, room)| self.remove(room, self.store.expire(room, lease), lease, Reason::Expired));
            let removed: usize = join_all(writes).await.into_iter().flatten().sum();
            METRICS.swept.inc_by(removed as u64);
            if removed == 0 {
                return Ok(());
            }
        }
    }

    /// A store that was rolled back can credit this gateway with entries in rooms that have closed here. Opening
    /// such a room repairs it.
    async fn repair_strays(self: &Arc<Self>, partition: usize) -> Result<()> {
        let mut after = None;
        loop {
            let mut rooms = self.store.rooms(partition, Scope::Lease(&self.lease), after.as_ref(), CHUNK).await?.value;
            for room in &rooms {
                self.open(room, |state, _| state.replica.inspect());
            }
            if rooms.len() < CHUNK {
                return Ok(());
            }
            after = rooms.pop();
        }
    }

    /// A lost change shows when the next one arrives. In a quiet room none does, so its version is compared now and
    /// then, often enough that a missing entry is written back within the lease that others wait for it.
    async fn audit(&self, partition: usize) -> Result<()> {
        let Some(cutoff) = now().checked_sub(self.settings.room.lease * 7 / 10) else { return Ok(()) };
        let quiet = self.partitions[partition].open_rooms().into_iter().filter_map(|room| {
            let version = room.state.lock().replica.unconfirmed(cutoff)?;
            Some((room, version))
        });
        for chunk in quiet.collect::<Vec<_>>().chunks(CHUNK) {
            let known: Vec<_> = chunk.iter().map(|(room, _)| room.id.clone()).collect();
            for ((room, version), stored) in chunk.iter().zip(self.store.versions(partition, &known).await?) {
                room.with(|state, now| match stored == *version {
                    false => state.replica.suspect(now),
                    true => state.replica.confirm(now),
                });
            }
        }
        Ok(())
    }
}
