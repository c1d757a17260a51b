//! Who is viewing.

use super::{
    Shared,
    extract::{Backend, Body, Ids, Params, json},
    problem::{Problem, Result},
};
use crate::{
    protocol::{Filter, Limit, PageCursor, Rank, RoomId, Status, Text, Timestamp, UserId, Viewer, Viewers},
    room::Query,
    store::Scope,
};
use axum::{http::StatusCode, response::Response};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use utoipa::{IntoParams, ToSchema};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct InRoom {
    /// A room id.
    #[param(value_type = String, example = "ticket:42", min_length = 1, max_length = 256, pattern = r"^[^*\x00-\x1f\x7f-\x9f]+$")]
    pub room: RoomId,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct OfUser {
    /// A user id.
    #[param(value_type = String, example = "u_ben", min_length = 1, max_length = 256, pattern = r"^[^*\x00-\x1f\x7f-\x9f]+$")]
    pub user: UserId,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Paging<T: utoipa::PartialSchema> {
    /// How many to list.
    #[param(value_type = Option<u32>, maximum = 1000, default = 100)]
    limit: Option<Limit>,
    /// The `next` of the page before.
    #[param(value_type = Option<String>)]
    pub after: Option<T>,
}

impl<T: utoipa::PartialSchema> Paging<T> {
    pub fn limit(&self) -> Limit {
        self.limit.unwrap_or(Limit::PAGE)
    }
}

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
#[utoipa::path(get, path = "/v1/rooms/{room}/viewers", tag = "viewers", params(InRoom, Filters, Paging<Rank>),
    responses((status = 200, description = "The viewers.", body = Viewers)))]
pub async fn list_viewers(
    _: Backend,
    api: Shared,
    Ids(InRoom { room }): Ids<InRoom>,
    Params(filters): Params<Filters>,
    Params(paging): Params<Paging<Rank>>,
) -> Result<Response> {
    let (filter, exclude) = filters.split();
    let list = api.hub.census(&room).await?.list(&filter);
    json(
        &Query { exclude: [exclude.as_ref(), None], after: paging.after.as_ref(), limit: paging.limit() }
            .page(&room, &list),
    )
}

/// Get one viewer
#[utoipa::path(get, path = "/v1/rooms/{room}/viewers/{user}", tag = "viewers", params(InRoom, OfUser, Filters),
    responses((status = 200, description = "The user is there, and passes the filters.", body = Viewer)))]
pub async fn get_viewer(
    _: Backend,
    api: Shared,
    Ids((room, user)): Ids<(RoomId, UserId)>,
    Params(filters): Params<Filters>,
) -> Result<Response> {
    let (filter, exclude) = filters.split();
    let list = api.hub.census(&room).await?.list(&filter);
    let viewer = list.get(&user).filter(|_| exclude.as_ref() != Some(&user));
    json(
        viewer.ok_or_else(|| {
            Problem::new(StatusCode::NOT_FOUND, "the user is not viewing this room, after the filters")
        })?,
    )
}

#[derive(Deserialize, ToSchema)]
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
pub async fn query_viewers(_: Backend, api: Shared, Body(body): Body<ViewersQuery>) -> Result<Response> {
    let ViewersQuery { rooms, limit, viewing, activity, status, exclude } = body;
    if rooms.len() > api.settings.max_rooms {
        return Err(Problem::bad_request(format_args!("rooms: holds more than {} rooms", api.settings.max_rooms)));
    }
    let (filter, censuses) = (Filter { viewing, activity, status }, api.hub.censuses(rooms).await?);
    let lists: Vec<_> = censuses.iter().map(|(room, census)| (room, census.list(&filter))).collect();
    let query = Query { exclude: [exclude.as_ref(), None], after: None, limit: limit.unwrap_or(Limit::FACES) };
    json(&ViewersByRoom { rooms: lists.iter().map(|(room, list)| (*room, query.page(room, list))).collect() })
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
    _: Backend,
    api: Shared,
    Ids(OfUser { user }): Ids<OfUser>,
    Params(paging): Params<Paging<PageCursor<RoomId>>>,
) -> Result<Response> {
    let page = api.hub.rooms(Scope::User(&user), paging.after.as_ref().map(|after| &after.0), paging.limit().0).await?;
    let rooms = page.rooms.into_iter().filter_map(|(room, census)| {
        let Viewer { status, viewing, activity, since, .. } =
            census.list(&Filter::default()).get(&user)?.viewer.clone();
        Some(UserRoom { room, status, viewing, activity, since })
    });
    json(&UserRooms { rooms: rooms.collect(), next: page.next.map(PageCursor) })
}
