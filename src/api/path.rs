//! The ids in a path, as the OpenAPI document describes them.

use crate::protocol::{RoomId, UserId};
use serde::Deserialize;
use utoipa::IntoParams;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct InRoom {
    /// A room id.
    #[param(value_type = String, example = "ticket:42", min_length = 1, max_length = 256, pattern = r"^[^*\x00-\x1f\x7f-\x9f]+$")]
    pub room: RoomId,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct OfUser {
    /// A user id.
    #[param(value_type = String, example = "u_ben", min_length = 1, max_length = 256, pattern = r"^[^*\x00-\x1f\x7f-\x9f]+$")]
    pub user: UserId,
}
