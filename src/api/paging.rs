//! `limit` and `after`, which every list takes.

use super::problem::Result;
use crate::{
    hub::Hub,
    protocol::{Limit, Page, PageCursor, RoomId},
    room::RosterSnapshot,
    store::Scope,
};
use serde::Deserialize;
use std::sync::Arc;
use utoipa::{IntoParams, PartialSchema};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Paging<Cursor: PartialSchema> {
    /// How many to list.
    #[param(value_type = Option<u32>, maximum = 1000, default = 100)]
    limit: Option<Limit>,
    /// The `next` of the page before.
    #[param(value_type = Option<String>)]
    after: Option<Cursor>,
}

impl<Cursor: PartialSchema> Paging<Cursor> {
    pub fn limit(&self) -> Limit {
        self.limit.unwrap_or(Limit::PAGE)
    }

    pub fn after(&self) -> Option<&Cursor> {
        self.after.as_ref()
    }
}

impl<K: Ord> Paging<PageCursor<K>> {
    /// The page that was asked for, of a list that is at hand whole.
    pub fn page<T>(&self, mut items: Vec<T>, key: impl Fn(&T) -> K) -> Page<T, K> {
        items.sort_by_key(&key);
        Page::of(items, key, self.after_key(), self.limit().0)
    }

    fn after_key(&self) -> Option<&K> {
        self.after.as_ref().map(|PageCursor(key)| key)
    }
}

/// The page that was asked for, of the occupied rooms in `scope`. The store reads no more than that.
pub async fn page_of_rooms(
    hub: &Hub,
    scope: Scope<'_>,
    paging: &Paging<PageCursor<RoomId>>,
) -> Result<Page<(RoomId, Arc<RosterSnapshot>), RoomId>> {
    let page = hub.rooms(scope, paging.after_key(), paging.limit().0).await?;
    Ok(Page { items: page.rooms, next: page.next.map(PageCursor) })
}
