//! Watchers. With two gateways they use the one that has no members, so that all they learn crosses Redis.

use super::updates::measure;
use crate::action::Action;
use crate::api::MOST_ROOMS;
use crate::bench::{Bench, Shape};
use crate::clock::SECOND;
use crate::session::Session;
use crate::usage::Usage;
use anyhow::{Result, ensure};

fn fill_rooms(bench: &mut Bench) -> Result<()> {
    ensure!(bench.shape.actors > 0, "the shape's third number is how many watch");
    bench.connect_all(bench.shape.members().map(|member| Session { gateway: 0, ..member }))?;
    Ok(bench.swarm.run_for(SECOND / 2)?)
}

/// Each watches the next `page` rooms, round and round.
fn watchers(shape: Shape, page: usize) -> impl Iterator<Item = Session> {
    (0..shape.actors).map(move |number| {
        let room = number % shape.rooms.div_ceil(page) * page;
        Session { room, watching: room..shape.rooms.min(room + page), gateway: 1, sampled: true, ..Session::default() }
    })
}

/// From sending a `watch` of 500 rooms to the answer for the last of them.
pub fn first(bench: &mut Bench) -> Result<()> {
    fill_rooms(bench)?;
    let start = Usage::now(&bench.server);
    bench.connect_all(watchers(bench.shape, MOST_ROOMS))?;
    let used = bench.put_usage(&start);
    let watchers = &bench.swarm.sessions[bench.shape.users()..];
    ensure!(watchers.iter().all(|watcher| watcher.joined), "a watcher was not answered for every room");
    let mut waits: Vec<_> = watchers.iter().map(|watcher| watcher.heard.answered_at - watcher.heard.asked_at).collect();
    let rooms = watchers.iter().map(|watcher| watcher.watching.len()).sum();
    bench.report.put_latencies(&mut waits);
    bench.put_cost("room", rooms, &used);
    Ok(())
}

/// From a change of activity to each watcher of its room. A tenth of the members change, and another tenth move.
pub fn changes(bench: &mut Bench) -> Result<()> {
    let shape = bench.shape;
    fill_rooms(bench)?;
    bench.connect_all(watchers(shape, 1))?;
    measure(bench, |session| match shape.place(session) % 10 {
        _ if !session.watching.is_empty() => None,
        0 => Some(Action::Churn),
        9 => Some(Action::Move),
        _ => None,
    })
}
