//! Clients that hold connections open. Whoever has shown nothing gives way to whoever has.

use futures_util::future::join_all;

use super::rig::*;
use crate::common::*;
use crate::raw::*;

const OPEN_FILES: u32 = 128;
/// More connections than fit.
const CROWD: usize = 150;

/// Nothing times out during a test.
async fn start(settings: Settings<'_>) -> Gateway {
    let long_timeouts = [("PRESENCE_HANDSHAKE", "10m"), ("PRESENCE_TIMEOUT", "10m")];
    limited_gateway(&[format!("--nofile={OPEN_FILES}")], &[&long_timeouts, settings].concat()).await
}

async fn serves_newcomers(gateway: &Gateway) {
    let _ben = gateway.join("other", "ben").await;
    assert_eq!(gateway.api().viewers("other").await["count"], 1);
    assert_eq!(gateway.anonymous().get("/healthz").await.status, 200);
}

/// Asks for more than the kernel's buffers hold, and reads none of it.
async fn stalled_download(gateway: &Gateway) -> Raw {
    let mut connection = Raw::connect(gateway.address).await;
    connection.send("GET /docs/swagger-ui-bundle.js HTTP/1.1\r\nHost: a\r\n\r\n".repeat(10)).await;
    connection
}

#[tokio::test]
async fn silent_sockets_give_way_oldest_first_and_members_and_backends_do_not() {
    let gateway = start(&[]).await;
    let asha = gateway.join("doc", "asha").await;
    let mut backend = Raw::connect(gateway.address).await;
    let request = keyed("GET /v1/rooms/doc/viewers") + "\r\n";
    backend.ask(&request).await;

    let mut silent = Vec::new();
    for _ in 0..CROWD {
        silent.push(Raw::upgrade(gateway.address).await);
    }
    serves_newcomers(&gateway).await;
    assert_eq!(silent[0].refusal().await.0, 1013);
    let newest = silent.last_mut().unwrap();
    newest.send(frame(FIN | PING, "")).await;
    assert_eq!(newest.next_frame().await.0, PONG);
    asha.reaches(&asha).await;
    assert!(backend.ask(&request).await.starts_with("http/1.1 200"));
    assert!(gateway.metric("presence_evictions_total").await > 0.0);
}

#[tokio::test]
async fn silent_sockets_take_no_place_of_a_member() {
    let gateway = start(&[("PRESENCE_MAX_SOCKETS", "5")]).await;
    let _silent = join_all((0..10).map(|_| Raw::upgrade(gateway.address))).await;
    let _members = join_all((0..5).map(|_| gateway.join("doc", "asha"))).await;
    assert_eq!(gateway.turns_away("doc", json!({"token": token("ben")})).await, 1013);
}

#[tokio::test]
async fn downloads_that_are_never_read_give_way() {
    let _load_guard = one_load_at_a_time().await;
    let gateway = start(&[]).await;
    let _stalled = join_all((0..100).map(|_| stalled_download(&gateway))).await;
    serves_newcomers(&gateway).await;
}

#[tokio::test]
async fn a_download_that_is_never_read_times_out() {
    let gateway = start(&[("PRESENCE_HEARTBEAT", "500ms"), ("PRESENCE_TIMEOUT", "1s")]).await;
    let has_served_a_file = async || gateway.metrics().await.contains(r#"route="/docs/{*file}""#);
    let sockets = || {
        let files = std::fs::read_dir(format!("/proc/{}/fd", gateway.pid())).unwrap().flatten();
        files.filter(|file| file.path().read_link().is_ok_and(|to| to.to_string_lossy().starts_with("socket:"))).count()
    };
    let at_rest = sockets();
    let _stalled = join_all((0..5).map(|_| stalled_download(&gateway))).await;
    eventually("the downloads to start", has_served_a_file).await;
    eventually("the downloads to be closed", async || sockets() <= at_rest).await;
}

#[tokio::test]
async fn refused_sockets_that_never_hang_up_give_way() {
    let gateway = start(&[]).await;
    let mut lingering = Vec::new();
    for _ in 0..CROWD {
        let mut socket = Raw::join(gateway.address, "not a token").await;
        assert_eq!(socket.refusal().await.0, 4401);
        lingering.push(socket);
    }
    serves_newcomers(&gateway).await;
}

#[tokio::test]
async fn idle_backends_give_way_when_nobody_else_can() {
    let gateway = start(&[]).await;
    let mut pool = Vec::new();
    for _ in 0..CROWD {
        let mut backend = Raw::connect(gateway.address).await;
        assert!(backend.ask(keyed("GET /v1/rooms/doc/viewers") + "\r\n").await.starts_with("http/1.1 200"));
        pool.push(backend);
    }
    serves_newcomers(&gateway).await;
    assert_eq!(pool[0].rest().await, b"");
}

#[tokio::test]
async fn guests_leave_half_of_the_places_to_those_who_sign_in() {
    let gateway = start(&[("PRESENCE_PUBLIC_ROOMS", "*=viewer")]).await;
    let half = gateway.metric("presence_max_connections").await as usize / 2;
    let mut members = Vec::new();
    for _ in 0..half {
        members.push(gateway.join_with("lobby", json!({})).await);
    }
    assert_eq!(gateway.turns_away("lobby", json!({})).await, 1013);
    for _ in 0..half {
        members.push(gateway.join("doc", "asha").await);
    }
    assert_eq!(gateway.api().viewers("lobby").await["count"], half);
}

#[tokio::test]
async fn silent_connections_do_not_keep_prometheus_out() {
    let gateway = start(&[]).await;
    let _silent = join_all((0..40).map(|_| Raw::connect(gateway.metrics_address))).await;
    assert_eq!(gateway.metric("presence_ready").await, 1.0);
}
