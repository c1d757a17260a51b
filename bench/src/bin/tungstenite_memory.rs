//! Prints what tungstenite's own `WebSocket` keeps for a quiet socket, with its buffers set as small as is practical.
//! docs/architecture.md gives this as the reason for reading frames without it.

use anyhow::{Context, Result};
use std::io::{Cursor, Read, Write};
use tungstenite::protocol::{Role, WebSocket, WebSocketConfig};

const SOCKETS: usize = 10_000;

/// Plays back what a client sent, and discards what it is sent.
struct Playback<'a>(Cursor<&'a [u8]>);

impl Read for Playback<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        self.0.read(buffer)
    }
}

impl Write for Playback<'_> {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

fn resident_kib() -> Result<f64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).context("no VmRSS")?;
    Ok(line.trim_end_matches("kB").trim().parse()?)
}

fn main() -> Result<()> {
    let mut client = WebSocket::from_raw_socket(Cursor::new(Vec::new()), Role::Client, None);
    client.send("j".repeat(300).into())?;
    let join = client.into_inner().into_inner();

    let config = WebSocketConfig::default().read_buffer_size(512).write_buffer_size(0);
    // Every socket is kept to the end, so that no round reuses the memory of the one before.
    let mut sockets = Vec::with_capacity(2 * SOCKETS);
    for (room, snapshot_bytes) in [("a room of 5", 800), ("a room of 50", 8000)] {
        let before = resident_kib()?;
        for _ in 0..SOCKETS {
            let mut socket = WebSocket::from_raw_socket(Playback(Cursor::new(&join)), Role::Server, Some(config));
            socket.read()?;
            socket.send("s".repeat(snapshot_bytes).into())?;
            sockets.push(socket);
        }
        let each = (resident_kib()? - before) / SOCKETS as f64;
        println!("{each:.1} KiB a socket, after a join and the snapshot of {room}");
    }
    Ok(())
}
