//! Runs one workload against a server on 127.0.0.1 and prints one JSON line. Started by `run`.
//!
//! A workload (`workloads`) drives a `swarm` of users, who speak a server's protocol through `adapters`,
//! and calls the REST `api`. It reads the `usage` of the `server` and writes the `report`.

mod action;
mod adapters;
mod api;
mod bench;
mod clock;
mod report;
mod server;
mod session;
mod swarm;
mod token;
mod usage;
mod workloads;

use anyhow::{Context, Result, bail};
use bench::Bench;
use report::Report;
use server::Server;
use swarm::Swarm;

fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [peer, protocol, name, gateways, redis @ ..] = &args[..] else {
        bail!("usage: yardstick PEER PROTOCOL WORKLOAD PORT:PID[,PORT:PID] [REDIS_PORT:PID]");
    };
    let is_presenced = peer.starts_with("presenced");
    let (workload, shape) = workloads::find(name, is_presenced, !redis.is_empty())?;
    let server = Server {
        gateways: gateways.split(',').map(str::parse).collect::<Result<_>>()?,
        redis: redis.first().map(|redis| redis.parse()).transpose()?,
    };
    let adapter = adapters::by_name(protocol).context("unknown protocol")?;
    let swarm = Swarm::new(adapter, server.gateways.iter().map(|gateway| gateway.port).collect())?;
    let mut bench = Bench { swarm, server, shape, is_presenced, ousted: 0, report: Report::default() };
    workload(&mut bench)?;

    let Bench { swarm, ousted, mut report, .. } = bench;
    report.set("peer", peer.as_str());
    report.set("workload", name.as_str());
    report.set("users", swarm.sessions.len());
    report.set("joined", swarm.joined);
    report.set("lost", swarm.lost.saturating_sub(ousted));
    report.set("unanswered", swarm.joining());
    report.set("errors", swarm.sessions.iter().map(|session| session.heard.errors).sum::<usize>());
    println!("{}", serde_json::Value::Object(report.0));
    Ok(())
}
