//! Constant churn for a long time. `scripts/soak` runs it.

use futures_util::future::join_all;

use super::rig::*;
use crate::common::*;

/// How many rooms are in use at any moment. None is used twice, nor is any user.
const ROOMS_AT_ONCE: usize = 30;

/// A room's whole life, with each way of coming and going.
async fn meeting(gateways: &[Gateway; 2], room: &str) {
    let [here, there] = if fastrand::bool() { [&gateways[0], &gateways[1]] } else { [&gateways[1], &gateways[0]] };
    let user = |name: &str| format!("{name}-{room}");
    let watcher = there.watch(&[room], &user("dana")).await;
    let (asha, ben) = (here.join(room, &user("asha")).await, there.join(room, &user("ben")).await);
    let (chen, eve) = (here.join(room, &user("chen")).await, there.join(room, &user("eve")).await);
    watcher.counts(room, 4).await;
    here.api().put(&format!("/v1/rooms/{room}/viewers/{}", user("bot")), json!({"ttl": 1})).await.no_content();

    for step in 0..10 {
        asha.set(json!({"c": [step, step], "data": {"step": step}}));
        ben.set(json!({"viewing": format!("page {step}")}));
        chen.say("event", json!({"name": "step", "data": step}));
        sleep(ms(fastrand::u64(100..500))).await;
    }

    asha.reset();
    let resumed = there.join_with(room, json!({"token": token(&user("asha")), "resume": asha.resume()})).await;
    assert_eq!(resumed.id(), asha.id());
    ben.close(1000);
    chen.reset();
    here.admin().delete(&format!("/v1/admin/users/{}/connections?revoke=1", user("eve"))).await.no_content();
    assert_eq!(eve.closed().await, 4403);
    resumed.until("the others to leave", |view| view.peers.len() == 1).await;
    resumed.close(1000);
    watcher.counts(room, 0).await;
}

#[tokio::test]
#[ignore = "takes 20 minutes: run scripts/soak"]
async fn memory_is_flat_and_redis_ends_clean() {
    let minutes: u32 = std::env::var("SOAK_MINUTES").map_or(20, |minutes| minutes.parse().unwrap());
    let length = Duration::from_secs(60) * minutes;
    let redis = Node::start("").await;
    let url = redis.url();
    let settings = [("PRESENCE_REDIS_URL", url.as_str())];
    let gateways: [_; 2] = tokio::join!(Gateway::start(&settings), Gateway::start(&settings)).into();

    let start = Instant::now();
    let churn = join_all((0..ROOMS_AT_ONCE).map(async |lane| {
        sleep(ms(400 * lane as u64)).await;
        let mut meetings = 0;
        while start.elapsed() < length {
            meeting(&gateways, &format!("soak-{lane}-{meetings}")).await;
            meetings += 1;
        }
        meetings
    }));
    let sampling = async {
        let mut samples = Vec::new();
        for _ in 0..40 {
            sleep(length / 40).await;
            let memory: u64 = gateways.iter().map(|gateway| memory_kib(gateway, "VmRSS")).sum();
            let keys: u64 = redis.call(&["DBSIZE"]).await;
            println!("{:>5} s: {memory} KiB in both gateways, {keys} keys in Redis", start.elapsed().as_secs());
            samples.push(memory);
        }
        samples
    };
    let (meetings, samples) = tokio::join!(churn, sampling);

    // The first quarter fills caches and the allocator's pools.
    let quarters: Vec<u64> = samples.chunks(10).map(|quarter| quarter.iter().sum::<u64>() / 10).collect();
    println!("{} rooms; mean KiB in each quarter: {quarters:?}", meetings.iter().sum::<u32>());

    assert_eq!(gateways[0].admin().get("/v1/admin/rooms").await.ok()["rooms"], json!([]));
    for gateway in &gateways {
        eventually_eq("no socket", 0.0, async || gateway.metric("presence_connections").await).await;
    }
    // Tombstones last a minute.
    sleep(Duration::from_secs(60)).await;
    let none: [String; 0] = [];
    eventually_eq("no key of a room", none.clone(), async || redis.list(&["KEYS", "*soak-*"]).await).await;
    assert_eq!(redis.list(&["PUBSUB", "SHARDCHANNELS", "*soak-*"]).await, none);
    for key in redis.list(&["KEYS", "*"]).await {
        let (ttl, bytes): (i64, u64) = (redis.call(&["TTL", &key]).await, redis.call(&["MEMORY", "USAGE", &key]).await);
        println!("left in Redis: {key}, {bytes} bytes, for {ttl} s");
        assert!(ttl >= 0, "{key} never expires");
        assert!(!["rooms", "users", "leases"].iter().any(|index| key.ends_with(index)), "{key} still lists somebody");
    }
    assert!(quarters[3] <= quarters[1] * 105 / 100, "memory grew by more than 5%");
}
