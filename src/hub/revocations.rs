//! Every gateway holds all revocations, so that checking a token needs no store, and an emptied store can be refilled.

use crate::{model::Revocation, protocol::UserId, store::Version};
use parking_lot::{Mutex, RwLock};
use std::collections::{BTreeSet, HashMap};
use tokio::sync::{broadcast, watch};

/// The revocations in force at once. Past this, an administrator's call is refused.
const MAX_REVOCATIONS: usize = 1_000_000;

pub struct RevocationList {
    known: RwLock<Known>,
    /// The version of the store's list that this one has been kept up with.
    version: Mutex<Option<Version>>,
    loaded: watch::Sender<bool>,
    revoked_users: broadcast::Sender<UserId>,
}

#[derive(Default)]
struct Known {
    by_user: HashMap<UserId, Vec<Revocation>>,
    /// By when each is forgotten.
    by_end: BTreeSet<(u64, Revocation)>,
}

impl Default for RevocationList {
    fn default() -> Self {
        Self {
            known: RwLock::default(),
            version: Mutex::default(),
            loaded: watch::Sender::new(false),
            revoked_users: broadcast::Sender::new(1024),
        }
    }
}

impl RevocationList {
    pub fn any(&self, user: &UserId, test: impl FnMut(&Revocation) -> bool) -> bool {
        self.known.read().by_user.get(user).is_some_and(|revocations| revocations.iter().any(test))
    }

    /// Names the user of each revocation as it becomes known.
    pub fn subscribe(&self) -> broadcast::Receiver<UserId> {
        self.revoked_users.subscribe()
    }

    pub(super) fn all(&self) -> BTreeSet<(u64, Revocation)> {
        self.known.read().by_end.clone()
    }

    pub(super) fn is_full(&self) -> bool {
        self.known.read().by_end.len() >= MAX_REVOCATIONS
    }

    /// Whether the store's whole list has been read at least once.
    pub(super) fn is_loaded(&self) -> bool {
        *self.loaded.borrow()
    }

    pub(super) async fn until_loaded(&self) {
        _ = self.loaded.subscribe().wait_for(|loaded| *loaded).await;
    }

    pub(super) fn mark_loaded(&self) {
        self.loaded.send_replace(true);
    }

    pub(super) fn version(&self) -> Option<Version> {
        *self.version.lock()
    }

    pub(super) fn set_version(&self, version: Option<Version>) {
        *self.version.lock() = version;
    }

    pub(super) fn insert(&self, revocations: impl IntoIterator<Item = Revocation>) {
        let mut known = self.known.write();
        for revocation in revocations {
            if known.by_end.insert((revocation.forget_at(), revocation.clone())) {
                _ = self.revoked_users.send(revocation.user.clone());
                known.by_user.entry(revocation.user.clone()).or_default().push(revocation);
            }
        }
    }

    /// Applies a published change. If an earlier one was missed, the version stays behind, and the next renewal
    /// shows that.
    pub(super) fn apply(&self, before: Version, after: Version, revocations: Vec<Revocation>) {
        self.insert(revocations);
        let mut version = self.version.lock();
        if *version == Some(before) {
            *version = Some(after);
        }
    }

    pub(super) fn forget_ended(&self, unix_ms: u64) {
        let mut known = self.known.write();
        while known.by_end.first().is_some_and(|(end, _)| *end <= unix_ms)
            && let Some((_, ended)) = known.by_end.pop_first()
            && let Some(of_user) = known.by_user.get_mut(&ended.user)
        {
            of_user.retain(|revocation| *revocation != ended);
            if of_user.is_empty() {
                known.by_user.remove(&ended.user);
            }
        }
    }
}
