//! Joining a room, and what its members see of each other.

use crate::common::*;

on_both_stores!(
    people_see_each_other_join_move_and_leave,
    a_late_joiner_sees_what_is_at_rest,
    each_field_is_replaced_whole_and_null_clears_it,
    any_status_but_active_clears_the_cursor_and_keeps_it_clear,
    values_arrive_unchanged_to_the_last_digit,
    half_an_emoji_is_refused_and_harms_nobody,
    events_reach_the_others_once_and_in_order,
    nobody_can_appear_as_someone_else,
    a_refused_field_does_not_spoil_a_join,
    an_odd_room_id_means_one_room_everywhere,
    an_integer_id_is_the_same_as_its_digits,
    the_roster_comes_in_pages,
);

async fn people_see_each_other_join_move_and_leave(store: Store) {
    let service = store.start(&[LONG_GRACE]).await;
    let asha = service.a.join("doc", "asha").await;
    let elsewhere = service.a.join("other", "cleo").await;
    let snapshot = asha.view().events[0].clone();
    assert_eq!(
        [&snapshot["t"], &snapshot["tick"], &snapshot["heartbeat"]],
        [&json!("snapshot"), &json!(50), &json!(4000)]
    );
    assert_eq!(asha.view().users(), ["asha"]);
    assert_eq!([&asha.me()["role"], &asha.me()["status"]], ["editor", "active"]);
    humantime::parse_rfc3339(asha.me()["since"].as_str().unwrap()).unwrap();

    let ben = service.b.join("doc", "ben").await;
    assert_eq!(ben.first("snapshot").await["peers"][asha.id()]["userId"], "asha");
    assert_eq!(asha.first("joined").await["id"], ben.id());
    assert_eq!(asha.peer(&ben.id()), ben.me());

    ben.set(json!({"c": [1, 2.5]}));
    asha.until("the cursor", |view| view.all("cursors").iter().any(|event| event["c"][ben.id()][1] == 2.5)).await;
    asha.set(json!({"cursor": [0.5, -4.5]}));
    ben.sees(&asha.id(), json!({"cursor": [0.5, -4.5]})).await;

    ben.close(1000);
    assert_eq!(asha.sees_leave(&ben.id()).await, "closed");
    assert_eq!(asha.view().users(), ["asha"]);
    assert_eq!(elsewhere.view().users(), ["cleo"]);
    assert!(!asha.view().frames.iter().any(|(_, frame)| frame.contains(&ben.resume())));
}

fn every_field(following: &str) -> Value {
    json!({
        "cursor": [1.5, 2.5], "viewport": [0.5, 0.5, 800.5, 600.5], "selection": {"from": 1, "to": 4},
        "data": {"tool": "pen"}, "viewing": "page 2", "activity": "typing", "following": following, "spotlight": true,
    })
}

fn presenter(user: &str) -> String {
    token_with(user, json!({"rooms": {"*": "presenter"}}))
}

async fn a_late_joiner_sees_what_is_at_rest(store: Store) {
    let service = store.start(&[]).await;
    let asha = service.a.join_with("doc", json!({"token": presenter("asha")})).await;
    let ben = service.a.join_with("doc", json!({"token": token("ben"), "c": [7.5, 8.5], "selection": [1]})).await;
    asha.set(every_field(&ben.id()));
    ben.sees(&asha.id(), every_field(&ben.id())).await;

    // The second round finds the room closed on its gateway, and opens it again.
    for user in ["cleo", "dev"] {
        let late = service.b.join("doc", user).await;
        late.sees(&asha.id(), every_field(&ben.id())).await;
        late.sees(&ben.id(), json!({"cursor": [7.5, 8.5], "selection": [1]})).await;
        asha.sees(&late.id(), json!({})).await;
        late.close(1000);
        asha.sees_leave(&late.id()).await;
    }
}

