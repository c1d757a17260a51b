//! Pusher protocol 7: presence channels, with cursors as client events.

use super::*;
use crate::token::{sign, unix_time};
use serde_json::json;

/// Both the app's id and its key.
const APP: &str = "yardstick";

pub struct Pusher;

fn signature(text: &str) -> String {
    sign(text).iter().map(|b| format!("{b:02x}")).collect()
}

impl Adapter for Pusher {
    fn path(&self, _: &Session) -> String {
        format!("/app/{APP}?protocol=7&client=js&version=8.4.0")
    }

    fn on_message(&self, s: &mut Session, message: &[u8]) {
        if s.joined && !s.sampled && !contains(message, "pusher:") {
            return;
        }
        let event = parse(message);
        match event["event"].as_str() {
            Some("pusher:connection_established") => {
                let data = parse(event["data"].as_str().unwrap_or_default().as_bytes());
                let socket = data["socket_id"].as_str().unwrap_or_default();
                let channel = format!("presence-r{}", s.room);
                let member = format!(r#"{{"user_id":"u{0}","user_info":{{"name":"U {0}"}}}}"#, s.user);
                let auth = format!("{APP}:{}", signature(&format!("{socket}:{channel}:{member}")));
                let data = json!({"channel": channel, "auth": auth, "channel_data": member});
                s.send(ws::TEXT, json!({"event": "pusher:subscribe", "data": data}).to_string());
            }
            Some("pusher_internal:subscription_succeeded") => s.joined = true,
            Some("pusher:ping") => s.send(ws::TEXT, r#"{"event":"pusher:pong","data":{}}"#),
            Some("pusher:error" | "pusher:subscription_error") => eprintln!("server said: {event}"),
            Some("client-c") if s.sampled => {
                let data = match event["data"].as_str() {
                    Some(text) => parse(text.as_bytes()),
                    None => event["data"].clone(),
                };
                s.saw(data["u"].as_u64(), &data["c"]);
            }
            _ => {}
        }
    }

    fn send_cursor(&self, s: &mut Session, [x, y]: Point) {
        let data = format!(r#"{{"u":{},"c":[{x},{y}]}}"#, s.user);
        s.send(ws::TEXT, format!(r#"{{"event":"client-c","channel":"presence-r{}","data":{data}}}"#, s.room));
    }

    fn roster_request(&self, room: usize) -> Option<(String, String)> {
        let path = format!("/apps/{APP}/channels/presence-r{room}/users");
        let query = format!("auth_key={APP}&auth_timestamp={}&auth_version=1.0", unix_time());
        let signature = signature(&format!("GET\n{path}\n{query}"));
        Some((format!("{path}?{query}&auth_signature={signature}"), "Accept: application/json".into()))
    }
}
