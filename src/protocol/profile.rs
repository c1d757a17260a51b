//! How a person is shown: what their token says, and a name and colour for those with none.

use super::{Json, UserId};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use std::{collections::HashSet, sync::Arc};

const MAX_NAME_BYTES: usize = 128;
const MAX_AVATAR_BYTES: usize = 1024;
const MAX_INFO_BYTES: usize = 512;

macro_rules! anonymous {
    ($($animal:ident)*) => { &[$(concat!("Anonymous ", stringify!($animal))),*] };
}

const NAMES: &[&str] = anonymous! {
    Alpaca Axolotl Badger Beaver Bison Capybara Cheetah Chinchilla Cormorant Coyote Dingo Dolphin Elephant Falcon
    Ferret Flamingo Fox Gazelle Gecko Giraffe Hedgehog Heron Ibex Iguana Jackal Kangaroo Kingfisher Kiwi Koala Lemur
    Leopard Llama Lynx Manatee Marmot Meerkat Moose Narwhal Newt Ocelot Octopus Okapi Orca Otter Owl Panda Pangolin
    Pelican Penguin Platypus Puffin Quokka Raccoon Raven Salamander Seal Sloth Tapir Tortoise Toucan Walrus Wombat
    Yak Zebra
};

/// Dark enough to carry white text, and bright enough to show on a dark page.
const COLORS: &[&str] = &[
    "#dc2626", "#2563eb", "#15803d", "#c026d3", "#c2410c", "#0e7490", "#7c3aed", "#a16207", "#db2777", "#0f766e",
    "#4f46e5", "#4d7c0f", "#be123c", "#0369a1", "#9333ea", "#b45309",
];

/// Only what was given. The rest follows from the user's id when it is shown.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Profile {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<Arc<str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub avatar: Option<Arc<str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub color: Option<Arc<str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub info: Option<Json>,
}

impl Profile {
    /// Keeps what is usable: a bad picture must not keep its owner out.
    pub fn lenient([name, avatar, color]: [Option<String>; 3], info: Option<Box<RawValue>>) -> Self {
        let name = name.filter(|name| !name.trim().is_empty());
        Self {
            name: name.map(|name| name[..name.floor_char_boundary(MAX_NAME_BYTES)].into()),
            avatar: avatar.filter(|avatar| is_avatar(avatar)).map(Arc::from),
            color: color.filter(|color| is_color(color)).map(Arc::from),
            info: info.filter(|info| info.get().len() <= MAX_INFO_BYTES).and_then(|info| info.try_into().ok()),
        }
    }

    /// A name and a colour for a guest, which none of `others` has if that can be helped.
    pub fn for_guest<'a>(guest: &UserId, others: impl Iterator<Item = (&'a UserId, &'a Profile)>) -> Self {
        let (names, colors): (HashSet<&str>, HashSet<&str>) =
            others.map(|(user, profile)| (profile.name(user), profile.color(user))).unzip();
        let numbered = (2..).flat_map(|round| preferred(NAMES, guest).map(move |name| format!("{name} {round}")));
        let name = preferred(NAMES, guest).map(String::from).chain(numbered).find(|name| !names.contains(&**name));
        let color = preferred(COLORS, guest).find(|color| !colors.contains(color));
        Self { name: name.map(Arc::from), color: color.map(Arc::from), ..Self::default() }
    }

    pub fn name<'a>(&'a self, user: &UserId) -> &'a str {
        self.name.as_deref().or_else(|| preferred(NAMES, user).next()).unwrap_or_default()
    }

    pub fn color<'a>(&'a self, user: &UserId) -> &'a str {
        self.color.as_deref().or_else(|| preferred(COLORS, user).next()).unwrap_or_default()
    }

    /// Fills the gaps from another connection of the same person.
    pub fn or(self, other: &Self) -> Self {
        Self {
            name: self.name.or_else(|| other.name.clone()),
            avatar: self.avatar.or_else(|| other.avatar.clone()),
            color: self.color.or_else(|| other.color.clone()),
            info: self.info.or_else(|| other.info.clone()),
        }
    }
}

/// All of `choices`, starting from the one that follows from the id.
fn preferred(choices: &'static [&'static str], user: &UserId) -> impl Iterator<Item = &'static str> + use<> {
    let (last, first) = choices.split_at(user.stable_hash() % choices.len());
    first.iter().chain(last).copied()
}

fn is_color(text: &str) -> bool {
    text.strip_prefix('#').is_some_and(|hex| hex.len() == 6 && hex.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

fn is_avatar(text: &str) -> bool {
    // Browsers read `//host` and `/\host` as another site, and skip control characters while they do.
    let path = text.strip_prefix('/').is_some_and(|rest| !rest.starts_with(['/', '\\']));
    let url = text
        .split_at_checked(8)
        .is_some_and(|(scheme, rest)| scheme.eq_ignore_ascii_case("https://") && !rest.is_empty());
    (path || url) && text.len() <= MAX_AVATAR_BYTES && !text.contains(char::is_control)
}
