//! How many distinct rooms may be watched: on a gateway, by its guests together, and by one user.

use std::ops::Range;

use crate::common::*;

on_both_stores!(
    a_gateway_watches_only_so_many_rooms,
    guests_together_watch_only_so_many_rooms,
    guests_watch_at_most_half_of_a_gateways_rooms,
    one_user_watches_only_so_many_rooms,
    a_list_at_the_limit_can_be_replaced,
);

const GATEWAY_LIMIT: &str = "PRESENCE_MAX_WATCHED_ROOMS";
const GUEST_LIMIT: &str = "PRESENCE_MAX_GUEST_WATCHED_ROOMS";
const USER_LIMIT: &str = "PRESENCE_MAX_USER_WATCHED_ROOMS";
const PUBLIC: (&str, &str) = ("PRESENCE_PUBLIC_ROOMS", "doc:*=watcher");

fn user(name: &str) -> Value {
    json!({"token": token(name)})
}

fn guest(n: usize) -> Value {
    json!({"guest": format!("a-random-string-{n}")})
}

fn docs(numbers: Range<usize>) -> Vec<String> {
    numbers.map(|n| format!("doc:{n}")).collect()
}

/// Waits until each of these rooms has its `viewers` or an `error`.
async fn is_answered(watcher: &Client, rooms: &[String]) {
    let answers = |view: &View| rooms.iter().all(|room| view.events.iter().any(|event| event["room"] == *room));
    watcher.until("an answer for each room", answers).await;
}

async fn watch(gateway: &Gateway, mut identity: Value, numbers: Range<usize>) -> Client {
    let rooms = docs(numbers);
    identity["rooms"] = json!(rooms);
    let watcher = gateway.watch_with(identity).await;
    is_answered(&watcher, &rooms).await;
    watcher
}

/// How many rooms were refused. Each refusal must name the room and this setting.
#[track_caller]
fn refusals(watcher: &Client, limit: &str) -> usize {
    let errors = watcher.all("error");
    for error in &errors {
        assert_eq!(error["code"], "too_large", "{error}");
        assert!(error["message"].as_str().unwrap().contains(limit), "{error}");
        assert_eq!(watcher.view().room(error["room"].as_str().expect("a room")), &Value::Null);
    }
    errors.len()
}

/// Fills a limit of five rooms with watchers who all count against it, checks `others`, and empties it again.
async fn holds_five_rooms(store: Store, limit: &str, identity: fn(usize) -> Value, others: &[Value]) {
    let service = store.start(&[PUBLIC, (limit, "5")]).await;
    let gateway = &service.a;

    let mut watchers = Vec::new();
    for n in 0..8 {
        watchers.push(watch(gateway, identity(n), 0..3).await);
        assert_eq!(refusals(&watchers[n], limit), 0, "the same three rooms cost more for watcher {n}");
    }
    let greedy = watch(gateway, identity(8), 0..9).await;
    assert_eq!(refusals(&greedy, limit), 4);

    // Its socket and its five rooms carry on.
    let granted: Vec<_> = greedy.view().rooms.keys().cloned().collect();
    for room in &granted {
        service.b.api().put(&format!("/v1/rooms/{room}/viewers/bot"), json!({})).await.no_content();
        greedy.counts(room, 1).await;
    }
    // The limit is on watching, not on joining.
    gateway.join("doc:full", "member").await.close(1000);
    for other in others {
        assert_eq!(refusals(&watch(gateway, other.clone(), 10..15).await, limit), 0);
    }

    // A room's place comes back with its last watcher, and no sooner.
    greedy.close(1000);
    eventually_eq("two places", 3, async || refusals(&watch(gateway, identity(9), 20..25).await, limit)).await;
    watchers.clear();
    eventually_eq("five places", 0, async || refusals(&watch(gateway, identity(9), 30..35).await, limit)).await;
}

async fn a_gateway_watches_only_so_many_rooms(store: Store) {
    holds_five_rooms(store, GATEWAY_LIMIT, |n| user(&format!("u{n}")), &[]).await;
}

async fn guests_together_watch_only_so_many_rooms(store: Store) {
    holds_five_rooms(store, GUEST_LIMIT, guest, &[user("asha")]).await;
}

async fn one_user_watches_only_so_many_rooms(store: Store) {
    holds_five_rooms(store, USER_LIMIT, |_| user("ben"), &[user("asha"), guest(0)]).await;
}

async fn a_list_at_the_limit_can_be_replaced(store: Store) {
    let service = store.start(&[(USER_LIMIT, "5")]).await;
    let watcher = watch(&service.a, user("asha"), 0..6).await;
    assert_eq!(refusals(&watcher, USER_LIMIT), 1);

    let scrolled = docs(10..15);
    watcher.say("watch", json!({"rooms": scrolled}));
    is_answered(&watcher, &scrolled).await;
    assert_eq!(refusals(&watcher, USER_LIMIT), 1);
}

#[tokio::test]
async fn a_room_that_is_refused_costs_redis_no_subscription() {
    let service = Store::Redis.start(&[PUBLIC, (GUEST_LIMIT, "50")]).await;
    let subscriptions =
        async || service.redis().call::<Vec<String>>(&["PUBSUB", "SHARDCHANNELS", "*doc:*"]).await.len();

    let mut guests = Vec::new();
    for n in 0..5 {
        guests.push(watch(&service.a, guest(n), n * 100..(n + 1) * 100).await);
        assert_eq!(subscriptions().await, 50);
    }
    guests.clear();
    eventually_eq("no subscriptions", 0, subscriptions).await;
}

async fn guests_watch_at_most_half_of_a_gateways_rooms(store: Store) {
    let service = store.start(&[PUBLIC, (GATEWAY_LIMIT, "10")]).await;
    let guests = watch(&service.a, guest(0), 0..10).await;
    assert_eq!(refusals(&guests, GUEST_LIMIT), 5);
    assert_eq!(refusals(&watch(&service.a, user("asha"), 10..15).await, GATEWAY_LIMIT), 0);
}
