//! Which key a REST call needs.

use super::{
    Settings,
    problem::{Problem, Result},
};
use crate::metrics::METRICS;
use axum::{
    extract::Request,
    http::{StatusCode, header},
};

/// Anyone can send a long path, and log lines wait in memory.
const MAX_LOGGED_PATH_BYTES: usize = 2048;

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    /// The API key or the admin key.
    Backend,
    Admin,
}

impl Access {
    pub fn check(self, request: &Request, settings: &Settings) -> Result<()> {
        let refuse = |status, detail| Err(refusal(request, status, detail));
        if self == Self::Admin && settings.admin_keys.is_empty() {
            return refuse(StatusCode::FORBIDDEN, "admin calls are off until PRESENCE_ADMIN_KEY is set");
        }
        let Some(key) = bearer(request) else {
            return refuse(StatusCode::UNAUTHORIZED, "send the header `Authorization: Bearer <key>`");
        };
        match (self, settings.api_keys.accept(key)) {
            (Self::Backend, true) => Ok(()),
            (Self::Admin, true) => refuse(StatusCode::FORBIDDEN, "this call needs the admin key"),
            (_, false) if settings.admin_keys.accept(key) => Ok(()),
            (_, false) => refuse(StatusCode::UNAUTHORIZED, "the key is wrong"),
        }
    }
}

fn bearer(request: &Request) -> Option<&[u8]> {
    let (scheme, key) = request.headers().get(header::AUTHORIZATION)?.as_bytes().split_at_checked("bearer ".len())?;
    scheme.eq_ignore_ascii_case(b"bearer ").then(|| key.trim_ascii())
}

fn refusal(request: &Request, status: StatusCode, detail: &str) -> Problem {
    METRICS.auth_failures.with_label_values(&["key"]).inc();
    let path = request.uri().path();
    let path = &path[..path.floor_char_boundary(MAX_LOGGED_PATH_BYTES)];
    tracing::info!(target: "audit", path, reason = "key", status = status.as_u16(), "refusal");
    Problem::new(status, detail)
}
