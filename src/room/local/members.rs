//! This gateway's sockets in a room, and how far each one's client is up to date.

use crate::{
    protocol::DegradedNotice,
    room::{fanout::Sample, roster::EntryKey},
};
use slab::Slab;
use std::{
    ops::{Index, IndexMut},
    time::Duration,
};

/// Names a member until it leaves, even after it has lost its entry.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MemberKey(usize);

impl MemberKey {
    /// A small number that no other member of the room has.
    pub fn index(self) -> usize {
        self.0
    }
}

#[derive(Default)]
pub struct Members(Slab<Member>);

impl Members {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether any member has stopped waiting for the store.
    pub fn any_done_waiting(&self) -> bool {
        self.0.iter().any(|(_, member)| !member.is_waiting())
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (MemberKey, &mut Member)> {
        self.0.iter_mut().map(|(index, member)| (MemberKey(index), member))
    }

    pub(super) fn insert(&mut self, entry: EntryKey) -> MemberKey {
        // Many rooms never have a second member, and a slab would start with room for four.
        if self.0.capacity() == 0 {
            self.0.reserve_exact(1);
        }
        MemberKey(self.0.insert(Member {
            entry: Some(entry),
            stage: Stage::Waiting,
            confirmation: Confirmation::Pending,
            known_tick: Duration::ZERO,
            degraded_notice: DegradedNotice::default(),
            sample: None,
        }))
    }

    pub(super) fn remove(&mut self, key: MemberKey) -> Member {
        self.0.remove(key.0)
    }
}

impl Index<MemberKey> for Members {
    type Output = Member;

    fn index(&self, key: MemberKey) -> &Member {
        &self.0[key.0]
    }
}

impl IndexMut<MemberKey> for Members {
    fn index_mut(&mut self, key: MemberKey) -> &mut Member {
        &mut self.0[key.0]
    }
}

pub struct Member {
    /// `None` once the room has closed the socket.
    entry: Option<EntryKey>,
    stage: Stage,
    confirmation: Confirmation,
    known_tick: Duration,
    degraded_notice: DegradedNotice,
    /// Only in a crowd.
    sample: Option<Box<Sample>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    /// Its snapshot waits for the store, so that a client that has joined is also in REST's answers.
    Waiting,
    /// Its first snapshot is in the next frame.
    New,
    Current,
    /// It has missed a frame, and needs another snapshot.
    Behind,
}

/// Whether the store has confirmed the member's join. Until then other gateways may not know of it, so a member who
/// is let in sooner is told that the room is degraded.
#[derive(Clone, Copy, PartialEq)]
enum Confirmation {
    Pending,
    Confirmed,
}

/// What a member's frame starts with.
pub struct Preamble {
    /// The stage that the member was in.
    pub stage: Stage,
    pub new_tick: Option<Duration>,
    pub degraded: Option<bool>,
}

impl Member {
    pub fn entry(&self) -> Option<EntryKey> {
        self.entry
    }

    pub fn is_waiting(&self) -> bool {
        self.stage == Stage::Waiting
    }

    /// Whether the client has had its first snapshot.
    pub fn has_joined(&self) -> bool {
        matches!(self.stage, Stage::Current | Stage::Behind)
    }

    pub fn needs_snapshot(&self) -> bool {
        matches!(self.stage, Stage::New | Stage::Behind)
    }

    pub fn sample_mut(&mut self) -> &mut Sample {
        self.sample.get_or_insert_default()
    }

    pub fn clear_sample(&mut self) {
        self.sample = None;
    }

    /// Whether the client needs nothing but the room's changes.
    pub fn is_up_to_date(&self, tick: Duration, room_degraded: bool) -> bool {
        self.stage == Stage::Current
            && self.known_tick == tick
            && !self.degraded_notice.is_news(self.is_degraded(room_degraded))
    }

    /// Brings the client up to date, and says what it must be told for that.
    pub fn start_frame(&mut self, tick: Duration, room_degraded: bool) -> Preamble {
        let stage = self.stage;
        let degraded = self.is_degraded(room_degraded);
        // A snapshot replaces all that the client knows, which may include that it is degraded.
        let repeated = (degraded && self.needs_snapshot()).then_some(true);
        let new_tick = (tick != self.known_tick && stage != Stage::New).then_some(tick);
        self.stage = Stage::Current;
        self.known_tick = tick;
        Preamble { stage, new_tick, degraded: self.degraded_notice.update(degraded).or(repeated) }
    }

    pub fn fall_behind(&mut self) {
        if self.stage == Stage::Current {
            self.stage = Stage::Behind;
        }
    }

    pub(super) fn end_wait(&mut self) {
        self.stage = Stage::New;
    }

    /// Returns whether that is news.
    pub(super) fn confirm(&mut self) -> bool {
        std::mem::replace(&mut self.confirmation, Confirmation::Confirmed) == Confirmation::Pending
    }

    pub(super) fn detach(&mut self) {
        self.entry = None;
    }

    fn is_degraded(&self, room_degraded: bool) -> bool {
        room_degraded || self.confirmation == Confirmation::Pending
    }
}
