//! The file descriptors of one listener, and which connection gives way when they run out.
//!
//! Anyone can open a connection and hold it. So a new one evicts the oldest that has shown no credentials, and those
//! that have cannot be crowded out.

use crate::metrics::METRICS;
use parking_lot::Mutex;
use std::{
    collections::BTreeMap,
    sync::{
        Arc, Weak,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};
use tokio::{
    sync::{Notify, Semaphore},
    time::{Instant, timeout},
};

/// The least time that a connection gets to show credentials, or a burst of good clients would evict each other.
const TIME_TO_PROVE: Duration = Duration::from_millis(250);
/// Idle backends give way only when they leave fewer slots than this for new connections.
const MIN_UNPROVEN_SLOTS: usize = 8;
const RETRY_INTERVAL: Duration = Duration::from_millis(10);

/// What a connection is, as far as eviction goes.
#[derive(Clone, Copy)]
pub enum Standing {
    /// It has shown no credentials, or is a socket that is closing. It gives way first.
    Unproven,
    /// A backend's connection between two requests.
    Idle,
    /// An admitted socket, or a backend's request. It is never evicted.
    InUse,
}

pub struct Slots {
    free: Semaphore,
    evictable: Mutex<Evictable>,
}

/// Keys are handed out in rising order, so each map starts with its oldest connection.
#[derive(Default)]
struct Evictable {
    last_key: u64,
    unproven: BTreeMap<u64, (Instant, Weak<Slot>)>,
    idle: BTreeMap<u64, Weak<Slot>>,
}

/// One connection's descriptor, which is free again when this is dropped.
pub struct Slot {
    slots: Arc<Slots>,
    /// Its latest key in `Evictable`. It changes only under that lock.
    key: AtomicU64,
    evicted: Notify,
}

impl Slots {
    pub fn new(count: usize) -> Arc<Self> {
        Arc::new(Self { free: Semaphore::new(count), evictable: Mutex::default() })
    }

    /// A slot for a new connection, once one is free or has been freed. `None` if all are in use.
    pub async fn acquire(self: &Arc<Self>) -> Option<Arc<Slot>> {
        let mut permit = self.free.try_acquire().ok();
        while permit.is_none() {
            let may_come_free = self.evict_one();
            permit = timeout(RETRY_INTERVAL, self.free.acquire()).await.ok().and_then(Result::ok);
            if !may_come_free {
                break;
            }
        }
        permit?.forget();
        let slot = Arc::new(Slot { slots: self.clone(), key: AtomicU64::new(0), evicted: Notify::new() });
        slot.set_standing(Standing::Unproven);
        Some(slot)
    }

    /// Evicts the connection that is first in line, unless it is too young. False if there is none.
    fn evict_one(&self) -> bool {
        let mut evictable = self.evictable.lock();
        let any_in_line = !evictable.unproven.is_empty() || !evictable.idle.is_empty();
        let victim = evictable.pop_victim();
        // Dropping a slot takes the lock.
        drop(evictable);
        if let Some(victim) = victim.as_ref().and_then(Weak::upgrade) {
            METRICS.evictions.inc();
            victim.evicted.notify_one();
        }
        any_in_line
    }
}

impl Evictable {
    fn pop_victim(&mut self) -> Option<Weak<Slot>> {
        if let Some(oldest) = self.unproven.first_entry()
            && oldest.get().0.elapsed() >= TIME_TO_PROVE
        {
            return Some(oldest.remove().1);
        }
        if self.unproven.len() < MIN_UNPROVEN_SLOTS { self.idle.pop_first().map(|(_, slot)| slot) } else { None }
    }

    fn remove(&mut self, key: u64) {
        self.unproven.remove(&key);
        self.idle.remove(&key);
    }
}

impl Slot {
    /// The connection goes to the back of the line for that standing.
    pub fn set_standing(self: &Arc<Self>, standing: Standing) {
        let mut evictable = self.slots.evictable.lock();
        evictable.last_key += 1;
        let key = evictable.last_key;
        evictable.remove(self.key.swap(key, Relaxed));
        match standing {
            Standing::Unproven => _ = evictable.unproven.insert(key, (Instant::now(), Arc::downgrade(self))),
            Standing::Idle => _ = evictable.idle.insert(key, Arc::downgrade(self)),
            Standing::InUse => {}
        }
    }

    /// Ends when the connection has to close at once.
    pub async fn evicted(&self) {
        self.evicted.notified().await;
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.slots.evictable.lock().remove(*self.key.get_mut());
        self.slots.free.add_permits(1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use tokio::task::JoinHandle;

    /// A connection that closes when it is evicted.
    async fn connect(slots: &Arc<Slots>, standing: Standing) -> JoinHandle<()> {
        let slot = slots.acquire().await.expect("a slot");
        slot.set_standing(standing);
        tokio::spawn(async move { slot.evicted().await })
    }

    #[tokio::test(start_paused = true)]
    async fn the_oldest_unproven_connection_gives_way_first_then_an_idle_one_and_never_one_in_use() {
        let slots = Slots::new(4);
        let mut connections = Vec::new();
        for standing in [Standing::InUse, Standing::Idle, Standing::Unproven, Standing::Unproven] {
            connections.push(connect(&slots, standing).await);
        }
        tokio::time::advance(TIME_TO_PROVE).await;
        for closed in [[false, false, true, false], [false, false, true, true], [false, true, true, true]] {
            connect(&slots, Standing::InUse).await;
            assert_eq!(connections.iter().map(JoinHandle::is_finished).collect::<Vec<_>>(), closed);
        }
        assert!(slots.acquire().await.is_none());
    }

    #[tokio::test(start_paused = true)]
    async fn a_flood_gives_each_new_connection_its_time_and_evicts_no_idle_backend() {
        let slots = Slots::new(MIN_UNPROVEN_SLOTS + 1);
        let backend = connect(&slots, Standing::Idle).await;
        let start = Instant::now();
        for _ in 0..=MIN_UNPROVEN_SLOTS {
            connect(&slots, Standing::Unproven).await;
        }
        assert!(start.elapsed() >= TIME_TO_PROVE);
        assert!(!backend.is_finished());
    }
}
