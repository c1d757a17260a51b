//! The list of revocations, and the clock by which they are dated.

use super::{Result, Version};
use crate::model::Revocation;
use async_trait::async_trait;

/// Revocations live in the home partition.
#[async_trait]
pub trait Revocations: Send + Sync {
    /// Reads the home partition's clock, in milliseconds since 1970.
    async fn unix_ms(&self) -> Result<u64>;

    /// Keeps each revocation until its `forget_at`, and publishes them to every connected gateway.
    async fn revoke(&self, revocations: &[Revocation]) -> Result<()>;

    /// Reads up to `limit` revocations, which must be one or more, at a cost that hardly grows with the rest.
    ///
    /// A walk that follows `next` to its end yields, once each, all that were there throughout. It may miss those
    /// added meanwhile, so it vouches only for the version of its first page.
    async fn revocations(&self, after: Option<&RevocationCursor>, limit: usize) -> Result<RevocationPage>;
}

#[derive(Clone, Debug, PartialEq)]
pub struct RevocationPage {
    /// The version of the whole list when this page was read.
    pub version: Version,
    pub revocations: Vec<Revocation>,
    /// `None` on the last page. A page can be short or empty without being the last.
    pub next: Option<RevocationCursor>,
}

/// A place in the list, which stays valid when the revocation there is forgotten.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RevocationCursor {
    pub(super) forget_at: u64,
    /// The revocation as it is stored, which orders those that are forgotten at the same time.
    pub(super) record: Vec<u8>,
}
