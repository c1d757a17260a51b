//! What clients say on a socket: one JSON object a message, whose `t` says which.
//!
//! `event`, `roster` and `watch` refuse a field that they do not know, because it may have been meant to narrow who
//! gets or is in the answer. The others drop it, so that a newer client can still join and move.

mod auth;
mod event;
mod field;
mod join;
mod patch;
mod roster;
mod schema;
mod watch;

pub use event::Event;
pub use join::Join;
pub use roster::RosterRequest;
pub use schema::ClientMessage;
pub use watch::WatchList;

use super::{Code, Patch, Refusal, from_object};
use patch::PatchMessage;
use serde::Deserialize;

/// A well-formed message.
#[derive(Debug)]
pub enum Message {
    Join(Box<Join>),
    Patch(Patch),
    Pong,
    Auth(String),
    Event(Event),
    Roster(RosterRequest),
    Watch(Box<WatchList>),
}

impl Message {
    /// Nearly every message is a `p`, so each is first read as one, which also finds its `t`. The rest are read again.
    pub fn parse(text: &str) -> Result<Self, Refusal> {
        Self::parse_rest(text, &read(text)?)
    }

    /// Parses only the messages that count even over the rate limit. Each replaces the one before, so dropping the
    /// last of them would leave the client in a state that it has moved on from.
    pub fn parse_over_rate(text: &str) -> Option<Self> {
        let as_patch: PatchMessage = read(text).ok()?;
        match as_patch.kind() {
            "p" | "pong" | "watch" => Self::parse_rest(text, &as_patch).ok(),
            _ => None,
        }
    }

    fn parse_rest(text: &str, as_patch: &PatchMessage) -> Result<Self, Refusal> {
        Ok(match as_patch.kind() {
            "p" => Self::Patch(as_patch.parse()?),
            "pong" => Self::Pong,
            "join" => Self::Join(Box::new(read::<join::JoinMessage>(text)?.parse(as_patch)?)),
            "auth" => Self::Auth(read::<auth::AuthMessage>(text)?.parse()),
            "event" => Self::Event(read::<event::EventMessage>(text)?.parse()?),
            "roster" => Self::Roster(read::<roster::RosterMessage>(text)?.parse()?),
            "watch" => Self::Watch(Box::new(read::<watch::WatchMessage>(text)?.parse()?)),
            _ => return Err(Refusal::field(Code::Invalid, "t", "missing or unknown")),
        })
    }
}

fn read<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, Refusal> {
    from_object(text).map_err(|fault| Refusal::new(Code::Invalid, fault))
}
