//! Roles by room pattern.

use crate::protocol::{Pattern, Role, RoomId};
use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{
        self,
        value::{MapAccessDeserializer, StrDeserializer},
    },
};
use std::{collections::BTreeMap, fmt, str::FromStr};

/// The `rooms` of a token, or what guests may do.
#[derive(Clone, Debug, Default)]
pub struct Grants(Box<[(Pattern, Role)]>);

impl Grants {
    /// The role that the most specific matching pattern gives.
    pub fn role_in(&self, room: &RoomId) -> Option<Role> {
        let matching = self.0.iter().filter(|(pattern, _)| pattern.matches(room));
        matching.max_by_key(|(pattern, _)| pattern.specificity()).map(|(_, role)| *role)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Both sets of grants. Where they name the same pattern, `other` wins.
    pub fn and(self, other: Self) -> Self {
        self.0.into_iter().chain(other.0).collect()
    }
}

impl FromIterator<(Pattern, Role)> for Grants {
    fn from_iter<I: IntoIterator<Item = (Pattern, Role)>>(grants: I) -> Self {
        Self(grants.into_iter().collect::<BTreeMap<_, _>>().into_iter().collect())
    }
}

/// Reads `docs:*=viewer,demo:*=editor`.
impl FromStr for Grants {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let grant = |text: &str| {
            let (pattern, role) = text.rsplit_once('=').ok_or_else(|| format!("`{text}` is not PATTERN=ROLE"))?;
            if ["=watcher", "=viewer", "=editor", "=presenter"].iter().any(|role| pattern.contains(role)) {
                return Err(format!("`{text}` holds several grants; put commas between them"));
            }
            let role = Role::deserialize(StrDeserializer::<de::value::Error>::new(role.trim()));
            Ok((pattern.trim().to_owned().try_into()?, role.map_err(|error| error.to_string())?))
        };
        let mut roles = BTreeMap::<Pattern, Role>::new();
        for text in text.split(',').map(str::trim).filter(|text| !text.is_empty()) {
            let (pattern, role) = grant(text)?;
            if roles.insert(pattern, role).is_some_and(|earlier| earlier != role) {
                return Err(format!("`{text}` contradicts an earlier grant for the same pattern"));
            }
        }
        Ok(roles.into_iter().collect())
    }
}

impl Serialize for Grants {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(pattern, role)| (pattern, role)))
    }
}

impl<'de> Deserialize<'de> for Grants {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(RolesByPattern)
    }
}

struct RolesByPattern;

impl<'de> de::Visitor<'de> for RolesByPattern {
    type Value = Grants;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object with a role for each pattern")
    }

    fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Grants, A::Error> {
        Ok(Grants(BTreeMap::deserialize(MapAccessDeserializer::new(map))?.into_iter().collect()))
    }

    /// PHP writes an empty map as `[]`.
    fn visit_seq<A: de::SeqAccess<'de>>(self, mut list: A) -> Result<Grants, A::Error> {
        match list.next_element()? {
            None => Ok(Grants::default()),
            Some(de::IgnoredAny) => Err(de::Error::invalid_type(de::Unexpected::Seq, &self)),
        }
    }
}
