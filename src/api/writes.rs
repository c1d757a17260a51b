//! What a backend puts into a room: viewers with no socket, and events.

use super::{
    Shared,
    extract::{Body, Ids},
    path::{InRoom, OfUser},
    problem::{Problem, Result},
};
use crate::protocol::{Event, Profile, RoomId, State, Status, Text, UserId, whole};
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::value::RawValue;
use std::time::Duration;
use utoipa::ToSchema;

/// As in a token, a `color`, `avatar` or `info` that cannot be used is ignored, and a long `name` is cut.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"ttl": 30, "name": "Triage bot", "activity": "replying"})))]
pub struct Presence {
    /// Seconds until the viewer leaves, unless the call is repeated.
    #[schema(value_type = Option<u32>, minimum = 1, maximum = 3600, default = 30)]
    ttl: Option<f64>,
    name: Option<String>,
    avatar: Option<String>,
    color: Option<String>,
    #[schema(value_type = Value, required = false)]
    info: Option<Box<RawValue>>,
    /// Any but `reconnecting`.
    status: Option<Status>,
    viewing: Option<Text>,
    activity: Option<Text>,
}

/// Put a viewer with no socket
///
/// For server-rendered pages and bots. Repeating the call renews the viewer and replaces their fields.
#[utoipa::path(put, path = "/v1/rooms/{room}/viewers/{user}", tag = "viewers", params(InRoom, OfUser),
    request_body = Presence, responses((status = 204, description = "The viewer is in the room.")))]
pub async fn put_viewer(
    api: Shared,
    Ids((room, user)): Ids<(RoomId, UserId)>,
    Body(body): Body<Presence>,
) -> Result<StatusCode> {
    let Presence { ttl, name, avatar, color, info, status, viewing, activity } = body;
    let Some(ttl @ 1..=3600) = ttl.map_or(Some(30), whole) else {
        return Err(Problem::bad_request("ttl: must be whole seconds, from 1 to 3600"));
    };
    let status =
        status.unwrap_or_default().settable().map_err(|fault| Problem::bad_request(format_args!("status: {fault}")))?;
    let profile = Profile::lenient([name, avatar, color], info);
    let state = State { status, viewing, activity, ..State::default() };
    api.hub.writes().put_viewer(&room, &user, profile, state, Duration::from_secs(ttl.into())).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// End a viewer with no socket
///
/// The user's sockets stay.
#[utoipa::path(delete, path = "/v1/rooms/{room}/viewers/{user}", tag = "viewers", params(InRoom, OfUser),
    responses((status = 204, description = "The viewer has left, or was not there.")))]
pub async fn delete_viewer(api: Shared, Ids((room, user)): Ids<(RoomId, UserId)>) -> Result<StatusCode> {
    api.hub.writes().remove_viewer(&room, &user).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Send an event to a room
///
/// Its members get it at most once, with no `by`. It is never stored.
#[utoipa::path(post, path = "/v1/rooms/{room}/events", tag = "events", params(InRoom), request_body = Event,
    responses((status = 204, description = "The event has been published.")))]
pub async fn send_event(
    api: Shared,
    Ids(InRoom { room }): Ids<InRoom>,
    Body(event): Body<Event>,
) -> Result<StatusCode> {
    api.hub.writes().send_event(&room, event).await?;
    Ok(StatusCode::NO_CONTENT)
}
