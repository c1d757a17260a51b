//! Runs this gateway's rooms against the store and the clock.
//!
//! | Part | Serves | With |
//! |---|---|---|
//! | [`OpenRooms`] | Sockets, which join and watch | A task for each open room, which keeps it in step with the store |
//! | [`Queries`] | Backends, which ask | A task for each partition, which batches reads |
//! | [`Writes`] | Backends, which put viewers, send events and kick | |
//! | `maintenance` | The gateway itself | Tasks that renew its lease, sweep, and look for what was missed |

mod audit;
mod clock;
mod counts;
mod echoes;
mod health;
mod maintenance;
mod partition;
mod queries;
mod reader;
mod readiness;
mod revocations;
mod room_walk;
mod rooms;
mod writes;

pub use clock::now;
pub use counts::Counts;
pub use queries::Queries;
pub use readiness::Readiness;
pub use revocations::RevocationList;
pub use rooms::{ChangedRooms, Delivery, Membership, OpenRooms, Outlet, Outlets, PendingJoin, Watch};
pub use writes::{Rejected, Writes};

use crate::{
    model::Lease,
    quota::{Limits, Quota},
    room,
    store::{GatewayInfo, Store, StoreConfig, StoreEvent},
    tasks::Tasks,
};
use clock::Clock;
use parking_lot::Mutex;
use partition::PartitionSet;
use std::{
    sync::{Arc, Weak},
    time::{Duration, SystemTime},
};

#[derive(Clone, Debug)]
pub struct Settings {
    pub room: Arc<room::Settings>,
    /// Snapshots and pings tell clients this.
    pub heartbeat: Duration,
    pub watch_interval: Duration,
    pub unready_after: Duration,
    /// Rooms of one partition that are repaired at once, for members and again for watchers.
    pub concurrent_repairs: usize,
    /// Distinct rooms that may be watched.
    pub watched_rooms: Limits,
    /// Entries that may be in their grace, over all rooms.
    pub entries_in_grace: Limits,
}

/// The random seed and the initial date. They are passed in, so that a simulation can repeat itself.
#[derive(Clone, Copy)]
pub struct Environment {
    pub seed: u64,
    /// Milliseconds since 1970 on this machine's clock, which counts until the store has been heard from.
    pub unix_ms: u64,
}

impl Environment {
    pub fn real() -> Self {
        Self { seed: rand::random(), unix_ms: system_unix_ms() }
    }
}

pub fn system_unix_ms() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as u64)
}

/// What every part of the hub depends on.
struct Context {
    settings: Settings,
    lease: Lease,
    store: Arc<dyn Store>,
    clock: Clock,
    counts: Counts,
    entries_in_grace: Arc<Quota>,
    rng: Mutex<fastrand::Rng>,
    tasks: Tasks,
}

impl Context {
    fn gateway_info(&self, draining: bool) -> GatewayInfo {
        GatewayInfo {
            id: self.lease.as_str().into(),
            version: env!("CARGO_PKG_VERSION").into(),
            connections: self.counts.connections().get(),
            rooms: self.counts.rooms().get(),
            watchers: self.counts.watchers().get(),
            draining,
        }
    }
}

pub struct Hub {
    context: Arc<Context>,
    partitions: Arc<PartitionSet>,
    revocations: Arc<RevocationList>,
    readiness: Arc<Readiness>,
    rooms: Arc<OpenRooms>,
    queries: Queries,
    writes: Writes,
}

impl Hub {
    pub fn start(
        settings: Settings,
        environment: Environment,
        tasks: Tasks,
        connect: impl FnOnce(StoreConfig) -> Arc<dyn Store>,
    ) -> Arc<Self> {
        let mut rng = fastrand::Rng::with_seed(environment.seed);
        let lease = Lease::of_gateway(rng.u64(..));
        let hub = Arc::new_cyclic(|hub| {
            let store = connect(store_config(&settings.room, lease.clone(), hub.clone()));
            Self::new(Arc::new(Context {
                clock: Clock::new(environment.unix_ms),
                counts: Counts::default(),
                entries_in_grace: Quota::new(settings.entries_in_grace),
                rng: rng.into(),
                settings,
                lease,
                store,
                tasks,
            }))
        });
        maintenance::start(&hub.context, &hub.partitions, &hub.rooms, &hub.revocations, &hub.readiness);
        hub
    }

    fn new(context: Arc<Context>) -> Self {
        let partitions = Arc::new(PartitionSet::new(context.store.clone(), context.settings.concurrent_repairs));
        let revocations = Arc::new(RevocationList::default());
        let readiness =
            Arc::new(Readiness::new(partitions.clone(), revocations.clone(), context.settings.unready_after));
        Self {
            rooms: Arc::new(OpenRooms::new(context.clone(), partitions.clone())),
            queries: Queries::start(context.clone(), partitions.clone(), readiness.clone()),
            writes: Writes::new(context.clone(), partitions.clone(), revocations.clone()),
            context,
            partitions,
            revocations,
            readiness,
        }
    }

    pub fn settings(&self) -> &Settings {
        &self.context.settings
    }

    /// Milliseconds since 1970 on the store's clock, which all gateways share.
    pub fn unix_ms(&self) -> u64 {
        self.context.clock.unix_ms(now())
    }

    /// Ends when `unix_ms` has jumped, as it does when a machine whose clock is wrong first reaches the store.
    pub async fn clock_jumped(&self) {
        self.context.clock.jumped().await;
    }

    pub fn counts(&self) -> &Counts {
        &self.context.counts
    }

    pub fn revocations(&self) -> &RevocationList {
        &self.revocations
    }

    pub fn readiness(&self) -> &Readiness {
        &self.readiness
    }

    pub fn rooms(&self) -> &OpenRooms {
        &self.rooms
    }

    pub fn queries(&self) -> &Queries {
        &self.queries
    }

    pub fn writes(&self) -> &Writes {
        &self.writes
    }

    /// Renews the lease now, so that this gateway's people get a whole lease in which to resume elsewhere.
    pub async fn renew_lease(&self) {
        futures_util::future::join_all(self.partitions.iter().map(|partition| partition.health().next_echo())).await;
    }

    fn dispatch(&self, event: StoreEvent) {
        match event {
            StoreEvent::Echo { partition, sequence } => {
                if let Some(partition) = self.partitions.get(partition) {
                    partition.health().echoes().record(sequence);
                }
            }
            StoreEvent::Gap { partition } => self.partitions[partition].health().record_gap(),
            StoreEvent::Revocations { before, after, revocations } => {
                self.revocations.apply(before, after, revocations)
            }
            StoreEvent::Change(room, change) => self.rooms.receive(&room, rooms::Published::Change(change)),
            StoreEvent::Batch(room, batch) => self.rooms.receive(&room, rooms::Published::Batch(batch)),
        }
    }
}

fn store_config(settings: &room::Settings, lease: Lease, hub: Weak<Hub>) -> StoreConfig {
    StoreConfig {
        lease,
        ttl: settings.lease.ttl(),
        head_start: if settings.shared { settings.lease.head_start() } else { Duration::ZERO },
        recovery: settings.lease.recovery(),
        tombstone: settings.tombstone,
        listener: Arc::new(move |event| {
            if let Some(hub) = hub.upgrade() {
                hub.dispatch(event);
            }
        }),
    }
}
