//! A gateway fails. Its people resume elsewhere unseen, or leave once when its lease ends.

use super::rig::*;
use crate::common::*;

/// Joins again as the same person, and checks that the connection id is kept.
async fn resume(gateway: &Gateway, member: &Client) -> Client {
    let token = token(member.me()["userId"].as_str().unwrap());
    let resumed = gateway.join_with("doc", json!({"token": token, "resume": member.resume()})).await;
    assert_eq!(resumed.id(), member.id());
    resumed
}

fn leavers(member: &Client) -> Vec<Value> {
    member.all("left").into_iter().map(|mut left| left["id"].take()).collect()
}

async fn count(gateway: &Gateway) -> Value {
    gateway.api().get("/v1/rooms/doc/viewers").await.json["count"].take()
}

async fn one_room(redis: &Node) -> ([Gateway; 2], Audience) {
    let gateways = gateways(&redis.url()).await;
    let mut audience = Audience::gather(&gateways, "doc").await;
    audience.stop_polling().await;
    (gateways, audience)
}

#[tokio::test]
async fn a_gateway_is_killed() {
    let redis = Node::start("").await;
    let ([first, second], Audience { asha, chen, ben, watchers, .. }) = &one_room(&redis).await;

    first.kill();
    let fault = Stopwatch::start("the kill");
    assert_eq!(asha.closed().await, 1006);
    let asha = resume(second, asha).await;

    assert_eq!(ben.sees_leave(&chen.id()).await, "expired");
    assert!(fault.record("left") > scaled(DEFAULT_LEASE) / 2);
    watchers[1].counts("doc", 2).await;
    assert_eq!(count(second).await, 2);

    asha.set(json!({"activity": "typing"}));
    ben.sees(&asha.id(), json!({"status": "active", "activity": "typing"})).await;
    assert_eq!(leavers(ben), [chen.id()]);
}

#[tokio::test]
async fn a_gateway_is_paused_for_two_leases() {
    let redis = Node::start("").await;
    let ([first, second], Audience { asha, chen, ben, watchers, .. }) = &one_room(&redis).await;

    first.signal(Signal::SIGSTOP);
    let fault = Stopwatch::start("the pause");
    let resumed = resume(second, asha).await;
    assert_eq!(ben.sees_leave(&chen.id()).await, "expired");
    fault.record("left");
    fault.until(DEFAULT_LEASE * 2).await;

    first.signal(Signal::SIGCONT);
    let end = Stopwatch::start("it ran again");
    assert_eq!(asha.closed().await, 4409);
    ben.sees(&chen.id(), json!({"status": "active"})).await;
    end.record("joined again");
    eventually_eq("REST's count", 3, async || count(first).await).await;
    end.record("REST answers");

    resumed.set(json!({"activity": "typing"}));
    chen.sees(&asha.id(), json!({"status": "active", "activity": "typing"})).await;
    assert_eq!(chen.view().closed, None);
    assert_eq!((leavers(ben), leavers(chen)), (vec![json!(chen.id())], vec![]));
    for watcher in watchers {
        watcher.counts("doc", 3).await;
    }
}

#[tokio::test]
async fn a_gateway_alone_is_cut_off_from_redis() {
    let redis = Node::start("").await;
    let link = Link::to(redis.port()).await;
    let urls = (link.url(), redis.url());
    let gateways: [_; 2] = tokio::join!(gateway(&urls.0), gateway(&urls.1)).into();
    let mut audience = Audience::gather(&gateways, "doc").await;
    audience.stop_polling().await;
    let Audience { asha, chen, ben, watchers, .. } = &audience;

    link.cut();
    let fault = Stopwatch::start("the cut");
    asha.until("degraded", |view| view.degraded).await;
    fault.record("degraded");
    gateways[0].api().get(&audience.path()).await.problem(503);
    for member in [asha, chen] {
        assert_eq!(ben.sees_leave(&member.id()).await, "expired");
    }
    fault.record("left");
    watchers[1].counts("doc", 1).await;
    assert_eq!(count(&gateways[1]).await, 1);

    link.mend();
    let end = Stopwatch::start("the mend");
    audience.updates_cross().await;
    end.record("joined again");
    audience.all_agree().await;
    end.record("REST answers");
    assert!(!asha.view().degraded);
    assert_eq!((leavers(ben).len(), leavers(asha).len()), (2, 0));
}

#[tokio::test]
async fn all_gateways_are_killed_and_one_starts_at_once() {
    let redis = Node::start("").await;
    let (old, audience) = one_room(&redis).await;

    old.iter().for_each(|gateway| gateway.kill());
    let fault = Stopwatch::start("the kill");
    let new = gateway(&redis.url()).await;
    let asha = resume(&new, &audience.asha).await;
    fault.record("resumed");

    asha.until("the others to leave", |view| view.users() == ["asha"]).await;
    fault.record("left");
    assert!(asha.all("left").iter().all(|left| left["reason"] == "expired"));
    assert_eq!(count(&new).await, 1);
}

#[tokio::test]
async fn all_gateways_are_killed_and_one_that_starts_a_lease_later_shows_no_ghost() {
    let redis = Node::start("").await;
    let (old, _audience) = one_room(&redis).await;

    old.iter().for_each(|gateway| gateway.kill());
    sleep(scaled(DEFAULT_LEASE)).await;
    let start = Stopwatch::start("the start");
    let new = gateway(&redis.url()).await;
    start.record("ready");

    assert_eq!(count(&new).await, 0);
    assert_eq!(new.join("doc", "eve").await.view().users(), ["eve"]);
    assert_eq!(new.admin().get("/v1/admin/gateways").await.ok()["gateways"].as_array().unwrap().len(), 1);
}
