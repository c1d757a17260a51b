//! Who left lately, remembered here too, so that a store that was rolled back cannot bring them back.

use super::Tombstone;
use crate::protocol::{ConnId, Reason};
use std::{
    collections::{HashMap, VecDeque},
    time::Instant,
};

const MAX_TOMBSTONES: usize = 10_000;

#[derive(Default)]
pub struct Tombstones {
    by_id: HashMap<ConnId, Tombstone>,
    ends: VecDeque<(Instant, ConnId)>,
}

impl Tombstones {
    /// An expiry is not kept: the entry's owner may not have heard of it, and may rightly write the same turn again.
    pub fn keep(&mut self, tombstone: Tombstone, now: Instant, until: Instant) {
        while let Some(&(_, id)) = self.ends.front().filter(|(end, _)| *end <= now || self.ends.len() >= MAX_TOMBSTONES)
        {
            self.by_id.remove(&id);
            self.ends.pop_front();
        }
        if tombstone.reason != Reason::Expired
            && self.by_id.get(&tombstone.id).is_none_or(|old| tombstone.supersedes(old))
            && self.by_id.insert(tombstone.id, tombstone).is_none()
        {
            self.ends.push_back((until, tombstone.id));
        }
    }

    pub fn get(&self, id: ConnId) -> Option<Tombstone> {
        self.by_id.get(&id).copied()
    }
}
