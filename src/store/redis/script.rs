//! A Lua script, its arguments and its answer.

use crate::store::{Error, Result};
use fred::prelude::Value;
use std::time::Duration;

pub struct Script {
    pub name: &'static str,
    pub source: &'static str,
    pub sha: String,
}

/// The script `lua/NAME.lua`, behind the prelude.
macro_rules! script {
    ($name:literal) => {{
        static SCRIPT: std::sync::LazyLock<Script> = std::sync::LazyLock::new(|| {
            let source = concat!(include_str!("lua/prelude.lua"), include_str!(concat!("lua/", $name, ".lua")));
            Script { name: $name, source, sha: fred::util::sha1_hash(source) }
        });
        &SCRIPT
    }};
}

pub(super) use script;

pub fn number(number: u64) -> Value {
    Value::Integer(number as i64)
}

pub fn millis(duration: Duration) -> Value {
    number(duration.as_millis() as u64)
}

/// A script's answer, or a part of one.
pub struct Reply(pub Value);

impl Reply {
    pub fn list(self) -> impl Iterator<Item = Self> {
        self.0.into_array().into_iter().map(Self)
    }

    pub fn parts<const N: usize>(self) -> Result<[Self; N]> {
        self.list()
            .collect::<Vec<_>>()
            .try_into()
            .map_err(|_| Error::Unreachable("a script's answer is malformed".into()))
    }

    pub fn number(&self) -> u64 {
        self.0.as_u64().unwrap_or(0)
    }

    pub fn line<T>(&self, parse: impl Fn(&str) -> Option<T>) -> Option<T> {
        parse(&self.0.as_str()?)
    }

    /// The items that `parse` can read.
    pub fn lines<T>(self, parse: impl Fn(&str) -> Option<T>) -> Vec<T> {
        self.list().filter_map(|item| item.line(&parse)).collect()
    }
}
