//! A `presenced serve` process.

use std::net::SocketAddr;
use std::ops::Deref;
use std::process::Command;

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use serde_json::{Value, json};

use super::{Client, JWT_SECRET, Process, Redis, Rest, eventually, eventually_eq, token};

pub const API_KEY: &str = "api-key-for-tests-0123456789abcdefghij";
pub const ADMIN_KEY: &str = "admin-key-for-tests-0123456789abcdefgh";

/// Environment variables. A later one wins, and an empty one is unset.
pub type Settings<'a> = &'a [(&'a str, &'a str)];

/// The program, with the tests' keys and free ports, and nothing else from the environment.
/// `PRESENCED` names another build of it, such as a release.
pub fn presenced(arguments: &[&str], settings: Settings) -> Command {
    let mut command = Command::new(std::env::var_os("PRESENCED").unwrap_or(env!("CARGO_BIN_EXE_presenced").into()));
    command.args(arguments).env_clear().envs([
        ("PRESENCE_LISTEN", "127.0.0.1:0"),
        ("PRESENCE_METRICS_LISTEN", "127.0.0.1:0"),
        ("PRESENCE_JWT_SECRET", JWT_SECRET),
        ("PRESENCE_API_KEY", API_KEY),
        ("PRESENCE_ADMIN_KEY", ADMIN_KEY),
    ]);
    command.envs(settings.iter().copied());
    command
}

/// The flag for a variable.
pub fn flag(variable: &str) -> String {
    variable.replace("PRESENCE_", "--").replace('_', "-").to_lowercase()
}

pub struct Gateway {
    pub address: SocketAddr,
    pub metrics_address: SocketAddr,
    process: Process,
}

impl Gateway {
    /// A ready gateway: in memory, unless the settings name a Redis.
    pub async fn start(settings: Settings<'_>) -> Self {
        let gateway = Self::listening(presenced(&["serve"], settings)).await;
        gateway.ready().await;
        gateway
    }

    /// A ready gateway on this Redis. The first on an empty one takes 0.3 leases to start.
    pub async fn on(redis: &Redis, settings: Settings<'_>) -> Self {
        Self::start(&[&[("PRESENCE_REDIS_URL", redis.url().as_str())], settings].concat()).await
    }

    /// A gateway that listens, but may not be ready.
    pub async fn listening(mut command: Command) -> Self {
        // Some tests open more sockets than the usual soft limit allows.
        let (_, hard) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
        setrlimit(Resource::RLIMIT_NOFILE, hard.min(10_240), hard).unwrap();

        let process = Process::spawn(&mut command);
        let announcement = || log_lines(&process).into_iter().find(|line| line["message"] == "listening");
        eventually("the gateway to listen", async || {
            assert_eq!(process.status(), None, "the gateway did not start");
            announcement().is_some()
        })
        .await;
        let line = announcement().unwrap();
        let address = |field: &str| line[field].as_str().unwrap().parse().unwrap();
        Self { address: address("address"), metrics_address: address("metrics"), process }
    }

    pub async fn ready(&self) {
        eventually_eq("/readyz", 200, async || self.anonymous().get("/readyz").await.status).await;
    }

    pub fn logs(&self) -> Vec<Value> {
        log_lines(&self.process)
    }

    pub fn anonymous(&self) -> Rest {
        Rest::new(self.address, None)
    }

    pub fn api(&self) -> Rest {
        Rest::new(self.address, Some(API_KEY))
    }

    pub fn admin(&self) -> Rest {
        Rest::new(self.address, Some(ADMIN_KEY))
    }

    pub async fn metrics(&self) -> String {
        Rest::new(self.metrics_address, None).get("/metrics").await.text
    }

    /// The sum of the series that start with `series`: a name, or a name with its labels as they are printed.
    pub async fn metric(&self, series: &str) -> f64 {
        let text = self.metrics().await;
        let matching =
            text.lines().filter_map(|line| line.strip_prefix(series)).filter(|rest| rest.starts_with([' ', '{']));
        let values = matching.map(|rest| rest.rsplit(' ').next().unwrap().parse::<f64>().unwrap());
        values.reduce(|sum, value| sum + value).unwrap_or_else(|| panic!("no metric {series} in:\n{text}"))
    }

    /// Joins as an editor, and waits for the snapshot.
    pub async fn join(&self, room: &str, user: &str) -> Client {
        self.join_with(room, json!({"token": token(user)})).await
    }

    /// Joins with these fields of `join`, and waits for the snapshot.
    pub async fn join_with(&self, room: &str, fields: Value) -> Client {
        Client::join(self.address, room, fields).await
    }

    /// Sends a `join` that the server should turn away with no snapshot, and gives the close code.
    pub async fn turns_away(&self, room: &str, fields: Value) -> u16 {
        let client = Client::knock(self.address, room, fields).await;
        client.until("the server's decision", |view| view.closed.is_some() || !view.id.is_empty()).await;
        assert_eq!(client.id(), "", "{} was let into {room}", client.me());
        client.closed().await
    }

    /// Watches, and waits for the first `viewers` of each room.
    pub async fn watch(&self, rooms: &[&str], user: &str) -> Client {
        let client = self.watch_with(json!({"token": token(user), "rooms": rooms})).await;
        client.until("every room's viewers", |view| rooms.iter().all(|room| view.rooms.contains_key(*room))).await;
        client
    }

    /// Sends a `watch` with these fields, and does not wait.
    pub async fn watch_with(&self, fields: Value) -> Client {
        let client = Client::connect(self.address, "/v1/watch").await;
        client.say("watch", fields);
        client
    }
}

impl Deref for Gateway {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        // A task that panics does not end the process, so nothing else would show it.
        assert!(std::thread::panicking() || !self.stderr().contains("panicked"), "the gateway panicked");
    }
}

fn log_lines(process: &Process) -> Vec<Value> {
    process.stderr().lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}
