//! How many bytes of events a room relays in a tick.

use super::Settings;
use crate::protocol::{Code, Refusal, Relayed};
use std::time::{Duration, Instant};

/// Even an empty event costs its envelope.
const LEAST_BYTES: usize = 32;

/// Events that wait to be sent or published may take this many budgets. More are dropped.
const MAX_QUEUED_BUDGETS: usize = 64;

fn cost(event: &Relayed) -> usize {
    event.bytes().max(LEAST_BYTES)
}

/// What one kind of sender has spent in one room. Guests, users and backends each have their own.
#[derive(Default)]
pub struct EventBudget {
    renews_at: Option<Instant>,
    spent: usize,
}

impl EventBudget {
    pub fn spend(&mut self, event: &Relayed, settings: &Settings, tick: Duration, now: Instant) -> Result<(), Refusal> {
        let Settings { max_entry_bytes: each, max_tick_event_bytes: all, .. } = *settings;
        if event.bytes() > each {
            return Err(Refusal::field(Code::TooLarge, "data", format_args!("takes the event past {each} bytes")));
        }
        if self.renews_at.is_none_or(|renews_at| renews_at <= now) {
            *self = Self { renews_at: Some(now + tick), spent: 0 };
        }
        if self.spent + cost(event) > all {
            return Err(Refusal::new(Code::RateLimited, format_args!("the room relays {all} bytes of events a tick")));
        }
        self.spent += cost(event);
        Ok(())
    }
}

/// Events that wait, up to a bound. Guests may fill only half of it.
#[derive(Default)]
pub struct EventQueue {
    events: Vec<Relayed>,
    bytes: usize,
}

impl EventQueue {
    pub fn push(&mut self, event: Relayed, settings: &Settings) {
        let by_guest = event.user_id.as_ref().is_some_and(|user| user.is_guest());
        let budgets = if by_guest { MAX_QUEUED_BUDGETS / 2 } else { MAX_QUEUED_BUDGETS };
        if self.bytes < settings.max_tick_event_bytes * budgets {
            self.bytes += cost(&event);
            self.events.push(event);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.events.is_empty()
    }

    pub fn take(&mut self) -> Vec<Relayed> {
        std::mem::take(self).events
    }
}
