//! The sweeper finds ghosts, but Redis will not let it remove them.

use super::rig::*;
use crate::common::*;

/// Every key but the tombstones, `gone:ROOM`. Renewals and reads work, and a removal is refused before it begins.
const NO_TOMBSTONES: [&str; 3] = ["resetkeys", "~presence:{0}:[^g]*", "~presence:{0}:g[^o]*"];

async fn refusals(redis: &Node) -> u32 {
    let errors: String = redis.call(&["INFO", "errorstats"]).await;
    errors.lines().find_map(|line| line.strip_prefix("errorstat_NOPERM:count=")?.parse().ok()).unwrap_or(0)
}

#[tokio::test]
async fn a_new_gateway_is_not_ready_until_a_sweep_has_succeeded() {
    let redis = Node::start("").await;
    let doomed = gateway_with(&redis.url(), &[("PRESENCE_LEASE", "2s")]).await;
    let _ghost = doomed.join("doc", "asha").await;
    eventually("the entry", async || redis.call(&["EXISTS", "presence:{0}:room:doc"]).await).await;
    doomed.kill();
    eventually("the lease to end", async || redis.list(&["KEYS", "*:lease:*"]).await.is_empty()).await;

    redis.run(&[&["ACL", "SETUSER", "default"], &NO_TOMBSTONES[..]].concat()).await;
    let new = listening(&redis.url(), &[]).await;
    eventually("several sweeps to fail", async || {
        let have_failed = refusals(&redis).await >= 3;
        let readiness = new.anonymous().get("/readyz").await.status;
        assert_eq!(readiness, 503, "ready with {}", new.api().get("/v1/rooms/doc/viewers").await.text);
        have_failed
    })
    .await;

    redis.run(&["ACL", "SETUSER", "default", "allkeys"]).await;
    new.ready().await;
    assert_eq!(new.join("doc", "ben").await.view().users(), ["ben"]);
}

#[tokio::test]
async fn a_room_whose_key_was_overwritten_keeps_no_gateway_unready() {
    let redis = Node::start("").await;
    let doomed = gateway_with(&redis.url(), &[("PRESENCE_LEASE", "2s")]).await;
    let _ghosts = [doomed.join("doc", "asha").await, doomed.join("spoilt", "ben").await];
    doomed.kill();
    redis.run(&["SET", "presence:{0}:room:spoilt", "a key of the wrong type"]).await;
    eventually("the lease to end", async || redis.list(&["KEYS", "*:lease:*"]).await.is_empty()).await;

    let new = listening(&redis.url(), &[]).await;
    new.ready().await;
    assert_eq!(new.api().viewers("doc").await["count"], 0);
    let advises = |line: &Value| line["message"] == "a sweep failed" && line.to_string().contains("Delete the key");
    eventually("the advice", async || new.logs().iter().any(advises)).await;
}
