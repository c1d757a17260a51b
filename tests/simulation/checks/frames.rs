//! What holds for every frame and every close, whatever the faults.

use super::answers::roster_is_right;
use crate::{
    GRACE, LEASE,
    common::View,
    people::{Socket, motion_of},
    truth::{Life, Truth},
};
use presenced::{protocol::Reason, room::Detachment};
use serde_json::Value;
use std::sync::Arc;
use tokio::time::Instant;

/// Judges the events that a client has got since the first `seen`.
pub fn frame(truth: &Truth, socket: &Socket, view: &View, seen: usize) {
    assert_eq!(view.broken, None, "{} got an impossible event", view.id);
    assert!(!view.degraded || !truth.calm_since(socket.opened), "{} is degraded though nothing has failed", view.id);
    for (at, event) in view.events.iter().enumerate().skip(seen) {
        let earlier = &view.events[..at];
        match (event["t"].as_str().unwrap(), event["id"].as_str().and_then(|id| truth.entries.get(id))) {
            ("snapshot", _) => snapshot(truth, socket, event, at == 0),
            ("event", _) => {
                assert_ne!(event["by"], view.id, "{} got its own event", view.id);
                assert!(!earlier.contains(event), "{} got {event} twice", view.id);
                // A resume can overtake what its old socket had sent.
                let has_one_socket =
                    || truth.entries.get(event["by"].as_str().unwrap()).is_some_and(|life| life.len() == 1);
                let last = earlier.iter().rfind(|other| other["t"] == "event" && other["by"] == event["by"]);
                let in_order = last.is_none_or(|last| last["data"].as_u64() < event["data"].as_u64());
                assert!(in_order || !has_one_socket(), "{} got {event} after {last:?}", view.id);
            }
            ("left", Some(life)) => {
                assert!(
                    may_leave(truth, life, event["reason"].as_str().unwrap()),
                    "a flicker: {} got {event}",
                    view.id
                );
            }
            ("joined" | "shown", Some(life)) => {
                let left = earlier.iter().rfind(|earlier| earlier["t"] == "left" && earlier["id"] == event["id"]);
                let resumed = life.len() > 1;
                let may_return = |left: &Value| left["reason"] == "expired" || (resumed && left["reason"] != "kicked");
                assert!(left.is_none_or(may_return), "a ghost: {} got {event} after {left:?}", view.id);
            }
            _ => {}
        }
    }
}

fn snapshot(truth: &Truth, socket: &Socket, snapshot: &Value, is_first: bool) {
    let (peers, id) = (snapshot["peers"].as_object().unwrap(), &snapshot["self"]);
    // A later snapshot waits for no word from the store, so a gateway cannot know of a fault that has just begun.
    let asked = if is_first { socket.opened } else { Instant::now() - truth.lag() };
    let is_troubled = !socket.untroubled_since(asked);
    let lost_messages_lately = socket.gateway.network.wire.lock().noisy + LEASE > asked;
    for (peer, value) in peers.iter().flat_map(|(peer, entry)| motion_of(entry).map(move |value| (peer, value))) {
        let Some((at, by)) = truth.replaced.get(&value) else { continue };
        // A gateway in trouble may not have heard that an entry of its own has been resumed elsewhere.
        let was_here = || truth.entries[peer].iter().any(|other| other.gateway.number == socket.gateway.number);
        let may_be_unaware = lost_messages_lately || (is_troubled && (!is_first || was_here()));
        let is_stale = *at + truth.lag() < asked && by.untroubled_since(*at);
        assert!(!is_stale || may_be_unaware, "{id} was given {value}, which had been replaced");
    }
    if truth.calm_since(asked) {
        let whole = snapshot["summary"].is_null();
        roster_is_right(truth, &socket.room, peers.keys().map(String::as_str).collect(), asked, whole, "a snapshot");
    }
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
        let last_moment = end.is_some_and(|end| pair[1].opened + truth.round_trips >= end);
        last_moment || truth.troubled_until.is_some_and(|until| until + LEASE > pair[1].opened)
    };
    let last = life.last().unwrap();
    let owners = || life.windows(2).filter(unheard).map(|pair| &pair[0]).chain([last]);
    match reason {
        "kicked" => truth.was_kicked(&life[0]),
        "closed" => owners().any(|socket| matches!(*socket.ended.lock(), Some((_, Some(Reason::Closed))))),
        "timeout" => owners().any(|socket| is_over(socket)) || truth.may_be_surplus(life),
        _ => is_over(last) || owners().any(|socket| socket.gateway.network.wire.lock().lapsed_lately()),
    }
}

/// The room may close a socket only for a kick, or for a later resume.
pub fn close(truth: &Truth, socket: &Socket, cause: Detachment) {
    let life = truth.entries.values().find(|life| life.iter().any(|other| std::ptr::eq(&**other, socket)));
    let justified = match cause {
        Detachment::Kicked => truth.was_kicked(life.map_or(socket, |life| &life[0])),
        Detachment::Resumed => life.is_some_and(|life| !std::ptr::eq(&**life.last().unwrap(), socket)),
    };
    assert!(justified, "{} was closed as {cause:?} for nothing", socket.id());
}
