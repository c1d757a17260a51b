//! A primary, its replica, and a Sentinel that watches them.

use std::process::Command;

use tempfile::TempDir;

use super::{Node, Port, scaled};
use crate::common::*;

pub const SERVICE: &str = "presence";

/// How long Sentinel waits for a silent primary, as in its manual's example.
const DOWN_AFTER: Duration = Duration::from_secs(5);

pub struct Sentinel {
    pub primary: Node,
    pub replica: Node,
    node: SentinelNode,
}

impl Sentinel {
    pub async fn start() -> Self {
        let primary = Node::start("--repl-diskless-sync-delay 0").await;
        let replica = Node::start(&format!("--replicaof 127.0.0.1 {}", primary.port())).await;
        replica.until(&["INFO", "replication"], "master_link_status:up").await;

        let down_after = format!("--sentinel down-after-milliseconds {SERVICE} {}", scaled(DOWN_AFTER).as_millis());
        let node = SentinelNode::start(primary.port(), &down_after).await;
        let sentinel = Self { primary, replica, node };
        eventually("Sentinel to know the replica", async || {
            let replicas = sentinel.ask::<Vec<Vec<String>>>("REPLICAS").await.unwrap_or_default().concat();
            replicas.windows(2).any(|pair| pair == ["master-link-status", "ok"])
        })
        .await;
        sentinel
    }

    pub fn url(&self) -> String {
        format!("redis-sentinel://127.0.0.1:{}?sentinelServiceName={SERVICE}", self.node.port())
    }

    pub async fn fail_over(&self) {
        self.ask::<String>("FAILOVER").await.expect("Sentinel begins the failover");
    }

    /// Waits until Sentinel sends clients to the former replica.
    pub async fn promoted(&self) {
        let address = Some(("127.0.0.1".to_owned(), self.replica.port()));
        eventually_eq("the promotion", address, async || self.ask("GET-MASTER-ADDR-BY-NAME").await).await;
    }

    async fn ask<T: fred::prelude::FromValue>(&self, question: &str) -> Option<T> {
        redis_call(&format!("redis://127.0.0.1:{}", self.node.port()), &["SENTINEL", question, SERVICE]).await.ok()
    }
}

/// One Sentinel process.
pub struct SentinelNode {
    _process: Process,
    port: Port,
    _folder: TempDir,
}

impl SentinelNode {
    /// Monitors the primary on this port. `arguments` are those of `redis-server`, separated by spaces.
    pub async fn start(primary: u16, arguments: &str) -> Self {
        let (port, folder) = (Port::reserve(), TempDir::new().unwrap());
        let own = format!("bind 127.0.0.1\nport {}\nsentinel monitor {SERVICE} 127.0.0.1 {primary} 1", port.number);
        std::fs::write(folder.path().join("sentinel.conf"), format!("{own} {arguments}").replace(" --", "\n")).unwrap();
        let process =
            Process::spawn(Command::new("redis-server").args(["sentinel.conf", "--sentinel"]).current_dir(&folder));
        eventually("Sentinel to start", async || process.stdout().contains("+monitor")).await;
        Self { _process: process, port, _folder: folder }
    }

    pub fn port(&self) -> u16 {
        self.port.number
    }
}
