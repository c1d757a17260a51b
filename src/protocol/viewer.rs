//! Viewers, who are people rather than connections, and the questions asked about them.

use super::{Cached, ConnId, Json, PageCursor, RoomId, Status, Text, UserId, whole};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use std::{
    sync::Arc,
    time::{Duration, UNIX_EPOCH},
};
use utoipa::ToSchema;

/// Milliseconds since 1970, shown in RFC 3339.
#[derive(Clone, Copy, Debug, PartialEq, ToSchema)]
#[schema(value_type = String, format = DateTime, examples("2027-01-02T09:30:00.000Z"))]
pub struct Timestamp(pub u64);

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        const END_OF_9999: u64 = 253_402_300_799_999;
        let time = UNIX_EPOCH + Duration::from_millis(self.0.min(END_OF_9999));
        serializer.collect_str(&humantime::format_rfc3339_millis(time))
    }
}

/// A person in a room, however many tabs they have.
#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Viewer {
    #[schema(value_type = String, examples("u_ben"))]
    pub user_id: UserId,
    /// Their best connection, which gives `status` and `viewing`.
    pub id: ConnId,
    #[schema(value_type = String, examples("Ben"))]
    pub name: Arc<str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub avatar: Option<Arc<str>>,
    #[schema(value_type = String, examples("#0e7490"))]
    pub color: Arc<str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Value, required = false)]
    pub info: Option<Json>,
    pub status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub viewing: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub activity: Option<Text>,
    pub connections: usize,
    pub since: Timestamp,
}

impl Viewer {
    pub fn rank(&self) -> Rank {
        Rank { no_activity: self.activity.is_none(), since: self.since.0, user: self.user_id.clone() }
    }
}

/// A place in a list of viewers. Lists are sorted by these fields, in this order.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Rank {
    pub no_activity: bool,
    pub since: u64,
    pub user: UserId,
}

/// The state of a roster when a walk through its pages began. Later pages use it to tell who has changed places.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct WalkStart {
    /// Who counts `version`: 0 for the store, or a number that stands for one gateway's copy of the room.
    pub source: u32,
    pub version: u64,
    /// The time of the latest change to any entry.
    pub changed_at: u64,
}

/// The `next` of a list of viewers.
pub type ViewerCursor = PageCursor<(Rank, WalkStart)>;

/// Who is viewing a room.
#[derive(Debug, Serialize, ToSchema)]
pub struct Viewers<'a> {
    #[schema(value_type = String, examples("ticket:42"))]
    pub room: &'a RoomId,
    /// People, after the filters.
    pub count: usize,
    /// `count` less the viewers listed.
    pub more: usize,
    /// Those with an activity first, then by `since`, then by `userId`.
    #[schema(value_type = Vec<Viewer>)]
    pub viewers: Vec<&'a Cached<Viewer>>,
    /// Pass it as `after` for the next page.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub next: Option<ViewerCursor>,
}

/// How many items to list.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, ToSchema)]
#[serde(try_from = "f64")]
#[schema(value_type = u32, maximum = 1000)]
pub struct Limit(pub usize);

impl Limit {
    pub const PAGE: Self = Self(100);
    pub const FACES: Self = Self(3);
}

impl TryFrom<f64> for Limit {
    type Error = &'static str;

    fn try_from(limit: f64) -> Result<Self, Self::Error> {
        let limit = whole(limit).filter(|limit| *limit <= 1000);
        limit.map(|limit| Self(limit as usize)).ok_or("must be a whole number from 0 to 1000")
    }
}

/// Which connections and people count as viewers.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Filter {
    pub viewing: Option<Text>,
    pub activity: Option<Text>,
    /// Empty for any status.
    pub status: Vec<Status>,
}

impl Filter {
    /// Reads a list of statuses, or a string of them between commas.
    pub fn statuses<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Status>, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "expected a list of statuses")]
        enum Given {
            Joined(String),
            List(Vec<String>),
        }

        let joined = match Option::deserialize(deserializer)? {
            Some(Given::Joined(joined)) => joined,
            Some(Given::List(list)) => list.join(","),
            None => String::new(),
        };
        let names = joined.split(',').map(str::trim).filter(|name| !name.is_empty());
        let statuses = names.map(|name| Status::deserialize(de::value::StrDeserializer::new(name)));
        Ok(statuses.collect::<Result<std::collections::BTreeSet<_>, _>>()?.into_iter().collect())
    }
}
