//! Guests, signed-in users and backends each have their own budget for a room's events.

use crate::common::*;

on_both_stores!(
    guests_who_use_up_their_budget_leave_the_others_theirs,
    users_who_use_up_their_budget_leave_the_others_theirs,
    a_backend_that_uses_up_its_budget_leaves_the_others_theirs,
);

/// A budget holds one large event, and is not renewed for a second.
const TIGHT: [(&str, &str); 5] = [
    ("PRESENCE_MAX_TICK_EVENT_BYTES", "4096"),
    ("PRESENCE_TICK", "1s"),
    ("PRESENCE_CROWD_TICK", "1s"),
    ("PRESENCE_HUGE_TICK", "1s"),
    ("PRESENCE_PUBLIC_ROOMS", "doc=editor"),
];

const EVENTS: &str = "/v1/rooms/doc/events";

fn large(name: &str) -> Value {
    json!({"name": name, "data": "x".repeat(3000)})
}

/// A guest, a user and someone who listens, all on one gateway.
async fn gather(gateway: &Gateway) -> (Client, Client, Client) {
    let guest = gateway.join_with("doc", json!({"guest": "a-random-string"}));
    tokio::join!(guest, gateway.join("doc", "asha"), gateway.join("doc", "ben"))
}

async fn use_up_the_budget(member: &Client) {
    (0..10).for_each(|_| member.say("event", large("noise")));
    assert_eq!(member.first("error").await["code"], "rate_limited");
}

async fn hears(listener: &Client, name: &str) {
    listener.until(name, |view| view.all("event").iter().any(|event| event["name"] == name)).await;
}

async fn is_relayed(sender: &Client, listener: &Client) {
    let name = format!("from {}", sender.id());
    sender.say("event", large(&name));
    sender.reaches(listener).await;
    assert_eq!(sender.all("error"), [] as [Value; 0]);
    hears(listener, &name).await;
}

async fn is_announced(gateway: &Gateway, listener: &Client) {
    gateway.api().post(EVENTS, large("from the backend")).await.no_content();
    hears(listener, "from the backend").await;
}

async fn guests_who_use_up_their_budget_leave_the_others_theirs(store: Store) {
    let service = store.start(&TIGHT).await;
    let (guest, user, listener) = gather(&service.a).await;
    use_up_the_budget(&guest).await;
    tokio::join!(is_relayed(&user, &listener), is_announced(&service.a, &listener));
}

async fn users_who_use_up_their_budget_leave_the_others_theirs(store: Store) {
    let service = store.start(&TIGHT).await;
    let (guest, user, listener) = gather(&service.a).await;
    use_up_the_budget(&user).await;
    tokio::join!(is_relayed(&guest, &listener), is_announced(&service.a, &listener));
}

async fn a_backend_that_uses_up_its_budget_leaves_the_others_theirs(store: Store) {
    let service = store.start(&TIGHT).await;
    let (guest, user, listener) = gather(&service.a).await;
    let backend = service.a.api();
    eventually_eq("a refusal", 429, async || backend.post(EVENTS, large("noise")).await.status).await;
    tokio::join!(is_relayed(&guest, &listener), is_relayed(&user, &listener));
}
