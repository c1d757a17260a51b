//! Why the store follows Sentinel and the cluster itself: what fred does when that is left to it.
//!
//! If these fail after an upgrade of fred, `src/store/redis/topology.rs` may no longer be needed.

use fred::cmd;
use fred::prelude::{Client, ClientLike, Config, FredResult, ReconnectPolicy};
use tokio::time::timeout;

use super::rig::*;
use crate::common::*;

async fn reconnecting_client(url: &str) -> Client {
    let client = Client::new(Config::from_url(url).unwrap(), None, None, Some(ReconnectPolicy::new_constant(0, 50)));
    client.init().await.unwrap();
    client
}

async fn set(client: &Client, key: &str) -> FredResult<()> {
    client.custom(cmd!("SET"), vec![key, "1"]).await
}

#[tokio::test]
async fn fred_writes_to_the_old_primary_after_sentinel_has_named_a_new_one() {
    let sentinel = Sentinel::start().await;
    let client = reconnecting_client(&sentinel.url()).await;
    sentinel.fail_over().await;
    sentinel.promoted().await;

    set(&client, "lost").await.unwrap();
    assert!(sentinel.primary.call::<bool>(&["EXISTS", "lost"]).await);
    assert!(!sentinel.replica.call::<bool>(&["EXISTS", "lost"]).await);
}

#[tokio::test]
async fn fred_stalls_a_healthy_nodes_slots_while_another_node_is_down() {
    let mut cluster = Cluster::start().await;
    let client = reconnecting_client(&cluster.url()).await;
    // The key's slot is 3300, on the first node.
    set(&client, "b").await.unwrap();

    cluster.nodes[2].kill();
    eventually("fred to stall", async || timeout(Duration::from_secs(2), set(&client, "b")).await.is_err()).await;
    cluster.nodes[0].run(&["SET", "b", "1"]).await;
}
