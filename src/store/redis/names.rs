//! The names of keys and channels.
//!
//! Each starts with `PREFIX:{PARTITION}:`. Redis Cluster hashes only the first braces, so a partition stays in one
//! slot and a room's id never decides where it lives.

use crate::{model::Lease, protocol::RoomId, store::Channel};

pub struct Names {
    prefix: String,
    /// Pub/sub ignores the database number, so channels carry it.
    database: u8,
}

/// What a channel carries.
pub enum Topic<'a> {
    Room(Channel, &'a str),
    Echo(usize),
    Bans,
}

impl Names {
    pub fn new(prefix: String, database: u8) -> Self {
        Self { prefix, database }
    }

    pub fn key(&self, partition: usize, name: &str) -> String {
        [&self.prefix, ":{", itoa::Buffer::new().format(partition), "}:", name].concat()
    }

    /// One of a kind of which there are many: `room`, `gone` or `burials` of a room, or a `lease`.
    pub fn key_of(&self, partition: usize, kind: &str, id: &str) -> String {
        [&self.prefix, ":{", itoa::Buffer::new().format(partition), "}:", kind, ":", id].concat()
    }

    fn channel(&self, partition: usize, kind: &str, id: &str) -> String {
        let (mut tag, mut database) = (itoa::Buffer::new(), itoa::Buffer::new());
        [&self.prefix, ":{", tag.format(partition), "}:", database.format(self.database), ":", kind, ":", id].concat()
    }

    pub fn room_channel(&self, partition: usize, room: &RoomId, channel: Channel) -> String {
        self.channel(partition, if channel == Channel::Roster { "roster" } else { "motion" }, room.as_str())
    }

    pub fn echo_channel(&self, partition: usize, lease: &Lease) -> String {
        self.channel(partition, "echo", lease.as_str())
    }

    pub fn bans_channel(&self) -> String {
        self.channel(crate::store::HOME, "bans", "all")
    }

    pub fn topic<'a>(&self, channel: &'a str) -> Option<Topic<'a>> {
        let (partition, rest) = channel.strip_prefix(&self.prefix)?.strip_prefix(":{")?.split_once('}')?;
        let mut parts = rest.splitn(4, ':').skip(2);
        match (parts.next()?, parts.next()?) {
            ("roster", room) => Some(Topic::Room(Channel::Roster, room)),
            ("motion", room) => Some(Topic::Room(Channel::Motion, room)),
            ("echo", _) => partition.parse().ok().map(Topic::Echo),
            ("bans", _) => Some(Topic::Bans),
            _ => None,
        }
    }
}
