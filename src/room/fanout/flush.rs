//! What a room hands back for one tick: what has changed, and which part of that each member must be told.

use super::crowd::CrowdSummary;
use crate::{
    protocol::{ConnId, Relayed},
    room::{EntryChange, LiveEntry, MemberKey},
};
use std::{sync::Arc, time::Duration};

#[derive(Debug, Default)]
pub struct Flush {
    pub changes: Vec<EntryChange>,
    pub events: Vec<Relayed>,
    /// In a crowd.
    pub summary: Option<Arc<CrowdSummary>>,
    pub frames: Vec<(MemberKey, Frame)>,
    /// How many members get no frame because their socket is blocked.
    pub skipped: usize,
    /// How long after it was due this came. `None` if there was nobody to tell.
    pub lag: Option<Duration>,
}

#[derive(Debug)]
pub enum Frame {
    /// Every change and every event, which is the same frame for all who get it.
    Shared,
    Personal(Box<PersonalFrame>),
}

/// A frame for one member. Its parts are sent in this order.
#[derive(Debug, Default)]
pub struct PersonalFrame {
    pub snapshot: Option<Snapshot>,
    pub new_tick: Option<Duration>,
    pub degraded: Option<bool>,
    /// Indexes into [`Flush::changes`].
    pub changes: Vec<usize>,
    /// The member gets the events of everyone but this connection, which is its own. With `None` it gets no events.
    pub events_except: Option<ConnId>,
    /// Entries that leave the member's sample.
    pub hidden: Vec<ConnId>,
    /// Entries that enter it.
    pub shown: Vec<LiveEntry>,
    /// The member gets the summary, with this `cursorsMore`.
    pub summary: Option<usize>,
}

impl PersonalFrame {
    pub(super) fn is_empty(&self, events: &[Relayed]) -> bool {
        self.snapshot.is_none()
            && self.new_tick.is_none()
            && self.degraded.is_none()
            && self.changes.is_empty()
            && events.is_empty()
            && self.hidden.is_empty()
            && self.shown.is_empty()
            && self.summary.is_none()
    }
}

#[derive(Debug)]
pub struct Snapshot {
    pub own: ConnId,
    pub resume: String,
    pub entries: Vec<LiveEntry>,
    pub tick: Duration,
    /// In a crowd.
    pub cursors_more: Option<usize>,
}
