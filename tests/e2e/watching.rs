//! `/v1/watch`: who is viewing, live, without joining.

use crate::common::*;

on_both_stores!(
    a_watcher_sees_the_others_and_is_not_seen,
    closing_one_of_two_tabs_changes_no_count,
    a_later_watch_replaces_the_list,
    rooms_outside_the_token_get_an_error_and_the_rest_work,
    a_busy_room_is_reported_at_most_once_an_interval,
);

fn covering(user: &str, pattern: &str) -> String {
    token_with(user, json!({"rooms": {pattern: "watcher"}}))
}

async fn a_watcher_sees_the_others_and_is_not_seen(store: Store) {
    let service = store.start(&[]).await;
    let own_tab = service.a.join("ticket:1", "asha").await;
    let watcher =
        service.b.watch_with(json!({"token": covering("asha", "ticket:*"), "rooms": ["ticket:1", "ticket:2"]})).await;
    let empty = json!({"t": "viewers", "room": "ticket:1", "count": 0, "more": 0, "viewers": []});
    assert_eq!(watcher.counts("ticket:1", 0).await, empty);
    assert_eq!(watcher.view().events[0], json!({"t": "ping", "heartbeat": 4000}));

    let mut others = Vec::new();
    for n in 0..4 {
        others.push(service.gateway(n).join("ticket:1", &format!("u{n}")).await);
    }
    let room = watcher.counts("ticket:1", 4).await;
    assert_eq!(
        (pluck(&room["viewers"], "userId"), &room["more"]),
        (vec![json!("u0"), json!("u1"), json!("u2")], &json!(1))
    );
    others[3].set(json!({"activity": "replying"}));
    watcher.until("the replier first", |view| view.room("ticket:1")["viewers"][0]["activity"] == "replying").await;

    // None of this changes what the watcher was told.
    let earlier = watcher.all("viewers").len();
    others[0].set(json!({"c": [1, 2], "data": 1}));
    others[2].reaches(&own_tab).await;
    own_tab.reaches(&others[1]).await;
    sleep(ms(300)).await;
    service.a.api().put("/v1/rooms/ticket:2/viewers/bot", json!({})).await.no_content();
    watcher.counts("ticket:2", 1).await;
    assert_eq!(watcher.all("viewers").len(), earlier + 1);
    assert_eq!(own_tab.view().users(), ["asha", "u0", "u1", "u2", "u3"]);
}

async fn closing_one_of_two_tabs_changes_no_count(store: Store) {
    let service = store.start(&[]).await;
    let tabs = [service.a.join("ticket:42", "ben").await, service.b.join("ticket:42", "ben").await];
    let watcher = service.b.watch(&["ticket:42"], "asha").await;
    let connections = |count: u64| move |view: &View| view.room("ticket:42")["viewers"][0]["connections"] == count;
    watcher.until("two connections", connections(2)).await;

    tabs[0].close(1001);
    eventually_eq("one connection", 1, async || {
        let room = service.a.api().viewers("ticket:42").await;
        assert_eq!(room["count"], 1);
        room["viewers"][0]["connections"].clone()
    })
    .await;
    watcher.until("one connection", connections(1)).await;
    assert!(watcher.all("viewers").iter().all(|room| room["count"] == 1));
}

async fn a_later_watch_replaces_the_list(store: Store) {
    let service = store.start(&[]).await;
    let api = service.a.api();
    let watcher = service.b.watch(&["old", "kept"], "asha").await;
    // Faster than any rate allows. Only the last one matters.
    for n in 0..400 {
        watcher.say("watch", json!({"rooms": ["kept", n]}));
    }
    watcher.say("watch", json!({"rooms": ["kept", "new"]}));
    watcher.counts("new", 0).await;
    for room in ["old", "399", "kept", "new"] {
        api.put(&format!("/v1/rooms/{room}/viewers/ben"), json!({})).await.no_content();
    }
    watcher.counts("kept", 1).await;
    watcher.counts("new", 1).await;
    assert!(watcher.view().room("old")["count"] != 1 && watcher.view().room("399")["count"] != 1);

    watcher.say("watch", json!({"rooms": ["kept"], "limit": 0}));
    watcher.until("the new limit", |view| view.room("kept")["more"] == 1).await;
    watcher.say("watch", json!({"rooms": ["kept", "old"], "activity": "typing"}));
    watcher.counts("kept", 0).await;
    watcher.say("watch", json!({"rooms": ["old"]}));
    watcher.counts("old", 1).await;
}

