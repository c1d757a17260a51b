//! An entry as clients see it, whole or as the fields that changed.

use super::{ConnId, Json, Motion, Number, Point, Profile, Rect, Role, State, Status, Text, Timestamp, UserId};
use serde::{Serialize, Serializer};
use utoipa::ToSchema;

bitflags::bitflags! {
    /// A set of an entry's fields.
    #[derive(Clone, Copy, Debug, Default, PartialEq)]
    pub struct Fields: u32 {
        const NAME = 1;
        const AVATAR = 1 << 1;
        const COLOR = 1 << 2;
        const INFO = 1 << 3;
        const ROLE = 1 << 4;
        const STATUS = 1 << 5;
        const VIEWING = 1 << 6;
        const ACTIVITY = 1 << 7;
        const FOLLOWING = 1 << 8;
        const SPOTLIGHT = 1 << 9;
        const CURSOR = 1 << 10;
        const VIEWPORT = 1 << 11;
        const SELECTION = 1 << 12;
        const DATA = 1 << 13;
    }
}

impl Fields {
    pub const MOTION: Self = Self::CURSOR.union(Self::VIEWPORT).union(Self::SELECTION).union(Self::DATA);

    pub(super) fn when(self, condition: bool) -> Self {
        if condition { self } else { Self::empty() }
    }
}

/// An entry, or in `changed` a part of one.
#[derive(Debug, Default, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Peer<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    user_id: Option<&'a UserId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    avatar: Option<Option<&'a str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    color: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Value, required = false)]
    info: Option<Option<&'a Json>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    role: Option<Role>,
    #[serde(skip_serializing_if = "Option::is_none")]
    since: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Status>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    viewing: Option<Option<&'a Text>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    activity: Option<Option<&'a Text>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    following: Option<Option<&'a Text>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<bool>)]
    spotlight: Option<Option<bool>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Vec<Number>>)]
    cursor: Option<Point>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Vec<Number>>)]
    viewport: Option<Option<Rect>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Value, required = false)]
    selection: Option<Option<&'a Json>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Value, required = false)]
    data: Option<Option<&'a Json>>,
    /// Only in admin answers, and absent for a viewer with no socket.
    #[serde(skip_serializing_if = "Option::is_none")]
    gateway: Option<&'a str>,
}

impl<'a> Peer<'a> {
    pub fn on_gateway(self, gateway: Option<&'a str>) -> Self {
        Self { gateway, ..self }
    }
}

/// Entries by connection id.
#[derive(Debug)]
pub struct Peers<'a>(pub Vec<(ConnId, Peer<'a>)>);

impl Serialize for Peers<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(id, peer)| (id, peer)))
    }
}

/// The values of one entry, from which a [`Peer`] is made.
#[derive(Clone, Copy)]
pub struct PeerValues<'a> {
    pub user: &'a UserId,
    pub since: u64,
    pub role: Role,
    pub status: Status,
    pub profile: &'a Profile,
    pub state: &'a State,
    pub motion: &'a Motion,
}

impl<'a> PeerValues<'a> {
    /// A cursor from another gateway can arrive ahead of the status that allows it, so it is hidden, not dropped.
    pub fn cursor(self) -> Option<Point> {
        self.motion.cursor.filter(|_| self.status == Status::Active)
    }

    /// The fields in which clients see a difference from `old`, which has the same motion.
    pub fn differences(self, old: PeerValues) -> Fields {
        // Every field is named, so that a new one cannot go unsent.
        let State { status: _, viewing, activity, following, spotlight } = self.state;
        Fields::NAME.when(old.profile.name != self.profile.name)
            | Fields::AVATAR.when(old.profile.avatar != self.profile.avatar)
            | Fields::COLOR.when(old.profile.color != self.profile.color)
            | Fields::INFO.when(old.profile.info != self.profile.info)
            | Fields::ROLE.when(old.role != self.role)
            | Fields::STATUS.when(old.status != self.status)
            | Fields::VIEWING.when(old.state.viewing != *viewing)
            | Fields::ACTIVITY.when(old.state.activity != *activity)
            | Fields::FOLLOWING.when(old.state.following != *following)
            | Fields::SPOTLIGHT.when(old.state.spotlight != *spotlight)
            | Fields::CURSOR.when(old.cursor() != self.cursor())
    }

    /// The entry for a client that lacks it. Empty fields are left out.
    pub fn whole(self) -> Peer<'a> {
        let peer = self.select(Selection::Whole);
        Peer { user_id: Some(self.user), since: Some(Timestamp(self.since)), cursor: self.cursor(), ..peer }
    }

    /// Some fields, with `null` for those that are empty. The cursor is never among them: it has an event of its own.
    pub fn part(self, fields: Fields) -> Peer<'a> {
        self.select(Selection::Part(fields))
    }

    fn select(self, selection: Selection) -> Peer<'a> {
        let Self { user, profile, state, motion, .. } = self;
        Peer {
            name: selection.has(Fields::NAME).then(|| profile.name(user)),
            color: selection.has(Fields::COLOR).then(|| profile.color(user)),
            role: selection.has(Fields::ROLE).then_some(self.role),
            status: selection.has(Fields::STATUS).then_some(self.status),
            avatar: selection.optional(Fields::AVATAR, profile.avatar.as_deref()),
            info: selection.optional(Fields::INFO, profile.info.as_ref()),
            viewing: selection.optional(Fields::VIEWING, state.viewing.as_ref()),
            activity: selection.optional(Fields::ACTIVITY, state.activity.as_ref()),
            following: selection.optional(Fields::FOLLOWING, state.following.as_ref()),
            spotlight: selection.optional(Fields::SPOTLIGHT, state.spotlight.then_some(true)),
            viewport: selection.optional(Fields::VIEWPORT, motion.viewport),
            selection: selection.optional(Fields::SELECTION, motion.selection.as_ref()),
            data: selection.optional(Fields::DATA, motion.data.as_ref()),
            ..Peer::default()
        }
    }
}

#[derive(Clone, Copy)]
enum Selection {
    Whole,
    Part(Fields),
}

impl Selection {
    fn has(self, field: Fields) -> bool {
        match self {
            Self::Whole => true,
            Self::Part(fields) => fields.contains(field),
        }
    }

    /// `None` leaves the field out, and `Some(None)` sends `null`.
    fn optional<T>(self, field: Fields, value: Option<T>) -> Option<Option<T>> {
        match self {
            Self::Whole => value.map(Some),
            Self::Part(fields) => fields.contains(field).then_some(value),
        }
    }
}
