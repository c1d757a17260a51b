//! Who a socket speaks for, and until when.

use crate::{
    auth::{Identity, LEEWAY},
    protocol::{Profile, UserId},
};
use std::time::{Duration, Instant};

/// How long before a token runs out its client is asked for a new one.
const WARNING: Duration = Duration::from_secs(30);
/// Keeps the arithmetic on instants in range, whatever a token claims.
const LONGEST_LIFE: Duration = Duration::from_secs(10 * 365 * 86_400);

pub struct Credentials {
    identity: Identity,
    /// `None` for a guest, and once the warning has been given.
    warn_at: Option<Instant>,
    expires_at: Option<Instant>,
}

impl Credentials {
    /// `unix_ms` is the same moment as `now`, in milliseconds since 1970.
    pub fn of_token(identity: Identity, unix_ms: u64, now: Instant) -> Self {
        let mut credentials = Self { identity, warn_at: Some(now), expires_at: None };
        credentials.reschedule(unix_ms, now);
        credentials
    }

    /// Works out the deadlines from the date. A warning that has been given is not repeated.
    pub fn reschedule(&mut self, unix_ms: u64, now: Instant) {
        let time_left = |margin: Duration| {
            let end = Duration::from_millis(self.identity.expires_at?) + margin;
            Some(end.saturating_sub(Duration::from_millis(unix_ms)).min(LONGEST_LIFE))
        };
        self.warn_at = self.warn_at.and(time_left(Duration::ZERO)).map(|life| now + life - WARNING.min(life / 2));
        self.expires_at = time_left(LEEWAY).map(|life| now + life);
    }

    pub fn of_guest(user: UserId) -> Self {
        Self { identity: Identity::guest(user), warn_at: None, expires_at: None }
    }

    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    pub fn user(&self) -> &UserId {
        &self.identity.user
    }

    /// The room keeps the profile, so the socket need not.
    pub fn take_profile(&mut self) -> Profile {
        std::mem::take(&mut self.identity.profile)
    }

    pub fn replace(&mut self, mut fresh: Self) {
        // A backend that hands out the same token again must not cause a loop of warnings.
        if fresh.identity.expires_at == self.identity.expires_at {
            fresh.warn_at = self.warn_at;
        }
        *self = fresh;
    }

    /// When the warning is due, or after that the expiry.
    pub fn next_deadline(&self) -> Option<Instant> {
        self.warn_at.or(self.expires_at)
    }

    pub fn has_expired(&self, now: Instant) -> bool {
        self.expires_at.is_some_and(|expires_at| expires_at <= now)
    }

    /// True once, when it is time to ask for a new token.
    pub fn take_warning(&mut self, now: Instant) -> bool {
        self.warn_at.take_if(|warn_at| *warn_at <= now).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_warning_comes_with_thirty_seconds_left_or_half_of_a_shorter_life() {
        let (unix_ms, now) = (1_800_000_000_000, Instant::now());
        let times = [3600, 60, 10, u64::MAX / 2000].map(|life| {
            let identity =
                Identity { expires_at: Some(unix_ms + life * 1000), ..Identity::guest(UserId::guest("key")) };
            let credentials = Credentials::of_token(identity, unix_ms, now);
            [credentials.warn_at, credentials.expires_at].map(|time| (time.unwrap() - now).as_secs())
        });
        let longest = LONGEST_LIFE.as_secs();
        assert_eq!(times, [[3570, 3605], [30, 65], [5, 15], [longest - 30, longest]]);
    }
}
