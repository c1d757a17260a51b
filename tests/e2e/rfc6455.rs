//! The WebSocket protocol, in the groups of the Autobahn test suite. That suite needs a server that echoes, so here a
//! message sets `data`, and the room's `changed` is the echo. Its groups 12 and 13 are on compression, which is declined.

use crate::common::*;
use crate::raw::*;

/// What the server does in answer to some bytes.
#[derive(Clone, Debug, PartialEq)]
enum Answer {
    Echo(String),
    Invalid,
    Pong(Vec<u8>),
    Close(Option<u16>),
}
use Answer::*;

const BROKEN: Answer = Close(Some(1002));
const NOT_UTF8: Answer = Close(Some(1007));

/// A message that ends in `"}` has this before its text.
const START: &[u8] = br#"{"t":"p","data":""#;

fn message(text: impl AsRef<[u8]>) -> Vec<u8> {
    [START, text.as_ref(), br#""}"#].concat()
}

fn fragments(opcode: u8, payload: &[u8], size: usize) -> Vec<Vec<u8>> {
    let last = payload.len().div_ceil(size) - 1;
    let first_byte = |index| (if index == 0 { opcode } else { CONTINUATION }) | (if index == last { FIN } else { 0 });
    payload.chunks(size).enumerate().map(|(index, part)| frame(first_byte(index), part)).collect()
}

fn close(code: u16, reason: &[u8]) -> Vec<u8> {
    frame(FIN | CLOSE, [&code.to_be_bytes(), reason].concat())
}

async fn start() -> Gateway {
    Gateway::start(&[
        ("PRESENCE_MAX_MESSAGE_BYTES", "1100000"),
        ("PRESENCE_MAX_ENTRY_BYTES", "1100000"),
        ("PRESENCE_MAX_TICK_EVENT_BYTES", "1100000"),
        ("PRESENCE_TICK", "1ms"),
        ("PRESENCE_GRACE", "0s"),
        ("PRESENCE_HEARTBEAT", "1m"),
        ("PRESENCE_TIMEOUT", "2m"),
    ])
    .await
}

/// Joins, makes each write, and expects these answers in order.
async fn check(gateway: &Gateway, writes: &[Vec<u8>], expected: &[Answer]) {
    let mut socket = Raw::join(gateway.address, &token("asha")).await;
    let (_, first) = socket.next_frame().await;
    let own_id = serde_json::from_slice::<Value>(&first).unwrap()[0]["self"].clone();
    for write in writes {
        socket.send(write).await;
    }
    let mut answers = Vec::new();
    while answers.len() < expected.len() {
        match socket.next_frame().await {
            (PONG, payload) => answers.push(Pong(payload)),
            (CLOSE, payload) => {
                answers.push(Close(payload.first_chunk().copied().map(u16::from_be_bytes)));
                assert_eq!(socket.rest().await, [0; 0], "nothing follows a close frame");
                break;
            }
            (_, text) => {
                for event in serde_json::from_slice::<Vec<Value>>(&text).unwrap() {
                    match event["data"].as_str() {
                        Some(data) if event["id"] == own_id => answers.push(Echo(data.to_owned())),
                        _ if event["code"] == "invalid" => answers.push(Invalid),
                        _ => {}
                    }
                }
            }
        }
    }
    let sent: Vec<_> = writes.concat().into_iter().take(40).collect();
    assert!(answers == expected, "{:.200} for {sent:02x?}", format!("{answers:?}, not {expected:?},"));
}

#[tokio::test]
async fn groups_1_and_9_messages_of_every_length_arrive_however_they_are_chopped() {
    let gateway = start().await;
    for length in [125, 126, 127, 128, 65_535, 65_536, 1 << 20] {
        let text = "x".repeat(length - message("").len());
        for (opcode, answer) in [(TEXT, Echo(text.clone())), (BINARY, Invalid)] {
            let whole = frame(FIN | opcode, message(&text));
            let chopped = whole.chunks(if length < 1000 { 1 } else { 997 }).map(Vec::from).collect();
            for writes in [vec![whole], chopped, fragments(opcode, &message(&text), 1 + length / 1000)] {
                check(&gateway, &writes, std::slice::from_ref(&answer)).await;
            }
        }
    }
    check(&gateway, &[frame(FIN | TEXT, ""), frame(FIN | BINARY, "")], &[Invalid, Invalid]).await;
    check(&gateway, &[vec![FIN | TEXT, 2, b'{', b'}']], &[BROKEN]).await;
}

#[tokio::test]
async fn group_2_pings_are_answered_in_order_and_pongs_are_not() {
    let gateway = start().await;
    let payloads = [vec![], b"hello".to_vec(), vec![0x00, 0xff, 0xfe], vec![0xfe; 125]];
    let pings = payloads.clone().map(|payload| frame(FIN | PING, payload));
    let pongs = payloads.map(Pong);
    check(&gateway, &pings, &pongs).await;
    check(&gateway, &pings.concat().chunks(1).map(Vec::from).collect::<Vec<_>>(), &pongs).await;
    check(&gateway, &[frame(FIN | PONG, "unasked"), frame(FIN | PING, "a")], &[Pong(b"a".into())]).await;
    for opcode in [PING, PONG] {
        check(&gateway, &[frame(FIN | opcode, [0; 126])], &[BROKEN]).await;
    }
}

#[tokio::test]
async fn groups_3_and_4_reserved_bits_and_opcodes_fail_the_connection() {
    let gateway = start().await;
    let reserved_bits = (1..8).flat_map(|bits| [TEXT, BINARY, PING, CLOSE].map(|opcode| bits << 4 | opcode));
    for first_byte in reserved_bits.chain(3..8).chain(11..16) {
        let frames = [frame(FIN | PING, "before"), frame(FIN | first_byte, ""), frame(FIN | PING, "after")];
        check(&gateway, &[frames.concat()], &[Pong(b"before".into()), BROKEN]).await;
    }
}

#[tokio::test]
async fn group_5_only_control_frames_may_come_between_fragments() {
    let gateway = start().await;
    let (first, last) = (frame(TEXT, START), frame(FIN | CONTINUATION, r#"hi"}"#));
    let (empty, ping) = (frame(CONTINUATION, ""), frame(FIN | PING, "a"));
    let cases: [(&[&[u8]], &[Answer]); 9] = [
        (&[&first, &empty, &last], &[Echo("hi".into())]),
        (&[&first, &ping, &empty, &ping, &last], &[Pong(b"a".into()), Pong(b"a".into()), Echo("hi".into())]),
        (&[&first, &ping], &[Pong(b"a".into())]),
        (&[&first, &close(1000, b"")], &[Close(Some(1000))]),
        (&[&last], &[BROKEN]),
        (&[&empty], &[BROKEN]),
        (&[&first, &frame(FIN | TEXT, "{}")], &[BROKEN]),
        (&[&frame(PING, "a"), &last], &[BROKEN]),
        (&[&frame(PONG, "a"), &last], &[BROKEN]),
    ];
    for (frames, expected) in cases {
        check(&gateway, &[frames.concat()], expected).await;
    }
}

#[tokio::test]
async fn group_6_text_is_utf8_and_fails_at_its_first_bad_byte() {
    let gateway = start().await;
    let good = "κόσμε \u{80}\u{7ff}\u{800}\u{d7ff}\u{e000}\u{fffd}\u{ffff}\u{10000}\u{10ffff}";
    for size in [1, 2, 3, 1000] {
        check(&gateway, &fragments(TEXT, &message(good), size), &[Echo(good.into())]).await;
    }
    let lone_continuation = b"\x80";
    let overlong = b"\xc0\xaf";
    let surrogate = b"\xed\xa0\x80";
    let beyond_unicode = b"\xf4\x90\x80\x80";
    let cut_short = b"\xe2\x82x";
    for bad in
        [&lone_continuation[..], overlong, surrogate, beyond_unicode, cut_short, b"\xf8\x88\x80\x80\x80", b"\xff"]
    {
        let whole = frame(FIN | TEXT, message(bad));
        let unfinished_frame = whole[..whole.len() - 2].to_vec();
        let unfinished_message = [frame(TEXT, START), frame(CONTINUATION, &bad[..1]), frame(CONTINUATION, &bad[1..])];
        for bytes in [whole, unfinished_frame, unfinished_message.concat()] {
            check(&gateway, &[bytes], &[NOT_UTF8]).await;
        }
    }
    check(&gateway, &[frame(TEXT, b"\xe2"), frame(FIN | CONTINUATION, b"\x82")], &[NOT_UTF8]).await;
}

#[tokio::test]
async fn group_7_a_good_close_frame_is_echoed_and_a_bad_one_is_refused() {
    let gateway = start().await;
    let mut cases = vec![
        (frame(FIN | CLOSE, ""), Close(None)),
        (frame(FIN | CLOSE, "a"), BROKEN),
        (close(1000, &[b'x'; 123]), Close(Some(1000))),
        (close(1000, &[b'x'; 124]), BROKEN),
        (close(1000, b"\xce\xba\xed\xa0\x80"), NOT_UTF8),
        ([close(1000, b""), frame(FIN | PING, ""), close(1001, b"")].concat(), Close(Some(1000))),
    ];
    let allowed = (1000..=1003).chain(1007..=1014).chain([3000, 3999, 4000, 4999]);
    cases.extend(allowed.map(|code| (close(code, b""), Close(Some(code)))));
    let forbidden = [0, 999, 1004, 1005, 1006, 1015, 1016, 1100, 2000, 2999, 5000, 65_535];
    cases.extend(forbidden.map(|code| (close(code, b""), BROKEN)));
    for (bytes, answer) in cases {
        check(&gateway, &[bytes], &[answer]).await;
    }
}

#[tokio::test]
async fn the_handshake_reads_lists_on_several_lines_and_names_its_version() {
    let gateway = start().await;
    let ask = async |headers: &str, version: &str| {
        let request = format!("GET /v1/watch HTTP/1.1\r\nHost: a\r\n{headers}\r\n{KEY_HEADER}");
        Raw::connect(gateway.address).await.ask(format!("{request}Sec-WebSocket-Version: {version}\r\n\r\n")).await
    };
    let plain = "Connection: Upgrade\r\nUpgrade: websocket";
    for headers in [
        "Connection: keep-alive\r\nConnection: Upgrade\r\nUpgrade: websocket",
        "Connection: keep-alive,\tUPGRADE\r\nUpgrade: WebSocket",
        "Connection: Upgrade\r\nUpgrade: h2c\r\nUpgrade: websocket",
        "Connection: Upgrade\r\nUpgrade: h2c, websocket",
        &format!("{plain}\r\nSec-WebSocket-Extensions: permessage-deflate"),
    ] {
        let answer = ask(headers, "13").await;
        assert!(answer.starts_with("http/1.1 101") && answer.contains("s3pplmbitxaq9kygzzhzrbk+xoo="), "{answer}");
        assert!(!answer.contains("extensions"), "{answer}");
    }
    for (headers, version) in [(plain, "8"), (plain, "14"), ("Connection: keep-alive\r\nUpgrade: websocket", "13")] {
        let answer = ask(headers, version).await;
        assert!(answer.starts_with("http/1.1 400") && answer.contains("sec-websocket-version: 13\r\n"), "{answer}");
    }
}
