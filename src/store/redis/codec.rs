//! How facts are spelt in Redis: as lines whose start a script can read without parsing JSON.
//!
//! ```text
//! +  id  turn  revision  lease  user  {the entry}
//! -  id  turn  reason
//! ```
//!
//! Tabs part the fields. A published message is a head and then lines, parted by the record separator, which
//! neither ids nor JSON can hold. Lines that cannot be read, and fields that are not known, are passed over.

use crate::{
    model::Revocation,
    model::{Entry, Lease, RosterOp, Tombstone},
    protocol::Reason,
    store::{Change, StoreEvent},
};
use serde::Serialize;
use std::sync::Arc;

const SEPARATOR: char = '\x1e';

pub fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

pub fn put(entry: &Entry) -> String {
    let Entry { id, owner_epoch, revision, lease, user, .. } = entry;
    format!("+\t{id}\t{owner_epoch}\t{revision}\t{}\t{user}\t{}", lease.as_str(), json(entry))
}

pub fn gone(Tombstone { id, owner_epoch, reason }: &Tombstone) -> String {
    format!("-\t{id}\t{owner_epoch}\t{}", reason.as_str())
}

pub fn entry(line: &str) -> Option<Arc<Entry>> {
    serde_json::from_str(line.strip_prefix("+\t")?.splitn(6, '\t').nth(5)?).ok()
}

fn tombstone(line: &str) -> Option<Tombstone> {
    let mut fields = line.strip_prefix("-\t")?.split('\t');
    let (id, owner_epoch, reason) = (fields.next()?.parse().ok()?, fields.next()?.parse().ok()?, fields.next()?);
    // A reason from a newer release still ends the entry.
    let reason = Reason::ALL.into_iter().find(|known| known.as_str() == reason).unwrap_or(Reason::Closed);
    Some(Tombstone { id, owner_epoch, reason })
}

pub fn fact(line: &str) -> Option<RosterOp> {
    entry(line).map(RosterOp::Put).or_else(|| tombstone(line).map(RosterOp::Remove))
}

/// The head is the version before, the version after, and who says hello.
pub fn change(message: &str) -> Option<Change> {
    let mut lines = message.split(SEPARATOR);
    let mut head = lines.next()?.split('\t');
    Some(Change {
        before: head.next()?.parse().ok()?,
        after: head.next()?.parse().ok()?,
        request_motion: head.next().filter(|request_motion| !request_motion.is_empty()).map(Lease::from),
        ops: lines.filter_map(fact).collect(),
    })
}

pub fn ban(line: &str) -> Option<Revocation> {
    serde_json::from_str(line).ok()
}

/// The head is as that of a change, and each line is a ban.
pub fn bans(message: &str) -> Option<StoreEvent> {
    let Change { before, after, .. } = change(message)?;
    Some(StoreEvent::Revocations {
        before,
        after,
        revocations: message.split(SEPARATOR).skip(1).filter_map(ban).collect(),
    })
}
