//! Accepts connections and serves HTTP on them. `axum::serve` has no timeouts, no limit on connections, and leaves
//! Nagle's delay on.

mod connection;
mod descriptors;
mod progress;

pub use descriptors::Descriptors;
pub use progress::{Progress, Timeouts, TrackedStream};

use super::problem::MEDIA_TYPE;
use crate::{gateway::Slots, tasks::Tasks};
use axum::Router;
use std::{
    io::{self, Read, Write},
    net::SocketAddr,
    time::Duration,
};
use tokio::{
    net::{TcpListener, TcpSocket, TcpStream},
    sync::watch,
    time::sleep,
};

/// Deep enough for a whole gateway's clients to arrive at once. The kernel caps it at `somaxconn`.
const BACKLOG: u32 = 65_535;
const PAUSE_AFTER_ACCEPT_ERROR: Duration = Duration::from_millis(100);

/// The HTTP side of all of a gateway's listeners.
pub struct Server {
    timeouts: Timeouts,
    tasks: Tasks,
    /// Every listener and connection holds a receiver, so the channel closes when the last of them has ended.
    stage: watch::Sender<Stage>,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Serving,
    /// Each answer ends its connection.
    Draining,
    /// Nothing is accepted, and idle connections close.
    Stopping,
}

pub fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

impl Server {
    pub fn new(timeouts: Timeouts, tasks: Tasks) -> Self {
        Self { timeouts, tasks, stage: watch::Sender::new(Stage::Serving) }
    }

    pub fn listen(&self, listener: TcpListener, router: Router, max_connections: usize) {
        let slots = Slots::new(max_connections);
        let timeouts = self.timeouts;
        let tasks = self.tasks.clone();
        let stage = self.stage.subscribe();
        let accept_all = async move {
            loop {
                let stream = accept(&listener).await;
                match slots.acquire().await {
                    Some(slot) => tasks.spawn(connection::serve(stream, slot, router.clone(), timeouts, stage.clone())),
                    None => _ = turn_away(stream),
                }
            }
        };
        let stage = self.stage.subscribe();
        self.tasks.spawn(async move {
            tokio::select! {
                () = accept_all => {}
                () = stopping(stage) => {}
            }
        });
    }

    /// Answers with `Connection: close` from now on, so that a backend's pool moves to other gateways with no call lost.
    pub fn start_draining(&self) {
        self.stage.send_replace(Stage::Draining);
    }

    /// Stops accepting, closes idle connections, and waits for the requests under way.
    pub async fn shut_down(&self) {
        self.stage.send_replace(Stage::Stopping);
        self.stage.closed().await;
    }
}

async fn stopping(mut stage: watch::Receiver<Stage>) {
    _ = stage.wait_for(|stage| *stage == Stage::Stopping).await;
}

async fn accept(listener: &TcpListener) -> TcpStream {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => return stream,
            Err(error) => tracing::warn!(%error, "could not accept a connection"),
        }
        sleep(PAUSE_AFTER_ACCEPT_ERROR).await;
    }
}

/// Answers 503 without waiting for anything, since the descriptor must be given back at once.
fn turn_away(stream: TcpStream) -> io::Result<()> {
    let body = r#"{"type":"about:blank","title":"Service Unavailable","status":503,"detail":"too many connections"}"#;
    let head =
        format!("content-type: {MEDIA_TYPE}\r\ncontent-length: {}\r\nretry-after: 1\r\nconnection: close", body.len());
    let mut stream = stream.into_std()?;
    // Closing with the request unread would reset the connection.
    _ = stream.read(&mut [0; 4096]);
    stream.write_all(format!("HTTP/1.1 503 Service Unavailable\r\n{head}\r\n\r\n{body}").as_bytes())
}
