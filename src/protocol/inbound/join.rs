//! `join`: the first message on a room's socket.

use super::{field::Field, patch::PatchMessage};
use crate::protocol::{Patch, Refusal};
use serde::Deserialize;
use utoipa::ToSchema;

#[derive(Debug)]
pub struct Join {
    pub token: Option<String>,
    pub guest: Option<String>,
    pub resume: Option<String>,
    pub patch: Patch,
    /// The fields that were dropped from `patch`.
    pub refusals: Vec<Refusal>,
}

/// Enters the room. It also takes every field of `p`.
#[derive(Default, Deserialize, ToSchema)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct JoinMessage<'a> {
    #[schema(value_type = Option<String>)]
    token: Field<'a>,
    /// With no token: a random string that makes one page's sockets one guest.
    #[schema(value_type = Option<String>)]
    guest: Field<'a>,
    /// The last snapshot's `resume`.
    #[schema(value_type = Option<String>)]
    resume: Field<'a>,
}

impl JoinMessage<'_> {
    /// `fields` is the same message, read as a `p`.
    pub fn parse(self, fields: &PatchMessage) -> Result<Join, Refusal> {
        let (patch, refusals) = fields.parse_good_fields();
        // A `resume` that cannot be used makes a new entry, whatever is wrong with it.
        let resume = self.resume.optional("resume").unwrap_or_default();
        Ok(Join { token: self.token.token(), guest: self.guest.guest_key()?, resume, patch, refusals })
    }
}
