//! One field of a message. It is parsed apart from the others, so that a refusal can name it.

use crate::protocol::{Code, Refusal, Text};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

/// A field as it was sent, `null` included. The default is an absent field, which utoipa serializes for the schema.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Field<'a>(Option<&'a RawValue>);

impl<'de: 'a, 'a> Deserialize<'de> for Field<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&RawValue>::deserialize(deserializer).map(|raw| Self(Some(raw)))
    }
}

impl<'a> Field<'a> {
    pub fn or(self, other: Self) -> Self {
        Self(self.0.or(other.0))
    }

    /// `None` if the field is absent.
    pub fn parse<T: Deserialize<'a>>(self, name: &'static str) -> Result<Option<T>, Refusal> {
        self.0.map(|raw| parse_value(name, raw)).transpose()
    }

    /// `None` if the field is absent or `null`.
    pub fn optional<T: Deserialize<'a>>(self, name: &'static str) -> Result<Option<T>, Refusal> {
        self.parse(name).map(Option::flatten)
    }

    /// Like `parse`, but a string that is too long is `too_large` rather than `invalid`.
    pub fn text(self, name: &'static str) -> Result<Option<Option<Text>>, Refusal> {
        let checked = |text: Option<String>| text.map(|text| Text::checked(name, text)).transpose();
        self.parse(name)?.map(checked).transpose()
    }

    /// A token that is no string becomes an empty one, so that it is refused as a forged one is.
    pub fn token(self) -> Option<String> {
        self.optional("token").unwrap_or_else(|_| Some(String::new()))
    }

    pub fn guest_key(self) -> Result<Option<String>, Refusal> {
        Ok(self.optional::<String>("guest")?.filter(|key| !key.is_empty()))
    }
}

pub fn parse_value<'a, T: Deserialize<'a>>(name: &'static str, raw: &'a RawValue) -> Result<T, Refusal> {
    serde_json::from_str(raw.get()).map_err(|error| {
        let fault = error.to_string();
        // The position counts from the start of the field, which would only mislead.
        Refusal::field(Code::Invalid, name, fault.rsplit_once(" at line ").map_or(&*fault, |(fault, _)| fault))
    })
}

pub fn missing(name: &'static str) -> Refusal {
    Refusal::field(Code::Invalid, name, "is required")
}
