//! The store's traits, on Redis. Each operation is one round trip.

use super::{
    Settings,
    call::Call,
    codec,
    decoder::MessageDecoder,
    names::{Key, Names},
    reply::Reply,
    rollback::RollbackCheck,
    router::Router,
    scripts::{self, Script},
};
use crate::{
    model::{Batch, Entry, Lease, Revocation, RosterWrite},
    protocol::{RoomId, UserId},
    store::{
        Broker, Channel, Checked, GatewayInfo, HOME, Leases, Listing, Partitions, Reading, Renewed, Repaired, Result,
        RevocationCursor, RevocationPage, Revocations, Rosters, Scope, Store, StoreConfig, StoredRoster, Version,
    },
    tasks::Tasks,
};
use async_trait::async_trait;
use std::{sync::Arc, time::Duration};

pub struct Redis {
    config: StoreConfig,
    names: Names,
    router: Router,
    /// One for each partition.
    rollbacks: Vec<RollbackCheck>,
}

impl Redis {
    /// Returns at once: connections are made by [`Broker::connect`]. Dropping the store ends them, and its tasks.
    pub fn connect(settings: Settings, config: StoreConfig, tasks: Tasks) -> Arc<dyn Store> {
        let names = settings.names().clone();
        let rollbacks = (0..settings.partitions()).map(|_| RollbackCheck::default()).collect();
        let decoder = MessageDecoder::new(names.clone(), &config.lease);
        let router = Router::start(settings, decoder, config.listener.clone(), tasks);
        Arc::new(Self { config, names, router, rollbacks })
    }

