//! Groups one user's entries into a viewer.

use crate::{
    model::Entry,
    protocol::{Filter, Profile, Status, Timestamp, Viewer},
};
use std::{cmp::Reverse, sync::Arc};

/// The entries that pass the filter's `viewing` and `activity`, sorted by user and then best first.
pub fn matching_entries<'a>(entries: &'a [Arc<Entry>], filter: &Filter) -> Vec<&'a Entry> {
    let matches = |entry: &&Entry| {
        (filter.viewing.is_none() || filter.viewing == entry.state.viewing)
            && (filter.activity.is_none() || filter.activity == entry.state.activity)
    };
    let mut entries: Vec<&Entry> = entries.iter().map(|entry| &**entry).filter(matches).collect();
    entries.sort_unstable_by_key(|&entry| (&entry.user, entry.status(), Reverse(entry.changed_at), entry.id));
    entries
}

/// A reconnecting entry counts as what it was before, so that a deploy changes no count.
pub fn has_status(entries: &[&Entry], wanted: &[Status]) -> bool {
    wanted.is_empty()
        || entries.iter().map(|entry| entry.state.status).min().is_some_and(|status| wanted.contains(&status))
        || (entries[0].reconnecting && wanted.contains(&Status::Reconnecting))
}

/// `entries` are one user's, best first, and at least one.
pub fn viewer(entries: &[&Entry]) -> Viewer {
    let best = entries[0];
    let profile = entries.iter().fold(Profile::default(), |profile, entry| profile.or(&entry.profile));
    Viewer {
        user_id: best.user.clone(),
        id: best.id,
        name: profile.name.clone().unwrap_or_else(|| profile.name(&best.user).into()),
        color: profile.color(&best.user).into(),
        avatar: profile.avatar,
        info: profile.info,
        status: best.status(),
        viewing: best.state.viewing.clone(),
        activity: entries.iter().find_map(|entry| entry.state.activity.clone()),
        connections: entries.len(),
        since: Timestamp(entries.iter().map(|entry| entry.since).min().unwrap_or(best.since)),
    }
}
