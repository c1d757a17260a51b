//! Connections without movement: holding them, and many arriving at once.

use crate::api::Api;
use crate::bench::{Bench, STEADILY, setting};
use crate::clock::{SECOND, to_seconds};
use crate::session::Session;
use crate::usage::{Usage, rss_kib};
use anyhow::{Result, ensure};

/// A storm is over once the server has been silent for this long.
const QUIET: u64 = SECOND * 3 / 2;

pub fn idle(bench: &mut Bench) -> Result<()> {
    // Long enough to hold one round of every peer's heartbeat.
    let time = setting("MEASURE", 30)?;
    let (empty, empty_redis) = (Memory::of(bench), bench.server.redis_info("used_memory"));
    let start = Usage::now(&bench.server);
    bench.swarm.join(bench.shape.members(), STEADILY)?;
    let (used, joined) = (start.elapsed(&bench.server), bench.swarm.joined as f64);
    bench.put_cost("join", bench.swarm.joined, &used);
    bench.report.put("joins_per_s", joined / used.wall);
    bench.report.put("join_generator_cpu", used.generator / used.wall);

    bench.warm_up()?;
    let start = bench.open_window(time);
    bench.swarm.run_for(time)?;
    let used = bench.put_usage(&start);
    bench.put_traffic(used.wall);
    let full = Memory::of(bench);
    bench.report.put("window_s", to_seconds(time));
    bench.report.put("empty_rss_mib", empty.all / 1024.0);
    bench.report.put("rss_kib_per_connection", (full.all - empty.all) / joined);
    if let (Some(before), Some(after)) = (empty_redis, bench.server.redis_info("used_memory")) {
        bench.report.put("gateway_kib_per_connection", (full.gateways - empty.gateways) / joined);
        bench.report.put("redis_kib_per_connection", (after - before) / 1024.0 / joined);
    }
    Ok(())
}

/// Resident KiB.
struct Memory {
    all: f64,
    gateways: f64,
}

impl Memory {
    fn of(Bench { server, .. }: &Bench) -> Self {
        Self { all: rss_kib(server.pids()), gateways: rss_kib(server.gateways.iter().map(|gateway| gateway.pid)) }
    }
}

/// From the first connect until everyone is in and the server is silent.
pub fn storm(bench: &mut Bench) -> Result<()> {
    let (shape, sampled) = (bench.shape, bench.is_presenced);
    let start = bench.open_window(60 * SECOND);
    bench.swarm.join(shape.members().map(|member| Session { sampled, ..member }), usize::MAX)?;
    ride_out(bench, &start)?;
    if sampled {
        let exact = counts_are_exact(bench)?;
        bench.report.set("exact", exact);
    }
    Ok(())
}

/// Everybody but one witness a room loses their socket and resumes at once.
pub fn reconnect(bench: &mut Bench) -> Result<()> {
    let shape = bench.shape;
    ensure!(shape.size > 1, "a room needs a witness and somebody to reconnect");
    let members =
        shape.members().enumerate().map(|(user, member)| Session { sampled: user % shape.size == 0, ..member });
    bench.connect_all(members)?;
    bench.swarm.run_for(SECOND / 2)?;
    let others = bench.swarm.sessions.iter().filter(|session| !session.sampled);
    let (users, ids): (Vec<_>, Vec<_>) = others.map(|session| (session.user, session.id.clone())).unzip();

    let start = bench.open_window(60 * SECOND);
    bench.swarm.reconnect(&users)?;
    let used = ride_out(bench, &start)?;
    bench.put_cost("resume", users.len(), &used);
    let kept_ids = users.iter().zip(&ids).all(|(&user, id)| bench.swarm.sessions[user].id == *id);
    let exact = kept_ids && bench.leaves().is_empty() && counts_are_exact(bench)?;
    bench.report.set("exact", exact);
    Ok(())
}

/// Called once everyone is in: waits for silence, and reports the whole storm.
fn ride_out(bench: &mut Bench, start: &Usage) -> Result<Usage> {
    bench.report.put("all_joined_s", start.elapsed(&bench.server).wall);
    bench.settle(QUIET)?;
    let used = bench.put_usage(start);
    let (tally, report) = (&bench.swarm.tally, &mut bench.report);
    report.put("cpu_s", used.server);
    report.put("settled_s", to_seconds(tally.last_news.saturating_sub(tally.window.start)));
    report.put("bytes_sent", tally.bytes as f64);
    report.put("messages_sent", tally.messages as f64);
    Ok(used)
}

/// Whether the sampled users, and REST on every gateway, count each room as it is.
fn counts_are_exact(bench: &Bench) -> Result<bool> {
    let mut exact = Bench::all_count(&bench.swarm, bench.shape.size);
    for gateway in &bench.server.gateways {
        exact &= Api::new(gateway.port)?.counts(bench.shape.rooms, bench.shape.size)?;
    }
    Ok(exact)
}
