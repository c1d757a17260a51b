//! Durations are written as they are at default settings, and run at two fifths of that.
//!
//! With `FULL_TIME=1` they run as written, which is how `docs/failures.md` is measured.

use crate::common::*;

pub const DEFAULT_LEASE: Duration = Duration::from_secs(10);

const DEFAULTS: [(&str, Duration); 5] = [
    ("PRESENCE_LEASE", DEFAULT_LEASE),
    ("PRESENCE_HEARTBEAT", Duration::from_secs(4)),
    ("PRESENCE_TIMEOUT", Duration::from_secs(12)),
    ("PRESENCE_GRACE", Duration::from_secs(8)),
    ("PRESENCE_REDIS_TIMEOUT", Duration::from_secs(2)),
];

pub fn scaled(duration: Duration) -> Duration {
    if std::env::var_os("FULL_TIME").is_some() { duration } else { duration * 2 / 5 }
}

/// A gateway on this Redis, which may not be ready.
pub async fn listening(url: &str, settings: Settings<'_>) -> Gateway {
    let mut command = presenced(&["serve"], settings);
    command.env("PRESENCE_REDIS_URL", url);
    command.envs(DEFAULTS.map(|(name, default)| (name, format!("{}ms", scaled(default).as_millis()))));
    Gateway::listening(command).await
}

pub async fn gateway(url: &str) -> Gateway {
    let gateway = listening(url, &[]).await;
    gateway.ready().await;
    gateway
}

pub async fn gateways(url: &str) -> [Gateway; 2] {
    tokio::join!(gateway(url), gateway(url)).into()
}

/// Prints how long after one moment others came. `--nocapture` shows it.
pub struct Stopwatch {
    since: &'static str,
    pub start: Instant,
}

impl Stopwatch {
    pub fn start(since: &'static str) -> Self {
        Self { since, start: Instant::now() }
    }

    pub fn record(&self, what: &str) -> Duration {
        let (elapsed, thread) = (self.start.elapsed(), std::thread::current());
        println!("{}: {what} {:.1} s after {}", thread.name().unwrap_or_default(), elapsed.as_secs_f32(), self.since);
        elapsed
    }

    /// Lets a fault last this long in all.
    pub async fn until(&self, duration: Duration) {
        sleep(scaled(duration).saturating_sub(self.start.elapsed())).await;
    }
}
