//! Tokens, roles and profiles.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use crate::common::*;
use crate::raw::Raw;

on_both_stores!(a_role_sends_only_what_it_may, a_fresh_token_changes_profile_and_role_in_place);

fn with_rooms(user: &str, rooms: Value) -> Value {
    json!({"token": token_with(user, json!({"rooms": rooms}))})
}

#[tokio::test]
async fn a_bad_token_is_refused_and_never_taken_for_a_guest() {
    let gateway = Gateway::start(&[("PRESENCE_PUBLIC_ROOMS", "*=editor")]).await;
    let asha = gateway.join("doc", "asha").await;
    let encoded = |json: Value| URL_SAFE_NO_PAD.encode(json.to_string());
    let unsigned = format!("{}.{}.", encoded(json!({"alg": "none"})), encoded(claims("ben", json!({}))));
    let mut bad = vec![
        String::new(),
        "not a token".to_owned(),
        unsigned,
        sign(&claims("ben", json!({})), "another-secret-0123456789abcdefghijklm"),
    ];
    for changes in [
        json!({"sub": null}),
        json!({"exp": null}),
        json!({"rooms": null}),
        json!({"exp": now() - 6}),
        json!({"nbf": now() + 45}),
        json!({"rooms": ["doc"]}),
        json!({"sub": ""}),
        json!({"sub": "guest:ben"}),
        json!({"sub": "b*n"}),
        json!({"sub": ".."}),
        json!({"sub": "b\nn"}),
        json!({"sub": 1.5}),
        json!({"sub": "b".repeat(257)}),
    ] {
        bad.push(token_with("ben", changes));
    }
    for token in &bad {
        assert_eq!(gateway.turns_away("doc", json!({"token": token, "guest": "ben"})).await, 4401, "{token}");
        assert_eq!(gateway.watch_with(json!({"token": token, "rooms": ["doc"]})).await.closed().await, 4401, "{token}");
    }
    asha.reaches(&asha).await;
    assert!(asha.all("joined").is_empty());
    assert_eq!(gateway.metric("presence_auth_failures_total").await, 2.0 * bad.len() as f64);
}

#[tokio::test]
async fn a_token_in_the_url_counts_for_nothing() {
    let gateway = Gateway::start(&[]).await;
    let client = Client::connect(gateway.address, &format!("/v1/rooms/doc/ws?token={}", token("asha"))).await;
    client.say("join", json!({}));
    assert_eq!(client.closed().await, 4401);
}

#[tokio::test]
async fn a_signer_whose_clock_is_slightly_ahead_is_believed() {
    let gateway = Gateway::start(&[]).await;
    let token = token_with("asha", json!({"nbf": now() + 3, "iat": now() + 3}));
    assert_eq!(gateway.join_with("doc", json!({"token": token})).await.me()["userId"], "asha");
}

#[tokio::test]
async fn absurd_times_are_refused_by_name() {
    let gateway = Gateway::start(&[]).await;
    for (changes, cause) in [
        (json!({"exp": (now() + 900) * 1000, "iat": now() * 1000}), "milliseconds"),
        (json!({"exp": (now() + 900) * 1000}), "exp"),
        (json!({"exp": 1e300}), "exp"),
        (json!({"exp": -1}), "exp"),
        (json!({"exp": "tomorrow"}), "exp"),
        (json!({"iat": now() * 1000}), "iat"),
        (json!({"iat": now() + 600}), "iat"),
        (json!({"iat": -1}), "iat"),
        (json!({"nbf": now() * 1000}), "nbf"),
    ] {
        let (code, reason) = Raw::join(gateway.address, &token_with("asha", changes.clone())).await.refusal().await;
        assert!(code == 4401 && reason.contains(cause), "{changes}: {code} {reason}");
    }
    for changes in [json!({"exp": 253_402_300_799_u64}), json!({"iat": now() + 60}), json!({"iat": 0.5, "nbf": 0})] {
        gateway.join_with("doc", json!({"token": token_with("asha", changes)})).await;
    }
}

#[tokio::test]
async fn an_empty_list_of_rooms_is_an_empty_map() {
    let gateway = Gateway::start(&[("PRESENCE_PUBLIC_ROOMS", "lobby=viewer")]).await;
    assert_eq!(gateway.join_with("lobby", with_rooms("asha", json!([]))).await.me()["userId"], "asha");
    assert_eq!(gateway.turns_away("doc", with_rooms("asha", json!([]))).await, 4403);
}

#[tokio::test]
async fn a_token_for_an_audience_is_refused_where_none_is_set() {
    let gateway = Gateway::start(&[]).await;
    for audience in [json!("billing"), json!(["billing", "shop"])] {
        let token = token_with("asha", json!({"aud": audience}));
        let (code, reason) = Raw::join(gateway.address, &token).await.refusal().await;
        assert!(code == 4401 && reason.contains("PRESENCE_JWT_AUDIENCE"), "{code} {reason}");
    }
}

