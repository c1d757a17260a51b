//! Each member's sample of a crowd, and how it changes from one frame to the next.

use super::candidates::{Candidate, Candidates, Viewpoint};
use crate::{
    protocol::{Role, Text},
    room::{
        Settings,
        roster::{EntryKey, Roster, TrackedEntry},
    },
};
use std::{
    cmp::Reverse,
    collections::HashMap,
    time::{Duration, Instant},
};

/// What one member has been told of the crowd.
#[derive(Default)]
pub struct Sample {
    /// Sorted.
    entries: Vec<EntryKey>,
    /// Those of them who hold one of the limited places, rather than presenting or being followed.
    holders: Vec<EntryKey>,
    taken_at: Option<Instant>,
    summary_version: u64,
    cursors_more: usize,
}

impl Sample {
    pub fn entries(&self) -> &[EntryKey] {
        &self.entries
    }

    pub fn cursors_more(&self) -> usize {
        self.cursors_more
    }

    pub fn retain(&mut self, keep: impl Fn(EntryKey) -> bool) {
        self.entries.retain(|key| keep(*key));
        self.holders.retain(|key| keep(*key));
    }
}

/// How a new sample differs from the old one.
pub struct Resampled {
    pub removed: Vec<EntryKey>,
    pub added: Vec<EntryKey>,
    pub summary_changed: bool,
}

/// The crowd at one flush, ready to be sampled for each member in turn.
pub struct Sampler<'a> {
    roster: &'a Roster,
    candidates: Candidates,
    presenters: Vec<EntryKey>,
    /// A number for each `viewing`, which is quicker to compare.
    sections: HashMap<&'a Text, u32>,
    summary_version: u64,
    /// A sample this old would be too old by the next frame.
    max_age: Duration,
    now: Instant,
}

impl<'a> Sampler<'a> {
    pub fn new(roster: &'a Roster, summary_version: u64, settings: &Settings, tick: Duration, now: Instant) -> Self {
        let mut presenters = Vec::new();
        let mut active = Vec::new();
        for (key, tracked) in roster.present() {
            if tracked.entry().role == Role::Presenter {
                presenters.push(key);
            } else if has_something_to_show(tracked) {
                active.push((key, tracked));
            }
        }
        active.sort_unstable_by_key(|(key, tracked)| (Reverse(tracked.last_active().sequence), *key));

        let mut sections = HashMap::new();
        let candidate = |(key, tracked): (EntryKey, &'a TrackedEntry)| {
            let unused = sections.len() as u32;
            let viewing = tracked.entry().state.viewing.as_ref();
            let viewing = viewing.map(|viewing| *sections.entry(viewing).or_insert(unused));
            let still = tracked.last_active().at + settings.sample_hold <= now;
            Candidate { key, cursor: tracked.cursor(), viewing, still }
        };
        let candidates = Candidates::new(active.into_iter().map(candidate).collect(), settings.sample);
        let max_age = settings.sample_age.saturating_sub(tick * 5 / 4);
        Self { roster, candidates, presenters, sections, summary_version, max_age, now }
    }

    pub fn is_due(&self, sample: &Sample) -> bool {
        sample.taken_at.is_none_or(|taken_at| taken_at + self.max_age <= self.now)
    }

    /// Takes a new sample for the member whose entry is `own`.
    pub fn resample(&self, own: EntryKey, sample: &mut Sample) -> Resampled {
        let followed = self.followed_by(own).unwrap_or(own);
        let viewing = self.roster[own].entry().state.viewing.as_ref();
        let (holders, cursors_more) = self.candidates.choose(&Viewpoint {
            viewport: self.roster[own].motion().viewport,
            viewing: viewing.map(|viewing| self.sections.get(viewing).copied().unwrap_or(u32::MAX)),
            exempt: [own, followed],
            holders: &sample.holders,
        });
        let always_seen = self.presenters.iter().chain([&followed]).filter(|&&key| key != own);
        let mut entries: Vec<_> = holders.iter().chain(always_seen).copied().collect();
        entries.sort_unstable();
        entries.dedup();

        // The count is approximate, so that panning does not bring a whole summary with every sample.
        let count_changed = sample.cursors_more.abs_diff(cursors_more) > sample.cursors_more.max(cursors_more) / 8;
        let summary_changed = count_changed || sample.summary_version != self.summary_version;
        if summary_changed {
            sample.summary_version = self.summary_version;
            sample.cursors_more = cursors_more;
        }
        let resampled = Resampled {
            removed: difference(&sample.entries, &entries),
            added: difference(&entries, &sample.entries),
            summary_changed,
        };
        sample.entries = entries;
        sample.holders = holders;
        sample.taken_at = Some(self.now);
        resampled
    }

    fn followed_by(&self, own: EntryKey) -> Option<EntryKey> {
        let id = self.roster[own].entry().state.following.as_ref()?.as_str().parse().ok()?;
        self.roster.find(id).filter(|&key| self.roster[key].is_present())
    }
}

fn has_something_to_show(tracked: &TrackedEntry) -> bool {
    let motion = tracked.motion();
    tracked.cursor().is_some()
        || motion.selection.is_some()
        || motion.data.is_some()
        || tracked.entry().state.activity.is_some()
}

/// Those of `keys` that are not in `others`. Both are sorted.
fn difference(keys: &[EntryKey], others: &[EntryKey]) -> Vec<EntryKey> {
    if keys == others {
        return Vec::new();
    }
    keys.iter().copied().filter(|key| others.binary_search(key).is_err()).collect()
}
