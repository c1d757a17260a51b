//! `presenced serve`: wires the modules together, and drains on a signal.

use super::{health::local, logs, park_delay, print};
use crate::{
    api::{self, Api, Descriptors},
    config::{Config, Flags},
    gateway::Gateway,
    hub::{Hub, World},
    store::{memory::Memory, redis::Redis},
};
use anyhow::{Context, Result};
use std::{net::SocketAddr, sync::Arc};
use tokio::{
    signal::unix::{SignalKind, signal},
    time::{sleep, timeout},
};

/// Each has a lock of its own, so that rooms on different threads seldom meet.
const MEMORY_PARTITIONS: usize = 8;

pub fn run(flags: &Flags) -> Result<()> {
    let config = Config::new(flags)?;
    logs::start(flags.log, flags.audit_log)?;
    let runtime =
        tokio::runtime::Builder::new_multi_thread().on_thread_park(park_delay::when_busy).enable_all().build()?;
    let served = runtime.block_on(serve(flags, config));
    // Dropping the runtime would wait for name lookups that may never end.
    runtime.shutdown_background();
    served
}

async fn serve(flags: &Flags, mut config: Config) -> Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let descriptors = Descriptors::claim(flags.max_sockets).context("the open-file limit cannot be read")?;
    if descriptors.sockets < flags.max_sockets {
        tracing::warn!(
            sockets = descriptors.sockets,
            "the open-file limit allows fewer sockets than PRESENCE_MAX_SOCKETS"
        );
    }
    config.gateway.max_sockets = descriptors.sockets;
    let bind = |address, name| api::bind(address).with_context(|| format!("{name}: cannot listen on {address}"));
    let (main, metrics) =
        (bind(flags.listen, "PRESENCE_LISTEN")?, bind(flags.metrics_listen, "PRESENCE_METRICS_LISTEN")?);

    let (world, store) = (World::real(), if config.redis.is_some() { "redis" } else { "memory" });
    let hub = Hub::start(config.hub, world, |tenant| match config.redis {
        Some(settings) => Redis::connect(settings, tenant),
        None => Memory::new(MEMORY_PARTITIONS, world.wall).connect(tenant),
    });
    let gateway = Gateway::start(config.gateway, hub.clone());
    hub.first_contact().await;

    let address = main.local_addr()?;
    if flags.demo {
        print(&banner(address, &config.made_up))?;
    }
    tracing::info!(%address, metrics = %metrics.local_addr()?, store, version = env!("CARGO_PKG_VERSION"), "listening");
    let router = api::router(Arc::new(Api { settings: config.api, hub: hub.clone(), gateway: gateway.clone() }));
    tokio::spawn(api::serve(main, router, descriptors.connections, flags.handshake));
    tokio::spawn(api::serve(metrics, api::metrics_router(hub.clone()), Descriptors::FEW, flags.handshake));

    // The delay is for load balancers to notice. Somebody at a terminal has none, and can press Ctrl-C again.
    let delay = tokio::select! {
        _ = terminate.recv() => flags.drain_delay,
        _ = interrupt.recv() => Default::default(),
    };
    tracing::info!("draining");
    hub.start_draining();
    let drain = async {
        sleep(delay).await;
        _ = timeout(flags.drain, gateway.drain(flags.drain)).await;
    };
    tokio::select! {
        () = drain => tracing::info!("drained"),
        _ = interrupt.recv() => {}
    }
    Ok(())
}

fn banner(address: SocketAddr, made_up: &[(&str, String)]) -> String {
    let url = format!("http://{}", local(address));
    let mut text = format!("\nOpen {url}/ in two windows. The API is at {url}/docs\n\n");
    if !made_up.is_empty() {
        text += "These secrets were made up for this run:\n\n";
        made_up.iter().for_each(|(name, value)| text += &format!("  export {name}={value}\n"));
        text += "\n";
    }
    let key = made_up.iter().find(|(name, _)| *name == "PRESENCE_API_KEY").map_or("$PRESENCE_API_KEY", |(_, key)| key);
    text + &format!(
        "Ask who is on the whiteboard:\n\n  curl -H \"Authorization: Bearer {key}\" {url}/v1/rooms/demo:board/viewers\n\n"
    )
}
