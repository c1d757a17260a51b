//! Sentinel replaces the primary. Gateways follow it, and nobody is seen to leave.

use super::rig::*;
use crate::common::*;

#[tokio::test]
async fn the_primary_is_killed() {
    let mut sentinel = Sentinel::start().await;
    let gateways = gateways(&sentinel.url()).await;
    let audience = Audience::gather(&gateways, "doc").await;

    sentinel.primary.kill();
    let fault = Stopwatch::start("the kill");
    tokio::join!(audience.was_degraded(&fault), follows(&sentinel, &audience, &fault));
}

#[tokio::test]
async fn the_primary_is_frozen() {
    let sentinel = Sentinel::start().await;
    let gateways = gateways(&sentinel.url()).await;
    let audience = Audience::gather(&gateways, "doc").await;

    sentinel.primary.signal(Signal::SIGSTOP);
    let fault = Stopwatch::start("the freeze");
    tokio::join!(audience.was_degraded(&fault), follows(&sentinel, &audience, &fault));

    // It wakes up believing that it is the primary still.
    sentinel.primary.signal(Signal::SIGCONT);
    audience.updates_cross().await;
    audience.saw_no_flicker();
}

/// The old primary goes on taking writes until Sentinel demotes it, and they are then lost.
#[tokio::test]
async fn the_primary_is_failed_over_on_purpose() {
    let sentinel = Sentinel::start().await;
    let gateways = gateways(&sentinel.url()).await;
    let audience = Audience::gather(&gateways, "doc").await;

    sentinel.fail_over().await;
    sentinel.promoted().await;
    audience.chen.set(json!({"activity": "typing"}));

    // A gateway that starts now knows only the new primary, and must not take the others for dead.
    let newcomer = gateway(&sentinel.url()).await;
    let watcher = newcomer.watch(&["doc"], "eve").await;
    sentinel.primary.until(&["INFO", "replication"], "role:slave").await;
    audience.recovers(&Stopwatch::start("the old primary's demotion")).await;

    assert!(watcher.all("viewers").iter().all(|viewers| viewers["count"] == 3), "{:?}", watcher.all("viewers"));
    assert_eq!(newcomer.api().get("/v1/rooms/doc/viewers/chen").await.ok()["activity"], "typing");
}

async fn follows(sentinel: &Sentinel, audience: &Audience, fault: &Stopwatch) {
    sentinel.promoted().await;
    fault.record("promoted");
    audience.recovers(&Stopwatch::start("the promotion")).await;
}
