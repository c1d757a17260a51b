//! People on one release, as those on the other see them.

use crate::common::*;
use crate::releases::{Pair, both_ways};

both_ways!(
    joins_changes_cursors_events_and_leaves_cross,
    a_latecomer_gets_the_current_values,
    a_resume_keeps_the_id_and_nobody_sees_it_leave,
    the_people_of_a_killed_gateway_are_swept,
);

async fn joins_changes_cursors_events_and_leaves_cross(Pair { here, there, .. }: &Pair) {
    let ben = there.join("doc", "ben").await;
    let profile = json!({"name": "Asha", "color": "#0e7490", "avatar": "/asha.png", "info": {"team": "billing"}});
    let asha = here.join_with("doc", json!({"token": token_with("asha", profile.clone())})).await;
    ben.sees(&asha.id(), profile).await;
    ben.sees(&asha.id(), asha.me()).await;

    for fields in [
        json!({"viewing": "intro", "activity": "typing", "following": ben.id()}),
        json!({"cursor": [1.5, 2.5], "viewport": [0.5, 0.5, 9.5, 9.5], "selection": {"from": 1}, "data": ["a"]}),
        json!({"activity": null, "following": null, "cursor": null, "data": null}),
        json!({"status": "idle"}),
    ] {
        asha.set(fields.clone());
        ben.sees(&asha.id(), fields).await;
    }

    asha.say("event", json!({"name": "wave", "data": 1}));
    let wave = json!({"t": "event", "by": asha.id(), "userId": "asha", "name": "wave", "data": 1});
    assert_eq!(ben.first("event").await, wave);

    asha.close(1000);
    assert_eq!(ben.sees_leave(&asha.id()).await, "closed");
    assert_eq!(["joined", "event", "left"].map(|t| ben.all(t).len()), [1; 3]);
}

async fn a_latecomer_gets_the_current_values(Pair { here, there, .. }: &Pair) {
    let fields = json!({"viewing": "intro", "cursor": [1.5, 2.5], "data": "a draft"});
    let asha = here.join("doc", "asha").await;
    asha.set(fields.clone());
    asha.sees(&asha.id(), fields.clone()).await;

    let ben = there.join("doc", "ben").await;
    assert_eq!(ben.first("snapshot").await["peers"][asha.id()]["userId"], "asha");
    ben.sees(&asha.id(), fields).await;
}

async fn a_resume_keeps_the_id_and_nobody_sees_it_leave(Pair { here, there, .. }: &Pair) {
    let others = [here.join("doc", "asha").await, there.join("doc", "chen").await];
    let dropped = here.join("doc", "ben").await;
    let (id, since) = (dropped.id(), dropped.me()["since"].clone());
    let resume = json!({"token": token("ben"), "resume": dropped.resume(), "c": [1.5, 1.5]});

    dropped.reset();
    for other in &others {
        other.sees(&id, json!({"status": "reconnecting"})).await;
    }
    let resumed = there.join_with("doc", resume.clone()).await;
    assert_eq!(resumed.id(), id);
    for other in &others {
        other.sees(&id, json!({"status": "active", "since": since, "cursor": [1.5, 1.5]})).await;
    }

    // And back, from a socket that is still open.
    let back = here.join_with("doc", resume).await;
    assert_eq!((back.id(), resumed.closed().await), (id, 4409));
    for other in &others {
        back.reaches(other).await;
        assert_eq!(other.all("left"), [] as [Value; 0]);
    }
}

async fn the_people_of_a_killed_gateway_are_swept(Pair { here, there, .. }: &Pair) {
    let (asha, _alone) = (here.join("doc", "asha").await, here.join("unvisited", "asha").await);
    let ben = there.join("doc", "ben").await;
    there.api().counts("unvisited", 1).await;

    here.kill();
    assert_eq!(ben.sees_leave(&asha.id()).await, "expired");
    there.api().counts("doc", 1).await;
    there.api().counts("unvisited", 0).await;
    assert_eq!(there.api().get("/v1/users/asha/rooms").await.ok()["rooms"], json!([]));
}
