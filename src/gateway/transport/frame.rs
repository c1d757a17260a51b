//! WebSocket messages from bytes, on tungstenite's frame headers.
//!
//! tungstenite's own socket keeps buffers that never shrink, and cannot share a frame among recipients. Here a quiet
//! socket holds no buffer at all.

use crate::protocol::Close;
use std::io::Cursor;
use tungstenite::protocol::frame::{
    FrameHeader,
    coding::{Control, Data, OpCode},
};

pub const TEXT: OpCode = OpCode::Data(Data::Text);
const BINARY: OpCode = OpCode::Data(Data::Binary);
const CONTINUATION: OpCode = OpCode::Data(Data::Continue);
pub const PONG: OpCode = OpCode::Control(Control::Pong);
pub const CLOSE: OpCode = OpCode::Control(Control::Close);

pub const MAX_CONTROL_BYTES: usize = 125;
/// Empty fragments add nothing to a message's size, so they need a limit of their own.
const MAX_FRAGMENTS: usize = 4096;

pub fn encode(opcode: OpCode, payload: &[u8]) -> Vec<u8> {
    let mut frame = Vec::with_capacity(payload.len() + 10);
    // Writing to memory cannot fail.
    _ = FrameHeader { opcode, ..FrameHeader::default() }.format(payload.len() as u64, &mut frame);
    frame.extend_from_slice(payload);
    frame
}

#[derive(Debug, PartialEq)]
pub enum Incoming {
    Text(String),
    Binary,
    Ping(Vec<u8>),
    Pong,
    Close(Option<u16>),
}

