//! A client that asks to join, and the entry that it may resume.

use crate::{
    protocol::{Patch, Profile, Role, UserId},
    room::roster::{EntryKey, Roster},
};
use std::sync::Arc;
use subtle::ConstantTimeEq;

pub struct Arrival {
    pub user: UserId,
    pub profile: Profile,
    pub role: Role,
    pub resume: Option<String>,
    /// The unguessable part of `resume`, should this be a new entry.
    pub secret: Arc<str>,
    pub patch: Patch,
}

/// The present entry whose id and secret are in `resume`.
pub fn proven_entry(roster: &Roster, resume: &str) -> Option<EntryKey> {
    let (id, secret) = resume.split_once('.')?;
    let key = roster.find(id.parse().ok()?)?;
    let proven = roster[key].entry().secret.as_ref()?.as_bytes().ct_eq(secret.as_bytes());
    (proven.into() && roster[key].is_present()).then_some(key)
}

/// The name and colour of the guest's other tab, or else ones that nobody in the room has.
pub fn guest_profile(roster: &Roster, guest: &UserId) -> Profile {
    let entries = || roster.iter().filter(|(_, tracked)| tracked.left().is_none()).map(|(_, tracked)| tracked.entry());
    match entries().find(|entry| entry.user == *guest) {
        Some(other_tab) => other_tab.profile.clone(),
        None => Profile::for_guest(guest, entries().map(|entry| (&entry.user, &entry.profile))),
    }
}
