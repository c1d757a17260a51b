//! `auth`: a new token for an open socket.

use super::field::Field;
use serde::Deserialize;
use utoipa::ToSchema;

/// Replaces the token with another of the same user.
#[derive(Default, Deserialize, ToSchema)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct AuthMessage<'a> {
    #[schema(value_type = String, required = true)]
    token: Field<'a>,
}

impl AuthMessage<'_> {
    /// A missing token becomes an empty one, so that it is refused as a forged one is.
    pub fn parse(self) -> String {
        self.token.token().unwrap_or_default()
    }
}
