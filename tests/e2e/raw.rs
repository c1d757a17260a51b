//! HTTP and WebSocket byte by byte, for what a well-behaved client library would not send or would hide.

use std::net::SocketAddr;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpSocket, TcpStream};
use tokio::time::timeout;

use crate::common::*;

/// The first byte of a frame is one of these opcodes, with `FIN` on the last frame of a message.
pub const FIN: u8 = 0x80;
pub const CONTINUATION: u8 = 0;
pub const TEXT: u8 = 1;
pub const BINARY: u8 = 2;
pub const CLOSE: u8 = 8;
pub const PING: u8 = 9;
pub const PONG: u8 = 10;

/// RFC 6455's example.
pub const KEY_HEADER: &str = "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n";

/// A masked frame.
pub fn frame(first_byte: u8, payload: impl AsRef<[u8]>) -> Vec<u8> {
    const MASK: [u8; 4] = [7, 99, 200, 31];
    let payload = payload.as_ref();
    let length = match payload.len() {
        short @ ..126 => vec![0x80 | short as u8],
        medium @ ..65_536 => [&[0x80 | 126][..], &(medium as u16).to_be_bytes()].concat(),
        long => [&[0x80 | 127][..], &(long as u64).to_be_bytes()].concat(),
    };
    let masked = payload.iter().zip(MASK.iter().cycle()).map(|(byte, mask)| byte ^ mask);
    [first_byte].into_iter().chain(length).chain(MASK).chain(masked).collect()
}

/// The headers of a request with the API key, short of the empty line that ends them.
pub fn keyed(method_and_path: &str) -> String {
    format!("{method_and_path} HTTP/1.1\r\nHost: presence\r\nAuthorization: Bearer {API_KEY}\r\n")
}

async fn in_time<T>(what: &str, read: impl Future<Output = std::io::Result<T>>) -> T {
    let read = timeout(WAIT_TIMEOUT, read).await.unwrap_or_else(|_| panic!("waited in vain for {what}"));
    read.unwrap_or_else(|error| panic!("{error}, instead of {what}"))
}

pub struct Raw(BufReader<TcpStream>);

impl Raw {
    /// Its receive buffer is small, so that a server soon notices when it is not read.
    pub async fn connect(address: SocketAddr) -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_recv_buffer_size(16 * 1024).unwrap();
        socket.set_nodelay(true).unwrap();
        Self(BufReader::new(socket.connect(address).await.unwrap()))
    }

    /// A WebSocket to the room `doc` that has sent no message.
    pub async fn upgrade(address: SocketAddr) -> Self {
        let mut raw = Self::connect(address).await;
        let headers = "Host: presence\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n";
        let answer = raw.ask(format!("GET /v1/rooms/doc/ws HTTP/1.1\r\n{headers}{KEY_HEADER}\r\n")).await;
        assert!(answer.starts_with("http/1.1 101"), "{answer}");
        raw
    }

    /// The same, having sent a `join`.
    pub async fn join(address: SocketAddr, token: &str) -> Self {
        let mut raw = Self::upgrade(address).await;
        raw.send(frame(FIN | TEXT, json!({"t": "join", "token": token}).to_string())).await;
        raw
    }

    pub async fn send(&mut self, bytes: impl AsRef<[u8]>) {
        self.0.write_all(bytes.as_ref()).await.unwrap();
    }

    /// Sends a request, or the rest of one, and gives the answer in lower case.
    pub async fn ask(&mut self, request: impl AsRef<[u8]>) -> String {
        self.send(request).await;
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            assert_ne!(in_time("an answer", self.0.read_line(&mut head)).await, 0, "the server hung up");
        }
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
        let body = self.read(length.map_or(0, |length| length.parse().unwrap())).await;
        (head + str::from_utf8(&body).unwrap()).to_lowercase()
    }

    /// The opcode and payload of the next frame.
    pub async fn next_frame(&mut self) -> (u8, Vec<u8>) {
        let start = self.read(2).await;
        assert_eq!((start[0] & 0xf0, start[1] & 0x80), (FIN, 0), "a server's frames are whole and unmasked");
        let length = match start[1] {
            126 => in_time("a length", self.0.read_u16()).await.into(),
            127 => in_time("a length", self.0.read_u64()).await as usize,
            short => short.into(),
        };
        (start[0] & 0x0f, self.read(length).await)
    }

    /// The code and reason of a close frame that must come before anything else.
    pub async fn refusal(&mut self) -> (u16, String) {
        let (opcode, payload) = self.next_frame().await;
        assert_eq!(opcode, CLOSE, "{}", String::from_utf8_lossy(&payload));
        (u16::from_be_bytes([payload[0], payload[1]]), String::from_utf8(payload[2..].to_vec()).unwrap())
    }

    /// Waits for the server to hang up, with no reset, and gives what it sent until then.
    pub async fn rest(&mut self) -> Vec<u8> {
        let mut rest = Vec::new();
        in_time("the server to hang up", self.0.read_to_end(&mut rest)).await;
        rest
    }

    async fn read(&mut self, count: usize) -> Vec<u8> {
        let mut bytes = vec![0; count];
        in_time("more bytes", self.0.read_exact(&mut bytes)).await;
        bytes
    }
}
