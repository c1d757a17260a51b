//! Looking inside the service, and removing people from it.

use super::{
    Shared,
    extract::{Ids, Params, json},
    paging::Paging,
    path::{InRoom, OfUser},
    problem::{Problem, Result},
};
use crate::{
    protocol::{ConnId, Filter, PageCursor, Pattern, Peer, Peers, RoomId},
    room::RosterSnapshot,
    store::{GatewayInfo, Scope},
};
use axum::{http::StatusCode, response::Response};
use serde::{Deserialize, Serialize};
use std::time::Duration;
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
    fn of(room: RoomId, roster: &RosterSnapshot) -> Self {
        Self { room, users: roster.list(&Filter::default()).count(), connections: roster.entries().len() }
    }
}

/// List the occupied rooms
#[utoipa::path(get, path = "/v1/admin/rooms", tag = "admin", params(Prefix, Paging<PageCursor<RoomId>>),
    responses((status = 200, description = "The rooms, in the order of their ids.", body = Rooms)))]
pub async fn list_rooms(
    api: Shared,
    Params(Prefix { prefix }): Params<Prefix>,
    Params(paging): Params<Paging<PageCursor<RoomId>>>,
) -> Result<Response> {
    tracing::info!(target: "audit", call = "list_rooms", prefix, "admin");
    if prefix.as_ref().is_some_and(|prefix| prefix.contains('*')) {
        return Err(Problem::bad_request("prefix: no room id holds a `*`; leave it out"));
    }
    let scope = Scope::Prefix(prefix.as_deref().unwrap_or_default());
    let page = api.hub.queries().rooms(scope, paging.after_key(), paging.limit()).await?;
    let rooms = page.items.into_iter().map(|(room, roster)| RoomSize::of(room, &roster)).collect();
    json(&Rooms { rooms, next: page.next })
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
    api: Shared,
    Ids(InRoom { room }): Ids<InRoom>,
    Params(paging): Params<Paging<PageCursor<ConnId>>>,
) -> Result<Response> {
    tracing::info!(target: "audit", call = "inspect_room", room = room.as_str(), "admin");
    let roster = api.hub.queries().roster(&room).await?;
    let tiers = api.hub.settings().room.tiers;
    let tier = tiers.next(api.hub.rooms().tier(&room), roster.size());
    let page = paging.page(roster.entries().iter().collect(), |entry| entry.id);
    json(&RoomDetail {
        size: RoomSize::of(room, &roster),
        tick: tiers.ticks[tier].as_millis() as u64,
        crowd: tier > 0,
        peers: Peers(page.items.iter().map(|entry| (entry.id, entry.inspected())).collect()),
        next: page.next,
    })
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
pub async fn list_gateways(api: Shared, Params(paging): Params<Paging<PageCursor<String>>>) -> Result<Response> {
    tracing::info!(target: "audit", call = "list_gateways", "admin");
    let page = paging.page(api.hub.queries().gateways().await?, |gateway| gateway.id.clone());
    json(&Gateways { gateways: page.items, next: page.next })
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Kick {
    /// A room id, or a prefix and `*`. Left out: every room, and watch sockets too. It may not be empty.
    #[param(value_type = Option<String>, example = "ticket:*", min_length = 1)]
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
    api: Shared,
    Ids(OfUser { user }): Ids<OfUser>,
    Params(kick): Params<Kick>,
) -> Result<StatusCode> {
    let revoke @ 0..=MAX_REVOKE_SECONDS = kick.revoke.unwrap_or(3600) else {
        return Err(Problem::bad_request(format_args!("revoke: must be at most {MAX_REVOKE_SECONDS} seconds")));
    };
    let room = kick.room.as_ref().map(Pattern::as_str);
    tracing::info!(target: "audit", call = "kick_user", user = user.as_str(), room, revoke, "admin");
    api.hub.writes().kick(&user, kick.room, Duration::from_secs(revoke)).await?;
    Ok(StatusCode::NO_CONTENT)
}
