//! A gateway's clock is wrong. Redis's is the only one that counts.

use super::rig::*;
use crate::common::*;

const SLOW: i32 = -3;
const FAST: i32 = 30;

const KICK: &str = "/v1/admin/users/ben/connections";

fn issued_at(iat: u64) -> Value {
    json!({"token": token_with("ben", json!({"iat": iat}))})
}

/// Ben has a socket in a room and a watch socket on `holder`, and is kicked through `kicker`. Gives his token.
async fn kick(kicker: &Gateway, holder: &Gateway, query: &str) -> Value {
    let old = issued_at(now() - 1);
    let member = holder.join_with("doc", old.clone()).await;
    let watcher = holder.watch_with(json!({"token": old["token"], "rooms": ["doc"]})).await;
    watcher.first("viewers").await;

    kicker.admin().delete(&format!("{KICK}{query}")).await.no_content();
    assert_eq!(member.closed().await, 4403);
    assert_eq!(watcher.closed().await, 4403);
    old
}

/// Ben gets in on both gateways, and stays.
async fn returns(gateways: [&Gateway; 2], join: &Value) {
    let first = gateways[0].join_with("doc", join.clone()).await;
    let second = gateways[1].join_with("doc", join.clone()).await;
    first.reaches(&second).await;
    second.reaches(&first).await;
}

async fn a_kick_ends_what_came_before_it_and_nothing_after(kickers_skew: i32, holders_skew: i32) {
    let redis = redis_in_use().await;
    let kicker = &skewed_gateway(&redis.url(), kickers_skew).await;
    let holder = &skewed_gateway(&redis.url(), holders_skew).await;

    let token = kick(kicker, holder, "?revoke=0").await;
    returns([holder, kicker], &token).await;

    let revoked = kick(kicker, holder, "").await;
    for gateway in [holder, kicker] {
        assert_eq!(gateway.turns_away("doc", revoked.clone()).await, 4401);
    }
    // An `iat` is in whole seconds.
    sleep(ms(1200)).await;
    returns([holder, kicker], &issued_at(now())).await;
}

#[tokio::test]
async fn a_kick_goes_through_a_slow_gateway() {
    a_kick_ends_what_came_before_it_and_nothing_after(SLOW, 0).await;
}

#[tokio::test]
async fn a_kick_goes_through_a_fast_gateway() {
    a_kick_ends_what_came_before_it_and_nothing_after(FAST, 0).await;
}

#[tokio::test]
async fn a_kick_reaches_a_slow_gateway() {
    a_kick_ends_what_came_before_it_and_nothing_after(0, SLOW).await;
}

#[tokio::test]
async fn a_kick_reaches_a_fast_gateway() {
    a_kick_ends_what_came_before_it_and_nothing_after(0, FAST).await;
}

#[tokio::test]
async fn since_follows_the_clock_of_redis() {
    let redis = redis_in_use().await;
    for skew in [SLOW, FAST] {
        let (gateway, room) = (skewed_gateway(&redis.url(), skew).await, format!("doc{skew}"));
        let before = true_time();
        let _asha = gateway.join(&room, "asha").await;
        gateway.api().put(&format!("/v1/rooms/{room}/viewers/bot"), json!({})).await.no_content();
        let meanwhile = before - 1.0..true_time() + 1.0;

        for since in pluck(&gateway.api().counts(&room, 2).await["viewers"], "since") {
            assert!(meanwhile.contains(&time_of(&since)), "{since} is {:+.1} s off", time_of(&since) - before);
        }
    }
}

/// `skew` is more than the 5 s that tokens are allowed.
async fn a_token_expires_by_the_clock_of_redis(skew: i32) {
    let redis = redis_in_use().await;
    let gateway = skewed_gateway(&redis.url(), skew).await;
    let expiring_at = |exp: u64| json!({"token": token_with("ben", json!({"exp": exp}))});
    assert_eq!(gateway.turns_away("doc", expiring_at(now() - 10)).await, 4401);

    let exp = now() + 2;
    let ben = gateway.join_with("doc", expiring_at(exp)).await;
    assert_eq!(ben.closed().await, 4401);
    assert!((exp - 1..exp + 20).contains(&now()), "closed at {}, with an exp of {exp}", now());
}

#[tokio::test]
async fn a_token_lasts_no_longer_on_a_slow_gateway() {
    a_token_expires_by_the_clock_of_redis(-FAST).await;
}

#[tokio::test]
async fn a_token_lasts_as_long_on_a_fast_gateway() {
    a_token_expires_by_the_clock_of_redis(FAST).await;
}

#[tokio::test]
async fn the_latest_resume_wins_between_a_slow_and_a_fast_gateway() {
    let redis = redis_in_use().await;
    let link = Link::to(redis.port()).await;
    let (slow, fast) = (&skewed_gateway(&link.url(), SLOW).await, &skewed_gateway(&link.url(), FAST).await);
    let others = [slow.join("doc", "asha").await, fast.join("doc", "chen").await];
    let mut ben = slow.join("doc", "ben").await;
    let (id, resume) = (ben.id(), json!({"token": token("ben"), "resume": ben.resume()}));

    for gateway in [fast, slow, fast, slow] {
        let resumed = gateway.join_with("doc", resume.clone()).await;
        assert_eq!((&resumed.id(), ben.closed().await), (&id, 4409));
        ben = resumed;
        for other in &others {
            ben.reaches(other).await;
        }
    }

    // With Redis away, neither gateway hears of the other's resume, and only the time tells which was the later.
    link.refuse();
    for other in &others {
        other.until("degraded", |view| view.degraded).await;
    }
    let earlier = fast.join_with("doc", resume.clone()).await;
    sleep(ms(500)).await;
    let later = slow.join_with("doc", resume).await;
    assert_eq!([&earlier.id(), &later.id()], [&id; 2]);
    link.mend();

    eventually("one to give way", async || earlier.view().closed.or(later.view().closed).is_some()).await;
    assert_eq!((earlier.view().closed, later.view().closed), (Some(4409), None));
    for other in &others {
        later.reaches(other).await;
        assert_eq!(other.all("left"), [] as [Value; 0]);
    }
}

#[tokio::test]
async fn a_token_that_was_judged_before_redis_was_reached_is_judged_again() {
    let mut redis = Node::stopped("");
    let gateway = skewed_listening(&redis.url(), -200).await;
    let expired = gateway.join_with("doc", json!({"token": token_with("ben", json!({"exp": now() - 60}))})).await;
    let valid = gateway.join("doc", "asha").await;

    redis.restart().await;
    assert_eq!(expired.closed().await, 4401);
    valid.reaches(&valid).await;
}