async fn rooms_outside_the_token_get_an_error_and_the_rest_work(store: Store) {
    let service = store.start(&[]).await;
    let enter =
        async |room: &str| service.a.api().put(&format!("/v1/rooms/{room}/viewers/ben"), json!({})).await.no_content();
    let watcher = service.b.watch_with(json!({"token": covering("asha", "a:*"), "rooms": ["a:1", "b:1", "a:*"]})).await;
    let is_refused = async |room: &str, code: &str| {
        watcher
            .until(room, |view| view.all("error").iter().any(|error| error["room"] == room && error["code"] == code))
            .await;
    };
    is_refused("b:1", "forbidden").await;
    is_refused("a:*", "invalid").await;
    enter("b:1").await;
    watcher.counts("a:1", 0).await;
    assert_eq!(watcher.view().room("b:1"), &Value::Null);

    watcher.say("watch", json!({"token": covering("asha", "b:*"), "rooms": ["a:1", "b:1", "b:2", "b:3"]}));
    is_refused("a:1", "forbidden").await;
    watcher.counts("b:1", 1).await;
    watcher.counts("b:2", 0).await;
    watcher.say("auth", json!({"token": covering("asha", "b:3")}));
    is_refused("b:2", "forbidden").await;
    for room in ["a:1", "b:2", "b:3"] {
        enter(room).await;
    }
    watcher.counts("b:3", 1).await;
    assert_eq!([&watcher.view().room("a:1")["count"].clone(), &watcher.view().room("b:2")["count"].clone()], [0, 0]);
}

async fn a_busy_room_is_reported_at_most_once_an_interval(store: Store) {
    let service = store.start(&[]).await;
    let ben = service.a.join("doc", "ben").await;
    let start = Instant::now();
    let watcher = service.b.watch(&["doc"], "asha").await;
    for n in 0..=40 {
        ben.set(json!({"viewing": n.to_string()}));
        sleep(ms(25)).await;
    }
    watcher.until("the last change", |view| view.room("doc")["viewers"][0]["viewing"] == "40").await;
    assert!(watcher.all("viewers").len() as u128 <= start.elapsed().as_millis() / 250 + 2);
}

#[tokio::test]
async fn a_watch_socket_refuses_what_a_room_socket_would() {
    let gateway = Gateway::start(&[]).await;
    let watcher = gateway.watch(&["doc"], "asha").await;
    for message in [
        json!({"t": "p", "viewing": "x"}),
        json!({"t": "watch"}),
        json!({"t": "watch", "rooms": "doc"}),
        json!({"t": "watch", "rooms": [], "limit": -1}),
        json!({"t": "watch", "rooms": [], "status": ["busy"]}),
    ] {
        assert_eq!(watcher.refused(message.to_string()).await["code"], "invalid", "{message}");
    }
    let _ben = gateway.join("doc", "ben").await;
    watcher.counts("doc", 1).await;
    (0..2000).for_each(|_| watcher.say("pong", json!({})));
    assert_eq!(watcher.closed().await, 4429);

    for t in ["auth", "watch"] {
        for token in ["not a token".to_owned(), token("ben")] {
            let watcher = gateway.watch(&["doc"], "asha").await;
            watcher.say(t, json!({"token": token, "rooms": ["doc"]}));
            assert_eq!(watcher.closed().await, 4401, "{t} {token}");
        }
    }
}
