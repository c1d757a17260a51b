//! How many bytes of events a room relays in a tick, and how its senders share them.

use super::Settings;
use crate::protocol::{Code, Refusal, Relayed, UserId};
use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

/// Even an empty event costs its envelope.
const LEAST_BYTES: usize = 32;

/// Events that wait to be sent or published may take this many budgets. More are dropped.
const MAX_QUEUED_BUDGETS: usize = 64;

fn cost(event: &Relayed) -> usize {
    event.bytes().max(LEAST_BYTES)
}

/// A sender who stays within this fraction of the budget may overdraw it, so that no flood costs them an event.
const LIGHT_USE: usize = 16;

/// How long senders are held to equal shares, after one has found that the others had used up the budget.
const SHARING: Duration = Duration::from_secs(10);

/// Whose share an event counts against.
#[derive(PartialEq, Eq, Hash)]
enum Sender {
    Backend,
    /// All of them together, since anyone can be a new guest at any time.
    Guests,
    User(UserId),
}

impl Sender {
    fn of(event: &Relayed) -> Self {
        match &event.user_id {
            None => Self::Backend,
            Some(user) if user.is_guest() => Self::Guests,
            Some(user) => Self::User(user.clone()),
        }
    }
}

/// One sender may use the whole budget while nobody else wants it. A share is the size of the largest event.
#[derive(Default)]
pub struct EventBudget {
    renews_at: Option<Instant>,
    spent: usize,
    by_sender: HashMap<Sender, usize>,
    shared_until: Option<Instant>,
}

impl EventBudget {
    pub fn spend(&mut self, event: &Relayed, settings: &Settings, tick: Duration, now: Instant) -> Result<(), Refusal> {
        let Settings { max_entry_bytes: share, max_tick_event_bytes: budget, .. } = *settings;
        if event.bytes() > share {
            return Err(Refusal::field(Code::TooLarge, "data", format_args!("takes the event past {share} bytes")));
        }
        if self.renews_at.is_none_or(|renews_at| renews_at <= now) {
            self.renews_at = Some(now + tick);
            self.spent = 0;
            self.by_sender.clear();
        }
        let sender = Sender::of(event);
        let own = self.by_sender.get(&sender).unwrap_or(&0) + cost(event);
        let total = self.spent + cost(event);
        if total > budget && own <= share {
            self.shared_until = Some(now + SHARING);
        }
        let limit = if own <= budget / LIGHT_USE { 2 * budget } else { budget };
        if total > limit || (own > share && self.shared_until.is_some_and(|until| now < until)) {
            let message = format_args!("the room's senders share {budget} bytes of events a tick");
            return Err(Refusal::new(Code::RateLimited, message));
        }
        self.spent = total;
        self.by_sender.insert(sender, own);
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
