//! presenced's protocol, part of which the floor and the Node baseline speak too.

use super::*;
use crate::clock::now;
use crate::token;
use serde_json::json;
use serde_json::value::RawValue;
use std::collections::BTreeMap;

pub struct Presenced;

/// An object whose fields stay unparsed until needed, so that large snapshots cost us little.
type Fields<'a> = BTreeMap<&'a str, &'a RawValue>;

fn text<'a>(fields: &Fields<'a>, name: &str) -> &'a str {
    fields.get(name).map_or("", |raw| raw.get().trim_matches('"'))
}

fn value(fields: &Fields, name: &str) -> Value {
    parse(text(fields, name).as_bytes())
}

fn object<'a>(fields: &Fields<'a>, name: &str) -> Fields<'a> {
    serde_json::from_str(text(fields, name)).unwrap_or_default()
}

impl Adapter for Presenced {
    fn path(&self, s: &Session) -> String {
        if s.watching.is_empty() { format!("/v1/rooms/r{}/ws", s.room) } else { "/v1/watch".into() }
    }

    fn on_open(&self, s: &mut Session) {
        let token = token::mint(s.user);
        let message = if s.watching.is_empty() {
            let resume = s.resume.as_ref().map(|resume| format!(r#","resume":"{resume}""#)).unwrap_or_default();
            format!(r#"{{"t":"join","token":"{token}"{resume}}}"#)
        } else {
            let rooms: Vec<_> = s.watching.clone().map(|room| format!("r{room}")).collect();
            s.heard.asked_at = now();
            format!(r#"{{"t":"watch","token":"{token}","rooms":{}}}"#, json!(rooms))
        };
        s.send(ws::TEXT, message);
    }

    fn on_message(&self, s: &mut Session, message: &[u8]) {
        if s.joined && !s.sampled && !contains(message, r#""ping""#) && !contains(message, r#""tick""#) {
            return;
        }
        for event in serde_json::from_slice::<Vec<Fields>>(message).unwrap_or_default() {
            take_part(s, &event);
            if s.sampled {
                observe(s, &event);
            }
        }
    }

    fn send_cursor(&self, s: &mut Session, [x, y]: Point) {
        s.send(ws::TEXT, format!(r#"{{"t":"p","c":[{x},{y}]}}"#));
    }

    fn roster_request(&self, room: usize) -> Option<(String, String)> {
        let key = std::env::var("PRESENCE_API_KEY").ok()?;
        Some((format!("/v1/rooms/r{room}/viewers"), format!("Authorization: Bearer {key}")))
    }
}

/// What every client must do to stay connected and keep the pace.
fn take_part(s: &mut Session, event: &Fields) {
    if let Ok(tick) = text(event, "tick").parse() {
        s.pace_ms = tick;
    }
    match text(event, "t") {
        "snapshot" => {
            s.id = text(event, "self").into();
            s.resume = Some(text(event, "resume").into());
            s.joined = true;
        }
        "viewers" if !s.joined => {
            s.heard.answers += 1;
            s.heard.answered_at = now();
            s.joined = s.heard.answers == s.watching.len();
        }
        "ping" => {
            s.heard.pings += 1;
            s.send(ws::TEXT, r#"{"t":"pong"}"#);
        }
        _ => {}
    }
}

/// What a sampled client notes besides.
fn observe(s: &mut Session, event: &Fields) {
    match text(event, "t") {
        "snapshot" => {
            s.heard.count = text(&object(event, "summary"), "count").parse().unwrap_or(object(event, "peers").len());
        }
        "summary" => s.heard.count = text(event, "count").parse().unwrap_or(0),
        "joined" => s.heard.count += 1,
        "left" => {
            s.heard.count = s.heard.count.saturating_sub(1);
            s.heard.leaves.push(now());
        }
        "cursors" => {
            for (id, xy) in value(event, "c").as_object().into_iter().flatten() {
                if *id != s.id {
                    s.saw(id, xy);
                }
            }
        }
        "changed" if text(event, "id") != s.id => {
            s.saw(text(event, "id"), &value(event, "activity"));
            s.saw(text(event, "id"), &value(&object(event, "data"), "at"));
        }
        "event" => s.saw(text(event, "by"), &value(&object(event, "data"), "at")),
        "viewers" => {
            for viewer in serde_json::from_str::<Vec<Fields>>(text(event, "viewers")).unwrap_or_default() {
                s.saw(text(&viewer, "id"), &value(&viewer, "activity"));
            }
        }
        "degraded" => s.heard.degraded = text(event, "on") == "true",
        "error" => s.heard.errors += 1,
        _ => {}
    }
}
