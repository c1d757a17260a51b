//! A store of either kind, and gateways that speak to it with no hub in between.

use std::cell::Cell;
use std::ops::Deref;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;
pub use presenced::model::{Batch, Entry, Lease, Revocation, RosterOp, RosterWrite, Tombstone};
pub use presenced::protocol::{Reason, RoomId, UserId};
use presenced::store::memory::{Data, Memory};
pub use presenced::store::{
    CHUNK, Change, Channel, Error, GatewayInfo, HOME, Renewed, Scope, StoreEvent, StoredRoster,
};
use presenced::store::{Store, StoreConfig, redis};
use presenced::tasks::Tasks;

use crate::common::{self, Redis, WAIT_TIMEOUT};
pub use crate::common::{Duration, Instant, Store as Kind, eventually, ms, sleep};
pub(super) use common::on_both_stores;

/// Longer than any test, so that only what a test ends runs out.
pub const LONG: Duration = Duration::from_secs(600);

pub fn wall() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as u64
}

pub fn room(id: &str) -> RoomId {
    id.parse().unwrap()
}

pub fn user(id: &str) -> UserId {
    id.parse().unwrap()
}

pub fn entry(id: usize, of: &str, lease: &Lease) -> Entry {
    Entry::new(format!("c{id:06}").parse().unwrap(), user(of), lease.clone(), 1_800_000_000_000)
}

/// The entry of a viewer with no socket.
pub fn viewer(id: usize, of: &str, room: &RoomId) -> Arc<Entry> {
    entry(id, of, &Lease::of_viewer(room, &user(of))).into()
}

pub fn puts<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> RosterWrite {
    RosterWrite { puts: entries.into_iter().cloned().map(Arc::new).collect(), ..RosterWrite::default() }
}

pub fn put(entry: &Entry) -> RosterOp {
    RosterOp::Put(entry.clone().into())
}

pub fn removal(entry: &Entry, reason: Reason) -> RosterOp {
    RosterOp::Remove(entry.tombstone(reason))
}

/// A copy with this activity.
pub fn doing(entry: &Entry, activity: Option<&str>) -> Entry {
    let mut entry = entry.clone();
    entry.state.activity = activity.map(|text| text.to_owned().try_into().unwrap());
    entry
}

/// For operations whose order is not promised.
pub fn by_id(mut ops: Vec<RosterOp>) -> Vec<RosterOp> {
    ops.sort_by_key(|op| match op {
        RosterOp::Put(entry) => entry.id,
        RosterOp::Remove(tombstone) => tombstone.id,
    });
    ops
}

enum Backend {
    Memory { memory: Arc<Memory>, saved: Box<Cell<Data>> },
    Redis(Box<Redis>),
}

pub struct Rig {
    backend: Backend,
    leases: Cell<u64>,
    pub tasks: Tasks,
}

impl Rig {
    pub async fn start(kind: Kind) -> Self {
        let backend = match kind {
            Kind::Memory => Backend::Memory { memory: Memory::new(1, wall), saved: Box::default() },
            Kind::Redis => Backend::Redis(Redis::start().await.into()),
        };
        Self { backend, leases: Cell::new(0), tasks: Tasks::default() }
    }

    pub fn redis(&self) -> &Redis {
        let Backend::Redis(redis) = &self.backend else { panic!("not on Redis") };
        redis
    }

    /// A gateway with a long lease, renewed once.
    pub async fn gateway(&self) -> Gateway {
        let gateway = self.connect(|_| {}).await;
        gateway.renew_lease().await;
        gateway
    }

    /// A gateway that subscribes to the roster of `room`.
    pub async fn gateway_in(&self, room: &RoomId) -> Gateway {
        let gateway = self.gateway().await;
        gateway.subscribe(room, Channel::Roster).await.unwrap();
        gateway
    }

    /// A gateway that is connected, and has yet to renew.
    pub async fn connect(&self, adjust: impl FnOnce(&mut StoreConfig)) -> Gateway {
        self.leases.set(self.leases.get() + 1);
        let received = Arc::new(Mutex::new(Vec::new()));
        let inbox = received.clone();
        let mut config = StoreConfig {
            lease: Lease::of_gateway(self.leases.get() << 16),
            ttl: LONG,
            recovery: LONG,
            head_start: Duration::ZERO,
            tombstone: LONG,
            listener: Arc::new(move |message| inbox.lock().push(message)),
        };
        adjust(&mut config);
        let info = GatewayInfo { id: config.lease.as_str().into(), ..GatewayInfo::default() };
        let lease = config.lease.clone();
        let store = match &self.backend {
            Backend::Memory { memory, .. } => memory.connect(config),
            Backend::Redis(server) => redis::Redis::connect(
                redis::Settings::new(&server.url(), &redis::TlsFiles::default(), "test".into(), WAIT_TIMEOUT).unwrap(),
                config,
                self.tasks.clone(),
            ),
        };
        store.connect(HOME).await.unwrap();
        Gateway { store, lease, info, sequence: Cell::new(0), received }
    }

