//! The REST calls of a product's backend.

use crate::common::*;

on_both_stores!(
    one_person_in_three_tabs_is_one_viewer,
    filters_keep_connections_and_then_test_the_person,
    lists_put_activity_first_and_come_in_pages,
    a_bulk_query_answers_for_every_room,
    a_users_rooms_are_listed,
    a_socketless_viewer_is_seen_like_any_other,
    a_socketless_viewer_expires_unless_renewed,
    a_read_reflects_every_write_before_it,
    the_backend_sends_events,
);

/// Waits until the viewer has these values.
async fn becomes(api: &Rest, path: &str, fields: Value) {
    eventually_eq(path, fields.clone(), async || {
        let viewer = api.get(path).await.json;
        fields.as_object().unwrap().keys().map(|field| (field.clone(), viewer[field].clone())).collect::<Value>()
    })
    .await;
}

async fn one_person_in_three_tabs_is_one_viewer(store: Store) {
    let service = store.start(&[LONG_GRACE]).await;
    let (api, ben) = (service.a.api(), "/v1/rooms/doc/viewers/ben");
    let profile = json!({"name": "Ben", "avatar": "/ben.png", "color": "#0e7490", "info": {"team": "billing"}});
    let fields = json!({"token": token_with("ben", profile.clone()), "status": "away", "viewing": "one", "activity": "replying"});
    let first = service.a.join_with("doc", fields).await;
    let second = service.b.join_with("doc", json!({"token": token("ben"), "viewing": "two"})).await;
    let third = service.a.join_with("doc", json!({"token": token("ben"), "status": "idle", "viewing": "three"})).await;

    let best =
        json!({"id": second.id(), "status": "active", "viewing": "two", "activity": "replying", "connections": 3});
    becomes(&api, ben, best).await;
    becomes(&api, ben, profile).await;
    becomes(&api, ben, json!({"userId": "ben", "since": first.me()["since"]})).await;
    let viewer = api.get(ben).await.ok();
    assert_eq!(api.viewers("doc").await, json!({"room": "doc", "count": 1, "more": 0, "viewers": [viewer]}));

    second.reset();
    becomes(&api, ben, json!({"id": third.id(), "status": "idle", "viewing": "three"})).await;
    third.set(json!({"status": "away"}));
    becomes(&api, ben, json!({"id": third.id(), "status": "away"})).await;
    sleep(ms(5)).await;
    first.set(json!({"viewing": "four"}));
    becomes(&api, ben, json!({"id": first.id(), "viewing": "four"})).await;
    first.close(1000);
    third.close(1000);
    becomes(&api, ben, json!({"status": "reconnecting", "activity": null, "connections": 1})).await;
}

async fn filters_keep_connections_and_then_test_the_person(store: Store) {
    let service = store.start(&[LONG_GRACE]).await;
    let mut tabs = Vec::new();
    for (index, (user, status, viewing, activity)) in [
        ("asha", "active", "reply", Some("typing")),
        ("ben", "active", "notes", None),
        ("ben", "idle", "reply", None),
        ("cleo", "away", "notes", None),
        ("dev", "active", "a b&c", None),
    ]
    .into_iter()
    .enumerate()
    {
        let fields = json!({"token": token(user), "status": status, "viewing": viewing, "activity": activity});
        tabs.push(service.gateway(index).join_with("doc", fields).await);
    }
    let api = service.b.api();
    tabs[4].reset();
    becomes(&api, "/v1/rooms/doc/viewers/dev", json!({"status": "reconnecting"})).await;

    for (query, filters, users) in [
        ("", json!({}), vec!["asha", "ben", "cleo", "dev"]),
        ("viewing=reply", json!({"viewing": "reply"}), vec!["asha", "ben"]),
        ("viewing=a%20b%26c", json!({"viewing": "a b&c"}), vec!["dev"]),
        ("activity=typing", json!({"activity": "typing"}), vec!["asha"]),
        ("activity=typing&viewing=notes", json!({"activity": "typing", "viewing": "notes"}), vec![]),
        ("status=active", json!({"status": ["active"]}), vec!["asha", "ben", "dev"]),
        ("status=idle,away", json!({"status": ["idle", "away"]}), vec!["cleo"]),
        ("status=idle&viewing=reply", json!({"status": ["idle"], "viewing": "reply"}), vec!["ben"]),
        ("exclude=asha", json!({"exclude": "asha"}), vec!["ben", "cleo", "dev"]),
    ] {
        let room = api.get(&format!("/v1/rooms/doc/viewers?{query}")).await.ok();
        assert_eq!(pluck(&room["viewers"], "userId"), users, "{query}");
        assert_eq!(room["count"], users.len());
        let ben = api.get(&format!("/v1/rooms/doc/viewers/ben?{query}")).await;
        assert_eq!(ben.status, if users.contains(&"ben") { 200 } else { 404 }, "{query}");

        let mut body = filters;
        body["rooms"] = json!(["doc"]);
        body["limit"] = json!(100);
        assert_eq!(api.post("/v1/viewers/query", body.clone()).await.ok()["rooms"]["doc"], room);
        body["token"] = json!(token("outsider"));
        assert_eq!(service.a.watch_with(body).await.counts("doc", users.len()).await["viewers"], room["viewers"]);
    }
}

