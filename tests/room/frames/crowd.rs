//! The promises made to a client in a crowd: whom its sample holds, when that may change, and its summary.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use presenced::protocol::Filter;
use presenced::room::RosterSnapshot;
use serde_json::{Value, json};

use super::client::Client;
use super::truth::{Person, present};

pub const HOLD: Duration = Duration::from_secs(2);
pub const AGE: Duration = Duration::from_millis(500);

/// What is remembered of one client between checks.
#[derive(Default)]
pub struct Watch {
    /// When the sample, and the summary, were last right or excused.
    right_at: [Option<Instant>; 2],
    /// Those in the sample at the last check.
    sample: BTreeSet<usize>,
    /// When each person last needed no place.
    exempt_at: BTreeMap<usize, Instant>,
}

impl Watch {
    /// The client could not have been told the truth up to now.
    pub fn excuse(&mut self) {
        self.right_at = [None; 2];
    }
}

/// The crowd at one moment.
pub struct Crowd<'a> {
    people: &'a [Person],
    summary: Value,
    places: usize,
    /// The room learnt of each movement as it happened, so it knows their true order.
    in_order: bool,
    now: Instant,
}

impl<'a> Crowd<'a> {
    /// Faces and groups are taken from the room's own list of viewers, which has tests of its own.
    pub fn new(people: &'a [Person], roster: &RosterSnapshot, places: usize, in_order: bool, now: Instant) -> Self {
        let users: BTreeSet<_> = present(people).map(|(_, person)| person.entry["userId"].as_str()).collect();
        let viewers: Vec<_> = roster.list(&Filter::default()).iter().map(|viewer| json!(viewer)).collect();
        let mut groups = BTreeMap::<_, usize>::new();
        viewers.iter().for_each(|viewer| *groups.entry(group(viewer)).or_default() += 1);
        let top = &viewers[..viewers.len().min(8)];
        let summary = json!([users.len(), users.len() - top.len(), top, groups]);
        Self { people, summary, places, in_order, now }
    }

    /// Nothing is wrong for longer than a sample may be old.
    pub fn check_age(&self, client: &mut Client) {
        let (own, sample) = (&self.people[client.person], client.sees());
        let faults = [self.sample_fault(client.person, &sample), self.summary_fault(client, &sample)];
        for (right_at, fault) in client.crowd.right_at.iter_mut().zip(faults) {
            let age = self.now - *right_at.get_or_insert(self.now);
            match fault {
                None => *right_at = Some(self.now),
                Some(fault) => assert!(age <= AGE, "for {age:?}, person {} has had {fault}", client.person),
            }
        }
        let exempt = present(self.people).filter(|(_, other)| own.always_sees(other));
        client.crowd.exempt_at.extend(exempt.map(|(index, _)| (index, self.now)));
    }

    /// A frame changes the sample only for a reason.
    pub fn check_frame(&self, client: &mut Client, events: &[Value]) {
        let (own, sample) = (&self.people[client.person], client.sees());
        let before = std::mem::replace(&mut client.crowd.sample, sample.clone());
        if !self.in_order || events.is_empty() {
            return;
        }
        let fresh = events.iter().any(|event| event["t"] == "snapshot");
        let (placed, waiting) = self.contenders(client.person, &sample);
        let newest_waiting = waiting.iter().map(|&index| self.recency(index)).max();
        for &index in placed.iter().filter(|index| fresh || !before.contains(index)) {
            assert!(Some(self.recency(index)) >= newest_waiting, "{index} got a place ahead of one of {waiting:?}");
        }
        for &index in waiting.iter().filter(|index| !fresh && before.contains(index)) {
            let had_no_place = client.crowd.exempt_at.get(&index).is_some_and(|at| *at + AGE >= self.now);
            assert!(had_no_place || self.is_still(index), "{} lost sight of {index}, who moves", own.entry);
        }
    }

    /// Those in view who need a place: the ones with one, and the ones without.
    fn contenders(&self, own: usize, sample: &BTreeSet<usize>) -> (Vec<usize>, Vec<usize>) {
        let viewer = &self.people[own];
        let others = present(self.people).filter(|(index, _)| *index != own);
        let contenders = others.filter(|(_, other)| !viewer.always_sees(other) && viewer.has_in_view(other));
        contenders.map(|(index, _)| index).partition(|index| sample.contains(index))
    }

    fn recency(&self, index: usize) -> usize {
        self.people[index].last_active.0
    }

    fn is_still(&self, index: usize) -> bool {
        self.people[index].last_active.1 + HOLD <= self.now
    }

    fn sample_fault(&self, own: usize, sample: &BTreeSet<usize>) -> Option<String> {
        let (placed, waiting) = self.contenders(own, sample);
        let exempt = present(self.people).filter(|(index, other)| *index == own || self.people[own].always_sees(other));
        let rightful: BTreeSet<_> = exempt.map(|(index, _)| index).chain(placed.iter().copied()).collect();
        let outranked = |&holder: &usize| waiting.iter().any(|&other| self.recency(other) > self.recency(holder));
        if *sample != rightful {
            Some(format!("the sample {sample:?} in place of {rightful:?}"))
        } else if placed.len() != self.places.min(placed.len() + waiting.len()) {
            Some(format!("{placed:?} in its places while {waiting:?} wait"))
        } else if self.in_order && placed.iter().filter(|&&holder| self.is_still(holder)).any(outranked) {
            Some(format!("somebody still among {placed:?} while {waiting:?} wait"))
        } else {
            None
        }
    }

    fn summary_fault(&self, client: &Client, sample: &BTreeSet<usize>) -> Option<String> {
        let summary = client.view.summary.as_ref().unwrap();
        let groups = summary["groups"].as_array().unwrap();
        assert!(groups.is_sorted_by(|a, b| a["count"].as_u64() >= b["count"].as_u64()), "{summary}");
        let groups: BTreeMap<_, _> = groups.iter().map(|it| (group(it), &it["count"])).collect();
        let held = json!([summary["count"], summary["more"], summary["top"], groups]);

        let (_, waiting) = self.contenders(client.person, sample);
        let unsent = waiting.iter().filter(|&&index| self.people[index].has_cursor()).count();
        let told = summary["cursorsMore"].as_u64().unwrap() as usize;
        let right = held == self.summary && told.abs_diff(unsent) <= told.max(unsent) / 8;
        (!right).then(|| format!("{summary} in place of {} and {unsent} cursors more", self.summary))
    }
}

fn group(of: &Value) -> String {
    format!("{} {}", of["viewing"], of["activity"])
}
