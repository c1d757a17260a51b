//! The rooms open on this gateway, run against the store and the clock.
//!
//! Sockets come in through a [`Door`] or a [`Watch`], and backends through `queries` and `backend`. Each open room
//! has one task (`open_room`) that keeps its replica true (`replica`). Each partition has one that renews the lease
//! (`lease`), one for `chores` such as sweeping, and one that batches reads (`reader`).

mod alarm;
mod backend;
mod bans;
mod chores;
mod lease;
mod open_room;
mod queries;
mod reader;
mod replica;
mod seat;
mod watch;

pub use backend::Rejected;
pub use bans::Bans;
pub use queries::Page;
pub use seat::{Membership, PendingJoin};
pub use watch::{ChangedRooms, Watch};

use crate::{
    model::Lease,
    protocol::RoomId,
    room::{self, Budget},
    store::{Store, StoreConfig, StoreEvent},
};
use indexmap::IndexMap;
use open_room::OpenRoom;
use parking_lot::{Mutex, RwLock};
use std::{
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant, SystemTime},
};
use tokio::sync::Semaphore;

/// Repairs under way at once in a partition. After an outage the rest wait their turn, and none times out in a queue.
const MAX_REPAIRS: usize = 128;

#[derive(Clone, Debug)]
pub struct Settings {
    pub room: Arc<room::Settings>,
    pub watch_interval: Duration,
    pub unready_after: Duration,
    /// Whether other gateways may use the same store.
    pub shared: bool,
}

/// Where a hub gets chance and the date from, so that a simulation can repeat itself.
#[derive(Clone, Copy)]
pub struct World {
    pub seed: u64,
    /// Milliseconds since 1970.
    pub wall: fn() -> u64,
}

impl World {
    pub fn real() -> Self {
        let wall = || SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as u64);
        Self { seed: rand::random(), wall }
    }
}

pub struct Hub {
    settings: Settings,
    lease: Lease,
    store: Arc<dyn Store>,
    wall: fn() -> u64,
    rng: Mutex<fastrand::Rng>,
    started: Instant,
    partitions: Vec<Partition>,
    bans: Bans,
    /// Numbers this gateway's motion batches.
    batches: AtomicU64,
    /// What backends' events have cost lately, in rooms that are not open here.
    budgets: Mutex<quick_cache::unsync::Cache<RoomId, Budget>>,
    was_ready: AtomicBool,
    draining: AtomicBool,
}

struct Partition {
    rooms: RwLock<IndexMap<RoomId, Arc<OpenRoom>>>,
    pulse: lease::Pulse,
    chores: chores::Chores,
    reader: reader::Reader,
    repairs: Semaphore,
}

impl Partition {
    fn open_rooms(&self) -> Vec<Arc<OpenRoom>> {
        self.rooms.read().values().cloned().collect()
    }
}

/// The time, on a clock that tests can pause.
pub fn now() -> Instant {
    tokio::time::Instant::now().into_std()
}

impl Hub {
    pub fn start(settings: Settings, world: World, connect: impl FnOnce(StoreConfig) -> Arc<dyn Store>) -> Arc<Self> {
        let mut rng = fastrand::Rng::with_seed(world.seed);
        let hub = Arc::new_cyclic(|hub: &Weak<Self>| {
            let (hub, lease, ttl) = (hub.clone(), Lease::of_gateway(rng.u64(..)), settings.room.lease);
            let store = connect(StoreConfig {
                lease: lease.clone(),
                ttl,
                head_start: if settings.shared { ttl * 3 / 10 } else { Duration::ZERO },
                // Reconnecting can take the other fifth, and REST must answer within a lease of an outage's end.
                recovery: ttl * 4 / 5,
                tombstone: settings.room.tombstone,
                listener: Arc::new(move |heard| {
                    if let Some(hub) = hub.upgrade() {
                        hub.hear(heard);
                    }
                }),
            });
            let partition = |index| Partition {
                rooms: RwLock::default(),
                pulse: lease::Pulse::default(),
                chores: chores::Chores::default(),
                reader: reader::Reader::start(store.clone(), index),
                repairs: Semaphore::new(MAX_REPAIRS),
            };
            Self {
                partitions: (0..store.partitions()).map(partition).collect(),
                settings,
                lease,
                store,
                wall: world.wall,
                rng: Mutex::new(rng),
                started: now(),
                bans: Bans::default(),
                batches: AtomicU64::new(1),
                budgets: Mutex::new(quick_cache::unsync::Cache::new(10_000)),
                was_ready: AtomicBool::new(false),
                draining: AtomicBool::new(false),
            }
        });
        for partition in 0..hub.partitions.len() {
            tokio::spawn(hub.clone().keep_lease(partition));
            tokio::spawn(hub.clone().do_chores(partition));
        }
        hub
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn bans(&self) -> &Bans {
        &self.bans
    }

    /// Milliseconds since 1970.
    pub fn wall(&self) -> u64 {
        (self.wall)()
    }

    /// Turns the gateway unready for good.
    pub fn start_draining(&self) {
        self.draining.store(true, Relaxed);
    }

    /// Whether the store has been sent all that this gateway's rooms have to write.
    pub fn is_written(&self) -> bool {
        self.partitions.iter().flat_map(Partition::open_rooms).all(|room| room.is_written())
    }

    fn partition_of(&self, room: &RoomId) -> &Partition {
        &self.partitions[self.store.partition_of(room)]
    }

    fn find_open(&self, room: &RoomId) -> Option<Arc<OpenRoom>> {
        self.partition_of(room).rooms.read().get(room).cloned()
    }

    fn hear(&self, heard: StoreEvent) {
        match heard {
            StoreEvent::Echo { partition, sequence } => {
                self.partitions.get(partition).into_iter().for_each(|it| it.pulse.echo(sequence))
            }
            StoreEvent::Gap { partition } => self.partitions[partition].pulse.gap(),
            StoreEvent::Revocations { before, after, revocations } => self.bans.follow(before, after, revocations),
            StoreEvent::Change(ref room, _) | StoreEvent::Batch(ref room, _) => {
                if let Some(room) = self.find_open(room) {
                    room.hear(heard);
                }
            }
        }
    }
}
