//! `/v1/admin`: looking inside, kicking and revoking.

use crate::common::*;

on_both_stores!(
    rooms_are_listed_by_prefix_and_in_pages,
    a_room_shows_its_entries_and_their_gateways,
    a_kick_ends_every_socket_and_revokes_old_tokens,
    a_kick_with_a_pattern_spares_the_other_rooms,
    a_kick_with_no_revocation_allows_a_return_but_no_resume,
    a_revocation_ends_in_time,
);

const KICK: &str = "/v1/admin/users/ben/connections";

fn issued_at(iat: Option<u64>) -> Value {
    json!({"token": token_with("ben", json!({"iat": iat})), "rooms": ["doc"]})
}

async fn rooms_are_listed_by_prefix_and_in_pages(store: Store) {
    let service = store.start(&[]).await;
    let admin = service.b.admin();
    assert_eq!(admin.get("/v1/admin/rooms").await.ok(), json!({"rooms": []}));
    let _watcher = service.a.watch(&["doc:watched"], "cleo").await;
    let _tabs = [
        service.a.join("doc:1", "asha").await,
        service.b.join("doc:1", "asha").await,
        service.b.join("doc:1", "ben").await,
    ];
    for room in ["doc:2", "doc:😀", "doc;", "doc", "ticket:1"] {
        admin.put(&format!("/v1/rooms/{}/viewers/bot", encode(room)), json!({})).await.no_content();
    }
    let pages = admin.pages("/v1/admin/rooms?prefix=doc:&limit=2").await;
    assert_eq!(pages[0]["rooms"][0], json!({"room": "doc:1", "users": 2, "connections": 3}));
    assert_eq!(
        pages.iter().map(|page| pluck(&page["rooms"], "room")).collect::<Vec<_>>(),
        [&["doc:1", "doc:2"][..], &["doc:😀"]]
    );
    assert_eq!(pluck(&admin.get("/v1/admin/rooms?prefix=").await.ok()["rooms"], "room").len(), 6);
}

async fn a_room_shows_its_entries_and_their_gateways(store: Store) {
    let service = store.start(&[]).await;
    let admin = service.a.admin();
    let tabs =
        [service.a.join("doc", "asha").await, service.b.join("doc", "asha").await, service.b.join("doc", "ben").await];
    let pages = admin.pages("/v1/admin/rooms/doc?limit=2").await;
    assert_eq!(pages.len(), 2);
    let mut peers = serde_json::Map::new();
    for page in &pages {
        assert_eq!(json!([page["users"], page["connections"], page["tick"], page["crowd"]]), json!([2, 3, 50, false]));
        peers.extend(page["peers"].as_object().unwrap().clone());
        assert!(tabs.iter().all(|tab| !page.to_string().contains(&tab.resume())));
    }
    let owners = tabs.each_ref().map(|tab| {
        let mut entry = peers[&tab.id()].clone();
        let gateway = entry.as_object_mut().unwrap().remove("gateway").unwrap();
        assert_eq!(entry, tab.me());
        gateway
    });

    let mut expected = match store {
        Store::Memory => vec![json!([owners[0], 3, 1, env!("CARGO_PKG_VERSION")])],
        Store::Redis => {
            [(0, 1), (1, 2)].map(|(tab, sockets)| json!([owners[tab], sockets, 1, env!("CARGO_PKG_VERSION")])).into()
        }
    };
    expected.sort_by_key(Value::to_string);
    eventually_eq("the gateways", expected, async || {
        let list = admin.get("/v1/admin/gateways").await.ok();
        let facts =
            |gateway: &Value| json!([gateway["id"], gateway["connections"], gateway["rooms"], gateway["version"]]);
        let mut gateways: Vec<_> = list["gateways"].as_array().unwrap().iter().map(facts).collect();
        gateways.sort_by_key(Value::to_string);
        gateways
    })
    .await;

    let unknown = admin.get("/v1/admin/rooms/unknown").await.ok();
    assert_eq!(json!([unknown["users"], unknown["connections"], unknown["peers"]]), json!([0, 0, {}]));
}

