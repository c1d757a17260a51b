//! Why a socket's credentials are refused.

use super::transport::End;
use crate::{
    auth::TokenError,
    metrics::METRICS,
    protocol::{Close, RoomId, UserId},
};

pub struct Denial {
    code: Close,
    /// The label in the metrics and the audit log.
    reason: &'static str,
    /// What the client is told.
    message: String,
}

impl Denial {
    pub fn unauthorized(reason: &'static str, message: impl ToString) -> Self {
        Self { code: Close::Unauthorized, reason, message: message.to_string() }
    }

    pub fn forbidden(reason: &'static str, message: impl ToString) -> Self {
        Self { code: Close::Forbidden, reason, message: message.to_string() }
    }

    pub fn no_token() -> Self {
        Self::unauthorized("missing", "a token is needed: no such room is public")
    }

    /// Counts and logs the denial, and gives the way in which the socket ends.
    pub fn record(self, user: Option<&UserId>, room: Option<&RoomId>) -> End {
        METRICS.auth_failures.with_label_values(&[self.reason]).inc();
        log_refusal(user, room, self.reason, Some(self.code), None);
        End::ByServer(self.code, self.message)
    }
}

/// The audit log's line for a refusal: of the socket, which closes with `code`; of one `field`; or of a watched room.
pub fn log_refusal(
    user: Option<&UserId>,
    room: Option<&RoomId>,
    reason: &str,
    code: Option<Close>,
    field: Option<&str>,
) {
    let user = user.map(UserId::as_str);
    let room = room.map(RoomId::as_str);
    tracing::info!(target: "audit", room, user, reason, code = code.map(|code| code as u16), field, "refusal");
}

impl From<TokenError> for Denial {
    fn from(error: TokenError) -> Self {
        let reason = match error {
            TokenError::Expired => "expired",
            TokenError::Signature => "signature",
            TokenError::Invalid(_) => "invalid",
        };
        Self::unauthorized(reason, error)
    }
}
