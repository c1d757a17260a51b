//! The names of keys and channels. Releases share them during a deploy, so their spelling never changes.
//!
//! Each starts with `PREFIX:{PARTITION}:`, and holds no other braces. So a partition stays in one slot and no room id
//! affects which, whether the server hashes up to the first closing brace or the last.

use crate::{
    model::Lease,
    protocol::RoomId,
    store::{Channel, HOME},
};
use std::borrow::Cow;

#[derive(Clone, Copy)]
pub enum Key<'a> {
    /// A hash of a room's entries by id, and of its version.
    Entries(&'a RoomId),
    /// A hash of a room's tombstones by id.
    Tombstones(&'a RoomId),
    /// A sorted set of those ids, by when each was removed.
    TombstoneAges(&'a RoomId),
    /// Expires when the lease runs out.
    Lease(&'a Lease),
    /// A sorted set of leases, by when each runs out.
    Deadlines,
    RoomIndex,
    UserIndex,
    LeaseIndex,
    /// A hash of what each gateway says of itself, by lease.
    Gateways,
    /// Expires when the last recovery under way ends.
    Recovery,
    /// A sorted set of revocations, by when each is forgotten.
    Revocations,
    RevocationsVersion,
}

/// What a channel carries.
pub enum Topic {
    Room(Channel, RoomId),
    Echo { partition: usize },
    Revocations,
}

#[derive(Clone)]
pub struct Names {
    prefix: String,
    /// Pub/sub ignores the database number, so channels carry it.
    database: u8,
}

impl Names {
    pub fn new(prefix: String, database: u8) -> Self {
        Self { prefix, database }
    }

    pub fn slot(&self, partition: usize) -> u16 {
        fred::util::redis_keyslot(self.name(partition, &[]).as_bytes())
    }

    pub fn key(&self, partition: usize, key: Key) -> String {
        let name = |parts: &[&str]| self.name(partition, parts);
        match key {
            Key::Entries(room) => name(&["room", &escape(room)]),
            Key::Tombstones(room) => name(&["gone", &escape(room)]),
            Key::TombstoneAges(room) => name(&["burials", &escape(room)]),
            Key::Lease(lease) => name(&["lease", lease.as_str()]),
            Key::Deadlines => name(&["deadlines"]),
            Key::RoomIndex => name(&["rooms"]),
            Key::UserIndex => name(&["users"]),
            Key::LeaseIndex => name(&["leases"]),
            Key::Gateways => name(&["gateways"]),
            Key::Recovery => name(&["unsettled"]),
            Key::Revocations => name(&["bans"]),
            Key::RevocationsVersion => name(&["bans-version"]),
        }
    }

    pub fn room_channel(&self, partition: usize, room: &RoomId, channel: Channel) -> String {
        let kind = match channel {
            Channel::Roster => "roster",
            Channel::Motion => "motion",
        };
        self.channel(partition, kind, &escape(room))
    }

    pub fn echo_channel(&self, partition: usize, lease: &Lease) -> String {
        self.channel(partition, "echo", lease.as_str())
    }

    pub fn revocations_channel(&self) -> String {
        self.channel(HOME, "bans", "all")
    }

    pub fn topic(&self, channel: &str) -> Option<Topic> {
        let (partition, rest) = channel.strip_prefix(&self.prefix)?.strip_prefix(":{")?.split_once("}:")?;
        let (_database, rest) = rest.split_once(':')?;
        match rest.split_once(':')? {
            ("roster", room) => Some(Topic::Room(Channel::Roster, unescape(room)?)),
            ("motion", room) => Some(Topic::Room(Channel::Motion, unescape(room)?)),
            ("echo", _) => Some(Topic::Echo { partition: partition.parse().ok()? }),
            ("bans", _) => Some(Topic::Revocations),
            _ => None,
        }
    }

    fn channel(&self, partition: usize, kind: &str, id: &str) -> String {
        self.name(partition, &[itoa::Buffer::new().format(self.database), kind, id])
    }

    fn name(&self, partition: usize, parts: &[&str]) -> String {
        [&self.prefix, ":{", itoa::Buffer::new().format(partition), "}:", &parts.join(":")].concat()
    }
}

/// Writes braces as `*(` and `*)`. No id holds a `*`, so the result is no other room's id.
fn escape(room: &RoomId) -> Cow<'_, str> {
    let id = room.as_str();
    if id.contains(['{', '}']) { id.replace('{', "*(").replace('}', "*)").into() } else { id.into() }
}

fn unescape(name: &str) -> Option<RoomId> {
    if name.contains('*') { name.replace("*(", "{").replace("*)", "}").parse().ok() } else { name.parse().ok() }
}
