//! Files inside the binary: the browser client, the demo, and the API's documentation.

use super::{
    Api,
    extract::Ids,
    problem::{Problem, Result},
};
use axum::{
    Router,
    body::Bytes,
    http::{HeaderMap, StatusCode, header},
    response::{Html, IntoResponse, Response},
    routing::get,
};
use base64::prelude::*;
use rust_embed::Embed;
use std::sync::Arc;
use tower_http::cors::{Any, CorsLayer};
use utoipa_swagger_ui::{Config, SwaggerFile};

#[derive(Embed)]
#[folder = "client/src"]
struct Client;

#[derive(Embed)]
#[folder = "client/demo"]
struct Demo;

pub fn routes(demo: bool, openapi: String) -> Router<Arc<Api>> {
    let openapi = ([(header::CONTENT_TYPE, "application/json")], Bytes::from(openapi));
    let routes = Router::new()
        .route("/client/{*file}", get(file::<Client>).layer(CorsLayer::new().allow_origin(Any)))
        .route("/openapi.json", get(async move || openapi))
        // Every link is relative, so that the pages also work under a proxy's path prefix.
        .route("/docs", get(async || docs_page("docs/")))
        .route("/docs/", get(async || docs_page("./")))
        .route(
            "/docs/{*file}",
            get(async |Ids(name): Ids<String>| {
                docs(&name).map(|file| ([(header::CONTENT_TYPE, file.content_type)], file.bytes))
            }),
        );
    if demo {
        let home = async |headers| file::<Demo>(Ids("index.html".into()), headers).await;
        routes.route("/", get(home)).route("/demo/{*file}", get(file::<Demo>))
    } else {
        routes
    }
}

/// Browsers check back each time, so that a deploy never leaves them with modules of two releases.
async fn file<Folder: Embed>(Ids(name): Ids<String>, headers: HeaderMap) -> Result<Response> {
    let file = Folder::get(&name).ok_or_else(Problem::no_such_path)?;
    let tag = format!("\"{}\"", BASE64_URL_SAFE_NO_PAD.encode(file.metadata.sha256_hash()));
    let caching =
        [(header::ETAG, &*tag), (header::CACHE_CONTROL, "no-cache"), (header::X_CONTENT_TYPE_OPTIONS, "nosniff")];
    if headers.get(header::IF_NONE_MATCH).is_some_and(|known| known.as_bytes().ends_with(tag.as_bytes())) {
        return Ok((StatusCode::NOT_MODIFIED, caching).into_response());
    }
    let kind = file.metadata.mimetype();
    let kind = if kind.starts_with("text/") { format!("{kind}; charset=utf-8") } else { kind.to_owned() };
    Ok((caching, [(header::CONTENT_TYPE, kind)], file.data).into_response())
}

fn docs(name: &str) -> Result<SwaggerFile<'static>> {
    let config = Config::from("../openapi.json").validator_url("none").use_base_layout();
    utoipa_swagger_ui::serve(name, config.into()).ok().flatten().ok_or_else(Problem::no_such_path)
}

fn docs_page(base: &str) -> Result<Html<String>> {
    let page = docs("index.html")?.bytes;
    Ok(Html(String::from_utf8_lossy(&page).replacen("<head>", &format!("<head><base href=\"{base}\">"), 1)))
}
