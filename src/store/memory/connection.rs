//! One gateway's calls. Each runs under its partition's lock, which makes it atomic.

use super::{
    Memory,
    partition::{Data, Partition},
};
use crate::{
    model::{Batch, Entry, Lease, Revocation, RosterOp, RosterWrite},
    protocol::{Reason, RoomId, UserId},
    store::{
        Broker, Channel, Checked, Error, GatewayInfo, HOME, Leases, Listing, Partitions, Reading, Renewed, Repaired,
        Result, RevocationCursor, RevocationPage, Revocations, Rosters, Scope, StoreConfig, StoreEvent, StoredRoster,
        Version,
    },
};
use async_trait::async_trait;
use parking_lot::MutexGuard;
use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};
use tokio::time::Instant;

pub struct Connection {
    memory: Arc<Memory>,
    config: Arc<StoreConfig>,
    /// For each partition, the sequence number of the last renewal that succeeded.
    acknowledged: Vec<AtomicU64>,
}

impl Connection {
    pub fn new(memory: Arc<Memory>, config: StoreConfig) -> Self {
        let acknowledged = memory.partitions.iter().map(|_| AtomicU64::new(0)).collect();
        Self { memory, config: config.into(), acknowledged }
    }

    fn lock(&self, partition: usize) -> MutexGuard<'_, Partition> {
        self.memory.partitions[partition].lock()
    }

    fn lock_room(&self, room: &RoomId) -> MutexGuard<'_, Partition> {
        self.lock(self.partition_of(room))
    }

    /// How long this gateway is still recovering, or `None` if its lease has lapsed.
    fn recovers_in(&self, partition: usize, data: &Data) -> Option<Duration> {
        data.leases.recovers_in(&self.config, self.acknowledged[partition].load(Relaxed))
    }

    fn has_recovered(&self, partition: usize, data: &Data) -> bool {
        self.recovers_in(partition, data) == Some(Duration::ZERO)
    }

    fn write_own(&self, partition: &mut Partition, room: &RoomId, write: &RosterWrite) -> Result<usize> {
        if !write.puts.is_empty() && self.recovers_in(self.partition_of(room), partition.data()).is_none() {
            return Err(Error::Recovering);
        }
        Ok(partition.write(&self.config, room, write))
    }
}

fn removal_of(entries: &[Arc<Entry>], reason: Reason) -> RosterWrite {
    RosterWrite { removals: entries.iter().map(|entry| entry.tombstone(reason)).collect(), ..RosterWrite::default() }
}

impl Partitions for Connection {
    fn partitions(&self) -> usize {
        self.memory.partitions.len()
    }
}

#[async_trait]
impl Broker for Connection {
    async fn connect(&self, partition: usize) -> Result<()> {
        self.lock(partition).connect(&self.config);
        Ok(())
    }

    async fn subscribe(&self, room: &RoomId, channel: Channel) -> Result<()> {
        self.lock_room(room).subscribe(&self.config, room, channel);
        Ok(())
    }

    async fn unsubscribe(&self, room: &RoomId, channel: Channel) -> Result<()> {
        self.lock_room(room).unsubscribe(&self.config, room, channel);
        Ok(())
    }

    async fn publish(&self, room: &RoomId, batch: &Batch) -> Result<()> {
        self.lock_room(room).publish(room, batch);
        Ok(())
    }
}

#[async_trait]
impl Leases for Connection {
    async fn renew(&self, partition: usize, sequence: u64, info: &GatewayInfo) -> Result<Renewed> {
        let mut locked = self.lock(partition);
        let Data { rosters, leases, revocations } = locked.data_mut();
        let unix_ms = (self.memory.clock)();
        let acknowledged = self.acknowledged[partition].swap(sequence, Relaxed);
        let lapsed = acknowledged > 0 && leases.recovers_in(&self.config, acknowledged).is_none();
        let recovers_in = leases.renew(&self.config, acknowledged, sequence, info);
        // The store has no task of its own, so renewals set the pace at which it forgets.
        rosters.prune();
        revocations.prune(unix_ms);
        (self.config.listener)(StoreEvent::Echo { partition, sequence });
        let any_expired = leases.expired().next().is_some();
        Ok(Renewed { lapsed, recovers_in, any_expired, revocations: revocations.version(), unix_ms })
    }

    async fn expired(&self, partition: usize, limit: usize) -> Result<Vec<(Lease, RoomId)>> {
        Ok(self.lock(partition).expired(limit))
    }

