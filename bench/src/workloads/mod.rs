//! The workloads by name. docs/benchmarks.md says what each one does.

mod connections;
mod recovery;
mod rest;
mod updates;
mod watchers;

use crate::action::Action;
use crate::bench::{Bench, Shape};
use anyhow::{Context, Result, ensure};

type Workload = fn(&mut Bench) -> Result<()>;

#[derive(PartialEq)]
enum Needs {
    AnyPeer,
    Presenced,
    Redis,
}
use Needs::{AnyPeer, Presenced, Redis};

const WORKLOADS: &[(&str, &str, Needs, Workload)] = &[
    ("lone", "50x4x1", AnyPeer, updates::cursors),
    ("small", "200x3x3", AnyPeer, updates::cursors),
    ("team", "20x10x10", AnyPeer, updates::cursors),
    ("full", "1x50x50", AnyPeer, updates::cursors),
    ("crowd", "1x300x300", AnyPeer, updates::cursors),
    ("idle", "2000x5", AnyPeer, connections::idle),
    ("storm", "1x1000", AnyPeer, connections::storm),
    ("rest", "1x50", AnyPeer, rest::roster),
    ("viewports", "1x500x50", Presenced, updates::viewports),
    ("beside", "1x5000x500", Presenced, updates::beside),
    ("data", "4x5x5", Presenced, |bench| updates::repeat(bench, Action::Data, None)),
    ("events", "10x5x5", Presenced, |bench| updates::repeat(bench, Action::Event, None)),
    ("churn", "40x5x5", Presenced, |bench| updates::repeat(bench, Action::Churn, None)),
    ("refresh", "200x5x5", Presenced, |bench| updates::repeat(bench, Action::Refresh, None)),
    ("reconnect", "300x5", Presenced, connections::reconnect),
    ("watch-first", "500x3x1", Presenced, watchers::first),
    ("watch-quiet", "1x2x1000", Presenced, watchers::changes),
    ("watch-crowd", "1x500x100", Presenced, watchers::changes),
    ("bulk", "100x5", Presenced, rest::bulk),
    ("calls", "100x10", Presenced, rest::each_call),
    ("admin-rooms", "100x1", Presenced, rest::admin_rooms),
    ("socketless", "300x5", Presenced, rest::socketless),
    ("sweep", "3000x5", Redis, recovery::sweep),
    ("repair", "3000x5", Redis, recovery::repair),
];

/// Reads `NAME`, `NAME:SHAPE` or a bare shape, which is moving cursors, or idle if nobody moves.
pub fn find(text: &str, is_presenced: bool, has_redis: bool) -> Result<(Workload, Shape)> {
    if let Ok(shape) = text.parse::<Shape>() {
        return Ok((if shape.actors == 0 { connections::idle } else { updates::cursors }, shape));
    }
    let (name, shape) = text.split_once(':').map_or((text, None), |(name, shape)| (name, Some(shape)));
    let (_, usual, needs, workload) = WORKLOADS.iter().find(|(known, ..)| *known == name).with_context(|| {
        let names: Vec<_> = WORKLOADS.iter().map(|(name, ..)| *name).collect();
        format!("{name} is neither a shape such as 200x3x1 nor one of: {}", names.join(" "))
    })?;
    ensure!(*needs == AnyPeer || is_presenced, "{name} runs on presenced only");
    ensure!(*needs != Redis || has_redis, "{name} runs on presenced-redis only");
    Ok((*workload, shape.unwrap_or(usual).parse()?))
}
