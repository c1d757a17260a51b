//! `p`: the fields of an entry that its client sets. `join` takes the same ones.

use super::field::Field;
use crate::protocol::{Code, MotionPatch, Number, Patch, Refusal, Status, Text};
use serde::Deserialize;
use std::borrow::Cow;
use utoipa::ToSchema;

/// Replaces each given field whole. `null` clears one.
#[derive(Default, Deserialize, ToSchema)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct PatchMessage<'a> {
    #[serde(borrow)]
    t: Cow<'a, str>,
    /// Short for `cursor`.
    #[schema(value_type = Option<Vec<Number>>)]
    c: Field<'a>,
    /// `[x, y]` in the document's coordinates.
    #[schema(value_type = Option<Vec<Number>>)]
    cursor: Field<'a>,
    /// `[x, y, width, height]` in the document's coordinates.
    #[schema(value_type = Option<Vec<Number>>)]
    viewport: Field<'a>,
    #[schema(value_type = Value)]
    selection: Field<'a>,
    #[schema(value_type = Value)]
    data: Field<'a>,
    /// Any but `reconnecting`.
    #[schema(value_type = Option<Status>)]
    status: Field<'a>,
    #[schema(value_type = Option<Text>)]
    viewing: Field<'a>,
    #[schema(value_type = Option<Text>)]
    activity: Field<'a>,
    /// A connection id.
    #[schema(value_type = Option<Text>)]
    following: Field<'a>,
    #[schema(value_type = Option<bool>)]
    spotlight: Field<'a>,
}

impl PatchMessage<'_> {
    /// The message's `t`, which need not be `p`.
    pub fn kind(&self) -> &str {
        &self.t
    }

    /// Refuses the whole patch if any field is bad.
    pub fn parse(&self) -> Result<Patch, Refusal> {
        let (patch, refusals) = self.parse_good_fields();
        refusals.into_iter().next().map_or(Ok(patch), Err)
    }

    /// Also says what is wrong with each field that it leaves out.
    pub fn parse_good_fields(&self) -> (Patch, Vec<Refusal>) {
        let mut refusals = Refusals::default();
        let patch = Patch {
            motion: MotionPatch {
                cursor: refusals.filter(self.c.or(self.cursor).parse("cursor")),
                viewport: refusals.filter(self.viewport.parse("viewport")),
                selection: refusals.filter(self.selection.parse("selection")),
                data: refusals.filter(self.data.parse("data")),
            },
            status: refusals.filter(self.status()),
            viewing: refusals.filter(self.viewing.text("viewing")),
            activity: refusals.filter(self.activity.text("activity")),
            following: refusals.filter(self.following.text("following")),
            spotlight: refusals.filter(self.spotlight.parse("spotlight")).map(Option::unwrap_or_default),
        };
        (patch, refusals.0)
    }

    fn status(&self) -> Result<Option<Status>, Refusal> {
        let status = self.status.parse::<Option<Status>>("status")?.map(Option::unwrap_or_default);
        status.map(Status::settable).transpose().map_err(|fault| Refusal::field(Code::Invalid, "status", fault))
    }
}

#[derive(Default)]
struct Refusals(Vec<Refusal>);

impl Refusals {
    /// Passes a good field on. A bad one becomes absent, and its refusal is kept.
    fn filter<T>(&mut self, field: Result<Option<T>, Refusal>) -> Option<T> {
        field.unwrap_or_else(|refusal| {
            self.0.push(refusal);
            None
        })
    }
}
