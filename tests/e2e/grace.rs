//! Whose place is kept when a socket ends, for how long, and how many places one person may keep.

use futures_util::future::join_all;

use crate::common::*;

on_both_stores!(
    a_user_who_keeps_dropping_keeps_their_newest_eight_places,
    a_guest_with_no_key_who_keeps_dropping_makes_no_crowd,
    sixty_tabs_of_one_user_make_no_crowd,
    a_gateway_keeps_no_more_guests_places_than_it_takes_guests,
    a_gateway_keeps_no_more_of_a_users_places_than_it_takes_sockets,
    going_away_keeps_the_place_for_three_seconds,
    going_away_keeps_the_place_no_longer_than_the_grace,
);

/// What Firefox closes a socket with when it starts a download, though the page stays.
const GOING_AWAY: u16 = 1001;
const KEEP_MY_PLACE: u16 = 4000;

/// Waits until the room is told what became of an entry: `reconnecting`, or the reason for its leaving.
async fn first_news_of(id: &str, witness: &Client) -> Value {
    let news = |view: &View| {
        let event = view.events.iter().find(|event| {
            event["id"] == id && (event["t"] == "left" || event["t"] == "changed" && event["status"] == "reconnecting")
        })?;
        event.get("reason").or(event.get("status")).cloned()
    };
    witness.until(&format!("news of {id}"), |view| news(view).is_some()).await;
    news(&witness.view()).unwrap()
}

async fn a_user_who_keeps_dropping_keeps_their_newest_eight_places(store: Store) {
    drops_sixty_times(store, 1).await;
}

#[tokio::test]
async fn the_eight_places_are_counted_over_all_gateways() {
    drops_sixty_times(Store::Redis, 2).await;
}

async fn drops_sixty_times(store: Store, gateways: usize) {
    let service = store.start(&[LONG_GRACE, ("PRESENCE_TICK", "10ms")]).await;
    let others = [service.a.join("doc", "asha").await, service.b.join("doc", "ben").await];
    let viewer = json!({"token": token_with("chen", json!({"rooms": {"doc": "viewer"}}))});
    let live_tab = service.a.join_with("doc", viewer.clone()).await;

    let mut dropped = Vec::new();
    for n in 0..60 {
        let chen = service.gateway(n % gateways).join_with("doc", viewer.clone()).await;
        chen.close(KEEP_MY_PLACE);
        let id = chen.id();
        for other in &others {
            other.until("the drop", |view| view.summary.is_some() || view.peer(&id)["status"] == "reconnecting").await;
            assert!(other.view().summary.is_none(), "three people are a crowd after {n} drops");
        }
        dropped.push(id);
    }

    let (surplus, newest) = dropped.split_at(dropped.len() - 8);
    for other in &others {
        for id in surplus {
            assert_eq!(other.sees_leave(id).await, "timeout");
        }
        live_tab.reaches(other).await;
        assert!(newest.iter().all(|id| other.peer(id)["status"] == "reconnecting"));
        assert_eq!((other.all("left").len(), other.all("snapshot").len()), (surplus.len(), 1));
    }
    assert_eq!(service.b.admin().get("/v1/admin/rooms/doc").await.ok()["connections"], 3 + 8);
}

async fn a_guest_with_no_key_who_keeps_dropping_makes_no_crowd(store: Store) {
    let settings = [LONG_GRACE, ("PRESENCE_TICK", "10ms"), ("PRESENCE_PUBLIC_ROOMS", "doc=viewer")];
    let service = store.start(&settings).await;
    let asha = service.b.join("doc", "asha").await;
    for n in 0..60 {
        let guest = service.a.join_with("doc", json!({})).await;
        guest.close(KEEP_MY_PLACE);
        let id = guest.id();
        asha.until("the drop", |view| view.summary.is_some() || view.peer(&id)["status"] == "reconnecting").await;
        assert!(asha.view().summary.is_none(), "two people are a crowd after {n} drops");
    }
    assert_eq!(service.a.admin().get("/v1/admin/rooms/doc").await.ok()["crowd"], false);
}

async fn sixty_tabs_of_one_user_make_no_crowd(store: Store) {
    let service = store.start(&[]).await;
    let asha = service.a.join("doc", "asha").await;
    let tabs = join_all((0..60).map(|n| service.gateway(n).join("doc", "ben"))).await;

    for member in tabs.iter().chain([&asha]) {
        member.until("every tab", |view| view.summary.is_some() || view.peers.len() == 61).await;
        let view = member.view();
        assert_eq!((view.summary.is_some(), view.tick, view.closed), (false, 50, None), "two people are a crowd");
    }
    for gateway in [&service.a, &service.b] {
        let room = gateway.admin().get("/v1/admin/rooms/doc").await.ok();
        assert_eq!(json!([room["users"], room["connections"], room["tick"], room["crowd"]]), json!([2, 61, 50, false]));
    }
}

