//! The Redis store's connections and tasks.

use std::sync::Arc;

use super::rig::*;

#[tokio::test]
async fn a_lost_connection_to_redis_is_a_gap_that_connecting_ends() {
    let (rig, room) = (Rig::start(Kind::Redis).await, room("doc"));
    let a = rig.gateway_in(&room).await;
    rig.redis().call::<()>(&["CLIENT", "KILL", "TYPE", "pubsub"]).await;
    eventually("the gap", async || a.received.lock().contains(&StoreEvent::Gap { partition: HOME })).await;
    assert!(matches!(a.all_revocations().await, Err(Error::Unreachable(_))));

    a.received.lock().clear();
    a.connect(HOME).await.unwrap();
    a.subscribe(&room, Channel::Roster).await.unwrap();
    rig.redis().call::<()>(&["SCRIPT", "FLUSH"]).await;
    a.put(&room, &a.entry(1, "asha")).await;
    assert_eq!(a.ops().await, [put(&a.entry(1, "asha"))]);
}

#[tokio::test]
async fn a_panic_while_delivering_a_message_reaches_the_supervisor() {
    let (rig, room) = (Rig::start(Kind::Redis).await, room("doc"));
    let a = rig
        .connect(|config| {
            let listener = config.listener.clone();
            config.listener = Arc::new(move |event| match event {
                StoreEvent::Batch(..) => panic!("planted"),
                event => listener(event),
            });
        })
        .await;
    a.subscribe(&room, Channel::Motion).await.unwrap();
    rig.redis().call::<()>(&["SPUBLISH", "test:{0}:0:motion:doc", "{}"]).await;
    let panic = tokio::time::timeout(crate::common::WAIT_TIMEOUT, rig.tasks.supervise()).await.unwrap();
    assert!(panic.to_string().contains("planted"), "{panic}");
}

#[tokio::test]
async fn dropping_the_store_ends_its_tasks_and_connections() {
    let rig = Rig::start(Kind::Redis).await;
    let clients = async || rig.redis().call::<String>(&["CLIENT", "LIST"]).await.lines().count();
    let a = rig.gateway().await;
    let held_by_listener = Arc::downgrade(&a.received);
    assert_eq!(clients().await, 3, "the store's two, and the one that asks");
    drop(a);
    eventually("the end", async || clients().await == 1 && held_by_listener.strong_count() == 0).await;
}

/// A replica refuses only writes, so nothing else would end the connections to it.
#[tokio::test]
async fn a_write_that_finds_a_replica_is_a_gap() {
    let (rig, room) = (Rig::start(Kind::Redis).await, room("doc"));
    let a = rig.gateway().await;
    rig.redis().call::<()>(&["REPLICAOF", "127.0.0.1", "0"]).await;
    let error = a.write(&room, &puts([&a.entry(1, "asha")])).await.unwrap_err();
    assert!(error.to_string().contains("READONLY"), "{error}");
    eventually("the gap", async || a.received.lock().contains(&StoreEvent::Gap { partition: HOME })).await;
}
