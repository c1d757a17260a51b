//! One HTTP connection, from its first request until it closes or becomes a WebSocket.

use super::{Progress, Stage, Timeouts, TrackedStream, stopping};
use crate::gateway::Slot;
use axum::{
    Router,
    http::{HeaderValue, StatusCode, header},
};
use futures_util::TryFutureExt;
use hyper::{
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{rt::TokioIo, service::TowerToHyperService};
use std::{pin::pin, sync::Arc};
use tokio::{net::TcpStream, sync::watch};

const MAX_HEAD_BYTES: usize = 64 * 1024;

pub async fn serve(
    stream: TcpStream,
    slot: Arc<Slot>,
    router: Router,
    timeouts: Timeouts,
    stage: watch::Receiver<Stage>,
) {
    // A connection that has already failed will say so when it is read.
    _ = stream.set_nodelay(true);
    let progress = Arc::new(Progress::new(slot, timeouts));
    let router = TowerToHyperService::new(router);
    let service = service_fn(|mut request: hyper::Request<_>| {
        progress.start_request();
        request.extensions_mut().insert(progress.clone());
        router.call(request).map_ok(|mut response| {
            progress.finish_request();
            if *stage.borrow() != Stage::Serving && response.status() != StatusCode::SWITCHING_PROTOCOLS {
                response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
            }
            response
        })
    });
    let stream = TokioIo::new(TrackedStream::new(stream, progress.clone()));
    let mut builder = http1::Builder::new();
    // hyper's timeout for headers would also close idle connections, so `Progress` keeps the time instead.
    builder.header_read_timeout(None).max_buf_size(MAX_HEAD_BYTES);
    let mut http = pin!(builder.serve_connection(stream, service).with_upgrades());

    tokio::select! {
        biased;
        _ = &mut http => return,
        () = progress.timed_out() => return,
        () = progress.slot().evicted() => return,
        () = stopping(stage.clone()) => {}
    }
    // hyper would take a connection with half a request's headers for an idle one.
    if !progress.is_reading_headers() {
        http.as_mut().graceful_shutdown();
    }
    tokio::select! {
        biased;
        _ = http => {}
        () = progress.timed_out() => {}
    }
}
