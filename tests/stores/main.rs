//! The guarantees written on the store's traits. Each case is written once, and runs in memory and on Redis.
//! `scripts/test-stores` runs them on Redis 8 and Valkey too.

mod activities;
mod channels;
mod common;
mod connections;
mod differential;
mod formats;
mod leases;
mod listings;
mod revocations;
mod rig;
mod viewers;
mod writes;
