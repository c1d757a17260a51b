//! A room's viewers in their order, and the walk through its pages.
//!
//! A page goes on from a rank, so someone who moves up the list during a walk could slip behind the cursor unlisted.
//! Such a person is also listed at the rank that they would have had without the move.

use super::person;
use crate::{
    model::Entry,
    protocol::{
        Cached, ConnId, Filter, Limit, PageCursor, Rank, RoomId, UserId, Viewer, ViewerCursor, Viewers, WalkStart,
    },
};
use indexmap::IndexMap;
use itertools::Itertools;
use std::{collections::BTreeMap, sync::Arc};

#[derive(Debug)]
pub struct ViewerList {
    viewers: IndexMap<UserId, Cached<Viewer>>,
    /// Sorted by rank.
    former_ranks: Vec<(Rank, Move)>,
    /// For a walk that begins with this list.
    start: WalkStart,
}

/// What may have moved a person up the list.
#[derive(Clone, Copy, Debug)]
enum Move {
    /// They have had an activity since this version of the roster.
    BeganActivity { version: u64 },
    /// One of their tabs changed at this time, and may have only then begun to pass the filter.
    ChangedTab { at: u64 },
}

/// Which part of a list is wanted.
#[derive(Clone, Copy)]
pub struct Query<'a> {
    pub exclude: [Option<&'a UserId>; 2],
    pub after: Option<&'a ViewerCursor>,
    pub limit: Limit,
}

impl ViewerList {
    pub(super) fn new(
        entries: &[Arc<Entry>],
        activity_versions: &BTreeMap<ConnId, u64>,
        filter: &Filter,
        start: WalkStart,
    ) -> Self {
        let mut viewers = Vec::new();
        let mut former_ranks = Vec::new();
        let tabs = person::matching_tabs(entries, filter);
        for tabs in tabs.chunk_by(|a, b| a.user == b.user).filter(|tabs| person::has_status(tabs, &filter.status)) {
            let viewer = person::viewer(tabs);
            let rank_without_activity = |since| Rank { no_activity: true, since, user: viewer.user_id.clone() };
            if let Some(&version) = tabs.iter().filter_map(|tab| activity_versions.get(&tab.id)).min() {
                former_ranks.push((rank_without_activity(viewer.since.0), Move::BeganActivity { version }));
            }
            if tabs.len() > 1 && (filter.viewing.is_some() || filter.activity.is_some()) {
                let newest_since = tabs.iter().fold(0, |since, tab| tab.since.max(since));
                let at = tabs.iter().fold(0, |at, tab| tab.changed_at.max(at));
                former_ranks.push((rank_without_activity(newest_since), Move::ChangedTab { at }));
            }
            viewers.push(viewer);
        }
        viewers.sort_by_cached_key(Viewer::rank);
        former_ranks.sort_by(|(a, _), (b, _)| a.cmp(b));
        let viewers = viewers.into_iter().map(|viewer| (viewer.user_id.clone(), viewer.into())).collect();
        Self { viewers, former_ranks, start }
    }

    pub fn count(&self) -> usize {
        self.viewers.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Cached<Viewer>> {
        self.viewers.values()
    }

    pub fn get(&self, user: &UserId) -> Option<&Cached<Viewer>> {
        self.viewers.get(user)
    }

    pub fn page<'a>(&'a self, room: &'a RoomId, query: Query) -> Viewers<'a> {
        let excluded = query.exclude.map(|user| self.viewers.get_index_of(user?));
        let count = self.count() - excluded.iter().flatten().dedup().count();
        let is_included = |index: &usize| !excluded.contains(&Some(*index));

        let (mut indexes, next) = match query.after {
            None => self.first_page((0..self.count()).filter(is_included), query.limit),
            Some(PageCursor((after, start))) => self.later_page(after, *start, is_included, query.limit),
        };
        indexes.sort_unstable();
        indexes.dedup();
        let viewers: Vec<_> = indexes.into_iter().map(|index| &self.viewers[index]).collect();
        Viewers { room, count, more: count - viewers.len(), viewers, next }
    }

    fn first_page(&self, mut rest: impl Iterator<Item = usize>, limit: Limit) -> (Vec<usize>, Option<ViewerCursor>) {
        let page: Vec<_> = rest.by_ref().take(limit.0).collect();
        let last = page.last().filter(|_| rest.next().is_some());
        let next = last.map(|&last| PageCursor((self.viewers[last].rank(), self.start)));
        (page, next)
    }

    fn later_page(
        &self,
        after: &Rank,
        start: WalkStart,
        is_included: impl Fn(&usize) -> bool,
        limit: Limit,
    ) -> (Vec<usize>, Option<ViewerCursor>) {
        let first = self.viewers.partition_point(|_, viewer| viewer.rank() <= *after);
        let ahead = (first..self.count()).map(|index| (self.viewers[index].rank(), index));
        let slipped_behind = self.former_ranks[self.former_ranks.partition_point(|(rank, _)| rank <= after)..]
            .iter()
            .filter(|(_, cause)| self.happened_since(*cause, start))
            .filter_map(|(rank, _)| Some((rank.clone(), self.viewers.get_index_of(&rank.user)?)))
            .filter(|(_, index)| *index < first);

        let mut rest = ahead.merge(slipped_behind).filter(|(_, index)| is_included(index));
        let page: Vec<_> = rest.by_ref().take(limit.0).collect();
        let next = page.last().filter(|_| rest.next().is_some()).map(|(rank, _)| PageCursor((rank.clone(), start)));
        (page.into_iter().map(|(_, index)| index).collect(), next)
    }

    fn happened_since(&self, cause: Move, start: WalkStart) -> bool {
        match cause {
            // Versions from another source cannot be compared, and a repeat is better than a miss.
            Move::BeganActivity { version } => start.source != self.start.source || version > start.version,
            Move::ChangedTab { at } => at > start.changed_at,
        }
    }
}