async fn lists_put_activity_first_and_come_in_pages(store: Store) {
    let service = store.start(&[]).await;
    let api = service.a.api();
    let mut users: Vec<_> = (0..105).map(|n| format!("u{n:03}")).collect();
    for user in &users {
        api.put(&format!("/v1/rooms/doc/viewers/{user}"), json!({"ttl": 600})).await.no_content();
    }
    sleep(ms(5)).await;
    api.put("/v1/rooms/doc/viewers/a-latecomer", json!({"ttl": 600})).await.no_content();
    api.put("/v1/rooms/doc/viewers/u104", json!({"ttl": 600, "activity": "typing"})).await.no_content();
    users.rotate_right(1);
    users.push("a-latecomer".to_owned());

    let api = service.b.api();
    for (query, listed) in [("", 100), ("?limit=0", 0), ("?limit=1000", 106)] {
        let room = api.get(&format!("/v1/rooms/doc/viewers{query}")).await.ok();
        assert_eq!(pluck(&room["viewers"], "userId"), users[..listed]);
        assert_eq!([&room["count"], &room["more"]], [106, 106 - listed]);
    }
    let pages = api.pages("/v1/rooms/doc/viewers?limit=53").await;
    assert_eq!(
        pages.iter().map(|page| pluck(&page["viewers"], "userId")).collect::<Vec<_>>(),
        [&users[..53], &users[53..]]
    );

    // The page after a viewer who has since left still starts in the right place.
    api.delete(&format!("/v1/rooms/doc/viewers/{}", users[52])).await.no_content();
    let after = encode(pages[0]["next"].as_str().unwrap());
    assert_eq!(api.get(&format!("/v1/rooms/doc/viewers?after={after}")).await.ok()["viewers"], pages[1]["viewers"]);
}

async fn a_bulk_query_answers_for_every_room(store: Store) {
    let service = store.start(&[]).await;
    for user in 0..5 {
        service.a.api().put(&format!("/v1/rooms/7/viewers/{user}"), json!({})).await.no_content();
    }
    let api = service.b.api();
    let query = async |body| api.post("/v1/viewers/query", body).await;
    let rooms = query(json!({"rooms": (0..500).collect::<Vec<_>>()})).await.ok()["rooms"].clone();
    assert_eq!(rooms.as_object().unwrap().len(), 500);
    assert_eq!([&rooms["7"]["count"], &rooms["7"]["more"]], [5, 2]);
    assert_eq!(rooms["8"], json!({"room": "8", "count": 0, "more": 0, "viewers": []}));
    assert_eq!(api.viewers("8").await, rooms["8"]);

    assert_eq!(query(json!({"rooms": []})).await.ok(), json!({"rooms": {}}));
    assert_eq!(query(json!({"rooms": [7, "7"]})).await.text.matches("\"count\"").count(), 1);
    let longest: Vec<_> = (0..500).map(|n| format!("{n:0256}")).collect();
    query(json!({"rooms": longest})).await.ok();
}

async fn a_users_rooms_are_listed(store: Store) {
    let service = store.start(&[]).await;
    let api = service.b.api();
    assert_eq!(api.get("/v1/users/ben/rooms").await.ok(), json!({"rooms": []}));
    let fields = json!({"token": token("ben"), "status": "idle", "viewing": "notes", "activity": "typing"});
    let tab = service.a.join_with("a", fields).await;
    let others =
        [service.a.join("b", "ben").await, service.b.join("b", "ben").await, service.b.join("d", "ben2").await];
    api.put("/v1/rooms/c/viewers/ben", json!({})).await.no_content();

    let listed = async || {
        let pages = api.pages("/v1/users/ben/rooms?limit=2").await;
        pages.iter().flat_map(|page| pluck(&page["rooms"], "room")).collect::<Vec<_>>()
    };
    eventually_eq("three rooms", ["a", "b", "c"], listed).await;
    let first =
        json!({"room": "a", "status": "idle", "viewing": "notes", "activity": "typing", "since": tab.me()["since"]});
    assert_eq!(api.get("/v1/users/ben/rooms?limit=1").await.ok()["rooms"], json!([first]));

    tab.close(1000);
    others[0].close(1000);
    others[1].sees_leave(&others[0].id()).await;
    eventually_eq("two rooms", ["b", "c"], listed).await;
}

