//! `watch`: the rooms and filters of a watch socket.

use super::field::{Field, missing, parse_value};
use crate::protocol::{Filter, Limit, Refusal, RoomId, Status, Text, UserId};
use serde::Deserialize;
use serde_json::value::RawValue;
use utoipa::ToSchema;

#[derive(Debug)]
pub struct WatchList {
    pub token: Option<String>,
    pub guest: Option<String>,
    /// A bad id spoils only its own row.
    pub rooms: Vec<Result<RoomId, Refusal>>,
    pub filter: Filter,
    pub exclude: Option<UserId>,
    pub limit: Limit,
}

impl WatchList {
    /// The most that a gateway may be set to accept.
    pub const MAX_ROOMS: usize = 5000;
}

/// Starts a watch socket, or replaces its rooms and filters.
#[derive(Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields, bound(deserialize = "'de: 'a"))]
pub struct WatchMessage<'a> {
    #[serde(rename = "t")]
    #[schema(value_type = String)]
    _kind: Field<'a>,
    /// Ignored.
    #[serde(rename = "ref")]
    #[schema(value_type = Option<i64>)]
    _reference: Field<'a>,
    #[schema(value_type = Option<String>)]
    token: Field<'a>,
    /// With no token: a random string that makes one page's sockets one guest.
    #[schema(value_type = Option<String>)]
    guest: Field<'a>,
    #[schema(value_type = Vec<RoomId>, required = true)]
    rooms: Field<'a>,
    /// How many viewers to list in each room; 3 by default.
    #[schema(value_type = Option<Limit>)]
    limit: Field<'a>,
    #[schema(value_type = Option<Text>)]
    viewing: Field<'a>,
    #[schema(value_type = Option<Text>)]
    activity: Field<'a>,
    #[schema(value_type = Option<Vec<Status>>)]
    status: Field<'a>,
    /// A user to leave out, besides the watcher.
    #[schema(value_type = Option<UserId>)]
    exclude: Field<'a>,
}

#[derive(Deserialize)]
struct Statuses(#[serde(deserialize_with = "Filter::statuses")] Vec<Status>);

impl WatchMessage<'_> {
    pub fn parse(self) -> Result<WatchList, Refusal> {
        let rooms: Vec<&RawValue> = self.rooms.optional("rooms")?.ok_or_else(|| missing("rooms"))?;
        Ok(WatchList {
            token: self.token.token(),
            guest: self.guest.guest_key()?,
            // One past the limit is enough to have the list refused, so the rest are not parsed.
            rooms: rooms.into_iter().take(WatchList::MAX_ROOMS + 1).map(parse_room).collect(),
            filter: Filter {
                viewing: self.viewing.text("viewing")?.flatten(),
                activity: self.activity.text("activity")?.flatten(),
                status: self.status.parse("status")?.map(|Statuses(list)| list).unwrap_or_default(),
            },
            exclude: self.exclude.optional("exclude")?,
            limit: self.limit.optional("limit")?.unwrap_or(Limit::FACES),
        })
    }
}

/// A refusal repeats the id as the client wrote it, so that the client can find its row.
fn parse_room(raw: &RawValue) -> Result<RoomId, Refusal> {
    let spelling = || serde_json::from_str(raw.get()).unwrap_or_else(|_| raw.get().to_owned());
    parse_value("rooms", raw).map_err(|refusal| Refusal { room: Some(spelling()), ..refusal })
}