    async fn gateways(&self) -> Result<Vec<GatewayInfo>> {
        Ok(self.lock(HOME).data().leases.live_gateways())
    }
}

#[async_trait]
impl Rosters for Connection {
    async fn write(&self, room: &RoomId, write: &RosterWrite) -> Result<usize> {
        self.write_own(&mut self.lock_room(room), room, write)
    }

    async fn repair(&self, room: &RoomId, write: &RosterWrite) -> Result<Repaired> {
        let mut partition = self.lock_room(room);
        self.write_own(&mut partition, room, write)?;
        let rosters = &partition.data().rosters;
        let puts = rosters.entries(room).map(RosterOp::Put);
        Ok(Repaired {
            version: rosters.version(room),
            recovers_in: self.recovers_in(self.partition_of(room), partition.data()).unwrap_or(self.config.ttl),
            ops: puts.chain(rosters.tombstones(room).map(RosterOp::Remove)).collect(),
        })
    }

    async fn read(&self, partition: usize, rooms: &[(RoomId, Option<Version>)]) -> Result<Reading> {
        let locked = self.lock(partition);
        let data = locked.data();
        let if_changed = |(room, known): &(RoomId, Option<Version>)| {
            let version = data.rosters.version(room);
            (Some(version) != *known).then(|| StoredRoster { version, entries: data.rosters.entries(room).collect() })
        };
        Ok(Checked { complete: self.has_recovered(partition, data), value: rooms.iter().map(if_changed).collect() })
    }

    async fn versions(&self, partition: usize, rooms: &[RoomId]) -> Result<Vec<Version>> {
        let locked = self.lock(partition);
        Ok(rooms.iter().map(|room| locked.data().rosters.version(room)).collect())
    }

    async fn rooms(&self, partition: usize, scope: Scope<'_>, after: Option<&RoomId>, limit: usize) -> Result<Listing> {
        let locked = self.lock(partition);
        let data = locked.data();
        Ok(Checked { complete: self.has_recovered(partition, data), value: data.rosters.rooms(scope, after, limit) })
    }

    async fn find_viewer(&self, room: &RoomId, lease: &Lease) -> Result<Option<Arc<Entry>>> {
        Ok(self.lock_room(room).data().rosters.entries_of_lease(room, lease).pop())
    }

    async fn put_viewer(&self, room: &RoomId, entry: &Arc<Entry>, ttl: Duration) -> Result<Option<usize>> {
        let mut partition = self.lock_room(room);
        let Data { rosters, leases, .. } = partition.data_mut();
        let has_another = rosters.entries_of_lease(room, &entry.lease).iter().any(|other| other.id != entry.id);
        if has_another || rosters.has_ended(room, entry) {
            return Ok(None);
        }
        leases.set_deadline(&entry.lease, Instant::now() + ttl);
        let write = RosterWrite { puts: vec![entry.clone()], ..RosterWrite::default() };
        Ok(Some(partition.write(&self.config, room, &write)))
    }

    async fn remove_viewer(&self, room: &RoomId, lease: &Lease) -> Result<usize> {
        let mut partition = self.lock_room(room);
        let entries = partition.data().rosters.entries_of_lease(room, lease);
        Ok(partition.write(&self.config, room, &removal_of(&entries, Reason::Closed)))
    }

    async fn kick(&self, room: &RoomId, user: &UserId) -> Result<usize> {
        let mut partition = self.lock_room(room);
        let entries = partition.data().rosters.entries_of_user(room, user);
        Ok(partition.write(&self.config, room, &removal_of(&entries, Reason::Kicked)))
    }

    async fn expire(&self, room: &RoomId, lease: &Lease) -> Result<usize> {
        let mut partition = self.lock_room(room);
        let data = partition.data();
        if !self.has_recovered(self.partition_of(room), data) || data.leases.is_alive(lease) {
            return Ok(0);
        }
        let entries = data.rosters.entries_of_lease(room, lease);
        Ok(partition.write(&self.config, room, &removal_of(&entries, Reason::Expired)))
    }
}

#[async_trait]
impl Revocations for Connection {
    async fn unix_ms(&self) -> Result<u64> {
        Ok((self.memory.clock)())
    }

    async fn revoke(&self, revocations: &[Revocation]) -> Result<()> {
        if !revocations.is_empty() {
            self.lock(HOME).revoke(revocations);
        }
        Ok(())
    }

    async fn revocations(&self, after: Option<&RevocationCursor>, limit: usize) -> Result<RevocationPage> {
        Ok(self.lock(HOME).data().revocations.page(after, limit))
    }
}
