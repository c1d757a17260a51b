//! One simulated user: who they are, and what the server has told them.

use crate::clock::Point;
use serde_json::Value;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use yardstick as ws;

#[derive(Default)]
pub struct Session {
    pub user: usize,
    pub room: usize,
    /// Which of the server's gateways they connect to, counted round and round.
    pub gateway: usize,
    /// The rooms that they watch instead of joining one.
    pub watching: Range<usize>,
    /// Only sampled users decode all that they receive.
    pub sampled: bool,
    /// In the room, or answered for every watched room.
    pub joined: bool,
    /// The server's name for this user, where the protocol has one.
    pub id: String,
    pub resume: Option<String>,
    /// The protocol's own counter, where it has one.
    pub clock: u64,
    /// The least time between updates that the server asked for.
    pub pace_ms: u64,
    /// Bytes waiting to be written.
    pub outbox: Vec<u8>,
    /// Other users' updates, decoded and not yet counted.
    pub seen: Vec<(u64, Point)>,
    pub heard: Heard,
}

/// What presenced has said. Complete for sampled users only.
#[derive(Default)]
pub struct Heard {
    /// How many are in the room, by the latest word.
    pub count: usize,
    pub pings: usize,
    pub errors: usize,
    pub degraded: bool,
    /// When each `left` came.
    pub leaves: Vec<u64>,
    /// When the `watch` was sent, how many rooms have answered, and when the last one did.
    pub asked_at: u64,
    pub answers: usize,
    pub answered_at: u64,
}

impl Session {
    pub fn send(&mut self, opcode: u8, payload: impl AsRef<[u8]>) {
        ws::encode(&mut self.outbox, opcode, payload.as_ref(), Some([0x37, 0xfa, 0x21, 0x3d]));
    }

    /// Notes an update from `sender`. A coordinate with decimals is a place, and the decimals are its stamp.
    pub fn saw(&mut self, sender: impl Hash, xy: &Value) {
        let stamp = |n: f64| if n.fract() == 0.0 { n as u64 } else { (n.fract() * 1e4).round() as u64 };
        if let (Some(x), Some(y)) = (xy[0].as_f64(), xy[1].as_f64()) {
            let mut hasher = DefaultHasher::new();
            sender.hash(&mut hasher);
            self.seen.push((hasher.finish(), [stamp(x), stamp(y)]));
        }
    }
}
