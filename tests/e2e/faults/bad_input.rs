//! Messages and frames that no correct client sends. Each is refused, and costs its sender alone.

use futures_util::future::join_all;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::frame::Frame;
use tokio_tungstenite::tungstenite::protocol::frame::coding::{Data, OpCode};

use super::rig::*;
use crate::common::*;

fn frame(kind: Data, payload: impl Into<Vec<u8>>, is_last: bool) -> Message {
    Message::Frame(Frame::message(payload.into(), OpCode::Data(kind), is_last))
}

#[tokio::test(flavor = "multi_thread")]
async fn oversized_messages_are_closed_with_1009() {
    let _load_guard = one_load_at_a_time().await;
    let siege = Siege::start(&[]).await;
    for size in [65_537, 1 << 20] {
        let sender = siege.gateway.join("doc", "asha").await;
        sender.send(" ".repeat(size));
        assert_eq!(sender.closed().await, 1009, "{size} bytes");
    }

    // A frame that claims a terabyte is refused on its header.
    let stream = TcpStream::connect(siege.gateway.address).await.unwrap().into_std().unwrap();
    let mut raw = TcpStream::from_std(stream.try_clone().unwrap()).unwrap();
    let sender = Client::over(TcpStream::from_std(stream).unwrap(), "/v1/rooms/doc/ws", &[]).await;
    raw.write_all(&[&[0x81, 0xff][..], &(1u64 << 40).to_be_bytes(), &[0; 4]].concat()).await.unwrap();
    assert_eq!(sender.closed().await, 1009);
    siege.lift().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn endlessly_fragmented_messages_are_closed() {
    let _load_guard = one_load_at_a_time().await;
    let siege = Siege::start(&[("PRESENCE_HEARTBEAT", "1s"), ("PRESENCE_TIMEOUT", "4s")]).await;

    // Empty fragments and pings never reach the size limit, and are no message that could be counted.
    let kinds = [
        (frame(Data::Continue, [b' '; 1000], false), &[1009][..]),
        (frame(Data::Continue, [], false), &[1009, 4408, 4429]),
        (Message::Ping([0; 125].to_vec().into()), &[4408, 4429]),
    ];
    join_all(kinds.map(async |(piece, codes)| {
        let sender = siege.gateway.join("doc", "asha").await;
        sender.answer_pings(false);
        sender.send(frame(Data::Text, "{", false));
        eventually("the socket to close", async || {
            (0..50).for_each(|_| sender.send(piece.clone()));
            sender.view().closed.is_some()
        })
        .await;
        let code = sender.closed().await;
        assert!(codes.contains(&code), "{code} is not one of {codes:?}");
    }))
    .await;
    siege.lift().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn deep_json_and_binary_frames_are_refused_and_the_socket_stays() {
    let siege = Siege::start(&[]).await;
    let (sender, peer) = (siege.gateway.join("doc", "asha").await, siege.gateway.join("doc", "ben").await);
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    let refused: [Message; 6] = [
        format!(r#"{{"t":"p","data":{}}}"#, nested(33)).into(),
        format!(r#"{{"t":"p","selection":{}}}"#, nested(2000)).into(),
        format!(r#"{{"t":"p","c":{}}}"#, nested(30_000)).into(),
        format!(r#"{{"t":"event","name":"deep","data":{}}}"#, nested(2000)).into(),
        "[".repeat(60_000).into(),
        Message::binary(r#"{"t":"p","activity":"typing"}"#),
    ];
    for (index, message) in refused.into_iter().enumerate() {
        sender.send(message);
        assert_eq!(sender.nth("error", index).await["code"], "invalid", "message {index}");
    }

    sender.send(format!(r#"{{"t":"p","unknown":{},"viewing":"end"}}"#, nested(30_000)));
    peer.sees(&sender.id(), json!({"viewing": "end", "data": null, "selection": null, "activity": null})).await;
    assert_eq!(peer.all("event"), [] as [Value; 0]);
    siege.lift().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn invalid_utf8_is_closed_with_1007_and_a_broken_frame_with_1002() {
    let siege = Siege::start(&[]).await;
    for (message, code) in [
        (frame(Data::Text, *b"{\"t\":\"p\",\"viewing\":\"\xff\"}", true), 1007),
        (frame(Data::Continue, "of nothing", true), 1002),
        (frame(Data::Reserved(3), "", true), 1002),
    ] {
        let sender = siege.gateway.join("doc", "asha").await;
        sender.send(message);
        assert_eq!(sender.closed().await, code);
    }
    siege.lift().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn endless_headers_and_bodies_are_cut_off() {
    let _load_guard = one_load_at_a_time().await;
    let siege = Siege::start(&[]).await;
    let post = format!("POST /v1/viewers/query HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {API_KEY}\r\n");
    let body = "Content-Type: application/json\r\nContent-Length: 1000000000000\r\n\r\n";
    for head in ["GET /".to_owned(), format!("{post}X-Long: "), format!("{post}{body}")] {
        let mut stream = TcpStream::connect(siege.gateway.address).await.unwrap();
        stream.write_all(head.as_bytes()).await.unwrap();
        let mut endless = tokio::io::AsyncReadExt::take(tokio::io::repeat(b'a'), 1 << 30);
        let sent = timeout(WAIT_TIMEOUT, tokio::io::copy(&mut endless, &mut stream)).await.expect("an end");
        assert!(sent.is_err(), "the gateway took a gigabyte after {head}");
    }
    siege.lift().await;
}
