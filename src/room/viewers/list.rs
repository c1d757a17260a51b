//! A room's viewers in their order, and the walk through its pages.
//!
//! A page goes on from a rank, so someone who moves up the list during a walk could slip behind the cursor unlisted.
//! Such a person is also listed at the rank that they would have had without the move.

use super::person;
use crate::{
    model::Entry,
    protocol::{
        Cached, ConnId, Filter, Limit, Page, PageCursor, Rank, RoomId, UserId, Viewer, ViewerCursor, Viewers, WalkStart,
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
    /// One of their entries changed at this time, and may have only then begun to pass the filter.
    ChangedEntry { at: u64 },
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
        let entries = person::matching_entries(entries, filter);
        for entries in
            entries.chunk_by(|a, b| a.user == b.user).filter(|entries| person::has_status(entries, &filter.status))
        {
            let viewer = person::viewer(entries);
            let rank_without_activity = |since| Rank { no_activity: true, since, user: viewer.user_id.clone() };
            if let Some(&version) = entries.iter().filter_map(|entry| activity_versions.get(&entry.id)).min() {
                former_ranks.push((rank_without_activity(viewer.since.0), Move::BeganActivity { version }));
            }
            if entries.len() > 1 && (filter.viewing.is_some() || filter.activity.is_some()) {
                let newest_since = entries.iter().fold(0, |since, entry| entry.since.max(since));
                let at = entries.iter().fold(0, |at, entry| entry.changed_at.max(at));
                former_ranks.push((rank_without_activity(newest_since), Move::ChangedEntry { at }));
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

        let Page { items: viewers, next } = match query.after {
            None => {
                let included = (0..self.count()).filter(is_included).map(|index| &self.viewers[index]);
                Page::first(included, |viewer| (viewer.rank(), self.start), query.limit.0)
            }
            Some(PageCursor((after, start))) => {
                let rest = self.ranked_after(after, *start).filter(|(_, index)| is_included(index));
                let Page { items, next } = Page::first(rest, |(rank, _)| (rank.clone(), *start), query.limit.0);
                let indexes = items.into_iter().map(|(_, index)| index).sorted_unstable().dedup();
                Page { items: indexes.map(|index| &self.viewers[index]).collect(), next }
            }
        };
        Viewers { room, count, more: count - viewers.len(), viewers, next }
    }

    /// Who is left for a walk that has reached `after`, in order, each with the rank at which they are listed.
    fn ranked_after(&self, after: &Rank, start: WalkStart) -> impl Iterator<Item = (Rank, usize)> {
        let first = self.viewers.partition_point(|_, viewer| viewer.rank() <= *after);
        let ahead = (first..self.count()).map(|index| (self.viewers[index].rank(), index));
        let slipped_behind = self.former_ranks[self.former_ranks.partition_point(|(rank, _)| rank <= after)..]
            .iter()
            .filter(move |(_, cause)| self.happened_since(*cause, start))
            .filter_map(|(rank, _)| Some((rank.clone(), self.viewers.get_index_of(&rank.user)?)))
            .filter(move |(_, index)| *index < first);
        ahead.merge(slipped_behind)
    }

    fn happened_since(&self, cause: Move, start: WalkStart) -> bool {
        match cause {
            // Versions from another source cannot be compared, and a repeat is better than a miss.
            Move::BeganActivity { version } => start.source != self.start.source || version > start.version,
            Move::ChangedEntry { at } => at > start.changed_at,
        }
    }
}
