//! Big rooms: slower ticks, samples and summaries.

use std::collections::BTreeSet;

use futures_util::future::join_all;

use crate::common::*;

on_both_stores!(
    the_tick_and_the_crowd_follow_the_size_with_hysteresis,
    a_sample_holds_those_in_view,
    presenters_and_the_followed_are_always_sampled,
    holders_keep_their_places_until_they_are_still,
    summary_watch_and_rest_agree,
    a_crowd_hides_joins_and_leaves_but_relays_events,
    a_clients_own_cursor_is_cleared_in_a_crowd_too,
);

/// A crowd from 6 entries, with samples of 2.
const SMALL: [(&str, &str); 4] = [
    ("PRESENCE_CROWD_ABOVE", "5"),
    ("PRESENCE_SAMPLE", "2"),
    ("PRESENCE_SAMPLE_HOLD", "2s"),
    ("PRESENCE_SAMPLE_AGE", "200ms"),
];

/// Members named `u0`, `u1` and so on, on both gateways, who do nothing.
async fn members(service: &Service, numbers: std::ops::Range<usize>) -> Vec<Client> {
    join_all(numbers.map(async |n| service.gateway(n).join("hall", &format!("u{n}")).await)).await
}

async fn crowd_of(service: &Service, size: usize) -> Vec<Client> {
    let crowd = members(service, 0..size).await;
    for member in &crowd {
        summarises(member, "count", json!(size)).await;
    }
    crowd
}

async fn summarises(client: &Client, field: &str, value: Value) {
    client
        .until(&format!("{field} {value}"), |view| view.summary.as_ref().is_some_and(|summary| summary[field] == value))
        .await;
}

/// Waits until the client has itself and exactly these others.
async fn samples(client: &Client, others: &[&Client]) {
    let ids: BTreeSet<_> = others.iter().map(|other| other.id()).chain([client.id()]).collect();
    client.until(&format!("the sample {ids:?}"), |view| view.peers.keys().eq(&ids)).await;
}

async fn the_tick_and_the_crowd_follow_the_size_with_hysteresis(store: Store) {
    let service = store.start(&[]).await;
    let observers = members(&service, 0..2).await;
    let mut rest = Vec::new();
    for (size, tick, snapshots) in [
        (50, 50, 1),
        (51, 100, 2),
        (200, 100, 2),
        (201, 200, 2),
        (161, 200, 2),
        (160, 100, 2),
        (41, 100, 2),
        (40, 50, 3),
    ] {
        rest.extend(members(&service, rest.len() + 2..size).await);
        for leaver in rest.drain(size - 2..) {
            leaver.close(1000);
            leaver.closed().await;
        }
        let crowd = tick > 50;
        for observer in &observers {
            match crowd {
                true => summarises(observer, "count", json!(size)).await,
                false => observer.until("everyone", |view| view.summary.is_none() && view.peers.len() == size).await,
            }
            observer.until(&format!("a tick of {tick} at {size}"), |view| view.tick == tick).await;
            assert_eq!(observer.all("snapshot").len(), snapshots, "at {size}");
        }
        let room = service.b.admin().get("/v1/admin/rooms/hall").await.ok();
        assert_eq!([&room["connections"], &room["tick"], &room["crowd"]], [&json!(size), &json!(tick), &json!(crowd)]);
        assert_eq!(service.a.metric("presence_crowds").await, f64::from(crowd));
    }
    assert!(pluck(&observers[0].all("pace").into(), "tick").windows(2).any(|ticks| ticks == [200, 100]));
}

