//! What gateways ask of Redis, and what they leave in it.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::sync::Arc;

use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

use crate::common::*;

/// A relay to Redis that records the traffic, and can hold back the replies.
struct Tap {
    url: String,
    sent: Record,
    received: Record,
    replying: watch::Sender<bool>,
}

type Record = Arc<Mutex<String>>;

impl Tap {
    async fn to(redis: SocketAddr) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("redis://{}", listener.local_addr().unwrap());
        let tap =
            Self { url, sent: Record::default(), received: Record::default(), replying: watch::Sender::new(true) };
        let (sent, received, replying) = (tap.sent.clone(), tap.received.clone(), tap.replying.subscribe());
        tokio::spawn(async move {
            while let Ok((gateway, _)) = listener.accept().await {
                let (from_gateway, to_gateway) = gateway.into_split();
                let (from_redis, to_redis) = TcpStream::connect(redis).await.unwrap().into_split();
                tokio::spawn(relay(from_gateway, to_redis, sent.clone(), watch::channel(true).1));
                tokio::spawn(relay(from_redis, to_gateway, received.clone(), replying.clone()));
            }
        });
        tap
    }

    async fn gateway(&self) -> Gateway {
        Gateway::start(&[LEASE, ("PRESENCE_REDIS_URL", &self.url)]).await
    }
}

async fn relay(mut from: OwnedReadHalf, mut to: OwnedWriteHalf, record: Record, mut open: watch::Receiver<bool>) {
    let mut buffer = vec![0; 1 << 20];
    while let Ok(length @ 1..) = from.read(&mut buffer).await {
        record.lock().push_str(&String::from_utf8_lossy(&buffer[..length]));
        if open.wait_for(|open| *open).await.is_err() || to.write_all(&buffer[..length]).await.is_err() {
            return;
        }
    }
}

async fn keys(redis: &Redis) -> BTreeSet<String> {
    redis.call::<Vec<String>>(&["KEYS", "*"]).await.into_iter().collect()
}

async fn channels(redis: &Redis) -> BTreeSet<String> {
    redis.call::<Vec<String>>(&["PUBSUB", "SHARDCHANNELS"]).await.into_iter().collect()
}

#[tokio::test]
async fn rooms_that_everyone_has_left_leave_nothing_behind() {
    let service = Store::Redis.start(&[("PRESENCE_TOMBSTONE", "5s"), ("PRESENCE_GRACE", "500ms")]).await;
    let (redis, admin) = (service.redis(), service.a.admin());
    let idle_channels = channels(redis).await;
    let visitors =
        join_all((0..100).map(async |n| service.gateway(n).join(&format!("used:{n}"), &format!("used-{n}")).await))
            .await;
    let watcher = service.b.watch(&["used:0", "used:never"], "asha").await;
    for n in 0..100 {
        admin.put(&format!("/v1/rooms/used:{}/viewers/used-bot", n + 50), json!({"ttl": 1})).await.no_content();
    }
    admin.delete("/v1/admin/users/used-0/connections?revoke=0").await.no_content();

    let lasting = "local found = {} for _, key in ipairs(redis.call('KEYS', '*')) do
        if redis.call('PTTL', key) == -1 then table.insert(found, key) end end return found";
    assert_eq!(redis.call::<Vec<String>>(&["EVAL", lasting, "0"]).await, [""; 0], "keys with no expiry");
    assert!(keys(redis).await.union(&channels(redis).await).all(|name| name.starts_with("presence:")));

    visitors[..50].iter().for_each(|visitor| visitor.close(1000));
    drop((visitors, watcher));
    eventually_eq("no rooms", json!([]), async || admin.get("/v1/admin/rooms").await.ok()["rooms"].clone()).await;
    eventually_eq("no subscriptions", idle_channels, async || channels(redis).await).await;
    eventually_eq("no keys", [""; 0], async || {
        keys(redis).await.into_iter().filter(|key| key.contains("used")).collect::<Vec<_>>()
    })
    .await;
    assert!(keys(redis).await.len() < 10);
    assert_eq!(redis.call::<Vec<String>>(&["EVAL", lasting, "0"]).await, [""; 0], "keys with no expiry");
    assert_eq!(service.a.metric("presence_rooms").await + service.b.metric("presence_rooms").await, 0.0);
}

