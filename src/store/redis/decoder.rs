//! Turns published messages into events.

use super::{
    codec,
    names::{Names, Topic},
};
use crate::{
    model::Lease,
    store::{Channel, StoreEvent},
};
use fred::types::Message;

pub struct MessageDecoder {
    names: Names,
    /// How this gateway's own batches start. Redis sends them back, and they are dropped unparsed.
    own_batch: String,
}

impl MessageDecoder {
    pub fn new(names: Names, gateway: &Lease) -> Self {
        Self { names, own_batch: format!(r#"{{"from":["{}""#, gateway.as_str()) }
    }

    pub fn decode(&self, message: &Message) -> Option<StoreEvent> {
        let text = message.value.as_str().filter(|text| !text.starts_with(&self.own_batch))?;
        match self.names.topic(&message.channel)? {
            Topic::Room(Channel::Motion, room) => Some(StoreEvent::Batch(room, serde_json::from_str(&text).ok()?)),
            Topic::Room(Channel::Roster, room) => Some(StoreEvent::Change(room, codec::decode_change(&text)?.into())),
            Topic::Echo { partition } => Some(StoreEvent::Echo { partition, sequence: text.parse().ok()? }),
            Topic::Revocations => codec::decode_revocations(&text),
        }
    }
}