async fn a_sample_holds_those_in_view(store: Store) {
    let service = store.start(&SMALL).await;
    let crowd = crowd_of(&service, 6).await;
    let [asha, near, _, far, _, writer] = &crowd[..] else { unreachable!() };
    samples(asha, &[]).await;

    near.set(json!({"c": [10.5, 10.5], "data": "near"}));
    far.set(json!({"c": [-5000.5, 10.5]}));
    samples(asha, &[near, far]).await;
    asha.sees(&near.id(), json!({"userId": "u1", "cursor": [10.5, 10.5], "data": "near"})).await;

    asha.set(json!({"viewport": [0, 0, 100, 100]}));
    samples(asha, &[near]).await;
    assert_eq!(pluck(&asha.all("hidden").into(), "id"), [far.id()]);
    near.set(json!({"c": [20.5, 20.5], "data": "moved"}));
    asha.sees(&near.id(), json!({"cursor": [20.5, 20.5], "data": "moved"})).await;
    asha.set(json!({"viewport": [-6000, 0, 2000, 100]}));
    samples(asha, &[far]).await;

    for field in ["selection", "data", "activity"] {
        writer.set(json!({field: "x"}));
        samples(asha, &[far, writer]).await;
        writer.set(json!({field: null}));
        samples(asha, &[far]).await;
    }

    asha.set(json!({"viewing": "page 1"}));
    writer.set(json!({"selection": [1, 2], "viewing": "page 1"}));
    samples(asha, &[far, writer]).await;
    far.set(json!({"viewing": "page 2"}));
    samples(asha, &[writer]).await;
    writer.close(1000);
    assert_eq!(asha.sees_leave(&writer.id()).await, "closed");
}

async fn presenters_and_the_followed_are_always_sampled(store: Store) {
    let service = store.start(&SMALL).await;
    let crowd = crowd_of(&service, 6).await;
    let [asha, one, two, followed, ..] = &crowd[..] else { unreachable!() };
    asha.set(json!({"viewport": [0, 0, 100, 100], "viewing": "page 1"}));
    one.set(json!({"c": [1, 1]}));
    two.set(json!({"c": [2, 2]}));
    samples(asha, &[one, two]).await;

    let token = token_with("host", json!({"rooms": {"hall": "presenter"}}));
    let host = service.b.join_with("hall", json!({"token": token, "viewing": "page 2", "c": [900.5, 900.5]})).await;
    asha.set(json!({"following": followed.id()}));
    followed.set(json!({"viewport": [500.5, 500.5, 10.5, 10.5]}));
    host.set(json!({"spotlight": true}));
    samples(asha, &[one, two, &host, followed]).await;
    asha.sees(&followed.id(), json!({"viewport": [500.5, 500.5, 10.5, 10.5]})).await;
    asha.sees(&host.id(), json!({"spotlight": true, "cursor": [900.5, 900.5]})).await;

    asha.set(json!({"following": null}));
    samples(asha, &[one, two, &host]).await;
}

async fn holders_keep_their_places_until_they_are_still(store: Store) {
    let service = store.start(&SMALL).await;
    let crowd = crowd_of(&service, 6).await;
    let [asha, one, two, three, ..] = &crowd[..] else { unreachable!() };
    let keep_moving = async |movers: &[&Client], rounds| {
        for n in 0..rounds {
            movers.iter().for_each(|mover| mover.set(json!({"c": [n, fastrand::u32(..)]})));
            sleep(ms(50)).await;
        }
    };
    keep_moving(&[one, two], 1).await;
    samples(asha, &[one, two]).await;
    keep_moving(&[one, two, three], 50).await;
    summarises(asha, "cursorsMore", json!(1)).await;
    assert_eq!((asha.all("shown").len(), asha.all("hidden").len()), (2, 0));

    let last_move = Instant::now();
    keep_moving(&[two], 1).await;
    let movers = [one, three];
    tokio::select! {
        () = samples(asha, &movers) => assert!(last_move.elapsed() >= ms(1900), "{:?}", last_move.elapsed()),
        () = keep_moving(&movers, u32::MAX) => unreachable!(),
    }

    // A newcomer's places are free, and go to those who moved last.
    samples(&service.a.join("hall", "late").await, &movers).await;
}

#[tokio::test]
async fn a_sample_is_twenty_however_many_move() {
    let service = Store::Redis.start(&[]).await;
    let crowd = crowd_of(&service, 60).await;
    for (n, member) in crowd.iter().enumerate() {
        member.set(json!({"c": [n, n]}));
    }
    for member in &crowd {
        member.until("a full sample", |view| view.peers.len() == 21).await;
        summarises(member, "cursorsMore", json!(39)).await;
    }
    let late = service.b.join("hall", "late").await;
    assert!(late.first("snapshot").await["peers"].as_object().unwrap().len() <= 21);
    assert_eq!(late.first("snapshot").await["tick"], 100);
}

