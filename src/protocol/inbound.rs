//! What clients say on a socket: one JSON object a message.

use super::{
    Code, Filter, Json, Limit, MotionPatch, Number, Patch, Rank, Refusal, RoomId, Status, Text, UserId, from_object,
    present,
};
use serde::Deserialize;
use serde_json::value::RawValue;
use std::borrow::Cow;
use utoipa::ToSchema;

/// A well-formed message.
#[derive(Debug)]
pub enum Message {
    Join(Box<Join>),
    Patch(Patch),
    Pong,
    Auth(String),
    Event(Event),
    Roster { after: Option<Rank>, limit: Limit },
    Watch(Box<WatchList>),
}

#[derive(Debug)]
pub struct Join {
    pub token: Option<String>,
    pub guest: Option<String>,
    pub resume: Option<String>,
    pub patch: Patch,
    /// The fields that were dropped from `patch`.
    pub refusals: Vec<Refusal>,
}

/// Something to relay to a room, and never store.
#[derive(Debug, Deserialize, ToSchema)]
pub struct Event {
    #[schema(examples("comment-added"))]
    pub name: Text,
    /// Any JSON. With `name` it takes up to 4 KB.
    #[schema(value_type = Value, required = false, examples(json!({"id": 7})))]
    pub data: Option<Json>,
}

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

/// A field as it was sent, `null` included.
type Raw<'a> = Option<&'a RawValue>;

/// A message from a client. `t` says which fields count, and unknown ones are dropped.
#[derive(Default, Deserialize, ToSchema)]
#[serde(default)]
pub struct ClientMessage<'a> {
    /// `join`, `p`, `pong`, `auth`, `event` or `roster` in a room; `watch`, `pong` or `auth` on a watch socket.
    #[serde(borrow)]
    #[schema(value_type = String, required = true)]
    t: Cow<'a, str>,
    /// In `join`, `watch` and `auth`.
    #[schema(value_type = Option<String>)]
    token: Raw<'a>,
    /// In `join` and `watch`: a random string that makes one page's sockets one guest.
    #[schema(value_type = Option<String>)]
    guest: Raw<'a>,
    /// In `join`: the last snapshot's `resume`.
    #[schema(value_type = Option<String>)]
    resume: Raw<'a>,
    /// Short for `cursor`.
    #[serde(deserialize_with = "present")]
    #[schema(value_type = Option<Vec<Number>>)]
    c: Raw<'a>,
    /// `[x, y]` in document space.
    #[serde(deserialize_with = "present")]
    #[schema(value_type = Option<Vec<Number>>)]
    cursor: Raw<'a>,
    /// `[x, y, width, height]` in document space.
    #[serde(deserialize_with = "present")]
    #[schema(value_type = Option<Vec<Number>>)]
    viewport: Raw<'a>,
    #[serde(deserialize_with = "present")]
    #[schema(value_type = Value)]
    selection: Raw<'a>,
    /// The entry's own data, or in `event` the event's.
    #[serde(deserialize_with = "present")]
    #[schema(value_type = Value)]
    data: Raw<'a>,
    /// `active`, `idle` or `away`. In `watch` it is a filter, and a list.
    #[serde(deserialize_with = "present")]
    #[schema(value_type = Value)]
    status: Raw<'a>,
    /// In `watch` it is a filter.
    #[serde(deserialize_with = "present")]
    #[schema(value_type = Option<Text>)]
    viewing: Raw<'a>,
    /// In `watch` it is a filter.
    #[serde(deserialize_with = "present")]
    #[schema(value_type = Option<Text>)]
    activity: Raw<'a>,
    /// A connection id.
    #[serde(deserialize_with = "present")]
    #[schema(value_type = Option<Text>)]
    following: Raw<'a>,
    #[serde(deserialize_with = "present")]
    #[schema(value_type = Option<bool>)]
    spotlight: Raw<'a>,
    /// In `event`.
    #[schema(value_type = Option<Text>)]
    name: Raw<'a>,
    /// In `roster`: the last `next`.
    #[schema(value_type = Option<String>)]
    after: Raw<'a>,
    /// In `roster` and `watch`.
    #[schema(value_type = Option<Limit>)]
    limit: Raw<'a>,
    /// In `watch`.
    #[schema(value_type = Option<Vec<RoomId>>)]
    rooms: Raw<'a>,
    /// In `watch`: a user to leave out.
    #[schema(value_type = Option<UserId>)]
    exclude: Raw<'a>,
}

impl Message {
    pub fn parse(text: &str) -> Result<Self, Refusal> {
        let raw: ClientMessage = from_object(text).map_err(|fault| Refusal::new(Code::Invalid, fault))?;
        match &*raw.t {
            "p" => {
                let (patch, refusals) = raw.patch();
                refusals.into_iter().next().map_or(Ok(Self::Patch(patch)), Err)
            }
            "pong" => Ok(Self::Pong),
            "join" => raw.join().map(|join| Self::Join(join.into())),
            "watch" => raw.watch().map(|list| Self::Watch(list.into())),
            // A token that is missing or no string is as bad as a forged one, and is refused in the same place.
            "auth" => Ok(Self::Auth(raw.token().unwrap_or_default())),
            "event" => {
                let name = text_field("name", raw.name)?.flatten().ok_or_else(|| missing("name"))?;
                Ok(Self::Event(Event { name, data: optional("data", raw.data)? }))
            }
            "roster" => {
                let limit = optional("limit", raw.limit)?.unwrap_or(Limit::PAGE);
                Ok(Self::Roster { after: optional("after", raw.after)?, limit })
            }
            _ => Err(Refusal::field(Code::Invalid, "t", "missing or unknown")),
        }
    }
}

