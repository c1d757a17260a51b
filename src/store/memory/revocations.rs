//! The list of revocations.

use crate::{
    model::Revocation,
    store::{RevocationCursor, RevocationPage, Version},
};
use std::{
    collections::BTreeMap,
    ops::Bound::{Excluded, Unbounded},
};

#[derive(Clone, Default)]
pub struct RevocationList {
    /// In the order in which they are forgotten.
    revocations: BTreeMap<RevocationCursor, Revocation>,
    version: Version,
}

impl RevocationList {
    pub fn version(&self) -> Version {
        self.version
    }

    pub fn add(&mut self, revocations: &[Revocation], version: Version) {
        for revocation in revocations {
            let record = revocation.unknown.serialize_with(revocation).into_bytes();
            self.revocations.insert(RevocationCursor { forget_at: revocation.forget_at(), record }, revocation.clone());
        }
        self.version = version;
    }

    pub fn page(&self, after: Option<&RevocationCursor>, limit: usize) -> RevocationPage {
        let page: Vec<_> = self.revocations.range((after.map_or(Unbounded, Excluded), Unbounded)).take(limit).collect();
        RevocationPage {
            version: self.version,
            revocations: page.iter().map(|&(_, revocation)| revocation.clone()).collect(),
            next: page.last().filter(|_| page.len() == limit).map(|&(cursor, _)| cursor.clone()),
        }
    }

    pub fn prune(&mut self, unix_ms: u64) {
        while self.revocations.first_key_value().is_some_and(|(cursor, _)| cursor.forget_at <= unix_ms) {
            self.revocations.pop_first();
        }
    }
}
