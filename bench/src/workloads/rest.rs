//! The REST and admin calls.

use crate::api::{Call, MOST_ROOMS};
use crate::bench::{Bench, Shape, setting};
use crate::clock::{SECOND, now, to_seconds};
use crate::report::Report;
use crate::usage::Usage;
use anyhow::{Context, Result, ensure};
use serde_json::json;
use std::process::Command;

/// How often a call is timed.
const REPEATS: usize = 500;
/// How many callers place socketless viewers at a time.
const CALLERS: usize = 8;

/// wrk asks who is in a room, on 32 connections.
pub fn roster(bench: &mut Bench) -> Result<()> {
    let (path, header) = bench.swarm.adapter.roster_request(0).context("this peer has no roster call")?;
    let url = format!("http://127.0.0.1:{}{path}", bench.server.gateways[0].port);
    fill_rooms(bench)?;
    let body = bench.swarm.during(|| output("curl", &["-fsS", "-m5", "--noproxy", "*", "-H", &header, &url]))?;
    // presenced lists a first page of 100.
    ensure!(body.matches("\"u").count() >= bench.shape.size.min(100), "the roster does not list everyone: {body}");
    bench.report.put("response_bytes", body.len() as f64);

    let wrk =
        |seconds: u64| output("wrk", &["-t1", "-c32", &format!("-d{seconds}s"), "--latency", "-H", &header, &url]);
    let (warmup, window) = (setting("WARMUP", 3)?.div_ceil(SECOND), setting("MEASURE", 8)?.div_ceil(SECOND));
    bench.swarm.during(|| wrk(warmup))?;
    let start = Usage::now(&bench.server);
    let said = bench.swarm.during(|| wrk(window))?;
    let used = bench.put_usage(&start);
    ensure!(!said.contains("Non-2xx") && !said.contains("Socket errors"), "requests failed: {said}");
    let count = said.split(" requests in").next().and_then(|head| head.split_whitespace().last());
    let requests: f64 = count.context("no count from wrk")?.parse()?;
    bench.report.set("warmup_s", warmup);
    bench.report.set("window_s", window);
    bench.report.put("requests_per_s", requests / used.wall);
    bench.report.put("requests_per_cpu_s", requests / used.server);
    Ok(())
}

/// One caller asks about all the rooms at once.
pub fn bulk(bench: &mut Bench) -> Result<()> {
    let Shape { rooms, size, .. } = bench.shape;
    ensure!(rooms <= MOST_ROOMS, "a query names at most {MOST_ROOMS} rooms");
    fill_rooms(bench)?;
    bench.report = time(bench, REPEATS, 1, |_| Call::query(0..rooms))?;
    bench.report.set("exact", bench.api()?.counts(rooms, size)?);
    Ok(())
}

/// One caller makes each call in turn, going round the rooms and the users.
pub fn each_call(bench: &mut Bench) -> Result<()> {
    let Shape { rooms, size, .. } = bench.shape;
    let room = |n| n % rooms;
    let user = |n| room(n) * size + n / rooms % size;
    let event = json!({"name": "saved", "data": {"version": 7}});
    let calls: [(&str, &dyn Fn(usize) -> Call); 12] = [
        ("viewers", &|n| Call::get(format!("/v1/rooms/r{}/viewers", room(n)))),
        ("viewer", &|n| Call::get(format!("/v1/rooms/r{}/viewers/u{}", room(n), user(n)))),
        ("query", &|n| Call::query(room(n)..rooms.min(room(n) + 10))),
        ("user_rooms", &|n| Call::get(format!("/v1/users/u{}/rooms", user(n)))),
        ("put", &|n| Call::put_viewer(room(n), n, 60)),
        ("renew", &|n| Call::put_viewer(room(n), n, 60)),
        ("delete", &|n| Call::delete(format!("/v1/rooms/r{}/viewers/s{n}", room(n)))),
        ("event", &|n| Call::post(format!("/v1/rooms/r{}/events", room(n)), event.clone())),
        ("admin_rooms", &|_| Call::get("/v1/admin/rooms")),
        ("admin_room", &|n| Call::get(format!("/v1/admin/rooms/r{}", room(n)))),
        ("admin_gateways", &|_| Call::get("/v1/admin/gateways")),
        ("kick", &|n| Call::delete(format!("/v1/admin/users/u{}/connections", user(n)))),
    ];
    fill_rooms(bench)?;
    for (name, call) in calls {
        let report = time(bench, REPEATS, 1, call)?;
        bench.report.set(name, report.0);
    }
    let kicked = REPEATS.min(bench.shape.users());
    bench.swarm.run_until(SECOND, |swarm| swarm.lost >= kicked)?;
    bench.report.set("exact", bench.swarm.lost == kicked);
    bench.ousted = kicked;
    Ok(())
}

