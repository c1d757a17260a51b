//! Groups one user's tabs into a viewer.

use crate::{
    model::Entry,
    protocol::{Filter, Profile, Status, Timestamp, Viewer},
};
use std::{cmp::Reverse, sync::Arc};

/// The entries that pass the filter's `viewing` and `activity`, sorted by user and then best first.
pub fn matching_tabs<'a>(entries: &'a [Arc<Entry>], filter: &Filter) -> Vec<&'a Entry> {
    let matches = |entry: &&Entry| {
        (filter.viewing.is_none() || filter.viewing == entry.state.viewing)
            && (filter.activity.is_none() || filter.activity == entry.state.activity)
    };
    let mut tabs: Vec<&Entry> = entries.iter().map(|entry| &**entry).filter(matches).collect();
    tabs.sort_unstable_by_key(|&tab| (&tab.user, tab.status(), Reverse(tab.changed_at), tab.id));
    tabs
}

/// A reconnecting tab counts as what it was before, so that a deploy changes no count.
pub fn has_status(tabs: &[&Entry], wanted: &[Status]) -> bool {
    wanted.is_empty()
        || tabs.iter().map(|tab| tab.state.status).min().is_some_and(|status| wanted.contains(&status))
        || (tabs[0].reconnecting && wanted.contains(&Status::Reconnecting))
}

/// `tabs` are one user's, best first, and at least one.
pub fn viewer(tabs: &[&Entry]) -> Viewer {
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
