//! Keeps this gateway's revocations and the store's alike: it reads those that it has missed, and writes back those
//! that the store has lost.

use crate::{
    hub::{Context, RevocationList, health::Renewals},
    store::{CHUNK, Result},
};
use std::sync::Arc;

pub struct RevocationSync {
    context: Arc<Context>,
    list: Arc<RevocationList>,
}

impl RevocationSync {
    pub fn new(context: Arc<Context>, list: Arc<RevocationList>) -> Self {
        Self { context, list }
    }

    /// `renewals` are those of the home partition, which give the version of the store's list.
    pub async fn run(self, mut renewals: Renewals) {
        let mut last_error = None;
        while let Some(renewal) = renewals.next().await {
            self.list.forget_ended(renewal.renewed.unix_ms);
            if self.list.version() == Some(renewal.renewed.revocations) {
                continue;
            }
            let error = self.synchronize().await.err();
            if let Some(cause) = &error {
                self.list.set_version(None);
                if error != last_error {
                    tracing::warn!(error = %cause, "the revocations could not be synchronized");
                }
            }
            last_error = error;
        }
    }

    async fn synchronize(&self) -> Result<()> {
        let store = &self.context.store;
        let mut lost = self.list.all();
        let mut page = store.revocations(None, CHUNK).await?;
        // Later changes are published, and carry the version on from here while the other pages are read.
        self.list.set_version(Some(page.version));
        loop {
            for revocation in &page.revocations {
                lost.remove(&(revocation.forget_at(), revocation.clone()));
            }
            self.list.insert(page.revocations);
            let Some(next) = page.next else { break };
            page = store.revocations(Some(&next), CHUNK).await?;
        }
        self.list.mark_loaded();

        let lost: Vec<_> = lost.into_iter().map(|(_, revocation)| revocation).collect();
        for chunk in lost.chunks(CHUNK) {
            store.revoke(chunk).await?;
        }
        Ok(())
    }
}