async fn summary_watch_and_rest_agree(store: Store) {
    let service = store.start(&SMALL).await;
    let crowd = crowd_of(&service, 11).await;
    let second_tab = service.b.join("hall", "u0").await;
    second_tab.set(json!({"status": "away"}));
    for member in &crowd[7..] {
        member.set(json!({"viewing": "page 1", "activity": "typing"}));
    }
    crowd[3].set(json!({"viewing": "page 2", "status": "idle"}));
    let api = service.a.api();
    api.put("/v1/rooms/hall/viewers/bot", json!({"viewing": "page 2", "ttl": 600})).await.no_content();

    let watcher = service.b.watch_with(json!({"token": token("outsider"), "rooms": ["hall"], "limit": 8})).await;
    let group = |viewing, activity: Value, count| json!([viewing, activity, count]);
    let expected = [group("page 1", json!("typing"), 4), group("page 2", Value::Null, 2)];
    for member in &crowd[..2] {
        member
            .until("the groups", |view| {
                let groups = view.summary.as_ref().unwrap()["groups"].as_array().unwrap();
                let named = groups.iter().filter(|group| !group["viewing"].is_null());
                named.map(|group| json!([group["viewing"], group["activity"], group["count"]])).eq(expected.clone())
            })
            .await;
    }
    eventually_eq("the second tab", "idle", async || api.get("/v1/rooms/hall/viewers/u3").await.ok()["status"].clone())
        .await;

    let rest = api.get("/v1/rooms/hall/viewers?limit=8").await.ok();
    assert_eq!([&rest["count"], &rest["more"]], [12, 4]);
    assert_eq!(pluck(&rest["viewers"], "activity")[..4], ["typing"; 4]);
    watcher.until("the same viewers", |view| view.room("hall")["viewers"] == rest["viewers"]).await;
    assert_eq!(watcher.counts("hall", 12).await["more"], 4);
    for member in &crowd[..2] {
        summarises(member, "top", rest["viewers"].clone()).await;
        summarises(member, "count", json!(12)).await;
        summarises(member, "more", json!(4)).await;
        member.say("roster", json!({}));
        assert_eq!(member.first("roster").await["viewers"], api.viewers("hall").await["viewers"]);
    }
}

#[tokio::test]
async fn a_summary_has_the_fifty_largest_groups() {
    let service = Store::Memory.start(&[]).await;
    let crowd = crowd_of(&service, 60).await;
    for (n, member) in crowd.iter().enumerate() {
        member.set(json!({"viewing": format!("page {}", n.min(56))}));
    }
    let groups = |view: &View| view.summary.as_ref().unwrap()["groups"].clone();
    crowd[0]
        .until("the largest group first", |view| {
            groups(view)[0]["viewing"] == "page 56" && groups(view)[0]["count"] == 4
        })
        .await;
    crowd[0].until("fifty groups", |view| groups(view).as_array().unwrap().len() == 50).await;
}

async fn a_crowd_hides_joins_and_leaves_but_relays_events(store: Store) {
    let service = store.start(&SMALL).await;
    let crowd = crowd_of(&service, 6).await;
    let asha = &crowd[0];
    let earlier = asha.view().events.len();

    let viewer = json!({"token": token_with("ben", json!({"rooms": {"hall": "viewer"}})), "viewing": "page 1"});
    let ben = service.b.join_with("hall", viewer).await;
    assert_eq!(ben.view().users(), ["ben"]);
    assert_eq!(ben.first("snapshot").await["summary"]["count"], 7);
    summarises(asha, "count", json!(7)).await;
    ben.close(1000);
    summarises(asha, "count", json!(6)).await;
    assert!(asha.view().events[earlier..].iter().all(|event| event["t"] == "summary" || event["t"] == "ping"));

    crowd[1].say("event", json!({"name": "applause", "data": 1}));
    assert_eq!(asha.first("event").await["userId"], "u1");
    asha.reaches(asha).await;
    assert!(crowd[1].all("event").is_empty());
}

async fn a_clients_own_cursor_is_cleared_in_a_crowd_too(store: Store) {
    let service = store.start(&SMALL).await;
    let _crowd = crowd_of(&service, 6).await;
    let asha = service.a.join_with("hall", json!({"token": token("asha"), "c": [1, 2]})).await;
    asha.set(json!({"status": "idle"}));
    asha.sees(&asha.id(), json!({"status": "idle", "cursor": null})).await;
}
