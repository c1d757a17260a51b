//! A room that is too big to show whole: the summary that stands for it, and when its samples are next looked at.

use crate::{
    protocol::{Cached, Filter, Group, Summary, Viewer},
    room::{RosterSnapshot, Settings, roster::Roster},
};
use std::{
    cmp::Reverse,
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

const TOP_VIEWERS: usize = 8;
const GROUPS: usize = 50;

/// The part of a crowd's summary that is the same for all members.
#[derive(Debug, PartialEq)]
pub struct CrowdSummary {
    count: usize,
    top: Cached<Vec<Viewer>>,
    groups: Cached<Vec<Group>>,
}

impl CrowdSummary {
    fn of(snapshot: &RosterSnapshot) -> Self {
        let list = snapshot.list(&Filter::default());
        let mut counts = BTreeMap::<_, usize>::new();
        for viewer in list.iter() {
            *counts.entry((&viewer.viewing, &viewer.activity)).or_default() += 1;
        }
        let mut counts: Vec<_> = counts.into_iter().collect();
        counts.sort_by_key(|(_, count)| Reverse(*count));
        let groups = counts.into_iter().take(GROUPS).map(|((viewing, activity), count)| Group {
            viewing: viewing.clone(),
            activity: activity.clone(),
            count,
        });
        let top: Vec<_> = list.iter().take(TOP_VIEWERS).map(|viewer| Viewer::clone(viewer)).collect();
        Self { count: list.count(), top: top.into(), groups: groups.collect::<Vec<_>>().into() }
    }

    pub fn for_member(&self, cursors_more: usize) -> Summary<'_> {
        let more = self.count - self.top.len();
        Summary { count: self.count, top: &self.top, more, groups: &self.groups, cursors_more }
    }
}

pub struct Crowd {
    summary: Arc<CrowdSummary>,
    /// The roster's version when the summary last changed.
    summary_version: u64,
    /// The roster's version when the summary was last compared with it.
    checked_version: u64,
    /// Samples go on changing for a while after the last movement, as their holders come to rest.
    resample_until: Instant,
    next_sample: Option<Instant>,
}

impl Crowd {
    pub fn new(roster: &mut Roster, now: Instant) -> Self {
        Self {
            summary: CrowdSummary::of(&roster.snapshot()).into(),
            summary_version: roster.version(),
            checked_version: roster.version(),
            resample_until: now,
            next_sample: None,
        }
    }

    pub fn summary(&self) -> &Arc<CrowdSummary> {
        &self.summary
    }

    pub fn summary_version(&self) -> u64 {
        self.summary_version
    }

    /// When samples need another look, even if nothing changes.
    pub fn next_sample(&self) -> Option<Instant> {
        self.next_sample
    }

    /// Brings the crowd up to date before a frame. `changed` says whether anything has happened since the last one.
    pub fn refresh(&mut self, roster: &mut Roster, changed: bool, settings: &Settings, tick: Duration, now: Instant) {
        if self.checked_version != roster.version() {
            self.checked_version = roster.version();
            let summary = CrowdSummary::of(&roster.snapshot());
            if summary != *self.summary {
                self.summary = summary.into();
                self.summary_version = roster.version();
            }
        }
        if changed {
            self.resample_until = now + settings.sample_hold + settings.sample_age;
        }
        self.next_sample = (now < self.resample_until).then(|| now + tick);
    }
}
