//! One entry of a roster, and how much of it this gateway's clients have been told.

use crate::{
    model::Entry,
    protocol::{ConnId, Fields, Motion, MotionPatch, PeerValues, Point, Reason},
};
use std::{sync::Arc, time::Instant};

/// An entry with its motion, as a client is given it.
#[derive(Clone, Debug)]
pub struct LiveEntry {
    entry: Arc<Entry>,
    motion: Motion,
}

impl LiveEntry {
    pub fn id(&self) -> ConnId {
        self.entry.id
    }

    pub fn values(&self) -> PeerValues<'_> {
        self.entry.values(&self.motion)
    }
}

/// What has happened to one entry since the last frame.
#[derive(Debug)]
pub enum EntryChange {
    Joined(LiveEntry),
    Changed(LiveEntry, Fields),
    Left(ConnId, Reason),
    /// Nothing that a client is told: it came and went between two frames, or it joined a crowd.
    Unseen,
}

/// Whether this gateway's clients have the entry.
#[derive(Clone, Copy, PartialEq)]
enum Visibility {
    /// It is a new entry of this gateway's, which waits for the store.
    Pending,
    /// The next frame says that it has joined.
    Joining,
    Visible,
    /// The next frame says that it has left.
    Leaving(Reason),
    /// It has left before any client had it.
    Withdrawn(Reason),
}

pub struct TrackedEntry {
    entry: Arc<Entry>,
    motion: Motion,
    visibility: Visibility,
    /// The fields that have changed since the last frame.
    changed: Fields,
    /// Motion that may have changed while this gateway was not listening. Clients that have it keep it, so that no
    /// cursor blinks, but it is given to nobody else.
    unverified: Fields,
    last_active: LastActive,
}

/// When an entry's cursor, selection, data or activity last changed.
#[derive(Clone, Copy)]
pub struct LastActive {
    /// Orders changes even within one instant.
    pub sequence: u64,
    pub at: Instant,
}

impl TrackedEntry {
    pub(super) fn new(entry: Arc<Entry>, now: Instant) -> Self {
        Self {
            entry,
            motion: Motion::default(),
            visibility: Visibility::Pending,
            changed: Fields::empty(),
            unverified: Fields::empty(),
            last_active: LastActive { sequence: 0, at: now },
        }
    }

    pub fn entry(&self) -> &Arc<Entry> {
        &self.entry
    }

    pub fn motion(&self) -> &Motion {
        &self.motion
    }

    pub fn cursor(&self) -> Option<Point> {
        self.entry.values(&self.motion).cursor()
    }

    pub fn last_active(&self) -> LastActive {
        self.last_active
    }

    /// Whether clients have it after the next frame.
    pub fn is_present(&self) -> bool {
        matches!(self.visibility, Visibility::Joining | Visibility::Visible)
    }

    pub fn is_pending(&self) -> bool {
        self.visibility == Visibility::Pending
    }

    /// Why it left, if it has. The next frame frees it.
    pub fn left(&self) -> Option<Reason> {
        match self.visibility {
            Visibility::Leaving(reason) | Visibility::Withdrawn(reason) => Some(reason),
            _ => None,
        }
    }

    /// The entry for a client that lacks it.
    pub fn to_live(&self) -> LiveEntry {
        LiveEntry { entry: self.entry.clone(), motion: self.motion.without(self.unverified) }
    }

    pub(super) fn show(&mut self) {
        self.visibility = match self.visibility {
            Visibility::Visible | Visibility::Leaving(_) => Visibility::Visible,
            _ => Visibility::Joining,
        };
    }

    pub(super) fn end(&mut self, reason: Reason) {
        self.visibility = match self.visibility {
            Visibility::Visible | Visibility::Leaving(_) => Visibility::Leaving(reason),
            _ => Visibility::Withdrawn(reason),
        };
    }

    /// Returns the old entry, and the fields that clients will see change.
    pub(super) fn replace_entry(&mut self, entry: Arc<Entry>) -> (Arc<Entry>, Fields) {
        let fields = entry.values(&self.motion).differences(self.entry.values(&self.motion));
        (std::mem::replace(&mut self.entry, entry), fields)
    }

    pub(super) fn apply_motion(&mut self, patch: MotionPatch) -> Fields {
        self.motion.apply(patch)
    }

    pub(super) fn distrust_motion(&mut self) {
        self.unverified = Fields::MOTION;
    }

    /// Returns the fields that had been kept from some clients, and must now be sent.
    pub(super) fn verify_motion(&mut self, fields: Fields) -> Fields {
        let withheld = self.unverified & fields & self.motion.fields();
        self.unverified -= fields;
        withheld
    }

    pub(super) fn mark_active(&mut self, last_active: LastActive) {
        self.last_active = last_active;
    }

    pub(super) fn mark_changed(&mut self, fields: Fields) {
        self.changed |= fields;
    }

    /// What the next frame says of it. Joins are not told in a crowd.
    pub fn change(&self, in_crowd: bool) -> EntryChange {
        match self.visibility {
            Visibility::Joining if !in_crowd => EntryChange::Joined(self.to_live()),
            Visibility::Visible => {
                EntryChange::Changed(LiveEntry { entry: self.entry.clone(), motion: self.motion.clone() }, self.changed)
            }
            Visibility::Leaving(reason) => EntryChange::Left(self.entry.id, reason),
            Visibility::Pending | Visibility::Joining | Visibility::Withdrawn(_) => EntryChange::Unseen,
        }
    }

    /// The clients have been told.
    pub(super) fn flushed(&mut self) {
        self.changed = Fields::empty();
        if self.visibility == Visibility::Joining {
            self.visibility = Visibility::Visible;
        }
    }
}
