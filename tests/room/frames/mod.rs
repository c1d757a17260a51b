//! Whatever happens in a room, a client that applies its frames holds the truth, at the promised pace.
//!
//! `ops` says what can happen. `world` does it both to real rooms and to `truth`, a plain model of the protocol.
//! After every flush, `client` and `crowd` compare the two.

mod client;
mod crowd;
mod gateway;
mod ops;
mod truth;
mod world;

use proptest::prelude::*;
use serde_json::json;

use ops::{Op, ops};
use world::{Shape, World};

pub const SMALL: Shape = Shape { gateways: 1, above: [1000, 2000], places: 0 };
/// Tiers this low are crossed many times in one short run.
const RESTLESS: Shape = Shape { gateways: 1, above: [5, 10], places: 2 };
const CROWD: Shape = Shape { gateways: 1, above: [1, 12], places: 3 };
const DEFAULT: Shape = Shape { gateways: 2, above: [50, 200], places: 20 };

proptest! {
    #![proptest_config(crate::seeded(100))]

    #[test]
    fn clients_of_a_small_room_hold_the_truth(ops in ops(Op::any)) {
        World::run(SMALL, ops);
    }

    #[test]
    fn clients_of_two_gateways_hold_the_truth(ops in ops(Op::any)) {
        World::run(Shape { gateways: 2, ..SMALL }, ops);
    }

    #[test]
    fn clients_are_right_through_any_number_of_crossings(ops in ops(Op::tidal), gateways in 1..=2usize) {
        World::run(Shape { gateways, ..RESTLESS }, ops);
    }

    #[test]
    fn samples_follow_interest_and_do_not_flicker(ops in ops(Op::milling)) {
        World::run(CROWD, [Op::Rush(9)].into_iter().chain(ops));
    }
}

#[test]
fn a_room_steps_up_at_51_and_201_and_down_at_160_and_40() {
    let mut world = World::new(DEFAULT);
    let mut size = 0;
    for (next, tick) in [(50, 50), (51, 100), (200, 100), (201, 200), (161, 200), (160, 100), (41, 100), (40, 50)] {
        world.apply(if next > size { Op::Rush(next - size) } else { Op::Exodus(size - next) });
        world.apply(Op::Wait(600));
        size = next;
        for view in world.views() {
            assert_eq!((view.tick, view.summary.is_some()), (tick, tick > 50), "with {size}");
            assert!(if tick > 50 { view.peers.len() <= 21 } else { view.peers.len() == size }, "with {size}");
        }
    }
}

#[test]
fn a_join_or_a_leave_in_a_crowd_reaches_the_others_only_in_a_summary() {
    let mut world = World::new(DEFAULT);
    world.apply(Op::Rush(60));
    world.apply(Op::Wait(3000));
    let before: Vec<_> = world.views().map(|view| view.events.len()).collect();
    for _ in 0..20 {
        world.apply(Op::Join { gateway: 0, user: 0, role: presenced::protocol::Role::Viewer, fields: json!({}) });
        world.apply(Op::Wait(20));
    }
    for who in (70..80).rev() {
        world.apply(Op::Leave(who));
    }
    world.apply(Op::Wait(3000));
    for (view, before) in world.views().zip(before) {
        let news = &view.events[before..];
        assert!(news.len() <= 3 && news.iter().all(|event| event["t"] == "summary"), "{news:?}");
    }
}
