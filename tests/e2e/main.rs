//! Black-box tests: real processes, real sockets and a real Redis.
//!
//! Most tests wait rather than compute, so `cargo test --test e2e -- --test-threads 8` is much quicker on few cores.

#[path = "../common/mod.rs"]
mod common;

mod admin;
mod crowds;
mod documents;
mod draining;
mod events;
mod faults;
mod grace;
mod guests;
mod guide;
mod identity;
mod keep_alive;
mod keys;
mod late_joiners;
mod leaving;
mod limits;
mod logs_and_metrics;
mod paging;
mod problems;
mod program;
mod raw;
mod redis_use;
mod rfc6455;
mod rooms;
mod viewers;
mod watch_limits;
mod watch_pace;
mod watching;
