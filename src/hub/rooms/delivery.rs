//! Turns one flush of a room into bytes, and sends them.
//!
//! Each change is encoded once. A small room's members then share one frame, and in a crowd each member's frame is
//! assembled from the pieces.

use super::Outlet;
use crate::{
    metrics::METRICS,
    protocol::{ConnId, Fields, FrameWriter, Frames, Peers, Piece, Pieces, ServerEvent, Summary},
    room::{EntryChange, Flush, Frame, MemberKey, PersonalFrame, Snapshot},
};
use std::{
    ops::Range,
    sync::Arc,
    time::{Duration, Instant},
};

/// About what one cursor takes.
const BYTES_PER_CHANGE: usize = 32;

/// Frames and their sockets. They can be sent without the room's lock.
pub struct Delivery {
    frames: Frames,
    unsent: Vec<(Arc<dyn Outlet>, Range<usize>)>,
}

impl Delivery {
    pub(super) fn encode(
        flush: &Flush,
        heartbeat: Duration,
        outlet_of: impl Fn(MemberKey) -> Option<Arc<dyn Outlet>>,
    ) -> Self {
        let encoder = Encoder::new(flush, heartbeat);
        let mut frames = Frames::with_capacity(encoder.pieces.bytes() + BYTES_PER_CHANGE);
        let mut unsent = Vec::with_capacity(flush.frames.len());
        let mut shared = None;
        for (member, frame) in &flush.frames {
            let text = match frame {
                Frame::Shared => shared.get_or_insert_with(|| frames.add(|writer| encoder.shared(writer))).clone(),
                Frame::Personal(frame) => frames.add(|writer| encoder.personal(frame, writer)),
            };
            unsent.extend(outlet_of(*member).zip(text));
        }
        Self { frames, unsent }
    }

    pub fn is_done(&self) -> bool {
        self.unsent.is_empty()
    }

    /// Sends up to `most` frames.
    pub fn send(&mut self, most: usize, now: Instant) {
        let count = most.min(self.unsent.len());
        let mut bytes = 0;
        for (outlet, frame) in self.unsent.drain(self.unsent.len() - count..) {
            bytes += frame.len();
            outlet.send(self.frames.get(frame), now);
        }
        METRICS.outgoing.count(count, bytes);
    }
}

/// The pieces of one change. Each goes to a different part of a frame.
#[derive(Default)]
struct EncodedChange {
    /// `joined` or `changed`.
    entry: Piece,
    cursor: Piece,
    left: Piece,
}

struct Encoder<'a> {
    flush: &'a Flush,
    heartbeat: Duration,
    pieces: Pieces,
    changes: Vec<EncodedChange>,
    events: Vec<Piece>,
}

impl<'a> Encoder<'a> {
    fn new(flush: &'a Flush, heartbeat: Duration) -> Self {
        let mut pieces = Pieces::with_capacity(BYTES_PER_CHANGE * flush.changes.len());
        let changes = flush.changes.iter().map(|change| encode_change(change, &mut pieces)).collect();
        let events = flush.events.iter().map(|event| pieces.add_event(&ServerEvent::Event(event))).collect();
        Self { flush, heartbeat, pieces, changes, events }
    }

    fn shared(&self, writer: &mut FrameWriter) {
        self.changes_and_events(self.changes.iter(), self.events.iter(), writer);
    }

    fn personal(&self, frame: &PersonalFrame, writer: &mut FrameWriter) {
        if let Some(snapshot) = &frame.snapshot {
            self.snapshot(snapshot, writer);
        }
        if let Some(tick) = frame.new_tick {
            writer.event(&ServerEvent::Pace { tick: tick.as_millis() as u64 });
        }
        if let Some(on) = frame.degraded {
            writer.event(&ServerEvent::Degraded { on });
        }
        let changes = frame.changes.iter().map(|&index| &self.changes[index]);
        self.changes_and_events(
            changes,
            frame.events_except.into_iter().flat_map(|own| self.events_except(own)),
            writer,
        );
        for &id in &frame.hidden {
            writer.event(&ServerEvent::Hidden { id });
        }
        for entry in &frame.shown {
            writer.event(&ServerEvent::Shown { id: entry.id(), peer: entry.values().whole() });
        }
        if let Some(summary) = self.summary(frame.summary) {
            writer.event(&ServerEvent::Summary(summary));
        }
    }

    /// Leavings come last, so that a parting event is heard before its sender has gone.
    fn changes_and_events<'p>(
        &self,
        changes: impl Iterator<Item = &'p EncodedChange> + Clone,
        events: impl Iterator<Item = &'p Piece>,
        writer: &mut FrameWriter,
    ) {
        writer.encoded_events(&self.pieces, changes.clone().map(|change| &change.entry));
        writer.encoded_cursors(&self.pieces, changes.clone().map(|change| &change.cursor));
        writer.encoded_events(&self.pieces, events);
        writer.encoded_events(&self.pieces, changes.map(|change| &change.left));
    }

    fn events_except(&self, sender: ConnId) -> impl Iterator<Item = &Piece> {
        let events = self.flush.events.iter().zip(&self.events);
        events.filter(move |(event, _)| event.by != Some(sender)).map(|(_, piece)| piece)
    }

    fn snapshot(&self, snapshot: &Snapshot, writer: &mut FrameWriter) {
        writer.event(&ServerEvent::Snapshot {
            own: snapshot.own,
            resume: &snapshot.resume,
            peers: Peers(snapshot.entries.iter().map(|entry| (entry.id(), entry.values().whole())).collect()),
            tick: snapshot.tick.as_millis() as u64,
            heartbeat: self.heartbeat.as_millis() as u64,
            summary: self.summary(snapshot.cursors_more),
        });
    }

    fn summary(&self, cursors_more: Option<usize>) -> Option<Summary<'_>> {
        Some(self.flush.summary.as_ref()?.for_member(cursors_more?))
    }
}

fn encode_change(change: &EntryChange, pieces: &mut Pieces) -> EncodedChange {
    let mut encoded = EncodedChange::default();
    match change {
        EntryChange::Joined(entry) => {
            encoded.entry = pieces.add_event(&ServerEvent::Joined { id: entry.id(), peer: entry.values().whole() });
        }
        EntryChange::Changed(entry, fields) => {
            let id = entry.id();
            let values = entry.values();
            if !Fields::CURSOR.contains(*fields) {
                encoded.entry = pieces.add_event(&ServerEvent::Changed { id, fields: values.part(*fields) });
            }
            if fields.contains(Fields::CURSOR) {
                encoded.cursor = pieces.add_cursor(id, values.cursor());
            }
        }
        EntryChange::Left(id, reason) => {
            encoded.left = pieces.add_event(&ServerEvent::Left { id: *id, reason: *reason })
        }
        EntryChange::Unseen => {}
    }
    encoded
}
