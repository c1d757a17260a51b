//! How many bytes of events a room still relays in this tick.

use super::Settings;
use crate::protocol::{Code, Refusal, Relayed};
use std::time::{Duration, Instant};

/// Even an empty event costs its envelope.
const LEAST_BYTES: usize = 32;

#[derive(Default)]
pub struct Budget {
    renews_at: Option<Instant>,
    spent: usize,
}

impl Budget {
    pub(super) fn cost(event: &Relayed) -> usize {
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
