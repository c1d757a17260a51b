//! A Redis Cluster, whose slots can be moved.

use super::{Node, Port};
use crate::common::eventually;

const SLOTS: [[&str; 2]; 3] = [["0", "5460"], ["5461", "10922"], ["10923", "16383"]];

pub struct Cluster {
    pub nodes: Vec<Node>,
    _files: tempfile::TempDir,
    _bus_ports: Vec<Port>,
}

impl Cluster {
    /// Three primaries.
    pub async fn start() -> Self {
        let (files, bus_ports) = (tempfile::TempDir::new().unwrap(), [(); 3].map(|()| Port::reserve()));
        let mut nodes: Vec<Node> = Vec::new();
        for (index, (bus, [first, last])) in bus_ports.iter().zip(SLOTS).enumerate() {
            // With full coverage required, Redis itself stops every shard when one is lost.
            let (bus, file) = (bus.number.to_string(), files.path().join(first).display().to_string());
            let node = Node::start(&format!(
                "--cluster-enabled yes --cluster-port {bus} --cluster-config-file {file}
                 --cluster-require-full-coverage no"
            ))
            .await;
            node.run(&["CLUSTER", "ADDSLOTSRANGE", first, last]).await;
            node.run(&["CLUSTER", "SET-CONFIG-EPOCH", &(index + 1).to_string()]).await;
            for earlier in &nodes {
                earlier.run(&["CLUSTER", "MEET", "127.0.0.1", &node.port().to_string(), &bus]).await;
            }
            nodes.push(node);
        }
        let cluster = Self { nodes, _files: files, _bus_ports: bus_ports.into() };
        cluster.whole().await;
        cluster
    }

    /// A cluster of one node, which announces its IP address. `arguments` are further ones of `redis-server`.
    pub async fn of_one(arguments: &str) -> Self {
        let (files, bus) = (tempfile::TempDir::new().unwrap(), Port::reserve());
        let file = files.path().join("nodes.conf");
        let node = Node::start(&format!(
            "--cluster-enabled yes --cluster-port {} --cluster-config-file {} --cluster-announce-ip 127.0.0.1 {arguments}",
            bus.number,
            file.display(),
        ))
        .await;
        node.run(&["CLUSTER", "ADDSLOTSRANGE", "0", "16383"]).await;
        let cluster = Self { nodes: vec![node], _files: files, _bus_ports: vec![bus] };
        cluster.whole().await;
        cluster
    }

    /// Names the first node alone.
    pub fn url(&self) -> String {
        format!("redis-cluster://127.0.0.1:{}", self.nodes[0].port())
    }

    /// Waits until every node serves, and knows who has every slot.
    pub async fn whole(&self) {
        for node in &self.nodes {
            node.until(&["CLUSTER", "INFO"], "cluster_state:ok\r\ncluster_slots_assigned:16384").await;
        }
    }

    /// The node that holds a room's keys, and their slot.
    pub async fn locate(&self, room: &str) -> (usize, String) {
        for (index, node) in self.nodes.iter().enumerate() {
            if let Some(key) = node.list(&["KEYS", &format!("*:room:{room}")]).await.first() {
                return (index, node.call(&["CLUSTER", "KEYSLOT", key]).await);
            }
        }
        panic!("no node has a key for {room}");
    }

    /// Moves a room's slot to the next node as `redis-cli --cluster reshard` does, but one key at a time, so that the
    /// slot spends a while half moved.
    pub async fn move_slot_of(&self, room: &str) {
        let (index, slot) = self.locate(room).await;
        let [from, to, other] = [0, 1, 2].map(|step| &self.nodes[(index + step) % 3]);
        let from_id: String = from.call(&["CLUSTER", "MYID"]).await;
        let to_id: String = to.call(&["CLUSTER", "MYID"]).await;

        to.run(&["CLUSTER", "SETSLOT", &slot, "IMPORTING", &from_id]).await;
        from.run(&["CLUSTER", "SETSLOT", &slot, "MIGRATING", &to_id]).await;
        while let Some(key) = from.list(&["CLUSTER", "GETKEYSINSLOT", &slot, "1"]).await.first() {
            from.run(&["MIGRATE", "127.0.0.1", &to.port().to_string(), key, "0", "5000"]).await;
        }
        for node in [to, from, other] {
            node.run(&["CLUSTER", "SETSLOT", &slot, "NODE", &to_id]).await;
        }

        // A move that begins before the last one's news has spread can leave the nodes at odds for good.
        eventually("the nodes to agree", async || {
            let known = epochs_and_slots(to).await;
            known == epochs_and_slots(from).await && known == epochs_and_slots(other).await
        })
        .await;
    }
}

async fn epochs_and_slots(node: &Node) -> Vec<String> {
    let nodes: String = node.call(&["CLUSTER", "NODES"]).await;
    let mut nodes: Vec<String> =
        nodes.lines().filter_map(|line| Some(line.splitn(7, ' ').nth(6)?.to_owned())).collect();
    nodes.sort();
    nodes
}
