//! The records that rooms and stores exchange.
//!
//! Their stored and published forms only ever gain fields, because two releases share one store during a deploy.

mod batch;
mod entry;
mod lease;
mod revocation;
mod roster;
mod timing;
mod tombstone;
mod unknown;

pub use batch::Batch;
pub use entry::Entry;
pub use lease::Lease;
pub use revocation::Revocation;
pub use roster::{RosterOp, RosterWrite};
pub use timing::LeaseTiming;
pub use tombstone::{MAX_TOMBSTONES, Tombstone};
pub use unknown::UnknownFields;
