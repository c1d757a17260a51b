//! The floor: one read per update and one write per viewer per tick, in presenced's protocol.
//! Not a product: it checks no token, parses no JSON and sends no heartbeat or leave event.
//!
//! Usage: `floor PORT [POLL_MS]`. With an interval it sleeps between polls instead of waking per packet.

use base64::prelude::*;
use mio::net::{TcpListener, TcpStream};
use mio::{Events, Interest, Poll, Token};
use nix::sys::socket::{Backlog, listen};
use sha1::{Digest, Sha1};
use std::collections::HashMap;
use std::io::{self, ErrorKind, Read, Write};
use std::time::{Duration, Instant};
use yardstick as ws;

const TICK: Duration = Duration::from_millis(50);
const LISTENER: Token = Token(usize::MAX);

struct Conn {
    socket: TcpStream,
    inbox: Vec<u8>,
    unsent: Vec<u8>,
    room: Option<usize>,
    /// `"ID":[x,y]` if it moved since the last tick; the key is its first `key_len` bytes.
    cursor: Vec<u8>,
    key_len: usize,
    /// How much of the room's waiting `joins` its snapshot already covered.
    known: usize,
}

impl Conn {
    fn send(&mut self, bytes: &[u8]) {
        let sent = if self.unsent.is_empty() { self.socket.write(bytes).unwrap_or(0) } else { 0 };
        self.unsent.extend_from_slice(&bytes[sent..]);
    }
}

#[derive(Default)]
struct Room {
    members: Vec<usize>,
    /// `"ID":{…},` for every member.
    roster: String,
    /// Join events waiting for the tick, each followed by a comma.
    joins: String,
    dirty: bool,
}

#[derive(Default)]
struct Floor {
    conns: Vec<Option<Conn>>,
    rooms: Vec<Room>,
    names: HashMap<String, usize>,
    dirty: Vec<usize>,
}

