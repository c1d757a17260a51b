//! Upgrades to WebSocket. A browser cannot see why an upgrade was refused, so everything else is refused after it.

use super::{Api, Shared, path::InRoom, problem::Problem, server::TrackedStream};
use crate::{
    gateway::{Origin, Upgraded},
    protocol::RoomId,
};
use axum::{
    body::Body,
    extract::{FromRequestParts, Path, Request},
    http::{HeaderMap, HeaderName, HeaderValue, header},
    response::{IntoResponse, Response},
};
use hyper_util::rt::TokioIo;

/// Join a room (WebSocket)
///
/// The client sends `ClientMessage`s, starting with `join`. Each message from the server is an array of `ServerEvent`s.
#[utoipa::path(get, path = "/v1/rooms/{room}/ws", tag = "sockets", params(InRoom),
    responses((status = 101, description = "The connection is now a WebSocket.")))]
pub async fn join_room(api: Shared, request: Request) -> Response {
    let (mut parts, body) = request.into_parts();
    let room = Path::<String>::from_request_parts(&mut parts, &()).await;
    let room = room.map_err(|_| "the room id is not UTF-8".to_owned()).and_then(|Path(room)| room.parse::<RoomId>());
    let gateway = api.gateway.clone();
    upgrade(&api, Request::from_parts(parts, body), move |upgraded, origin| {
        gateway.spawn_member(upgraded, origin, room)
    })
}

/// Watch rooms (WebSocket)
///
/// The client sends `ClientMessage`s, starting with `watch`. Each message from the server is an array of `ServerEvent`s.
#[utoipa::path(get, path = "/v1/watch", tag = "sockets",
    responses((status = 101, description = "The connection is now a WebSocket.")))]
pub async fn watch_rooms(api: Shared, request: Request) -> Response {
    let gateway = api.gateway.clone();
    upgrade(&api, request, move |upgraded, origin| gateway.spawn_watcher(upgraded, origin))
}

fn upgrade(api: &Api, mut request: Request, serve: impl FnOnce(Upgraded, Origin) + Send + 'static) -> Response {
    reduce_list(request.headers_mut(), header::CONNECTION, "upgrade");
    reduce_list(request.headers_mut(), header::UPGRADE, "websocket");
    let response = match tungstenite::handshake::server::create_response_with_body(&request, Body::empty) {
        Ok(response) => response,
        Err(error) => {
            let problem = Problem::bad_request(format_args!("this path takes a WebSocket: {error}"));
            return ([(header::SEC_WEBSOCKET_VERSION, "13")], problem).into_response();
        }
    };
    let value_of = |name| request.headers().get(name).map(HeaderValue::as_bytes);
    let origin = api.gateway.origin(value_of(header::ORIGIN), value_of(header::HOST));
    let upgrading = hyper::upgrade::on(&mut request);
    api.tasks.spawn(async move {
        // The bare stream is taken back, so that hyper's buffers are freed and a room can write to it directly.
        if let Ok(Ok(parts)) = upgrading.await.map(|upgraded| upgraded.downcast::<TokioIo<TrackedStream>>()) {
            let (stream, slot) = parts.io.into_inner().into_parts();
            serve(Upgraded { stream, early: parts.read_buf.to_vec(), slot }, origin);
        }
    });
    response
}

/// Reduces a header to `wanted`, if that is among its values. These headers are lists that may take several lines, and
/// tungstenite reads only the first.
fn reduce_list(headers: &mut HeaderMap, name: HeaderName, wanted: &'static str) {
    let mut values = headers.get_all(&name).iter().flat_map(|line| line.as_bytes().split(|byte| *byte == b','));
    if values.any(|value| value.trim_ascii().eq_ignore_ascii_case(wanted.as_bytes())) {
        headers.insert(name, HeaderValue::from_static(wanted));
    }
}
