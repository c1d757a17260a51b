//! Decides what goes into each member's frame, during one flush.

use super::{
    Frame, PersonalFrame, Sample, Snapshot,
    sampler::{Resampled, Sampler},
};
use crate::{
    protocol::{Fields, Relayed},
    room::{
        EntryChange,
        local::{Member, Preamble, Stage},
        roster::{EntryKey, Roster},
    },
};
use std::time::Duration;

pub struct Planner<'a> {
    roster: &'a Roster,
    changes: &'a [EntryChange],
    events: &'a [Relayed],
    /// In a crowd.
    sampler: Option<Sampler<'a>>,
    tick: Duration,
    degraded: bool,
    anyone_left: bool,
}

impl<'a> Planner<'a> {
    pub fn new(
        roster: &'a Roster,
        changes: &'a [EntryChange],
        events: &'a [Relayed],
        sampler: Option<Sampler<'a>>,
        tick: Duration,
        degraded: bool,
    ) -> Self {
        let anyone_left = changes.iter().any(|change| matches!(change, EntryChange::Left(..)));
        Self { roster, changes, events, sampler, tick, degraded, anyone_left }
    }

    /// The frame for the member whose entry is `own`, if it needs one.
    pub fn frame(&self, member: &mut Member, own: EntryKey) -> Option<Frame> {
        let id = self.roster[own].entry().id;
        let sent_an_event = || self.events.iter().any(|event| event.by == Some(id));
        if self.sampler.is_none() && member.is_up_to_date(self.tick, self.degraded) && !sent_an_event() {
            let only_own_cursor = self.events.is_empty() && self.changes.len() == 1 && self.only_moved_cursor(own);
            return (!only_own_cursor).then_some(Frame::Shared);
        }

        let Preamble { stage, new_tick, degraded } = member.start_frame(self.tick, self.degraded);
        let mut frame = PersonalFrame { new_tick, degraded, ..PersonalFrame::default() };
        // Events from before a client joined are not for it.
        frame.events_except = (stage != Stage::New).then_some(id);
        match (stage, &self.sampler) {
            (Stage::Current, None) => frame.changes = (0..self.changes.len()).collect(),
            (Stage::Current, Some(sampler)) => self.follow_sample(sampler, member.sample_mut(), own, &mut frame),
            _ => frame.snapshot = Some(self.snapshot(member, own)),
        }
        (!frame.is_empty(self.events)).then(|| Frame::Personal(frame.into()))
    }

    /// A client need not be told where its own cursor is, unless that has been cleared.
    fn only_moved_cursor(&self, own: EntryKey) -> bool {
        let change = self.roster.changed().position(own).map(|position| &self.changes[position]);
        matches!(change, Some(EntryChange::Changed(_, fields)) if Fields::CURSOR.contains(*fields))
            && self.roster[own].cursor().is_some()
    }

    fn snapshot(&self, member: &mut Member, own: EntryKey) -> Snapshot {
        member.clear_sample();
        let entries = match &self.sampler {
            Some(sampler) => {
                let sample = member.sample_mut();
                sampler.resample(own, sample);
                sample.entries().iter().chain([&own]).map(|&key| self.roster[key].to_live()).collect()
            }
            None => self.roster.present().map(|(_, tracked)| tracked.to_live()).collect(),
        };
        let entry = self.roster[own].entry();
        Snapshot {
            own: entry.id,
            resume: format!("{}.{}", entry.id, entry.secret.as_deref().unwrap_or_default()),
            entries,
            tick: self.tick,
            cursors_more: self.sampler.as_ref().map(|_| member.sample_mut().cursors_more()),
        }
    }

    /// The changes within the member's sample, and then how the sample itself has changed.
    fn follow_sample(&self, sampler: &Sampler, sample: &mut Sample, own: EntryKey, frame: &mut PersonalFrame) {
        let own_entry = (!self.only_moved_cursor(own)).then_some(&own);
        let visible = own_entry.into_iter().chain(sample.entries());
        frame.changes = visible.filter_map(|&key| self.roster.changed().position(key)).collect();
        if self.anyone_left {
            sample.retain(|key| self.roster[key].left().is_none());
        }
        if sampler.is_due(sample) {
            let Resampled { removed, added, summary_changed } = sampler.resample(own, sample);
            frame.hidden = removed.into_iter().map(|key| self.roster[key].entry().id).collect();
            frame.shown = added.into_iter().map(|key| self.roster[key].to_live()).collect();
            frame.summary = summary_changed.then(|| sample.cursors_more());
        }
    }
}