impl Floor {
    /// Handles what is readable on one connection; `None` means it is finished.
    fn read(&mut self, id: usize, scratch: &mut [u8]) -> Option<()> {
        let conn = self.conns[id].as_mut()?;
        ws::flush(&mut conn.socket, &mut conn.unsent).ok()?;
        match conn.socket.read(scratch) {
            Ok(n @ 1..) => conn.inbox.extend_from_slice(&scratch[..n]),
            Err(e) if e.kind() == ErrorKind::WouldBlock => return Some(()),
            _ => return None,
        }
        let Some(index) = conn.room else { return self.http(id) };
        let room = &mut self.rooms[index];
        let (mut inbox, mut used) = (std::mem::take(&mut conn.inbox), 0);
        while let Some(frame) = ws::decode(&mut inbox[used..]) {
            used += frame.size;
            if let Some([xy @ .., b'}']) = frame.payload.strip_prefix(br#"{"t":"p","c":"#) {
                conn.cursor.truncate(conn.key_len);
                conn.cursor.extend_from_slice(xy);
            } else if frame.payload.starts_with(br#"{"t":"join""#) {
                let user = format!(r#"{{"id":"u{id}","name":"U {id}"}}"#);
                let peers = room.roster.trim_end_matches(',');
                let snapshot = format!(r#"[{{"t":"snapshot","self":"{id}","peers":{{{peers}}},"tick":50}}]"#);
                let mut out = Vec::new();
                ws::encode(&mut out, ws::TEXT, snapshot.as_bytes(), None);
                conn.send(&out);
                room.members.push(id);
                room.roster += &format!(r#""{id}":{user},"#);
                room.joins += &format!(r#"{{"t":"join","id":"{id}","user":{user}}},"#);
                conn.known = room.joins.len();
            }
            if !std::mem::replace(&mut room.dirty, true) {
                self.dirty.push(index);
            }
        }
        inbox.drain(..used);
        conn.inbox = inbox;
        Some(())
    }

    /// Upgrades a WebSocket request; answers any other with the room's roster.
    fn http(&mut self, id: usize) -> Option<()> {
        let conn = self.conns[id].as_mut()?;
        if ws::head_len(&conn.inbox).is_none() {
            return Some(());
        }
        let head = String::from_utf8(std::mem::take(&mut conn.inbox)).ok()?;
        let name = head.split(' ').nth(1)?.split('/').nth(3).unwrap_or_default();
        let index = *self.names.entry(name.to_owned()).or_insert_with(|| {
            self.rooms.push(Room::default());
            self.rooms.len() - 1
        });
        let reply = if let Some(key) = head.lines().find_map(|l| l.strip_prefix("Sec-WebSocket-Key: ")) {
            conn.room = Some(index);
            let accept = BASE64_STANDARD.encode(Sha1::digest(format!("{key}258EAFA5-E914-47DA-95CA-C5AB0DC85B11")));
            format!(
                "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\
                 Sec-WebSocket-Accept: {accept}\r\n\r\n"
            )
        } else {
            let peers = self.rooms[index].roster.trim_end_matches(',');
            format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{{{peers}}}", peers.len() + 2)
        };
        conn.send(reply.as_bytes());
        Some(())
    }

    fn tick(&mut self) {
        let (mut json, mut frame) = (Vec::new(), Vec::new());
        for index in self.dirty.drain(..) {
            let room = &mut self.rooms[index];
            room.dirty = false;
            json.clear();
            json.push(b'[');
            json.extend(std::mem::take(&mut room.joins).bytes());
            json.extend(br#"{"t":"cursors","c":{"#);
            for &id in &room.members {
                if let Some(conn) = self.conns[id].as_mut().filter(|c| c.cursor.len() > c.key_len) {
                    json.extend_from_slice(&conn.cursor);
                    json.push(b',');
                    conn.cursor.truncate(conn.key_len);
                }
            }
            json.pop_if(|last| *last == b',');
            json.extend(b"}}]");
            frame.clear();
            ws::encode(&mut frame, ws::TEXT, &json, None);
            for &id in &room.members {
                match &mut self.conns[id] {
                    Some(conn) if conn.known == 0 => conn.send(&frame),
                    Some(conn) => {
                        let (news, mut own) = (&json[1 + std::mem::take(&mut conn.known)..], Vec::new());
                        ws::encode(&mut own, ws::TEXT, &[b"[", news].concat(), None);
                        conn.send(&own);
                    }
                    None => {}
                }
            }
        }
    }
}

fn main() -> io::Result<()> {
    let arg = |n| std::env::args().nth(n).and_then(|a| a.parse::<u16>().ok());
    let port = arg(1).expect("usage: floor PORT [POLL_MS]");
    let interval = arg(2).map(|ms| Duration::from_millis(ms.into()));
    let mut listener = TcpListener::bind(([127, 0, 0, 1], port).into())?;
    // Listening again only raises the backlog.
    listen(&listener, Backlog::MAXCONN)?;
    let (mut poll, mut events) = (Poll::new()?, Events::with_capacity(4096));
    poll.registry().register(&mut listener, LISTENER, Interest::READABLE)?;
    let (mut floor, mut scratch) = (Floor::default(), vec![0; 1 << 16]);
    let mut next_tick = Instant::now() + TICK;
    loop {
        let mut wait = next_tick.saturating_duration_since(Instant::now());
        if let Some(interval) = interval {
            std::thread::sleep(std::mem::take(&mut wait).min(interval));
        }
        poll.poll(&mut events, Some(wait))?;
        for event in &events {
            if event.token() != LISTENER {
                if floor.read(event.token().0, &mut scratch).is_none() {
                    floor.conns[event.token().0] = None;
                }
                continue;
            }
            while let Ok((mut socket, _)) = listener.accept() {
                let id = floor.conns.len();
                socket.set_nodelay(true)?;
                poll.registry().register(&mut socket, Token(id), Interest::READABLE | Interest::WRITABLE)?;
                let cursor = format!(r#""{id}":"#).into_bytes();
                let key_len = cursor.len();
                floor.conns.push(Some(Conn {
                    socket,
                    inbox: vec![],
                    unsent: vec![],
                    room: None,
                    cursor,
                    key_len,
                    known: 0,
                }));
            }
        }
        if Instant::now() >= next_tick {
            floor.tick();
            next_tick = (next_tick + TICK).max(Instant::now());
        }
    }
}