#[tokio::test]
async fn an_audience_or_issuer_that_is_set_must_match() {
    let join = |changes| json!({"token": token_with("asha", changes)});
    let lenient = Gateway::start(&[]).await;
    lenient.join_with("doc", join(json!({"iss": "other"}))).await;

    let strict = Gateway::start(&[("PRESENCE_JWT_AUDIENCE", "presence"), ("PRESENCE_JWT_ISSUER", "shop")]).await;
    strict.join_with("doc", join(json!({"aud": "presence", "iss": "shop"}))).await;
    strict.join_with("doc", join(json!({"aud": ["other", "presence"], "iss": "shop"}))).await;
    for changes in [
        json!({"aud": "other", "iss": "shop"}),
        json!({"aud": "presence", "iss": "other"}),
        json!({"aud": "presence"}),
        json!({"iss": "shop"}),
    ] {
        assert_eq!(strict.turns_away("doc", join(changes.clone())).await, 4401, "{changes}");
    }
}

#[tokio::test]
async fn the_most_specific_pattern_decides() {
    let gateway = Gateway::start(&[("PRESENCE_PUBLIC_ROOMS", "lobby=viewer,doc:*=presenter")]).await;
    let rooms =
        json!({"doc:*": "editor", "doc:4*": "viewer", "doc:42": "presenter", "doc:42*": "watcher", "d*": "viewer"});
    let asha = with_rooms("asha", rooms);
    for (room, role) in [
        ("doc:1", "editor"),
        ("doc:", "editor"),
        ("doc:41", "viewer"),
        ("doc:42", "presenter"),
        ("dog", "viewer"),
        ("lobby", "viewer"),
    ] {
        assert_eq!(gateway.join_with(room, asha.clone()).await.me()["role"], role, "{room}");
    }
    for room in ["doc:421", "Doc:1", "ticket:1", "lobby2"] {
        assert_eq!(gateway.turns_away(room, asha.clone()).await, 4403, "{room}");
    }
    assert_eq!(gateway.join_with("lobby", with_rooms("ben", json!({}))).await.me()["userId"], "ben");
}

async fn a_role_sends_only_what_it_may(store: Store) {
    let service = store.start(&[]).await;
    let asha = service.a.join("doc", "asha").await;
    let needs = [
        ("status", json!("active"), 0),
        ("viewport", json!([0.5, 0.5, 9.5, 9.5]), 0),
        ("following", json!(asha.id()), 0),
        ("cursor", json!([1.5, 2.5]), 1),
        ("selection", json!([1]), 1),
        ("activity", json!("typing"), 1),
        ("data", json!({"a": 1}), 1),
        ("spotlight", json!(true), 2),
    ];
    for (rank, role) in ["viewer", "editor", "presenter"].into_iter().enumerate() {
        let member = service.b.join_with("doc", with_rooms(role, json!({"doc": role}))).await;
        let mut expected = json!({"role": role});
        for (field, value, needed) in &needs {
            if rank >= *needed {
                member.set(json!({*field: value}));
                expected[field] = value.clone();
            } else {
                let error = member.refused(json!({"t": "p", *field: value, "status": "away"}).to_string()).await;
                assert_eq!([&error["code"], &error["field"]], ["forbidden", field]);
                expected[field] = Value::Null;
            }
        }
        let event = json!({"t": "event", "name": role, "data": 1}).to_string();
        match role {
            "viewer" => assert_eq!(member.refused(event).await["code"], "forbidden"),
            _ => member.send(event),
        }
        member.reaches(&asha).await;
        asha.sees(&member.id(), expected).await;
    }
    asha.nth("event", 1).await;
    assert_eq!(pluck(&asha.all("event").into(), "name"), ["editor", "presenter"]);
}

#[tokio::test]
async fn a_profile_comes_from_the_token_and_its_bad_parts_are_ignored() {
    let gateway = Gateway::start(&[]).await;
    let entry = async |claims| gateway.join_with("doc", json!({"token": token_with("asha", claims)})).await.me();
    let plain = entry(json!({})).await;
    let url = |bytes: usize| format!("https://{}", "a".repeat(bytes - 8));
    for (field, value) in [
        ("name", json!("<b>Asha</b> \"😀\"")),
        ("color", json!("#7c3aed")),
        ("avatar", json!("/faces/asha.png")),
        ("avatar", json!(url(1024))),
        ("info", json!({"team": ["billing"]})),
        ("info", json!("i".repeat(510))),
    ] {
        assert_eq!(entry(json!({field: value})).await[field], value);
    }
    for (field, value) in [
        ("color", json!("red")),
        ("color", json!("#fff")),
        ("color", json!("#12345g")),
        ("color", json!(7)),
        ("avatar", json!("http://faces.example/a.png")),
        ("avatar", json!("javascript:alert(1)")),
        ("avatar", json!("//faces.example/a.png")),
        ("avatar", json!("/\\faces.example/a.png")),
        ("avatar", json!(url(1025))),
        ("avatar", json!({"url": "/a.png"})),
        ("info", json!("i".repeat(511))),
    ] {
        assert_eq!(entry(json!({field: value})).await[field], plain[field], "{field}: {value}");
    }
    assert_eq!(entry(json!({"name": "語".repeat(60)})).await["name"], "語".repeat(42));
}

