//! What gateways tell each other through the store. These formats only ever gain fields, because two releases
//! share one store during a deploy.

use crate::protocol::{ConnId, MotionPatch, Profile, Reason, Relayed, Role, RoomId, State, Status, UserId, digest};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// What an entry hangs on: a gateway, or for a viewer with no socket a lease of their own.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Lease(Arc<str>);

impl Lease {
    pub fn of_gateway(nonce: u64) -> Self {
        Self(format!("g{:012x}", nonce >> 16).into())
    }

    pub fn of_viewer(room: &RoomId, user: &UserId) -> Self {
        Self(format!("v{}", digest(&[room.as_str(), user.as_str()])).into())
    }

    pub fn is_gateway(&self) -> bool {
        self.0.starts_with('g')
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<&str> for Lease {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

/// One connection's place in a room. Times are milliseconds since 1970.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub id: ConnId,
    pub user: UserId,
    pub lease: Lease,
    /// Settles who owns the entry: the highest turn wins.
    pub turn: u64,
    /// Orders one owner's writes.
    pub revision: u64,
    pub since: u64,
    /// When `status`, `viewing` or `activity` last changed.
    pub changed_at: u64,
    pub role: Role,
    pub profile: Profile,
    pub state: State,
    /// Kept apart from the status, which filters still test.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reconnecting: bool,
    /// The part of `resume` that only the entry's client is told.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret: Option<Arc<str>>,
}

impl Entry {
    pub fn new(id: ConnId, user: UserId, lease: Lease, wall: u64) -> Self {
        Self {
            id,
            user,
            lease,
            turn: Self::turn_after(0, wall),
            revision: 0,
            since: wall,
            changed_at: wall,
            role: Role::Editor,
            profile: Profile::default(),
            state: State::default(),
            reconnecting: false,
            secret: None,
        }
    }

    /// The turn of a resume. It follows the clock, so the later of two resumes wins even between gateways that
    /// cannot hear each other. It leaves a gap for the old owner, who adds one to undo an expiry.
    pub fn turn_after(turn: u64, wall: u64) -> u64 {
        turn.saturating_add(1000).max(wall.saturating_mul(1000))
    }

    pub fn status(&self) -> Status {
        if self.reconnecting { Status::Reconnecting } else { self.state.status }
    }

    pub fn set_state(&mut self, state: State, wall: u64) {
        let old = &self.state;
        if (old.status, &old.viewing, &old.activity) != (state.status, &state.viewing, &state.activity) {
            self.changed_at = wall;
        }
        self.state = state;
    }

    pub fn supersedes(&self, old: &Self) -> bool {
        self.turn > old.turn || (self.turn == old.turn && self.lease == old.lease && self.revision > old.revision)
    }

    pub fn tombstone(&self, reason: Reason) -> Tombstone {
        Tombstone { id: self.id, turn: self.turn, reason }
    }
}

/// The end of an entry.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tombstone {
    pub id: ConnId,
    pub turn: u64,
    pub reason: Reason,
}

impl Tombstone {
    /// Whether it ends the entry at `turn`. A later turn outlives it, but nothing outlives a kick.
    pub fn ends(&self, turn: u64) -> bool {
        self.reason == Reason::Kicked || turn <= self.turn
    }

    pub fn supersedes(&self, old: &Self) -> bool {
        old.reason != Reason::Kicked && (self.reason == Reason::Kicked || self.turn > old.turn)
    }
}

/// Something that the store has accepted.
#[derive(Clone, Debug, PartialEq)]
pub enum Fact {
    Put(Arc<Entry>),
    Gone(Tombstone),
}

/// What a gateway asks the store to accept in one room.
#[derive(Clone, Debug, Default)]
pub struct Changes {
    pub puts: Vec<Arc<Entry>>,
    pub removals: Vec<Tombstone>,
    /// Asks the other gateways for the motion that this one may have missed.
    pub hello: bool,
}

/// Motion and events from one gateway's members, or an event from a backend.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Batch {
    /// The gateway and its count of batches, so that none is applied twice or late.
    pub from: Option<(Lease, u64)>,
    pub motion: Vec<(ConnId, MotionPatch)>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub events: Vec<Relayed>,
}
