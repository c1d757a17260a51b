//! What travels between clients and the service: validated ids, messages and events.
//!
//! A value of these types is well formed. Whether its sender may use it is decided further up.

mod cached;
mod close;
mod degraded;
mod fields;
mod frames;
mod ids;
mod inbound;
mod json;
mod motion;
mod outbound;
mod page_cursor;
mod peer;
mod profile;
mod viewer;

pub use cached::Cached;
pub use close::Close;
pub use degraded::DegradedNotice;
pub use fields::{Patch, Role, State, Status, Text, present};
pub use frames::{FrameWriter, Frames, Piece, Pieces};
pub use ids::{ConnId, Pattern, RoomId, UserId, digest};
pub use inbound::{ClientMessage, Event, Join, Message, RosterRequest, WatchList};
pub use json::{Json, from_object, whole};
pub use motion::{Motion, MotionPatch, Number, Point, Rect};
pub use outbound::{Code, Group, Reason, Refusal, Relayed, ServerEvent, Summary};
pub use page_cursor::{Page, PageCursor};
pub use peer::{Fields, Peer, PeerValues, Peers};
pub use profile::Profile;
pub use viewer::{Filter, Limit, Rank, Timestamp, Viewer, ViewerCursor, Viewers, WalkStart};
