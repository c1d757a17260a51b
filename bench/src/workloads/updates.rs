//! Steady streams of updates: what they cost, and how late they arrive.

use crate::action::Action;
use crate::bench::{Bench, setting};
use crate::clock::{SECOND, to_seconds};
use crate::report::percentile_ms;
use crate::session::Session;
use crate::usage::{SystemCalls, thread_name};
use anyhow::{Result, ensure};
use serde_json::json;

/// How long after the window an update may arrive and still count as delivered.
const GRACE: u64 = SECOND;
/// About this many (viewer, sender) pairs have their updates decoded, and at least one viewer in a hundred.
const SAMPLED_PAIRS: usize = 1500;

pub fn cursors(bench: &mut Bench) -> Result<()> {
    repeat(bench, Action::Move, None)
}

pub fn viewports(bench: &mut Bench) -> Result<()> {
    repeat(bench, Action::Roam, Some(Action::Pan))
}

/// In each room the actors repeat `action`, and the rest `otherwise`.
pub fn repeat(bench: &mut Bench, action: Action, otherwise: Option<Action>) -> Result<()> {
    let shape = bench.shape;
    ensure!((1..=shape.size).contains(&shape.actors), "a room of {0} has 1 to {0} movers", shape.size);
    bench.connect_all(shape.members())?;
    // An odd stride samples both gateways of a pair.
    let stride = (shape.users() * shape.actors.min(shape.size - 1)).div_ceil(SAMPLED_PAIRS).min(100) | 1;
    for session in &mut bench.swarm.sessions {
        session.sampled = session.user % stride == 0;
    }
    measure(bench, |session| if shape.place(session) < shape.actors { Some(action) } else { otherwise })
}

/// Times only a room of four movers, who share the server with the shape's rooms.
pub fn beside(bench: &mut Bench) -> Result<()> {
    let shape = bench.shape;
    let four = (0..4).map(|gateway| Session { room: shape.rooms, gateway, sampled: true, ..Session::default() });
    bench.connect_all(shape.members().chain(four))?;
    measure(bench, |session| (session.sampled || shape.place(session) < shape.actors).then_some(Action::Move))
}

/// Sets the users acting, and reports one window of it.
pub fn measure(bench: &mut Bench, action_of: impl Fn(&Session) -> Option<Action>) -> Result<()> {
    let time = setting("MEASURE", 8)?;
    let pairs = bench.swarm.start(action_of);
    bench.warm_up()?;
    let calls = std::env::var_os("SYSCALLS").map(|_| SystemCalls::count_for(&bench.server, time)).transpose()?;
    let start = bench.open_window(time);
    bench.swarm.run_for(time)?;
    let used = bench.put_usage(&start);
    // Once every pair has seen a later update, no more of the window's can count.
    bench.swarm.run_until(GRACE, |swarm| calls.is_none() && swarm.tally.pairs_past_window >= pairs)?;
    bench.put_traffic(used.wall);
    bench.put_cost("update", bench.swarm.tally.sent as usize, &used);

    let viewers = bench.swarm.sessions.iter().filter(|session| session.sampled).count() as f64;
    let (tally, report) = (&mut bench.swarm.tally, &mut bench.report);
    let (sent, seen_per_s) = (tally.sent as f64, tally.latencies.len() as f64 / used.wall);
    report.put("window_s", to_seconds(time));
    report.put("updates_per_s", sent / used.wall);
    report.put("delivered", tally.delivered as f64 / tally.expected as f64);
    report.put("cursor_hz", seen_per_s / pairs as f64);
    report.put("seen_per_viewer_s", seen_per_s / viewers);
    report.put_latencies(&mut tally.latencies);
    report.put("generator_lag_p99_ms", percentile_ms(&mut tally.send_lags, 99));
    report.put("wakeups_per_update", used.wakeups / sent);
    if let Some(calls) = calls {
        report.put("syscalls_per_update", calls.total()? / sent);
    }
    if std::env::var_os("UNPINNED").is_some() {
        let threads = used.threads.iter().map(|(id, time)| json!({"name": thread_name(*id), "cpu": time / used.wall}));
        report.set("threads", threads.collect::<Vec<_>>());
    }
    Ok(())
}
