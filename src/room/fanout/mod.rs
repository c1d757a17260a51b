//! Gathers what happens in a room into one frame a tick for each member. In a crowd, each sees only a sample.

mod candidates;
mod crowd;
mod flush;
mod pace;
mod planner;
mod sampler;

pub use flush::{Flush, Frame, PersonalFrame, Snapshot};
pub use pace::Tiers;
pub use sampler::Sample;

use super::{
    MemberKey, Settings,
    budget::{EventBudget, EventQueue},
    local::Members,
    roster::{Demand, EntryKey, Roster},
};
use crate::protocol::{Refusal, Relayed};
use crowd::Crowd;
use pace::Pace;
use planner::Planner;
use sampler::Sampler;
use std::{
    sync::Arc,
    time::{Duration, Instant},
};

pub struct Fanout {
    settings: Arc<Settings>,
    pace: Pace,
    crowd: Option<Box<Crowd>>,
    events: EventQueue,
    /// Made at the first event.
    event_budget: Option<Box<EventBudget>>,
    /// The need for a frame that does not come from the roster.
    demand: Option<Demand>,
}

impl Fanout {
    pub fn new(settings: Arc<Settings>) -> Self {
        Self {
            pace: Pace::new(settings.tiers),
            settings,
            crowd: None,
            events: EventQueue::default(),
            event_budget: None,
            demand: None,
        }
    }

    pub fn tier(&self) -> usize {
        self.pace.tier()
    }

    pub fn tick(&self) -> Duration {
        self.pace.tick()
    }

    pub fn is_crowd(&self) -> bool {
        self.crowd.is_some()
    }

    pub fn has_lone_mover(&self, roster: &Roster) -> bool {
        self.pace.has_lone_mover(self.demand(roster))
    }

    pub fn request_frame(&mut self, now: Instant) {
        self.add_demand(None, now);
    }

    pub fn spend_event_budget(&mut self, event: &Relayed, now: Instant) -> Result<(), Refusal> {
        self.event_budget.get_or_insert_default().spend(event, &self.settings, self.pace.tick(), now)
    }

    pub fn queue_event(&mut self, event: Relayed, sender: Option<EntryKey>, now: Instant) {
        self.events.push(event, &self.settings);
        self.add_demand(sender, now);
    }

    pub fn due(&self, roster: &Roster) -> Option<Instant> {
        let demand = self.demand(roster);
        let wanted_from = demand.map(|demand| demand.since).or_else(|| self.crowd.as_ref()?.next_sample())?;
        Some(self.pace.allowed_from(wanted_from, demand))
    }

    pub fn flush(
        &mut self,
        roster: &mut Roster,
        members: &mut Members,
        degraded: bool,
        is_blocked: impl Fn(MemberKey) -> bool,
        now: Instant,
    ) -> Flush {
        let due = self.due(roster).unwrap_or(now);
        let demand = self.demand(roster);
        self.follow_size(roster, members, demand.is_some(), now);

        let mut flush = Flush { events: self.events.take(), ..Flush::default() };
        if members.any_done_waiting() {
            self.plan(&mut flush, roster, members, degraded, is_blocked, now);
            // Looking at samples and finding nothing to say must not delay the next real frame.
            if demand.is_some() || !flush.frames.is_empty() {
                self.pace.frame_sent(demand, due, now);
                flush.lag = Some(now - due);
            }
        }
        self.demand = None;
        roster.flushed();
        flush
    }

    /// Sets the tick, and starts, refreshes or ends the crowd.
    fn follow_size(&mut self, roster: &mut Roster, members: &mut Members, changed: bool, now: Instant) {
        self.pace.resize(roster.size());
        let is_crowd = self.pace.tier() > 0 && !members.is_empty();
        if is_crowd != self.is_crowd() {
            self.crowd = is_crowd.then(|| Crowd::new(roster, now).into());
            members.iter_mut().for_each(|(_, member)| member.fall_behind());
        }
        if let Some(crowd) = &mut self.crowd {
            crowd.refresh(roster, changed, &self.settings, self.pace.tick(), now);
        }
    }

    fn plan(
        &self,
        flush: &mut Flush,
        roster: &Roster,
        members: &mut Members,
        degraded: bool,
        is_blocked: impl Fn(MemberKey) -> bool,
        now: Instant,
    ) {
        let crowd = self.crowd.as_deref();
        let tick = self.tick();
        flush.changes = roster.changed().keys().iter().map(|&key| roster[key].change(crowd.is_some())).collect();
        flush.summary = crowd.map(|crowd| crowd.summary().clone());
        flush.frames.reserve(members.len());

        let sampler = crowd.map(|crowd| Sampler::new(roster, crowd.summary_version(), &self.settings, tick, now));
        let planner = Planner::new(roster, &flush.changes, &flush.events, sampler, tick, degraded);
        for (key, member) in members.iter_mut() {
            let Some(own) = member.entry().filter(|_| !member.is_waiting()) else { continue };
            if is_blocked(key) {
                member.fall_behind();
                flush.skipped += 1;
            } else if let Some(frame) = planner.frame(member, own) {
                flush.frames.push((key, frame));
            }
        }
    }

    fn demand(&self, roster: &Roster) -> Option<Demand> {
        Demand::merge(roster.changed().demand(), self.demand)
    }

    fn add_demand(&mut self, sole_cause: Option<EntryKey>, now: Instant) {
        self.demand = Demand::merge(self.demand, Some(Demand { since: now, sole_cause }));
    }
}
