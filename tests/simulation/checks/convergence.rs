//! What holds once all has been calm for two leases.

use crate::{common::View, world::World};
use presenced::protocol::RoomId;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};

type Entries = BTreeMap<String, Value>;

pub async fn convergence(world: &World) {
    for room in &world.rooms {
        let truth = entries_of(world, room).await;
        for socket in world.open_sockets().filter(|socket| socket.room == *room) {
            member_sees(&socket.view.lock(), &truth, world.crowd_above);
        }
        let watches = world.watches.iter().filter(|(_, watched, _)| watched == room);
        let mut answers: Vec<_> = watches.map(|(.., watch)| watch.look()).collect();
        for gateway in &world.gateways {
            answers.push((gateway.hub.queries().roster(room).await.ok(), false));
        }
        for (roster, degraded) in answers {
            let roster = roster.filter(|_| !degraded).expect("every watcher and gateway has an answer");
            let entries = roster.entries().iter().map(|entry| (entry.id.to_string(), json!(entry.inspected())));
            assert_eq!(pick(&entries.collect(), false), pick(&truth, false), "what a watcher or REST says of {room}");
        }
    }
    for (_, room, watch) in world.watches.iter().filter(|(_, room, _)| !world.rooms.contains(room)) {
        assert!(matches!(watch.look(), (Some(roster), false) if roster.entries().is_empty()), "{room} is not loaded");
    }
}

/// The open sockets' entries, and the viewers with no socket.
async fn entries_of(world: &World, room: &RoomId) -> Entries {
    let stored = world.gateways[0].hub.queries().roster(room).await.expect("REST answers again");
    let socketless = stored.entries().iter().filter(|entry| !entry.lease.is_gateway());
    let users: BTreeSet<_> = socketless.clone().map(|entry| &entry.user).collect();
    assert_eq!(users.len(), socketless.clone().count(), "a user has two entries with no socket");
    for ((_, user), expected) in world.socketless.iter().filter(|((other, _), _)| other == room) {
        assert!(
            expected.is_none_or(|there| there == users.contains(user)),
            "{user} with no socket: expected {expected:?}"
        );
    }

    let mut entries = Entries::new();
    for socket in world.open_sockets().filter(|socket| socket.room == *room) {
        let mut entry = socket.fields.lock().clone();
        entry["userId"] = json!(socket.user);
        assert!(entries.insert(socket.id(), entry).is_none(), "two sockets hold one entry");
    }
    entries.extend(socketless.map(|entry| (entry.id.to_string(), json!(entry.inspected()))));
    entries
}

fn member_sees(view: &View, truth: &Entries, crowd_above: usize) {
    assert!(!view.degraded, "{} is still degraded", view.id);
    let mut tabs = BTreeMap::<_, usize>::new();
    truth.values().for_each(|entry| *tabs.entry(entry["userId"].as_str()).or_default() += 1);
    let size: usize = tabs.values().map(|count| count.min(&8)).sum();

    let mut expected = truth.clone();
    match &view.summary {
        None => assert!(size <= crowd_above, "{} sees no crowd in a room of {size}", view.id),
        Some(summary) => {
            assert!(size > crowd_above * 4 / 5, "{} sees a crowd in a room of {size}", view.id);
            assert_eq!(summary["count"], tabs.len(), "the summary of {}", view.id);
            expected.retain(|id, _| view.peers.contains_key(id));
        }
    }
    // A client need not be told its own cursor.
    let mut peers = view.peers.clone();
    peers.get_mut(&view.id).unwrap()["cursor"] = truth[&view.id]["cursor"].clone();
    assert_eq!(pick(&peers, true), pick(&expected, true), "what {} sees", view.id);
}

fn pick(entries: &Entries, with_motion: bool) -> Vec<String> {
    let pick = |(id, entry): (&String, &Value)| {
        let status = entry["status"].as_str().unwrap_or("active");
        let motion = with_motion.then(|| json!([entry["cursor"], entry["selection"]]));
        format!("{id} {status} {} {}", entry["activity"], motion.unwrap_or_default())
    };
    entries.iter().map(pick).collect()
}
