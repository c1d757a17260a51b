//! People with no token.

use std::collections::HashSet;

use tokio::net::TcpStream;

use crate::common::*;

const PUBLIC: (&str, &str) = ("PRESENCE_PUBLIC_ROOMS", "docs:*=viewer,demo:*=editor,queue:*=watcher");

on_both_stores!(one_guest_string_is_one_person, a_guest_resumes_as_the_same_person);

#[tokio::test]
async fn guests_get_only_the_public_rooms() {
    let gateway = Gateway::start(&[PUBLIC]).await;
    assert_eq!(gateway.join_with("docs:1", json!({})).await.me()["role"], "viewer");
    assert_eq!(gateway.join_with("demo:1", json!({"token": null})).await.me()["role"], "editor");
    assert_eq!(gateway.turns_away("ticket:1", json!({"guest": "abc"})).await, 4401);
    assert_eq!(gateway.turns_away("queue:1", json!({})).await, 4403);

    let watcher = gateway.watch_with(json!({"rooms": ["queue:1", "ticket:1"]})).await;
    watcher.counts("queue:1", 0).await;
    assert_eq!(watcher.first("error").await["room"], "ticket:1");
    assert_eq!(gateway.watch_with(json!({"rooms": ["ticket:1"]})).await.closed().await, 4401);

    let private = Gateway::start(&[]).await;
    assert_eq!(private.turns_away("demo:1", json!({})).await, 4401);
}

async fn one_guest_string_is_one_person(store: Store) {
    let service = store.start(&[PUBLIC]).await;
    let page = json!({"guest": "a-random-string", "rooms": ["demo:1"]});
    let tabs = [service.a.join_with("demo:1", page.clone()).await, service.b.join_with("demo:1", page.clone()).await];
    let user = tabs[0].me()["userId"].as_str().unwrap().to_owned();
    assert!(user.starts_with("guest:") && !user.contains("a-random-string"), "{user}");
    for field in ["userId", "name", "color"] {
        assert_eq!(tabs[0].me()[field], tabs[1].me()[field]);
    }

    let _strangers = [service.a.join_with("demo:1", json!({})).await, service.b.join_with("demo:1", json!({})).await];
    service.a.api().counts("demo:1", 3).await;
    let others = service.b.watch_with(page).await.counts("demo:1", 2).await;
    assert!(!pluck(&others["viewers"], "userId").contains(&json!(user)));
}

async fn a_guest_resumes_as_the_same_person(store: Store) {
    let service = store.start(&[PUBLIC, LONG_GRACE]).await;
    let asha = service.a.join("demo:1", "asha").await;
    for page in [json!("a-random-string"), Value::Null] {
        let guest = service.a.join_with("demo:1", json!({"guest": page})).await;
        let before = guest.me();
        guest.reset();
        asha.sees(&guest.id(), json!({"status": "reconnecting"})).await;
        let back = service.b.join_with("demo:1", json!({"guest": page, "resume": guest.resume()})).await;
        assert_eq!((back.id(), back.me()), (guest.id(), before));
    }
    let impostor = service.b.join_with("demo:1", json!({"resume": asha.resume()})).await;
    assert_ne!(impostor.me()["userId"], "asha");
    asha.reaches(&impostor).await;
}

#[tokio::test]
async fn guests_in_a_room_get_names_and_colours_of_their_own() {
    let gateway = Gateway::start(&[PUBLIC]).await;
    let (mut guests, mut names, mut colors) = (Vec::new(), HashSet::new(), HashSet::new());
    let mut numbered = false;
    while !numbered {
        let guest = gateway.join_with("demo:1", json!({})).await;
        let name = guest.me()["name"].as_str().unwrap().to_owned();
        numbered = name.ends_with(|last: char| last.is_ascii_digit());
        assert!(name.starts_with("Anonymous ") && names.insert(name.clone()), "{name}");
        assert!(colors.insert(guest.me()["color"].to_string()) || guests.len() >= 8);
        guests.push(guest);
    }
    assert!(guests.len() > 20);
}

#[tokio::test]
async fn a_guest_from_another_site_is_refused() {
    let gateway =
        Gateway::start(&[PUBLIC, ("PRESENCE_GUEST_ORIGINS", "https://a.example:443, https://b.example:8443")]).await;
    let admitted = async |origin: &str, token: Value| {
        let mut answers = Vec::new();
        for (path, t) in [("/v1/rooms/demo:1/ws", "join"), ("/v1/watch", "watch")] {
            let client =
                Client::over(TcpStream::connect(gateway.address).await.unwrap(), path, &[("origin", origin)]).await;
            client.say(t, json!({"token": token, "rooms": ["demo:1"]}));
            client
                .until("a decision", |view| view.closed.is_some() || !view.id.is_empty() || !view.rooms.is_empty())
                .await;
            answers.push(client.view().closed);
        }
        answers
    };
    for origin in [&format!("http://{}", gateway.address), "https://a.example", "https://b.example:8443"] {
        assert_eq!(admitted(origin, Value::Null).await, [None; 2], "{origin}");
    }
    for origin in ["https://c.example", "http://a.example", "https://a.example.c.example", "https://b.example", "null"]
    {
        assert_eq!(admitted(origin, Value::Null).await, [Some(4403); 2], "{origin}");
    }
    assert_eq!(admitted("https://c.example", json!(token("asha"))).await, [None; 2]);
}