async fn a_gateway_keeps_no_more_guests_places_than_it_takes_guests(store: Store) {
    let guest = |n| json!({"guest": format!("a-random-string-{n}")});
    keeps_three_places(store, "PRESENCE_MAX_GUESTS", guest).await;
}

async fn a_gateway_keeps_no_more_of_a_users_places_than_it_takes_sockets(store: Store) {
    keeps_three_places(store, "PRESENCE_MAX_USER_SOCKETS", |_| json!({"token": token("ben")})).await;
}

async fn keeps_three_places(store: Store, limit: &str, identity: fn(usize) -> Value) {
    let service = store.start(&[LONG_GRACE, (limit, "3"), ("PRESENCE_PUBLIC_ROOMS", "doc:*=viewer")]).await;
    let drop_in_room = async |n: usize, join: Value| {
        let room = format!("doc:{n}");
        let witness = service.b.join(&room, &format!("witness{n}")).await;
        let member = service.a.join_with(&room, join).await;
        witness.sees(&member.id(), json!({})).await;
        member.close(KEEP_MY_PLACE);
        (member, witness)
    };

    let mut kept = Vec::new();
    for n in 0..3 {
        let (member, witness) = drop_in_room(n, identity(n)).await;
        assert_eq!(first_news_of(&member.id(), &witness).await, "reconnecting");
        kept.push((member, witness));
    }
    let (one_too_many, witness) = drop_in_room(3, identity(3)).await;
    assert_eq!(witness.sees_leave(&one_too_many.id()).await, "timeout");

    let (another_user, witness) = drop_in_room(4, json!({"token": token("chen")})).await;
    assert_eq!(first_news_of(&another_user.id(), &witness).await, "reconnecting");

    // A resume makes room for the next.
    let mut resume = identity(0);
    resume["resume"] = json!(kept[0].0.resume());
    let resumed = service.a.join_with("doc:0", resume).await;
    assert_eq!(resumed.id(), kept[0].0.id());
    let (next, witness) = drop_in_room(5, identity(5)).await;
    assert_eq!(first_news_of(&next.id(), &witness).await, "reconnecting");
    assert!(kept.iter().all(|(_, witness)| witness.all("left").is_empty()));
}

async fn going_away_keeps_the_place_for_three_seconds(store: Store) {
    let service = store.start(&[LONG_GRACE]).await;
    let (ben, chen) = (service.b.join("doc", "ben").await, service.b.join("doc", "chen").await);
    let asha = service.a.join("doc", "asha").await;

    ben.close(GOING_AWAY);
    assert_eq!(first_news_of(&ben.id(), &asha).await, "reconnecting");
    let resumed = service.a.join_with("doc", json!({"token": token("ben"), "resume": ben.resume()})).await;
    assert_eq!(resumed.id(), ben.id());

    let closed = Instant::now();
    chen.close(GOING_AWAY);
    assert_eq!(first_news_of(&chen.id(), &asha).await, "reconnecting");
    assert_eq!(asha.sees_leave(&chen.id()).await, "closed");
    assert!(closed.elapsed() >= ms(3000), "left after {:?}", closed.elapsed());

    // Ben's three seconds are over too.
    resumed.reaches(&asha).await;
    assert_eq!(pluck(&asha.all("left").into(), "id"), [chen.id()]);
}

async fn going_away_keeps_the_place_no_longer_than_the_grace(store: Store) {
    let service = store.start(&[("PRESENCE_GRACE", "1s")]).await;
    let (ben, chen) = (service.b.join("doc", "ben").await, service.b.join("doc", "chen").await);
    let asha = service.a.join("doc", "asha").await;

    ben.close(GOING_AWAY);
    assert_eq!(first_news_of(&ben.id(), &asha).await, "reconnecting");
    // Chen's grace starts later, so it ends later.
    chen.close(KEEP_MY_PLACE);
    assert_eq!(asha.sees_leave(&chen.id()).await, "timeout");
    assert_eq!(asha.peer(&ben.id()), Value::Null);
    assert_eq!(asha.sees_leave(&ben.id()).await, "closed");
}
