//! Ids, patterns, and the role that a set of them gives.

use std::collections::BTreeMap;

use presenced::auth::Grants;
use presenced::protocol::{Pattern, Role, RoomId, UserId};
use proptest::prelude::*;
use proptest::{collection::btree_map, collection::vec, sample::select};
use serde_json::json;

const ROLES: &[Role] = &[Role::Watcher, Role::Viewer, Role::Editor, Role::Presenter];

/// From few letters, so that one is often the start of another.
fn name(lengths: std::ops::Range<usize>) -> impl Strategy<Value = String> {
    vec(select(&["a", "=", "é"]), lengths).prop_map(|letters| letters.concat())
}

fn roles() -> impl Strategy<Value = BTreeMap<String, Role>> {
    btree_map(prop_oneof![name(1..4), name(0..4).prop_map(|prefix| prefix + "*")], select(ROLES), 0..12)
}

fn grants(roles: &BTreeMap<String, Role>) -> Grants {
    serde_json::from_value(json!(roles)).unwrap()
}

/// The room itself, and then ever shorter prefixes.
fn oracle(roles: &BTreeMap<String, Role>, room: &str) -> Option<Role> {
    let prefixes = (0..=room.len()).rev().filter_map(|end| Some(format!("{}*", room.get(..end)?)));
    [room.to_owned()].into_iter().chain(prefixes).find_map(|pattern| roles.get(&pattern).copied())
}

proptest! {
    #![proptest_config(crate::seeded(1000))]

    #[test]
    fn the_most_specific_pattern_decides_in_a_token_and_in_a_setting(roles in roles(), room in name(1..5)) {
        let setting = roles.iter().map(|(pattern, role)| format!("{pattern}={}", json!(role).as_str().unwrap()));
        for grants in [grants(&roles), setting.collect::<Vec<_>>().join(",").parse().unwrap()] {
            prop_assert_eq!(grants.role_in(&room.parse().unwrap()), oracle(&roles, &room));
        }
    }

    #[test]
    fn of_two_sets_of_grants_the_second_wins_only_for_the_same_pattern(a in roles(), b in roles(), room in name(1..5)) {
        let role = grants(&a).and(grants(&b)).role_in(&room.parse().unwrap());
        prop_assert_eq!(role, oracle(&a.into_iter().chain(b).collect(), &room));
    }

    #[test]
    fn just_the_ids_and_patterns_of_the_protocol_are_taken(
        padding in select(&[0, 0, 0, 253, 255, 256]),
        letters in vec(select(&["a", ".", ".", "*", "é", " ", "/", "\0", "\t", "\u{1e}", "\u{7f}", "\u{85}"]), 0..4),
    ) {
        let text = "x".repeat(padding) + &letters.concat();
        let plain = |text: &str| text.len() <= 256 && !text.contains(['*', '\0', '\t', '\u{1e}', '\u{7f}', '\u{85}']);
        let is_id = plain(&text) && !["", ".", ".."].contains(&&*text);
        prop_assert_eq!([text.parse::<RoomId>().is_ok(), text.parse::<UserId>().is_ok()], [is_id; 2]);
        prop_assert_eq!(Pattern::try_from(text.clone()).is_ok(), is_id || text.strip_suffix('*').is_some_and(plain));
    }
}
