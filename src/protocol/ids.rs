//! Room, user and connection ids, and the patterns that match rooms.

use base64::prelude::*;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use sha2::{Digest, Sha256};
use std::{fmt, str::FromStr, sync::Arc};
use utoipa::openapi::{ObjectBuilder, OneOfBuilder, RefOr, Schema, Type};

const MAX_ID_BYTES: usize = 256;
const GUEST_PREFIX: &str = "guest:";

fn check_characters(text: &str) -> Result<(), &'static str> {
    if text.len() > MAX_ID_BYTES {
        Err("is longer than 256 bytes")
    } else if text.contains(char::is_control) {
        Err("holds a control character")
    } else if text.contains('*') {
        Err("holds a `*`")
    } else {
        Ok(())
    }
}

fn check_id(text: &str) -> Result<(), &'static str> {
    match text {
        "" => Err("is empty"),
        "." | ".." => Err("may not be `.` or `..`"),
        _ => check_characters(text),
    }
}

/// Reads a string, or an integer as its digits.
struct StringOrInteger;

impl de::Visitor<'_> for StringOrInteger {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an id, as a string or an integer")
    }

    fn visit_str<E>(self, text: &str) -> Result<String, E> {
        Ok(text.to_owned())
    }

    fn visit_u64<E>(self, number: u64) -> Result<String, E> {
        Ok(number.to_string())
    }

    fn visit_i64<E>(self, number: i64) -> Result<String, E> {
        Ok(number.to_string())
    }
}

macro_rules! id {
    ($name:ident, $what:literal, $example:literal) => {
        #[doc = concat!("A ", $what, " id: 1 to 256 bytes with no control character and no `*`.")]
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
        pub struct $name(Arc<str>);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }

            /// FNV-1a, the same on every gateway and in every release.
            pub fn stable_hash(&self) -> usize {
                let step = |hash: u32, byte| (hash ^ u32::from(byte)).wrapping_mul(16_777_619);
                let hash = self.0.bytes().fold(0x811c_9dc5, step);
                (hash ^ (hash >> 16)) as usize
            }
        }

        impl FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                check_id(text).map(|()| Self(text.into())).map_err(|fault| format!("the {} id {fault}", $what))
            }
        }

        impl std::borrow::Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str(&self.0)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_any(StringOrInteger)?.parse().map_err(de::Error::custom)
            }
        }

        impl utoipa::ToSchema for $name {}

        impl utoipa::PartialSchema for $name {
            fn schema() -> RefOr<Schema> {
                id_schema($example)
            }
        }
    };
}

id!(RoomId, "room", "ticket:42");
id!(UserId, "user", "u_ben");

fn id_schema(example: &str) -> RefOr<Schema> {
    let text = ObjectBuilder::new()
        .schema_type(Type::String)
        .min_length(Some(1))
        .max_length(Some(MAX_ID_BYTES))
        .pattern(Some(r"^[^*\x00-\x1f\x7f-\x9f]+$"));
    let description = "1 to 256 bytes of UTF-8 with no control character and no `*`, and not `.` or `..`. \
                       An integer is the same id as its digits, and is answered as a string.";
    let integer = ObjectBuilder::new().schema_type(Type::Integer).minimum(Some(i64::MIN)).maximum(Some(u64::MAX));
    Schema::from(OneOfBuilder::new().item(text).item(integer).description(Some(description)).examples([example])).into()
}

impl UserId {
    /// The guest who holds `key`. Others see only its hash, so they cannot pose as that guest.
    pub fn guest(key: &str) -> Self {
        Self(format!("{GUEST_PREFIX}{}", digest(&[key])).into())
    }

    pub fn is_guest(&self) -> bool {
        self.0.starts_with(GUEST_PREFIX)
    }
}

/// A short, stable name for `parts` that gives nothing of them away.
pub fn digest(parts: &[&str]) -> String {
    let hash = parts.iter().fold(Sha256::new(), |hash, part| hash.chain_update(part).chain_update([0])).finalize();
    BASE64_URL_SAFE_NO_PAD.encode(&hash[..15])
}

/// Names one connection within its room. It is short because every cursor on the wire carries it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ConnId([u8; 7]);

impl ConnId {
    pub fn random(rng: &mut fastrand::Rng) -> Self {
        Self(std::array::from_fn(|_| rng.alphanumeric() as u8))
    }

    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.0).unwrap_or_default()
    }
}

impl FromStr for ConnId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let bytes = <[u8; 7]>::try_from(text.as_bytes()).ok();
        bytes.filter(|bytes| bytes.iter().all(u8::is_ascii_alphanumeric)).map(Self).ok_or("not a connection id")
    }
}

impl fmt::Display for ConnId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Debug for ConnId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl Serialize for ConnId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

impl<'de> Deserialize<'de> for ConnId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&str>::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

impl utoipa::ToSchema for ConnId {}

impl utoipa::PartialSchema for ConnId {
    fn schema() -> RefOr<Schema> {
        let description = Some("Names one connection within its room.");
        ObjectBuilder::new().schema_type(Type::String).description(description).examples(["k3F9a2Q"]).into()
    }
}

/// A room id, or a prefix followed by `*`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern(String);

impl Pattern {
    pub fn matches(&self, room: &RoomId) -> bool {
        match self.0.strip_suffix('*') {
            Some(prefix) => room.as_str().starts_with(prefix),
            None => room.as_str() == self.0,
        }
    }

    /// Of the patterns that match one room, the most specific has the greatest value.
    pub fn specificity(&self) -> (bool, usize) {
        (!self.0.ends_with('*'), self.0.len())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.strip_suffix('*').map_or_else(|| check_id(&text), check_characters) {
            Ok(()) => Ok(Self(text)),
            Err(fault) => Err(format!("a room pattern is an id, or a prefix and then `*`, but this one {fault}")),
        }
    }
}
