//! What the server says on a socket. Each message is a JSON array of these events.

use super::{Cached, ConnId, Json, Number, Peer, Peers, Point, Role, Text, UserId, Viewer, ViewerCursor, Viewers};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, fmt::Display};
use utoipa::ToSchema;

/// One event. A client applies them in order, and ignores those that it does not know.
#[derive(Serialize, ToSchema)]
#[serde(tag = "t", rename_all = "lowercase")]
pub enum ServerEvent<'a> {
    /// Replaces all that the client knows.
    Snapshot {
        #[serde(rename = "self")]
        own: ConnId,
        /// Send it in a later `join` to keep this entry.
        resume: &'a str,
        #[schema(value_type = BTreeMap<String, Peer>)]
        peers: Peers<'a>,
        tick: u64,
        heartbeat: u64,
        #[serde(skip_serializing_if = "Option::is_none")]
        #[schema(value_type = Option<Summary>)]
        summary: Option<Summary<'a>>,
    },
    Joined {
        id: ConnId,
        #[schema(value_type = Peer)]
        peer: Peer<'a>,
    },
    /// The fields that changed, with `null` for a cleared one.
    Changed {
        id: ConnId,
        #[serde(flatten)]
        #[schema(value_type = Peer, inline)]
        fields: Peer<'a>,
    },
    /// The newest positions. Frames are assembled from pieces of this, encoded one cursor at a time.
    Cursors {
        #[schema(value_type = BTreeMap<String, Option<Vec<Number>>>)]
        c: BTreeMap<ConnId, Option<Point>>,
    },
    Left {
        id: ConnId,
        reason: Reason,
    },
    Event(&'a Relayed),
    /// The room's tick in milliseconds.
    Pace {
        tick: u64,
    },
    #[schema(value_type = Summary)]
    Summary(Summary<'a>),
    /// An entry enters this client's sample of a crowd.
    Shown {
        id: ConnId,
        #[schema(value_type = Peer)]
        peer: Peer<'a>,
    },
    Hidden {
        id: ConnId,
    },
    Roster {
        #[schema(value_type = Vec<Viewer>)]
        viewers: Vec<&'a Cached<Viewer>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        #[schema(value_type = Option<String>)]
        next: Option<ViewerCursor>,
    },
    #[schema(value_type = Viewers)]
    Viewers(Viewers<'a>),
    Ping {
        heartbeat: u64,
    },
    /// The token runs out soon: send `auth`.
    Expiring,
    Degraded {
        on: bool,
    },
    Error(&'a Refusal),
}

impl ServerEvent<'_> {
    /// Appends the event and a comma.
    pub(super) fn append_to(&self, text: &mut Vec<u8>) {
        let start = text.len();
        match serde_json::to_writer(&mut *text, self) {
            Ok(()) => text.push(b','),
            Err(_) => text.truncate(start),
        }
    }

    /// A message of this event alone.
    pub fn alone(&self) -> Vec<u8> {
        serde_json::to_vec(&[self]).unwrap_or_default()
    }
}

/// Why an entry left.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Reason {
    Closed,
    Timeout,
    Kicked,
    Expired,
}

impl Reason {
    pub const ALL: [Self; 4] = [Self::Closed, Self::Timeout, Self::Kicked, Self::Expired];

    pub fn as_str(self) -> &'static str {
        ["closed", "timeout", "kicked", "expired"][self as usize]
    }
}

/// An event on its way to a room. One from a backend has no `by` and no `userId`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Relayed {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<ConnId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub user_id: Option<UserId>,
    pub name: Text,
    #[schema(value_type = Value)]
    pub data: Option<Json>,
}

impl Relayed {
    pub fn bytes(&self) -> usize {
        self.name.as_str().len() + self.data.as_ref().map_or(0, Json::bytes)
    }
}

/// A crowd in brief.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Summary<'a> {
    /// Distinct users, the client's own included.
    pub count: usize,
    #[schema(value_type = Vec<Viewer>)]
    pub top: &'a Cached<Vec<Viewer>>,
    pub more: usize,
    #[schema(value_type = Vec<Group>)]
    pub groups: &'a Cached<Vec<Group>>,
    /// About how many cursors in view were not sent.
    pub cursors_more: usize,
}

/// How many people do one thing in one place.
#[derive(Debug, PartialEq, Serialize, ToSchema)]
pub struct Group {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub viewing: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub activity: Option<Text>,
    pub count: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = ErrorCode)]
pub enum Code {
    Invalid,
    TooLarge,
    Forbidden,
    RateLimited,
}

impl Code {
    pub const ALL: [Self; 4] = [Self::Invalid, Self::TooLarge, Self::Forbidden, Self::RateLimited];

    pub fn as_str(self) -> &'static str {
        ["invalid", "too_large", "forbidden", "rate_limited"][self as usize]
    }
}

/// Why a message was refused. The socket stays open.
#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct Refusal {
    pub code: Code,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<&'static str>,
    /// On a watch socket, the room that this concerns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub room: Option<String>,
}

impl Refusal {
    pub fn new(code: Code, message: impl Display) -> Self {
        Self { code, message: message.to_string(), field: None, room: None }
    }

    pub fn field(code: Code, field: &'static str, fault: impl Display) -> Self {
        let mut message = format!("`{field}`: {fault}");
        message.truncate(message.floor_char_boundary(300));
        Self { field: Some(field), ..Self::new(code, message) }
    }

    pub fn needs_role(field: &'static str, role: Role) -> Self {
        Self::field(Code::Forbidden, field, format!("needs the {role:?} role").to_lowercase())
    }
}
