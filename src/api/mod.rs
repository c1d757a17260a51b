//! HTTP: the REST handlers and their OpenAPI document, the upgrades to WebSocket, and the embedded files.

mod admin;
mod assets;
mod extract;
mod health;
mod listener;
mod openapi;
mod problem;
mod sockets;
mod viewers;
mod writes;

pub use listener::{Descriptors, bind, serve};

use crate::{auth::Keys, gateway::Gateway, hub::Hub, metrics::METRICS};
use axum::{
    Router,
    extract::{MatchedPath, Request},
    http::{Method, StatusCode},
    middleware::{self, Next},
    response::Response,
    routing::get,
};
use problem::Problem;
use std::{
    sync::Arc,
    time::{Duration, Instant},
};
use utoipa_axum::{router::OpenApiRouter, routes};

pub struct Settings {
    pub api_keys: Keys,
    pub admin_keys: Keys,
    pub demo: bool,
    pub max_rooms: usize,
    pub max_body_bytes: usize,
    /// How long a request's headers may take, and then its body.
    pub patience: Duration,
}

pub struct Api {
    pub settings: Settings,
    pub hub: Arc<Hub>,
    pub gateway: Arc<Gateway>,
}

type Shared = axum::extract::State<Arc<Api>>;

fn documented_routes() -> OpenApiRouter<Arc<Api>> {
    OpenApiRouter::new()
        .routes(routes!(viewers::list_viewers))
        .routes(routes!(viewers::get_viewer, writes::put_viewer, writes::delete_viewer))
        .routes(routes!(viewers::query_viewers))
        .routes(routes!(viewers::list_user_rooms))
        .routes(routes!(writes::send_event))
        .routes(routes!(admin::list_rooms))
        .routes(routes!(admin::inspect_room))
        .routes(routes!(admin::list_gateways))
        .routes(routes!(admin::kick_user))
        .routes(routes!(sockets::join_room))
        .routes(routes!(sockets::watch_rooms))
        .routes(routes!(health::check_health))
        .routes(routes!(health::check_readiness))
}

/// The OpenAPI document, as it is served, printed and committed.
pub fn openapi() -> String {
    openapi::document(documented_routes().into_openapi())
}

pub fn router(api: Arc<Api>) -> Router {
    let routes = Router::from(documented_routes()).merge(assets::routes(api.settings.demo, openapi()));
    with_problems(routes).layer(middleware::from_fn(measure)).with_state(api)
}

pub fn metrics_router(hub: Arc<Hub>) -> Router {
    with_problems(Router::new().route("/metrics", get(health::metrics))).with_state(hub)
}

fn with_problems<S: Clone + Send + Sync + 'static>(routes: Router<S>) -> Router<S> {
    routes.fallback(async || Problem::no_such_path()).method_not_allowed_fallback(async |method: Method| {
        Problem::new(StatusCode::METHOD_NOT_ALLOWED, format_args!("this path does not take {method}"))
    })
}

async fn measure(request: Request, next: Next) -> Response {
    const METHODS: [&str; 6] = ["GET", "POST", "PUT", "DELETE", "HEAD", "OPTIONS"];

    let (start, route) = (Instant::now(), request.extensions().get::<MatchedPath>().cloned());
    let method = METHODS.into_iter().find(|known| *known == request.method()).unwrap_or("other");
    let response = next.run(request).await;
    let route = route.as_ref().map_or("unmatched", MatchedPath::as_str);
    METRICS.http_requests.with_label_values(&[route, method, response.status().as_str()]).inc();
    METRICS.http_duration.with_label_values(&[route]).observe(start.elapsed().as_secs_f64());
    response
}
