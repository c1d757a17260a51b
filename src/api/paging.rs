//! `limit` and `after`, which every list takes.

use crate::protocol::{Limit, Page, PageCursor};
use serde::Deserialize;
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

    pub fn after_key(&self) -> Option<&K> {
        self.after.as_ref().map(|PageCursor(key)| key)
    }
}
