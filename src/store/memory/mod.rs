//! The store of a gateway that runs alone. Several hubs can also share one, which is how races are tested.

mod data;

pub use data::Data;

use super::{
    Broker, Change, Channel, Checked, Error, GatewayInfo, HOME, Leases, Listing, Partitions, Reading, Renewed,
    Repaired, Result, RevocationCursor, RevocationPage, Revocations, Roster, Rosters, Scope, Store, StoreConfig,
    StoreEvent, Version,
};
use crate::{
    model::Revocation,
    model::{Batch, Entry, Lease, RosterOp, RosterWrite},
    protocol::{RoomId, UserId},
};
use async_trait::async_trait;
use data::Tenancy;
use parking_lot::{Mutex, MutexGuard};
use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};
use tokio::time::Instant;

#[derive(Clone, Copy)]
enum Write<'a> {
    Changes(&'a RosterWrite),
    Hold(&'a Arc<Entry>, Duration),
    Release(&'a Lease),
    Kick(&'a UserId),
    Expire(&'a Lease),
}

pub struct Memory {
    partitions: Vec<Mutex<Partition>>,
    /// Milliseconds since 1970, by which bans end.
    wall: fn() -> u64,
}

#[derive(Default)]
struct Partition {
    data: Data,
    last_version: Version,
    attending: Vec<Arc<StoreConfig>>,
    subscribers: HashMap<(RoomId, Channel), Vec<Arc<StoreConfig>>>,
}

impl Memory {
    pub fn new(partitions: usize, wall: fn() -> u64) -> Arc<Self> {
        Arc::new(Self { partitions: (0..partitions).map(|_| Mutex::default()).collect(), wall })
    }

    pub fn connect(self: &Arc<Self>, tenant: StoreConfig) -> Arc<dyn Store> {
        let acked = self.partitions.iter().map(|_| AtomicU64::new(0)).collect();
        Arc::new(Connection { memory: self.clone(), tenant: tenant.into(), acked })
    }

    /// Reaches a partition's data, to copy or replace it as a restart or a failover would.
    pub fn with_data<T>(&self, partition: usize, reach: impl FnOnce(&mut Data) -> T) -> T {
        reach(&mut self.partitions[partition].lock().data)
    }
}

impl Partition {
    fn publish(&self, room: &RoomId, channel: Channel, except: Option<&Lease>, message: impl Fn() -> StoreEvent) {
        let subscribers = self.subscribers.get(&(room.clone(), channel)).into_iter().flatten();
        subscribers.filter(|tenant| Some(&tenant.lease) != except).for_each(|tenant| (tenant.listener)(message()));
    }

    fn next_version(&mut self) -> Version {
        self.last_version += 1;
        self.last_version
    }
}

struct Connection {
    memory: Arc<Memory>,
    tenant: Arc<StoreConfig>,
    /// The last beat that each partition accepted.
    acked: Vec<AtomicU64>,
}

impl Connection {
    fn lock(&self, partition: usize) -> MutexGuard<'_, Partition> {
        self.memory.partitions[partition].lock()
    }

    /// How long until this gateway is settled, or `None` if its lease has lapsed.
    fn standing(&self, partition: usize, data: &Data) -> Option<Duration> {
        let (tenancy, now) = (data.tenancies.get(&self.tenant.lease)?, Instant::now());
        let sound = tenancy.beat >= self.acked[partition].load(Relaxed)
            && data.outlasts(&self.tenant.lease, now + self.tenant.ttl / 2);
        sound.then(|| tenancy.settles_at - now)
    }

    fn checked<T>(&self, partition: usize, read: impl FnOnce(&Data) -> T) -> Checked<T> {
        let data = &self.lock(partition).data;
        Checked { complete: self.standing(partition, data) == Some(Duration::ZERO), value: read(data) }
    }

    fn apply(&self, partition: &mut Partition, room: &RoomId, write: Write) -> Result<Option<usize>> {
        let standing = self.standing(self.partition_of(room), &partition.data);
        match write {
            Write::Changes(changes) if standing.is_none() && !changes.puts.is_empty() => return Err(Error::Recovering),
            Write::Expire(_) if standing != Some(Duration::ZERO) => return Ok(Some(0)),
            _ => {}
        }
        let Some(ops) = partition.data.write(room, write, self.tenant.tombstone) else { return Ok(None) };
        let (count, request_motion) =
            (ops.len(), matches!(write, Write::Changes(RosterWrite { request_motion: true, .. })));
        if count > 0 || request_motion {
            let next = partition.next_version();
            // A bare hello leaves an unknown room unknown, at version 0.
            let (before, after) = (partition.data.set_version(room, next), partition.data.version(room));
            let change = Arc::new(Change {
                before,
                after,
                request_motion: request_motion.then(|| self.tenant.lease.clone()),
                ops,
            });
            partition.publish(room, Channel::Roster, None, || StoreEvent::Change(room.clone(), change.clone()));
        }
        Ok(Some(count))
    }

    fn enrol(&self, tenants: &mut Vec<Arc<StoreConfig>>) {
        if !tenants.iter().any(|tenant| Arc::ptr_eq(tenant, &self.tenant)) {
            tenants.push(self.tenant.clone());
        }
    }
}

impl Partitions for Connection {
    fn partitions(&self) -> usize {
        self.memory.partitions.len()
    }
}

#[async_trait]
impl Broker for Connection {
    async fn connect(&self, partition: usize) -> Result<()> {
        self.enrol(&mut self.lock(partition).attending);
        Ok(())
    }

    async fn subscribe(&self, room: &RoomId, channel: Channel) -> Result<()> {
        self.enrol(self.lock(self.partition_of(room)).subscribers.entry((room.clone(), channel)).or_default());
        Ok(())
    }

    async fn unsubscribe(&self, room: &RoomId, channel: Channel) -> Result<()> {
        let (subscribers, key) = (&mut self.lock(self.partition_of(room)).subscribers, (room.clone(), channel));
        if let Some(tenants) = subscribers.get_mut(&key) {
            tenants.retain(|tenant| !Arc::ptr_eq(tenant, &self.tenant));
            if tenants.is_empty() {
                subscribers.remove(&key);
            }
        }
        Ok(())
    }

    async fn publish(&self, room: &RoomId, batch: &Batch) -> Result<()> {
        let sender = batch.from.as_ref().map(|(sender, _)| sender);
        self.lock(self.partition_of(room))
            .publish(room, Channel::Motion, sender, || StoreEvent::Batch(room.clone(), batch.clone()));
        Ok(())
    }
}

#[async_trait]
impl Leases for Connection {
    async fn renew(&self, partition: usize, beat: u64, card: &GatewayInfo) -> Result<Renewed> {
        let (StoreConfig { lease, ttl, recovery, head_start, listener, .. }, now) = (&*self.tenant, Instant::now());
        let data = &mut self.lock(partition).data;
        let standing = self.standing(partition, data);
        let first = self.acked[partition].swap(beat, Relaxed) == 0;
        let recovers_in = standing.unwrap_or_else(|| {
            let alone = !data.tenancies.keys().any(|other| data.outlasts(other, now + *ttl / 2));
            let inherited = data.unsettled_until.map_or(Duration::ZERO, |until| until - now);
            let wait = if first { inherited.max(if alone { *head_start } else { Duration::ZERO }) } else { *recovery };
            data.unsettled_until = Some(now + wait.max(inherited));
            wait
        });
        data.tenancies.insert(lease.clone(), Tenancy { beat, settles_at: now + recovers_in, card: card.clone() });
        data.set_deadline(lease, Some(now + *ttl));
        data.prune((self.memory.wall)());
        listener(StoreEvent::Echo { partition, sequence: beat });
        Ok(Renewed {
            lapsed: standing.is_none() && !first,
            recovers_in,
            any_expired: data.expired().next().is_some(),
            revocations: data.bans_version,
            unix_ms: (self.memory.wall)(),
        })
    }

    async fn expired(&self, partition: usize, limit: usize) -> Result<Vec<(Lease, RoomId)>> {
        Ok(self.lock(partition).data.due(limit))
    }

    async fn gateways(&self) -> Result<Vec<GatewayInfo>> {
        let data = &self.lock(HOME).data;
        let alive = data.tenancies.iter().filter(|(lease, _)| data.outlasts(lease, Instant::now()));
        Ok(alive.map(|(_, tenancy)| tenancy.card.clone()).collect())
    }
}

#[async_trait]
impl Rosters for Connection {
    async fn write(&self, room: &RoomId, write: &RosterWrite) -> Result<usize> {
        self.apply(&mut self.lock(self.partition_of(room)), room, Write::Changes(write)).map(Option::unwrap_or_default)
    }

    async fn repair(&self, room: &RoomId, changes: &RosterWrite) -> Result<Repaired> {
        let mut partition = self.lock(self.partition_of(room));
        self.apply(&mut partition, room, Write::Changes(changes))?;
        let data = &partition.data;
        Ok(Repaired {
            version: data.version(room),
            recovers_in: self.standing(self.partition_of(room), data).unwrap_or(self.tenant.ttl),
            ops: data.entries(room).map(RosterOp::Put).chain(data.tombstones(room).map(RosterOp::Remove)).collect(),
        })
    }

    async fn read(&self, partition: usize, rooms: &[(RoomId, Option<Version>)]) -> Result<Reading> {
        Ok(self.checked(partition, |data| {
            let roster = |(room, known): &(RoomId, Option<Version>)| {
                let version = data.version(room);
                (Some(version) != *known).then(|| Roster { version, entries: data.entries(room).collect() })
            };
            rooms.iter().map(roster).collect()
        }))
    }

    async fn versions(&self, partition: usize, rooms: &[RoomId]) -> Result<Vec<Version>> {
        let data = &self.lock(partition).data;
        Ok(rooms.iter().map(|room| data.version(room)).collect())
    }

    async fn rooms(&self, partition: usize, scope: Scope<'_>, after: Option<&RoomId>, limit: usize) -> Result<Listing> {
        Ok(self.checked(partition, |data| data.rooms(scope, after, limit)))
    }

    async fn find_viewer(&self, room: &RoomId, lease: &Lease) -> Result<Option<Arc<Entry>>> {
        Ok(self.lock(self.partition_of(room)).data.held_by(lease, room).pop())
    }

    async fn put_viewer(&self, room: &RoomId, entry: &Arc<Entry>, ttl: Duration) -> Result<Option<usize>> {
        self.apply(&mut self.lock(self.partition_of(room)), room, Write::Hold(entry, ttl))
    }

    async fn remove_viewer(&self, room: &RoomId, lease: &Lease) -> Result<usize> {
        self.apply(&mut self.lock(self.partition_of(room)), room, Write::Release(lease)).map(Option::unwrap_or_default)
    }

    async fn kick(&self, room: &RoomId, user: &UserId) -> Result<usize> {
        self.apply(&mut self.lock(self.partition_of(room)), room, Write::Kick(user)).map(Option::unwrap_or_default)
    }

    async fn expire(&self, room: &RoomId, lease: &Lease) -> Result<usize> {
        self.apply(&mut self.lock(self.partition_of(room)), room, Write::Expire(lease)).map(Option::unwrap_or_default)
    }
}

#[async_trait]
impl Revocations for Connection {
    async fn unix_ms(&self) -> Result<u64> {
        Ok((self.memory.wall)())
    }

    async fn revoke(&self, bans: &[Revocation]) -> Result<()> {
        let mut home = self.lock(HOME);
        home.data.bans.extend(bans.iter().map(|ban| {
            (
                RevocationCursor { forget_at: ban.forget_at(), record: serde_json::to_vec(ban).unwrap_or_default() },
                ban.clone(),
            )
        }));
        let after = home.next_version();
        let before = std::mem::replace(&mut home.data.bans_version, after);
        home.attending.iter().for_each(|tenant| {
            (tenant.listener)(StoreEvent::Revocations { before, after, revocations: bans.to_vec() })
        });
        Ok(())
    }

    async fn revocations(&self, after: Option<&RevocationCursor>, limit: usize) -> Result<RevocationPage> {
        let data = &self.lock(HOME).data;
        let page: Vec<_> = data
            .bans
            .range((after.map_or(std::ops::Bound::Unbounded, std::ops::Bound::Excluded), std::ops::Bound::Unbounded))
            .take(limit)
            .collect();
        let next = page.last().filter(|_| page.len() == limit).map(|(cursor, _)| (*cursor).clone());
        Ok(RevocationPage {
            version: data.bans_version,
            revocations: page.into_iter().map(|(_, it)| it.clone()).collect(),
            next,
        })
    }
}
