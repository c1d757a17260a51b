//! Looking inside the service, and removing people from it.

use super::{
    Shared,
    extract::{Admin, Ids, Params, json},
    problem::{Problem, Result},
    viewers::{InRoom, OfUser, Paging},
};
use crate::{
    protocol::{ConnId, Filter, PageCursor, Pattern, Peer, Peers, RoomId},
    room::RosterSnapshot,
    store::{GatewayInfo, Scope},
};
use axum::{http::StatusCode, response::Response};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, time::Duration};
use utoipa::{IntoParams, ToSchema};

const MAX_REVOKE_SECONDS: u64 = 10 * 365 * 86_400;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Prefix {
    /// Keeps the rooms whose id starts with this.
    #[param(example = "ticket:")]
    prefix: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Rooms {
    rooms: Vec<RoomSize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    next: Option<PageCursor<RoomId>>,
}

#[derive(Serialize, ToSchema)]
struct RoomSize {
    #[schema(value_type = String, examples("ticket:42"))]
    room: RoomId,
    users: usize,
    connections: usize,
}

impl RoomSize {
    fn of(room: RoomId, census: &RosterSnapshot) -> Self {
        Self { room, users: census.list(&Filter::default()).len(), connections: census.entries().len() }
    }
}

/// List the occupied rooms
#[utoipa::path(get, path = "/v1/admin/rooms", tag = "admin", params(Prefix, Paging<PageCursor<RoomId>>),
    responses((status = 200, description = "The rooms, in the order of their ids.", body = Rooms)))]
pub async fn list_rooms(
    _: Admin,
    api: Shared,
    Params(Prefix { prefix }): Params<Prefix>,
    Params(paging): Params<Paging<PageCursor<RoomId>>>,
) -> Result<Response> {
    tracing::info!(target: "audit", call = "list_rooms", prefix, "admin");
    let scope = Scope::Prefix(prefix.as_deref().unwrap_or_default());
    let page = api.hub.rooms(scope, paging.after.as_ref().map(|after| &after.0), paging.limit().0).await?;
    let rooms = page.rooms.into_iter().map(|(room, census)| RoomSize::of(room, &census)).collect();
    json(&Rooms { rooms, next: page.next.map(PageCursor) })
}

#[derive(Serialize, ToSchema)]
struct RoomDetail<'a> {
    #[serde(flatten)]
    size: RoomSize,
    /// In milliseconds. Near a threshold, gateways can differ.
    tick: u64,
    crowd: bool,
    #[schema(value_type = BTreeMap<String, Peer>)]
    peers: Peers<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    next: Option<PageCursor<ConnId>>,
}

/// Inspect a room
///
/// Cursors, viewports, selections and data are never stored, so they are not shown.
#[utoipa::path(get, path = "/v1/admin/rooms/{room}", tag = "admin", params(InRoom, Paging<PageCursor<ConnId>>),
    responses((status = 200, description = "The room, and a page of its entries.", body = RoomDetail)))]
pub async fn inspect_room(
    _: Admin,
    api: Shared,
    Ids(InRoom { room }): Ids<InRoom>,
    Params(paging): Params<Paging<PageCursor<ConnId>>>,
) -> Result<Response> {
    tracing::info!(target: "audit", call = "inspect_room", room = room.as_str(), "admin");
    let (census, steps) = (api.hub.census(&room).await?, api.hub.settings().room.steps);
    let step = steps.next(api.hub.step(&room), census.entries().len());
    let rest = census.entries().iter().filter(|entry| paging.after.as_ref().is_none_or(|after| after.0 < entry.id));
    let rest: BTreeMap<_, _> = rest.map(|entry| (entry.id, entry)).collect();
    let peers: Vec<_> = rest.iter().take(paging.limit().0).map(|(id, entry)| (*id, entry.inspected())).collect();
    let next = peers.last().filter(|_| peers.len() < rest.len()).map(|(id, _)| PageCursor(*id));
    let tick = steps.ticks[step].as_millis() as u64;
    json(&RoomDetail { size: RoomSize::of(room, &census), tick, crowd: step > 0, peers: Peers(peers), next })
}

#[derive(Serialize, ToSchema)]
struct Gateways {
    gateways: Vec<GatewayInfo>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    next: Option<PageCursor<String>>,
}

/// List the gateways
///
/// Other gateways' figures are as of their last renewal, about a second ago.
#[utoipa::path(get, path = "/v1/admin/gateways", tag = "admin", params(Paging<PageCursor<String>>),
    responses((status = 200, description = "The gateways whose lease is alive.", body = Gateways)))]
pub async fn list_gateways(
    _: Admin,
    api: Shared,
    Params(paging): Params<Paging<PageCursor<String>>>,
) -> Result<Response> {
    tracing::info!(target: "audit", call = "list_gateways", "admin");
    let mut rest = api
        .hub
        .gateways()
        .await?
        .into_iter()
        .filter(|card| paging.after.as_ref().is_none_or(|after| after.0 < card.id));
    let gateways: Vec<_> = rest.by_ref().take(paging.limit().0).collect();
    let next = gateways.last().filter(|_| rest.next().is_some()).map(|card| PageCursor(card.id.clone()));
    json(&Gateways { gateways, next })
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Kick {
    /// A room id, or a prefix and `*`. With none: every room, and watch sockets too.
    #[param(value_type = Option<String>, example = "ticket:*")]
    room: Option<Pattern>,
    /// For how many seconds the user's older tokens are refused in those rooms. 0 only kicks.
    #[param(default = 3600, maximum = 315_360_000)]
    revoke: Option<u64>,
}

/// Kick a user
///
/// Their sockets close with 4403 on every gateway. Tokens with no `iat`, or one not after this call, then get 4401.
#[utoipa::path(delete, path = "/v1/admin/users/{user}/connections", tag = "admin", params(OfUser, Kick),
    responses((status = 204, description = "The user is out.")))]
pub async fn kick_user(
    _: Admin,
    api: Shared,
    Ids(OfUser { user }): Ids<OfUser>,
    Params(kick): Params<Kick>,
) -> Result<StatusCode> {
    let revoke @ 0..=MAX_REVOKE_SECONDS = kick.revoke.unwrap_or(3600) else {
        return Err(Problem::bad_request(format_args!("revoke: must be at most {MAX_REVOKE_SECONDS} seconds")));
    };
    let room = kick.room.as_ref().map(Pattern::as_str);
    tracing::info!(target: "audit", call = "kick_user", user = user.as_str(), room, revoke, "admin");
    api.hub.kick(&user, kick.room, Duration::from_secs(revoke)).await?;
    Ok(StatusCode::NO_CONTENT)
}
