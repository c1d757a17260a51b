//! The names and colours that a room gives its guests.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use presenced::model::Lease;
use presenced::protocol::{Patch, Profile, Reason, Role, UserId};
use presenced::room::{Arrival, Departure, MemberKey, Room, Time};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::frames::SMALL;

const ANIMALS: usize = 64;
const COLORS: usize = 16;

/// With no store, joins and leaves take effect at once.
fn room(now: Instant) -> Room {
    let mut room = Room::new(SMALL.settings(), Lease::of_gateway(1), 1);
    room.degrade(now);
    room
}

fn join(room: &mut Room, user: &UserId, now: Instant) -> MemberKey {
    let (user, profile, patch) = (user.clone(), Profile::default(), Patch::default());
    room.join(
        Arrival { user, profile, role: Role::Viewer, resume: None, secret: "s".into(), patch },
        Time { instant: now, unix_ms: 0 },
    )
    .0
}

/// Each user's name and colour, which all their tabs must share.
fn looks(room: &mut Room) -> BTreeMap<UserId, (String, String)> {
    let mut looks = BTreeMap::new();
    for entry in room.snapshot().entries() {
        let look = (entry.profile.name(&entry.user).to_owned(), entry.profile.color(&entry.user).to_owned());
        assert_eq!(*looks.entry(entry.user.clone()).or_insert(look.clone()), look);
    }
    looks
}

proptest! {
    #![proptest_config(crate::seeded(16))]

    /// Every fifth is a user with no name, whose animal follows from the id and is taken too.
    #[test]
    fn a_guest_gets_a_name_and_a_colour_that_are_unused(visits in vec((0..400usize, prop::bool::weighted(0.2)), 0..300)) {
        let now = Instant::now();
        let (mut room, mut members) = (room(now), Vec::new());
        for (who, leaves) in visits {
            if leaves && !members.is_empty() {
                room.leave(members.swap_remove(who % members.len()), Departure::Now(Reason::Closed), now);
                continue;
            }
            let user = if who % 5 == 0 { who.to_string().parse().unwrap() } else { UserId::guest(&who.to_string()) };
            let before = looks(&mut room);
            members.push(join(&mut room, &user, now));
            let (name, color) = looks(&mut room).remove(&user).unwrap();
            if before.contains_key(&user) || !user.is_guest() {
                continue;
            }

            let (names, colors): (BTreeSet<_>, BTreeSet<_>) = before.into_values().unzip();
            let numbered = |name: &String| name.ends_with(|last: char| last.is_ascii_digit());
            prop_assert!(name.starts_with("Anonymous ") && !names.contains(&name), "{}", name);
            prop_assert_eq!(numbered(&name), names.iter().filter(|name| !numbered(name)).count() == ANIMALS);
            prop_assert_eq!(colors.contains(&color), colors.len() == COLORS);
        }
    }
}
