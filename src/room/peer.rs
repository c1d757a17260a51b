//! An entry with its motion, and which of its fields the clients have yet to be told.

use super::{Entry, MemberKey};
use crate::protocol::{self, Motion, MotionPatch, Point, Reason, Status, Timestamp};
use std::{sync::Arc, time::Instant};

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq)]
    pub struct Fields: u16 {
        const NAME = 1;
        const AVATAR = 1 << 1;
        const COLOR = 1 << 2;
        const INFO = 1 << 3;
        const ROLE = 1 << 4;
        const STATUS = 1 << 5;
        const VIEWING = 1 << 6;
        const ACTIVITY = 1 << 7;
        const FOLLOWING = 1 << 8;
        const SPOTLIGHT = 1 << 9;
        const CURSOR = 1 << 10;
        const VIEWPORT = 1 << 11;
        const SELECTION = 1 << 12;
        const DATA = 1 << 13;
    }
}

impl Fields {
    pub const MOTION: Self = Self::CURSOR.union(Self::VIEWPORT).union(Self::SELECTION).union(Self::DATA);
    /// The changes that count as being active, in a crowd.
    pub const STIRRING: Self = Self::MOTION.difference(Self::VIEWPORT).union(Self::ACTIVITY);

    fn when(self, condition: bool) -> Self {
        if condition { self } else { Self::empty() }
    }
}

/// Whether this gateway's clients have the peer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shown {
    Not,
    Next,
    Already,
}

pub struct Peer {
    pub entry: Arc<Entry>,
    pub motion: Motion,
    pub shown: Shown,
    /// It has left, and the next frame says so.
    pub gone: Option<Reason>,
    pub changed: Fields,
    /// Its place among the next frame's news.
    pub news: Option<usize>,
    /// Its last movement: the room's count of them, and the time.
    pub stirred: (u64, Instant),
    /// Set while this gateway owns the entry.
    pub own: Option<Own>,
    /// The store has had the entry, or has been sent it. Otherwise its end needs no tombstone there.
    pub known_to_store: bool,
    /// Since when the store has lacked the entry, with no tombstone to say why.
    pub missing_since: Option<Instant>,
}

/// What only an entry's owner knows.
pub struct Own {
    pub tenure: Tenure,
    /// The store has published this turn. Motion waits for that, or it would overtake the join.
    pub stored: bool,
    pub written_at: Option<Instant>,
    pub unpublished: Fields,
    /// The end of the wait for the store, or of the grace.
    pub deadline: Option<Instant>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Tenure {
    Connected(MemberKey),
    /// The store has expired it. It is written back if its client answers a ping.
    Doubted(MemberKey),
    /// Its socket is gone, and its grace runs.
    Dropped,
    /// The store has yet to confirm it, and refuses if the client has just resumed elsewhere.
    Leaving(Reason),
}

impl Own {
    pub fn new(member: MemberKey) -> Self {
        let (tenure, unpublished) = (Tenure::Connected(member), Fields::empty());
        Self { tenure, stored: false, written_at: None, unpublished, deadline: None }
    }

    pub fn member(&self) -> Option<MemberKey> {
        match self.tenure {
            Tenure::Connected(member) | Tenure::Doubted(member) => Some(member),
            Tenure::Dropped | Tenure::Leaving(_) => None,
        }
    }
}

impl Peer {
    pub fn new(entry: Arc<Entry>, now: Instant) -> Self {
        Self {
            entry,
            motion: Motion::default(),
            shown: Shown::Not,
            gone: None,
            changed: Fields::empty(),
            news: None,
            stirred: (0, now),
            own: None,
            known_to_store: false,
            missing_since: None,
        }
    }

    pub fn is_present(&self) -> bool {
        self.shown != Shown::Not && self.gone.is_none()
    }

    /// A cursor from another gateway can arrive ahead of the status that allows it, so it is hidden, not dropped.
    pub fn cursor(&self) -> Option<Point> {
        self.motion.cursor.filter(|_| self.entry.status() == Status::Active)
    }

