//! The guarantees written on the store's traits. Each case is written once, and runs in memory and on Redis.
//! `scripts/test-stores` runs them on Redis 8 and Valkey too.

#[path = "../common/mod.rs"]
mod common;

mod activities;
mod channels;
mod connections;
mod differential;
mod formats;
mod leases;
mod listings;
mod revocations;
mod rig;
mod viewers;
mod writes;
