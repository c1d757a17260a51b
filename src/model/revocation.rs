//! A kick, and the revocation that comes with it.

use super::UnknownFields;
use crate::protocol::{Pattern, RoomId, UserId};
use serde::{Deserialize, Serialize};

/// Times are milliseconds since 1970.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Revocation {
    pub user: UserId,
    /// `None` for every room, and for watch sockets.
    pub rooms: Option<Pattern>,
    pub at: u64,
    pub until: u64,
    #[serde(skip)]
    pub unknown: UnknownFields,
}

impl Revocation {
    /// Even a bare kick is remembered this long, for a gateway that hears of it late.
    const REMEMBERED_MS: u64 = 60_000;

    pub fn new(user: UserId, rooms: Option<Pattern>, at: u64, until: u64) -> Self {
        Self { user, rooms, at, until, unknown: UnknownFields::default() }
    }

    /// Whether the revocation concerns `room`, or with `None` a socket as a whole.
    pub fn covers(&self, room: Option<&RoomId>) -> bool {
        self.rooms.as_ref().is_none_or(|pattern| room.is_some_and(|room| pattern.matches(room)))
    }

    pub fn revokes(&self, issued_at: Option<u64>, now: u64) -> bool {
        // `max` keeps a bare kick, whose `until` is its `at`, from revoking tokens while `now` lags the store's clock.
        self.at.max(now) < self.until && issued_at.is_none_or(|issued_at| issued_at <= self.at)
    }

    pub fn forget_at(&self) -> u64 {
        self.until.max(self.at.saturating_add(Self::REMEMBERED_MS))
    }
}
