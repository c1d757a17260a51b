//! Property tests of the pure logic. They have fixed seeds, no sockets and a clock of their own.
//!
//! `PROPTEST_CASES=5000 PROPTEST_RNG_SEED=2 cargo test --test room` searches further.

#[path = "../common/mod.rs"]
mod common;

mod frames;
mod grants;
mod guests;
mod viewers;
mod walks;

use proptest::test_runner::{Config, RngSeed};

/// The same `cases` at every run, unless the environment says otherwise, which `proptest!` reads.
fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
