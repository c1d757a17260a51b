//! One adapter per wire protocol. An adapter only translates; `swarm` does the I/O and counting.

mod presenced;
mod pusher;
mod socketio;
mod yjs;

use crate::clock::Point;
use crate::session::Session;
use serde_json::Value;
use yardstick as ws;

pub trait Adapter {
    fn path(&self, session: &Session) -> String;
    fn on_open(&self, _: &mut Session) {}
    fn on_message(&self, session: &mut Session, message: &[u8]);
    fn send_cursor(&self, session: &mut Session, at: Point);
    /// Called every 15 s while nobody moves.
    fn keep_alive(&self, _: &mut Session) {}
    /// Path and header of the REST "who is in this room" call.
    fn roster_request(&self, _room: usize) -> Option<(String, String)> {
        None
    }
}

pub fn by_name(name: &str) -> Option<Box<dyn Adapter>> {
    Some(match name {
        "presenced" => Box::new(presenced::Presenced),
        "pusher" => Box::new(pusher::Pusher),
        "socketio" => Box::new(socketio::SocketIo),
        "yjs" => Box::new(yjs::Yjs { echo: false }),
        "yjs-echo" => Box::new(yjs::Yjs { echo: true }),
        _ => return None,
    })
}

fn parse(json: &[u8]) -> Value {
    serde_json::from_slice(json).unwrap_or_default()
}

fn contains(message: &[u8], needle: &str) -> bool {
    memchr::memmem::find(message, needle.as_bytes()).is_some()
}
