//! One WebSocket connection, and the counting of what arrives on it.

use super::Tally;
use crate::adapters::Adapter;
use crate::clock::{now, to_time};
use crate::session::Session;
use mio::net::TcpStream;
use std::collections::HashMap;
use std::io::{self, ErrorKind, Read};
use yardstick as ws;

pub struct Connection {
    pub socket: TcpStream,
    upgraded: bool,
    inbox: Vec<u8>,
    fragments: Vec<u8>,
    /// Send time of the newest update from each sender, so that repeats do not count.
    newest: HashMap<u64, u64>,
}

impl Connection {
    /// Connects, and puts the upgrade request in the session's outbox.
    pub fn open(port: u16, adapter: &dyn Adapter, session: &mut Session) -> io::Result<Self> {
        let socket = TcpStream::connect(([127, 0, 0, 1], port).into())?;
        socket.set_nodelay(true)?;
        let request = format!(
            "GET {} HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\
             Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\nSec-WebSocket-Version: 13\r\n\r\n",
            adapter.path(session)
        );
        session.outbox = request.into_bytes();
        Ok(Self { socket, upgraded: false, inbox: Vec::new(), fragments: Vec::new(), newest: HashMap::new() })
    }

    /// Takes in all that has arrived. An error ends the connection.
    pub fn read(
        &mut self,
        adapter: &dyn Adapter,
        s: &mut Session,
        tally: &mut Tally,
        scratch: &mut [u8],
    ) -> io::Result<()> {
        let bytes = self.fill(scratch)?;
        let (time, pings) = (now(), s.heard.pings);
        let messages = self.decode(adapter, s)?;
        let counting = tally.window.contains(&time);
        if counting {
            tally.bytes += bytes as u64;
            tally.messages += messages as u64;
            if messages == 0 || messages > s.heard.pings - pings {
                tally.last_news = time;
            }
        }
        for (sender, point) in s.seen.drain(..) {
            let (sent, newest) = (to_time(point), self.newest.entry(sender).or_default());
            if sent > *newest {
                tally.delivered += u64::from(tally.window.contains(&sent));
                tally.pairs_past_window += u64::from(*newest < tally.window.end && sent >= tally.window.end);
                *newest = sent;
                if counting {
                    tally.latencies.push(time.saturating_sub(sent));
                }
            }
        }
        Ok(())
    }

    fn fill(&mut self, scratch: &mut [u8]) -> io::Result<usize> {
        let before = self.inbox.len();
        loop {
            let n = match self.socket.read(scratch) {
                Err(e) if e.kind() == ErrorKind::WouldBlock => 0,
                other => other?,
            };
            self.inbox.extend_from_slice(&scratch[..n]);
            if n < scratch.len() {
                return Ok(self.inbox.len() - before);
            }
        }
    }

    /// Hands the complete messages to the adapter, and says how many there were.
    fn decode(&mut self, adapter: &dyn Adapter, s: &mut Session) -> io::Result<usize> {
        let (mut used, mut messages) = (0, 0);
        if !self.upgraded {
            let Some(len) = ws::head_len(&self.inbox) else { return Ok(0) };
            if !self.inbox.starts_with(b"HTTP/1.1 101") {
                return Err(ErrorKind::ConnectionRefused.into());
            }
            self.upgraded = true;
            used = len;
            adapter.on_open(s);
        }
        while let Some(frame) = ws::decode(&mut self.inbox[used..]) {
            used += frame.size;
            match frame.opcode {
                ws::CLOSE => return Err(ErrorKind::ConnectionAborted.into()),
                ws::PING => s.send(ws::PONG, frame.payload),
                ws::PONG => {}
                _ if !frame.fin => self.fragments.extend_from_slice(frame.payload),
                ws::CONTINUATION => {
                    self.fragments.extend_from_slice(frame.payload);
                    adapter.on_message(s, &std::mem::take(&mut self.fragments));
                }
                _ => adapter.on_message(s, frame.payload),
            }
            messages += usize::from(frame.fin);
        }
        self.inbox.drain(..used);
        Ok(messages)
    }
}
