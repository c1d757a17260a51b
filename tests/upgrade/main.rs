//! An earlier release and today's build on one Redis, as during a deploy. `scripts/test-upgrade` runs these.

#[path = "../common/mod.rs"]
mod common;

mod backends;
mod deploys;
mod members;
mod releases;
