//! What only an entry's owner knows of it: its socket, its deadline, and what the store holds of it.

use super::MemberKey;
use crate::{protocol::Reason, quota::Claim, room::roster::EntryKey};
use std::{collections::BTreeSet, time::Instant};

/// How an entry of this gateway's stands with its socket.
#[derive(Clone, Copy, PartialEq)]
pub enum Lifecycle {
    Connected(MemberKey),
    /// The store has expired the entry. It is written back if its client answers a ping.
    Probing(MemberKey),
    /// Its socket is gone. It leaves for this reason at its deadline, unless it is resumed.
    InGrace(Reason),
    /// Its removal waits for the store, which refuses it if the client has just resumed elsewhere.
    Leaving(Reason),
}

impl Lifecycle {
    pub fn member(self) -> Option<MemberKey> {
        match self {
            Self::Connected(member) | Self::Probing(member) => Some(member),
            Self::InGrace(_) | Self::Leaving(_) => None,
        }
    }
}

/// What the store is known to hold of an entry, under this gateway's lease.
#[derive(Clone, Copy, PartialEq)]
pub enum Stored {
    /// It has never been sent, so its end needs no tombstone.
    Never,
    /// Nothing, though a write may be on its way.
    Absent,
    /// An earlier epoch.
    Outdated,
    /// This epoch. Only now is its motion published, which would otherwise overtake the join.
    Current,
}

impl Stored {
    fn is_listed(self) -> bool {
        matches!(self, Self::Outdated | Self::Current)
    }
}

struct Owned {
    lifecycle: Lifecycle,
    stored: Stored,
    /// An entry is written at most once a tick.
    next_write: Option<Instant>,
    /// The end of the wait for the store, or of the grace.
    deadline: Option<Instant>,
    /// Counts the entry against the gateway's limit on entries in their grace.
    _grace: Option<Box<Claim>>,
}

#[derive(Default)]
pub struct OwnedEntries {
    by_key: Vec<Option<Owned>>,
    deadlines: BTreeSet<(Instant, EntryKey)>,
    /// How many the store lists under this gateway's lease.
    listed: usize,
    /// Entries that clients have been shown, and that the store has yet to confirm.
    unconfirmed: BTreeSet<EntryKey>,
}

impl OwnedEntries {
    pub fn keys(&self) -> impl Iterator<Item = EntryKey> + use<'_> {
        self.by_key.iter().enumerate().filter_map(|(key, owned)| owned.as_ref().map(|_| key))
    }

    /// `None` for an entry that this gateway does not own.
    pub fn lifecycle(&self, key: EntryKey) -> Option<Lifecycle> {
        self.get(key).map(|owned| owned.lifecycle)
    }

    pub fn stored(&self, key: EntryKey) -> Option<Stored> {
        self.get(key).map(|owned| owned.stored)
    }

    pub fn any_listed(&self) -> bool {
        self.listed > 0
    }

    pub fn any_unconfirmed(&self) -> bool {
        !self.unconfirmed.is_empty()
    }

    pub fn next_deadline(&self) -> Option<Instant> {
        self.deadlines.first().map(|(deadline, _)| *deadline)
    }

    /// Takes an entry over for a socket. `stored` says what the store holds if this gateway did not own it yet.
    pub fn acquire(&mut self, key: EntryKey, member: MemberKey, stored: Stored) {
        let stored = match self.stored(key) {
            Some(Stored::Current) => Stored::Outdated,
            earlier => earlier.unwrap_or(stored),
        };
        self.set_deadline(key, None);
        self.set_stored(key, Stored::Absent);
        if self.by_key.len() <= key {
            self.by_key.resize_with(key + 1, || None);
        }
        let lifecycle = Lifecycle::Connected(member);
        self.by_key[key] = Some(Owned { lifecycle, stored, next_write: None, deadline: None, _grace: None });
        self.listed += usize::from(stored.is_listed());
    }

    pub fn release(&mut self, key: EntryKey) {
        self.set_deadline(key, None);
        self.set_stored(key, Stored::Absent);
        self.unconfirmed.remove(&key);
        if let Some(owned) = self.by_key.get_mut(key) {
            *owned = None;
        }
    }

    pub fn set_lifecycle(&mut self, key: EntryKey, lifecycle: Lifecycle) {
        if let Some(owned) = self.get_mut(key) {
            owned.lifecycle = lifecycle;
        }
    }

    pub fn start_grace(&mut self, key: EntryKey, until: Instant, reason: Reason, claim: Claim) {
        self.set_deadline(key, Some(until));
        if let Some(owned) = self.get_mut(key) {
            owned.lifecycle = Lifecycle::InGrace(reason);
            owned._grace = Some(Box::new(claim));
        }
    }

    pub fn set_stored(&mut self, key: EntryKey, stored: Stored) {
        let Some(owned) = self.get_mut(key) else { return };
        let old = std::mem::replace(&mut owned.stored, stored);
        self.listed = self.listed + usize::from(stored.is_listed()) - usize::from(old.is_listed());
        if stored == Stored::Current {
            self.unconfirmed.remove(&key);
        }
    }

    /// The entry is present for this gateway's clients, whether or not the store has it.
    pub fn mark_shown(&mut self, key: EntryKey) {
        if self.stored(key).is_some_and(|stored| stored != Stored::Current) {
            self.unconfirmed.insert(key);
        }
    }

    pub fn set_deadline(&mut self, key: EntryKey, deadline: Option<Instant>) {
        let Some(owned) = self.get_mut(key) else { return };
        if let Some(old) = std::mem::replace(&mut owned.deadline, deadline) {
            self.deadlines.remove(&(old, key));
        }
        match deadline {
            Some(deadline) => _ = self.deadlines.insert((deadline, key)),
            // An emptied set would keep its memory for the life of the room.
            None if self.deadlines.is_empty() => self.deadlines = BTreeSet::new(),
            None => {}
        }
    }

    /// An entry whose deadline has passed, which then has none.
    pub fn pop_overdue(&mut self, now: Instant) -> Option<EntryKey> {
        let &(_, key) = self.deadlines.first().filter(|(deadline, _)| *deadline <= now)?;
        self.set_deadline(key, None);
        Some(key)
    }

    /// When the entry may next be written. A removal does not wait.
    pub fn writable_from(&self, key: EntryKey, now: Instant) -> Option<Instant> {
        let owned = self.get(key)?;
        let next_write = owned.next_write.filter(|_| !matches!(owned.lifecycle, Lifecycle::Leaving(_)));
        Some(next_write.map_or(now, |next_write| next_write.max(now)))
    }

    pub fn mark_written(&mut self, key: EntryKey, next_write: Instant) {
        let Some(owned) = self.get_mut(key) else { return };
        owned.next_write = Some(next_write);
        if owned.stored == Stored::Never {
            owned.stored = Stored::Absent;
        }
    }

    fn get(&self, key: EntryKey) -> Option<&Owned> {
        self.by_key.get(key)?.as_ref()
    }

    fn get_mut(&mut self, key: EntryKey) -> Option<&mut Owned> {
        self.by_key.get_mut(key)?.as_mut()
    }
}
