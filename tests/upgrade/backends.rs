//! A backend's calls go to either release, as a load balancer sends them.

use crate::common::*;
use crate::releases::{Pair, both_ways};

both_ways!(
    watchers_and_rest_agree,
    a_viewer_with_no_socket_is_renewed_and_ended_through_the_other,
    a_backends_event_crosses,
    a_kick_and_its_revocation_cross,
);

/// What both releases say of each viewer. A later one may say more.
fn essentials(room: &Value) -> Vec<Vec<Value>> {
    let fields = ["userId", "id", "name", "color", "status", "viewing", "activity", "connections", "since"];
    fields.map(|field| pluck(&room["viewers"], field)).into()
}

async fn watchers_and_rest_agree(Pair { here, there, .. }: &Pair) {
    let watchers = [here.watch(&["doc"], "dana").await, there.watch(&["doc"], "dana").await];
    let _tabs = [here.join("doc", "asha").await, there.join("doc", "asha").await];
    here.api().put("/v1/rooms/doc/viewers/bot", json!({"ttl": 600})).await.no_content();
    let _ben = here.join_with("doc", json!({"token": token("ben"), "activity": "typing", "viewing": "intro"})).await;

    let room = here.api().counts("doc", 3).await;
    assert_eq!(pluck(&room["viewers"], "userId"), ["ben", "asha", "bot"]);
    assert_eq!(pluck(&room["viewers"], "connections"), [1, 2, 1]);
    assert_eq!(essentials(&there.api().viewers("doc").await), essentials(&room));
    for watcher in &watchers {
        watcher.until("what REST says", |view| essentials(view.room("doc")) == essentials(&room)).await;
    }
    for admin in [here.admin(), there.admin()] {
        assert_eq!(pluck(&admin.get("/v1/users/ben/rooms").await.ok()["rooms"], "room"), ["doc"]);
        assert_eq!(pluck(&admin.get("/v1/admin/rooms").await.ok()["rooms"], "connections"), [4]);
        assert_eq!(pluck(&admin.get("/v1/admin/gateways").await.ok()["gateways"], "id").len(), 2);
    }
}

async fn a_viewer_with_no_socket_is_renewed_and_ended_through_the_other(Pair { here, there, .. }: &Pair) {
    const BOT: &str = "/v1/rooms/doc/viewers/bot";
    let members = [here.join("doc", "asha").await, there.join("doc", "ben").await];
    here.api().put(BOT, json!({"ttl": 4})).await.no_content();
    let id = there.api().get(BOT).await.ok()["id"].as_str().unwrap().to_owned();
    there.api().put(BOT, json!({"ttl": 600, "activity": "drafting"})).await.no_content();

    // This one is not renewed, so its end shows that the bot's first ttl is over.
    here.api().put("/v1/rooms/doc/viewers/timer", json!({"ttl": 4})).await.no_content();
    for member in &members {
        assert_eq!(member.first("left").await["reason"], "expired");
        member.sees(&id, json!({"activity": "drafting"})).await;
        assert_eq!(member.view().users(), ["asha", "ben", "bot"]);
    }

    here.api().delete(BOT).await.no_content();
    for member in &members {
        assert_eq!(member.sees_leave(&id).await, "closed");
    }
    there.api().get(BOT).await.problem(404);
}

async fn a_backends_event_crosses(Pair { here, there, .. }: &Pair) {
    let ben = there.join("doc", "ben").await;
    here.api().post("/v1/rooms/doc/events", json!({"name": "saved", "data": 7})).await.no_content();
    assert_eq!(ben.first("event").await, json!({"t": "event", "name": "saved", "data": 7}));
}

async fn a_kick_and_its_revocation_cross(Pair { here, there, .. }: &Pair) {
    let issued_at = |iat: u64| json!({"token": token_with("ben", json!({"iat": iat}))});
    let revoked = issued_at(now() - 1);
    let (ben, watcher) = (there.join_with("doc", revoked.clone()).await, there.watch(&["doc"], "ben").await);
    let others = [here.join("doc", "asha").await, there.join("doc", "chen").await];

    here.admin().delete("/v1/admin/users/ben/connections").await.no_content();
    assert_eq!([ben.closed().await, watcher.closed().await], [4403; 2]);
    for other in &others {
        assert_eq!(other.sees_leave(&ben.id()).await, "kicked");
    }

    // An `iat` is in whole seconds.
    sleep(ms(1200)).await;
    for gateway in [here, there] {
        assert_eq!(gateway.turns_away("doc", revoked.clone()).await, 4401);
        gateway.join_with("doc", issued_at(now())).await.reaches(&others[0]).await;
    }
}
