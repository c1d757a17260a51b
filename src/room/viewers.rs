//! From connections to people. REST, watchers, rosters and summaries all get their lists here.

use super::Entry;
use crate::protocol::{
    Filter, Limit, Listed, PageCursor, Profile, Rank, RoomId, Status, Timestamp, UserId, Viewer, Viewers,
};
use indexmap::IndexMap;
use parking_lot::Mutex;
use std::{cmp::Reverse, sync::Arc};

/// Lists are kept for this many filters at once.
const MAX_LISTS: usize = 8;

/// A room's viewers in their order.
pub type List = IndexMap<UserId, Listed>;

/// A room's entries at one moment. Those who ask it the same question share the work.
#[derive(Debug, Default)]
pub struct RosterSnapshot {
    entries: Vec<Arc<Entry>>,
    lists: Mutex<Vec<(Filter, Arc<List>)>>,
}

/// Which part of a list is wanted.
#[derive(Clone, Copy)]
pub struct Query<'a> {
    pub exclude: [Option<&'a UserId>; 2],
    pub after: Option<&'a Rank>,
    pub limit: Limit,
}

impl RosterSnapshot {
    pub fn new(entries: Vec<Arc<Entry>>) -> Arc<Self> {
        Arc::new(Self { entries, lists: Mutex::default() })
    }

    pub fn entries(&self) -> &[Arc<Entry>] {
        &self.entries
    }

    pub fn list(&self, filter: &Filter) -> Arc<List> {
        let mut lists = self.lists.lock();
        if let Some((_, list)) = lists.iter().find(|(known, _)| known == filter) {
            return list.clone();
        }
        let list = Arc::new(group(&self.entries, filter));
        lists.truncate(MAX_LISTS - 1);
        lists.insert(0, (filter.clone(), list.clone()));
        list
    }
}

impl Query<'_> {
    pub fn page<'a>(&self, room: &'a RoomId, list: &'a List) -> Viewers<'a> {
        let [first, second] = self.exclude.map(|user| list.get_index_of(user?));
        let count = list.len() - usize::from(first.is_some()) - usize::from(second.is_some() && second != first);
        let start = self.after.map_or(0, |after| list.partition_point(|_, listed| listed.viewer.rank() <= after.0));
        let mut rest = (start..list.len()).filter(|&at| ![first, second].contains(&Some(at))).map(|at| &list[at]);
        let viewers: Vec<_> = rest.by_ref().take(self.limit.0).collect();
        let next = viewers.last().filter(|_| rest.next().is_some()).map(|last| PageCursor(last.viewer.rank()));
        Viewers { room, count, more: count - viewers.len(), viewers, next }
    }
}

fn group(entries: &[Arc<Entry>], filter: &Filter) -> List {
    let matches = |entry: &&Entry| {
        (filter.viewing.is_none() || filter.viewing == entry.state.viewing)
            && (filter.activity.is_none() || filter.activity == entry.state.activity)
    };
    let mut entries: Vec<&Entry> = entries.iter().map(|entry| &**entry).filter(matches).collect();
    entries.sort_unstable_by_key(|&entry| (&entry.user, entry.status(), Reverse(entry.changed_at), entry.id));
    let people = entries.chunk_by(|a, b| a.user == b.user).filter(|tabs| has_status(tabs, &filter.status));
    let mut viewers: Vec<Viewer> = people.map(person).collect();
    viewers.sort_by_cached_key(Viewer::rank);
    viewers.into_iter().map(|viewer| (viewer.user_id.clone(), viewer.into())).collect()
}

/// A reconnecting connection counts as what it was before, so that a deploy changes no count.
fn has_status(tabs: &[&Entry], wanted: &[Status]) -> bool {
    wanted.is_empty()
        || tabs.iter().map(|tab| tab.state.status).min().is_some_and(|status| wanted.contains(&status))
        || (tabs[0].reconnecting && wanted.contains(&Status::Reconnecting))
}

/// One user's connections, best first.
fn person(tabs: &[&Entry]) -> Viewer {
    let best = tabs[0];
    let profile = tabs.iter().fold(Profile::default(), |profile, tab| profile.or(&tab.profile));
    Viewer {
        user_id: best.user.clone(),
        id: best.id,
        name: profile.name.clone().unwrap_or_else(|| profile.name(&best.user).into()),
        color: profile.color(&best.user).into(),
        avatar: profile.avatar,
        info: profile.info,
        status: best.status(),
        viewing: best.state.viewing.clone(),
        activity: tabs.iter().find_map(|tab| tab.state.activity.clone()),
        connections: tabs.len(),
        since: Timestamp(tabs.iter().map(|tab| tab.since).min().unwrap_or(best.since)),
    }
}
