//! Watch sockets whose client is too fast, or too slow.

use crate::common::*;

const ONE_MESSAGE: [(&str, &str); 2] = [("PRESENCE_BURST", "1"), ("PRESENCE_RATE", "1")];

#[tokio::test]
async fn a_watch_over_the_rate_has_its_token_verified_only_if_it_takes_effect() {
    let gateway = Gateway::start(&[&ONE_MESSAGE[..], &[("PRESENCE_WATCH_INTERVAL", "10m")]].concat()).await;
    let watcher = gateway.watch(&["doc"], "asha").await;
    // Verifying any of these would close the socket.
    for _ in 0..100 {
        watcher.say("watch", json!({"token": "not a token", "rooms": ["doc"]}));
    }
    (0..10).for_each(|_| watcher.say("roster", json!({})));
    watcher.first("error").await;
    assert_eq!(gateway.metric("presence_auth_failures_total").await, 0.0);
}

#[tokio::test]
async fn the_newest_watch_takes_effect_with_the_newest_token() {
    let gateway = Gateway::start(&ONE_MESSAGE).await;
    let covering = |room: &str| token_with("asha", json!({"rooms": {room: "watcher"}}));
    let watcher = gateway.watch_with(json!({"token": covering("a"), "rooms": ["a"]})).await;
    watcher.say("watch", json!({"token": covering("b"), "rooms": ["b"]}));
    watcher.say("watch", json!({"token": covering("c"), "rooms": ["b"]}));
    watcher.say("watch", json!({"rooms": ["c"]}));
    watcher.counts("c", 0).await;
}

#[tokio::test]
async fn a_slow_reader_hears_of_every_room_that_is_refused() {
    let gateway =
        Gateway::start(&[("PRESENCE_MAX_WATCH_ROOMS", "3000"), ("PRESENCE_MAX_WATCH_BYTES", "1000000")]).await;
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.set_recv_buffer_size(16 * 1024).unwrap();
    let watcher = Client::over(socket.connect(gateway.address).await.unwrap(), "/v1/watch", &[]).await;
    watcher.read(false);

    // Every other id is no valid one.
    let mut rooms: Vec<_> = (0..2000).map(|n| format!("{n:0255}{}", ["", "*"][n % 2])).collect();
    let token = token_with("asha", json!({"rooms": {"last": "watcher"}}));
    watcher.say("watch", json!({"token": token, "rooms": ([&rooms[..], &["last".to_owned()]].concat())}));
    eventually_eq("the refusals", 2000.0, async || gateway.metric("presence_refusals_total").await).await;
    watcher.read(true);
    watcher.counts("last", 0).await;

    let mut refused: Vec<_> =
        watcher.all("error").iter().map(|error| error["room"].as_str().unwrap().to_owned()).collect();
    refused.sort();
    rooms.sort();
    assert!(refused == rooms, "{} rooms were refused", refused.len());
}
