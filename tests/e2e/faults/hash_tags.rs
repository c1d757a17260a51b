//! Braces in a room's id. Redis Cluster hashes a name up to its first closing brace, and Redis Enterprise up to its last.

use super::rig::*;
use crate::common::*;

#[tokio::test]
async fn no_room_id_adds_a_brace_to_a_key_or_channel() {
    let redis = Node::start("").await;
    let gateways = gateways(&redis.url()).await;
    let mut members = Vec::new();
    for room in ["doc", "{doc}", "(doc)", "}doc{", "a{0}:b"] {
        let (asha, ben) = (gateways[0].join(room, "asha").await, gateways[1].join(room, "ben").await);
        asha.sees(&ben.id(), json!({})).await;
        asha.set(json!({"activity": room, "data": room}));
        ben.sees(&asha.id(), json!({"activity": room, "data": room})).await;
        asha.close(1000);
        ben.sees_leave(&asha.id()).await;
        gateways[0].api().counts(room, 1).await;
        members.push(ben);
    }

    let names = [redis.list(&["KEYS", "*"]).await, redis.list(&["PUBSUB", "SHARDCHANNELS"]).await].concat();
    for name in &names {
        assert!(!name.strip_prefix("presence:{0}:").unwrap().contains(['{', '}']), "{name}");
    }
    for unchanged in ["presence:{0}:room:doc", "presence:{0}:gone:(doc)", "presence:{0}:0:roster:(doc)"] {
        assert!(names.iter().any(|name| name == unchanged), "{unchanged} is not in {names:?}");
    }
}