async fn a_kick_ends_every_socket_and_revokes_old_tokens(store: Store) {
    let service = store.start(&[LONG_GRACE]).await;
    let asha = service.a.join("doc", "asha").await;
    let (old, admin) = (now(), service.a.admin());
    let sockets = [
        service.a.join("doc", "ben").await,
        service.b.join("doc", "ben").await,
        service.b.join("other", "ben").await,
        service.b.watch(&["doc"], "ben").await,
    ];
    let dropped = service.b.join("doc", "ben").await;
    dropped.reset();
    asha.sees(&dropped.id(), json!({"status": "reconnecting"})).await;
    admin.put("/v1/rooms/doc/viewers/ben", json!({"ttl": 600})).await.no_content();
    asha.until("every entry", |view| view.peers.len() == 5).await;

    admin.delete(KICK).await.no_content();
    let kicked = now();
    assert_eq!(service.b.api().get("/v1/users/ben/rooms").await.ok()["rooms"], json!([]));
    for socket in &sockets {
        assert_eq!(socket.closed().await, 4403);
    }
    asha.until("the room to empty", |view| view.users() == ["asha"]).await;
    assert_eq!(pluck(&asha.all("left").into(), "reason"), ["kicked"; 4]);

    for gateway in [&service.a, &service.b] {
        for iat in [None, Some(old)] {
            assert_eq!(gateway.turns_away("doc", issued_at(iat)).await, 4401);
            assert_eq!(gateway.watch_with(issued_at(iat)).await.closed().await, 4401);
        }
    }
    eventually("the next second", async || now() > kicked).await;
    let mut fresh = issued_at(Some(now()));
    fresh["resume"] = json!(dropped.resume());
    let back = service.b.join_with("doc", fresh).await;
    assert_ne!(back.id(), dropped.id());
    back.reaches(&asha).await;
    back.say("auth", issued_at(Some(old)));
    assert_eq!(back.closed().await, 4401);
}

async fn a_kick_with_a_pattern_spares_the_other_rooms(store: Store) {
    let service = store.start(&[]).await;
    let (doc, ticket) = (service.b.join("doc:1", "ben").await, service.b.join("ticket:1", "ben").await);
    let watcher = service.b.watch(&["doc:1", "ticket:1"], "ben").await;
    service.a.admin().delete(&format!("{KICK}?room=doc:*")).await.no_content();
    assert_eq!(doc.closed().await, 4403);
    assert_eq!(watcher.first("error").await["room"], "doc:1");
    assert_eq!(service.b.turns_away("doc:2", issued_at(None)).await, 4401);

    // A second revocation adds to the first.
    service.b.admin().delete(&format!("{KICK}?room=chat")).await.no_content();
    assert_eq!(service.b.turns_away("chat", issued_at(None)).await, 4401);
    assert_eq!(service.a.turns_away("doc:1", issued_at(None)).await, 4401);

    let _ashas = [service.a.join("doc:1", "asha").await, service.a.join("ticket:1", "asha").await];
    watcher.counts("ticket:1", 1).await;
    assert_eq!(watcher.view().room("doc:1")["count"], 0);
    ticket.reaches(&service.a.join("ticket:1", "ben").await).await;
}

async fn a_kick_with_no_revocation_allows_a_return_but_no_resume(store: Store) {
    let service = store.start(&[]).await;
    let (ben, watcher) = (service.b.join("doc", "ben").await, service.b.watch(&["doc"], "ben").await);
    service.a.admin().delete(&format!("{KICK}?revoke=0")).await.no_content();
    assert_eq!([ben.closed().await, watcher.closed().await], [4403; 2]);
    let back = service.b.join_with("doc", json!({"token": token("ben"), "resume": ben.resume()})).await;
    assert_ne!(back.id(), ben.id());
    back.reaches(&service.a.join("doc", "asha").await).await;
    service.a.admin().delete("/v1/admin/users/nobody/connections").await.no_content();
}

async fn a_revocation_ends_in_time(store: Store) {
    let service = store.start(&[]).await;
    let ben = service.b.join("doc", "ben").await;
    let kicked = Instant::now();
    service.a.admin().delete(&format!("{KICK}?revoke=2")).await.no_content();
    ben.closed().await;
    eventually("the old token to work again", async || {
        let client = Client::knock(service.b.address, "doc", issued_at(None)).await;
        client.until("a decision", |view| view.closed.is_some() || !view.id.is_empty()).await;
        !client.id().is_empty()
    })
    .await;
    assert!(kicked.elapsed() >= ms(1990));
}

#[tokio::test]
async fn a_guest_can_be_kicked() {
    let gateway = Gateway::start(&[("PRESENCE_PUBLIC_ROOMS", "doc=editor")]).await;
    let guest = gateway.join_with("doc", json!({"guest": "a-random-string"})).await;
    let user = encode(guest.me()["userId"].as_str().unwrap());
    gateway.admin().delete(&format!("/v1/admin/users/{user}/connections")).await.no_content();
    assert_eq!(guest.closed().await, 4403);
}

#[tokio::test]
async fn a_revocation_reaches_later_gateways_even_after_redis_was_emptied() {
    let redis = Redis::start().await;
    let first = Gateway::on(&redis, &[LEASE]).await;
    first.admin().delete(KICK).await.no_content();
    let second = Gateway::on(&redis, &[LEASE]).await;
    assert_eq!(second.turns_away("doc", issued_at(None)).await, 4401);

    first.kill();
    redis.call::<()>(&["FLUSHALL"]).await;
    let third = Gateway::on(&redis, &[LEASE]).await;
    assert_eq!(third.turns_away("doc", issued_at(None)).await, 4401);
}
