//! Who left lately. The store keeps tombstones too, but one that was rolled back may have lost them.

use crate::{
    model::{MAX_TOMBSTONES, Tombstone},
    protocol::{ConnId, Reason},
};
use std::{
    collections::{HashMap, VecDeque},
    time::{Duration, Instant},
};

pub struct Tombstones {
    lifetime: Duration,
    by_id: HashMap<ConnId, Tombstone>,
    /// Oldest first.
    ends: VecDeque<(Instant, ConnId)>,
}

impl Tombstones {
    pub fn new(lifetime: Duration) -> Self {
        Self { lifetime, by_id: HashMap::new(), ends: VecDeque::new() }
    }

    /// An expiry is not recorded: the entry's owner may not have heard of it, and may rightly write the same epoch again.
    pub fn record(&mut self, tombstone: Tombstone, now: Instant) {
        self.forget_old(now);
        let is_news = self.get(tombstone.id).is_none_or(|old| tombstone.supersedes(&old));
        if tombstone.reason != Reason::Expired && is_news && self.by_id.insert(tombstone.id, tombstone).is_none() {
            self.ends.push_back((now + self.lifetime, tombstone.id));
        }
    }

    pub fn get(&self, id: ConnId) -> Option<Tombstone> {
        self.by_id.get(&id).copied()
    }

    fn forget_old(&mut self, now: Instant) {
        while let Some(&(end, id)) = self.ends.front()
            && (end <= now || self.ends.len() >= MAX_TOMBSTONES)
        {
            self.by_id.remove(&id);
            self.ends.pop_front();
        }
    }
}
