//! What holds for rosters, events, resumes and clocks while the story is under way.

use crate::{
    GRACE, LEASE,
    people::{Gateway, Socket},
    truth::Truth,
    world::{WATCH_INTERVAL, unix_ms},
};
use presenced::{hub::Watch, protocol::RoomId, room::RosterSnapshot};
use std::{collections::BTreeSet, sync::Arc};
use tokio::time::Instant;

fn ids(roster: &RosterSnapshot) -> BTreeSet<&str> {
    roster.entries().iter().map(|entry| entry.id.as_str()).collect()
}

/// While nothing fails, a roster has nobody who had left well before it was `asked` for. If it is `whole` it has
/// everyone who had joined by then.
pub fn roster_is_right(truth: &Truth, room: &RoomId, ids: BTreeSet<&str>, asked: Instant, whole: bool, what: &str) {
    for (id, life) in truth.lives_in(room).filter(|(_, life)| !truth.was_kicked(&life[0])) {
        let (last, listed) = (life.last().unwrap(), ids.contains(id.as_str()));
        let ended = *last.ended.lock();
        match ended.map(|(at, reason)| if reason.is_some() { at } else { at + GRACE }) {
            None => assert!(listed || !whole || !last.has_joined_by(asked), "{what} lacks {id}"),
            // A resume on a gateway that died before storing it leaves the entry with its earlier socket.
            Some(_) if life.iter().any(|socket| socket.is_open()) => {}
            Some(end) => assert!(!listed || asked <= end + truth.lag(), "{what} has {id}, a ghost"),
        }
    }
}

pub fn rest(truth: &Truth, gateway: &Gateway, room: &RoomId, roster: &RosterSnapshot, asked: Instant) {
    let ids = ids(roster);
    for (id, life) in truth.lives_in(room).filter(|(_, life)| !truth.was_kicked(&life[0])) {
        let Some(socket) = life.last().filter(|socket| socket.is_open() && !ids.contains(id.as_str())) else {
            continue;
        };
        // Even in a fault, an answer holds everybody who has long been there on a sound gateway.
        let (own_trouble, data_lost) = socket.gateway.network.with(|wire| (wire.own_trouble(), wire.data_lost));
        assert!(Instant::now() < socket.opened.max(own_trouble) + LEASE * 2, "a wrong count: REST lacks {id}");
        // And however slow the store is, it holds everybody whom the same gateway has let in.
        let may_be_lost = own_trouble.max(data_lost) + LEASE * 2 > asked || life.len() > 1;
        assert!(socket.gateway.number != gateway.number || may_be_lost, "REST lacks {id}, of its own gateway");
    }
    if truth.calm_since(asked) {
        roster_is_right(truth, room, ids, asked, true, "REST");
    }
}

pub fn watcher(truth: &Truth, room: &RoomId, watch: &Watch) {
    let shown_at = Instant::now() - WATCH_INTERVAL - truth.lag();
    if let (Some(roster), degraded) = watch.look()
        && truth.calm_since(shown_at)
    {
        assert!(!degraded, "a watcher is degraded though nothing has failed");
        roster_is_right(truth, room, ids(&roster), shown_at, true, "a watcher");
    }
}

/// While nothing fails, a resume within the grace keeps the entry.
pub fn resume(truth: &Truth, old_id: &str, new: &Socket) {
    let life = &truth.entries[old_id];
    let last = life.iter().rfind(|socket| !std::ptr::eq(&***socket, new)).unwrap();
    let in_time = last.is_open() || last.dropped_at().is_some_and(|at| new.opened + truth.round_trips < at + GRACE);
    if in_time && truth.calm_since(last.opened) && !truth.was_kicked(&life[0]) && !truth.may_be_surplus(life) {
        assert_eq!(new.id(), old_id, "a resume became a new entry");
    }
}

/// Whatever its machine's clock says, a gateway that hears the store has the store's time, and is never ahead of it.
pub fn clock(truth: &Truth, gateway: &Gateway) {
    if gateway.network.wire.lock().untroubled_since(Instant::now()) {
        let (own, right) = (gateway.hub.unix_ms(), unix_ms());
        let earliest = right - truth.round_trips.as_millis() as u64;
        assert!((earliest..=right).contains(&own), "gateway {} says {own} at {right}", gateway.number);
    }
}

/// An event, and the sockets that had their snapshot when it was sent.
pub struct SentEvent {
    pub number: u64,
    pub at: Instant,
    pub sender: Arc<Socket>,
    pub receivers: Vec<Arc<Socket>>,
}

impl SentEvent {
    pub fn is_due(&self, truth: &Truth) -> bool {
        self.at + truth.lag() <= Instant::now()
    }

    /// It has reached all who are still there, unless a fault lay between.
    pub fn check(&self) {
        let was_published = self.sender.untroubled_since(self.at);
        for receiver in self.receivers.iter().filter(|socket| socket.is_open() && socket.untroubled_since(self.at)) {
            let view = receiver.view.lock();
            let arrived = view.events.iter().any(|event| event["t"] == "event" && event["data"] == self.number);
            assert!(arrived || !was_published, "{} never got event {}", view.id, self.number);
        }
    }
}
