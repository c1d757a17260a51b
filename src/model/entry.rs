//! The stored part of one connection's presence.

use super::{
    Lease, Tombstone, UnknownFields,
    unknown::{json_at, with_json_at},
};
use crate::protocol::{ConnId, Motion, Peer, PeerValues, Profile, Reason, Role, State, Status, UserId};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::sync::Arc;

/// One connection's place in a room. Times are milliseconds since 1970, on the store's clock.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub id: ConnId,
    pub user: UserId,
    pub lease: Lease,
    /// Rises with each resume. Of two gateways that both claim the entry, the one with the higher epoch owns it.
    #[serde(rename = "turn")]
    pub owner_epoch: u64,
    /// Orders the writes within one epoch.
    pub revision: u64,
    pub since: u64,
    /// When `status`, `viewing` or `activity` last changed.
    pub changed_at: u64,
    pub role: Role,
    pub profile: Profile,
    pub state: State,
    /// Kept apart from the status, because filters test the status from before the socket dropped.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reconnecting: bool,
    /// The part of `resume` that only the entry's client is told.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret: Option<Arc<str>>,
    /// The room's version when the activity began. The store sets it, and ignores what it is given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub activity_version: Option<u64>,
    #[serde(skip)]
    pub unknown: UnknownFields,
}

impl Entry {
    pub fn new(id: ConnId, user: UserId, lease: Lease, unix_ms: u64) -> Self {
        Self {
            id,
            user,
            lease,
            owner_epoch: Self::epoch_after(0, unix_ms),
            revision: 0,
            since: unix_ms,
            changed_at: unix_ms,
            role: Role::Editor,
            profile: Profile::default(),
            state: State::default(),
            reconnecting: false,
            secret: None,
            activity_version: None,
            unknown: UnknownFields::default(),
        }
    }

    /// Reads an entry that any release has stored. A status or role from a newer one gets a safe reading, so that the
    /// person stays visible.
    pub fn from_stored(json: &str) -> Option<Self> {
        let (entry, unknown) = UnknownFields::parse_with(json).or_else(|| {
            let json = replace_unless_known::<Role>(json, &["role"], r#""viewer""#)?;
            let json = replace_unless_known::<Status>(&json, &["state", "status"], r#""idle""#)?;
            UnknownFields::parse_with(&json)
        })?;
        Some(Self { unknown, ..entry })
    }

    /// The epoch of a resume. It follows the store's clock, so the later of two resumes wins even between gateways
    /// that cannot reach each other. It leaves a gap for the old owner, who adds one to undo an expiry.
    pub fn epoch_after(owner_epoch: u64, unix_ms: u64) -> u64 {
        owner_epoch.saturating_add(1000).max(unix_ms.saturating_mul(1000))
    }

    /// When a socket last joined or resumed the entry.
    pub fn claimed_at(&self) -> u64 {
        self.since.max(self.owner_epoch / 1000)
    }

    pub fn is_guest_in_grace(&self) -> bool {
        self.reconnecting && self.user.is_guest()
    }

    pub fn status(&self) -> Status {
        if self.reconnecting { Status::Reconnecting } else { self.state.status }
    }

    pub fn set_state(&mut self, state: State, unix_ms: u64) {
        let old = &self.state;
        if (old.status, &old.viewing, &old.activity) != (state.status, &state.viewing, &state.activity) {
            self.changed_at = unix_ms;
        }
        self.state = state;
    }

    /// The entry with its motion, as clients are shown it.
    pub fn values<'a>(&'a self, motion: &'a Motion) -> PeerValues<'a> {
        let Self { user, profile, state, .. } = self;
        PeerValues { user, since: self.since, role: self.role, status: self.status(), profile, state, motion }
    }

    /// The entry as an administrator is shown it.
    pub fn inspected(&self) -> Peer<'_> {
        self.values(Motion::NONE).whole().on_gateway(self.lease.is_gateway().then(|| self.lease.as_str()))
    }

    pub fn supersedes(&self, old: &Self) -> bool {
        let same_owner = self.owner_epoch == old.owner_epoch && self.lease == old.lease;
        self.owner_epoch > old.owner_epoch || (same_owner && self.revision > old.revision)
    }

    pub fn tombstone(&self, reason: Reason) -> Tombstone {
        Tombstone { id: self.id, owner_epoch: self.owner_epoch, reason }
    }
}

fn replace_unless_known<T: DeserializeOwned>(json: &str, path: &[&str], fallback: &str) -> Option<String> {
    match json_at(json, path) {
        Some(value) if serde_json::from_str::<T>(value).is_err() => with_json_at(json, path, fallback),
        _ => Some(json.to_owned()),
    }
}
