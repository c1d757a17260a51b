//! HTTP calls to a gateway.

use std::net::SocketAddr;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::HeaderMap;
use reqwest::{Method, RequestBuilder};
use serde_json::Value;

use super::{WAIT_TIMEOUT, eventually_eq};

/// An id as it is written in a path or a query.
pub fn encode(id: &str) -> String {
    utf8_percent_encode(id, NON_ALPHANUMERIC).to_string()
}

/// One field of each object in a list.
#[track_caller]
pub fn pluck(list: &Value, field: &str) -> Vec<Value> {
    list.as_array().expect("a list").iter().map(|item| item[field].clone()).collect()
}

#[derive(Clone)]
pub struct Rest {
    http: reqwest::Client,
    address: SocketAddr,
    key: Option<String>,
}

impl Rest {
    pub fn new(address: SocketAddr, key: Option<&str>) -> Self {
        let http =
            reqwest::Client::builder().no_proxy().timeout(WAIT_TIMEOUT).pool_max_idle_per_host(0).build().unwrap();
        Self { http, address, key: key.map(str::to_owned) }
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.http.request(method, format!("http://{}{path}", self.address));
        match &self.key {
            Some(key) => request.bearer_auth(key),
            None => request,
        }
    }

    pub async fn get(&self, path: &str) -> Reply {
        Reply::to(self.request(Method::GET, path)).await
    }

    pub async fn delete(&self, path: &str) -> Reply {
        Reply::to(self.request(Method::DELETE, path)).await
    }

    pub async fn put(&self, path: &str, body: Value) -> Reply {
        Reply::to(self.request(Method::PUT, path).json(&body)).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Reply {
        Reply::to(self.request(Method::POST, path).json(&body)).await
    }

    /// Follows `next` from a path that has a query, and gives every page.
    pub async fn pages(&self, path: &str) -> Vec<Value> {
        let mut pages = vec![self.get(path).await.ok()];
        while let Some(next) = pages.last().unwrap()["next"].as_str() {
            assert!(pages.len() < 100, "the pages of {path} do not end");
            pages.push(self.get(&format!("{path}&after={}", encode(next))).await.ok());
        }
        pages
    }

    /// Waits until a room has this many viewers, and gives them.
    pub async fn counts(&self, room: &str, count: usize) -> Value {
        eventually_eq(&format!("the count of {room}"), count, async || self.viewers(room).await["count"].clone()).await;
        self.viewers(room).await
    }

    /// A room's viewers. The answer must be 200.
    pub async fn viewers(&self, room: &str) -> Value {
        self.get(&format!("/v1/rooms/{}/viewers", encode(room))).await.ok()
    }
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
    /// Null when the body is not JSON.
    pub json: Value,
}

impl Reply {
    pub async fn to(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let text = response.text().await.unwrap();
        Self { status, headers, json: serde_json::from_str(&text).unwrap_or_default(), text }
    }

    #[track_caller]
    pub fn ok(self) -> Value {
        assert_eq!(self.status, 200, "{}", self.text);
        self.json
    }

    #[track_caller]
    pub fn no_content(self) {
        assert_eq!((self.status, self.text.as_str()), (204, ""));
    }

    /// Checks that this is an RFC 9457 problem document with this status, and gives its `detail`.
    #[track_caller]
    pub fn problem(self, status: u16) -> String {
        assert_eq!(self.status, status, "{}", self.text);
        assert_eq!(self.headers["content-type"], "application/problem+json");
        assert_eq!(self.json["status"], status);
        assert!(self.json["title"].is_string(), "{}", self.text);
        self.json["detail"].as_str().expect("a detail").to_owned()
    }
}
