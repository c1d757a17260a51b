//! The entries of each user, and the size of the room that follows from them.

use super::EntryKey;
use crate::protocol::UserId;
use std::collections::BTreeSet;

/// One user's entries count towards a crowd up to this many, and this many of them may be in their grace. Otherwise
/// one person with a failing connection, or many tabs, could turn a small room into a crowd.
pub const MAX_ENTRIES_PER_USER: usize = 8;

#[derive(Default)]
pub struct Users {
    entries: BTreeSet<(UserId, EntryKey)>,
    size: usize,
}

impl Users {
    /// The number of entries that count towards a crowd.
    pub fn size(&self) -> usize {
        self.size
    }

    pub fn entries_of(&self, user: &UserId) -> impl Iterator<Item = EntryKey> + use<'_> {
        self.entries.range((user.clone(), 0)..=(user.clone(), EntryKey::MAX)).map(|(_, key)| *key)
    }

    pub fn insert(&mut self, user: &UserId, key: EntryKey) {
        self.size += usize::from(self.is_below_limit(user));
        self.entries.insert((user.clone(), key));
    }

    pub fn remove(&mut self, user: &UserId, key: EntryKey) {
        self.entries.remove(&(user.clone(), key));
        self.size -= usize::from(self.is_below_limit(user));
    }

    fn is_below_limit(&self, user: &UserId) -> bool {
        self.entries_of(user).nth(MAX_ENTRIES_PER_USER - 1).is_none()
    }
}
