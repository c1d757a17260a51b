//! A value that is encoded once, however many answers hold it.

use serde::{Serialize, Serializer, ser::Error};
use serde_json::value::{RawValue, to_raw_value};
use std::{ops::Deref, sync::OnceLock};

#[derive(Debug)]
pub struct Cached<T> {
    value: T,
    json: OnceLock<Option<Box<RawValue>>>,
}

impl<T> From<T> for Cached<T> {
    fn from(value: T) -> Self {
        Self { value, json: OnceLock::new() }
    }
}

impl<T> Deref for Cached<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: PartialEq> PartialEq for Cached<T> {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl<T: Serialize> Serialize for Cached<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let json = self.json.get_or_init(|| to_raw_value(&self.value).ok());
        json.as_ref().ok_or_else(|| S::Error::custom("a value could not be encoded"))?.serialize(serializer)
    }
}
