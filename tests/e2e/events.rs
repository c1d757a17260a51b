//! No sender's flood of events silences the others in the room.

use crate::common::*;

on_both_stores!(
    a_flood_costs_light_senders_no_event,
    a_backends_flood_costs_light_senders_no_event,
    a_flood_leaves_others_their_share_for_large_events,
);

const SETTINGS: [(&str, &str); 4] = [
    ("PRESENCE_TICK", "500ms"),
    ("PRESENCE_CROWD_TICK", "500ms"),
    ("PRESENCE_HUGE_TICK", "500ms"),
    ("PRESENCE_PUBLIC_ROOMS", "doc=editor"),
];

const EVENTS: &str = "/v1/rooms/doc/events";

/// Four of the largest use up the budget, and leave too little for one of these.
const SMALL: usize = 500;
const LARGEST: usize = 4000;

fn event(name: &str, bytes: usize) -> Value {
    json!({"name": name, "data": "x".repeat(bytes)})
}

/// A guest, two users and someone who listens, all on one gateway.
async fn gather(gateway: &Gateway) -> ([Client; 3], Client) {
    let guest = gateway.join_with("doc", json!({"guest": "a-random-string"})).await;
    ([guest, gateway.join("doc", "asha").await, gateway.join("doc", "ben").await], gateway.join("doc", "chen").await)
}

/// Keeps the budget used up, within the limit on messages.
async fn flood(member: &Client) -> ! {
    loop {
        member.say("event", event("noise", LARGEST));
        sleep(ms(20)).await;
    }
}

fn has_heard(view: &View, name: &str) -> bool {
    view.all("event").iter().any(|event| event["name"] == name)
}

async fn is_relayed(sender: &Client, listener: &Client) {
    let name = format!("from {}", sender.id());
    sender.say("event", event(&name, SMALL));
    listener.until(&name, |view| has_heard(view, &name)).await;
}

async fn a_flood_costs_light_senders_no_event(store: Store) {
    for flooder in 0..2 {
        let service = store.start(&SETTINGS).await;
        let (senders, listener) = gather(&service.a).await;
        (0..10).for_each(|_| senders[flooder].say("event", event("noise", LARGEST)));
        assert_eq!(senders[flooder].first("error").await["code"], "rate_limited");

        service.a.api().post(EVENTS, event("from the backend", SMALL)).await.no_content();
        tokio::join!(is_relayed(&senders[1 - flooder], &listener), is_relayed(&senders[2], &listener));
        listener.until("the backend's event", |view| has_heard(view, "from the backend")).await;
    }
}

async fn a_backends_flood_costs_light_senders_no_event(store: Store) {
    let service = store.start(&SETTINGS).await;
    let ([guest, user, _], listener) = gather(&service.a).await;
    let backend = service.a.api();
    eventually_eq("a refusal", 429, async || backend.post(EVENTS, event("noise", LARGEST)).await.status).await;
    tokio::join!(is_relayed(&guest, &listener), is_relayed(&user, &listener));
}

async fn a_flood_leaves_others_their_share_for_large_events(store: Store) {
    let service = store.start(&SETTINGS).await;
    let ([_, flooder, _], _listener) = gather(&service.a).await;
    let backend = service.a.api();
    let send_one_a_tick = async {
        flooder.first("error").await;
        let mut refusals = 0;
        for _ in 0..5 {
            refusals += usize::from(backend.post(EVENTS, event("news", LARGEST)).await.status != 204);
            sleep(ms(600)).await;
        }
        refusals
    };
    tokio::select! {
        refusals = send_one_a_tick => assert!(refusals <= 1, "only the first may find the budget gone, not {refusals}"),
        _ = flood(&flooder) => {}
    }
}