#[tokio::test]
async fn a_socketless_viewer_hangs_on_a_key_that_lives_thirty_seconds() {
    let redis = Redis::start().await;
    let gateway = Gateway::on(&redis, &[LEASE]).await;
    gateway.api().put("/v1/rooms/doc/viewers/bot", json!({})).await.no_content();
    let mut lives = Vec::new();
    for key in keys(&redis).await {
        lives.push(redis.call::<i64>(&["TTL", &key]).await);
    }
    assert_eq!(lives.iter().filter(|seconds| (25..=30).contains(*seconds)).count(), 1, "{lives:?}");
}

#[tokio::test]
async fn motion_in_a_room_on_one_gateway_is_not_published() {
    let redis = Redis::start().await;
    let tap = Tap::to(redis.address).await;
    let gateway = tap.gateway().await;
    let (asha, ben) = (gateway.join("doc", "asha").await, gateway.join("doc", "ben").await);
    asha.set(json!({"c": [777.125, 1], "activity": "stored"}));
    ben.sees(&asha.id(), json!({"cursor": [777.125, 1]})).await;
    eventually("the activity to be written", async || tap.sent.lock().contains("stored")).await;
    assert!(!tap.sent.lock().contains("777.125"));
}

#[tokio::test]
async fn no_call_scans_the_keyspace() {
    let service = Store::Redis.start(&[]).await;
    let (admin, _asha) = (service.a.admin(), service.b.join("doc", "asha").await);
    let watcher = service.a.watch(&["doc"], "ben").await;
    admin.put("/v1/rooms/doc/viewers/bot", json!({"ttl": 1})).await.no_content();
    admin.post("/v1/viewers/query", json!({"rooms": ["doc"]})).await.ok();
    for path in [
        "rooms/doc/viewers",
        "users/asha/rooms",
        "admin/rooms",
        "admin/rooms?prefix=d",
        "admin/rooms/doc",
        "admin/gateways",
    ] {
        admin.get(&format!("/v1/{path}")).await.ok();
    }
    admin.delete("/v1/admin/users/asha/connections?room=d*").await.no_content();
    admin.counts("doc", 0).await;
    watcher.counts("doc", 0).await;

    // These statistics include the commands that scripts run.
    let used: String = service.redis().call(&["INFO", "commandstats"]).await;
    assert!(used.contains("cmdstat_evalsha:"));
    assert!(!used.contains("cmdstat_keys:") && !used.contains("cmdstat_scan:"), "{used}");
}

#[tokio::test]
async fn a_bulk_query_takes_one_round_trip() {
    let redis = Redis::start().await;
    let tap = Tap::to(redis.address).await;
    let (gateway, writer) = (tap.gateway().await, Gateway::on(&redis, &[LEASE]).await);
    let rooms: Vec<_> = (0..100).map(|n| format!("bulk:{n:03}")).collect();
    for room in &rooms {
        writer.api().put(&format!("/v1/rooms/{room}/viewers/ben"), json!({})).await.no_content();
    }
    // Loads whatever script the query uses.
    gateway.api().post("/v1/viewers/query", json!({"rooms": ["other"]})).await.ok();

    // With the replies held back, all that reaches Redis belongs to the first round trip.
    tap.replying.send_replace(false);
    let api = gateway.api();
    let (reply, first_trip) = tokio::join!(api.post("/v1/viewers/query", json!({"rooms": rooms})), async {
        eventually("every room to be asked for", async || rooms.iter().all(|room| tap.sent.lock().contains(room)))
            .await;
        tap.replying.send_replace(true);
        tap.sent.lock().len()
    });
    assert!(reply.ok()["rooms"].as_object().unwrap().values().all(|room| room["count"] == 1));
    assert!(!tap.sent.lock()[first_trip..].contains("bulk:"), "there was a second round trip");
}

