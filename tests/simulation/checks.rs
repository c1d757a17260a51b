//! The invariant.

use crate::{
    GRACE, LEASE,
    common::View,
    people::{Life, Socket, Truth},
    world::World,
};
use presenced::{
    protocol::{Close, Reason, RoomId},
    room::RosterSnapshot,
};
use serde_json::{Value, json};
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};
use tokio::time::Instant;

/// The longest that opening a room and writing an entry take in calm weather.
const ROUND_TRIPS: Duration = Duration::from_millis(25);

/// Judges the events that a client has got since the first `seen`.
pub fn frame(truth: &Truth, view: &View, seen: usize) {
    assert_eq!(view.broken, None, "{} got an impossible event", view.id);
    for (at, event) in view.events.iter().enumerate().skip(seen) {
        let Some(life) = event["id"].as_str().and_then(|id| truth.entries.get(id)) else { continue };
        if event["t"] == "left" {
            assert!(may_leave(truth, life, event["reason"].as_str().unwrap()), "a flicker: {} got {event}", view.id);
        } else if event["t"] == "joined" {
            let left = view.events[..at].iter().rfind(|earlier| earlier["t"] == "left" && earlier["id"] == event["id"]);
            let resumed = life.len() > 1;
            let may_return = |left: &Value| left["reason"] == "expired" || (resumed && left["reason"] != "kicked");
            assert!(left.is_none_or(may_return), "a ghost: {} got {event} after {left:?}", view.id);
        }
    }
}

fn was_kicked(truth: &Truth, first: &Socket) -> bool {
    truth.kicked.get(&first.user).is_some_and(|kicked| *kicked >= first.opened)
}

fn may_leave(truth: &Truth, life: &Life, reason: &str) -> bool {
    let is_over = |socket: &Socket| match *socket.ended.lock() {
        Some((at, None)) => at.elapsed() >= GRACE,
        ended => ended.is_some(),
    };
    // In a fault, the gateway that an entry has moved from may not learn of that in time.
    // Nor can it when the resume comes within a round trip of the entry's end.
    let unheard = |pair: &&[Arc<Socket>]| {
        let end = pair[0].ended.lock().map(|(at, reason)| if reason.is_some() { at } else { at + GRACE });
        let last_moment = end.is_some_and(|end| pair[1].opened + ROUND_TRIPS >= end);
        last_moment || truth.troubled_until.is_some_and(|until| until + LEASE > pair[1].opened)
    };
    let last = life.last().unwrap();
    let owners = || life.windows(2).filter(unheard).map(|pair| &pair[0]).chain([last]);
    match reason {
        "kicked" => was_kicked(truth, &life[0]),
        "closed" => owners().any(|socket| matches!(*socket.ended.lock(), Some((_, Some(Reason::Closed))))),
        "timeout" => owners().any(|socket| is_over(socket)),
        _ => is_over(last) || owners().any(|socket| socket.gateway.network.wire.lock().lapsed_lately()),
    }
}

/// The room may close a socket only for a kick, or for a later resume.
pub fn close(truth: &Truth, socket: &Socket, code: Close) {
    let life = truth.entries.values().find(|life| life.iter().any(|other| std::ptr::eq(&**other, socket)));
    let justified = match code {
        Close::Forbidden => was_kicked(truth, life.map_or(socket, |life| &life[0])),
        Close::ResumedElsewhere => life.is_some_and(|life| !std::ptr::eq(&**life.last().unwrap(), socket)),
        _ => false,
    };
    assert!(justified, "{} was closed with {code:?} for nothing", socket.id());
}

/// An answer given during the faults must at least hold everybody who has long been there on a sound gateway.
pub fn rest(world: &World, room: &RoomId, census: &RosterSnapshot) {
    let truth = world.truth.lock();
    for socket in world
        .open_sockets()
        .filter(|socket| socket.room == *room && !was_kicked(&truth, &truth.entries[&socket.id()][0]))
    {
        let steady_since = socket.opened.max(socket.gateway.network.wire.lock().own_trouble());
        let listed = census.entries().iter().any(|entry| entry.id.as_str() == socket.id());
        assert!(listed || Instant::now() < steady_since + LEASE * 2, "a wrong count: REST lacks {}", socket.id());
    }
}

/// Once all is calm.
pub async fn convergence(world: &World) {
    for room in &world.rooms {
        let sockets: Vec<_> = world.open_sockets().filter(|socket| socket.room == *room).collect();
        let stored = world.gateways[0].hub.census(room).await.expect("REST answers again");
        let socketless = stored.entries().iter().filter(|entry| !entry.lease.is_gateway());
        let held: BTreeSet<_> = socketless.clone().map(|entry| &entry.user).collect();
        assert_eq!(held.len(), socketless.clone().count(), "a user has two entries with no socket");
        for ((_, user), expected) in world.socketless.iter().filter(|((other, _), _)| other == room) {
            assert!(
                expected.is_none_or(|there| there == held.contains(user)),
                "{user} with no socket: expected {expected:?}"
            );
        }

        let mut truth: BTreeMap<_, _> =
            sockets.iter().map(|socket| (socket.id(), socket.fields.lock().clone())).collect();
        assert_eq!(truth.len(), sockets.len(), "two sockets hold one entry");
        truth.extend(socketless.map(|entry| (entry.id.to_string(), json!(entry.state))));
        for socket in &sockets {
            let view = socket.view.lock();
            assert!(!view.degraded, "{} is still degraded", view.id);
            // A client need not be told its own cursor.
            let mut peers = view.peers.clone();
            peers.get_mut(&view.id).unwrap()["cursor"] = truth[&view.id]["cursor"].clone();
            assert_eq!(pick(&peers, true), pick(&truth, true), "what {} sees in {room}", view.id);
        }
        let watches = world.watches.iter().filter(|(_, watched, _)| watched == room);
        let mut answers: Vec<_> = watches.map(|(.., watch)| watch.look()).collect();
        for gateway in &world.gateways {
            answers.push((gateway.hub.census(room).await.ok(), false));
        }
        for (census, degraded) in answers {
            let census = census.filter(|_| !degraded).expect("every watcher and gateway has an answer");
            let entries = census.entries().iter().map(|entry| (entry.id.to_string(), json!(entry.inspected())));
            assert_eq!(pick(&entries.collect(), false), pick(&truth, false), "what a watcher or REST says of {room}");
        }
    }
}

fn pick(entries: &BTreeMap<String, Value>, motion: bool) -> Vec<String> {
    let pick = |(id, entry): (&String, &Value)| {
        let (status, motion) = (
            entry["status"].as_str().unwrap_or("active"),
            motion.then(|| json!([entry["cursor"], entry["selection"]])),
        );
        format!("{id} {status} {} {}", entry["activity"], motion.unwrap_or_default())
    };
    entries.iter().map(pick).collect()
}
