//! Real hubs on one store and a paused clock, under random people and random faults.
//!
//! Each gateway has its own distance from the store and a clock that is wrong. Some stories have many watchers, and
//! some have rooms that turn into crowds at a handful of people.
//!
//! Every frame, snapshot, event, watcher's view and REST answer is judged as it comes. Two leases after the faults
//! stop, they must all equal the live connections and the viewers with no socket.
//!
//! `SEEDS=0..100000` runs more seeds, and `SEEDS=17..18` repeats one with its story.

#[path = "../common/mod.rs"]
mod common;

mod checks;
mod faults;
mod network;
mod people;
mod truth;
mod world;

use std::{ops::Range, panic::catch_unwind, time::Duration};

const LEASE: Duration = Duration::from_secs(10);
const GRACE: Duration = Duration::from_secs(8);

fn seeds() -> Range<u64> {
    let seeds = std::env::var("SEEDS").unwrap_or("0..400".into());
    let (first, end) = seeds.split_once("..").expect("SEEDS is FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn never_a_ghost_and_never_a_flicker() {
    let run = |seed| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        runtime.block_on(world::run(seed, seeds().count() == 1));
        // A task that panics is swallowed by its runtime, so the hook below counts them.
        assert_eq!(PANICS.take(), 0, "a task panicked");
    };
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        PANICS.set(PANICS.get() + 1);
        report(panic);
    }));
    let fails = |seed: &u64| catch_unwind(|| run(*seed)).inspect_err(|_| PANICS.set(0)).is_err();
    let failed: Vec<_> = seeds().filter(fails).inspect(|seed| eprintln!("^ seed {seed}")).take(10).collect();
    assert!(failed.is_empty(), "these seeds fail: {failed:?}");
}

thread_local!(static PANICS: std::cell::Cell<usize> = const { std::cell::Cell::new(0) });
