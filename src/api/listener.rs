//! Accepts connections. `axum::serve` would wait for ever on unfinished headers, and leave Nagle's delay on.

use super::problem::MEDIA_TYPE;
use axum::{Router, http::header};
use hyper::{
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use std::{
    io::{self, Read, Write},
    net::SocketAddr,
    sync::Arc,
    time::Duration,
};
use tokio::{
    net::{TcpListener, TcpSocket, TcpStream},
    sync::Semaphore,
    time::sleep,
};

/// Deep enough for a whole gateway's clients to arrive at once. The kernel caps it at `somaxconn`.
const BACKLOG: u32 = 65_535;
const MAX_HEAD_BYTES: usize = 64 * 1024;

/// Shares out the file descriptors, so that running short refuses a client clearly, and never starves Redis.
pub struct Descriptors {
    /// How many connections may be open on the main listener.
    pub connections: usize,
    /// How many of them may be WebSockets. The rest keep REST answering, and let a refusal be a close code.
    pub sockets: usize,
}

impl Descriptors {
    /// For the metrics listener.
    pub const FEW: usize = 16;

    /// Raises the soft limit as far as it goes.
    pub fn claim(max_sockets: usize) -> io::Result<Self> {
        let limit = usize::try_from(rlimit::increase_nofile_limit(u64::MAX)?).unwrap_or(usize::MAX);
        let connections = limit.saturating_sub((limit / 4).clamp(32, 160)).min(max_sockets.saturating_add(10_000));
        Ok(Self { connections, sockets: max_sockets.min(connections - (connections / 16).min(1000)) })
    }
}

pub fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Serves up to `most` connections at once. `patience` is for each request's headers.
pub async fn serve(listener: TcpListener, router: Router, most: usize, patience: Duration) {
    let (descriptors, router) = (Arc::new(Semaphore::new(most)), TowerToHyperService::new(router));
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(patience).max_buf_size(MAX_HEAD_BYTES);
    loop {
        let stream = match listener.accept().await {
            Ok((stream, _)) => stream,
            Err(error) => {
                tracing::warn!(%error, "could not accept a connection");
                sleep(Duration::from_millis(100)).await;
                continue;
            }
        };
        let Ok(descriptor) = descriptors.clone().try_acquire_owned().map(Arc::new) else {
            _ = turn_away(stream);
            continue;
        };
        // A connection that has already failed will say so when it is read.
        _ = stream.set_nodelay(true);
        let router = router.clone();
        let service = service_fn(move |mut request: hyper::Request<_>| {
            if request.headers().contains_key(header::UPGRADE) {
                request.extensions_mut().insert(descriptor.clone());
            }
            router.call(request)
        });
        tokio::spawn(http.serve_connection(TokioIo::new(stream), service).with_upgrades());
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