async fn a_socketless_viewer_is_seen_like_any_other(store: Store) {
    let service = store.start(&[]).await;
    let (asha, tab) = (service.a.join("doc", "asha").await, service.b.join("doc", "bot").await);
    asha.first("joined").await;
    let path = "/v1/rooms/doc/viewers/bot";
    let fields = json!({
        "name": "Bot", "avatar": "/bot.png", "color": "#0e7490", "info": {"kind": []},
        "status": "idle", "viewing": "notes", "activity": "drafting",
    });
    service.b.api().put(path, fields.clone()).await.no_content();
    let joined = asha.nth("joined", 1).await;
    let id = joined["id"].as_str().unwrap();
    asha.sees(id, fields.clone()).await;

    service.a.api().put(path, fields).await.no_content();
    service.b.api().put(path, json!({"name": "Bot", "color": "#0e7490", "viewing": "reply"})).await.no_content();
    let change = json!({"t": "changed", "id": id, "avatar": null, "info": null, "status": "active", "viewing": "reply", "activity": null});
    assert_eq!(asha.first("changed").await, change);
    assert_eq!(service.a.api().get(path).await.ok()["connections"], 2);

    for _ in 0..2 {
        service.a.api().delete(path).await.no_content();
    }
    assert_eq!(asha.sees_leave(id).await, "closed");
    assert_eq!(service.b.api().get(path).await.ok()["id"], tab.id());

    service.b.api().put(path, json!({"name": "Back"})).await.no_content();
    assert_eq!(asha.nth("joined", 2).await["peer"]["name"], "Back");
}

async fn a_socketless_viewer_expires_unless_renewed(store: Store) {
    let service = store.start(&[]).await;
    let (asha, api) = (service.a.join("doc", "asha").await, service.b.api());
    api.put("/v1/rooms/doc/viewers/renewed", json!({"ttl": 2})).await.no_content();
    service.a.api().put("/v1/rooms/doc/viewers/renewed", json!({"ttl": 3600})).await.no_content();
    api.put("/v1/rooms/doc/viewers/shortened", json!({"ttl": 3600})).await.no_content();
    let put = Instant::now();
    api.put("/v1/rooms/doc/viewers/shortened", json!({"ttl": 2.0})).await.no_content();

    assert_eq!(asha.first("left").await["reason"], "expired");
    assert!(put.elapsed() >= ms(1990));
    assert_eq!(pluck(&api.viewers("doc").await["viewers"], "userId"), ["asha", "renewed"]);
    api.put("/v1/rooms/doc/viewers/shortened", json!({})).await.no_content();
    asha.until("the return", |view| view.users() == ["asha", "renewed", "shortened"]).await;
    assert_eq!(asha.all("left").len(), 1);
}

async fn a_read_reflects_every_write_before_it(store: Store) {
    let service = store.start(&[]).await;
    let _members = [service.a.join("open", "asha").await, service.b.join("open", "ben").await];
    for room in ["open", "closed"] {
        let path = format!("/v1/rooms/{room}/viewers/bot");
        for n in 0..20 {
            let (writer, reader) = (service.gateway(n).api(), service.gateway(n + 1).api());
            writer.put(&path, json!({"viewing": n.to_string()})).await.no_content();
            assert_eq!(reader.get(&path).await.ok()["viewing"], n.to_string());
            if n % 3 == 0 {
                writer.delete(&path).await.no_content();
                reader.get(&path).await.problem(404);
            }
        }
    }
}

async fn the_backend_sends_events(store: Store) {
    let service = store.start(&[]).await;
    let members = [service.a.join("doc", "asha").await, service.a.join("doc", "ben").await];
    service.b.api().post("/v1/rooms/nobody/events", json!({"name": "lost", "data": 0})).await.no_content();
    for (n, gateway) in [&service.a, &service.b].into_iter().enumerate() {
        let data = json!({"n": n, "a": [], "b": {}});
        let send = async |event| gateway.api().post("/v1/rooms/doc/events", event).await;
        assert!(send(json!({"name": "saved", "data": data, "by": "x"})).await.problem(400).contains("`by`"));
        send(json!({"name": "saved", "data": data})).await.no_content();
        for member in &members {
            assert_eq!(member.nth("event", n).await, json!({"t": "event", "name": "saved", "data": data}));
        }
    }
}
