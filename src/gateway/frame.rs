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

pub struct Decoder {
    bytes: Vec<u8>,
    used: usize,
    partial: Option<Box<Partial>>,
    max_bytes: usize,
}

struct Partial {
    opcode: OpCode,
    payload: Vec<u8>,
    fragments: usize,
}

impl Decoder {
    pub fn new(early: Vec<u8>, max_bytes: usize) -> Self {
        Self { bytes: early, used: 0, partial: None, max_bytes }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        self.bytes.drain(..std::mem::take(&mut self.used));
        self.bytes.extend_from_slice(bytes);
    }

    /// The next whole message, if the bytes for it have come.
    pub fn next(&mut self) -> Result<Option<Incoming>, Fault> {
        while let Some((header, payload)) = self.next_frame()? {
            let whole = match (header.opcode, &mut self.partial) {
                (OpCode::Control(_), _) | (TEXT | OpCode::Data(Data::Binary), None) if header.is_final => {
                    Some((header.opcode, payload))
                }
                (TEXT | OpCode::Data(Data::Binary), None) => {
                    self.partial = Some(Box::new(Partial { opcode: header.opcode, payload, fragments: 1 }));
                    None
                }
                (OpCode::Data(Data::Continue), Some(partial)) if partial.fragments == MAX_FRAGMENTS => {
                    return Err((Close::TooLarge, "the message has too many fragments"));
                }
                (OpCode::Data(Data::Continue), Some(partial)) => {
                    partial.payload.extend(payload);
                    partial.fragments += 1;
                    self.partial.take_if(|_| header.is_final).map(|partial| (partial.opcode, partial.payload))
                }
                _ => return Err((Close::BrokenFrame, "a fragment is out of place")),
            };
            if let Some((opcode, payload)) = whole {
                return message(opcode, payload).map(Some);
            }
        }
        Ok(None)
    }

    fn next_frame(&mut self) -> Result<Option<(FrameHeader, Vec<u8>)>, Fault> {
        if self.bytes.is_empty() {
            return Ok(None);
        }
        let mut cursor = Cursor::new(&self.bytes[self.used..]);
        let header = FrameHeader::parse(&mut cursor).map_err(|_| (Close::BrokenFrame, "unknown opcode"))?;
        let Some((header, length)) = header else { return Ok(None) };
        let mask = header.mask.filter(|_| !(header.rsv1 || header.rsv2 || header.rsv3));
        let mask = mask.ok_or((Close::BrokenFrame, "a frame must be masked, with no reserved bit set"))?;
        let room = self.max_bytes - self.partial.as_ref().map_or(0, |partial| partial.payload.len());
        // Refused on its header, before any of it is kept.
        match header.opcode {
            OpCode::Data(_) if length > room as u64 => return Err((Close::TooLarge, "the message is too large")),
            OpCode::Control(_) if length > MAX_CONTROL_BYTES as u64 => {
                return Err((Close::BrokenFrame, "a control frame is too large"));
            }
            _ => {}
        }
        let start = self.used + cursor.position() as usize;
        let end = start + length as usize;
        let mut payload = if end == self.bytes.len() {
            self.used = 0;
            let mut last = std::mem::take(&mut self.bytes);
            last.drain(..start);
            last
        } else if let Some(payload) = self.bytes.get(start..end) {
            self.used = end;
            payload.to_vec()
        } else {
            return Ok(None);
        };
        let (words, rest) = payload.as_chunks_mut::<4>();
        words.iter_mut().for_each(|word| *word = (u32::from_ne_bytes(*word) ^ u32::from_ne_bytes(mask)).to_ne_bytes());
        rest.iter_mut().zip(mask).for_each(|(byte, mask)| *byte ^= mask);
        Ok(Some((header, payload)))
    }
}

fn message(opcode: OpCode, payload: Vec<u8>) -> Result<Incoming, Fault> {
    Ok(match opcode {
        TEXT => Incoming::Text(String::from_utf8(payload).map_err(|_| (Close::NotUtf8, "the text is not UTF-8"))?),
        PONG => Incoming::Pong,
        CLOSE => Incoming::Close(payload.first_chunk().copied().map(u16::from_be_bytes)),
        OpCode::Control(_) => Incoming::Ping(payload),
        OpCode::Data(_) => Incoming::Binary,
    })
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
                    bytes.extend(masked(part, if at == 0 { TEXT } else { OpCode::Data(Data::Continue) }, at == last));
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
