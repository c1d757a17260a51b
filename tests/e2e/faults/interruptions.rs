//! One gateway loses its connections to Redis for a moment.

use super::rig::*;
use crate::common::*;

#[tokio::test]
async fn a_gateway_is_back_about_as_soon_as_redis_is() {
    let redis = redis_in_use().await;
    let link = Link::to(redis.port()).await;
    let (steady, flaky) = (gateway_with(&redis.url(), &[]).await, gateway_with(&link.url(), &[LONG_LEASE]).await);
    let (asha, ben) = (steady.join("doc", "asha").await, flaky.join("doc", "ben").await);
    // The cut falls between two renewals, which are 6 s apart.
    sleep(ms(500)).await;

    link.refuse();
    sleep(ms(200)).await;
    link.mend();
    let end = Stopwatch::start("the mend");

    asha.reaches(&ben).await;
    ben.reaches(&asha).await;
    ben.until("the end of degraded", |view| !view.degraded).await;
    eventually_eq("REST's count", 2, async || flaky.api().get("/v1/rooms/doc/viewers").await.json["count"].take())
        .await;
    let absence = end.record("back");
    assert!(absence < ms(4000), "back after {absence:?}, as if it had waited for its next renewal");
    assert_eq!([asha.all("left"), ben.all("left")].concat(), [] as [Value; 0]);
}

fn clears_the_cursor_of(id: &str, event: &Value) -> bool {
    let cursor = if event["id"] == id { event.get("cursor") } else { event["c"].get(id) };
    cursor.is_some_and(Value::is_null)
}

#[tokio::test]
async fn what_was_cleared_during_an_outage_is_in_no_snapshot_and_resting_cursors_stay() {
    let redis = redis_in_use().await;
    let link = Link::to(redis.port()).await;
    let (steady, flaky) = (gateway_with(&redis.url(), &[]).await, gateway_with(&link.url(), &[]).await);
    let asha = steady.join("doc", "asha").await;
    let resting = steady.join_with("doc", json!({"token": token("dana"), "c": [7.5, 7.5]})).await;
    let ben = flaky.join("doc", "ben").await;
    ben.sees(&resting.id(), json!({"cursor": [7.5, 7.5]})).await;

    let old = json!({"data": "a draft", "cursor": [1.5, 1.5], "selection": "old"});
    let new = json!({"data": null, "cursor": null, "selection": "new"});
    let change_during_an_outage = async || {
        asha.set(old.clone());
        ben.sees(&asha.id(), old.clone()).await;
        link.refuse();
        ben.until("degraded", |view| view.degraded).await;
        asha.set(new.clone());
        resting.sees(&asha.id(), new.clone()).await;
    };

    change_during_an_outage().await;
    link.mend();
    ben.sees(&asha.id(), new.clone()).await;
    asha.reaches(&ben).await;
    assert!(
        !ben.view().events.iter().any(|event| clears_the_cursor_of(&resting.id(), event)),
        "a resting cursor vanished"
    );
    assert_eq!(ben.peer(&resting.id())["cursor"], json!([7.5, 7.5]));
    assert_eq!(ben.all("snapshot").len(), 1);

    // This time Chen joins after Redis is back, but before Asha's gateway has said what is current.
    change_during_an_outage().await;
    steady.signal(Signal::SIGSTOP);
    link.mend();
    ben.until("the end of degraded", |view| !view.degraded).await;
    let chen = flaky.join("doc", "chen").await;
    steady.signal(Signal::SIGCONT);

    let shown = &chen.first("snapshot").await["peers"][asha.id()];
    assert_eq!(shown["userId"], "asha");
    assert!(shown["data"].is_null() && shown["cursor"].is_null() && shown["selection"] != "old", "{shown}");
    for member in [&ben, &chen] {
        member.sees(&asha.id(), new.clone()).await;
        member.sees(&resting.id(), json!({"cursor": [7.5, 7.5]})).await;
    }
}

/// The copy holds the reader's latest renewal, so its lease shows no rollback.
#[tokio::test]
async fn a_failover_that_loses_less_than_a_renewal_gives_no_low_count() {
    let (mut primary, replica) = (redis_in_use().await, Node::start("").await);
    let name = Alias::to(primary.port()).await;
    let (reader, other) = (gateway_with(&name.url(), &[LONG_LEASE]).await, gateway_with(&primary.url(), &[]).await);
    let _asha = reader.join("doc", "asha").await;
    primary.run(&["CONFIG", "SET", "repl-diskless-sync-delay", "0"]).await;
    replica.run(&["REPLICAOF", "127.0.0.1", &primary.port().to_string()]).await;
    replica.until(&["INFO", "replication"], "master_link_status:up").await;
    replica.run(&["REPLICAOF", "NO", "ONE"]).await;

    let _ben = other.join("doc", "ben").await;
    name.repoint(replica.port());
    primary.kill();
    let backend = reader.api();
    eventually("the gateway to say that it is recovering", async || {
        let reply = backend.get("/v1/rooms/doc/viewers").await;
        assert!(reply.status == 503 || reply.json["count"] == 2, "{}", reply.text);
        reply.text.contains("recovering")
    })
    .await;
}

/// With only entries in their grace, a gateway hears the room's roster but not its motion.
#[tokio::test]
async fn what_a_resume_elsewhere_cleared_is_in_no_snapshot_after_a_repair() {
    let redis = redis_in_use().await;
    let link = Link::to(redis.port()).await;
    let (steady, flaky) = (gateway_with(&redis.url(), &[]).await, gateway_with(&link.url(), &[LONG_GRACE]).await);
    let asha = steady.join("doc", "asha").await;
    let ben = flaky.join_with("doc", json!({"token": token("ben"), "data": "a draft"})).await;
    for member in [&ben, &flaky.join("doc", "dana").await] {
        member.reset();
        asha.sees(&member.id(), json!({"status": "reconnecting"})).await;
    }
    let backend = flaky.api();
    let status = async || backend.get("/v1/rooms/doc/viewers").await.status;
    link.refuse();
    eventually_eq("the outage", 503, status).await;
    link.mend();
    eventually_eq("the repair", 200, status).await;

    let _resumed = steady.join_with("doc", json!({"token": token("ben"), "resume": ben.resume()})).await;
    asha.sees(&ben.id(), json!({"data": null})).await;
    let chen = flaky.join("doc", "chen").await;
    let shown = &chen.first("snapshot").await["peers"][ben.id()];
    assert!(shown["userId"] == "ben" && shown["data"].is_null(), "{shown}");
}
