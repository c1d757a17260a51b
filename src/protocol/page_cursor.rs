//! The `next` of a paged list, which comes back as `after`.

use base64::prelude::*;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

/// A place in a list, opaque to clients. It outlasts the item that held the place.
#[derive(Clone, Debug, PartialEq)]
pub struct PageCursor<T>(pub T);

/// Part of a list that is sorted by a key of type `K`.
pub struct Page<T, K> {
    pub items: Vec<T>,
    /// Where to go on from, while there is more.
    pub next: Option<PageCursor<K>>,
}

impl<T, K> Page<T, K> {
    /// The first `limit` of the `sorted` items whose keys come after `after`.
    pub fn of(sorted: impl IntoIterator<Item = T>, key: impl Fn(&T) -> K, after: Option<&K>, limit: usize) -> Self
    where
        K: Ord,
    {
        Self::first(sorted.into_iter().skip_while(|item| after.is_some_and(|after| key(item) <= *after)), &key, limit)
    }

    /// The first `limit` items of `rest`.
    pub fn first(mut rest: impl Iterator<Item = T>, key: impl Fn(&T) -> K, limit: usize) -> Self {
        let mut items = Vec::with_capacity(limit.min(rest.size_hint().1.unwrap_or(0)));
        items.extend(rest.by_ref().take(limit));
        let has_more = rest.next().is_some();
        let next = items.last().filter(|_| has_more).map(|last| PageCursor(key(last)));
        Self { items, next }
    }
}

impl<T: Serialize> Serialize for PageCursor<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let json = serde_json::to_vec(&self.0).map_err(ser::Error::custom)?;
        serializer.serialize_str(&BASE64_URL_SAFE_NO_PAD.encode(json))
    }
}

impl<'de, T: de::DeserializeOwned> Deserialize<'de> for PageCursor<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = BASE64_URL_SAFE_NO_PAD.decode(String::deserialize(deserializer)?).unwrap_or_default();
        serde_json::from_slice(&json).map(Self).map_err(|_| de::Error::custom("not a `next` of this list"))
    }
}

impl<T> utoipa::PartialSchema for PageCursor<T> {
    fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
        String::schema()
    }
}
