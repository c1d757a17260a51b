//! What orchestrators and Prometheus ask.

use super::{
    Shared,
    problem::{Problem, Result},
};
use crate::{hub::Hub, metrics::METRICS};
use axum::{extract::State, http::header, response::IntoResponse};
use std::sync::Arc;

/// Is the process serving?
#[utoipa::path(get, path = "/healthz", tag = "health", responses((status = 200, description = "It is.", body = String)))]
pub async fn check_health() -> &'static str {
    "ok\n"
}

/// Should this gateway get new clients?
///
/// It should from when it can write to the store and hear from it, until it drains or has long been degraded.
#[utoipa::path(get, path = "/readyz", tag = "health", responses((status = 200, description = "It should.", body = String)))]
pub async fn check_readiness(api: Shared) -> Result<&'static str> {
    api.hub.readiness().map(|()| "ok\n").map_err(Problem::unavailable)
}

pub async fn metrics(hub: State<Arc<Hub>>) -> Result<impl IntoResponse> {
    METRICS.ready.set(hub.readiness().is_ok().into());
    Ok(([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], METRICS.render().map_err(Problem::unavailable)?))
}
