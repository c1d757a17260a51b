//! Who is viewing.

use super::{
    Shared,
    extract::{Body, Ids, Params, json},
    paging::Paging,
    path::{InRoom, OfUser},
    problem::{Problem, Result},
};
use crate::{
    protocol::{Filter, Limit, PageCursor, RoomId, Status, Text, Timestamp, UserId, Viewer, ViewerCursor, Viewers},
    room::Query,
    store::Scope,
};
use axum::{http::StatusCode, response::Response};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use utoipa::{IntoParams, ToSchema};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Filters {
    /// Keeps the connections that are viewing this.
    #[param(value_type = Option<String>)]
    viewing: Option<Text>,
    /// Keeps the connections with this activity.
    #[param(value_type = Option<String>)]
    activity: Option<Text>,
    /// Keeps the people with one of these. A reconnecting connection counts as what it was before.
    #[serde(default, deserialize_with = "Filter::statuses")]
    #[param(value_type = Option<Vec<Status>>, explode = false)]
    status: Vec<Status>,
    /// Leaves out one user.
    #[param(value_type = Option<String>)]
    exclude: Option<UserId>,
}

impl Filters {
    fn split(self) -> (Filter, Option<UserId>) {
        (Filter { viewing: self.viewing, activity: self.activity, status: self.status }, self.exclude)
    }
}

/// List a room's viewers
///
/// An unknown room is an empty one.
#[utoipa::path(get, path = "/v1/rooms/{room}/viewers", tag = "viewers", params(InRoom, Filters, Paging<ViewerCursor>),
    responses((status = 200, description = "The viewers.", body = Viewers)))]
pub async fn list_viewers(
    api: Shared,
    Ids(InRoom { room }): Ids<InRoom>,
    Params(filters): Params<Filters>,
    Params(paging): Params<Paging<ViewerCursor>>,
) -> Result<Response> {
    let (filter, exclude) = filters.split();
    let list = api.hub.queries().roster(&room).await?.list(&filter);
    let query = Query { exclude: [exclude.as_ref(), None], after: paging.after(), limit: paging.limit() };
    json(&list.page(&room, query))
}

/// Get one viewer
#[utoipa::path(get, path = "/v1/rooms/{room}/viewers/{user}", tag = "viewers", params(InRoom, OfUser, Filters),
    responses((status = 200, description = "The user is there, and passes the filters.", body = Viewer)))]
pub async fn get_viewer(
    api: Shared,
    Ids((room, user)): Ids<(RoomId, UserId)>,
    Params(filters): Params<Filters>,
) -> Result<Response> {
    let (filter, exclude) = filters.split();
    let list = api.hub.queries().roster(&room).await?.list(&filter);
    match list.get(&user) {
        Some(viewer) if exclude.as_ref() != Some(&user) => json(viewer),
        _ => Err(Problem::new(StatusCode::NOT_FOUND, "the user is not viewing this room, after the filters")),
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"rooms": ["ticket:42", "ticket:43"], "exclude": "u_asha"})))]
pub struct ViewersQuery {
    #[schema(max_items = 500)]
    rooms: Vec<RoomId>,
    /// How many viewers to list in each room; 3 by default.
    limit: Option<Limit>,
    viewing: Option<Text>,
    activity: Option<Text>,
    #[serde(default, deserialize_with = "Filter::statuses")]
    #[schema(value_type = Option<Vec<Status>>)]
    status: Vec<Status>,
    exclude: Option<UserId>,
}

#[derive(Serialize, ToSchema)]
struct ViewersByRoom<'a> {
    #[schema(value_type = BTreeMap<String, Viewers>)]
    rooms: BTreeMap<&'a RoomId, Viewers<'a>>,
}

/// Ask about many rooms
///
/// The filters are those of a single room's list.
#[utoipa::path(post, path = "/v1/viewers/query", tag = "viewers", request_body = ViewersQuery,
    responses((status = 200, description = "Each room's viewers.", body = ViewersByRoom)))]
pub async fn query_viewers(api: Shared, Body(body): Body<ViewersQuery>) -> Result<Response> {
    let ViewersQuery { rooms, limit, viewing, activity, status, exclude } = body;
    if rooms.len() > api.settings.max_rooms {
        return Err(Problem::bad_request(format_args!("rooms: holds more than {} rooms", api.settings.max_rooms)));
    }
    let filter = Filter { viewing, activity, status };
    let rosters = api.hub.queries().rosters(rooms).await?;
    let lists: Vec<_> = rosters.iter().map(|(room, roster)| (room, roster.list(&filter))).collect();
    let query = Query { exclude: [exclude.as_ref(), None], after: None, limit: limit.unwrap_or(Limit::FACES) };
    json(&ViewersByRoom { rooms: lists.iter().map(|(room, list)| (*room, list.page(room, query))).collect() })
}

#[derive(Serialize, ToSchema)]
struct UserRooms {
    rooms: Vec<UserRoom>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    next: Option<PageCursor<RoomId>>,
}

#[derive(Serialize, ToSchema)]
struct UserRoom {
    #[schema(value_type = String, examples("ticket:42"))]
    room: RoomId,
    status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    viewing: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    activity: Option<Text>,
    since: Timestamp,
}

/// List a user's rooms
#[utoipa::path(get, path = "/v1/users/{user}/rooms", tag = "viewers", params(OfUser, Paging<PageCursor<RoomId>>),
    responses((status = 200, description = "The rooms, in the order of their ids.", body = UserRooms)))]
pub async fn list_user_rooms(
    api: Shared,
    Ids(OfUser { user }): Ids<OfUser>,
    Params(paging): Params<Paging<PageCursor<RoomId>>>,
) -> Result<Response> {
    let page = api.hub.queries().rooms(Scope::User(&user), paging.after_key(), paging.limit()).await?;
    let rooms = page.items.into_iter().filter_map(|(room, roster)| {
        let Viewer { status, viewing, activity, since, .. } =
            Viewer::clone(roster.list(&Filter::default()).get(&user)?);
        Some(UserRoom { room, status, viewing, activity, since })
    });
    json(&UserRooms { rooms: rooms.collect(), next: page.next })
}
