//! The indexes of rooms, with ids that could be taken for syntax, for numbers, for replies or for each other.

use super::rig::*;

on_both_stores! {
    rooms_are_paged_by_prefix_in_byte_order,
    a_user_or_a_lease_lists_each_of_its_own_rooms_once,
    any_id_survives_being_stored_and_published,
}

fn odd_rooms() -> Vec<RoomId> {
    let words = "a a: a:b a! ab A 0 007 1e5 -1 - + [ ( ] {x} {0}:rooms %s %w+ \\ \" ' ? v nil OK QUEUED é éa 日本 😀 \u{10ffff}";
    let spaced = [" ", "a ", "a b", "MOVED 1 a:1", &"z".repeat(256)];
    let mut rooms: Vec<_> = words.split(' ').chain(spaced).map(room).collect();
    rooms.sort_by_key(|room| room.as_str().as_bytes().to_vec());
    rooms
}

async fn paged(gateway: &Gateway, scope: Scope<'_>, limit: usize) -> Vec<RoomId> {
    let mut rooms = Vec::new();
    loop {
        let page = gateway.rooms(HOME, scope, rooms.last(), limit).await.unwrap().into_complete().unwrap();
        assert!(page.len() <= limit && rooms.len() < 1000);
        let last = page.len() < limit;
        rooms.extend(page);
        if last {
            return rooms;
        }
    }
}

async fn rooms_are_paged_by_prefix_in_byte_order(kind: Kind) {
    let (rig, rooms) = (Rig::start(kind).await, odd_rooms());
    let a = rig.gateway().await;
    let (entry, vacated) = (a.entry(1, "asha"), room("a vacated"));
    for room in rooms.iter().rev().chain([&vacated]) {
        a.put(room, &entry).await;
    }
    a.remove(&vacated, entry.tombstone(Reason::Closed)).await;

    for prefix in rooms.iter().map(RoomId::as_str).chain(["", "none", "日"]) {
        let matching = || rooms.iter().filter(|room| room.as_str().starts_with(prefix)).cloned();
        assert_eq!(paged(&a, Scope::Prefix(prefix), 2).await, matching().collect::<Vec<_>>(), "{prefix:?}");
        for after in ["!", "a", "a vacated", "zzz"].map(room) {
            let page = a.rooms(HOME, Scope::Prefix(prefix), Some(&after), 3).await.unwrap().value;
            assert_eq!(page, matching().filter(|room| *room > after).take(3).collect::<Vec<_>>(), "{prefix:?} {after}");
        }
    }
    assert_eq!(a.rooms(HOME, Scope::Prefix(""), None, 0).await.unwrap().value, []);
}

async fn a_user_or_a_lease_lists_each_of_its_own_rooms_once(kind: Kind) {
    let (rig, rooms) = (Rig::start(kind).await, odd_rooms());
    let (a, b) = (rig.gateway().await, rig.gateway().await);
    for (at, room) in rooms.iter().enumerate() {
        a.write(room, &puts(&[a.entry(1, "a"), a.entry(2, "a")])).await.unwrap();
        if at % 2 == 0 {
            b.put(room, &b.entry(3, "a b")).await;
        }
    }
    let every_other: Vec<_> = rooms.iter().step_by(2).cloned().collect();
    for limit in [1, 5, 100] {
        assert_eq!(paged(&a, Scope::User(&user("a")), limit).await, rooms);
        assert_eq!(paged(&a, Scope::Lease(&a.lease), limit).await, rooms);
        assert_eq!(paged(&a, Scope::User(&user("a b")), limit).await, every_other);
        assert_eq!(paged(&a, Scope::Lease(&b.lease), limit).await, every_other);
        assert_eq!(paged(&a, Scope::User(&user("a ")), limit).await, []);
    }
    for (id, left) in [(1, &rooms[..]), (2, &rooms[1..])] {
        a.remove(&rooms[0], a.entry(id, "a").tombstone(Reason::Closed)).await;
        assert_eq!(a.list(Scope::User(&user("a"))).await, left);
        assert_eq!(a.list(Scope::Lease(&a.lease)).await, left);
    }
}

async fn any_id_survives_being_stored_and_published(kind: Kind) {
    let rig = Rig::start(kind).await;
    let a = rig.gateway().await;
    // JSON is kept as it was sent, so it can hold the tabs and newlines that part other things.
    let profile = "{\"name\": \"\\t\\u001e\", \"info\": [\t12345678901234567890.10,\n\"\\u001e\"]}";
    for room in odd_rooms() {
        let profile = serde_json::from_str(profile).unwrap();
        let bot = Entry { profile, ..Entry::clone(&viewer(1, room.as_str(), &room)) }.into();
        a.subscribe(&room, Channel::Roster).await.unwrap();
        a.put_viewer(&room, &bot, ms(1)).await.unwrap().unwrap();
        outlast_a_millisecond().await;

        assert_eq!(a.find_viewer(&room, &bot.lease).await, Ok(Some(bot.clone())));
        assert_eq!(a.expired(HOME, 10).await.unwrap(), [(bot.lease.clone(), room.clone())]);
        assert_eq!(a.kick(&room, &bot.user).await.unwrap(), 1);
        let [StoreEvent::Change(first, joined), StoreEvent::Change(_, left)] = &a.events().await[..] else {
            panic!("{room}")
        };
        assert_eq!((first, &joined.ops, &left.ops), (&room, &vec![put(&bot)], &vec![removal(&bot, Reason::Kicked)]));
    }
}
