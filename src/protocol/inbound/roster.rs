//! `roster`: a member asks who is in the room.

use super::field::Field;
use crate::protocol::{Limit, Refusal, ViewerCursor};
use serde::Deserialize;
use utoipa::ToSchema;

#[derive(Debug)]
pub struct RosterRequest {
    pub after: Option<ViewerCursor>,
    pub limit: Limit,
}

/// Asks for a page of the room's viewers.
#[derive(Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields, bound(deserialize = "'de: 'a"))]
pub struct RosterMessage<'a> {
    #[serde(rename = "t")]
    #[schema(value_type = String)]
    _kind: Field<'a>,
    /// Ignored.
    #[serde(rename = "ref")]
    #[schema(value_type = Option<i64>)]
    _reference: Field<'a>,
    /// The last page's `next`.
    #[schema(value_type = Option<String>)]
    after: Field<'a>,
    #[schema(value_type = Option<Limit>)]
    limit: Field<'a>,
}

impl RosterMessage<'_> {
    pub fn parse(self) -> Result<RosterRequest, Refusal> {
        let limit = self.limit.optional("limit")?.unwrap_or(Limit::PAGE);
        Ok(RosterRequest { after: self.after.optional("after")?, limit })
    }
}
