//! A Redis that a test may kill, freeze and restart at the same address.

use std::net::{TcpListener, UdpSocket};

use fred::prelude::FromValue;

use crate::common::*;

pub const PASSWORD: &str = "a-password-for-tests";

/// A port that stays ours while nothing listens on it.
///
/// It lies below the range that the kernel hands out, and the UDP socket of the same number keeps other tests from
/// choosing it.
pub struct Port {
    pub number: u16,
    _claim: UdpSocket,
}

impl Port {
    pub fn reserve() -> Self {
        let claim = |number| {
            let claim = UdpSocket::bind(("127.0.0.1", number)).ok()?;
            TcpListener::bind(("127.0.0.1", number)).ok()?;
            Some(Self { number, _claim: claim })
        };
        (0..100).find_map(|_| claim(fastrand::u16(20_000..32_000))).expect("a free port")
    }
}

pub struct Node {
    server: Option<RedisServer>,
    port: Port,
    arguments: String,
}

impl Node {
    /// `arguments` are those of `redis-server`, separated by spaces.
    pub async fn start(arguments: &str) -> Self {
        let mut node = Self::stopped(arguments);
        node.restart().await;
        node
    }

    pub fn stopped(arguments: &str) -> Self {
        Self { server: None, port: Port::reserve(), arguments: arguments.to_owned() }
    }

    pub fn port(&self) -> u16 {
        self.port.number
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port())
    }

    /// Starts it with no data.
    pub async fn restart(&mut self) {
        self.kill();
        let arguments: Vec<_> = self.arguments.split_whitespace().collect();
        self.server = Some(RedisServer::start_on(self.port(), &arguments).await.expect("redis-server starts"));
    }

    pub fn kill(&mut self) {
        self.server = None;
    }

    pub fn signal(&self, signal: Signal) {
        self.server.as_ref().expect("Redis runs").signal(signal);
    }

    pub async fn call<T: FromValue>(&self, command: &[&str]) -> T {
        redis_call(&self.url(), command).await.unwrap_or_else(|error| panic!("{command:?}: {error}"))
    }

    pub async fn run(&self, command: &[&str]) {
        self.call::<fred::prelude::Value>(command).await;
    }

    pub async fn list(&self, command: &[&str]) -> Vec<String> {
        self.call(command).await
    }

    /// Adds the user `presenced` with the ACL line of `docs/redis.md`.
    pub async fn add_the_manuals_user(&self) {
        let manual = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/redis.md")).unwrap();
        let line = manual.lines().find(|line| line.starts_with("ACL SETUSER presenced ")).expect("the ACL line");
        self.run(&line.replace("PASSWORD", PASSWORD).split_whitespace().collect::<Vec<_>>()).await;
    }

    /// Waits until a command's answer has this in it.
    pub async fn until(&self, command: &[&str], text: &str) {
        // Sentinel closes a node's clients when it changes its role, so a call may fail.
        let says = async || redis_call::<String>(&self.url(), command).await.is_ok_and(|reply| reply.contains(text));
        eventually(text, says).await;
    }
}
