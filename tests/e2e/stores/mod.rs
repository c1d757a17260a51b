//! The guarantees written on the `Store` trait. Each case is written once, and runs in memory and on Redis.
//! `scripts/test-stores` runs them on Redis 8 and Valkey too.

mod bans;
mod channels;
mod differential;
mod formats;
mod holds;
mod leases;
mod listings;
mod rig;
mod writes;