async fn each_field_is_replaced_whole_and_null_clears_it(store: Store) {
    let service = store.start(&[]).await;
    let asha = service.a.join_with("doc", json!({"token": presenter("asha")})).await;
    let ben = service.b.join("doc", "ben").await;
    let mut expected = every_field(&ben.id());
    asha.set(expected.clone());
    ben.sees(&asha.id(), expected.clone()).await;

    let earlier = ben.all("changed").len();
    asha.set(json!({"data": {"color": "red"}, "viewing": "page 2", "unknown": 1}));
    assert_eq!(ben.nth("changed", earlier).await, json!({"t": "changed", "id": asha.id(), "data": {"color": "red"}}));
    expected["data"] = json!({"color": "red"});

    for field in every_field("").as_object().unwrap().keys() {
        asha.set(json!({field: null}));
        expected[field] = Value::Null;
        ben.sees(&asha.id(), expected.clone()).await;
    }
    asha.set(json!({"status": "idle"}));
    asha.sees(&asha.id(), json!({"status": "idle"})).await;
    asha.set(json!({"status": null}));
    asha.sees(&asha.id(), json!({"status": "active", "data": null, "unknown": null})).await;
    assert!(asha.all("error").is_empty());
}

async fn any_status_but_active_clears_the_cursor_and_keeps_it_clear(store: Store) {
    let service = store.start(&[]).await;
    let (asha, ben) = (service.a.join("doc", "asha").await, service.b.join("doc", "ben").await);
    for status in ["idle", "away"] {
        asha.set(json!({"status": "active", "c": [1.5, 1.5]}));
        ben.sees(&asha.id(), json!({"status": "active", "cursor": [1.5, 1.5]})).await;
        asha.set(json!({"status": status}));
        asha.set(json!({"c": [2.5, 2.5], "selection": status}));
        ben.sees(&asha.id(), json!({"status": status, "cursor": null, "selection": status})).await;
    }
    asha.set(json!({"status": "active"}));
    ben.sees(&asha.id(), json!({"status": "active", "cursor": null})).await;
}

