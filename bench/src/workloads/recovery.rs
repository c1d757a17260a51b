//! The death of a gateway, and of Redis.

use crate::bench::Bench;
use crate::clock::{SECOND, now, to_seconds};
use crate::session::Session;
use crate::swarm::Swarm;
use crate::usage::Usage;
use anyhow::{Context, Result, ensure};
use std::time::Duration;

const WAIT_TIMEOUT: u64 = 40 * SECOND;

/// The gateway that holds every member is killed, and a witness in each room, on the other, sees them leave.
pub fn sweep(bench: &mut Bench) -> Result<()> {
    let shape = bench.shape;
    let members = shape.members().map(|member| Session { gateway: 0, ..member });
    bench.connect_all(members.chain(shape.witnesses()))?;
    wait(bench, "the witnesses to see everyone", |swarm| Bench::all_count(swarm, shape.size + 1))?;

    bench.server.gateways.remove(0).kill()?;
    let (killed, start) = (now(), Usage::now(&bench.server));
    wait(bench, "the sweep", |swarm| Bench::all_count(swarm, 1))?;
    let used = bench.put_usage(&start);
    bench.put_cost("user", shape.users(), &used);
    let leaves = bench.leaves();
    for (key, time) in [("first_left_s", leaves.first()), ("last_left_s", leaves.last())] {
        bench.report.put(key, time.map_or(f64::NAN, |time| to_seconds(time.saturating_sub(killed))));
    }
    bench.report.set("exact", leaves.len() == shape.users() && bench.api()?.counts(shape.rooms, 1)?);
    bench.ousted = shape.users();
    Ok(())
}

/// Redis is killed, and comes back empty once every user has been told.
pub fn repair(bench: &mut Bench) -> Result<()> {
    let shape = bench.shape;
    let all_degraded = |on| move |swarm: &Swarm| swarm.sessions.iter().all(|session| session.heard.degraded == on);
    bench.connect_all(shape.members().map(|member| Session { sampled: true, ..member }))?;
    wait(bench, "everyone to see everyone", |swarm| Bench::all_count(swarm, shape.size))?;

    bench.server.redis.context("this needs Redis")?.kill()?;
    let noticed = wait(bench, "`degraded` to begin", all_degraded(true))?;
    bench.server.restart_redis()?;
    let start = Usage::now(&bench.server);
    let recovered = wait(bench, "`degraded` to end", all_degraded(false))?;

    // Until it is sure of its counts, REST answers 503.
    let (api, deadline) = (bench.api()?, now() + WAIT_TIMEOUT);
    let counted_right = bench.swarm.during(|| {
        loop {
            match api.counts(shape.rooms, shape.size) {
                Err(_) if now() < deadline => std::thread::sleep(Duration::from_millis(100)),
                answer => return answer,
            }
        }
    })?;
    let used = bench.put_usage(&start);
    bench.put_cost("user", shape.users(), &used);
    bench.report.put("noticed_s", noticed);
    bench.report.put("recovered_s", recovered);
    bench.report.put("rest_back_s", used.wall);
    bench.report.set("exact", counted_right && bench.leaves().is_empty() && Bench::all_count(&bench.swarm, shape.size));
    Ok(())
}

/// How many seconds it took until `done`.
fn wait(bench: &mut Bench, what: &str, done: impl Fn(&Swarm) -> bool) -> Result<f64> {
    let start = now();
    ensure!(bench.swarm.run_until(WAIT_TIMEOUT, done)?, "gave up waiting for {what}");
    Ok(to_seconds(now() - start))
}
