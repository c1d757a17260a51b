//! What the server says on a socket. Each message is a JSON array of these events.

use super::{ConnId, Json, Listed, Number, Point, Rank, Rect, Role, Status, Text, Timestamp, UserId, Viewer, Viewers};
use serde::{Deserialize, Serialize, Serializer};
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
        viewers: Vec<&'a Listed>,
        #[serde(skip_serializing_if = "Option::is_none")]
        #[schema(value_type = Option<String>)]
        next: Option<Rank>,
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
    pub fn append_to(&self, text: &mut Vec<u8>) {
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

/// An entry, or in `changed` a part of one.
#[derive(Debug, Default, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Peer<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub user_id: Option<&'a UserId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub avatar: Option<Option<&'a str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub color: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Value, required = false)]
    pub info: Option<Option<&'a Json>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<Role>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<Status>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub viewing: Option<Option<&'a Text>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub activity: Option<Option<&'a Text>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub following: Option<Option<&'a Text>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<bool>)]
    pub spotlight: Option<Option<bool>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Vec<Number>>)]
    pub cursor: Option<Point>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Vec<Number>>)]
    pub viewport: Option<Option<Rect>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Value, required = false)]
    pub selection: Option<Option<&'a Json>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Value, required = false)]
    pub data: Option<Option<&'a Json>>,
    /// Only in admin answers, and absent for a viewer with no socket.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gateway: Option<&'a str>,
}

/// Entries by connection id.
#[derive(Debug)]
pub struct Peers<'a>(pub Vec<(ConnId, Peer<'a>)>);

impl Serialize for Peers<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(id, peer)| (id, peer)))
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
    pub top: &'a serde_json::value::RawValue,
    pub more: usize,
    #[schema(value_type = Vec<Group>)]
    pub groups: &'a serde_json::value::RawValue,
    /// About how many cursors in view were not sent.
    pub cursors_more: usize,
}

/// How many people do one thing in one place.
#[derive(Debug, Serialize, ToSchema)]
pub struct Group<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub viewing: Option<&'a Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub activity: Option<&'a Text>,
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
