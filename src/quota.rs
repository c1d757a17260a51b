//! Limits on something that a gateway's clients share, so that neither guests nor one user can take all of it.

use crate::protocol::UserId;
use parking_lot::Mutex;
use std::{collections::HashMap, sync::Arc};

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub total: usize,
    /// For all guests together, since anyone can be a new guest at any time.
    pub guests: usize,
    pub user: usize,
}

impl Limits {
    /// However low the total is set, guests cannot keep signed-in users out.
    pub fn with_guests_at_most_half(self) -> Self {
        Self { guests: self.guests.min(self.total / 2), ..self }
    }
}

/// The limit that has been reached.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exceeded {
    Total,
    Guests,
    User,
}

pub struct Quota {
    limits: Limits,
    used: Mutex<Used>,
}

#[derive(Default)]
struct Used {
    total: usize,
    guests: usize,
    by_user: HashMap<UserId, usize>,
}

/// One unit of a quota, which is given back when this is dropped.
pub struct Claim {
    quota: Arc<Quota>,
    user: UserId,
    rank: usize,
}

impl Quota {
    pub fn new(limits: Limits) -> Arc<Self> {
        Arc::new(Self { limits: limits.with_guests_at_most_half(), used: Mutex::default() })
    }

    pub fn claim(self: &Arc<Self>, user: &UserId) -> Result<Claim, Exceeded> {
        let mut used = self.used.lock();
        let held = used.by_user.get(user).copied().unwrap_or(0);
        if user.is_guest() && used.guests >= self.limits.guests {
            return Err(Exceeded::Guests);
        }
        if held >= self.limits.user {
            return Err(Exceeded::User);
        }
        if used.total >= self.limits.total {
            return Err(Exceeded::Total);
        }
        let rank = if user.is_guest() { used.guests } else { held };
        used.total += 1;
        used.guests += usize::from(user.is_guest());
        used.by_user.insert(user.clone(), held + 1);
        Ok(Claim { quota: self.clone(), user: user.clone(), rank })
    }
}

impl Claim {
    /// How many units the same user held before this one. All guests count as one user.
    pub fn rank(&self) -> usize {
        self.rank
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let mut used = self.quota.used.lock();
        used.total -= 1;
        used.guests -= usize::from(self.user.is_guest());
        match used.by_user.get_mut(&self.user) {
            Some(held @ 2..) => *held -= 1,
            _ => _ = used.by_user.remove(&self.user),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_limit_refuses_until_a_claim_is_dropped() {
        let quota = Quota::new(Limits { total: 5, guests: 2, user: 2 });
        let [asha, ben]: [UserId; 2] = ["asha", "ben"].map(|user| user.parse().unwrap());
        let users = [UserId::guest("a"), UserId::guest("b"), asha.clone(), asha.clone(), ben.clone()];
        let claims = users.map(|user| quota.claim(&user).unwrap());
        assert_eq!(claims.each_ref().map(Claim::rank), [0, 1, 0, 1, 0]);

        let refusals = [UserId::guest("c"), asha, ben].map(|user| quota.claim(&user).err());
        assert_eq!(refusals, [Exceeded::Guests, Exceeded::User, Exceeded::Total].map(Some));

        drop(claims);
        assert!(quota.used.lock().by_user.is_empty());
        assert!(quota.claim(&UserId::guest("c")).is_ok());
    }
}
