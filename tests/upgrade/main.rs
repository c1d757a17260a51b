//! An earlier release and today's build on one Redis, as during a deploy. `scripts/test-upgrade` runs these.

mod backends;
mod common;
mod deploys;
mod members;
mod releases;
