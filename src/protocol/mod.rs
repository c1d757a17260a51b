//! What travels between clients and the service: validated ids, messages and events.
//!
//! A value of these types is well formed. Whether its sender may use it is decided further up.

mod close;
mod degraded;
mod fields;
mod ids;
mod inbound;
mod json;
mod outbound;
mod page_cursor;
mod profile;
mod viewer;

pub use close::Close;
pub use degraded::DegradedNotice;
pub use fields::{Motion, MotionPatch, Number, Patch, Point, Rect, Role, State, Status, Text, present};
pub use ids::{ConnId, Pattern, RoomId, UserId, digest};
pub use inbound::{ClientMessage, Event, Join, Message, RosterRequest, WatchList};
pub use json::{Json, from_object, whole};
pub use outbound::{Code, Group, Peer, Peers, Reason, Refusal, Relayed, ServerEvent, Summary};
pub use page_cursor::{Page, PageCursor};
pub use profile::Profile;
pub use viewer::{Filter, Limit, Listed, Rank, Timestamp, Viewer, Viewers};
