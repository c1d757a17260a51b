//! Who is really in the room, by the protocol's rules and with none of the server's code.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use presenced::protocol::Role;
use serde_json::{Value, json};

pub const GRACE: Duration = Duration::from_millis(900);

const SETTABLE: [&str; 9] =
    ["status", "cursor", "viewport", "selection", "data", "viewing", "activity", "following", "spotlight"];
const ACTIVE_FIELDS: [&str; 4] = ["cursor", "selection", "data", "activity"];

/// One entry, for all its life. Its `info` is its index among all persons, by which it is known in clients' views.
pub struct Person {
    pub entry: Value,
    pub gateway: usize,
    /// Known from the first snapshot.
    pub id: Option<String>,
    pub resume: Option<String>,
    pub grace_ends: Option<Instant>,
    /// The reason, once it has.
    pub left: Option<&'static str>,
    /// The store has expired it, so it may have been seen to leave and return.
    pub expired: bool,
    /// When it was last active: the operation's number, and the time.
    pub last_active: (usize, Instant),
}

pub fn index_of(entry: &Value) -> usize {
    entry["info"].as_u64().unwrap() as usize
}

pub fn present(people: &[Person]) -> impl Iterator<Item = (usize, &Person)> + Clone {
    people.iter().enumerate().filter(|(_, person)| person.left.is_none())
}

/// The entries that count towards a crowd: up to eight of each user.
pub fn size(people: &[Person]) -> usize {
    let mut counts = BTreeMap::<_, usize>::new();
    present(people).for_each(|(_, person)| *counts.entry(person.entry["userId"].as_str()).or_default() += 1);
    counts.values().map(|count| count.min(&8)).sum()
}

impl Person {
    pub fn role(&self) -> Role {
        serde_json::from_value(self.entry["role"].clone()).unwrap()
    }

    fn may_set(&self, field: &str, value: &Value) -> bool {
        let needs = match field {
            _ if value.is_null() => Role::Viewer,
            "spotlight" => Role::Presenter,
            "cursor" | "selection" | "activity" | "data" => Role::Editor,
            _ => Role::Viewer,
        };
        self.role() >= needs
    }

    /// A `p`, which is refused whole. Says whether it was taken.
    pub fn patch(&mut self, fields: &Value, moment: (usize, Instant)) -> bool {
        let fields = fields.as_object().unwrap();
        let allowed = fields.iter().all(|(field, value)| self.may_set(field, value));
        if allowed {
            self.set(|field, old| fields.get(field).unwrap_or(old).clone(), moment);
        }
        allowed
    }

    /// A `join`, whose fields replace all the old ones.
    pub fn replace(&mut self, fields: &Value, moment: (usize, Instant)) {
        self.set(|field, _| fields[field].clone(), moment);
    }

    pub fn reauthorize(&mut self, role: Role, name: &str, moment: (usize, Instant)) {
        self.entry["role"] = json!(role);
        self.entry["name"] = json!(name);
        self.set(|_, old| old.clone(), moment);
    }

    pub fn lose_socket(&mut self, moment: (usize, Instant)) {
        self.patch(&json!({"status": "reconnecting"}), moment);
        self.grace_ends = Some(moment.1 + GRACE);
    }

    fn set(&mut self, new: impl Fn(&str, &Value) -> Value, moment: (usize, Instant)) {
        let before = self.entry.clone();
        for field in SETTABLE {
            let value = Some(new(field, &before[field])).filter(|value| self.may_set(field, value));
            self.entry[field] = value.unwrap_or_default();
        }
        match self.entry["status"].as_str() {
            None => self.entry["status"] = json!("active"),
            Some("active") => {}
            Some(_) => self.entry["cursor"] = Value::Null,
        }
        self.entry.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        if ACTIVE_FIELDS.iter().any(|field| self.entry[field] != before[field]) {
            self.last_active = moment;
        }
    }

    pub fn has_cursor(&self) -> bool {
        !self.entry["cursor"].is_null()
    }

    /// Whether `other` has a place in this person's sample without taking one of the limited ones.
    pub fn always_sees(&self, other: &Self) -> bool {
        other.entry["role"] == "presenter" || other.id.as_deref().is_some_and(|id| self.entry["following"] == id)
    }

    pub fn has_in_view(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.entry["viewing"], &other.entry["viewing"]);
        let inside = |axis: usize| {
            let (viewport, at) = (&self.entry["viewport"], other.entry["cursor"][axis].as_f64().unwrap());
            let Some((from, size)) = viewport[axis].as_f64().zip(viewport[axis + 2].as_f64()) else { return true };
            (from..=from + size).contains(&at) || (from + size..=from).contains(&at)
        };
        let busy = || ACTIVE_FIELDS.iter().any(|field| !other.entry[field].is_null());
        (ours.is_null() || theirs.is_null() || ours == theirs)
            && if other.has_cursor() { inside(0) && inside(1) } else { busy() }
    }
}
