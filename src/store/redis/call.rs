//! Gathers a script's keys and arguments.

use super::{
    codec,
    link::Link,
    names::{Key, Names},
    reply::Reply,
    scripts::Script,
};
use crate::{
    model::{Lease, MAX_TOMBSTONES, RosterWrite},
    protocol::RoomId,
    store::{CHUNK, Channel, Result, StoreConfig},
};
use fred::prelude::Value;
use std::time::Duration;

/// One run of a script in one partition. Each `for_…` method supplies the file of that name in `lua/shared/`.
pub struct Call<'a> {
    script: &'static Script,
    partition: usize,
    names: &'a Names,
    config: &'a StoreConfig,
    keys: Vec<fred::types::Key>,
    args: Vec<Value>,
}

impl<'a> Call<'a> {
    pub fn new(script: &'static Script, partition: usize, names: &'a Names, config: &'a StoreConfig) -> Self {
        Self { script, partition, names, config, keys: Vec::new(), args: Vec::new() }
    }

    pub fn partition(&self) -> usize {
        self.partition
    }

    pub async fn run(self, link: &Link) -> Result<Reply> {
        link.eval(self.script, self.keys, self.args).await.map(Reply::from)
    }

    pub fn keys<'k>(mut self, keys: impl IntoIterator<Item = Key<'k>>) -> Self {
        self.keys.extend(keys.into_iter().map(|key| self.names.key(self.partition, key).into()));
        self
    }

    pub fn arg(mut self, arg: impl Into<Value>) -> Self {
        self.args.push(arg.into());
        self
    }

    pub fn number(self, number: impl TryInto<i64>) -> Self {
        self.arg(number.try_into().unwrap_or(i64::MAX))
    }

    pub fn millis(self, duration: Duration) -> Self {
        self.number(duration.as_millis())
    }

    pub fn for_own_lease(self, acknowledged: u64) -> Self {
        let config = self.config;
        self.keys([Key::Lease(&config.lease)]).millis(config.ttl).millis(config.least_left()).number(acknowledged)
    }

    pub fn for_room(self, room: &RoomId) -> Self {
        let channel = self.names.room_channel(self.partition, room, Channel::Roster);
        let tombstone_life = self.config.tombstone;
        self.keys([Key::Entries(room), Key::Tombstones(room), Key::TombstoneAges(room)])
            .keys([Key::RoomIndex, Key::UserIndex, Key::LeaseIndex])
            .arg(room.as_str())
            .arg(channel)
            .millis(tombstone_life)
    }

    pub fn for_remove(self) -> Self {
        self.number(CHUNK).number(MAX_TOMBSTONES)
    }

    pub fn for_own_write(self, write: &RosterWrite) -> Self {
        let motion_requester = if write.request_motion { self.config.lease.as_str() } else { "" };
        let removals = write.removals.iter().map(codec::encode_tombstone);
        let puts = write.puts.iter().map(|entry| codec::encode_entry(entry));
        removals.chain(puts).fold(self.arg(motion_requester), Self::arg)
    }

    pub fn for_evict(self, lease: &Lease) -> Self {
        self.keys([Key::Deadlines, Key::Lease(lease)]).arg(lease.as_str())
    }
}
