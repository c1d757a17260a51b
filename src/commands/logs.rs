//! Logs go to stderr: readable on a terminal, and JSON elsewhere.

use std::io::{IsTerminal, stderr};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{Layer, filter::Targets, fmt, layer::SubscriberExt};

/// Only this crate's own lines are let through, since libraries log commands and frames that hold secrets.
pub fn start(level: LevelFilter, audit: bool) -> anyhow::Result<()> {
    let json = || fmt::layer().with_writer(stderr).json().flatten_event(true);
    let ordinary = if stderr().is_terminal() {
        fmt::layer().with_writer(stderr).with_target(false).boxed()
    } else {
        json().boxed()
    };
    let ordinary = ordinary.with_filter(Targets::new().with_target("presenced", level)).boxed();
    let audit = audit.then(|| json().with_filter(Targets::new().with_target("audit", LevelFilter::INFO)).boxed());
    let layers: Vec<_> = [Some(ordinary), audit].into_iter().flatten().collect();
    Ok(tracing::subscriber::set_global_default(tracing_subscriber::registry().with(layers))?)
}