#[tokio::test]
async fn motion_is_never_stored_and_never_reaches_a_gateway_that_only_watches() {
    let service = Store::Redis.start(&[]).await;
    let tap = Tap::to(service.redis().address).await;
    let watching = tap.gateway().await;
    let (asha, ben) = (service.a.join("doc", "asha").await, service.b.join("doc", "ben").await);
    let watcher = watching.watch(&["doc"], "cleo").await;

    let motion =
        json!({"cursor": [777.125, 1], "viewport": [777.125, 0, 1, 1], "selection": "777.125", "data": "777.125"});
    asha.set(motion.clone());
    asha.say("event", json!({"name": "777.125"}));
    ben.sees(&asha.id(), motion).await;
    ben.first("event").await;
    asha.set(json!({"activity": "stored-and-watched"}));
    watcher.until("the activity", |view| view.room("doc")["viewers"][0]["activity"] == "stored-and-watched").await;
    assert!(tap.received.lock().contains("stored-and-watched") && !tap.received.lock().contains("777.125"));

    service.redis().call::<()>(&["CONFIG", "SET", "rdbcompression", "no"]).await;
    let holding = "local count = 0 for _, key in ipairs(redis.call('KEYS', '*')) do
        if string.find(redis.call('DUMP', key), ARGV[1], 1, true) then count = count + 1 end end return count";
    assert!(service.redis().call::<u64>(&["EVAL", holding, "0", "stored-and-watched"]).await > 0);
    assert_eq!(service.redis().call::<u64>(&["EVAL", holding, "0", "777.125"]).await, 0);
}

#[tokio::test]
async fn paging_a_watched_list_changes_only_the_subscriptions_that_differ() {
    let redis = Redis::start().await;
    let tap = Tap::to(redis.address).await;
    let gateway = tap.gateway().await;
    let watcher = gateway.watch(&["row:old", "row:kept"], "asha").await;
    let earlier = tap.sent.lock().len();

    watcher.say("watch", json!({"rooms": ["row:kept", "row:new"]}));
    watcher.counts("row:new", 0).await;
    eventually("the old row to be dropped", async || {
        !channels(&redis).await.iter().any(|name| name.contains("row:old"))
    })
    .await;
    assert!(!tap.sent.lock()[earlier..].contains("row:kept"));
}

#[tokio::test]
async fn deployments_with_another_prefix_or_database_do_not_meet() {
    let redis = Redis::start().await;
    let other_database = format!("{}/1", redis.url());
    let settings = [
        [LEASE, ("PRESENCE_REDIS_PREFIX", "")],
        [LEASE, ("PRESENCE_REDIS_PREFIX", "staging")],
        [LEASE, ("PRESENCE_REDIS_URL", &other_database)],
    ];
    let gateways = join_all(settings.iter().map(|settings| Gateway::on(&redis, settings))).await;
    let members = join_all(gateways.iter().map(|gateway| gateway.join("doc", "asha"))).await;
    gateways[0].api().post("/v1/rooms/doc/events", json!({"name": "saved"})).await.no_content();
    members[0].first("event").await;
    gateways[0].admin().delete("/v1/admin/users/asha/connections").await.no_content();
    assert_eq!(members[0].closed().await, 4403);

    for (gateway, member) in gateways.iter().zip(&members).skip(1) {
        gateway.api().put("/v1/rooms/doc/viewers/bot", json!({})).await.no_content();
        member.first("joined").await;
        assert_eq!(member.view().users(), ["asha", "bot"]);
        assert!(member.all("event").is_empty());
        gateway.api().counts("doc", 2).await;
    }
}
