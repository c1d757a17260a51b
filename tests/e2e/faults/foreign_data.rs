//! Redis holds or publishes what this release did not write: rubbish, or the fields of a newer release.

use super::rig::*;
use crate::support::*;

const ROSTER_KEY: &str = "presence:{0}:room:doc";
const ROSTER_CHANNEL: &str = "presence:{0}:0:roster:doc";
const MOTION_CHANNEL: &str = "presence:{0}:0:motion:doc";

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
async fn fields_from_a_newer_release_are_passed_over() {
    let redis = Node::start("").await;
    let gateway = gateway(&redis.url()).await;
    let asha = gateway.join("doc", "asha").await;
    gateway.api().put("/v1/rooms/doc/viewers/bot", json!({"ttl": 3600})).await.no_content();
    let id = asha.first("joined").await["id"].as_str().unwrap().to_owned();

    // The bot's entry, as a newer release would write it at its next turn.
    let line: String = redis.call(&["HGET", ROSTER_KEY, &id]).await;
    let mut entry: Value = serde_json::from_str(line.rsplit('\t').next().unwrap()).unwrap();
    let turn = entry["turn"].as_u64().unwrap() + 1;
    (entry["turn"], entry["state"]["activity"]) = (json!(turn), json!("typing"));
    (entry["mood"], entry["state"]["mood"], entry["profile"]["mood"]) = (json!([1]), json!({}), json!("new"));
    let line = format!("+\t{id}\t{turn}\t0\t{}\tbot\t{entry}", entry["lease"].as_str().unwrap());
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
