//! More than a gateway should take. It refuses the excess, and serves the rest.

use futures_util::future::join_all;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::rig::*;
use crate::common::*;
use crate::raw::{Raw, keyed};

/// One member stops reading but goes on sending, while twenty others send 900 bytes each tick, until `enough`.
async fn stall(gateway: &Gateway, enough: impl AsyncFn() -> bool) -> (Client, Vec<Client>) {
    let users: Vec<_> = (0..20).map(|number| format!("user-{number}")).collect();
    let others = join_all(users.iter().map(|user| gateway.join("busy", user))).await;
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.set_recv_buffer_size(16 * 1024).unwrap();
    let reader = Client::over(socket.connect(gateway.address).await.unwrap(), "/v1/rooms/busy/ws", &[]).await;
    reader.say("join", json!({"token": token("reader")}));
    reader.first("snapshot").await;
    reader.read(false);

    let start = Instant::now();
    for round in 0.. {
        let fields = json!({"data": format!("{round:900}")});
        others.iter().for_each(|member| member.set(fields.clone()));
        reader.set(json!({"c": [round, 0]}));
        // The others keep pace: each round reaches them while the reader takes nothing.
        for member in &others {
            others[0].sees(&member.id(), fields.clone()).await;
        }
        if enough().await {
            break;
        }
        assert!(start.elapsed() < WAIT_TIMEOUT, "the gateway never gave up on the reader");
    }
    assert!(others.iter().all(|member| member.all("snapshot").len() == 1 && member.view().closed.is_none()));
    (reader, others)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reader_that_stalls_for_a_while_gets_a_fresh_snapshot() {
    let _load_guard = one_load_at_a_time().await;
    let siege = Siege::start(&[("PRESENCE_TIMEOUT", "60s")]).await;
    let dropped_frames = async || siege.gateway.metric("presence_dropped_frames_total").await > 10.0;
    let (reader, others) = stall(&siege.gateway, dropped_frames).await;

    reader.read(true);
    reader.nth("snapshot", 1).await;
    for member in &others {
        reader.sees(&member.id(), json!({"data": others[0].peer(&member.id())["data"]})).await;
    }
    siege.lift().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reader_that_stalls_for_good_is_closed_with_1013() {
    let _load_guard = one_load_at_a_time().await;
    let siege = Siege::start(&[("PRESENCE_HEARTBEAT", "1s"), ("PRESENCE_TIMEOUT", "4s")]).await;
    let closed = async || siege.gateway.metric(r#"presence_closes_total{code="1013"}"#).await == 1.0;
    let (reader, others) = stall(&siege.gateway, closed).await;

    others[0].sees(&reader.id(), json!({"status": "reconnecting"})).await;
    reader.read(true);
    // The close frame is behind all that the reader did not take, so it may see only the connection's end.
    assert!([1013, 1006].contains(&reader.closed().await));
    siege.lift().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn senders_that_flood_are_closed_with_4429() {
    let _load_guard = one_load_at_a_time().await;
    let siege = Siege::start(&[]).await;
    let floods = [
        json!({"t": "p", "c": [1, 2], "data": "x".repeat(1000)}),
        json!({"t": "p", "activity": "typing"}),
        json!({"t": "event", "name": "noise", "data": "x".repeat(1000)}),
        json!({"t": "roster"}),
        json!({"t": "auth", "token": token("flooder")}),
        json!("not a message"),
    ];
    for flood in floods.map(|flood| flood.to_string()) {
        let flooder = siege.gateway.join("flooded", "flooder").await;
        (0..3000).for_each(|_| flooder.send(flood.clone()));
        assert_eq!(flooder.closed().await, 4429, "{flood:.40}");
    }
    siege.lift().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn sockets_that_never_finish_their_headers_or_never_join_are_closed() {
    let _load_guard = one_load_at_a_time().await;
    let siege = Siege::start(&[("PRESENCE_HANDSHAKE", "2s")]).await;
    let address = siege.gateway.address;

    // `drip` goes out again and again, so that only a deadline for the whole head ends it.
    let dawdle = async |head: &str, drip: &str| {
        let mut stream = TcpStream::connect(address).await.unwrap();
        stream.write_all(head.as_bytes()).await.unwrap();
        while timeout(ms(500), stream.read_to_end(&mut Vec::new())).await.is_err() {
            let _ = stream.write_all(drip.as_bytes()).await;
        }
    };
    let kinds = [("", ""), ("GET /v1/watch HTTP/1.1\r\n", ""), ("GET /v1/watch HTTP/1.1\r\nX-Slow: ", "x")];
    let dawdlers = join_all(kinds.repeat(100).into_iter().map(|(head, drip)| dawdle(head, drip)));
    let mutes = join_all(["/v1/rooms/doc/ws", "/v1/watch"].repeat(100).into_iter().map(async |path| {
        assert_eq!(Client::connect(address, path).await.closed().await, 4408);
    }));
    timeout(WAIT_TIMEOUT, async { tokio::join!(dawdlers, mutes) }).await.expect("every socket is closed");

    eventually_eq("the calm room's sockets alone", 2.0, async || siege.gateway.metric("presence_connections").await)
        .await;
    siege.lift().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_full_gateway_says_1013_until_somebody_leaves() {
    let siege = Siege::start(&[("PRESENCE_MAX_SOCKETS", "10")]).await;
    let gateway = &siege.gateway;
    let mut members = join_all((0..8).map(|_| gateway.join("full", "asha"))).await;

    for _ in 0..100 {
        assert_eq!(Client::knock(gateway.address, "full", json!({"token": token("ben")})).await.closed().await, 1013);
    }
    assert_eq!(gateway.api().viewers("full").await["count"], 1);

    members.pop().unwrap().close(1000);
    eventually_eq("a free place", 9.0, async || gateway.metric("presence_connections").await).await;
    siege.lift().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_gateway_with_no_file_descriptors_left_serves_on_and_says_why() {
    let siege = Siege::with_open_files(128, &[("PRESENCE_HANDSHAKE", "60s")]).await;
    let gateway = &siege.gateway;

    // A backend's request that waits for its body gives way to nobody.
    let request = keyed("POST /v1/viewers/query") + "Expect: 100-continue\r\nContent-Length: 2\r\n\r\n";
    let mut hogs = Vec::new();
    let answer = loop {
        let mut hog = Raw::connect(gateway.address).await;
        let answer = hog.ask(&request).await;
        if !answer.starts_with("http/1.1 100") {
            break answer;
        }
        hogs.push(hog);
    };
    assert!(answer.starts_with("http/1.1 503") && answer.contains("too many connections"), "{answer}");
    assert_eq!(gateway.metric("presence_ready").await, 1.0);

    // The gateway keeps some in reserve. Taking those too makes `accept` itself fail.
    let limit_to = |soft| rlimit::prlimit(gateway.pid() as i32, rlimit::Resource::NOFILE, Some((soft, 128)), None);
    limit_to(8).unwrap();
    hogs.push(Raw::connect(gateway.address).await);
    eventually("the log to name the cause", async || gateway.stderr().contains("Too many open files")).await;
    sleep(Duration::from_secs(1)).await;
    assert!(gateway.stderr().lines().count() < 100, "the gateway spins on accept");

    limit_to(128).unwrap();
    drop(hogs);
    let end = Stopwatch::start("descriptors were freed");
    eventually("an answer", async || {
        gateway
            .anonymous()
            .request(reqwest::Method::GET, "/readyz")
            .send()
            .await
            .is_ok_and(|reply| reply.status() == 200)
    })
    .await;
    gateway.join("doc", "asha").await;
    end.record("joined");
    siege.lift().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_thousand_join_at_once_while_rest_is_polled() {
    let _load_guard = one_load_at_a_time().await;
    let redis = Node::start("").await;
    let url = redis.url();
    let settings = [("PRESENCE_REDIS_URL", url.as_str())];
    let (siege, other) = tokio::join!(Siege::start(&settings), Gateway::start(&settings));
    let gateways = [&siege.gateway, &other];
    let rooms: Vec<_> = (0..10).map(|number| format!("hall-{number}")).collect();

    let storm = Stopwatch::start("the first join");
    let joins = join_all((0..1000).map(async |number| {
        sleep(ms(3 * number as u64)).await;
        gateways[number / 10 % 2].join(&rooms[number % 10], &format!("user-{number}")).await
    }));
    let polls = async {
        loop {
            for gateway in gateways {
                gateway.api().post("/v1/viewers/query", json!({"rooms": rooms})).await.ok();
            }
            sleep(ms(50)).await;
        }
    };
    let members = tokio::select! { members = joins => members, never = polls => never };
    storm.record("all have a snapshot");

    for member in &members {
        member.until("a count of 100", |view| view.summary.as_ref().is_some_and(|all| all["count"] == 100)).await;
    }
    for room in &rooms {
        for gateway in gateways {
            assert_eq!(gateway.api().viewers(room).await["count"], 100);
        }
    }
    storm.record("all counts are exact");
    siege.lift().await;
}
