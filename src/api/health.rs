//! What orchestrators and Prometheus ask.

use super::{
    Shared,
    problem::{Problem, Result},
};
use crate::metrics::METRICS;
use axum::{http::header, response::IntoResponse};

/// Is the process serving?
#[utoipa::path(get, path = "/healthz", tag = "health", responses((status = 200, description = "It is.", body = String)))]
pub async fn check_health(api: Shared) -> Result<&'static str> {
    if api.is_healthy() {
        Ok("ok\n")
    } else {
        Err(Problem::unavailable("a task has failed, and the gateway is stopping"))
    }
}

/// Should this gateway get new clients?
///
/// It should from when it can write to the store and hear from it, until it drains or has long been degraded.
#[utoipa::path(get, path = "/readyz", tag = "health", responses((status = 200, description = "It should.", body = String)))]
pub async fn check_readiness(api: Shared) -> Result<&'static str> {
    api.hub.readiness().check().map(|()| "ok\n").map_err(Problem::unavailable)
}

pub async fn metrics(api: Shared) -> Result<impl IntoResponse> {
    METRICS.ready.set(api.hub.readiness().check().is_ok().into());
    Ok(([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], METRICS.render().map_err(Problem::unavailable)?))
}
