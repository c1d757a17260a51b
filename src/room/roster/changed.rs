//! Which entries the next frame is about.

use super::EntryKey;
use std::time::Instant;

/// The need for a frame.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Demand {
    pub since: Instant,
    /// The one connection that has caused it, while there is only one.
    pub sole_cause: Option<EntryKey>,
}

impl Demand {
    pub fn merge(first: Option<Self>, second: Option<Self>) -> Option<Self> {
        let Some((first, second)) = first.zip(second) else { return first.or(second) };
        let sole_cause = first.sole_cause.filter(|_| first.sole_cause == second.sole_cause);
        Some(Self { since: first.since.min(second.since), sole_cause })
    }
}

/// The entries that have changed since the last frame, in the order of their first change.
#[derive(Default)]
pub struct ChangedEntries {
    keys: Vec<EntryKey>,
    /// For each key, its index in `keys`.
    positions: Vec<Option<u32>>,
    demand: Option<Demand>,
}

impl ChangedEntries {
    pub fn keys(&self) -> &[EntryKey] {
        &self.keys
    }

    pub fn position(&self, key: EntryKey) -> Option<usize> {
        self.positions.get(key).copied().flatten().map(|position| position as usize)
    }

    pub fn demand(&self) -> Option<Demand> {
        self.demand
    }

    pub(super) fn add(&mut self, key: EntryKey, now: Instant) {
        if self.positions.len() <= key {
            self.positions.resize(key + 1, None);
        }
        if self.positions[key].is_none() {
            self.positions[key] = Some(self.keys.len() as u32);
            self.keys.push(key);
        }
        self.demand = Demand::merge(self.demand, Some(Demand { since: now, sole_cause: Some(key) }));
    }

    pub(super) fn pop(&mut self) -> Option<EntryKey> {
        self.demand = None;
        let key = self.keys.pop()?;
        self.positions[key] = None;
        Some(key)
    }
}
