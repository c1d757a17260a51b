//! Frames, which are JSON arrays of events.
//!
//! An event that many clients get is encoded once, as a piece, and copied into each frame that needs it.

use super::{ConnId, Point, ServerEvent};
use std::ops::Range;

/// Encoded events and cursors. Each ends in a comma.
pub struct Pieces(Vec<u8>);

/// One event or cursor among [`Pieces`]. The default is nothing at all.
#[derive(Clone, Default)]
pub struct Piece(Range<usize>);

impl Pieces {
    pub fn with_capacity(bytes: usize) -> Self {
        Self(Vec::with_capacity(bytes))
    }

    pub fn bytes(&self) -> usize {
        self.0.len()
    }

    pub fn add_event(&mut self, event: &ServerEvent) -> Piece {
        let start = self.0.len();
        event.append_to(&mut self.0);
        Piece(start..self.0.len())
    }

    /// Adds one member of the object in a `cursors` event.
    pub fn add_cursor(&mut self, id: ConnId, cursor: Option<Point>) -> Piece {
        let start = self.0.len();
        for part in ["\"", id.as_str(), "\":"] {
            self.0.extend_from_slice(part.as_bytes());
        }
        // Writing finite numbers to memory cannot fail.
        _ = serde_json::to_writer(&mut self.0, &cursor);
        self.0.push(b',');
        Piece(start..self.0.len())
    }

    fn get(&self, piece: &Piece) -> &[u8] {
        &self.0[piece.0.clone()]
    }
}

/// Any number of frames, in one allocation.
pub struct Frames(Vec<u8>);

impl Frames {
    pub fn with_capacity(bytes: usize) -> Self {
        Self(Vec::with_capacity(bytes))
    }

    /// Adds the frame that `write` fills, and returns where it lies. With no events there is no frame.
    pub fn add(&mut self, write: impl FnOnce(&mut FrameWriter)) -> Option<Range<usize>> {
        let start = self.0.len();
        self.0.push(b'[');
        write(&mut FrameWriter { text: &mut self.0, start });
        let has_events = self.0.pop() == Some(b',');
        has_events.then(|| {
            self.0.push(b']');
            start..self.0.len()
        })
    }

    /// A frame by itself, as `add` makes it.
    pub fn one(write: impl FnOnce(&mut FrameWriter)) -> Option<Vec<u8>> {
        let mut frames = Self(Vec::new());
        frames.add(write).map(|_| frames.0)
    }

    pub fn get(&self, frame: Range<usize>) -> &[u8] {
        &self.0[frame]
    }
}

pub struct FrameWriter<'a> {
    text: &'a mut Vec<u8>,
    start: usize,
}

impl FrameWriter<'_> {
    pub fn event(&mut self, event: &ServerEvent) {
        event.append_to(self.text);
    }

    /// Writes an event, and takes it back unless `keep` accepts its text.
    pub fn event_if(&mut self, event: &ServerEvent, keep: impl FnOnce(&[u8]) -> bool) {
        let start = self.text.len();
        self.event(event);
        if !keep(&self.text[start..]) {
            self.text.truncate(start);
        }
    }

    /// The size of the frame so far.
    pub fn bytes(&self) -> usize {
        self.text.len() - self.start
    }

    pub fn encoded_events<'p>(&mut self, pieces: &Pieces, events: impl Iterator<Item = &'p Piece>) {
        for event in events.filter(|piece| !piece.0.is_empty()) {
            self.text.extend_from_slice(pieces.get(event));
        }
    }

    /// Writes one `cursors` event, unless there are none.
    pub fn encoded_cursors<'p>(&mut self, pieces: &Pieces, cursors: impl Iterator<Item = &'p Piece>) {
        let mut cursors = cursors.filter(|piece| !piece.0.is_empty()).peekable();
        if cursors.peek().is_some() {
            self.text.extend_from_slice(br#"{"t":"cursors","c":{"#);
            self.encoded_events(pieces, cursors);
            self.text.pop();
            self.text.extend_from_slice(b"}},");
        }
    }
}
