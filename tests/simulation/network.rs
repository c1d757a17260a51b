//! What lies between one gateway and the store: distance, delays, losses, repeats, cuts and freezes.

use crate::LEASE;
use async_trait::async_trait;
use parking_lot::Mutex;
use presenced::{
    model::Revocation,
    model::{Batch, Entry, Lease, RosterWrite},
    protocol::{RoomId, UserId},
    store::{memory::Memory, *},
};
use std::{collections::BTreeSet, sync::Arc, time::Duration};
use tokio::{
    sync::mpsc,
    time::{Instant, sleep, sleep_until},
};

pub const PARTITIONS: usize = 2;
const TIMEOUT: Duration = Duration::from_secs(2);

/// Each fault lasts until its instant.
pub struct Wire {
    rng: fastrand::Rng,
    pub cut: Instant,
    pub deaf: Instant,
    /// Messages are lost, delayed and repeated, and answers are lost.
    pub noisy: Instant,
    pub frozen: Instant,
    /// Everything takes `slowness` longer, each way.
    pub slow: Instant,
    pub slowness: Duration,
    /// The store last lost data.
    pub data_lost: Instant,
    /// What everything takes each way, even when nothing is wrong.
    distance: Duration,
    connected: [bool; PARTITIONS],
    subscribed: BTreeSet<(RoomId, Channel)>,
    /// For each partition, the last echo of an unbroken run, and the one before it.
    last_echo: [Option<Instant>; PARTITIONS],
    in_touch: [Instant; PARTITIONS],
    /// The last time at which the lease had run out through a fault of this gateway's own.
    lapsed: Option<Instant>,
    /// Trouble from before this has no part in a lease that a rollback has shortened.
    rewound: Option<Instant>,
}

impl Wire {
    pub fn own_trouble(&self) -> Instant {
        self.cut.max(self.deaf).max(self.noisy)
    }

    /// Whether this gateway has been in step with the store from `time` until now.
    pub fn untroubled_since(&self, time: Instant) -> bool {
        // After a fault, calls under way must time out, and repairs that fail must be tried again.
        self.own_trouble().max(self.frozen).max(self.slow).max(self.data_lost) + LEASE / 2 < time
    }

    /// An outage that all gateways share does not count: it must make nobody leave.
    pub fn lapsed_lately(&mut self) -> bool {
        let (now, in_touch) = (Instant::now(), *self.in_touch.iter().min().unwrap());
        if now - in_touch >= LEASE && Some(self.own_trouble()) > self.rewound.max(Some(in_touch)) {
            self.lapsed = Some(now);
        }
        self.lapsed.is_some_and(|lapsed| now - lapsed < LEASE)
    }

    /// The store has gone back to what it knew `then`, and so has the lease.
    pub fn rewind(&mut self, then: Instant) {
        self.in_touch = self.in_touch.map(|in_touch| in_touch.min(then - LEASE / 10));
        self.rewound = Some(Instant::now() - LEASE / 5);
    }

    fn pause(&mut self, most_ms: u64) -> Duration {
        Duration::from_millis(self.rng.u64(..=most_ms))
    }

    fn one_way(&mut self) -> Duration {
        self.pause(2) + self.distance + if Instant::now() < self.slow { self.slowness } else { Duration::ZERO }
    }

    fn unlucky(&mut self) -> bool {
        Instant::now() < self.noisy && self.rng.u8(..8) == 0
    }
}

#[derive(Clone)]
pub struct Network {
    pub wire: Arc<Mutex<Wire>>,
    store: Arc<dyn Store>,
    listener: Arc<dyn Fn(StoreEvent) + Send + Sync>,
}

impl Network {
    pub fn new(memory: &Arc<Memory>, config: StoreConfig, seed: u64, frozen: Instant, distance: Duration) -> Self {
        let now = Instant::now();
        let wire = Wire {
            rng: fastrand::Rng::with_seed(seed),
            cut: now,
            deaf: now,
            noisy: now,
            frozen,
            slow: now,
            slowness: Duration::ZERO,
            data_lost: now,
            distance,
            connected: [false; PARTITIONS],
            subscribed: BTreeSet::new(),
            last_echo: [None; PARTITIONS],
            in_touch: [now; PARTITIONS],
            lapsed: None,
            rewound: None,
        };
        let (sender, inbox) = mpsc::unbounded_channel();
        let listener = Arc::new(move |event| _ = sender.send((Instant::now(), event)));
        let network = Self {
            wire: Arc::new(wire.into()),
            listener: config.listener.clone(),
            store: memory.connect(StoreConfig { listener, ..config }),
        };
        tokio::spawn(network.clone().carry(inbox));
        network
    }

