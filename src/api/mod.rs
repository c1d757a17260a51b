//! HTTP: the REST handlers and their OpenAPI document, the upgrades to WebSocket, and the embedded files.

mod access;
mod admin;
mod assets;
mod extract;
mod guard;
mod health;
mod measure;
mod openapi;
mod paging;
mod path;
mod problem;
mod server;
mod sockets;
mod viewers;
mod writes;

pub use server::{Descriptors, Server, Timeouts, bind};

use crate::{auth::Keys, gateway::Gateway, hub::Hub, tasks::Tasks};
use access::Access;
use axum::{Router, http::Method, middleware, routing::get};
use guard::guarded;
use measure::measure;
use problem::Problem;
use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};
use utoipa_axum::{router::OpenApiRouter, routes};

pub struct Settings {
    pub api_keys: Keys,
    pub admin_keys: Keys,
    pub demo: bool,
    pub max_rooms: usize,
    pub max_body_bytes: usize,
    pub body_timeout: Duration,
}

/// What the handlers share.
pub struct Api {
    settings: Settings,
    hub: Arc<Hub>,
    gateway: Arc<Gateway>,
    tasks: Tasks,
    healthy: AtomicBool,
}

type Shared = axum::extract::State<Arc<Api>>;

impl Api {
    pub fn new(settings: Settings, hub: Arc<Hub>, gateway: Arc<Gateway>, tasks: Tasks) -> Arc<Self> {
        Arc::new(Self { settings, hub, gateway, tasks, healthy: AtomicBool::new(true) })
    }

    /// Makes `/healthz` fail for good.
    pub fn mark_unhealthy(&self) {
        self.healthy.store(false, Relaxed);
    }

    fn is_healthy(&self) -> bool {
        self.healthy.load(Relaxed)
    }
}

fn backend_routes() -> OpenApiRouter<Arc<Api>> {
    OpenApiRouter::new()
        .routes(routes!(viewers::list_viewers))
        .routes(routes!(viewers::get_viewer, writes::put_viewer, writes::delete_viewer))
        .routes(routes!(viewers::query_viewers))
        .routes(routes!(viewers::list_user_rooms))
        .routes(routes!(writes::send_event))
}

fn admin_routes() -> OpenApiRouter<Arc<Api>> {
    OpenApiRouter::new()
        .routes(routes!(admin::list_rooms))
        .routes(routes!(admin::inspect_room))
        .routes(routes!(admin::list_gateways))
        .routes(routes!(admin::kick_user))
}

fn keyless_routes() -> OpenApiRouter<Arc<Api>> {
    OpenApiRouter::new()
        .routes(routes!(sockets::join_room))
        .routes(routes!(sockets::watch_rooms))
        .routes(routes!(health::check_health))
        .routes(routes!(health::check_readiness))
}

/// The OpenAPI document, as it is served, printed and committed.
pub fn openapi() -> String {
    openapi::document(backend_routes().merge(admin_routes()).merge(keyless_routes()).into_openapi())
}

pub fn router(api: Arc<Api>) -> Router {
    let keyless = Router::from(keyless_routes()).merge(assets::routes(api.settings.demo, openapi()));
    with_problems(keyless)
        .layer(middleware::from_fn(measure))
        .merge(guarded(backend_routes(), Access::Backend, api.clone()))
        .merge(guarded(admin_routes(), Access::Admin, api.clone()))
        .with_state(api)
}

pub fn metrics_router(api: Arc<Api>) -> Router {
    with_problems(Router::new().route("/metrics", get(health::metrics))).with_state(api)
}

fn with_problems(routes: Router<Arc<Api>>) -> Router<Arc<Api>> {
    routes
        .fallback(async || Problem::no_such_path())
        .method_not_allowed_fallback(async |method: Method| Problem::wrong_method(&method))
}
