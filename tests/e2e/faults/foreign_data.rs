//! Redis holds or publishes what this release did not write: rubbish, or the fields of a newer release.

use super::rig::*;
use crate::common::*;

const ROSTER_KEY: &str = "presence:{0}:room:doc";
const ROSTER_CHANNEL: &str = "presence:{0}:0:roster:doc";
const MOTION_CHANNEL: &str = "presence:{0}:0:motion:doc";

async fn stored(redis: &Node, id: &str) -> Value {
    let line: String = redis.call(&["HGET", ROSTER_KEY, id]).await;
    serde_json::from_str(line.rsplit('\t').next().unwrap()).unwrap()
}

/// Changes a stored entry and tells no gateway, as if a newer release had written it so from the start.
async fn rewrite(redis: &Node, id: &str, change: impl FnOnce(&mut Value)) {
    let line: String = redis.call(&["HGET", ROSTER_KEY, id]).await;
    let (head, json) = line.rsplit_once('\t').unwrap();
    let mut entry = serde_json::from_str(json).unwrap();
    change(&mut entry);
    redis.run(&["HSET", ROSTER_KEY, id, &format!("{head}\t{entry}")]).await;
}

fn add_new_fields(entry: &mut Value) {
    entry["mood"] = json!([1]);
    entry["state"]["mood"] = json!({});
    entry["profile"]["mood"] = json!("new");
}

/// Waits until the stored entry is viewing `page`, and checks that it still has the new fields.
async fn keeps_new_fields(redis: &Node, id: &str, page: &str) {
    eventually_eq("the write", json!(page), async || stored(redis, id).await["state"]["viewing"].take()).await;
    let entry = stored(redis, id).await;
    let mut expected = entry.clone();
    add_new_fields(&mut expected);
    assert_eq!(entry, expected);
}

#[tokio::test]
async fn malformed_entries_and_messages_harm_nothing_else() {
    let redis = Node::start("").await;
    let gateways = gateways(&redis.url()).await;
    let audience = Audience::gather(&gateways, "doc").await;

    let deep = "[".repeat(10_000);
    let rubbish =
        ["", "rubbish", "+\t", "-\t\t\t", "+\tx\t1\t1\tg1\tu\t{", "1\t2\t\x1e+\x1e-", r#"{"motion":7}"#, &deep];
    for (number, text) in rubbish.into_iter().enumerate() {
        for hash in [ROSTER_KEY, "presence:{0}:gone:doc", "presence:{0}:gateways"] {
            redis.run(&["HSET", hash, &format!("rubbish{number}"), text]).await;
        }
        for channel in redis.list(&["PUBSUB", "SHARDCHANNELS"]).await {
            redis.run(&["SPUBLISH", &channel, text]).await;
        }
    }
    redis.run(&["EVAL", r"redis.call('SPUBLISH', ARGV[1], '\255\0')", "0", ROSTER_CHANNEL]).await;
    redis.run(&["SET", "presence:{0}:room:spoilt", "a key of the wrong type"]).await;
    gateways[0].join("spoilt", "eve").await;

    audience.recovers(&Stopwatch::start("the rubbish")).await;
    let newcomer = gateway(&redis.url()).await;
    assert_eq!(newcomer.api().viewers("doc").await["count"], 3);
    assert_eq!(newcomer.admin().get("/v1/admin/gateways").await.ok()["gateways"].as_array().unwrap().len(), 3);
    assert_eq!(newcomer.join("doc", "eve").await.view().users(), ["asha", "ben", "chen", "eve"]);
}

#[tokio::test]
async fn fields_from_a_newer_release_are_not_shown_to_clients() {
    let redis = Node::start("").await;
    let gateway = gateway(&redis.url()).await;
    let asha = gateway.join("doc", "asha").await;
    gateway.api().put("/v1/rooms/doc/viewers/bot", json!({"ttl": 3600})).await.no_content();
    let id = asha.first("joined").await["id"].as_str().unwrap().to_owned();

    // The bot's entry, as a newer release would write it at its next owner epoch.
    let mut entry = stored(&redis, &id).await;
    let epoch = entry["turn"].as_u64().unwrap() + 1;
    entry["turn"] = json!(epoch);
    entry["state"]["activity"] = json!("typing");
    add_new_fields(&mut entry);
    let line = format!("+\t{id}\t{epoch}\t0\t{}\tbot\t{entry}", entry["lease"].as_str().unwrap());
    let before: u64 = redis.call(&["HGET", ROSTER_KEY, "v"]).await;
    let after = (before + 1).to_string();
    redis.run(&["HSET", ROSTER_KEY, &id, &line, "v", &after]).await;
    let change = format!("{before}\t{after}\t\ta new part\x1e?\ta new kind of line\x1e{line}");
    redis.run(&["SPUBLISH", ROSTER_CHANNEL, &change]).await;

    asha.sees(&id, json!({"activity": "typing", "mood": null})).await;
    assert_eq!(gateway.api().get("/v1/rooms/doc/viewers/bot").await.ok()["activity"], "typing");

    let batch = json!({"mood": 1, "events": [{"name": "saved", "data": 7, "mood": 1}]});
    redis.run(&["SPUBLISH", MOTION_CHANNEL, &batch.to_string()]).await;
    assert_eq!(asha.first("event").await, json!({"t": "event", "name": "saved", "data": 7}));
}

#[tokio::test]
async fn fields_from_a_newer_release_survive_a_resume_and_a_change() {
    let redis = Node::start("").await;
    let [first, second] = gateways(&redis.url()).await;
    let asha = first.join("doc", "asha").await;
    second.api().counts("doc", 1).await;
    rewrite(&redis, &asha.id(), add_new_fields).await;

    let resumed = second.join_with("doc", json!({"token": token("asha"), "resume": asha.resume()})).await;
    assert_eq!(resumed.id(), asha.id());
    for page in ["first", "second"] {
        resumed.set(json!({"viewing": page}));
        keeps_new_fields(&redis, &asha.id(), page).await;
    }
}

#[tokio::test]
async fn fields_from_a_newer_release_survive_a_put() {
    let redis = Node::start("").await;
    let gateway = gateway(&redis.url()).await;
    gateway.api().put("/v1/rooms/doc/viewers/bot", json!({})).await.no_content();
    let id = redis.list(&["HKEYS", ROSTER_KEY]).await.into_iter().find(|field| field != "v").unwrap();
    rewrite(&redis, &id, add_new_fields).await;

    gateway.api().put("/v1/rooms/doc/viewers/bot", json!({"viewing": "page"})).await.no_content();
    keeps_new_fields(&redis, &id, "page").await;
}

#[tokio::test]
async fn someone_with_a_status_and_role_from_a_newer_release_is_seen_and_can_resume() {
    let redis = Node::start("").await;
    let [first, second] = gateways(&redis.url()).await;
    let asha = first.join("doc", "asha").await;
    eventually("the entry", async || redis.call(&["HEXISTS", ROSTER_KEY, &asha.id()]).await).await;
    rewrite(&redis, &asha.id(), |entry| {
        entry["role"] = json!("owner");
        entry["state"]["status"] = json!("busy");
    })
    .await;

    assert_eq!(second.api().get("/v1/rooms/doc/viewers/asha").await.ok()["status"], "idle");
    second.join("doc", "ben").await.sees(&asha.id(), json!({"status": "idle", "role": "viewer"})).await;
    let resumed = second.join_with("doc", json!({"token": token("asha"), "resume": asha.resume()})).await;
    assert_eq!(resumed.id(), asha.id());
}