async fn values_arrive_unchanged_to_the_last_digit(store: Store) {
    const VALUE: &str = r#"{"z":[],"b":{},"big":123456789012345678901234567890,"f":0.10000000000000000555,"e":1E3,"s":"é\u0000😀<\/b>"}"#;
    let service = store.start(&[]).await;
    let (asha, ben) = (service.a.join("doc", "asha").await, service.b.join("doc", "ben").await);
    asha.send(format!(
        r#"{{"t":"p","data":{VALUE},"selection":{VALUE},"c":[0.30000000000000004,-1.7976931348623157e308]}}"#
    ));
    asha.send(format!(r#"{{"t":"event","name":"note","data":{VALUE}}}"#));
    ben.first("event").await;
    ben.sees(&asha.id(), json!({"cursor": [0.1 + 0.2, f64::MIN]})).await;
    let late = service.b.join("doc", "cleo").await;

    for (client, copies) in [(&ben, 3), (&late, 2)] {
        let has_all =
            |view: &View| view.frames.iter().map(|(_, frame)| frame.matches(VALUE).count()).sum::<usize>() >= copies;
        client.until("the values as they were written", has_all).await;
    }
}

async fn half_an_emoji_is_refused_and_harms_nobody(store: Store) {
    let service = store.start(&[]).await;
    let (asha, ben) = (service.a.join("doc", "asha").await, service.b.join("doc", "ben").await);
    for message in [
        r#"{"t":"p","viewing":"\ud83d"}"#,
        r#"{"t":"p","data":{"text":"\ud83d"}}"#,
        r#"{"t":"p","selection":{"\ude00":1}}"#,
        r#"{"t":"event","name":"note","data":"\ud83d"}"#,
        r#"{"t":"event","name":"\ud83d","data":1}"#,
    ] {
        assert_eq!(asha.refused(message).await["code"], "invalid", "{message}");
    }
    asha.send(r#"{"t":"p","data":["\ud83d\ude00","\\ud83d"]}"#);
    ben.sees(&asha.id(), json!({"data": ["😀", "\\ud83d"], "viewing": null, "selection": null})).await;
    assert_eq!(service.b.join("doc", "cleo").await.view().users(), ["asha", "ben", "cleo"]);
    service.a.api().counts("doc", 3).await;
    assert!(ben.all("event").is_empty());
}

async fn events_reach_the_others_once_and_in_order(store: Store) {
    let service = store.start(&[]).await;
    let asha = service.a.join("doc", "asha").await;
    let others = [service.a.join("doc", "ben").await, service.b.join("doc", "cleo").await];
    asha.sees(&others[1].id(), json!({})).await;
    for n in 0..50 {
        asha.say("event", json!({"name": "tap", "data": n}));
    }
    let event = |n| json!({"t": "event", "by": asha.id(), "userId": "asha", "name": "tap", "data": n});
    for other in &others {
        other.nth("event", 49).await;
        asha.reaches(other).await;
        assert_eq!(other.all("event"), (0..50).map(event).collect::<Vec<_>>());
    }
    let late = service.b.join("doc", "dev").await;
    for bystander in [&asha, &late] {
        asha.reaches(bystander).await;
        assert!(bystander.all("event").is_empty());
    }
}

async fn nobody_can_appear_as_someone_else(store: Store) {
    let service = store.start(&[]).await;
    let asha = service.a.join("doc", "asha").await;
    let before = asha.me();
    let mut forged = json!({
        "id": asha.id(), "by": asha.id(), "userId": "asha", "name": "Asha", "role": "presenter", "color": "#123456",
        "avatar": "/asha.png", "info": {"admin": true}, "since": "2000-01-01T00:00:00.000Z", "activity": "typing",
    });
    forged["token"] = json!(token_with("ben", json!({"name": "Ben"})));
    let ben = service.b.join_with("doc", forged.clone()).await;
    ben.set(forged.clone());
    ben.say("event", forged);
    assert_eq!(ben.first("error").await["code"], "invalid");
    ben.say("event", json!({"name": "wave", "by": asha.id(), "userId": "asha"}));

    let event = asha.first("event").await;
    assert_eq!([&event["by"], &event["userId"]], [&ben.id(), "ben"]);
    ben.reaches(&asha).await;
    asha.sees(&ben.id(), json!({"userId": "ben", "name": "Ben", "role": "editor", "avatar": null, "info": null})).await;
    assert!(asha.peer(&ben.id())["since"].as_str() >= before["since"].as_str());
    assert_eq!(asha.me(), before);
}

async fn a_refused_field_does_not_spoil_a_join(store: Store) {
    let service = store.start(&[]).await;
    let asha = service.a.join("doc", "asha").await;
    let fields = json!({"token": token("ben"), "spotlight": true, "viewport": [1], "data": "x".repeat(5000), "viewing": "intro"});
    let ben = service.b.join_with("doc", fields).await;
    asha.sees(&ben.id(), json!({"viewing": "intro", "spotlight": null, "viewport": null, "data": null})).await;

    ben.nth("error", 2).await;
    let mut errors: Vec<_> =
        ben.all("error").iter().map(|error| format!("{} {}", error["field"], error["code"])).collect();
    errors.sort();
    assert_eq!(errors, [r#""data" "too_large""#, r#""spotlight" "forbidden""#, r#""viewport" "invalid""#]);
    assert_eq!(ben.view().events[0]["t"], "snapshot");
}

async fn an_odd_room_id_means_one_room_everywhere(store: Store) {
    let service = store.start(&[]).await;
    let (api, admin) = (service.b.api(), service.b.admin());
    let longest = "é".repeat(128);
    for id in ["a b/{c}?d#e", "100%25+[x]\\\"'", "日本語:😀", "...", &longest] {
        let token = token_with(id, json!({"rooms": {id: "editor"}}));
        let member = service.a.join_with(id, json!({"token": token})).await;
        assert_eq!(member.me()["userId"], id);
        assert_eq!(service.b.watch(&[id], "ben").await.counts(id, 1).await["viewers"][0]["userId"], id);

        let path = encode(id);
        assert_eq!(api.counts(id, 1).await["room"], id);
        assert_eq!(api.get(&format!("/v1/rooms/{path}/viewers/{path}")).await.ok()["id"], member.id());
        assert_eq!(api.post("/v1/viewers/query", json!({"rooms": [id]})).await.ok()["rooms"][id]["count"], 1);
        assert_eq!(pluck(&api.get(&format!("/v1/users/{path}/rooms")).await.ok()["rooms"], "room"), [id]);
        assert_eq!(pluck(&admin.get(&format!("/v1/admin/rooms?prefix={path}")).await.ok()["rooms"], "room"), [id]);
        assert_eq!(admin.get(&format!("/v1/admin/rooms/{path}")).await.ok()["users"], 1);
        admin.delete(&format!("/v1/admin/users/{path}/connections?room={path}")).await.no_content();
        assert_eq!(member.closed().await, 4403);
    }
}

async fn an_integer_id_is_the_same_as_its_digits(store: Store) {
    let service = store.start(&[]).await;
    let numeric = service.a.join_with("7", json!({"token": token_with("", json!({"sub": 42}))})).await;
    let textual = service.b.join("7", "42").await;
    numeric.sees(&textual.id(), json!({"userId": "42"})).await;
    assert_eq!(numeric.me()["userId"], "42");

    let api = service.a.api();
    let room = &api.post("/v1/viewers/query", json!({"rooms": [7]})).await.ok()["rooms"]["7"];
    assert_eq!(
        [&room["room"], &room["count"], &room["viewers"][0]["connections"]],
        [&json!("7"), &json!(1), &json!(2)]
    );
    assert_eq!(api.get("/v1/rooms/7/viewers?exclude=42").await.ok()["count"], 0);
    assert_eq!(
        api.post("/v1/viewers/query", json!({"rooms": [7], "exclude": 42})).await.ok()["rooms"]["7"]["count"],
        0
    );
    service.b.watch_with(json!({"token": token("ben"), "rooms": [7]})).await.counts("7", 1).await;

    let large = service.a.join_with("8", json!({"token": token_with("", json!({"sub": u64::MAX}))})).await;
    assert_eq!(large.me()["userId"], u64::MAX.to_string());
}

async fn the_roster_comes_in_pages(store: Store) {
    let service = store.start(&[]).await;
    let mut members = Vec::new();
    for (index, user) in ["u1", "u2", "u3", "u4", "u5", "u1"].into_iter().enumerate() {
        members.push(service.gateway(index).join("doc", user).await);
    }
    let asker = &members[0];
    asker.until("everyone", |view| view.peers.len() == 6).await;

    let (mut users, mut after) = (Vec::new(), Value::Null);
    for (page, size) in [2, 2, 1].into_iter().enumerate() {
        asker.say("roster", json!({"limit": 2, "after": after}));
        let roster = asker.nth("roster", page).await;
        assert_eq!(roster["viewers"].as_array().unwrap().len(), size);
        users.extend(pluck(&roster["viewers"], "userId"));
        after = roster["next"].clone();
    }
    assert_eq!(users, ["u1", "u2", "u3", "u4", "u5"]);
    assert_eq!(after, Value::Null);
}

#[tokio::test]
async fn a_quiet_room_sends_at_once_and_a_busy_one_once_a_tick() {
    let tick = ms(1500);
    let ticks = ["PRESENCE_TICK", "PRESENCE_CROWD_TICK", "PRESENCE_HUGE_TICK"].map(|name| (name, "1500ms"));
    let gateway = Gateway::start(&ticks).await;
    let asha = gateway.join("doc", "asha").await;
    assert_eq!(asha.view().tick, 1500);
    sleep(tick + ms(200)).await;

    let start = Instant::now();
    asha.set(json!({"data": 0}));
    asha.sees(&asha.id(), json!({"data": 0})).await;
    assert!(start.elapsed() < tick / 2, "the first change waited for a tick");

    for n in 1..=20 {
        asha.set(json!({"data": n}));
    }
    asha.sees(&asha.id(), json!({"data": 20})).await;
    assert!(start.elapsed() >= tick * 4 / 5);
    assert_eq!(pluck(&asha.all("changed").into(), "data"), [0, 20]);
}
