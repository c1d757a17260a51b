//! presenced's REST API, called with the admin key.

use crate::clock::now;
use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use std::ops::Range;
use std::time::Duration;

/// The most rooms that one query or one watch may name.
pub const MOST_ROOMS: usize = 500;

pub struct Call {
    method: &'static str,
    path: String,
    body: String,
}

impl Call {
    pub fn get(path: impl Into<String>) -> Self {
        Self { method: "GET", path: path.into(), body: String::new() }
    }

    pub fn delete(path: String) -> Self {
        Self { method: "DELETE", path, body: String::new() }
    }

    pub fn post(path: String, body: Value) -> Self {
        Self { method: "POST", path, body: body.to_string() }
    }

    /// Places socketless viewer `number` in a room, for `ttl` seconds.
    pub fn put_viewer(room: usize, number: usize, ttl: u64) -> Self {
        let body = json!({"ttl": ttl, "name": format!("S {number}")}).to_string();
        Self { method: "PUT", path: format!("/v1/rooms/r{room}/viewers/s{number}"), body }
    }

    pub fn query(rooms: Range<usize>) -> Self {
        let rooms: Vec<_> = rooms.map(|room| format!("r{room}")).collect();
        Self::post("/v1/viewers/query".into(), json!({"rooms": rooms}))
    }
}

#[derive(Clone)]
pub struct Api {
    agent: ureq::Agent,
    port: u16,
    authorization: String,
}

impl Api {
    pub fn new(port: u16) -> Result<Self> {
        let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false);
        let config = config.timeout_recv_response(Some(Duration::from_secs(10))).max_idle_connections_per_host(10);
        let key = std::env::var("PRESENCE_ADMIN_KEY").context("PRESENCE_ADMIN_KEY")?;
        Ok(Self { agent: config.build().into(), port, authorization: format!("Bearer {key}") })
    }

    /// The body of a successful answer.
    fn send(&self, Call { method, path, body }: &Call) -> Result<String> {
        let request = ureq::http::Request::builder()
            .method(*method)
            .uri(format!("http://127.0.0.1:{}{path}", self.port))
            .header("Authorization", &self.authorization)
            .header("Content-Type", "application/json");
        let mut response = self.agent.run(request.body(body.as_str())?)?;
        let answer = response.body_mut().read_to_string()?;
        ensure!(response.status().is_success(), "{method} {path} got {}: {answer}", response.status());
        Ok(answer)
    }

    pub fn json(&self, call: &Call) -> Result<Value> {
        Ok(serde_json::from_str(&self.send(call)?)?)
    }

    /// Deals `calls` to `callers` that each wait for one answer before the next call; returns the time each took.
    pub fn time(&self, calls: &[Call], callers: usize) -> Result<Vec<u64>> {
        let timed = |call| {
            let start = now();
            self.send(call).map(|_| now() - start)
        };
        std::thread::scope(|scope| {
            let share = |first| calls.iter().skip(first).step_by(callers).map(timed).collect::<Result<Vec<_>>>();
            let threads: Vec<_> = (0..callers).map(|first| scope.spawn(move || share(first))).collect();
            let times = threads.into_iter().map(|thread| thread.join().expect("a caller does not panic"));
            Ok(times.collect::<Result<Vec<_>>>()?.concat())
        })
    }

    /// Whether bulk queries count exactly `size` viewers in each of the first `rooms` rooms.
    pub fn counts(&self, rooms: usize, size: usize) -> Result<bool> {
        for first in (0..rooms).step_by(MOST_ROOMS) {
            let mut asked = first..rooms.min(first + MOST_ROOMS);
            let answer = self.json(&Call::query(asked.clone()))?;
            if asked.any(|room| answer["rooms"][format!("r{room}")]["count"] != size) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
