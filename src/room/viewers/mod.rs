//! From entries to viewers, who are people. REST, watchers, `roster` and summaries all get their lists here.

mod list;
mod person;

pub use list::{Query, ViewerList};

use super::roster::{MAX_ENTRIES_PER_USER, crowd_size};
use crate::{
    model::Entry,
    protocol::{ConnId, Filter, WalkStart},
};
use parking_lot::Mutex;
use std::{collections::BTreeMap, sync::Arc};

/// Lists are kept for this many filters at once.
const MAX_LISTS: usize = 8;

/// A room's entries at one moment. Those who ask it for the same list share the work.
#[derive(Debug, Default)]
pub struct RosterSnapshot {
    entries: Vec<Arc<Entry>>,
    /// As in [`WalkStart`].
    source: u32,
    version: u64,
    /// For each entry that has an activity, the version since which it has had one.
    activity_versions: BTreeMap<ConnId, u64>,
    lists: Mutex<Vec<(Filter, Arc<ViewerList>)>>,
}

impl RosterSnapshot {
    /// A roster as the store holds it at `version`.
    pub fn of_store(entries: Vec<Arc<Entry>>, version: u64) -> Arc<Self> {
        let activity_versions = entries.iter().filter_map(|entry| Some((entry.id, entry.activity_version?))).collect();
        Self::of_gateway(entries, 0, version, activity_versions)
    }

    /// A roster as one gateway holds it. That can be ahead of the store, so it counts its own versions.
    pub(super) fn of_gateway(
        entries: Vec<Arc<Entry>>,
        source: u32,
        version: u64,
        activity_versions: BTreeMap<ConnId, u64>,
    ) -> Arc<Self> {
        Arc::new(Self { entries, source, version, activity_versions, lists: Mutex::default() })
    }

    pub fn entries(&self) -> &[Arc<Entry>] {
        &self.entries
    }

    /// The number of entries that count towards a crowd.
    pub fn size(&self) -> usize {
        let counted =
            self.list(&Filter::default()).iter().map(|viewer| viewer.connections.min(MAX_ENTRIES_PER_USER)).sum();
        crowd_size(counted, self.entries.iter().filter(|entry| entry.is_guest_in_grace()).count())
    }

    pub fn list(&self, filter: &Filter) -> Arc<ViewerList> {
        let mut lists = self.lists.lock();
        if let Some((_, list)) = lists.iter().find(|(known, _)| known == filter) {
            return list.clone();
        }
        let changed_at = self.entries.iter().map(|entry| entry.changed_at).max().unwrap_or(0);
        let start = WalkStart { source: self.source, version: self.version, changed_at };
        let list = Arc::new(ViewerList::new(&self.entries, &self.activity_versions, filter, start));
        lists.truncate(MAX_LISTS - 1);
        lists.insert(0, (filter.clone(), list.clone()));
        list
    }
}
