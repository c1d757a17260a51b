//! A real Redis for each test: a container where a Docker engine answers, otherwise a `redis-server` child.
//! `TEST_REDIS_SERVER` names another program to run in place of both.

use std::env::var_os;
use std::net::{SocketAddr, TcpListener};
use std::ops::Deref;
use std::process::Command;

use fred::prelude::{Client, ClientLike, Config, Error, FromValue};
use fred::types::{ClusterHash, CustomCommand};
use tempfile::TempDir;
use testcontainers::core::{IntoContainerPort, WaitFor};
use testcontainers::runners::AsyncRunner;
use testcontainers::{ContainerAsync, GenericImage, ImageExt};

use super::{Process, eventually};

const IMAGE_TAG: &str = "7.4.12";
const PROGRAM: &str = "TEST_REDIS_SERVER";
const READY: &str = "Ready to accept connections";
const NO_PERSISTENCE: [&str; 4] = ["--save", "", "--appendonly", "no"];

pub struct Redis {
    pub address: SocketAddr,
    _container: Option<ContainerAsync<GenericImage>>,
    _child: Option<RedisServer>,
}

impl Redis {
    pub async fn start() -> Self {
        if var_os(PROGRAM).is_some() || !docker_answers().await {
            let child = RedisServer::start(&[]).await;
            return Self { address: child.address, _container: None, _child: Some(child) };
        }
        let image = GenericImage::new("redis", IMAGE_TAG).with_exposed_port(6379.tcp());
        let request = image.with_wait_for(WaitFor::message_on_stdout(READY)).with_cmd(NO_PERSISTENCE);
        let container = request.start().await.expect("a Redis container");
        let host = container.get_host().await.unwrap().to_string();
        let port = container.get_host_port_ipv4(6379).await.unwrap();
        let address = tokio::net::lookup_host((host, port)).await.unwrap().find(SocketAddr::is_ipv4).unwrap();
        Self { address, _container: Some(container), _child: None }
    }

    pub fn url(&self) -> String {
        format!("redis://{}", self.address)
    }

    /// Runs one command, which must succeed.
    pub async fn call<T: FromValue>(&self, command: &[&str]) -> T {
        redis_call(&self.url(), command).await.unwrap_or_else(|error| panic!("{command:?}: {error}"))
    }
}

async fn docker_answers() -> bool {
    match testcontainers::core::client::docker_client_instance().await {
        Ok(docker) => docker.ping().await.is_ok(),
        Err(_) => false,
    }
}

/// Runs one command on a connection of its own.
pub async fn redis_call<T: FromValue>(url: &str, command: &[&str]) -> Result<T, Error> {
    let client = Client::new(Config::from_url(url)?, None, None, None);
    let connection = client.init().await?;
    let name = CustomCommand::new(command[0], ClusterHash::FirstKey, false);
    let reply = client.custom(name, command[1..].to_vec()).await;
    let _ = client.quit().await;
    connection.abort();
    reply
}

/// A `redis-server` child, for tests that signal, restart or configure it.
pub struct RedisServer {
    pub address: SocketAddr,
    process: Process,
    _directory: TempDir,
}

impl RedisServer {
    /// Starts on a free port, with these further arguments.
    pub async fn start(arguments: &[&str]) -> Self {
        for _ in 0..5 {
            if let Some(server) = Self::start_on(free_port(), arguments).await {
                return server;
            }
        }
        panic!("redis-server does not start with {arguments:?}");
    }

    /// Starts empty on this port. `None` if it exits instead, as when the port is taken.
    pub async fn start_on(port: u16, arguments: &[&str]) -> Option<Self> {
        let directory = TempDir::new().unwrap();
        let mut command = Command::new(var_os(PROGRAM).unwrap_or("redis-server".into()));
        command.current_dir(&directory).args(["--bind", "127.0.0.1", "--port", &port.to_string()]);
        let process = Process::spawn(command.args(NO_PERSISTENCE).args(arguments));
        eventually("redis-server", async || process.stdout().contains(READY) || process.status().is_some()).await;
        if process.status().is_some() {
            eprintln!("{}{}", process.stdout(), process.stderr());
            return None;
        }
        Some(Self { address: ([127, 0, 0, 1], port).into(), process, _directory: directory })
    }
}

impl Deref for RedisServer {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

/// A port that was free a moment ago.
fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}
