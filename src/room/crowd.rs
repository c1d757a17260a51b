//! A room too big to show whole: each member gets a sample of it and a summary.

use super::{
    PeerKey, Room, RosterSnapshot, Settings,
    peer::Peer,
    sample::{Candidate, Interest, Sampler},
};
use crate::protocol::{ConnId, Filter, Group, Role, Summary, Text};
use serde_json::value::{RawValue, to_raw_value};
use slab::Slab;
use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
    time::{Duration, Instant},
};

const FACES: usize = 8;
const GROUPS: usize = 50;

/// What one member has been told of the crowd.
#[derive(Default)]
pub(super) struct View {
    /// Sorted.
    pub sample: Vec<PeerKey>,
    /// Those of the sample who hold one of its places, rather than presenting or being followed.
    placed: Vec<PeerKey>,
    sampled_at: Option<Instant>,
    /// The summary's edition, and its `cursorsMore`.
    summary: (u64, usize),
}

impl View {
    pub fn retain(&mut self, keep: impl Fn(PeerKey) -> bool) {
        self.sample.retain(|key| keep(*key));
        self.placed.retain(|key| keep(*key));
    }
}

pub(super) struct Crowd {
    brief: Brief,
    /// The edition of the roster that `brief` was last checked against.
    checked: u64,
    /// The edition of the roster at which `brief` last differed.
    edition: u64,
    /// Samples go on changing for a while after the last movement, as holders turn still.
    restless_until: Instant,
    pub next_look: Option<Instant>,
}

/// The part of the summary that all members share.
struct Brief {
    count: usize,
    top: Box<RawValue>,
    groups: Box<RawValue>,
}

impl Brief {
    fn of(census: &RosterSnapshot) -> Self {
        let list = census.list(&Filter::default());
        let mut groups = BTreeMap::<_, usize>::new();
        for listed in list.values() {
            *groups.entry((listed.viewer.viewing.as_ref(), listed.viewer.activity.as_ref())).or_default() += 1;
        }
        let mut groups: Vec<_> =
            groups.into_iter().map(|((viewing, activity), count)| Group { viewing, activity, count }).collect();
        groups.sort_by_key(|group| Reverse(group.count));
        groups.truncate(GROUPS);
        let top: Vec<_> = list.values().take(FACES).collect();
        Self {
            count: list.len(),
            top: to_raw_value(&top).unwrap_or_default(),
            groups: to_raw_value(&groups).unwrap_or_default(),
        }
    }

    fn parts(&self) -> (usize, &str, &str) {
        (self.count, self.top.get(), self.groups.get())
    }
}

impl Room {
    /// Brings the crowd up to date before a frame. `stirred` says whether anything has changed since the last one.
    pub(super) fn refresh_crowd(&mut self, stirred: bool, now: Instant) {
        let edition = self.edition;
        if self.crowd.as_ref().is_none_or(|crowd| crowd.checked != edition) {
            let brief = Brief::of(&self.census());
            match &mut self.crowd {
                Some(crowd) if crowd.brief.parts() == brief.parts() => crowd.checked = edition,
                _ => {
                    self.crowd =
                        Some(Crowd { brief, checked: edition, edition, restless_until: now, next_look: None }.into())
                }
            }
        }
        let Some(crowd) = &mut self.crowd else { return };
        if stirred {
            crowd.restless_until = now + self.settings.sample_hold + self.settings.sample_age;
        }
        crowd.next_look = (now < crowd.restless_until).then(|| now + self.pace.tick());
    }
}

impl Crowd {
    pub fn summary(&self, view: &View) -> Summary<'_> {
        let Brief { count, top, groups } = &self.brief;
        Summary { count: *count, top, more: count.saturating_sub(FACES), groups, cursors_more: view.summary.1 }
    }
}

/// Chooses samples during one flush.
pub(super) struct Usher<'a> {
    peers: &'a Slab<Peer>,
    by_id: &'a HashMap<ConnId, PeerKey>,
    pub crowd: &'a Crowd,
    sampler: Sampler,
    presenters: Vec<PeerKey>,
    sections: HashMap<&'a Text, u32>,
    /// A sample this old would be too old by the next frame.
    max_age: Duration,
    now: Instant,
}

impl<'a> Usher<'a> {
    pub fn new(
        (peers, by_id): (&'a Slab<Peer>, &'a HashMap<ConnId, PeerKey>),
        crowd: &'a Crowd,
        settings: &Settings,
        tick: Duration,
        now: Instant,
    ) -> Self {
        let (mut presenters, mut active, mut sections) = (Vec::new(), Vec::new(), HashMap::new());
        for (key, peer) in peers.iter().filter(|(_, peer)| peer.is_present()) {
            let busy = peer.motion.selection.is_some() || peer.motion.data.is_some();
            if peer.entry.role == Role::Presenter {
                presenters.push(key);
            } else if peer.cursor().is_some() || busy || peer.entry.state.activity.is_some() {
                active.push((key, peer));
            }
        }
        active.sort_unstable_by_key(|(key, peer)| (Reverse(peer.stirred.0), *key));
        let candidate = |(key, peer): (PeerKey, &'a Peer)| {
            let fresh = sections.len() as u32;
            let viewing = peer.entry.state.viewing.as_ref().map(|viewing| *sections.entry(viewing).or_insert(fresh));
            Candidate { key, cursor: peer.cursor(), viewing, still: peer.stirred.1 + settings.sample_hold <= now }
        };
        let sampler = Sampler::new(active.into_iter().map(candidate).collect(), settings.sample);
        let max_age = settings.sample_age.saturating_sub(tick * 5 / 4);
        Self { peers, by_id, crowd, sampler, presenters, sections, max_age, now }
    }

    pub fn is_due(&self, view: &View) -> bool {
        view.sampled_at.is_none_or(|sampled_at| sampled_at + self.max_age <= self.now)
    }

    /// Gives the member with the entry `own` a new sample. Returns the old one, and whether its summary has changed.
    pub fn resample(&self, own: PeerKey, view: &mut View) -> (Vec<PeerKey>, bool) {
        let Peer { entry, motion, .. } = &self.peers[own];
        let followed =
            entry.state.following.as_ref().and_then(|id| self.by_id.get(&id.as_str().parse().ok()?).copied());
        let followed = followed.filter(|&key| self.peers[key].is_present()).unwrap_or(own);
        let viewing =
            entry.state.viewing.as_ref().map(|viewing| self.sections.get(viewing).copied().unwrap_or(u32::MAX));
        let interest = Interest { viewport: motion.viewport, viewing, exempt: [own, followed], held: &view.placed };

        let mut placed = Vec::with_capacity(view.placed.len());
        let more = self.sampler.choose(&interest, &mut placed);
        let pinned = self.presenters.iter().chain([&followed]).filter(|&&key| key != own);
        let mut sample: Vec<_> = placed.iter().chain(pinned).copied().collect();
        view.placed = placed;
        sample.sort_unstable();
        sample.dedup();

        // The count is approximate, so that panning does not bring a whole summary with every sample.
        let (edition, told) = view.summary;
        let differs = edition != self.crowd.edition || told.abs_diff(more) > told.max(more) / 8;
        if differs {
            view.summary = (self.crowd.edition, more);
        }
        view.sampled_at = Some(self.now);
        (std::mem::replace(&mut view.sample, sample), differs)
    }
}
