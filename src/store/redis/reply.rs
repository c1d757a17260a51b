//! Reads what a script returns.

use crate::store::{Error, Result};
use fred::prelude::Value;

/// A script's reply, or a part of one.
pub struct Reply(Value);

impl From<Value> for Reply {
    fn from(value: Value) -> Self {
        Self(value)
    }
}

impl Reply {
    pub fn items(self) -> impl Iterator<Item = Self> {
        self.0.into_array().into_iter().map(Self)
    }

    /// The items of a list that must have exactly `N`.
    pub fn parts<const N: usize>(self) -> Result<[Self; N]> {
        let items: Vec<_> = self.items().collect();
        items.try_into().map_err(|_| Error::Unreachable("a script's reply is malformed".into()))
    }

    pub fn is_nil(&self) -> bool {
        self.0.is_null()
    }

    pub fn is_true(&self) -> bool {
        self.number() > 0
    }

    pub fn number(&self) -> u64 {
        self.0.as_u64().unwrap_or(0)
    }

    pub fn count(&self) -> usize {
        self.0.as_usize().unwrap_or(0)
    }

    pub fn bytes(&self) -> &[u8] {
        self.0.as_bytes().unwrap_or_default()
    }

    pub fn line<T>(&self, parse: impl Fn(&str) -> Option<T>) -> Option<T> {
        parse(&self.0.as_str()?)
    }

    /// The items that `parse` can read.
    pub fn lines<T>(self, parse: impl Fn(&str) -> Option<T>) -> Vec<T> {
        self.items().filter_map(|item| item.line(&parse)).collect()
    }
}
