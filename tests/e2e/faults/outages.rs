//! A single Redis fails in a way that all gateways share. Nobody may be seen to leave.

use super::rig::*;
use crate::common::*;

async fn one_room(url: &str) -> ([Gateway; 2], Audience) {
    let gateways = gateways(url).await;
    let audience = Audience::gather(&gateways, "doc").await;
    (gateways, audience)
}

#[tokio::test]
async fn redis_killed_and_restarted_empty() {
    let mut redis = Node::start("").await;
    let (_gateways, audience) = one_room(&redis.url()).await;

    redis.kill();
    let fault = Stopwatch::start("the kill");
    audience.is_degraded(&fault).await;
    audience.chen.set(json!({"activity": "typing"}));
    fault.until(Duration::from_secs(5)).await;

    redis.restart().await;
    audience.recovers(&Stopwatch::start("the restart")).await;
    assert_eq!(audience.ben.peer(&audience.chen.id())["activity"], "typing");
}

#[tokio::test]
async fn those_who_come_and_go_during_an_outage_are_seen_to_once_it_ends() {
    let mut redis = Node::start("").await;
    let (gateways, mut audience) = one_room(&redis.url()).await;
    audience.stop_polling().await;

    redis.kill();
    audience.is_degraded(&Stopwatch::start("the kill")).await;
    audience.chen.close(1000);
    assert_eq!(audience.asha.sees_leave(&audience.chen.id()).await, "closed");
    let eve = gateways[0].join("doc", "eve").await;
    eve.until("degraded", |view| view.degraded).await;
    audience.asha.sees(&eve.id(), json!({})).await;

    redis.restart().await;
    let end = Stopwatch::start("the restart");
    for member in [&audience.asha, &audience.ben, &eve] {
        member.until("the new roster", |view| view.users() == ["asha", "ben", "eve"]).await;
    }
    end.record("rosters agree");
    assert_eq!((audience.ben.all("left").len(), audience.asha.all("left").len()), (1, 1));
}

#[tokio::test]
async fn redis_flushed() {
    let redis = Node::start("").await;
    let (_gateways, audience) = one_room(&redis.url()).await;

    redis.run(&["FLUSHALL"]).await;
    redis.run(&["SCRIPT", "FLUSH"]).await;
    audience.recovers(&Stopwatch::start("the flush")).await;
}

#[tokio::test]
async fn redis_frozen_for_longer_than_a_lease() {
    let redis = Node::start("").await;
    let (_gateways, audience) = one_room(&redis.url()).await;

    redis.signal(Signal::SIGSTOP);
    let fault = Stopwatch::start("the freeze");
    audience.is_degraded(&fault).await;
    fault.until(Duration::from_secs(15)).await;

    redis.signal(Signal::SIGCONT);
    audience.recovers(&Stopwatch::start("the thaw")).await;
}

#[tokio::test]
async fn a_resume_waits_for_a_slow_redis() {
    let redis = Redis::start().await;
    let settings = [("PRESENCE_LEASE", "12s"), ("PRESENCE_REDIS_TIMEOUT", "10s")];
    let (a, b) = tokio::join!(Gateway::on(&redis, &settings), Gateway::on(&redis, &settings));
    let asha = a.join("doc", "asha").await;

    // Longer than an ordinary join waits for the roster.
    redis.call::<()>(&["CLIENT", "PAUSE", "1300"]).await;
    let resumed = b.join_with("doc", json!({"token": token("asha"), "resume": asha.resume()})).await;
    assert_eq!(resumed.id(), asha.id());
}

#[tokio::test]
async fn redis_out_of_memory() {
    let redis = Node::start("--maxmemory-policy noeviction").await;
    let (_gateways, audience) = one_room(&redis.url()).await;

    redis.run(&["CONFIG", "SET", "maxmemory", "1"]).await;
    let fault = Stopwatch::start("memory ran out");
    audience.is_degraded(&fault).await;
    fault.until(Duration::from_secs(15)).await;

    redis.run(&["CONFIG", "SET", "maxmemory", "0"]).await;
    audience.recovers(&Stopwatch::start("memory was freed")).await;
}

#[tokio::test]
async fn redis_not_up_yet_when_the_gateways_start() {
    let mut redis = Node::stopped("");
    let gateways = [listening(&redis.url(), &[]).await, listening(&redis.url(), &[]).await];
    let (asha, ben) = (gateways[0].join("doc", "asha").await, gateways[1].join("doc", "ben").await);
    for (gateway, member) in gateways.iter().zip([&asha, &ben]) {
        member.until("degraded", |view| view.degraded).await;
        assert_eq!(gateway.anonymous().get("/healthz").await.status, 200);
        assert_eq!(gateway.anonymous().get("/readyz").await.status, 503);
        gateway.api().get("/v1/rooms/doc/viewers").await.problem(503);
        assert_eq!(gateway.metric("presence_redis_up").await, 0.0);
    }

    redis.restart().await;
    let end = Stopwatch::start("Redis started");
    for member in [&asha, &ben] {
        member.until("each other", |view| !view.degraded && view.users() == ["asha", "ben"]).await;
    }
    end.record("updates cross");
    for gateway in &gateways {
        gateway.ready().await;
        assert_eq!(gateway.metric("presence_redis_up").await, 1.0);
    }
    end.record("ready");
    eventually_eq("REST's count", 2, async || {
        gateways[0].api().get("/v1/rooms/doc/viewers").await.json["count"].take()
    })
    .await;
    end.record("REST answers");
}

#[tokio::test]
async fn the_link_to_redis_silently_stops_forwarding() {
    let redis = Node::start("").await;
    let link = Link::to(redis.port()).await;
    let (_gateways, audience) = one_room(&link.url()).await;

    link.cut();
    let fault = Stopwatch::start("the cut");
    audience.is_degraded(&fault).await;
    fault.until(Duration::from_secs(15)).await;

    link.mend();
    audience.recovers(&Stopwatch::start("the mend")).await;
}

#[tokio::test]
async fn a_subscriber_is_dropped_for_lagging() {
    let redis = Node::start("--client-output-buffer-limit pubsub 256kb 0 0").await;
    let (gateways, audience) = one_room(&redis.url()).await;

    gateways[1].signal(Signal::SIGSTOP);
    for channel in redis.list(&["PUBSUB", "SHARDCHANNELS", "*:doc"]).await {
        redis.run(&["SPUBLISH", &channel, &" ".repeat(512 * 1024)]).await;
    }
    let clients: String = redis.call(&["CLIENT", "LIST", "TYPE", "pubsub"]).await;
    assert!(clients.lines().count() < 2, "Redis still has both subscribers: {clients}");
    audience.chen.set(json!({"activity": "typing"}));
    audience.asha.sees(&audience.chen.id(), json!({"activity": "typing"})).await;
    gateways[1].signal(Signal::SIGCONT);

    audience.recovers(&Stopwatch::start("the drop")).await;
    assert_eq!(audience.ben.peer(&audience.chen.id())["activity"], "typing");
}
