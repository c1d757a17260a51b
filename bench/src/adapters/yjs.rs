//! Yjs awareness over y-websocket, on an empty document.

use super::*;

const SYNC_STEP_1: [u8; 4] = [0, 0, 1, 0];
const SYNC_STEP_2: [u8; 5] = [0, 1, 2, 0, 0];
const AWARENESS: u8 = 1;

pub struct Yjs {
    /// Send other users' updates back to the server, as the stock y-websocket client does.
    pub echo: bool,
}

/// Five bytes on the wire, like most of the random 32-bit ids that Yjs picks.
fn client_id(s: &Session) -> u64 {
    0x1000_0000 + s.user as u64
}

fn put(out: &mut Vec<u8>, mut n: u64) {
    while n > 0x7f {
        out.push(n as u8 | 0x80);
        n >>= 7;
    }
    out.push(n as u8);
}

fn take(input: &mut &[u8]) -> Option<u64> {
    let len = input.iter().position(|b| b & 0x80 == 0)? + 1;
    Some(input.split_off(..len)?.iter().rev().fold(0, |n, b| n << 7 | u64::from(b & 0x7f)))
}

/// Awareness always carries the whole state, so the user travels with every cursor.
fn publish(s: &mut Session, cursor: &str) {
    let state = format!(r#"{{"user":{{"id":"u{0}","name":"U {0}"}},"c":{cursor}}}"#, s.user);
    s.clock += 1;
    let mut update = Vec::new();
    for n in [1, client_id(s), s.clock, state.len() as u64] {
        put(&mut update, n);
    }
    update.extend(state.bytes());
    let mut message = vec![AWARENESS];
    put(&mut message, update.len() as u64);
    message.extend(update);
    s.send(ws::BINARY, message);
}

/// Reads an awareness update; tells whether it was about anyone else.
fn receive(s: &mut Session, mut update: &[u8]) -> Option<bool> {
    let (_len, mut others) = (take(&mut update)?, false);
    for _ in 0..take(&mut update)? {
        let (id, _clock, len) = (take(&mut update)?, take(&mut update)?, take(&mut update)?);
        let state = update.split_off(..len as usize)?;
        if id == client_id(s) {
            s.joined = true;
            continue;
        }
        others = true;
        if s.sampled {
            s.saw(id, &parse(state)["c"]);
        }
    }
    Some(others)
}

impl Adapter for Yjs {
    fn path(&self, s: &Session) -> String {
        format!("/r{}", s.room)
    }

    fn on_open(&self, s: &mut Session) {
        s.send(ws::BINARY, SYNC_STEP_1);
        publish(s, "null");
    }

    fn on_message(&self, s: &mut Session, message: &[u8]) {
        match message {
            [0, 0, ..] => s.send(ws::BINARY, SYNC_STEP_2),
            [AWARENESS, update @ ..] => {
                let about_others = receive(s, update) == Some(true);
                if about_others && self.echo {
                    s.send(ws::BINARY, message);
                }
            }
            _ => {}
        }
    }

    fn send_cursor(&self, s: &mut Session, [x, y]: Point) {
        publish(s, &format!("[{x},{y}]"));
    }

    fn keep_alive(&self, s: &mut Session) {
        publish(s, "null");
    }
}
