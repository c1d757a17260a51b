//! What really happened, against which all that the gateways say is judged.

use crate::{GRACE, LEASE, people::Socket};
use presenced::protocol::{RoomId, UserId};
use std::{collections::BTreeMap, sync::Arc, time::Duration};
use tokio::time::Instant;

/// One entry's sockets, in the order in which they held it.
pub type Life = Vec<Arc<Socket>>;

pub struct Truth {
    pub start: Instant,
    pub entries: BTreeMap<String, Life>,
    /// When each user was last kicked.
    pub kicked: BTreeMap<UserId, Instant>,
    /// Every cursor and selection is a number that is used once. For those that have been cleared or replaced, this
    /// holds when, and by which socket.
    pub replaced: BTreeMap<u64, (Instant, Arc<Socket>)>,
    /// The end of the last fault of any kind.
    pub troubled_until: Option<Instant>,
    /// The longest that opening a room and writing an entry take while nothing fails.
    pub round_trips: Duration,
    pub story: bool,
}

impl Truth {
    pub fn tell(&self, what: std::fmt::Arguments) {
        if self.story {
            eprintln!("{:>7.3} {what}", self.start.elapsed().as_secs_f64());
        }
    }

    /// Whether every fault had been over for long enough by `time` that nothing of it may show.
    pub fn calm_since(&self, time: Instant) -> bool {
        self.troubled_until.is_none_or(|until| until + LEASE * 3 < time)
    }

    /// The longest that news of a change takes to reach every gateway while nothing fails. It may wait a crowd's
    /// tick for its write.
    pub fn lag(&self) -> Duration {
        self.round_trips + Duration::from_millis(200)
    }

    pub fn lives_in<'a>(&'a self, room: &'a RoomId) -> impl Iterator<Item = (&'a String, &'a Life)> {
        self.entries.iter().filter(move |(_, life)| life[0].room == *room)
    }

    pub fn was_kicked(&self, first: &Socket) -> bool {
        self.kicked.get(&first.user).is_some_and(|kicked| *kicked >= first.opened)
    }

    /// Whether its user has lately had more entries in their grace than a room keeps.
    pub fn may_be_surplus(&self, life: &Life) -> bool {
        let Some(dropped_at) = life.iter().filter_map(|socket| socket.dropped_at()).max() else { return false };
        let in_grace = |socket: &Arc<Socket>| {
            // In a fault a gateway can take an entry for reconnecting long after it has ended.
            let slack = if self.calm_since(dropped_at) { self.lag() } else { LEASE * 6 };
            socket.dropped_at().is_some_and(|at| at + GRACE + slack >= dropped_at)
        };
        let of_user = self.lives_in(&life[0].room).filter(|(_, other)| other[0].user == life[0].user);
        of_user.filter(|(_, other)| other.iter().any(in_grace)).count() > 8
    }
}
