//! Users' own JSON, carried as the text they sent.

use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::value::RawValue;
use std::sync::Arc;

/// Well inside what the JSON parsers of other people's clients accept.
const MAX_DEPTH: usize = 32;

/// Any JSON value, unchanged to the last digit, that every recipient's parser can read.
#[derive(Clone, Debug, Serialize)]
pub struct Json(Arc<RawValue>);

impl Json {
    pub fn bytes(&self) -> usize {
        self.0.get().len()
    }
}

impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.0.get() == other.0.get()
    }
}

impl TryFrom<Box<RawValue>> for Json {
    type Error = &'static str;

    fn try_from(raw: Box<RawValue>) -> Result<Self, Self::Error> {
        check_readable(raw.get()).map(|()| Self(raw.into()))
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Box::<RawValue>::deserialize(deserializer)?.try_into().map_err(de::Error::custom)
    }
}

/// Deep nesting and half a surrogate pair are grammatical, yet would make a strict client drop a whole frame.
fn check_readable(text: &str) -> Result<(), &'static str> {
    let mut rest = text;
    let mut depth = 0;
    while let Some(at) = rest.bytes().position(|byte| matches!(byte, b'"' | b'[' | b'{' | b']' | b'}')) {
        let mut used = 1;
        match rest.as_bytes()[at] {
            b'"' => used = string_length(&rest[at..]).ok_or("a string holds half a surrogate pair")?,
            b'[' | b'{' if depth == MAX_DEPTH => return Err("the value nests more than 32 deep"),
            b'[' | b'{' => depth += 1,
            _ => depth -= 1,
        }
        rest = &rest[at + used..];
    }
    Ok(())
}

/// The length of the string that `text` starts with, if it is valid Unicode.
fn string_length(text: &str) -> Option<usize> {
    #[derive(Deserialize)]
    struct Decoded<'a>(#[serde(borrow)] std::borrow::Cow<'a, str>);

    let mut strings = serde_json::Deserializer::from_str(text).into_iter();
    let Decoded(_text) = strings.next()?.ok()?;
    Some(strings.byte_offset())
}

/// Parses a JSON object. On its own, serde would also fill a struct from an array.
pub fn from_object<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, String> {
    if !text.trim_start().starts_with('{') {
        return Err("expected a JSON object".into());
    }
    // Tracking the path is slower, so it is done only to explain a failure.
    serde_json::from_str(text).map_err(|plain| {
        let explained = serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(text)).err();
        let message = explained.map_or_else(|| plain.to_string(), |error| error.to_string());
        // serde quotes the offending value, however long.
        message[..message.floor_char_boundary(300)].to_owned()
    })
}

/// `60.0` is an integer in JSON, and is what Python makes of a duration.
pub fn whole(number: f64) -> Option<u32> {
    Some(number as u32).filter(|whole| f64::from(*whole) == number)
}
