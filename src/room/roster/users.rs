//! The entries of each user, and the size of the room that follows from them.

use super::EntryKey;
use crate::{model::Entry, protocol::UserId};
use std::collections::BTreeSet;

/// One user's entries count towards a crowd up to this many, and this many of them may be in their grace. Otherwise
/// one person with a failing connection, or many tabs, could turn a small room into a crowd.
pub const MAX_ENTRIES_PER_USER: usize = 8;

#[derive(Default)]
pub struct Users {
    entries: BTreeSet<(UserId, EntryKey)>,
    /// The entries, with no more than the limit for each user.
    counted: usize,
    guests_in_grace: usize,
}

impl Users {
    /// The number of entries that count towards a crowd.
    pub fn size(&self) -> usize {
        crowd_size(self.counted, self.guests_in_grace)
    }

    pub fn entries_of(&self, user: &UserId) -> impl Iterator<Item = EntryKey> + use<'_> {
        self.entries.range((user.clone(), 0)..=(user.clone(), EntryKey::MAX)).map(|(_, key)| *key)
    }

    pub fn insert(&mut self, entry: &Entry, key: EntryKey) {
        self.counted += usize::from(self.is_below_limit(&entry.user));
        self.guests_in_grace += usize::from(entry.is_guest_in_grace());
        self.entries.insert((entry.user.clone(), key));
    }

    pub fn remove(&mut self, entry: &Entry, key: EntryKey) {
        self.entries.remove(&(entry.user.clone(), key));
        self.guests_in_grace -= usize::from(entry.is_guest_in_grace());
        self.counted -= usize::from(self.is_below_limit(&entry.user));
    }

    fn is_below_limit(&self, user: &UserId) -> bool {
        self.entries_of(user).nth(MAX_ENTRIES_PER_USER - 1).is_none()
    }
}

/// Guests in their grace count as one user, since a guest who sends no key is somebody new at each join.
pub fn crowd_size(counted: usize, guests_in_grace: usize) -> usize {
    counted.saturating_sub(guests_in_grace.saturating_sub(MAX_ENTRIES_PER_USER))
}