    /// The connection ends, and its subscriptions with it. A `silent` end shows only by the missing echo.
    pub fn reset(&self, silent: bool) {
        let mut wire = self.wire.lock();
        wire.connected = [false; PARTITIONS];
        wire.last_echo = [None; PARTITIONS];
        wire.subscribed.clear();
        drop(wire);
        (0..PARTITIONS).filter(|_| !silent).for_each(|partition| (self.listener)(StoreEvent::Gap { partition }));
    }

    async fn carry(self, mut inbox: mpsc::UnboundedReceiver<(Instant, StoreEvent)>) {
        let mut earlier = None;
        while let Some((sent, event)) = inbox.recv().await {
            let delay = self.with(|wire| if wire.unlucky() { wire.pause(700) } else { wire.one_way() });
            sleep_until(sent + delay).await;
            let (partition, subscribed) = self.with(|wire| match &event {
                StoreEvent::Change(room, _) => {
                    (self.partition_of(room), wire.subscribed.contains(&(room.clone(), Channel::Roster)))
                }
                StoreEvent::Batch(room, _) => {
                    (self.partition_of(room), wire.subscribed.contains(&(room.clone(), Channel::Motion)))
                }
                StoreEvent::Echo { partition, .. } | StoreEvent::Gap { partition } => {
                    (*partition, wire.connected[*partition])
                }
                StoreEvent::Revocations { .. } => (HOME, wire.connected[HOME]),
            });
            match (subscribed, self.with(Wire::unlucky), &event) {
                (false, ..) => {}
                // Motion is not versioned. Redis loses it only to a subscriber that lags, which is told so.
                (_, true, StoreEvent::Batch(..)) => (self.listener)(StoreEvent::Gap { partition }),
                (_, true, StoreEvent::Echo { .. }) => self.with(|wire| wire.last_echo[partition] = None),
                (_, true, _) => {}
                _ => {
                    if matches!(event, StoreEvent::Echo { .. }) {
                        self.with(|wire| {
                            wire.lapsed_lately();
                            wire.in_touch[partition] =
                                wire.last_echo[partition].replace(sent).unwrap_or(wire.in_touch[partition]);
                        });
                    }
                    (self.listener)(event.clone());
                    if let Some(repeat) = earlier.replace(event).filter(|_| self.with(Wire::unlucky)) {
                        (self.listener)(repeat);
                    }
                }
            }
        }
    }

    pub fn with<T>(&self, reach: impl FnOnce(&mut Wire) -> T) -> T {
        reach(&mut self.wire.lock())
    }

    /// Carries one call. `late` is what a frozen store still does with it, once it thaws.
    async fn call_or<T>(
        &self,
        partition: usize,
        call: impl Future<Output = Result<T>>,
        late: impl FnOnce(Instant),
    ) -> Result<T> {
        sleep(self.with(Wire::one_way)).await;
        let (now, lost) = (Instant::now(), || Err(Error::Unreachable("simulated".into())));
        let frozen = self.with(|wire| wire.frozen);
        if let Some(wait) = self.with(|wire| (now < wire.cut).then(|| wire.pause(2000))) {
            sleep(wait).await;
            return lost();
        }
        if frozen > now + TIMEOUT {
            late(frozen + self.with(|wire| wire.pause(20)));
            sleep(TIMEOUT).await;
            self.reset(false);
            return lost();
        }
        sleep_until(frozen).await;
        let result = call.await;
        sleep(self.with(Wire::one_way)).await;
        if self.with(Wire::unlucky) {
            self.with(|wire| wire.last_echo[partition] = None);
            return lost();
        }
        result
    }

    async fn call<T>(&self, partition: usize, call: impl Future<Output = Result<T>>) -> Result<T> {
        self.call_or(partition, call, drop).await
    }

    async fn call_writing<T>(
        &self,
        room: &RoomId,
        write: &RosterWrite,
        call: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let late = |thaw| {
            let (store, room, write) = (self.store.clone(), room.clone(), write.clone());
            tokio::spawn(async move {
                sleep_until(thaw).await;
                store.write(&room, &write).await
            });
        };
        self.call_or(self.partition_of(room), call, late).await
    }

