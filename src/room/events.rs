//! Events, and how many bytes of them a room relays in a tick.

use super::{MemberKey, PeerKey, Room, Settings};
use crate::protocol::{Code, Event, Refusal, Relayed, Role};
use std::time::{Duration, Instant};

/// Even an empty event costs its envelope.
const LEAST_BYTES: usize = 32;

/// Events pending from all gateways together may take this many gateways' budgets. More are dropped.
const EVENT_BACKLOG: usize = 64;

#[derive(Default)]
pub struct Budget {
    renews_at: Option<Instant>,
    spent: usize,
}

impl Budget {
    fn cost(event: &Relayed) -> usize {
        event.bytes().max(LEAST_BYTES)
    }

    pub fn spend(&mut self, event: &Relayed, settings: &Settings, tick: Duration, now: Instant) -> Result<(), Refusal> {
        let Settings { max_entry_bytes: each, max_tick_event_bytes: all, .. } = *settings;
        if event.bytes() > each {
            return Err(Refusal::field(Code::TooLarge, "data", format_args!("takes the event past {each} bytes")));
        }
        if self.renews_at.is_none_or(|renews_at| renews_at <= now) {
            *self = Self { renews_at: Some(now + tick), spent: 0 };
        }
        if self.spent + Self::cost(event) > all {
            return Err(Refusal::new(Code::RateLimited, format_args!("the room relays {all} bytes of events a tick")));
        }
        self.spent += Self::cost(event);
        Ok(())
    }
}

impl Room {
    pub fn relay(&mut self, member: MemberKey, event: Event, now: Instant) -> Result<(), Refusal> {
        let Some(key) = self.heard_from(member, now) else { return Ok(()) };
        let entry = &self.peers[key].entry;
        if entry.role < Role::Editor {
            return Err(Refusal::new(Code::Forbidden, "events need the editor role"));
        }
        let event =
            Relayed { by: Some(entry.id), user_id: Some(entry.user.clone()), name: event.name, data: event.data };
        self.spend(&event, now)?;
        self.publish_event(&event, now);
        self.queue_event(event, Some(key), now);
        Ok(())
    }

    /// Counts an event against what this gateway may relay to the room in one tick.
    pub fn spend(&mut self, event: &Relayed, now: Instant) -> Result<(), Refusal> {
        self.event_budget.spend(event, &self.settings, self.pace.tick(), now)
    }

    pub(super) fn queue_event(&mut self, event: Relayed, by: Option<PeerKey>, now: Instant) {
        if self.news.event_bytes < self.settings.max_tick_event_bytes * EVENT_BACKLOG {
            self.news.event_bytes += Budget::cost(&event);
            self.news.events.push(event);
            self.pace.want_frame(by, now);
        }
    }
}
