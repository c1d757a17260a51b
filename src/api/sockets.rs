//! Upgrades to WebSocket. A browser cannot see why an upgrade was refused, so everything else is refused after it.

use super::{
    Api, Shared,
    problem::{Problem, Result},
    viewers::InRoom,
};
use crate::{gateway::Upgraded, protocol::RoomId};
use axum::{
    body::Body,
    extract::{FromRequestParts, Path, Request},
    http::{HeaderValue, header},
    response::Response,
};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

/// Join a room (WebSocket)
///
/// The client sends `ClientMessage`s, starting with `join`. Each message from the server is an array of `ServerEvent`s.
#[utoipa::path(get, path = "/v1/rooms/{room}/ws", tag = "sockets", params(InRoom),
    responses((status = 101, description = "The connection is now a WebSocket.")))]
pub async fn join_room(api: Shared, request: Request) -> Result<Response> {
    let (mut parts, body) = request.into_parts();
    let room = Path::<String>::from_request_parts(&mut parts, &()).await;
    let room = room.map_err(|_| "the room id is not UTF-8".to_owned()).and_then(|Path(room)| room.parse::<RoomId>());
    let gateway = api.gateway.clone();
    upgrade(&api, Request::from_parts(parts, body), move |upgraded| gateway.spawn_member(upgraded, room))
}

/// Watch rooms (WebSocket)
///
/// The client sends `ClientMessage`s, starting with `watch`. Each message from the server is an array of `ServerEvent`s.
#[utoipa::path(get, path = "/v1/watch", tag = "sockets",
    responses((status = 101, description = "The connection is now a WebSocket.")))]
pub async fn watch_rooms(api: Shared, request: Request) -> Result<Response> {
    let gateway = api.gateway.clone();
    upgrade(&api, request, move |upgraded| gateway.spawn_watcher(upgraded))
}

fn upgrade(api: &Api, mut request: Request, serve: impl FnOnce(Upgraded) + Send + 'static) -> Result<Response> {
    let response = tungstenite::handshake::server::create_response_with_body(&request, Body::empty);
    let response =
        response.map_err(|error| Problem::bad_request(format_args!("this path takes a WebSocket: {error}")))?;
    let [origin, host] =
        [header::ORIGIN, header::HOST].map(|name| request.headers().get(name).map(HeaderValue::as_bytes));
    let visitor = api.gateway.visitor(origin, host);
    let (descriptor, upgrading) = (request.extensions_mut().remove(), hyper::upgrade::on(&mut request));
    tokio::spawn(async move {
        // The bare stream is taken back, so that hyper's buffers are freed and a room can write to it directly.
        if let Ok(Ok(parts)) = upgrading.await.map(|upgraded| upgraded.downcast::<TokioIo<TcpStream>>()) {
            serve(Upgraded { stream: parts.io.into_inner(), early: parts.read_buf.to_vec(), visitor, descriptor });
        }
    });
    Ok(response)
}
