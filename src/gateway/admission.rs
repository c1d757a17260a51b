//! Who a socket speaks for, and what that person may do. Both kinds of socket are judged here.

use super::{Gateway, socket::End};
use crate::{
    auth::{Identity, LEEWAY, TokenError},
    metrics::METRICS,
    protocol::{Close, Role, RoomId, UserId},
};
use base64::prelude::*;
use std::time::{Duration, Instant};

const WARNING: Duration = Duration::from_secs(30);
/// Keeps the arithmetic on instants in range, whatever a token claims.
const LONGEST_LIFE: Duration = Duration::from_secs(10 * 365 * 86_400);

/// What the upgrade request says of where it comes from.
#[derive(Clone, Copy)]
pub struct Visitor {
    /// Another site's page must not be able to use this service's public rooms.
    may_be_guest: bool,
    /// Milliseconds since 1970.
    arrived_at: u64,
}

/// An identity, and when its token runs out.
pub struct Credentials {
    pub identity: Identity,
    pub warn_at: Option<Instant>,
    pub expires_at: Option<Instant>,
}

impl Credentials {
    fn new(identity: Identity, wall: u64, now: Instant) -> Self {
        let left = |margin: Duration| {
            let end = Duration::from_millis(identity.expires_at?) + margin;
            Some(end.saturating_sub(Duration::from_millis(wall)).min(LONGEST_LIFE))
        };
        let warn_at = left(Duration::ZERO).map(|life| now + life - WARNING.min(life / 2));
        Self { warn_at, expires_at: left(LEEWAY).map(|life| now + life), identity }
    }
}

/// Why somebody is turned away.
pub struct Denial {
    code: Close,
    /// The label in the metrics.
    reason: &'static str,
    why: String,
}

impl Denial {
    pub fn unauthorized(reason: &'static str, why: impl ToString) -> Self {
        Self { code: Close::Unauthorized, reason, why: why.to_string() }
    }

    pub fn forbidden(reason: &'static str, why: impl ToString) -> Self {
        Self { code: Close::Forbidden, ..Self::unauthorized(reason, why) }
    }

    pub fn expired() -> Self {
        TokenError::Expired.into()
    }

    pub fn no_token() -> Self {
        Self::unauthorized("missing", "a token is needed: no such room is public")
    }

    /// Counts and records the denial.
    pub fn record(self, user: Option<&UserId>, room: Option<&RoomId>) -> End {
        METRICS.auth_failures.with_label_values(&[self.reason]).inc();
        let (user, room) = (user.map(UserId::as_str), room.map(RoomId::as_str));
        tracing::info!(target: "audit", room, user, reason = self.reason, code = self.code as u16, "refusal");
        End::ByServer(self.code, self.why)
    }
}

impl From<TokenError> for Denial {
    fn from(error: TokenError) -> Self {
        let reason = match error {
            TokenError::Expired => "expired",
            TokenError::Signature => "signature",
            TokenError::Invalid(_) => "invalid",
        };
        Self::unauthorized(reason, error)
    }
}

/// 128 random bits.
pub fn secret() -> String {
    BASE64_URL_SAFE_NO_PAD.encode(rand::random::<[u8; 16]>())
}

impl Gateway {
    pub fn visitor(&self, origin: Option<&[u8]>, host: Option<&[u8]>) -> Visitor {
        let allowed = |origin: &str| {
            let same_host = origin
                .split_once("://")
                .zip(host)
                .is_some_and(|((_, ours), host)| host.eq_ignore_ascii_case(ours.as_bytes()));
            same_host || self.settings.guest_origins.iter().any(|listed| listed.eq_ignore_ascii_case(origin))
        };
        Visitor {
            may_be_guest: origin.is_none_or(|origin| str::from_utf8(origin).is_ok_and(allowed)),
            arrived_at: self.hub.wall(),
        }
    }

    /// A bad token is refused, never taken for a guest.
    pub(super) fn identify(
        &self,
        visitor: Visitor,
        token: Option<&str>,
        guest: Option<String>,
        now: Instant,
    ) -> Result<Credentials, Denial> {
        match token {
            Some(token) => self.verify(token, now),
            None if self.settings.public_rooms.is_empty() => Err(Denial::no_token()),
            None if !visitor.may_be_guest => {
                Err(Denial::forbidden("origin", "guests are not allowed from this origin"))
            }
            None => {
                let identity = Identity::guest(UserId::guest(&guest.unwrap_or_else(secret)));
                Ok(Credentials::new(identity, self.hub.wall(), now))
            }
        }
    }

    pub(super) fn verify(&self, token: &str, now: Instant) -> Result<Credentials, Denial> {
        Ok(Credentials::new(self.settings.verifier.verify(token)?, self.hub.wall(), now))
    }

    /// A token with no match has what a guest has.
    pub(super) fn role(&self, identity: &Identity, room: &RoomId) -> Option<Role> {
        identity.grants.role_in(room).or_else(|| self.settings.public_rooms.role_in(room))
    }

    /// `room` is `None` for a watch socket as a whole.
    pub(super) fn check_revoked(&self, identity: &Identity, room: Option<&RoomId>) -> Result<(), Denial> {
        let revoked = self
            .hub
            .bans()
            .any(&identity.user, |ban| ban.covers(room) && ban.revokes(identity.issued_at, self.hub.wall()));
        if revoked { Err(Denial::unauthorized("revoked", "the token has been revoked")) } else { Ok(()) }
    }

    /// Whether a ban that has just become known ends a socket that is already open.
    pub(super) fn is_kicked(&self, visitor: Visitor, identity: &Identity, room: Option<&RoomId>) -> bool {
        self.hub.bans().any(&identity.user, |ban| ban.covers(room) && visitor.arrived_at <= ban.at)
            || self.check_revoked(identity, room).is_err()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_warning_comes_with_thirty_seconds_left_or_half_of_a_shorter_life() {
        let (wall, now) = (1_800_000_000_000, Instant::now());
        let times = [3600, 60, 10, u64::MAX / 2000].map(|life| {
            let identity = Identity { expires_at: Some(wall + life * 1000), ..Identity::guest(UserId::guest("key")) };
            let pass = Credentials::new(identity, wall, now);
            [pass.warn_at, pass.expires_at].map(|time| (time.unwrap() - now).as_secs())
        });
        let longest = LONGEST_LIFE.as_secs();
        assert_eq!(times, [[3570, 3604], [30, 64], [5, 14], [longest - 30, longest]]);
    }
}