/// A page of 100 rooms, among rooms that socketless viewers keep open.
pub fn admin_rooms(bench: &mut Bench) -> Result<()> {
    let (shape, page) = (bench.shape, |_| Call::get("/v1/admin/rooms?limit=100"));
    time(bench, shape.users(), CALLERS, |n| Call::put_viewer(n / shape.size, n, 3600))?;
    bench.report = time(bench, REPEATS, 1, page)?;
    let listed = bench.api()?.json(&page(0))?["rooms"].as_array().map(Vec::len);
    bench.report.set("exact", listed == Some(shape.rooms.min(100)));
    Ok(())
}

/// Socketless viewers come, renew with a TTL of a second and run out, before a witness in each room.
pub fn socketless(bench: &mut Bench) -> Result<()> {
    let shape = bench.shape;
    bench.connect_all(shape.witnesses())?;
    bench.report = time(bench, shape.users(), CALLERS, |n| Call::put_viewer(n / shape.size, n, 3600))?;
    let all_came = bench.swarm.run_until(2 * SECOND, |swarm| Bench::all_count(swarm, shape.size + 1))?;

    let api = bench.api()?;
    let renewals: Vec<_> = (0..shape.users()).map(|n| Call::put_viewer(n / shape.size, n, 1)).collect();
    let last_due = bench.swarm.during(|| api.time(&renewals, CALLERS).map(|_| now() + SECOND))?;
    let all_left = bench.swarm.run_until(30 * SECOND, |swarm| Bench::all_count(swarm, 1))?;
    let leaves = bench.leaves();
    bench.report.put("last_left_s", leaves.last().map_or(f64::NAN, |&time| to_seconds(time) - to_seconds(last_due)));
    bench.report.set("exact", all_came && all_left && leaves.len() == shape.users());
    Ok(())
}

fn fill_rooms(bench: &mut Bench) -> Result<()> {
    bench.connect_all(bench.shape.members())?;
    Ok(bench.swarm.run_for(SECOND / 2)?)
}

/// Makes `count` calls, and reports their latency and cost.
fn time(bench: &mut Bench, count: usize, callers: usize, call: impl Fn(usize) -> Call) -> Result<Report> {
    let (api, calls): (_, Vec<_>) = (bench.api()?, (0..count).map(call).collect());
    let redis_reads = |bench: &Bench| bench.server.redis_info("total_reads_processed");
    let earlier = std::mem::take(&mut bench.report);
    let (reads, start) = (redis_reads(bench), Usage::now(&bench.server));
    let mut times = bench.swarm.during(|| api.time(&calls, callers))?;
    let used = bench.put_usage(&start);
    bench.put_cost("call", count, &used);
    bench.report.put_latencies(&mut times);
    if let (Some(before), Some(after)) = (reads, redis_reads(bench)) {
        bench.report.put("redis_reads_per_call", (after - before) / count as f64);
    }
    Ok(std::mem::replace(&mut bench.report, earlier))
}

fn output(program: &str, args: &[&str]) -> Result<String> {
    let output = Command::new(program).args(args).output().with_context(|| format!("starting {program}"))?;
    ensure!(output.status.success(), "{program} failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}
