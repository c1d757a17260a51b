//! Logs go to stderr: readable on a terminal, and JSON elsewhere.
//!
//! A thread of their own writes them, so a reader that stalls never stalls the gateway. Lines that find its queue full
//! are dropped and counted.

use crate::metrics::METRICS;
use std::{
    backtrace::Backtrace,
    io::{self, IsTerminal, Write, stderr},
    sync::{OnceLock, mpsc},
    thread,
    time::Duration,
};
use tracing::level_filters::LevelFilter;
use tracing_appender::non_blocking::{ErrorCounter, NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::{Layer, filter::Targets, fmt, layer::SubscriberExt};

const MAX_QUEUED_LINES: usize = 8192;
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);
const METRIC_INTERVAL: Duration = Duration::from_secs(1);

static DROPPED: OnceLock<ErrorCounter> = OnceLock::new();

pub struct Logs(WorkerGuard);

impl Logs {
    /// Only this crate's own lines are let through, since libraries log commands and frames that hold secrets.
    pub fn start(level: LevelFilter, audit: bool) -> anyhow::Result<Self> {
        let queue = NonBlockingBuilder::default().lossy(true).buffered_lines_limit(MAX_QUEUED_LINES);
        let (writer, guard) = queue.finish(Stderr { reported_drops: 0 });
        DROPPED.get_or_init(|| writer.error_counter());

        let json = || fmt::layer().with_writer(writer.clone()).json().flatten_event(true);
        let ordinary = if stderr().is_terminal() {
            fmt::layer().with_writer(writer.clone()).with_target(false).boxed()
        } else {
            json().boxed()
        };
        let ordinary = ordinary.with_filter(Targets::new().with_target("presenced", level)).boxed();
        let audit = audit.then(|| json().with_filter(Targets::new().with_target("audit", LevelFilter::INFO)).boxed());
        let layers: Vec<_> = [Some(ordinary), audit].into_iter().flatten().collect();
        tracing::subscriber::set_global_default(tracing_subscriber::registry().with(layers))?;

        // The default hook writes straight to stderr.
        std::panic::set_hook(Box::new(|panic| tracing::error!(backtrace = %Backtrace::capture(), "{panic}")));
        Ok(Self(guard))
    }

    /// Writes the lines that are still queued, unless stderr is blocked.
    pub fn finish(self) {
        // When the queue is full the guard complains on stdout, which may be blocked too. So it gets a thread.
        let (done, wait) = mpsc::channel();
        thread::spawn(move || {
            drop(self.0);
            _ = done.send(());
        });
        _ = wait.recv_timeout(FLUSH_TIMEOUT);
    }
}

/// Keeps the metric of dropped lines up to date. The writing thread cannot, since it is blocked while they are dropped.
pub async fn count_dropped_lines() {
    let mut counted = 0;
    loop {
        tokio::time::sleep(METRIC_INTERVAL).await;
        let dropped = dropped_lines();
        METRICS.dropped_log_lines.inc_by((dropped - counted) as u64);
        counted = dropped;
    }
}

fn dropped_lines() -> usize {
    DROPPED.get().map_or(0, ErrorCounter::dropped_lines)
}

/// Stderr, as the writing thread uses it.
struct Stderr {
    reported_drops: usize,
}

impl Write for Stderr {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        stderr().write(bytes)
    }

    /// The thread flushes whenever it has emptied the queue, which is when a report is sure to fit.
    fn flush(&mut self) -> io::Result<()> {
        let lines = dropped_lines() - self.reported_drops;
        if lines > 0 {
            self.reported_drops += lines;
            tracing::error!(lines, "log lines were dropped, because stderr was not read fast enough");
        }
        Ok(())
    }
}