    fn call(&self, script: &'static Script, partition: usize) -> Call<'_> {
        Call::new(script, partition, &self.names, &self.config)
    }

    /// Starts a call of a script that checks this gateway's lease.
    fn call_with_lease(&self, script: &'static Script, partition: usize) -> Call<'_> {
        self.call(script, partition).for_own_lease(self.rollbacks[partition].required_sequence())
    }

    async fn run(&self, call: Call<'_>) -> Result<Reply> {
        let link = self.router.link(call.partition())?;
        call.run(&link).await
    }
}

impl Partitions for Redis {
    fn partitions(&self) -> usize {
        self.rollbacks.len()
    }
}

#[async_trait]
impl Broker for Redis {
    async fn connect(&self, partition: usize) -> Result<()> {
        let connect = async {
            let rollback = &self.rollbacks[partition];
            if !self.router.is_connected(partition) {
                rollback.reconnecting();
            }
            let link = self.router.connect(partition).await?;
            if !rollback.is_trusted() {
                rollback.connected(link.process().await?, self.router.is_cluster());
            }
            link.subscribe(self.names.echo_channel(partition, &self.config.lease)).await?;
            if partition == HOME {
                link.subscribe(self.names.revocations_channel()).await?;
            }
            Ok(())
        };
        connect.await.inspect_err(|error| self.router.distrust(partition, error))
    }

    async fn subscribe(&self, room: &RoomId, channel: Channel) -> Result<()> {
        let partition = self.partition_of(room);
        self.router.link(partition)?.subscribe(self.names.room_channel(partition, room, channel)).await
    }

    async fn unsubscribe(&self, room: &RoomId, channel: Channel) -> Result<()> {
        let partition = self.partition_of(room);
        self.router.link(partition)?.unsubscribe(self.names.room_channel(partition, room, channel)).await
    }

    async fn publish(&self, room: &RoomId, batch: &Batch) -> Result<()> {
        let partition = self.partition_of(room);
        let channel = self.names.room_channel(partition, room, Channel::Motion);
        self.router.link(partition)?.publish(channel, codec::encode_json(batch)).await
    }
}

#[async_trait]
impl Leases for Redis {
    async fn renew(&self, partition: usize, sequence: u64, info: &GatewayInfo) -> Result<Renewed> {
        let call = self
            .call_with_lease(&scripts::RENEW, partition)
            .keys([Key::Deadlines, Key::Gateways, Key::Recovery, Key::RevocationsVersion])
            .keys([Key::RoomIndex, Key::UserIndex, Key::LeaseIndex])
            .arg(self.names.echo_channel(partition, &self.config.lease))
            .arg(self.config.lease.as_str())
            .number(sequence)
            .millis(self.config.head_start)
            .millis(self.config.recovery)
            .arg(codec::encode_json(info));
        let reply = self.run(call).await.inspect_err(|error| self.router.distrust(partition, error))?;
        let [lapsed, recovers_in, any_expired, revocations, unix_ms] = reply.parts()?;
        self.rollbacks[partition].renewed(sequence);
        Ok(Renewed {
            lapsed: lapsed.is_true(),
            recovers_in: Duration::from_millis(recovers_in.number()),
            any_expired: any_expired.is_true(),
            revocations: revocations.number(),
            unix_ms: unix_ms.number(),
        })
    }

    async fn expired(&self, partition: usize, limit: usize) -> Result<Vec<(Lease, RoomId)>> {
        let keys = [Key::Deadlines, Key::Gateways, Key::LeaseIndex];
        let reply = self.run(self.call(&scripts::EXPIRED, partition).keys(keys).number(limit)).await?;
        Ok(reply.lines(|line| {
            let (lease, room) = line.split_once('\t')?;
            Some((lease.into(), room.parse().ok()?))
        }))
    }

    async fn gateways(&self) -> Result<Vec<GatewayInfo>> {
        let call = self.call(&scripts::GATEWAYS, HOME).keys([Key::Deadlines, Key::Gateways]);
        Ok(self.run(call).await?.lines(|info| serde_json::from_str(info).ok()))
    }
}

#[async_trait]
impl Rosters for Redis {
    async fn write(&self, room: &RoomId, write: &RosterWrite) -> Result<usize> {
        let call = self.call_with_lease(&scripts::WRITE, self.partition_of(room));
        Ok(self.run(call.for_room(room).for_remove().for_own_write(write)).await?.count())
    }

    async fn repair(&self, room: &RoomId, write: &RosterWrite) -> Result<Repaired> {
        let call = self.call_with_lease(&scripts::REPAIR, self.partition_of(room));
        let reply = self.run(call.for_room(room).for_remove().for_own_write(write)).await?;
        let [version, recovers_in, entries, tombstones] = reply.parts()?;
        let mut ops = entries.lines(codec::decode_op);
        ops.extend(tombstones.lines(codec::decode_op));
        Ok(Repaired { version: version.number(), recovers_in: Duration::from_millis(recovers_in.number()), ops })
    }

    async fn read(&self, partition: usize, rooms: &[(RoomId, Option<Version>)]) -> Result<Reading> {
        let mut call = self.call_with_lease(&scripts::READ, partition);
        for (room, known) in rooms {
            call = call.keys([Key::Entries(room)]);
            call = match known {
                Some(version) => call.number(*version),
                None => call.arg(""),
            };
        }
        let [complete, changed] = self.run(call).await?.parts()?;
        let mut rosters: Vec<_> = rooms.iter().map(|_| None).collect();
        for room in changed.items() {
            let [position, version, entries] = room.parts()?;
            if let Some(roster) = rosters.get_mut(position.count()) {
                *roster = Some(StoredRoster { version: version.number(), entries: entries.lines(codec::decode_entry) });
            }
        }
        Ok(Checked { complete: complete.is_true(), value: rosters })
    }

    async fn versions(&self, partition: usize, rooms: &[RoomId]) -> Result<Vec<Version>> {
        let call = self.call(&scripts::VERSIONS, partition).keys(rooms.iter().map(Key::Entries));
        Ok(self.run(call).await?.items().map(|version| version.number()).collect())
    }

    async fn rooms(&self, partition: usize, scope: Scope<'_>, after: Option<&RoomId>, limit: usize) -> Result<Listing> {
        let after = after.map_or("", RoomId::as_str);
        let list = |script, index| self.call_with_lease(script, partition).keys([index]);
        let call = match scope {
            Scope::Prefix(prefix) => {
                list(&scripts::ROOMS_BY_PREFIX, Key::RoomIndex).arg(prefix).arg(if after < prefix { "" } else { after })
            }
            Scope::User(user) => list(&scripts::ROOMS_BY_HOLDER, Key::UserIndex).arg(user.as_str()).arg(after),
            Scope::Lease(lease) => list(&scripts::ROOMS_BY_HOLDER, Key::LeaseIndex).arg(lease.as_str()).arg(after),
        };
        let [complete, rooms] = self.run(call.number(limit)).await?.parts()?;
        Ok(Checked { complete: complete.is_true(), value: rooms.lines(|room| room.parse().ok()) })
    }

    async fn find_viewer(&self, room: &RoomId, lease: &Lease) -> Result<Option<Arc<Entry>>> {
        let call = self
            .call(&scripts::FIND_VIEWER, self.partition_of(room))
            .keys([Key::LeaseIndex, Key::Entries(room)])
            .arg(lease.as_str())
            .arg(room.as_str());
        Ok(self.run(call).await?.line(codec::decode_entry))
    }

    async fn put_viewer(&self, room: &RoomId, entry: &Arc<Entry>, ttl: Duration) -> Result<Option<usize>> {
        let call = self
            .call(&scripts::PUT_VIEWER, self.partition_of(room))
            .for_room(room)
            .keys([Key::Deadlines, Key::Lease(&entry.lease)])
            .millis(ttl)
            .arg(codec::encode_entry(entry));
        let reply = self.run(call).await?;
        Ok((!reply.is_nil()).then(|| reply.count()))
    }

    async fn remove_viewer(&self, room: &RoomId, lease: &Lease) -> Result<usize> {
        let call = self.call(&scripts::REMOVE_VIEWER, self.partition_of(room));
        Ok(self.run(call.for_room(room).for_remove().for_evict(lease)).await?.count())
    }

    async fn kick(&self, room: &RoomId, user: &UserId) -> Result<usize> {
        let call = self.call(&scripts::KICK, self.partition_of(room));
        let call = call.for_room(room).for_remove().for_evict(&Lease::of_viewer(room, user)).arg(user.as_str());
        Ok(self.run(call).await?.count())
    }

    async fn expire(&self, room: &RoomId, lease: &Lease) -> Result<usize> {
        let call = self.call_with_lease(&scripts::EXPIRE, self.partition_of(room));
        Ok(self.run(call.for_room(room).for_remove().for_evict(lease)).await?.count())
    }
}

#[async_trait]
impl Revocations for Redis {
    async fn unix_ms(&self) -> Result<u64> {
        Ok(self.run(self.call(&scripts::UNIX_MS, HOME).keys([Key::Revocations])).await?.number())
    }

    async fn revoke(&self, revocations: &[Revocation]) -> Result<()> {
        if revocations.is_empty() {
            return Ok(());
        }
        let mut call = self
            .call(&scripts::REVOKE, HOME)
            .keys([Key::Revocations, Key::RevocationsVersion])
            .arg(self.names.revocations_channel());
        for revocation in revocations {
            call = call.number(revocation.forget_at()).arg(codec::encode_revocation(revocation));
        }
        self.run(call).await.map(drop)
    }

    async fn revocations(&self, after: Option<&RevocationCursor>, limit: usize) -> Result<RevocationPage> {
        let call =
            self.call(&scripts::REVOCATIONS, HOME).keys([Key::Revocations, Key::RevocationsVersion]).number(limit);
        let call = match after {
            Some(cursor) => call.number(cursor.forget_at).arg(cursor.record.as_slice()),
            None => call.number(0).arg(""),
        };
        let [version, page] = self.run(call).await?.parts()?;
        let page: Vec<_> = page.items().collect();
        let (page, _) = page.as_chunks();
        let cursor = |[record, score]: &[Reply; 2]| RevocationCursor {
            forget_at: score.number(),
            record: record.bytes().to_vec(),
        };
        Ok(RevocationPage {
            version: version.number(),
            revocations: page.iter().filter_map(|[record, _]| record.line(codec::decode_revocation)).collect(),
            next: page.last().filter(|_| page.len() == limit).map(cursor),
        })
    }
}
