//! A room and the least that ties it to a store. Real hubs, with their races, are tested by the simulation.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use parking_lot::Mutex;
use presenced::hub::Outlets;
use presenced::model::RosterWrite;
use presenced::model::{Batch, Lease};
use presenced::protocol::{RoomId, UserId};
use presenced::room::{Room, Settings};
use presenced::store::memory::Memory;
use presenced::store::{Channel, GatewayInfo, HOME, Store, StoreConfig, StoreEvent};

/// The wall clock at the start of a run.
pub const EPOCH: u64 = 1_800_000_000_000;

pub struct Gateway {
    pub room: Room,
    pub outlets: Outlets,
    pub flushed_at: Option<Instant>,
    id: RoomId,
    lease: Lease,
    store: Arc<dyn Store>,
    inbox: Arc<Mutex<Vec<StoreEvent>>>,
    batches: u64,
}

/// The memory store never waits.
fn at_once<T>(call: impl Future<Output = presenced::store::Result<T>>) -> T {
    call.now_or_never().unwrap().unwrap()
}

impl Gateway {
    pub fn new(number: u64, memory: &Arc<Memory>, settings: Arc<Settings>) -> Self {
        let (id, lease) = ("doc".parse::<RoomId>().unwrap(), Lease::of_gateway(number << 16));
        let (inbox, day) = (Arc::new(Mutex::new(Vec::new())), Duration::from_secs(86_400));
        let heard = inbox.clone();
        let listener = Arc::new(move |message| heard.lock().push(message));
        let config = StoreConfig {
            lease: lease.clone(),
            ttl: day,
            recovery: day,
            head_start: Duration::ZERO,
            tombstone: day,
            listener,
        };
        let store = memory.connect(config);
        at_once(store.renew(HOME, 1, &GatewayInfo::default()));
        for channel in [Channel::Roster, Channel::Motion] {
            at_once(store.subscribe(&id, channel));
        }
        let outlets = Outlets::new(Duration::from_secs(4));
        let room = Room::new(settings, lease.clone(), number);
        Self { room, outlets, flushed_at: None, id, lease, store, inbox, batches: 0 }
    }

    pub fn kick(&self, user: &UserId) {
        at_once(self.store.kick(&self.id, user));
    }

    pub fn write(&self, write: &RosterWrite) {
        at_once(self.store.write(&self.id, write));
    }

    pub fn apply_effects(&mut self, now: Instant) {
        self.outlets.apply_effects(&self.id, &mut self.room, now);
    }

    /// Tells the store what is due.
    pub fn send(&mut self, now: Instant) {
        if let Some(batch) = self.room.take_batch() {
            self.batches += 1;
            at_once(self.store.publish(&self.id, &Batch { from: Some((self.lease.clone(), self.batches)), ..batch }));
        }
        if self.room.write_due().is_some_and(|due| due <= now) {
            let changes = self.room.take_write(now);
            self.write(&changes);
        }
    }

    /// Applies what was published, and says whether there was anything.
    pub fn receive(&mut self, now: Instant) -> bool {
        let inbox = std::mem::take(&mut *self.inbox.lock());
        for heard in &inbox {
            match heard {
                StoreEvent::Change(_, change) => {
                    change.ops.iter().for_each(|op| self.room.apply_remote(op, now));
                    if change.request_motion.as_ref().is_some_and(|sender| *sender != self.lease) {
                        self.room.republish_motion(now);
                    }
                }
                // Twice, as after a resend.
                StoreEvent::Batch(_, batch) => (0..2).for_each(|_| self.room.apply_batch(batch.clone(), now)),
                _ => {}
            }
        }
        self.apply_effects(now);
        !inbox.is_empty()
    }

    pub fn repair(&mut self, now: Instant) {
        let repaired = at_once(self.store.repair(&self.id, &self.room.take_full_write(now)));
        self.inbox.lock().clear();
        self.room.repaired(&repaired.ops, true, now);
    }
}
