//! Decides who a socket speaks for, and what that person may do. Both kinds of socket are judged here.

use super::{credentials::Credentials, denial::Denial};
use crate::{
    auth::{Grants, Identity, Verifier},
    hub::{Hub, now},
    protocol::{Role, RoomId, UserId},
};
use base64::prelude::*;
use std::{sync::Arc, time::Instant};

/// Whom the gateway lets in.
pub struct Policy {
    pub verifier: Verifier,
    pub public_rooms: Grants,
    pub guest_origins: Vec<String>,
}

/// The site whose page opened a socket. Another site must not be able to use this service's public rooms.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    /// The gateway's own, a listed one, or none because the client is no browser.
    Trusted,
    Foreign,
}

pub struct Admission {
    policy: Policy,
    hub: Arc<Hub>,
}

impl Admission {
    pub fn new(policy: Policy, hub: Arc<Hub>) -> Self {
        Self { policy, hub }
    }

    pub fn origin(&self, origin: Option<&[u8]>, host: Option<&[u8]>) -> Origin {
        let Some(origin) = origin.map(String::from_utf8_lossy) else { return Origin::Trusted };
        let origin_host = origin.split_once("://").map(|(_, host)| host.as_bytes());
        let is_own = origin_host.zip(host).is_some_and(|(theirs, ours)| theirs.eq_ignore_ascii_case(ours));
        let is_listed = self.policy.guest_origins.iter().any(|listed| listed.eq_ignore_ascii_case(&origin));
        if is_own || is_listed { Origin::Trusted } else { Origin::Foreign }
    }

    /// A bad token is refused, never taken for a guest.
    pub fn identify(&self, origin: Origin, token: Option<&str>, guest: Option<String>) -> Result<Credentials, Denial> {
        match token {
            Some(token) => self.verify(token),
            None if self.policy.public_rooms.is_empty() => Err(Denial::no_token()),
            None if origin == Origin::Foreign => {
                Err(Denial::forbidden("origin", "guests are not allowed from this origin"))
            }
            None => Ok(Credentials::of_guest(UserId::guest(&guest.unwrap_or_else(random_secret)))),
        }
    }

    pub fn verify(&self, token: &str) -> Result<Credentials, Denial> {
        let unix_ms = self.hub.unix_ms();
        Ok(Credentials::of_token(self.policy.verifier.verify(token, unix_ms)?, unix_ms, now()))
    }

    /// Works out a token's deadlines again, in case the hub's clock has been corrected.
    pub fn reschedule(&self, credentials: &mut Credentials) {
        credentials.reschedule(self.hub.unix_ms(), now());
    }

    /// A token that does not name the room has what a guest has.
    pub fn role(&self, identity: &Identity, room: &RoomId) -> Option<Role> {
        identity.grants.role_in(room).or_else(|| self.policy.public_rooms.role_in(room))
    }

    /// `room` is `None` for a watch socket as a whole.
    pub fn is_revoked(&self, identity: &Identity, room: Option<&RoomId>) -> bool {
        self.hub.revocations().any(&identity.user, |revocation| {
            revocation.covers(room) && revocation.revokes(identity.issued_at, self.hub.unix_ms())
        })
    }

    /// Whether the user has been kicked from `room` at or after `since`.
    pub fn is_kicked_since(&self, since: Instant, user: &UserId, room: Option<&RoomId>) -> bool {
        // Converted only now, because the hub's clock may have been corrected since then.
        let millis_ago = now().saturating_duration_since(since).as_micros().div_ceil(1000) as u64;
        let since = self.hub.unix_ms().saturating_sub(millis_ago);
        self.hub.revocations().any(user, |revocation| revocation.covers(room) && since <= revocation.at)
    }
}

/// 128 random bits.
pub fn random_secret() -> String {
    BASE64_URL_SAFE_NO_PAD.encode(rand::random::<[u8; 16]>())
}
