//! How records are spelt in Redis. Entries and tombstones are lines whose start a script can read with no JSON parser:
//!
//! ```text
//! +  id  owner epoch  revision  lease  user  {the entry}
//! -  id  owner epoch  reason
//! ```
//!
//! Tabs separate the fields. A published message is a head and then lines, with the record separator between them,
//! which neither ids nor JSON can hold. A line that cannot be read is skipped.

use crate::{
    model::{Entry, Lease, Revocation, RosterOp, Tombstone, UnknownFields},
    protocol::Reason,
    store::{Change, StoreEvent},
};
use serde::Serialize;
use std::sync::Arc;

const SEPARATOR: char = '\x1e';

/// Ends an entry that has an activity, in every release, and `put.lua` replaces the 0. No user's text can end an entry
/// so: it lies within a string, where quotes are escaped, or within a nested object.
const UNSTAMPED: &str = r#","activity_version":0}"#;

pub fn encode_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

pub fn encode_entry(entry: &Entry) -> String {
    let mut json = match entry.activity_version {
        None => entry.unknown.serialize_with(entry),
        Some(_) => entry.unknown.serialize_with(&Entry { activity_version: None, ..entry.clone() }),
    };
    if entry.state.activity.is_some() {
        json.pop();
        json.push_str(UNSTAMPED);
    }
    let Entry { id, owner_epoch, revision, lease, user, .. } = entry;
    format!("+\t{id}\t{owner_epoch}\t{revision}\t{}\t{user}\t{json}", lease.as_str())
}

pub fn decode_entry(line: &str) -> Option<Arc<Entry>> {
    let mut entry = Entry::from_stored(line.strip_prefix("+\t")?.splitn(6, '\t').nth(5)?)?;
    // Release 0.1 stamps no activity. Versions are microseconds, so the time of its last change is close.
    let began = entry.activity_version.unwrap_or(entry.changed_at.saturating_mul(1000));
    entry.activity_version = entry.state.activity.is_some().then_some(began);
    Some(Arc::new(entry))
}

pub fn encode_tombstone(Tombstone { id, owner_epoch, reason }: &Tombstone) -> String {
    format!("-\t{id}\t{owner_epoch}\t{}", reason.as_str())
}

fn decode_tombstone(line: &str) -> Option<Tombstone> {
    let mut fields = line.strip_prefix("-\t")?.split('\t');
    let id = fields.next()?.parse().ok()?;
    let owner_epoch = fields.next()?.parse().ok()?;
    let reason = fields.next()?;
    // A reason from a newer release still ends the entry.
    let reason = Reason::ALL.into_iter().find(|known| known.as_str() == reason).unwrap_or(Reason::Closed);
    Some(Tombstone { id, owner_epoch, reason })
}

pub fn decode_op(line: &str) -> Option<RosterOp> {
    decode_entry(line).map(RosterOp::Put).or_else(|| decode_tombstone(line).map(RosterOp::Remove))
}

/// The head is the version before, the version after, and the gateway that asks for motion, if any.
pub fn decode_change(message: &str) -> Option<Change> {
    let mut lines = message.split(SEPARATOR);
    let mut head = lines.next()?.split('\t');
    Some(Change {
        before: head.next()?.parse().ok()?,
        after: head.next()?.parse().ok()?,
        request_motion: head.next().filter(|lease| !lease.is_empty()).map(Lease::from),
        ops: lines.filter_map(decode_op).collect(),
    })
}

pub fn encode_revocation(revocation: &Revocation) -> String {
    revocation.unknown.serialize_with(revocation)
}

pub fn decode_revocation(line: &str) -> Option<Revocation> {
    let (revocation, unknown) = UnknownFields::parse_with(line)?;
    Some(Revocation { unknown, ..revocation })
}

/// The head is the version before and the version after, and each line is a revocation.
pub fn decode_revocations(message: &str) -> Option<StoreEvent> {
    let mut lines = message.split(SEPARATOR);
    let mut head = lines.next()?.split('\t');
    Some(StoreEvent::Revocations {
        before: head.next()?.parse().ok()?,
        after: head.next()?.parse().ok()?,
        revocations: lines.filter_map(decode_revocation).collect(),
    })
}
