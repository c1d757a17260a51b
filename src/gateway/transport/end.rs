//! The ways in which a socket ends.

use super::frame::MAX_CONTROL_BYTES;
use crate::protocol::Close;

#[derive(Debug)]
pub enum End {
    /// With the code in the client's close frame, if it had one.
    ByClient(Option<u16>),
    ByServer(Close, String),
    Kicked,
    /// The socket had not been admitted, and its file descriptor is needed.
    Evicted,
    /// The connection broke, with no close frame.
    Lost,
}

impl End {
    pub fn server(code: Close, message: impl ToString) -> Self {
        Self::ByServer(code, message.to_string())
    }

    /// The code, if there is one, and the reason for the server's close frame. A client's code is echoed.
    fn code_and_reason(&self) -> Option<(u16, &str)> {
        match self {
            Self::ByClient(code) => code.map(|code| (code, "")),
            Self::ByServer(code, message) => Some((*code as u16, message)),
            Self::Kicked => Some((Close::Forbidden as u16, "kicked")),
            Self::Evicted => Some((Close::Overloaded as u16, "the gateway is full")),
            Self::Lost => None,
        }
    }

    pub(super) fn close_payload(&self) -> Vec<u8> {
        let Some((code, reason)) = self.code_and_reason() else { return Vec::new() };
        let reason = &reason[..reason.floor_char_boundary(MAX_CONTROL_BYTES - 2)];
        [&code.to_be_bytes(), reason.as_bytes()].concat()
    }

    /// The close code for the metrics, in which a client must not be able to make up labels.
    pub(super) fn label(&self) -> String {
        match self {
            Self::ByClient(Some(code)) if ![1000, 1001, 4000].contains(code) => "other".into(),
            Self::Lost => "1006".into(),
            _ => self.code_and_reason().map_or(1005, |(code, _)| code).to_string(),
        }
    }
}