    /// Leaves `left` of a gateway's lease, as if it had not renewed for the rest. Waiting would need a lease so short
    /// that a busy machine could outlast it.
    pub async fn age(&self, gateway: &Gateway, left: Duration) {
        let twin = self
            .connect(|config| {
                config.lease = gateway.lease.clone();
                config.ttl = left;
            })
            .await;
        twin.renew(HOME, gateway.sequence.get(), &gateway.info).await.unwrap();
    }

    pub async fn run_out(&self, gateway: &Gateway) {
        self.age(gateway, ms(1)).await;
        outlast_a_millisecond().await;
    }

    /// Loses everything, as a restart does.
    pub async fn empty(&self) {
        match &self.backend {
            Backend::Memory { memory, .. } => memory.with_data(HOME, |data| *data = Data::default()),
            Backend::Redis(redis) => redis.call(&["FLUSHDB"]).await,
        }
    }

    pub async fn save(&self) {
        match &self.backend {
            Backend::Memory { memory, saved } => saved.set(memory.with_data(HOME, |data| data.clone())),
            Backend::Redis(redis) => {
                for key in redis.call::<Vec<String>>(&["KEYS", "*"]).await {
                    redis.call::<()>(&["COPY", &key, &key, "DB", "1"]).await;
                }
            }
        }
    }

    /// Returns to what was saved, as a failover to a replica that lagged does.
    pub async fn roll_back(&self) {
        match &self.backend {
            Backend::Memory { memory, saved } => memory.with_data(HOME, |data| *data = saved.take()),
            Backend::Redis(redis) => redis.call(&["SWAPDB", "0", "1"]).await,
        }
    }
}

/// Redis counts whole milliseconds.
pub async fn outlast_a_millisecond() {
    sleep(ms(3)).await;
}

pub struct Gateway {
    store: Arc<dyn Store>,
    pub lease: Lease,
    pub info: GatewayInfo,
    sequence: Cell<u64>,
    pub received: Arc<Mutex<Vec<StoreEvent>>>,
}

impl Deref for Gateway {
    type Target = dyn Store;

    fn deref(&self) -> &Self::Target {
        &*self.store
    }
}

impl Gateway {
    pub fn entry(&self, id: usize, of: &str) -> Entry {
        entry(id, of, &self.lease)
    }

    pub async fn renew_lease(&self) -> Renewed {
        self.sequence.set(self.sequence.get() + 1);
        self.renew(HOME, self.sequence.get(), &self.info).await.unwrap()
    }

    pub async fn all_revocations(&self) -> Result<(u64, Vec<Revocation>), Error> {
        let page = self.revocations(None, CHUNK).await?;
        assert_eq!(page.next, None);
        Ok((page.version, page.revocations))
    }

    pub async fn put(&self, room: &RoomId, entry: &Entry) -> usize {
        self.write(room, &puts([entry])).await.unwrap()
    }

    pub async fn remove(&self, room: &RoomId, tombstone: Tombstone) -> usize {
        self.write(room, &RosterWrite { removals: vec![tombstone], ..RosterWrite::default() }).await.unwrap()
    }

    pub async fn roster(&self, room: &RoomId) -> StoredRoster {
        self.read(HOME, &[(room.clone(), None)]).await.unwrap().value.remove(0).unwrap()
    }

    /// The room's entries and tombstones.
    pub async fn stored(&self, room: &RoomId) -> Vec<RosterOp> {
        by_id(self.repair(room, &RosterWrite::default()).await.unwrap().ops)
    }

    pub async fn list(&self, scope: Scope<'_>) -> Vec<RoomId> {
        self.rooms(HOME, scope, None, 1000).await.unwrap().value
    }

    pub async fn has_recovered(&self) -> bool {
        let read = self.read(HOME, &[]).await.unwrap().complete;
        assert_eq!(self.rooms(HOME, Scope::Prefix(""), None, 1).await.unwrap().complete, read);
        read
    }

    /// All that was published to this gateway since the last call, but for echoes. It renews, and since messages keep
    /// their order, nothing more is on its way once that echo is back.
    pub async fn events(&self) -> Vec<StoreEvent> {
        self.renew_lease().await;
        let echo = StoreEvent::Echo { partition: HOME, sequence: self.sequence.get() };
        eventually("the echo", async || self.received.lock().contains(&echo)).await;
        self.received.lock().drain(..).filter(|received| !matches!(received, StoreEvent::Echo { .. })).collect()
    }

    /// The events, which must all be changes.
    pub async fn changes(&self) -> Vec<Change> {
        let change = |received| match received {
            StoreEvent::Change(_, change) => Arc::unwrap_or_clone(change),
            other => panic!("received {other:?}"),
        };
        self.events().await.into_iter().map(change).collect()
    }

    pub async fn ops(&self) -> Vec<RosterOp> {
        self.changes().await.into_iter().flat_map(|change| change.ops).collect()
    }
}
