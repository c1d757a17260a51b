//! A socket, and the promises made to its client in rooms of any size.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use presenced::hub::Outlet;
use presenced::room::Detachment;
use presenced::room::MemberKey;
use serde_json::Value;

use super::crowd::Watch;
use super::truth::{Person, index_of, present};
use crate::common::View;

#[derive(Default)]
pub struct Wire {
    frames: Vec<(Instant, String)>,
    pub blocked: bool,
    pub closed: Option<Detachment>,
}

#[derive(Default)]
pub struct Socket(pub Mutex<Wire>);

impl Outlet for Socket {
    fn send(&self, frame: &[u8], now: Instant) {
        self.0.lock().frames.push((now, String::from_utf8(frame.to_vec()).unwrap()));
    }

    fn is_blocked(&self) -> bool {
        self.0.lock().blocked
    }

    fn close(&self, cause: Detachment) {
        assert_eq!(self.0.lock().closed.replace(cause), None, "closed twice");
    }
}

pub struct Client {
    pub person: usize,
    pub gateway: usize,
    pub member: MemberKey,
    pub socket: Arc<Socket>,
    pub view: View,
    pub crowd: Watch,
    /// The numbers of the events that it must get.
    pub expected_events: BTreeSet<u64>,
    /// The number of the last event from each gateway.
    last_events: [u64; 2],
    last_frame: Option<Instant>,
}

impl Client {
    pub fn new(person: usize, gateway: usize, member: MemberKey, socket: Arc<Socket>) -> Self {
        let (view, crowd, expected_events) = Default::default();
        Self { person, gateway, member, socket, view, crowd, expected_events, last_events: [0; 2], last_frame: None }
    }

    pub fn is_reading(&self) -> bool {
        !self.view.id.is_empty() && !self.socket.is_blocked()
    }

    /// Applies the frames that have come, with the checks that hold at all times. Returns their events.
    pub fn read(&mut self, people: &mut [Person]) -> Vec<Value> {
        let mut events = Vec::new();
        for (at, frame) in std::mem::take(&mut self.socket.0.lock().frames) {
            let (tick, known) = (Duration::from_millis(self.view.tick), self.view.events.len());
            self.view.receive(&frame);
            assert_eq!(self.view.broken, None);
            let news = &self.view.events[known..];
            if news.iter().any(|event| event["t"] != "ping") {
                let gap = self.last_frame.replace(at).map(|last| at - last);
                assert!(gap.is_none_or(|gap| gap >= tick * 4 / 5), "{frame} came after only {gap:?}");
            }
            events.extend_from_slice(news);
        }
        events.iter().for_each(|event| self.check_event(event, people));
        events
    }

    fn check_event(&mut self, event: &Value, people: &mut [Person]) {
        let with_id = |id: &Value| people.iter().find(|person| person.id.as_deref().is_some_and(|known| id == known));
        match event["t"].as_str().unwrap() {
            "snapshot" => {
                let own = &mut people[self.person];
                assert_eq!(*own.id.get_or_insert(self.view.id.clone()), self.view.id);
                assert_eq!(*own.resume.get_or_insert(self.view.resume.clone()), self.view.resume);
            }
            "left" => {
                let reason = event["reason"].as_str();
                let explains = |person: &Person| person.left == reason || (person.expired && reason == Some("expired"));
                assert!(with_id(&event["id"]).is_none_or(explains), "{event} is untrue");
            }
            "event" => {
                let [number, gateway, sender] = [0, 1, 2].map(|at| event["data"][at].as_u64().unwrap());
                let by = &people[sender as usize];
                assert!(by.id.as_deref().is_none_or(|id| event["by"] == id) && event["userId"] == by.entry["userId"]);
                assert_ne!(sender as usize, self.person, "its own event came back");
                let last = std::mem::replace(&mut self.last_events[gateway as usize], number);
                assert!(last < number, "event {number} came after {last}");
                self.expected_events.remove(&number);
            }
            _ => {}
        }
    }

    /// The persons in its view.
    pub fn sees(&self) -> BTreeSet<usize> {
        self.view.peers.values().map(index_of).collect()
    }

    /// All that it holds of the persons who are `certain` is true, and outside a crowd it holds them all.
    pub fn check_view(&self, people: &[Person], certain: impl Fn(&Person) -> bool) {
        assert!(!self.view.id.is_empty(), "person {} has no snapshot", self.person);
        assert_eq!(self.expected_events, BTreeSet::new(), "person {} lacks events", self.person);
        for (id, held) in &self.view.peers {
            let person = &people[index_of(held)];
            if !certain(person) {
                continue;
            }
            assert_eq!(person.left, None, "person {} sees a ghost: {held}", self.person);
            assert!(person.id.as_ref().is_none_or(|known| known == id), "{held} has a second id");
            if index_of(held) == self.person {
                // Its own cursor need not be sent back.
                let [mut held, mut own] = [held.clone(), person.entry.clone()];
                held["cursor"] = Value::Null;
                own["cursor"] = Value::Null;
                assert_eq!(held, own, "as it sees itself");
            } else {
                assert_eq!(*held, person.entry, "as person {} sees it", self.person);
            }
        }
        if self.view.summary.is_none() {
            let sees = self.sees();
            let lacking = present(people).find(|(index, person)| certain(person) && !sees.contains(index));
            assert_eq!(lacking.map(|(index, _)| index), None, "person {} lacks somebody", self.person);
        }
    }
}
