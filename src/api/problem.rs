//! Every error is an RFC 9457 problem document that names its cause.

use crate::{hub::Rejected, protocol::Code, store};
use axum::{
    Json,
    http::{HeaderValue, Method, StatusCode, header},
    response::{IntoResponse, Response},
};
use serde::Serialize;
use std::fmt::Display;
use utoipa::ToSchema;

pub const MEDIA_TYPE: &str = "application/problem+json";

pub type Result<T> = std::result::Result<T, Problem>;

/// An RFC 9457 problem document.
#[derive(Debug, Serialize, ToSchema)]
pub struct Problem {
    #[serde(rename = "type")]
    #[schema(examples("about:blank"))]
    kind: &'static str,
    #[schema(examples("Bad Request"))]
    title: &'static str,
    #[schema(examples(400))]
    status: u16,
    /// The cause.
    #[schema(examples("limit: must be a whole number from 0 to 1000"))]
    detail: String,
}

impl Problem {
    pub fn new(status: StatusCode, detail: impl Display) -> Self {
        let title = status.canonical_reason().unwrap_or_default();
        Self { kind: "about:blank", title, status: status.as_u16(), detail: detail.to_string() }
    }

    pub fn bad_request(detail: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail)
    }

    pub fn unavailable(detail: impl Display) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, detail)
    }

    pub fn wrong_method(method: &Method) -> Self {
        Self::new(StatusCode::METHOD_NOT_ALLOWED, format_args!("this path does not take {method}"))
    }

    pub fn no_such_path() -> Self {
        Self::new(StatusCode::NOT_FOUND, "no such path; /docs lists them, and an id in a path is percent-encoded")
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let hint = match status {
            StatusCode::UNAUTHORIZED => Some([(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))]),
            StatusCode::SERVICE_UNAVAILABLE | StatusCode::TOO_MANY_REQUESTS => Some([(header::RETRY_AFTER, 1.into())]),
            _ => None,
        };
        (status, hint, [(header::CONTENT_TYPE, MEDIA_TYPE)], Json(self)).into_response()
    }
}

impl From<store::Error> for Problem {
    fn from(error: store::Error) -> Self {
        Self::unavailable(error)
    }
}

impl From<Rejected> for Problem {
    fn from(rejected: Rejected) -> Self {
        let status = match &rejected {
            Rejected::Store(_) => StatusCode::SERVICE_UNAVAILABLE,
            Rejected::Refused(refusal) if refusal.code == Code::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Rejected::Refused(_) | Rejected::Busy(_) => StatusCode::TOO_MANY_REQUESTS,
        };
        Self::new(status, rejected)
    }
}
