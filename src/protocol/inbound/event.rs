//! `event`: something for everyone in the room.

use super::field::{Field, missing};
use crate::protocol::{Json, Refusal, Text};
use serde::Deserialize;
use utoipa::ToSchema;

/// Something to relay to a room, and never store.
#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Event {
    #[schema(examples("comment-added"))]
    pub name: Text,
    /// Any JSON. With `name` it takes up to 4 KB.
    #[schema(value_type = Value, required = false, examples(json!({"id": 7})))]
    pub data: Option<Json>,
}

/// Goes to everyone else in the room.
#[derive(Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields, bound(deserialize = "'de: 'a"))]
pub struct EventMessage<'a> {
    #[serde(rename = "t")]
    #[schema(value_type = String)]
    _kind: Field<'a>,
    /// Ignored.
    #[serde(rename = "ref")]
    #[schema(value_type = Option<i64>)]
    _reference: Field<'a>,
    /// Ignored: the server names the sender.
    #[serde(rename = "by")]
    #[schema(value_type = Value)]
    _by: Field<'a>,
    /// Ignored: the server names the sender.
    #[serde(rename = "userId")]
    #[schema(value_type = Value)]
    _user_id: Field<'a>,
    #[schema(value_type = Text, required = true)]
    name: Field<'a>,
    #[schema(value_type = Value)]
    data: Field<'a>,
}

impl EventMessage<'_> {
    pub fn parse(self) -> Result<Event, Refusal> {
        let name = self.name.text("name")?.flatten().ok_or_else(|| missing("name"))?;
        Ok(Event { name, data: self.data.optional("data")? })
    }
}
