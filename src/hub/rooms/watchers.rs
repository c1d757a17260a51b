//! A room's watchers on this gateway, and the roster that they are shown.

use super::ChangedRooms;
use crate::{
    protocol::{Code, Refusal, RoomId, UserId},
    quota::{Claim, Exceeded, Limits, Quota},
    room::{Room, RosterSnapshot},
};
use slab::Slab;
use std::{
    collections::{HashMap, hash_map::Entry},
    sync::Arc,
    time::{Duration, Instant},
};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// What costs memory and a subscription is a room, not a watcher of it. So each limit counts distinct rooms.
pub struct WatchLimits {
    rooms: Arc<Semaphore>,
    accounts: Arc<Quota>,
}

impl WatchLimits {
    pub fn new(limits: Limits) -> Self {
        let limits = limits.with_guests_at_most_half();
        Self {
            rooms: Semaphore::new(limits.total).into(),
            accounts: Quota::new(Limits { total: usize::MAX, ..limits }),
        }
    }
}

fn over_limit(exceeded: Exceeded) -> Refusal {
    let message = match exceeded {
        Exceeded::Total => "the gateway watches as many rooms as PRESENCE_MAX_WATCHED_ROOMS allows",
        Exceeded::Guests => "guests watch as many rooms as PRESENCE_MAX_GUEST_WATCHED_ROOMS allows",
        Exceeded::User => "the user watches as many rooms as PRESENCE_MAX_USER_WATCHED_ROOMS allows",
    };
    Refusal::new(Code::TooLarge, message)
}

/// Whose limit a watcher counts against.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Account {
    Guests,
    User(UserId),
}

struct Usage {
    watchers: usize,
    claim: Claim,
}

struct Watcher {
    changed: Arc<ChangedRooms>,
    account: Account,
}

struct Shown {
    snapshot: Arc<RosterSnapshot>,
    change_count: u64,
    at: Instant,
}

pub struct Watchers {
    watchers: Slab<Watcher>,
    accounts: HashMap<Account, Usage>,
    permit: Option<OwnedSemaphorePermit>,
    /// The best rank that a watcher of the room has had, for the repair queue.
    rank: usize,
    interval: Duration,
    shown: Option<Shown>,
    shown_degraded: bool,
}

impl Watchers {
    pub fn new(interval: Duration) -> Self {
        Self {
            watchers: Slab::new(),
            accounts: HashMap::new(),
            permit: None,
            rank: 0,
            interval,
            shown: None,
            shown_degraded: false,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.watchers.is_empty()
    }

    pub fn rank(&self) -> usize {
        self.rank
    }

    /// Returns the watcher's key.
    pub fn add(&mut self, user: &UserId, changed: &Arc<ChangedRooms>, limits: &WatchLimits) -> Result<usize, Refusal> {
        let account = if user.is_guest() { Account::Guests } else { Account::User(user.clone()) };
        let usage = match self.accounts.entry(account.clone()) {
            Entry::Occupied(usage) => usage.into_mut(),
            Entry::Vacant(usage) => {
                let claim = limits.accounts.claim(user).map_err(over_limit)?;
                if self.permit.is_none() {
                    let permit = limits.rooms.clone().try_acquire_owned();
                    self.permit = Some(permit.map_err(|_| over_limit(Exceeded::Total))?);
                    self.rank = claim.rank();
                }
                usage.insert(Usage { watchers: 0, claim })
            }
        };
        usage.watchers += 1;
        self.rank = self.rank.min(usage.claim.rank());
        Ok(self.watchers.insert(Watcher { changed: changed.clone(), account }))
    }

    pub fn remove(&mut self, id: &RoomId, key: usize) {
        let Watcher { changed, account } = self.watchers.remove(key);
        changed.remove(id);
        match self.accounts.get_mut(&account) {
            Some(usage) if usage.watchers > 1 => usage.watchers -= 1,
            _ => _ = self.accounts.remove(&account),
        }
        if self.is_empty() {
            self.permit = None;
            self.shown = None;
        }
    }

    /// Who is there, if that is known, and whether the room is degraded.
    pub fn view(&self) -> (Option<Arc<RosterSnapshot>>, bool) {
        (self.shown.as_ref().map(|shown| shown.snapshot.clone()), self.shown_degraded)
    }

    /// Withdraws the roster that was shown, so that no new watcher is given it.
    pub fn withdraw(&mut self) {
        self.shown = None;
    }

    /// When `notify` next has something to do.
    pub fn due(&self, room: &Room, is_current: bool, now: Instant) -> Option<Instant> {
        if self.is_empty() {
            None
        } else if self.shown_degraded != room.is_degraded() {
            Some(now)
        } else {
            self.snapshot_due(room, is_current, now)
        }
    }

    /// A roster that may lack people, or be out of date, is never shown. Watchers keep what they had.
    fn snapshot_due(&self, room: &Room, is_current: bool, now: Instant) -> Option<Instant> {
        match &self.shown {
            _ if !is_current => None,
            Some(shown) => (shown.change_count != room.change_count()).then(|| shown.at + self.interval),
            None => Some(now),
        }
    }

    /// Tells each watcher to look at the room again, if there is reason to.
    pub fn notify(&mut self, id: &RoomId, room: &mut Room, is_current: bool, now: Instant) {
        if self.due(room, is_current, now).is_none_or(|due| due > now) {
            return;
        }
        self.shown_degraded = room.is_degraded();
        if self.snapshot_due(room, is_current, now).is_some_and(|due| due <= now) {
            self.shown = Some(Shown { snapshot: room.snapshot(), change_count: room.change_count(), at: now });
        }
        self.watchers.iter().for_each(|(_, watcher)| watcher.changed.insert(id));
    }
}