    /// Returns the old entry, and what clients will see change.
    pub fn replace_entry(&mut self, entry: Arc<Entry>) -> (Arc<Entry>, Fields) {
        let cursor = self.cursor();
        let old = std::mem::replace(&mut self.entry, entry);
        let new = &self.entry;
        let fields = Fields::NAME.when(old.profile.name != new.profile.name)
            | Fields::AVATAR.when(old.profile.avatar != new.profile.avatar)
            | Fields::COLOR.when(old.profile.color != new.profile.color)
            | Fields::INFO.when(old.profile.info != new.profile.info)
            | Fields::ROLE.when(old.role != new.role)
            | Fields::STATUS.when(old.status() != new.status())
            | Fields::VIEWING.when(old.state.viewing != new.state.viewing)
            | Fields::ACTIVITY.when(old.state.activity != new.state.activity)
            | Fields::FOLLOWING.when(old.state.following != new.state.following)
            | Fields::SPOTLIGHT.when(old.state.spotlight != new.state.spotlight)
            | Fields::CURSOR.when(cursor != self.cursor());
        (old, fields)
    }

    /// Applies `patch`, and returns what differs.
    pub fn apply(&mut self, patch: MotionPatch) -> Fields {
        fn set<T: PartialEq>(value: &mut T, new: Option<T>) -> bool {
            new.filter(|new| new != value).map(|new| *value = new).is_some()
        }

        Fields::CURSOR.when(set(&mut self.motion.cursor, patch.cursor))
            | Fields::VIEWPORT.when(set(&mut self.motion.viewport, patch.viewport))
            | Fields::SELECTION.when(set(&mut self.motion.selection, patch.selection))
            | Fields::DATA.when(set(&mut self.motion.data, patch.data))
    }

    pub fn motion_patch(&self, fields: Fields) -> MotionPatch {
        MotionPatch {
            cursor: fields.contains(Fields::CURSOR).then_some(self.motion.cursor),
            viewport: fields.contains(Fields::VIEWPORT).then_some(self.motion.viewport),
            selection: fields.contains(Fields::SELECTION).then(|| self.motion.selection.clone()),
            data: fields.contains(Fields::DATA).then(|| self.motion.data.clone()),
        }
    }

    /// The entry for a client that lacks it.
    pub fn whole(&self) -> protocol::Peer<'_> {
        protocol::Peer { cursor: self.cursor(), ..Wire::WHOLE.of(&self.entry, Some(&self.motion)) }
    }

    /// What changed since the last frame, apart from the cursor.
    pub fn changes(&self) -> protocol::Peer<'_> {
        Wire { fields: self.changed, whole: false }.of(&self.entry, Some(&self.motion))
    }
}

impl Entry {
    /// The entry as an administrator sees it.
    pub fn inspected(&self) -> protocol::Peer<'_> {
        let gateway = self.lease.is_gateway().then(|| self.lease.as_str());
        protocol::Peer { gateway, ..Wire::WHOLE.of(self, None) }
    }
}

/// Which fields go out. In a whole entry an empty field is left out; in a change it is `null`.
#[derive(Clone, Copy)]
struct Wire {
    fields: Fields,
    whole: bool,
}

impl Wire {
    const WHOLE: Self = Self { fields: Fields::all(), whole: true };

    fn of<'a>(self, entry: &'a Entry, motion: Option<&'a Motion>) -> protocol::Peer<'a> {
        let Entry { user, profile, state, .. } = entry;
        protocol::Peer {
            user_id: self.whole.then_some(user),
            since: self.whole.then_some(Timestamp(entry.since)),
            name: self.fields.contains(Fields::NAME).then(|| profile.name(user)),
            color: self.fields.contains(Fields::COLOR).then(|| profile.color(user)),
            role: self.fields.contains(Fields::ROLE).then_some(entry.role),
            status: self.fields.contains(Fields::STATUS).then(|| entry.status()),
            avatar: self.optional(Fields::AVATAR, profile.avatar.as_deref()),
            info: self.optional(Fields::INFO, profile.info.as_ref()),
            viewing: self.optional(Fields::VIEWING, state.viewing.as_ref()),
            activity: self.optional(Fields::ACTIVITY, state.activity.as_ref()),
            following: self.optional(Fields::FOLLOWING, state.following.as_ref()),
            spotlight: self.optional(Fields::SPOTLIGHT, state.spotlight.then_some(true)),
            viewport: self.optional(Fields::VIEWPORT, motion.and_then(|motion| motion.viewport)),
            selection: self.optional(Fields::SELECTION, motion.and_then(|motion| motion.selection.as_ref())),
            data: self.optional(Fields::DATA, motion.and_then(|motion| motion.data.as_ref())),
            cursor: None,
            gateway: None,
        }
    }

    fn optional<T>(self, field: Fields, value: Option<T>) -> Option<Option<T>> {
        (self.fields.contains(field) && (value.is_some() || !self.whole)).then_some(value)
    }
}
