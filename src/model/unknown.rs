//! Fields that a newer release has added to a stored record.

use serde::{Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use std::{collections::BTreeMap, sync::Arc};

/// The fields of a stored record that this release does not know. They travel with the record and its clones, so that
/// writing it back during a deploy strips nothing. Usually there are none, which costs no allocation.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct UnknownFields(Option<Arc<[Field]>>);

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Field {
    /// The names that lead to the field, from the record's top level down.
    path: Vec<String>,
    json: String,
}

impl UnknownFields {
    /// Parses a record, and keeps what its type passes over. Only then is the text parsed a second time.
    pub fn parse_with<T: DeserializeOwned>(json: &str) -> Option<(T, Self)> {
        let mut paths = Vec::new();
        let mut deserializer = serde_json::Deserializer::from_str(json);
        let record = serde_ignored::deserialize(&mut deserializer, |path| paths.push(names_in(&path))).ok()?;
        deserializer.end().ok()?;
        paths.sort();
        let field = |path: Vec<String>| Some(Field { json: json_at(json, &path)?.to_owned(), path });
        let fields: Vec<_> = paths.into_iter().filter_map(field).collect();
        Some((record, Self((!fields.is_empty()).then(|| fields.into()))))
    }

    /// Serializes a record, with these fields back in their places.
    pub fn serialize_with(&self, record: &impl Serialize) -> String {
        let json = serde_json::to_string(record).unwrap_or_default();
        let fields = self.0.iter().flat_map(|fields| fields.iter());
        fields.fold(json, |json, field| with_json_at(&json, &field.path, &field.json).unwrap_or(json))
    }
}

fn names_in(path: &serde_ignored::Path) -> Vec<String> {
    use serde_ignored::Path::{Map, NewtypeStruct, NewtypeVariant, Root, Seq, Some};
    match path {
        Root => Vec::new(),
        Map { parent, key } => [names_in(parent), vec![key.clone()]].concat(),
        Seq { parent, .. } | Some { parent } | NewtypeStruct { parent } | NewtypeVariant { parent } => names_in(parent),
    }
}

/// Values stay as text, so that users' own JSON is unchanged to the last digit.
type Object<'a> = BTreeMap<String, &'a RawValue>;

/// The value at `path` in nested objects.
pub(super) fn json_at<'a>(json: &'a str, path: &[impl AsRef<str>]) -> Option<&'a str> {
    path.iter().try_fold(json, |json, name| Some(serde_json::from_str::<Object>(json).ok()?.get(name.as_ref())?.get()))
}

/// `json` with the value at `path` replaced or added. `None` if an object on the way is missing.
pub(super) fn with_json_at(json: &str, path: &[impl AsRef<str>], value: &str) -> Option<String> {
    let Some((name, rest)) = path.split_first() else { return Some(value.to_owned()) };
    let mut object: Object = serde_json::from_str(json).ok()?;
    let inner = with_json_at(object.get(name.as_ref()).map_or("null", |inner| inner.get()), rest, value)?;
    object.insert(name.as_ref().to_owned(), serde_json::from_str(&inner).ok()?);
    serde_json::to_string(&object).ok()
}
