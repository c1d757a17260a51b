//! What a user does over and over. Only `KeepAlive` and `Move` exist in every protocol.

use crate::adapters::Adapter;
use crate::clock::{SECOND, to_point, to_seconds};
use crate::session::Session;
use crate::token;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use yardstick as ws;

/// Viewports of this size wander over a square canvas, so that each shows about a twentieth of it.
const VIEWPORT: [u64; 2] = [1920, 1080];
const CANVAS: u64 = 6000;
/// Fills `data` nearly to the 4 KB that an entry may hold.
const PADDING: usize = 4000;

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    KeepAlive,
    Move,
    /// Pans the viewport.
    Pan,
    /// Pans the viewport, with the cursor at its centre.
    Roam,
    Data,
    Event,
    /// Changes status and activity.
    Churn,
    /// Sends a new token.
    Refresh,
}

impl Action {
    pub fn period(self, session: &Session) -> u64 {
        match self {
            Self::KeepAlive => 15 * SECOND,
            Self::Pan | Self::Refresh => SECOND,
            Self::Churn => SECOND / 2,
            Self::Move | Self::Roam | Self::Data | Self::Event => (SECOND / 20).max(session.pace_ms * 1000),
        }
    }

    /// Whether others receive it with its send time.
    pub fn is_stamped(self) -> bool {
        !matches!(self, Self::KeepAlive | Self::Pan | Self::Refresh)
    }

    pub fn perform(self, adapter: &dyn Adapter, s: &mut Session, time: u64) {
        let [x, y] = to_point(time);
        let [width, height] = VIEWPORT;
        let message = match self {
            Self::KeepAlive => return adapter.keep_alive(s),
            Self::Move => return adapter.send_cursor(s, [x, y]),
            Self::Pan | Self::Roam => {
                let [left, top] = [0, 1].map(|axis| wander(s.user, axis, time));
                let cursor = match self {
                    Self::Roam => format!(r#","c":[{}.{x},{}.{y}]"#, left + width / 2, top + height / 2),
                    _ => String::new(),
                };
                format!(r#"{{"t":"p","viewport":[{left},{top},{width},{height}]{cursor}}}"#)
            }
            Self::Data => format!(r#"{{"t":"p","data":{{"at":[{x},{y}],"text":"{}"}}}}"#, "x".repeat(PADDING)),
            Self::Event => format!(r#"{{"t":"event","name":"reaction","data":{{"at":[{x},{y}]}}}}"#),
            Self::Churn => {
                s.clock += 1;
                let status = if s.clock.is_multiple_of(2) { "active" } else { "idle" };
                format!(r#"{{"t":"p","status":"{status}","activity":"[{x},{y}]"}}"#)
            }
            Self::Refresh => format!(r#"{{"t":"auth","token":"{}"}}"#, token::renew(s.user, time)),
        };
        s.send(ws::TEXT, message);
    }
}

/// A coordinate that swings about the user's own spot on the canvas, by up to 500 a second.
fn wander(user: usize, axis: u8, time: u64) -> u64 {
    let spot = BuildHasherDefault::<DefaultHasher>::default().hash_one((user, axis)) % CANVAS;
    spot + (1000.0 * (1.0 + (spot as f64 + to_seconds(time) / 2.0).sin())) as u64
}
