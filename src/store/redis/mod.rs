//! The store that gateways share. Each operation is one Lua script in `lua/`, within one partition's slot.

mod codec;
mod ear;
mod link;
mod names;
mod router;
mod script;
mod settings;
mod topology;

pub use settings::Settings;

use super::{
    Broker, CHUNK, Channel, Checked, GatewayInfo, HOME, Leases, Listing, Partitions, Reading, Renewed, Repaired,
    Result, RevocationCursor, RevocationPage, Revocations, Roster, Rosters, Scope, Store, StoreConfig, StoreEvent,
    Version,
};
use crate::{
    model::Revocation,
    model::{Batch, Entry, Lease, RosterWrite},
    protocol::{RoomId, UserId},
};
use async_trait::async_trait;
use ear::MessageDecoder;
use fred::prelude::{LuaInterface, PubsubInterface, Value};
use names::Names;
use router::Router;
use script::{Reply, Script, millis, number, script};
use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

#[derive(Clone, Copy)]
enum Write<'a> {
    Changes(&'a RosterWrite),
    Hold(&'a Arc<Entry>, Duration),
    Release(&'a Lease),
    Kick(&'a UserId),
    Expire(&'a Lease),
}

pub struct Redis {
    tenant: StoreConfig,
    names: Arc<Names>,
    router: Arc<Router>,
    /// The last beat that each partition accepted.
    acked: Vec<AtomicU64>,
}

impl Redis {
    /// Returns at once. Connections are made by `attend`.
    pub fn connect(settings: Settings, tenant: StoreConfig) -> Arc<dyn Store> {
        let names = Arc::new(Names::new(settings.prefix.clone(), settings.config.database.unwrap_or(0)));
        let partitions = 0..topology::partitions(&settings.config);
        let slots = partitions.clone().map(|at| fred::util::redis_keyslot(names.key(at, "").as_bytes())).collect();
        let ear = MessageDecoder::new(names.clone(), &tenant.lease);
        let (on_message, on_gap) = (tenant.listener.clone(), tenant.listener.clone());
        let router = Router::start(
            settings,
            slots,
            move |message| ear.decode(&message).into_iter().for_each(&*on_message),
            move |partition| on_gap(StoreEvent::Gap { partition }),
        );
        Arc::new(Self { tenant, names, router, acked: partitions.map(|_| AtomicU64::new(0)).collect() })
    }

    /// Runs a script, after the key and the arguments that `prelude.lua` takes.
    async fn run(&self, script: &Script, partition: usize, keys: Vec<String>, args: Vec<Value>) -> Result<Reply> {
        let own = self.names.key_of(partition, "lease", self.tenant.lease.as_str());
        let keys: Vec<fred::types::Key> = [own].into_iter().chain(keys).map(Into::into).collect();
        let standing = [millis(self.tenant.ttl), number(self.acked[partition].load(Relaxed))];
        let args: Vec<Value> = standing.into_iter().chain(args).collect();
        let link = self.router.link(partition)?;
        let eval = async {
            match link.writer.evalsha(&script.sha, keys.clone(), args.clone()).await {
                Err(error) if error.details().starts_with("NOSCRIPT") => {
                    link.writer.eval(script.source, keys, args).await
                }
                result => result,
            }
        };
        link.call(script.name, eval).await.map(Reply)
    }

    fn keys<const N: usize>(&self, partition: usize, names: [&str; N]) -> Vec<String> {
        names.map(|name| self.names.key(partition, name)).into()
    }

    async fn write_as(&self, verb: &'static str, room: &RoomId, write: Write<'_>) -> Result<Reply> {
        let (partition, none) = (self.partition_of(room), Value::from(""));
        let (subject, detail, ops): (Lease, Value, Vec<String>) = match write {
            Write::Changes(RosterWrite { puts, removals, request_motion }) => {
                let ops = removals.iter().map(codec::gone).chain(puts.iter().map(|entry| codec::put(entry)));
                (self.tenant.lease.clone(), number(u64::from(*request_motion)), ops.collect())
            }
            Write::Hold(entry, ttl) => (entry.lease.clone(), millis(ttl), vec![codec::put(entry)]),
            Write::Kick(user) => (Lease::of_viewer(room, user), user.as_str().into(), Vec::new()),
            Write::Release(lease) | Write::Expire(lease) => (lease.clone(), none, Vec::new()),
        };
        let mut keys = vec![self.names.key_of(partition, "lease", subject.as_str())];
        keys.extend(["room", "gone", "burials"].map(|kind| self.names.key_of(partition, kind, room.as_str())));
        keys.extend(self.keys(partition, ["deadlines", "rooms", "users", "leases"]));
        let channel = self.names.room_channel(partition, room, Channel::Roster);
        let mut args = vec![channel.into(), room.as_str().into(), millis(self.tenant.tombstone), number(CHUNK as u64)];
        args.extend([verb.into(), subject.as_str().into(), detail]);
        args.extend(ops.into_iter().map(Value::from));
        self.run(script!("write"), partition, keys, args).await
    }

    async fn read_or_keep(&self, partition: usize, rooms: &[(RoomId, Option<Version>)], keep: bool) -> Result<Reading> {
        let keys = rooms.iter().map(|(room, _)| self.names.key_of(partition, "room", room.as_str())).collect();
        let known = rooms.iter().map(|(_, version)| version.map_or("".into(), number));
        let args = [number(u64::from(keep))].into_iter().chain(known).collect();
        let [settled, changed] = self.run(script!("read"), partition, keys, args).await?.parts()?;
        let mut value: Vec<_> = rooms.iter().map(|_| None).collect();
        for room in changed.list() {
            let [position, version, entries] = room.parts()?;
            if let Some(roster) = value.get_mut(position.number() as usize) {
                *roster = Some(Roster { version: version.number(), entries: entries.lines(codec::entry) });
            }
        }
        Ok(Checked { complete: settled.number() == 1, value })
    }

    async fn add_or_read_bans(&self, bans: &[Revocation]) -> Result<(Version, Vec<Revocation>)> {
        let bans = bans.iter().flat_map(|ban| [number(ban.forget_at()), codec::json(ban).into()]);
        let args = [self.names.bans_channel().into()].into_iter().chain(bans).collect();
        let [version, bans] =
            self.run(script!("bans"), HOME, self.keys(HOME, ["bans", "bans-version"]), args).await?.parts()?;
        Ok((version.number(), bans.lines(codec::ban)))
    }
}

impl Partitions for Redis {
    fn partitions(&self) -> usize {
        self.acked.len()
    }
}

#[async_trait]
impl Broker for Redis {
    async fn connect(&self, partition: usize) -> Result<()> {
        let link = self.router.connect(partition).await?;
        let subscribe = async {
            link.listen(self.names.echo_channel(partition, &self.tenant.lease)).await?;
            if partition == HOME { link.listen(self.names.bans_channel()).await } else { Ok(()) }
        };
        let result = tokio::select! {
            result = subscribe => result,
            () = link.until_broken() => Err(link::not_connected()),
        };
        result.inspect_err(|_| self.router.doubt())
    }

    async fn subscribe(&self, room: &RoomId, channel: Channel) -> Result<()> {
        let partition = self.partition_of(room);
        self.router.link(partition)?.listen(self.names.room_channel(partition, room, channel)).await
    }

    async fn unsubscribe(&self, room: &RoomId, channel: Channel) -> Result<()> {
        let partition = self.partition_of(room);
        let link = self.router.link(partition)?;
        link.call("unsubscribe", link.subscriber.sunsubscribe(self.names.room_channel(partition, room, channel))).await
    }

    async fn publish(&self, room: &RoomId, batch: &Batch) -> Result<()> {
        let partition = self.partition_of(room);
        let (link, channel) = (self.router.link(partition)?, self.names.room_channel(partition, room, Channel::Motion));
        link.call("publish", link.writer.spublish(channel, codec::json(batch))).await
    }
}

#[async_trait]
impl Leases for Redis {
    async fn renew(&self, partition: usize, beat: u64, card: &GatewayInfo) -> Result<Renewed> {
        let StoreConfig { lease, head_start, recovery, .. } = &self.tenant;
        let keys =
            self.keys(partition, ["deadlines", "gateways", "unsettled", "bans-version", "rooms", "users", "leases"]);
        let (echo, card) = (self.names.echo_channel(partition, lease), codec::json(card));
        let args =
            vec![echo.into(), lease.as_str().into(), number(beat), millis(*head_start), millis(*recovery), card.into()];
        let reply = self.run(script!("renew"), partition, keys, args).await.inspect_err(|_| self.router.doubt())?;
        let [lapsed, wait, due, revocations, unix_ms] = reply.parts()?.map(|part| part.number());
        self.acked[partition].fetch_max(beat, Relaxed);
        Ok(Renewed {
            lapsed: lapsed > 0,
            recovers_in: Duration::from_millis(wait),
            any_expired: due > 0,
            revocations,
            unix_ms,
        })
    }

    async fn expired(&self, partition: usize, limit: usize) -> Result<Vec<(Lease, RoomId)>> {
        let keys = self.keys(partition, ["deadlines", "gateways", "leases"]);
        let reply = self.run(script!("due"), partition, keys, vec![number(limit as u64)]).await?;
        Ok(reply.lines(|line| line.split_once('\t').and_then(|(lease, room)| Some((lease.into(), room.parse().ok()?)))))
    }

    async fn gateways(&self) -> Result<Vec<GatewayInfo>> {
        let reply = self.run(script!("gateways"), HOME, self.keys(HOME, ["deadlines", "gateways"]), Vec::new()).await?;
        Ok(reply.lines(|card| serde_json::from_str(card).ok()))
    }
}

#[async_trait]
impl Rosters for Redis {
    async fn write(&self, room: &RoomId, write: &RosterWrite) -> Result<usize> {
        Ok(self.write_as("changes", room, Write::Changes(write)).await?.number() as usize)
    }

    async fn repair(&self, room: &RoomId, changes: &RosterWrite) -> Result<Repaired> {
        let [version, wait, entries, tombstones] =
            self.write_as("repair", room, Write::Changes(changes)).await?.parts()?;
        let mut ops = entries.lines(codec::fact);
        ops.extend(tombstones.lines(codec::fact));
        Ok(Repaired { version: version.number(), recovers_in: Duration::from_millis(wait.number()), ops })
    }

    async fn read(&self, partition: usize, rooms: &[(RoomId, Option<Version>)]) -> Result<Reading> {
        self.read_or_keep(partition, rooms, false).await
    }

    async fn versions(&self, partition: usize, rooms: &[RoomId]) -> Result<Vec<Version>> {
        let rooms: Vec<_> = rooms.iter().map(|room| (room.clone(), None)).collect();
        Ok(self.read_or_keep(partition, &rooms, true).await?.value.into_iter().flatten().map(|it| it.version).collect())
    }

    async fn rooms(&self, partition: usize, scope: Scope<'_>, after: Option<&RoomId>, limit: usize) -> Result<Listing> {
        let after = after.map_or("", RoomId::as_str);
        let (index, kind, text, after) = match scope {
            Scope::Prefix(prefix) => ("rooms", "prefix", prefix, if after < prefix { "" } else { after }),
            Scope::User(user) => ("users", "holder", user.as_str(), after),
            Scope::Lease(lease) => ("leases", "holder", lease.as_str(), after),
        };
        let args = vec![kind.into(), text.into(), after.into(), number(limit as u64)];
        let [settled, rooms] =
            self.run(script!("rooms"), partition, self.keys(partition, [index]), args).await?.parts()?;
        Ok(Checked { complete: settled.number() == 1, value: rooms.lines(|room| room.parse().ok()) })
    }

    async fn find_viewer(&self, room: &RoomId, lease: &Lease) -> Result<Option<Arc<Entry>>> {
        let partition = self.partition_of(room);
        let keys = vec![self.names.key(partition, "leases"), self.names.key_of(partition, "room", room.as_str())];
        let reply =
            self.run(script!("find"), partition, keys, vec![lease.as_str().into(), room.as_str().into()]).await?;
        Ok(reply.line(codec::entry))
    }

    async fn put_viewer(&self, room: &RoomId, entry: &Arc<Entry>, ttl: Duration) -> Result<Option<usize>> {
        Ok(self.write_as("hold", room, Write::Hold(entry, ttl)).await?.0.as_usize())
    }

    async fn remove_viewer(&self, room: &RoomId, lease: &Lease) -> Result<usize> {
        Ok(self.write_as("release", room, Write::Release(lease)).await?.number() as usize)
    }

    async fn kick(&self, room: &RoomId, user: &UserId) -> Result<usize> {
        Ok(self.write_as("kick", room, Write::Kick(user)).await?.number() as usize)
    }

    async fn expire(&self, room: &RoomId, lease: &Lease) -> Result<usize> {
        Ok(self.write_as("expire", room, Write::Expire(lease)).await?.number() as usize)
    }
}

#[async_trait]
impl Revocations for Redis {
    async fn unix_ms(&self) -> Result<u64> {
        Ok(self.run(script!("time"), HOME, Vec::new(), Vec::new()).await?.number())
    }

    async fn revoke(&self, bans: &[Revocation]) -> Result<()> {
        self.add_or_read_bans(bans).await.map(drop)
    }

    async fn revocations(&self, after: Option<&RevocationCursor>, limit: usize) -> Result<RevocationPage> {
        let args = vec![
            number(limit as u64),
            number(after.map_or(0, |it| it.forget_at)),
            after.map_or(&[][..], |it| &it.record).into(),
        ];
        let [version, page] =
            self.run(script!("revocations"), HOME, self.keys(HOME, ["bans", "bans-version"]), args).await?.parts()?;
        let page: Vec<_> = page.list().collect();
        let next = page.chunks_exact(2).nth(limit.saturating_sub(1)).map(|it| RevocationCursor {
            forget_at: it[1].number(),
            record: it[0].0.as_bytes().unwrap_or_default().to_vec(),
        });
        Ok(RevocationPage {
            version: version.number(),
            revocations: page.iter().step_by(2).filter_map(|it| it.line(codec::ban)).collect(),
            next,
        })
    }
}
