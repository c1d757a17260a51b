//! What the tests stand on: processes, clients, tokens and waiting.
//!
//! Each test target has a symbolic link to this folder, so that `mod common;` finds it.

#![allow(dead_code, unused_imports, unused_macros, reason = "each test target uses only a part")]

mod client;
mod gateway;
mod process;
mod redis;
mod rest;
mod service;
mod tokens;
mod view;
mod wait;

pub use client::Client;
pub use gateway::{ADMIN_KEY, API_KEY, Gateway, Settings, flag, presenced};
pub use nix::sys::signal::Signal;
pub use process::{Process, fails, succeeds};
pub use redis::{Redis, RedisServer, redis_call};
pub use rest::{Reply, Rest, encode, pluck};
pub use serde_json::{Value, json};
pub(crate) use service::on_both_stores;
pub use service::{LEASE, LONG_GRACE, Service, Store};
pub use std::time::{Duration, Instant};
pub use tokens::{JWT_SECRET, claims, now, sign, token, token_with};
pub use tokio::time::sleep;
pub use view::View;
pub use wait::{WAIT_TIMEOUT, eventually, eventually_eq, ms};
