//! How long an HTTP connection lives, and how it ends.

use crate::common::*;
use crate::raw::*;

const LIST: &str = "GET /v1/rooms/doc/viewers";

async fn backend(gateway: &Gateway) -> Raw {
    let mut connection = Raw::connect(gateway.address).await;
    assert!(connection.ask(keyed(LIST) + "\r\n").await.starts_with("http/1.1 200"));
    connection
}

/// A request whose handler is waiting for the body, `{}`.
async fn request_under_way(gateway: &Gateway) -> Raw {
    let mut connection = Raw::connect(gateway.address).await;
    let request = keyed("PUT /v1/rooms/doc/viewers/ben") + "Expect: 100-continue\r\nContent-Length: 2\r\n\r\n";
    assert!(connection.ask(request).await.starts_with("http/1.1 100"));
    connection
}

fn has_logged(gateway: &Gateway, message: &str) -> bool {
    gateway.logs().iter().any(|line| line["message"] == message)
}

#[tokio::test]
async fn a_client_may_idle_but_not_dawdle_over_its_headers() {
    let gateway = Gateway::start(&[("PRESENCE_HANDSHAKE", "1s")]).await;
    let (mut idle, mut dawdler) = (backend(&gateway).await, backend(&gateway).await);
    // A proxy's pooled connection may have carried nothing but pages' requests, which have no key.
    let mut pooled = Raw::connect(gateway.address).await;
    assert!(pooled.ask("GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n").await.starts_with("http/1.1 200"));
    let mut silent = Raw::connect(gateway.address).await;
    dawdler.send(keyed(LIST)).await;
    dawdler.rest().await;
    silent.rest().await;

    sleep(ms(500)).await;
    for connection in [&mut idle, &mut pooled] {
        assert!(connection.ask(keyed(LIST) + "\r\n").await.starts_with("http/1.1 200"));
    }
}

#[tokio::test]
async fn a_backend_that_idles_too_long_is_closed() {
    let gateway = Gateway::start(&[("PRESENCE_HTTP_IDLE", "300ms"), ("PRESENCE_HANDSHAKE", "60s")]).await;
    assert_eq!(backend(&gateway).await.rest().await, b"");
}

#[tokio::test]
async fn shutdown_finishes_requests_under_way_and_closes_idle_connections() {
    let gateway = Gateway::start(&[("PRESENCE_DRAIN_DELAY", "0s"), ("PRESENCE_HANDSHAKE", "60s")]).await;
    let mut half_sent = backend(&gateway).await;
    half_sent.send(keyed(LIST)).await;
    let (mut silent, mut idle) = (Raw::connect(gateway.address).await, backend(&gateway).await);
    let mut under_way = request_under_way(&gateway).await;

    gateway.signal(Signal::SIGTERM);
    assert_eq!([idle.rest().await, silent.rest().await], [b"", b""]);
    for (answer, status) in [(under_way.ask("{}").await, "204"), (half_sent.ask("\r\n").await, "200")] {
        assert!(answer.starts_with(&format!("http/1.1 {status}")) && answer.contains("connection: close"), "{answer}");
    }
    assert!(gateway.exited().await.success());
    assert!(has_logged(&gateway, "drained"));
}

#[tokio::test]
async fn a_draining_gateway_asks_backends_to_reconnect() {
    let gateway = Gateway::start(&[("PRESENCE_DRAIN_DELAY", "60s")]).await;
    let mut pooled = backend(&gateway).await;
    gateway.signal(Signal::SIGTERM);
    eventually("the last answer", async || pooled.ask(keyed(LIST) + "\r\n").await.contains("connection: close")).await;
    assert_eq!(pooled.rest().await, b"");
}

#[tokio::test]
async fn a_drain_that_times_out_is_not_logged_as_done() {
    let redis = Redis::start().await;
    let settings =
        [LEASE, ("PRESENCE_DRAIN_DELAY", "0s"), ("PRESENCE_DRAIN", "200ms"), ("PRESENCE_REDIS_TIMEOUT", "60s")];
    let gateway = Gateway::on(&redis, &settings).await;
    let _asha = gateway.join("doc", "asha").await;
    redis.call::<()>(&["CLIENT", "PAUSE", "60000"]).await;
    gateway.signal(Signal::SIGTERM);
    assert!(gateway.exited().await.success());
    assert!(has_logged(&gateway, "the drain timed out") && !has_logged(&gateway, "drained"));
}
