//! Limits how many of a partition's rooms are repaired at once, and decides whose go first.
//!
//! Without a limit, the calls of a reconnection would all time out in the store's queue. Without an order, one
//! client's long list would hold up everybody else.

use parking_lot::Mutex;
use std::{collections::BTreeMap, sync::Arc};
use tokio::sync::oneshot;

/// Which queue a room waits in, and its rank there. Lower ranks go first, and equal ones in the order of arrival.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Priority {
    /// Rooms with members have their own queue, so they never wait behind watchers.
    Members { rank: usize },
    /// The rank is how many rooms the watcher had already, so everyone's first room goes before anyone's second.
    Watchers { rank: usize },
}

pub struct RepairQueues {
    members: Arc<Queue>,
    watchers: Arc<Queue>,
}

impl RepairQueues {
    /// Each of the two queues lets `concurrent` repairs run at once.
    pub fn new(concurrent: usize) -> Self {
        Self { members: Queue::new(concurrent), watchers: Queue::new(concurrent) }
    }

    /// Dropping the future gives up its place.
    pub fn acquire(&self, priority: Priority) -> impl Future<Output = RepairPermit> + use<> {
        match priority {
            Priority::Members { rank } => self.members.clone().acquire(rank),
            Priority::Watchers { rank } => self.watchers.clone().acquire(rank),
        }
    }
}

/// The rank, and then the order of arrival.
type Position = (usize, u64);

struct Queue(Mutex<QueueState>);

struct QueueState {
    free: usize,
    arrivals: u64,
    /// At most one for each open room.
    waiting: BTreeMap<Position, oneshot::Sender<RepairPermit>>,
}

/// The right to one repair. Dropping it passes it to the first in the queue.
pub struct RepairPermit(Arc<Queue>);

impl Queue {
    fn new(permits: usize) -> Arc<Self> {
        Arc::new(Self(Mutex::new(QueueState { free: permits, arrivals: 0, waiting: BTreeMap::new() })))
    }

    async fn acquire(self: Arc<Self>, rank: usize) -> RepairPermit {
        let (sender, receiver) = oneshot::channel();
        let _waiting = {
            let mut state = self.0.lock();
            if state.free > 0 {
                state.free -= 1;
                return RepairPermit(self.clone());
            }
            state.arrivals += 1;
            let position = (rank, state.arrivals);
            state.waiting.insert(position, sender);
            Waiting { queue: &self, position }
        };
        match receiver.await {
            Ok(permit) => permit,
            // The sender is dropped unused only by `Waiting`, which this function still holds.
            Err(_) => std::future::pending().await,
        }
    }
}

struct Waiting<'a> {
    queue: &'a Queue,
    position: Position,
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.queue.0.lock().waiting.remove(&self.position);
    }
}

impl Drop for RepairPermit {
    fn drop(&mut self) {
        let mut state = self.0.0.lock();
        let Some((_, next)) = state.waiting.pop_first() else {
            state.free += 1;
            return;
        };
        drop(state);
        // If it has just given up, the new permit is dropped here, and so goes to the one after.
        _ = next.send(RepairPermit(self.0.clone()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures_util::FutureExt;

    #[test]
    fn a_permit_goes_to_the_lowest_rank_that_still_waits() {
        let queue = Queue::new(1);
        let mut permit = queue.clone().acquire(9).now_or_never();
        let mut waiting = [5, 0, 1, 1].map(|rank| Some(queue.clone().acquire(rank).boxed()));
        assert!(waiting.iter_mut().flatten().all(|waiter| waiter.now_or_never().is_none()));
        waiting[1] = None;

        for next in [2, 3, 0] {
            drop(permit);
            permit = waiting[next].take().unwrap().now_or_never();
            assert!(permit.is_some(), "waiter {next} got no permit");
        }
        drop(permit);
        assert_eq!(queue.0.lock().free, 1);
    }

    #[test]
    fn members_never_wait_for_watchers() {
        let queues = RepairQueues::new(3);
        let watch = || queues.acquire(Priority::Watchers { rank: 0 }).now_or_never();
        let permits: Vec<_> = std::iter::from_fn(watch).collect();
        assert_eq!(permits.len(), 3);
        assert!(queues.acquire(Priority::Members { rank: 1 }).now_or_never().is_some());
    }
}