    fn listen(&self, join: impl FnOnce(&mut Wire)) -> Result<()> {
        self.with(|wire| {
            if Instant::now() < wire.deaf.max(wire.cut) {
                Err(Error::Unreachable("deaf".into()))
            } else {
                join(wire);
                Ok(())
            }
        })
    }
}

impl Partitions for Network {
    fn partitions(&self) -> usize {
        PARTITIONS
    }
}

#[async_trait]
impl Broker for Network {
    async fn connect(&self, partition: usize) -> Result<()> {
        self.call(partition, self.store.connect(partition)).await?;
        self.listen(|wire| wire.connected[partition] = true)
    }

    async fn subscribe(&self, room: &RoomId, channel: Channel) -> Result<()> {
        let subscribe = async {
            self.listen(|wire| _ = wire.subscribed.insert((room.clone(), channel)))?;
            self.store.subscribe(room, channel).await
        };
        self.call(self.partition_of(room), subscribe).await
    }

    async fn unsubscribe(&self, room: &RoomId, channel: Channel) -> Result<()> {
        self.with(|wire| wire.subscribed.remove(&(room.clone(), channel)));
        self.call(self.partition_of(room), self.store.unsubscribe(room, channel)).await
    }

    async fn publish(&self, room: &RoomId, batch: &Batch) -> Result<()> {
        self.call(self.partition_of(room), self.store.publish(room, batch)).await
    }
}

#[async_trait]
impl Leases for Network {
    async fn renew(&self, partition: usize, sequence: u64, info: &GatewayInfo) -> Result<Renewed> {
        self.call(partition, self.store.renew(partition, sequence, info)).await
    }

    async fn expired(&self, partition: usize, limit: usize) -> Result<Vec<(Lease, RoomId)>> {
        self.call(partition, self.store.expired(partition, limit)).await
    }

    async fn gateways(&self) -> Result<Vec<GatewayInfo>> {
        self.call(HOME, self.store.gateways()).await
    }
}

#[async_trait]
impl Rosters for Network {
    async fn write(&self, room: &RoomId, write: &RosterWrite) -> Result<usize> {
        self.call_writing(room, write, self.store.write(room, write)).await
    }

    async fn repair(&self, room: &RoomId, write: &RosterWrite) -> Result<Repaired> {
        self.call_writing(room, write, self.store.repair(room, write)).await
    }

    async fn read(&self, partition: usize, rooms: &[(RoomId, Option<Version>)]) -> Result<Reading> {
        self.call(partition, self.store.read(partition, rooms)).await
    }

    async fn versions(&self, partition: usize, rooms: &[RoomId]) -> Result<Vec<Version>> {
        self.call(partition, self.store.versions(partition, rooms)).await
    }

    async fn rooms(&self, partition: usize, scope: Scope<'_>, after: Option<&RoomId>, limit: usize) -> Result<Listing> {
        self.call(partition, self.store.rooms(partition, scope, after, limit)).await
    }

    async fn find_viewer(&self, room: &RoomId, lease: &Lease) -> Result<Option<Arc<Entry>>> {
        self.call(self.partition_of(room), self.store.find_viewer(room, lease)).await
    }

    async fn put_viewer(&self, room: &RoomId, entry: &Arc<Entry>, ttl: Duration) -> Result<Option<usize>> {
        self.call(self.partition_of(room), self.store.put_viewer(room, entry, ttl)).await
    }

    async fn remove_viewer(&self, room: &RoomId, lease: &Lease) -> Result<usize> {
        self.call(self.partition_of(room), self.store.remove_viewer(room, lease)).await
    }

    async fn kick(&self, room: &RoomId, user: &UserId) -> Result<usize> {
        self.call(self.partition_of(room), self.store.kick(room, user)).await
    }

    async fn expire(&self, room: &RoomId, lease: &Lease) -> Result<usize> {
        self.call(self.partition_of(room), self.store.expire(room, lease)).await
    }
}

#[async_trait]
impl Revocations for Network {
    async fn unix_ms(&self) -> Result<u64> {
        self.call(HOME, self.store.unix_ms()).await
    }

    async fn revoke(&self, revocations: &[Revocation]) -> Result<()> {
        self.call(HOME, self.store.revoke(revocations)).await
    }

    async fn revocations(&self, after: Option<&RevocationCursor>, limit: usize) -> Result<RevocationPage> {
        self.call(HOME, self.store.revocations(after, limit)).await
    }
}
