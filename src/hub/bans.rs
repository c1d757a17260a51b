//! Every gateway holds all bans, so that checking a token needs no store, and an emptied store can be refilled.

use crate::{
    model::Revocation,
    protocol::UserId,
    store::{CHUNK, Result, Store, Version},
};
use parking_lot::RwLock;
use std::collections::{BTreeSet, HashMap, HashSet};
use tokio::sync::{broadcast, watch};

/// The bans in force at once. Past this, an administrator's call is refused.
const MAX_BANS: usize = 1_000_000;

pub struct Bans {
    held: RwLock<Held>,
    /// The version of the store's list that `held` includes.
    version: watch::Sender<Option<Version>>,
    banned: broadcast::Sender<UserId>,
}

#[derive(Default)]
struct Held {
    by_user: HashMap<UserId, Vec<Revocation>>,
    by_end: BTreeSet<(u64, Revocation)>,
}

impl Default for Bans {
    fn default() -> Self {
        Self { held: RwLock::default(), version: watch::Sender::new(None), banned: broadcast::Sender::new(1024) }
    }
}

impl Bans {
    pub fn any(&self, user: &UserId, test: impl FnMut(&Revocation) -> bool) -> bool {
        self.held.read().by_user.get(user).is_some_and(|bans| bans.iter().any(test))
    }

    /// Names each user as a new ban on them becomes known.
    pub fn subscribe(&self) -> broadcast::Receiver<UserId> {
        self.banned.subscribe()
    }

    pub(super) fn is_full(&self) -> bool {
        self.held.read().by_end.len() >= MAX_BANS
    }

    pub(super) fn is_loaded(&self) -> bool {
        self.version.borrow().is_some()
    }

    pub(super) async fn until_loaded(&self) {
        _ = self.version.subscribe().wait_for(Option::is_some).await;
    }

    pub(super) fn has_version(&self, version: Version) -> bool {
        *self.version.borrow() == Some(version)
    }

    pub(super) fn learn(&self, bans: impl IntoIterator<Item = Revocation>) {
        let mut held = self.held.write();
        for ban in bans {
            if held.by_end.insert((ban.forget_at(), ban.clone())) {
                _ = self.banned.send(ban.user.clone());
                held.by_user.entry(ban.user.clone()).or_default().push(ban);
            }
        }
    }

    /// Takes in a published change. If one was missed, the version stays behind and the next renewal notices.
    pub(super) fn follow(&self, before: Version, after: Version, bans: Vec<Revocation>) {
        self.learn(bans);
        self.version.send_modify(|version| *version = version.map(|known| if known == before { after } else { known }));
    }

    /// Loads the store's bans, and writes back those that it has lost.
    pub(super) async fn reconcile(&self, store: &dyn Store, wall: u64) -> Result<()> {
        self.prune(wall);
        let held: Vec<_> = self.held.read().by_end.iter().map(|(_, ban)| ban.clone()).collect();
        let mut page = store.revocations(None, CHUNK).await?;
        let (version, mut stored) = (page.version, page.revocations);
        while let Some(next) = page.next {
            page = store.revocations(Some(&next), CHUNK).await?;
            stored.extend(page.revocations);
        }
        self.learn(stored.iter().cloned());
        self.version.send_replace(Some(version));
        let stored: HashSet<_> = stored.into_iter().collect();
        let lost: Vec<_> = held.into_iter().filter(|ban| !stored.contains(ban)).collect();
        for chunk in lost.chunks(CHUNK) {
            store.revoke(chunk).await?;
        }
        Ok(())
    }

    pub(super) fn prune(&self, wall: u64) {
        let mut held = self.held.write();
        while held.by_end.first().is_some_and(|(end, _)| *end <= wall)
            && let Some((_, ban)) = held.by_end.pop_first()
        {
            let others = held.by_user.remove(&ban.user).into_iter().flatten().filter(|other| *other != ban);
            let others: Vec<_> = others.collect();
            if !others.is_empty() {
                held.by_user.insert(ban.user, others);
            }
        }
    }
}