#[tokio::test]
async fn name_and_colour_follow_from_the_id_alone() {
    let (one, other) = tokio::join!(Gateway::start(&[]), Gateway::start(&[]));
    let mut colors = std::collections::HashSet::new();
    for n in 0..10 {
        let user = format!("u{n}");
        let (here, there) = (one.join("doc", &user).await.me(), other.join(&user, &user).await.me());
        assert_eq!([&here["name"], &here["color"]], [&there["name"], &there["color"]]);
        assert!(here["name"].as_str().unwrap().starts_with("Anonymous "));
        let color = here["color"].as_str().unwrap();
        assert!(color.len() == 7 && u32::from_str_radix(color.strip_prefix('#').unwrap(), 16).is_ok());
        colors.insert(color.to_owned());
    }
    assert!(colors.len() > 3);
}

async fn a_fresh_token_changes_profile_and_role_in_place(store: Store) {
    let service = store.start(&[LONG_GRACE]).await;
    let asha = service.a.join("doc", "asha").await;
    let first = token_with("ben", json!({"name": "Ben", "avatar": "/ben.png", "rooms": {"doc": "presenter"}}));
    let fields = json!({"token": first, "c": [1.5, 2.5], "data": 1, "selection": 2, "activity": "typing", "spotlight": true, "viewing": "intro"});
    let ben = service.b.join_with("doc", fields).await;
    asha.sees(&ben.id(), json!({"cursor": [1.5, 2.5], "spotlight": true})).await;

    ben.say("auth", json!({"token": token_with("ben", json!({"name": "Benjamin", "rooms": {"doc": "viewer"}}))}));
    let expected = json!({
        "name": "Benjamin", "avatar": null, "role": "viewer", "viewing": "intro",
        "cursor": null, "data": null, "selection": null, "activity": null, "spotlight": null,
    });
    asha.sees(&ben.id(), expected.clone()).await;
    ben.sees(&ben.id(), expected).await;
    assert_eq!(ben.refused(r#"{"t":"p","c":[1,1]}"#).await["code"], "forbidden");
    assert_eq!((asha.all("joined").len(), asha.all("left").len()), (1, 0));

    for token in ["not a token".to_owned(), token("asha")] {
        let cleo = service.b.join("doc", "cleo").await;
        cleo.say("auth", json!({"token": token}));
        assert_eq!(cleo.closed().await, 4401);
        asha.sees(&cleo.id(), json!({"userId": "cleo", "status": "reconnecting"})).await;
    }

    let dev = service.b.join("doc", "dev").await;
    asha.sees(&dev.id(), json!({})).await;
    dev.say("auth", with_rooms("dev", json!({"other": "editor"})));
    assert_eq!(dev.closed().await, 4403);
    assert_eq!(asha.sees_leave(&dev.id()).await, "closed");

    ben.say("auth", with_rooms("ben", json!({"doc": "watcher"})));
    assert_eq!(ben.closed().await, 4403);
    assert_eq!(asha.sees_leave(&ben.id()).await, "closed");
}

#[tokio::test]
async fn a_token_that_runs_out_closes_the_socket_unless_it_is_replaced() {
    let gateway = Gateway::start(&[LONG_GRACE]).await;
    let exp = now() + 3;
    let brief = |user| json!({"token": token_with(user, json!({"exp": exp})), "rooms": ["doc"]});
    let (asha, ben) = (gateway.join_with("doc", brief("asha")).await, gateway.join_with("doc", brief("ben")).await);
    let (watcher, renewing_watcher) = (gateway.watch_with(brief("cleo")).await, gateway.watch_with(brief("dev")).await);
    for (client, user) in [(&asha, "asha"), (&renewing_watcher, "dev")] {
        client.first("expiring").await;
        client.say("auth", json!({"token": token(user)}));
    }
    for client in [&ben, &watcher] {
        assert_eq!(client.closed().await, 4401);
        assert!((exp..=exp + 6).contains(&now()), "closed at {} with exp {exp}", now());
        assert_eq!(client.all("expiring").len(), 1);
    }
    asha.sees(&ben.id(), json!({"status": "reconnecting"})).await;
    let viewer = token_with("ben", json!({"rooms": {"doc": "viewer"}}));
    let _back = gateway.join_with("doc", json!({"token": viewer, "resume": ben.resume()})).await;
    asha.sees(&ben.id(), json!({"status": "active", "role": "viewer"})).await;
    let _late = gateway.join("doc", "eve").await;
    renewing_watcher.counts("doc", 3).await;
    asha.reaches(&asha).await;
    assert_eq!(asha.all("expiring").len(), 1);
}

#[tokio::test]
async fn each_token_is_warned_of_at_half_its_life() {
    let gateway = Gateway::start(&[]).await;
    let asha = gateway.join("doc", "asha").await;
    for round in 0..2 {
        let issued = Instant::now();
        asha.say("auth", json!({"token": token_with("asha", json!({"exp": now() + 4}))}));
        asha.nth("expiring", round).await;
        assert!(issued.elapsed() >= ms(1000), "warned after {:?}", issued.elapsed());
    }
}