pub type Fault = (Close, &'static str);

const NOT_UTF8: Fault = (Close::NotUtf8, "the text is not UTF-8");

pub struct Decoder {
    bytes: Vec<u8>,
    /// How many of `bytes` have been decoded.
    used: usize,
    partial: Option<Box<Partial>>,
    max_bytes: usize,
}

/// A data message of which only a part has come.
struct Partial {
    opcode: OpCode,
    payload: Vec<u8>,
    /// How much of `payload` is known to be UTF-8.
    checked: usize,
    fragments: usize,
    /// Describes the rest of a frame that has not come whole.
    unfinished_frame: Option<Header>,
}

#[derive(Clone, Copy)]
struct Header {
    opcode: OpCode,
    is_final: bool,
    mask: [u8; 4],
    length: usize,
}

impl Decoder {
    pub fn new(early: Vec<u8>, max_bytes: usize) -> Self {
        Self { bytes: early, used: 0, partial: None, max_bytes }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        self.bytes.drain(..std::mem::take(&mut self.used));
        self.bytes.extend_from_slice(bytes);
    }

    /// The next whole message, if the bytes for it have come. A fault is reported as soon as its bytes have.
    pub fn next(&mut self) -> Result<Option<Incoming>, Fault> {
        while let Some(header) = self.next_header()? {
            let payload = self.take_payload(header);
            let rest = header.after(payload.len());
            let is_last = header.is_final && rest.is_none();
            if matches!(header.opcode, OpCode::Control(_)) || (is_last && self.partial.is_none()) {
                return message(header.opcode, payload).map(Some);
            }
            let partial = self.partial.get_or_insert_with(|| Box::new(Partial::new(header.opcode)));
            partial.extend(&payload)?;
            partial.unfinished_frame = rest;
            if let Some(whole) = self.partial.take_if(|_| is_last) {
                return message(whole.opcode, whole.payload).map(Some);
            }
        }
        Ok(None)
    }

    /// Describes the payload that comes next. A control frame is left unread until all of it has come.
    fn next_header(&mut self) -> Result<Option<Header>, Fault> {
        let unread = &self.bytes[self.used..];
        if unread.is_empty() {
            return Ok(None);
        }
        if let Some(rest) = self.partial.as_mut().and_then(|partial| partial.unfinished_frame.take()) {
            return Ok(Some(rest));
        }
        let Some((header, header_bytes)) = Header::parse(unread)? else { return Ok(None) };
        match (header.opcode, &mut self.partial) {
            (OpCode::Control(_), _) if header.length > MAX_CONTROL_BYTES || !header.is_final => {
                return Err((Close::BrokenFrame, "a control frame is too large or fragmented"));
            }
            (OpCode::Control(_), _) if unread.len() < header_bytes + header.length => return Ok(None),
            (OpCode::Control(_), _) => {}
            (TEXT | BINARY, None) => check_size(header.length, self.max_bytes)?,
            (CONTINUATION, Some(partial)) => {
                check_size(header.length, self.max_bytes - partial.payload.len())?;
                partial.count_fragment()?;
            }
            _ => return Err((Close::BrokenFrame, "a fragment is out of place")),
        }
        self.used += header_bytes;
        Ok(Some(header))
    }

    /// As much of the payload as has come, unmasked.
    fn take_payload(&mut self, Header { length, mask, .. }: Header) -> Vec<u8> {
        let mut payload = if self.used + length < self.bytes.len() {
            self.used += length;
            self.bytes[self.used - length..self.used].to_vec()
        } else {
            // Nothing follows, so the buffer itself becomes the payload and the socket keeps none.
            self.bytes.drain(..std::mem::take(&mut self.used));
            std::mem::take(&mut self.bytes)
        };
        let (words, rest) = payload.as_chunks_mut::<4>();
        words.iter_mut().for_each(|word| *word = (u32::from_ne_bytes(*word) ^ u32::from_ne_bytes(mask)).to_ne_bytes());
        rest.iter_mut().zip(mask).for_each(|(byte, mask)| *byte ^= mask);
        payload
    }
}

impl Header {
    /// The header at the start of `bytes` and its size, if all of it is there.
    fn parse(bytes: &[u8]) -> Result<Option<(Self, usize)>, Fault> {
        let mut cursor = Cursor::new(bytes);
        let parsed = FrameHeader::parse(&mut cursor).map_err(|_| (Close::BrokenFrame, "unknown opcode"))?;
        let Some((FrameHeader { opcode, is_final, mask, rsv1, rsv2, rsv3 }, length)) = parsed else { return Ok(None) };
        let mask = mask.filter(|_| !(rsv1 || rsv2 || rsv3));
        let mask = mask.ok_or((Close::BrokenFrame, "a frame must be masked, with no reserved bit set"))?;
        let length = usize::try_from(length).unwrap_or(usize::MAX);
        Ok(Some((Self { opcode, is_final, mask, length }, cursor.position() as usize)))
    }

    /// Describes what is left of the frame after `taken` bytes of its payload, if anything is.
    fn after(mut self, taken: usize) -> Option<Self> {
        if taken == self.length {
            return None;
        }
        self.length -= taken;
        self.mask.rotate_left(taken % 4);
        Some(self)
    }
}

impl Partial {
    fn new(opcode: OpCode) -> Self {
        Self { opcode, payload: Vec::new(), checked: 0, fragments: 1, unfinished_frame: None }
    }

    fn count_fragment(&mut self) -> Result<(), Fault> {
        self.fragments += 1;
        if self.fragments > MAX_FRAGMENTS {
            Err((Close::TooLarge, "the message has too many fragments"))
        } else {
            Ok(())
        }
    }

    fn extend(&mut self, bytes: &[u8]) -> Result<(), Fault> {
        self.payload.extend_from_slice(bytes);
        if self.opcode == TEXT {
            self.checked += match str::from_utf8(&self.payload[self.checked..]) {
                Ok(text) => text.len(),
                // The last character is cut short, and the next bytes may complete it.
                Err(error) if error.error_len().is_none() => error.valid_up_to(),
                Err(_) => return Err(NOT_UTF8),
            };
        }
        Ok(())
    }
}

fn check_size(length: usize, allowed: usize) -> Result<(), Fault> {
    if length > allowed { Err((Close::TooLarge, "the message is too large")) } else { Ok(()) }
}

fn message(opcode: OpCode, payload: Vec<u8>) -> Result<Incoming, Fault> {
    Ok(match opcode {
        TEXT => Incoming::Text(String::from_utf8(payload).map_err(|_| NOT_UTF8)?),
        PONG => Incoming::Pong,
        CLOSE => Incoming::Close(close_code(&payload)?),
        OpCode::Control(_) => Incoming::Ping(payload),
        OpCode::Data(_) => Incoming::Binary,
    })
}

/// A close frame is empty, or holds a code that may be sent and then a reason in UTF-8.
fn close_code(payload: &[u8]) -> Result<Option<u16>, Fault> {
    if payload.is_empty() {
        return Ok(None);
    }
    let (code, reason) = payload.split_first_chunk().ok_or((Close::BrokenFrame, "the close code is cut short"))?;
    let code @ (1000..=1003 | 1007..=1014 | 3000..=4999) = u16::from_be_bytes(*code) else {
        return Err((Close::BrokenFrame, "the close code is not allowed"));
    };
    str::from_utf8(reason).map_err(|_| NOT_UTF8)?;
    Ok(Some(code))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
    use tungstenite::protocol::frame::Frame;

    fn masked(payload: &[u8], opcode: OpCode, is_final: bool) -> Vec<u8> {
        let header = FrameHeader { opcode, is_final, mask: Some([7, 99, 200, 31]), ..FrameHeader::default() };
        let mut bytes = Vec::new();
        Frame::from_payload(header, payload.to_vec().into()).format(&mut bytes).unwrap();
        bytes
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn messages_survive_any_fragmenting_and_any_reads(texts in vec(".{1,300}", 1..5), fragment in 1..400usize, read in 1..500usize) {
            let mut bytes = Vec::new();
            for text in &texts {
                let last = text.len().div_ceil(fragment) - 1;
                for (at, part) in text.as_bytes().chunks(fragment).enumerate() {
                    bytes.extend(masked(part, if at == 0 { TEXT } else { CONTINUATION }, at == last));
                    bytes.extend(masked(b"", PONG, true));
                }
            }
            let (mut decoder, mut decoded) = (Decoder::new(Vec::new(), 2000), Vec::new());
            for bytes in bytes.chunks(read) {
                decoder.feed(bytes);
                decoded.extend(std::iter::from_fn(|| decoder.next().unwrap()).filter(|message| *message != Incoming::Pong));
            }
            prop_assert_eq!(decoded, texts.into_iter().map(Incoming::Text).collect::<Vec<_>>());
            prop_assert_eq!(decoder.bytes.capacity(), 0);
        }

        #[test]
        fn noise_is_refused_or_held_within_the_limit(reads in vec(vec(any::<u8>(), 1..40), 1..40)) {
            let mut decoder = Decoder::new(Vec::new(), 100);
            for bytes in reads {
                decoder.feed(&bytes);
                if std::iter::from_fn(|| decoder.next().transpose()).any(|message| message.is_err()) {
                    break;
                }
                prop_assert!(decoder.bytes.len() - decoder.used <= MAX_CONTROL_BYTES + 14);
            }
        }
    }
}
