//! A running gateway: how its modules are wired together, and the order in which they stop.

use crate::{
    api::{self, Api, Descriptors, Server},
    config::{Config, Flags},
    gateway::Gateway,
    hub::{Environment, Hub, system_unix_ms},
    store::{memory::Memory, redis::Redis},
    tasks::Tasks,
};
use anyhow::{Context, Error, Result, anyhow};
use std::{net::SocketAddr, sync::Arc, time::Duration};
use tokio::{
    task::JoinError,
    time::{sleep, timeout},
};

/// Each has a lock of its own, so that rooms on different threads seldom meet.
const MEMORY_PARTITIONS: usize = 8;
/// After a panic, the time for closing sockets and again for finishing requests.
const PANIC_DRAIN: Duration = Duration::from_secs(1);

pub struct Service {
    hub: Arc<Hub>,
    gateway: Arc<Gateway>,
    api: Arc<Api>,
    server: Server,
    address: SocketAddr,
    metrics_address: SocketAddr,
    store_name: &'static str,
}

impl Service {
    pub async fn start(flags: &Flags, mut config: Config, tasks: Tasks) -> Result<Self> {
        let descriptors = Descriptors::claim(flags.max_sockets).context("the open-file limit cannot be read")?;
        if descriptors.sockets < flags.max_sockets {
            let sockets = descriptors.sockets;
            tracing::warn!(sockets, "the open-file limit allows fewer sockets than PRESENCE_MAX_SOCKETS");
        }
        config.gateway.sockets.total = descriptors.sockets;
        let bind = |address, name| api::bind(address).with_context(|| format!("{name}: cannot listen on {address}"));
        let listener = bind(flags.listen, "PRESENCE_LISTEN")?;
        let metrics_listener = bind(flags.metrics_listen, "PRESENCE_METRICS_LISTEN")?;
        let address = listener.local_addr()?;
        let metrics_address = metrics_listener.local_addr()?;

        let store_name = if config.redis.is_some() { "redis" } else { "memory" };
        let hub = Hub::start(config.hub, Environment::real(), tasks.clone(), |store_config| match config.redis {
            Some(settings) => Redis::connect(settings, store_config, tasks.clone()),
            None => Memory::new(MEMORY_PARTITIONS, system_unix_ms).connect(store_config),
        });
        let gateway = Gateway::start(config.gateway, hub.clone(), &tasks);
        tokio::select! {
            () = hub.readiness().first_contact() => {}
            panic = tasks.supervise() => return Err(panic.into()),
        }

        let server = Server::new(config.http, tasks.clone());
        let api = Api::new(config.api, hub.clone(), gateway.clone(), tasks.clone());
        server.listen(listener, api::router(api.clone()), descriptors.connections);
        server.listen(metrics_listener, api::metrics_router(api.clone()), Descriptors::METRICS_CONNECTIONS);
        Ok(Self { hub, gateway, api, server, address, metrics_address, store_name })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn log_addresses(&self) {
        let version = env!("CARGO_PKG_VERSION");
        tracing::info!(address = %self.address, metrics = %self.metrics_address, store = self.store_name, version, "listening");
    }

    /// Drains at once, since nobody knows what the gateway can still do without the task that panicked.
    pub async fn stop_after_panic(&self, panic: JoinError) -> Error {
        tracing::error!(%panic, "a task has failed, so the gateway stops");
        self.api.mark_unhealthy();
        self.drain(Duration::ZERO, PANIC_DRAIN, PANIC_DRAIN).await;
        anyhow!("stopped because {panic}")
    }

    /// Serves on unready for `delay`, closes the sockets, and finishes the requests under way.
    pub async fn drain(&self, delay: Duration, for_sockets: Duration, for_requests: Duration) {
        tracing::info!("draining");
        self.hub.readiness().start_draining();
        self.server.start_draining();
        sleep(delay).await;
        let sockets_done = timeout(for_sockets, self.gateway.drain(for_sockets)).await.is_ok();
        let requests_done = timeout(for_requests, self.server.shut_down()).await.is_ok();
        if sockets_done && requests_done {
            tracing::info!("drained");
        } else {
            tracing::warn!(sockets_done, requests_done, "the drain timed out");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::{Cli, Command};
    use clap::Parser;
    use futures_util::{SinkExt, StreamExt};
    use tokio::{
        io::{AsyncReadExt, AsyncWriteExt},
        net::TcpStream,
    };
    use tokio_tungstenite::tungstenite::Message;

    /// A request that lacks its last line.
    async fn start_request(address: SocketAddr, path: &str) -> TcpStream {
        let mut stream = TcpStream::connect(address).await.unwrap();
        stream.write_all(format!("GET {path} HTTP/1.0\r\n").as_bytes()).await.unwrap();
        stream
    }

    async fn finish_request(mut stream: TcpStream) -> String {
        let mut answer = String::new();
        stream.write_all(b"\r\n").await.unwrap();
        stream.read_to_string(&mut answer).await.unwrap();
        answer.split(' ').nth(1).unwrap().to_owned()
    }

    #[tokio::test]
    async fn a_panic_in_any_task_fails_the_health_checks_closes_the_sockets_and_ends_in_an_error() {
        let arguments = "presenced serve --demo --listen 127.0.0.1:0 --metrics-listen 127.0.0.1:0 --handshake 1m";
        let Command::Serve(flags) = Cli::parse_from(arguments.split(' ')).command else { unreachable!() };
        let config = Config { redis: None, ..Config::new(&flags).unwrap() };
        let tasks = Tasks::default();
        let service = Service::start(&flags, config, tasks.clone()).await.unwrap();
        let address = service.address();

        let clients = async {
            let probes = [start_request(address, "/healthz").await, start_request(address, "/readyz").await];
            assert_eq!(finish_request(start_request(address, "/healthz").await).await, "200");
            let stream = TcpStream::connect(address).await.unwrap();
            let url = format!("ws://{address}/v1/rooms/demo:1/ws");
            let (mut socket, _) = tokio_tungstenite::client_async(url, stream).await.unwrap();
            socket.send(r#"{"t":"join"}"#.into()).await.unwrap();
            assert!(socket.next().await.unwrap().unwrap().to_string().contains("snapshot"));

            tasks.spawn(async { panic!("planted") });
            let close = loop {
                if let Message::Close(frame) = socket.next().await.unwrap().unwrap() {
                    break frame.unwrap();
                }
            };
            assert_eq!(u16::from(close.code), 1012);
            for probe in probes {
                assert_eq!(finish_request(probe).await, "503");
            }
        };
        let supervisor = async { service.stop_after_panic(tasks.supervise().await).await };
        let (error, ()) = tokio::join!(supervisor, clients);
        assert!(error.to_string().contains("planted"), "{error}");
        tasks.shut_down().await;
    }
}
