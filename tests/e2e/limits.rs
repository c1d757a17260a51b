//! Messages and sockets that are refused, and how.

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::frame::Frame;
use tokio_tungstenite::tungstenite::protocol::frame::coding::{Data, OpCode};

use crate::common::*;

on_both_stores!(over_the_rate_the_last_value_still_arrives, a_flood_or_a_huge_message_ends_the_entry_at_once);

fn nested(depth: usize) -> String {
    "[".repeat(depth) + &"]".repeat(depth)
}

/// A message of type `t` and exactly this size.
fn padded(t: &str, bytes: usize) -> String {
    let message = json!({"t": t, "rooms": []}).to_string();
    " ".repeat(bytes - message.len()) + &message
}

fn frame(kind: Data, payload: &[u8], last: bool) -> Message {
    Message::Frame(Frame::message(payload.to_vec(), OpCode::Data(kind), last))
}

#[tokio::test]
async fn a_malformed_message_is_refused_whole_and_the_room_notices_nothing() {
    let gateway = Gateway::start(&[]).await;
    let (asha, ben) = (gateway.join("doc", "asha").await, gateway.join("doc", "ben").await);
    for message in [
        "",
        "{",
        "null",
        "7",
        r#"["p"]"#,
        "{}",
        r#"{"t":7}"#,
        r#"{"t":"shout"}"#,
        r#"{"t":"join"}"#,
        r#"{"t":"watch","rooms":[]}"#,
        r#"{"t":"p"} {}"#,
        r#"{"t":"event"}"#,
        r#"{"t":"event","name":7}"#,
        r#"{"t":"roster","limit":-1}"#,
        r#"{"t":"roster","after":"?"}"#,
    ] {
        assert_eq!(ben.refused(message).await["code"], "invalid", "{message}");
    }
    assert_eq!(ben.refused(br#"{"t":"p","data":1}"#.to_vec()).await["code"], "invalid");
    for (field, value) in [
        ("cursor", "[1]"),
        ("cursor", "[1,2,3]"),
        ("cursor", r#"["1","2"]"#),
        ("cursor", r#"{"x":1,"y":2}"#),
        ("cursor", "[1e999,0]"),
        ("cursor", "[null,0]"),
        ("viewport", "[0,0,1]"),
        ("status", r#""reconnecting""#),
        ("status", r#""Active""#),
        ("viewing", "7"),
        ("following", "[]"),
        ("data", &nested(33)),
        ("selection", &nested(1000)),
    ] {
        let error = ben.refused(format!(r#"{{"t":"p","activity":"typing","{field}":{value}}}"#)).await;
        assert_eq!([&error["code"], &error["field"]], ["invalid", field], "{value}");
    }
    ben.reaches(&asha).await;
    assert_eq!(asha.all("changed").len(), 1);
    assert_eq!(asha.peer(&ben.id())["activity"], Value::Null);

    ben.send(format!(r#"{{"t":"p","activity":"deep","data":{}}}"#, nested(32)));
    asha.sees(&ben.id(), json!({"activity": "deep"})).await;
}

#[tokio::test]
async fn an_unknown_field_is_refused_where_dropping_it_could_mislead() {
    let gateway = Gateway::start(&[]).await;
    let asha = gateway.join("doc", "asha").await;
    let ben = gateway.join_with("doc", json!({"token": token("ben"), "mood": "new"})).await;
    let watcher = gateway.watch(&["doc"], "cleo").await;
    for (client, message, field) in [
        (&ben, json!({"t": "event", "name": "whisper", "to": "x1"}), "`to`"),
        (&ben, json!({"t": "roster", "viewing": "intro"}), "`viewing`"),
        (&watcher, json!({"t": "watch", "rooms": ["doc"], "activty": "typing"}), "`activty`"),
    ] {
        let error = client.refused(message.to_string()).await;
        assert!(error["code"] == "invalid" && error["message"].as_str().unwrap().contains(field), "{error}");
    }
    let first = json!({"token": token("cleo"), "rooms": ["doc"], "team": "billing"});
    assert_eq!(gateway.watch_with(first).await.closed().await, 4400);

    ben.set(json!({"activity": "typing", "mood": "new"}));
    ben.say("pong", json!({"mood": "new"}));
    ben.say("event", json!({"name": "shout", "ref": 1}));
    asha.sees(&ben.id(), json!({"activity": "typing"})).await;
    assert_eq!(asha.first("event").await["name"], "shout");
    assert_eq!(ben.all("error").len(), 2);
}

#[tokio::test]
async fn an_entry_and_an_event_take_four_kilobytes() {
    let gateway = Gateway::start(&[]).await;
    let asha = gateway.join("doc", "asha").await;
    let fits = json!({"data": "x".repeat(3000), "viewing": "é".repeat(128), "activity": "a".repeat(256)});
    asha.set(fits.clone());
    for message in [
        json!({"t": "p", "data": "y".repeat(4097)}),
        json!({"t": "p", "selection": "y".repeat(1200)}),
        json!({"t": "p", "viewing": "é".repeat(129)}),
        json!({"t": "p", "activity": "a".repeat(257)}),
        json!({"t": "event", "name": "big", "data": "y".repeat(4097)}),
        json!({"t": "event", "name": "n".repeat(4097)}),
    ] {
        assert_eq!(asha.refused(message.to_string()).await["code"], "too_large", "{:.40}", message.to_string());
    }
    asha.sees(&asha.id(), fits).await;

    let swap = json!({"data": null, "selection": "y".repeat(3000)});
    asha.set(swap.clone());
    asha.sees(&asha.id(), swap).await;
}

#[tokio::test]
async fn a_room_relays_sixteen_kilobytes_of_events_a_tick() {
    let ticks = ["PRESENCE_TICK", "PRESENCE_CROWD_TICK", "PRESENCE_HUGE_TICK"].map(|name| (name, "1s"));
    let gateway = Gateway::start(&ticks).await;
    let (asha, ben) = (gateway.join("doc", "asha").await, gateway.join("doc", "ben").await);
    let event = json!({"name": "stroke", "data": "x".repeat(3900)});
    for _ in 0..20 {
        asha.say("event", event.clone());
    }
    assert_eq!(asha.first("error").await["code"], "rate_limited");

    // The backend draws on the same budget.
    let api = gateway.api();
    let backend_is_told = async |status| {
        eventually_eq("the backend's event", status, async || {
            api.post("/v1/rooms/doc/events", event.clone()).await.status
        })
        .await;
    };
    backend_is_told(204).await;
    (0..4).for_each(|_| asha.say("event", event.clone()));
    backend_is_told(429).await;

    asha.reaches(&ben).await;
    let per_frame: Vec<_> = ben.view().frames.iter().map(|(_, frame)| frame.matches("stroke").count()).collect();
    assert_eq!(per_frame.iter().max(), Some(&4));
}

async fn over_the_rate_the_last_value_still_arrives(store: Store) {
    let service = store.start(&[]).await;
    let (asha, ben) = (service.a.join("doc", "asha").await, service.b.join("doc", "ben").await);
    asha.sees(&ben.id(), json!({})).await;
    let start = Instant::now();
    for n in 0..250 {
        asha.set(json!({"c": [n, n]}));
    }
    asha.reaches(&asha).await;
    assert!(asha.all("error").is_empty(), "the bucket holds 300");

    for n in 0..400 {
        asha.say("event", json!({"name": "n", "data": n}));
        asha.set(json!({"c": [n, n], "activity": n.to_string()}));
    }
    asha.set(json!({"c": [0.5, 0.5], "data": "last"}));
    ben.sees(&asha.id(), json!({"cursor": [0.5, 0.5], "data": "last", "activity": "399"})).await;
    assert_eq!(asha.first("error").await["code"], "rate_limited");
    let seconds = start.elapsed().as_secs() as usize + 1;
    assert!(asha.all("error").len() <= seconds);
    assert!(ben.all("event").len() <= 50 + 60 * seconds);

    eventually("the bucket to refill", async || {
        asha.say("event", json!({"name": "again"}));
        ben.all("event").iter().any(|event| event["name"] == "again")
    })
    .await;
}

async fn a_flood_or_a_huge_message_ends_the_entry_at_once(store: Store) {
    let service = store.start(&[LONG_GRACE]).await;
    let asha = service.a.join("doc", "asha").await;
    let half = [b' '; 40_000];
    for (messages, code) in [
        (vec![r#"{"t":"pong"}"#.into(); 2000], 4429),
        (vec![Message::Ping("".into()); 2000], 4429),
        (vec![padded("p", 65_537).into()], 1009),
        (vec![frame(Data::Text, &half, false), frame(Data::Continue, &half, true)], 1009),
    ] {
        let ben = service.b.join("doc", "ben").await;
        ben.send(padded("p", 65_536));
        ben.reaches(&asha).await;
        messages.into_iter().for_each(|message| ben.send(message));
        assert_eq!(ben.closed().await, code);
        assert_eq!(asha.sees_leave(&ben.id()).await, "closed");
    }
}

#[tokio::test]
async fn a_watch_message_takes_256_kilobytes() {
    let gateway = Gateway::start(&[]).await;
    let rooms: Vec<_> = (0..500).map(|n| format!("{n:0256}")).collect();
    let watcher = gateway.watch(&rooms.iter().map(String::as_str).collect::<Vec<_>>(), "asha").await;
    watcher.send(padded("watch", 262_144));
    let too_many = json!({"t": "watch", "rooms": (0..501).collect::<Vec<_>>()});
    assert_eq!(watcher.refused(too_many.to_string()).await["code"], "too_large");
    watcher.send(padded("watch", 262_145));
    assert_eq!(watcher.closed().await, 1009);
}

#[tokio::test]
async fn fragments_are_joined_and_broken_frames_close_the_socket() {
    let gateway = Gateway::start(&[]).await;
    let asha = gateway.join("doc", "asha").await;
    let (start, end) = r#"{"t":"p","viewing":"😀"}"#.as_bytes().split_at(22);
    asha.send(frame(Data::Text, start, false));
    asha.send(Message::Ping("between".into()));
    asha.send(frame(Data::Continue, end, true));
    asha.sees(&asha.id(), json!({"viewing": "😀"})).await;

    for (message, code) in [(frame(Data::Text, b"\"\xff\"", true), 1007), (frame(Data::Continue, b"{}", true), 1002)] {
        let ben = gateway.join("doc", "ben").await;
        ben.send(message);
        assert_eq!(ben.closed().await, code);
        asha.sees(&ben.id(), json!({"status": "reconnecting"})).await;
    }
}

#[tokio::test]
async fn a_bad_room_id_or_first_message_closes_with_4400() {
    let gateway = Gateway::start(&[]).await;
    for room in ["a*b", "%2A", "a%0Ab", "a%00", "a%7F", "a%C2%85", "%2E", "%2E%2E", "%FF", &"a".repeat(257)] {
        let client = Client::connect(gateway.address, &format!("/v1/rooms/{room}/ws")).await;
        client.say("join", json!({"token": token("asha")}));
        assert_eq!(client.closed().await, 4400, "{room}");
    }
    for (path, wrong) in [("/v1/rooms/doc/ws", "watch"), ("/v1/watch", "join")] {
        let with_token = |t| json!({"t": t, "token": token("asha"), "rooms": []}).to_string();
        for message in ["hello".to_owned(), "[]".to_owned(), with_token("p"), with_token("auth"), with_token(wrong)] {
            let client = Client::connect(gateway.address, path).await;
            client.send(message.clone());
            assert_eq!(client.closed().await, 4400, "{path} {message}");
        }
    }
}

#[tokio::test]
async fn headers_and_the_first_message_are_due_in_time() {
    let gateway = Gateway::start(&[("PRESENCE_HANDSHAKE", "1s")]).await;
    let start = Instant::now();
    let mut unfinished = TcpStream::connect(gateway.address).await.unwrap();
    unfinished.write_all(b"GET /v1/watch HTTP/1.1\r\nHost: presence\r\n").await.unwrap();
    let mute = TcpStream::connect(gateway.address).await.unwrap();
    for client in [
        Client::connect(gateway.address, "/v1/rooms/doc/ws").await,
        Client::connect(gateway.address, "/v1/watch").await,
    ] {
        assert_eq!(client.closed().await, 4408);
        assert!(start.elapsed() >= ms(1000));
    }
    for mut stream in [unfinished, mute] {
        timeout(WAIT_TIMEOUT, stream.read_to_end(&mut Vec::new())).await.expect("the server to hang up").unwrap();
    }
}

#[tokio::test]
async fn a_full_gateway_closes_with_1013_until_a_place_is_free() {
    let gateway = Gateway::start(&[
        ("PRESENCE_MAX_SOCKETS", "5"),
        ("PRESENCE_MAX_GUESTS", "2"),
        ("PRESENCE_MAX_USER_SOCKETS", "2"),
        ("PRESENCE_PUBLIC_ROOMS", "*=viewer"),
    ])
    .await;
    let is_full_for = async |token: Value| {
        let fields = json!({"token": token, "rooms": ["doc"]});
        assert_eq!(gateway.turns_away("doc", fields.clone()).await, 1013);
        assert_eq!(gateway.watch_with(fields).await.closed().await, 1013);
    };
    let holds = async |sockets| {
        eventually_eq("the sockets", sockets, async || gateway.metric("presence_connections").await).await
    };

    let ashas = [gateway.join("doc", "asha").await, gateway.watch(&["doc"], "asha").await];
    is_full_for(json!(token("asha"))).await;
    let guests = [gateway.join_with("doc", json!({})).await, gateway.join_with("other", json!({})).await];
    holds(4.0).await;
    is_full_for(Value::Null).await;
    holds(4.0).await;
    let _ben = gateway.join("doc", "ben").await;
    is_full_for(json!(token("cleo"))).await;

    ashas[0].close(1000);
    guests[0].reset();
    holds(3.0).await;
    let _newcomers = [gateway.join("doc", "asha").await, gateway.join_with("doc", json!({})).await];
}