impl ClientMessage<'_> {
    fn token(&self) -> Option<String> {
        optional("token", self.token).unwrap_or_else(|_| Some(String::new()))
    }

    fn guest(&self) -> Result<Option<String>, Refusal> {
        Ok(optional::<String>("guest", self.guest)?.filter(|key| !key.is_empty()))
    }

    fn join(&self) -> Result<Join, Refusal> {
        let (patch, refusals) = self.patch();
        let resume = optional("resume", self.resume).unwrap_or_default();
        Ok(Join { token: self.token(), guest: self.guest()?, resume, patch, refusals })
    }

    fn patch(&self) -> (Patch, Vec<Refusal>) {
        fn keep<T>(field: Result<Option<T>, Refusal>, refusals: &mut Vec<Refusal>) -> Option<T> {
            field.map_err(|refusal| refusals.push(refusal)).ok().flatten()
        }

        let mut refusals = Vec::new();
        let refused = &mut refusals;
        let status = field::<Option<Status>>("status", self.status).and_then(|status| {
            let status = status.map(|status| status.unwrap_or_default().settable()).transpose();
            status.map_err(|fault| Refusal::field(Code::Invalid, "status", fault))
        });
        let patch = Patch {
            motion: MotionPatch {
                cursor: keep(field("cursor", self.c.or(self.cursor)), refused),
                viewport: keep(field("viewport", self.viewport), refused),
                selection: keep(field("selection", self.selection), refused),
                data: keep(field("data", self.data), refused),
            },
            status: keep(status, refused),
            viewing: keep(text_field("viewing", self.viewing), refused),
            activity: keep(text_field("activity", self.activity), refused),
            following: keep(text_field("following", self.following), refused),
            spotlight: keep(field("spotlight", self.spotlight), refused).map(Option::unwrap_or_default),
        };
        (patch, refusals)
    }

    fn watch(&self) -> Result<WatchList, Refusal> {
        #[derive(Deserialize)]
        struct Statuses(#[serde(deserialize_with = "Filter::statuses")] Vec<Status>);

        let rooms: Vec<&RawValue> = optional("rooms", self.rooms)?.ok_or_else(|| missing("rooms"))?;
        let room = |raw: &RawValue| {
            let spelling = || serde_json::from_str(raw.get()).unwrap_or_else(|_| raw.get().to_owned());
            parse("rooms", raw).map_err(|refusal| Refusal { room: Some(spelling()), ..refusal })
        };
        Ok(WatchList {
            token: self.token(),
            guest: self.guest()?,
            rooms: rooms.into_iter().take(Self::MAX_ROOMS_READ).map(room).collect(),
            filter: Filter {
                viewing: text_field("viewing", self.viewing)?.flatten(),
                activity: text_field("activity", self.activity)?.flatten(),
                status: field("status", self.status)?.map(|Statuses(list)| list).unwrap_or_default(),
            },
            exclude: optional("exclude", self.exclude)?,
            limit: optional("limit", self.limit)?.unwrap_or(Limit::FACES),
        })
    }

    /// One more than any gateway may be set to accept, so a list past the limit is refused without being read whole.
    const MAX_ROOMS_READ: usize = WatchList::MAX_ROOMS + 1;
}

impl WatchList {
    pub const MAX_ROOMS: usize = 5000;
}

fn parse<'a, T: Deserialize<'a>>(name: &'static str, raw: &'a RawValue) -> Result<T, Refusal> {
    serde_json::from_str(raw.get()).map_err(|error| {
        let fault = error.to_string();
        // The position counts from the start of the field, which would only mislead.
        Refusal::field(Code::Invalid, name, fault.rsplit_once(" at line ").map_or(&*fault, |(fault, _)| fault))
    })
}

fn field<'a, T: Deserialize<'a>>(name: &'static str, raw: Raw<'a>) -> Result<Option<T>, Refusal> {
    raw.map(|raw| parse(name, raw)).transpose()
}

/// A field for which `null` and absence mean the same.
fn optional<'a, T: Deserialize<'a>>(name: &'static str, raw: Raw<'a>) -> Result<Option<T>, Refusal> {
    field(name, raw).map(Option::flatten)
}

fn text_field(name: &'static str, raw: Raw) -> Result<Option<Option<Text>>, Refusal> {
    let checked = |text: Option<String>| text.map(|text| Text::checked(name, text)).transpose();
    field(name, raw)?.map(checked).transpose()
}

fn missing(name: &'static str) -> Refusal {
    Refusal::field(Code::Invalid, name, "is required")
}
