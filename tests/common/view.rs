//! What a client knows after applying its frames in order, and the protocol's promises about each frame.

use std::collections::BTreeMap;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

#[derive(Clone, Default)]
pub struct View {
    /// The client's own connection id. Empty until the snapshot, and on a watch socket.
    pub id: String,
    pub resume: String,
    pub peers: BTreeMap<String, Value>,
    pub tick: u64,
    /// Present while the room is a crowd.
    pub summary: Option<Value>,
    /// On a watch socket, the last `viewers` of each room.
    pub rooms: BTreeMap<String, Value>,
    pub degraded: bool,
    /// Every event so far.
    pub events: Vec<Value>,
    /// Every frame so far, as it came.
    pub frames: Vec<(Instant, String)>,
    /// The close code: 1005 for a close frame with none, 1006 for no close frame.
    pub closed: Option<u16>,
    /// The first promise that the server broke.
    pub broken: Option<String>,
}

impl View {
    /// The events of one type so far.
    pub fn all(&self, t: &str) -> Vec<Value> {
        self.events.iter().filter(|event| event["t"] == t).cloned().collect()
    }

    /// An entry, or null.
    pub fn peer(&self, id: &str) -> &Value {
        self.peers.get(id).unwrap_or(&Value::Null)
    }

    /// A watched room's last `viewers`, or null.
    pub fn room(&self, room: &str) -> &Value {
        self.rooms.get(room).unwrap_or(&Value::Null)
    }

    /// The user of each entry, sorted.
    pub fn users(&self) -> Vec<String> {
        let mut users: Vec<_> = self.peers.values().map(|peer| peer["userId"].as_str().unwrap().to_owned()).collect();
        users.sort();
        users
    }

    pub fn receive(&mut self, frame: &str) {
        self.frames.push((Instant::now(), frame.to_owned()));
        if let Err(error) = self.apply_frame(frame) {
            self.broken.get_or_insert(format!("{error:#}"));
        }
    }

    fn apply_frame(&mut self, frame: &str) -> Result<()> {
        let events: Vec<Value> = serde_json::from_str(frame).with_context(|| format!("not a JSON array: {frame}"))?;
        ensure!(!events.is_empty(), "an empty frame");
        for event in events {
            self.apply(&event).with_context(|| event.to_string())?;
            self.events.push(event);
        }
        for (id, peer) in &self.peers {
            let status = peer["status"].as_str().unwrap_or_default();
            ensure!(["active", "idle", "away", "reconnecting"].contains(&status), "{id} has no status after {frame}");
            ensure!(status == "active" || peer["cursor"].is_null(), "{id} is {status} with a cursor after {frame}");
        }
        Ok(())
    }

    fn apply(&mut self, event: &Value) -> Result<()> {
        let t = text(event, "t")?;
        let needs_no_snapshot = ["snapshot", "viewers", "ping", "expiring", "degraded", "error"].contains(&t);
        ensure!(needs_no_snapshot || !self.id.is_empty(), "before the snapshot");
        let crowd = self.summary.is_some();
        ensure!(crowd || !["shown", "hidden", "summary"].contains(&t), "outside a crowd");
        ensure!(!crowd || t != "joined", "in a crowd");
        match t {
            "snapshot" => self.replace(event)?,
            "joined" | "shown" => self.add(text(event, "id")?, &event["peer"])?,
            "left" | "hidden" => {
                let reasons = ["closed", "timeout", "kicked", "expired"];
                ensure!(t == "hidden" || reasons.contains(&text(event, "reason")?), "an unknown reason");
                self.peers.remove(text(event, "id")?).context("the client lacks this id")?;
            }
            "changed" => {
                let fields =
                    event.as_object().unwrap().iter().filter(|(field, _)| !["t", "id"].contains(&field.as_str()));
                for (field, value) in fields {
                    self.set(text(event, "id")?, field, value)?;
                }
            }
            "cursors" => {
                for (id, cursor) in event["c"].as_object().context("no c")? {
                    self.set(id, "cursor", cursor)?;
                }
            }
            "pace" => self.tick = event["tick"].as_u64().context("no tick")?,
            "summary" => self.summary = Some(event.clone()),
            "degraded" => self.degraded = event["on"].as_bool().context("no on")?,
            "viewers" => {
                let listed = event["viewers"].as_array().context("no viewers")?.len() as u64;
                ensure!(event["more"].as_u64().map(|more| more + listed) == event["count"].as_u64(), "more is wrong");
                self.rooms.insert(text(event, "room")?.to_owned(), event.clone());
            }
            "error" => ensure!(!text(event, "code")?.is_empty() && !text(event, "message")?.is_empty()),
            _ => {}
        }
        Ok(())
    }

    fn replace(&mut self, snapshot: &Value) -> Result<()> {
        let (id, resume) = (text(snapshot, "self")?, text(snapshot, "resume")?);
        ensure!(self.id.is_empty() || (self.id == id && self.resume == resume), "self or resume changed");
        self.id = id.to_owned();
        self.resume = resume.to_owned();
        self.tick = snapshot["tick"].as_u64().context("no tick")?;
        self.summary = Some(snapshot["summary"].clone()).filter(|summary| !summary.is_null());
        self.peers.clear();
        for (id, peer) in snapshot["peers"].as_object().context("no peers")? {
            self.add(id, peer)?;
        }
        ensure!(self.peers.contains_key(id), "peers lacks self");
        Ok(())
    }

    fn add(&mut self, id: &str, peer: &Value) -> Result<()> {
        for field in ["userId", "name", "color", "role", "since", "status"] {
            ensure!(!peer[field].is_null(), "{id} has no {field}");
        }
        text(peer, "userId")?;
        ensure!(self.peers.insert(id.to_owned(), json!({})).is_none(), "the client already has this id");
        peer.as_object().unwrap().iter().try_for_each(|(field, value)| self.set(id, field, value))
    }

    fn set(&mut self, id: &str, field: &str, value: &Value) -> Result<()> {
        ensure!(field != "resume", "an entry shows its resume");
        let peer = self.peers.get_mut(id).and_then(Value::as_object_mut).context("the client lacks this id")?;
        match value {
            Value::Null => peer.remove(field),
            _ => peer.insert(field.to_owned(), value.clone()),
        };
        Ok(())
    }
}

fn text<'a>(object: &'a Value, field: &str) -> Result<&'a str> {
    object[field].as_str().with_context(|| format!("{field} is not a string"))
}
