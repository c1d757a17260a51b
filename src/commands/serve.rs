//! `presenced serve`: sets the process up, and runs a gateway until a signal or a panic.

use super::{
    banner,
    logs::{self, Logs},
    park_delay,
    service::Service,
};
use crate::{
    config::{self, Config, Flags},
    tasks::Tasks,
};
use anyhow::Result;
use std::{process::ExitCode, time::Duration};
use tokio::signal::unix::{SignalKind, signal};

pub fn run(flags: Flags) -> Result<ExitCode> {
    let config = Config::new(&flags)?;
    let runtime =
        tokio::runtime::Builder::new_multi_thread().on_thread_park(park_delay::when_busy).enable_all().build()?;
    let logs = Logs::start(flags.log, flags.audit_log)?;
    // Spawned, because supervising from this thread would wake it whenever any connection's task ended.
    let served = runtime.block_on(runtime.spawn(async move { serve(&flags, config).await }));
    let code = match served.unwrap_or_else(|panic| Err(panic.into())) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            // Returning the error would have it written straight to stderr, which may be blocked.
            tracing::error!("{error:#}");
            ExitCode::FAILURE
        }
    };
    // Dropping the runtime would wait for name lookups that may never end.
    runtime.shutdown_background();
    logs.finish();
    Ok(code)
}

async fn serve(flags: &Flags, mut config: Config) -> Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    for variable in config::unknown_variables() {
        tracing::warn!(variable, "this variable is no setting, and is ignored; `presenced serve --help` lists them");
    }
    let tasks = Tasks::default();
    tasks.spawn(logs::count_dropped_lines());

    let made_up = std::mem::take(&mut config.made_up);
    let service = Service::start(flags, config, tasks.clone()).await?;
    if flags.demo {
        banner::show(service.address(), &made_up).await;
    }
    service.log_addresses();

    // The delay is for load balancers to notice. Somebody at a terminal has none, and can press Ctrl-C again.
    let delay = tokio::select! {
        _ = terminate.recv() => flags.drain_delay,
        _ = interrupt.recv() => Duration::ZERO,
        panic = tasks.supervise() => return Err(service.stop_after_panic(panic).await),
    };
    tokio::select! {
        () = service.drain(delay, flags.drain, flags.handshake) => Ok(()),
        _ = interrupt.recv() => Ok(()),
        panic = tasks.supervise() => Err(service.stop_after_panic(panic).await),
    }
}
