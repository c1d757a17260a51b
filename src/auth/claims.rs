//! What a token says once its signature has been checked, and whether that holds at a given time.

use super::{Grants, Identity, TokenError};
use crate::protocol::{Profile, UserId, from_object};
use serde::Deserialize;
use serde_json::value::RawValue;
use std::time::Duration;

/// How far the signer's clock may be from ours, for `exp` and `nbf`.
pub const LEEWAY: Duration = Duration::from_secs(5);
/// A revocation refuses tokens issued before it, so a token dated in the future would escape one.
const MAX_ISSUED_AHEAD: Duration = Duration::from_secs(5 * 60);
/// The end of the year 9999 in any time zone, which signers use for "never". Any recent time in milliseconds is larger.
const MAX_SECONDS: f64 = 253_402_387_200.0;

#[derive(Deserialize)]
pub struct Claims {
    sub: UserId,
    exp: Time,
    nbf: Option<Time>,
    iat: Option<Time>,
    rooms: Grants,
    name: Option<Box<RawValue>>,
    avatar: Option<Box<RawValue>>,
    color: Option<Box<RawValue>>,
    info: Option<Box<RawValue>>,
}

/// The time since 1970, which a token gives in seconds.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
struct Time(Duration);

impl TryFrom<f64> for Time {
    type Error = &'static str;

    fn try_from(seconds: f64) -> Result<Self, Self::Error> {
        if seconds > MAX_SECONDS {
            return Err("is past the year 9999; give seconds since 1970, not milliseconds");
        }
        Duration::try_from_secs_f64(seconds).map(Self).map_err(|_| "is before 1970")
    }
}

impl Time {
    fn millis(self) -> u64 {
        self.0.as_millis() as u64
    }
}

impl Claims {
    pub fn parse(json: &str) -> Result<Self, TokenError> {
        from_object(json).map_err(TokenError::Invalid)
    }

    /// `now` is the time since 1970.
    pub fn identity_at(self, now: Duration) -> Result<Identity, TokenError> {
        let invalid = |fault: &str| Err(TokenError::Invalid(fault.into()));
        if self.sub.is_guest() {
            return invalid("`sub` may not start with `guest:`");
        }
        if self.exp.0 + LEEWAY <= now {
            return Err(TokenError::Expired);
        }
        if self.nbf.is_some_and(|Time(not_before)| not_before > now + LEEWAY) {
            return invalid("its `nbf` is in the future");
        }
        if self.iat.is_some_and(|Time(issued_at)| issued_at > now + MAX_ISSUED_AHEAD) {
            return invalid("its `iat` is more than 5 minutes in the future");
        }
        let text = |raw: Option<Box<RawValue>>| serde_json::from_str(raw?.get()).ok();
        Ok(Identity {
            user: self.sub,
            profile: Profile::lenient([self.name, self.avatar, self.color].map(text), self.info),
            grants: self.rooms,
            issued_at: self.iat.map(Time::millis),
            expires_at: Some(self.exp.millis()),
        })
    }
}
