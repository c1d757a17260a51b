//! Heartbeats, the grace, resuming and gateways that die: never a ghost, never a flicker.

use tokio_tungstenite::tungstenite::Message;

use crate::common::*;

on_both_stores!(
    the_close_code_decides_between_leaving_and_waiting,
    a_dropped_socket_leaves_when_the_grace_runs_out,
    a_silent_client_times_out,
    a_dropped_socket_resumes_and_nobody_sees_it_leave,
    resuming_takes_over_from_a_socket_that_is_still_open,
    a_resume_that_does_not_fit_makes_an_ordinary_join,
);

const QUICK_HEARTBEAT: [(&str, &str); 2] = [("PRESENCE_HEARTBEAT", "400ms"), ("PRESENCE_TIMEOUT", "2s")];

async fn the_close_code_decides_between_leaving_and_waiting(store: Store) {
    let service = store.start(&[LONG_GRACE]).await;
    let asha = service.a.join("doc", "asha").await;
    let visitor = async || {
        let ben = service.b.join_with("doc", json!({"token": token("ben"), "c": [1.5, 1.5]})).await;
        asha.sees(&ben.id(), json!({"cursor": [1.5, 1.5]})).await;
        ben
    };
    for code in [Some(1000), Some(1001), None] {
        let ben = visitor().await;
        code.map_or_else(|| ben.send(Message::Close(None)), |code| ben.close(code));
        assert_eq!(asha.sees_leave(&ben.id()).await, "closed", "{code:?}");
        assert_ne!(ben.closed().await, 1006, "the close was not answered");
    }
    // A client that uses one of the server's own codes does not get that code's effect.
    for code in [Some(4000), Some(1011), Some(4403), None] {
        let ben = visitor().await;
        code.map_or_else(|| ben.reset(), |code| ben.close(code));
        asha.sees(&ben.id(), json!({"status": "reconnecting", "cursor": null})).await;
    }
    assert_eq!(asha.all("left").len(), 3);
}

async fn a_dropped_socket_leaves_when_the_grace_runs_out(store: Store) {
    let service = store.start(&[("PRESENCE_GRACE", "1s")]).await;
    let (asha, ben) = (service.a.join("doc", "asha").await, service.b.join("doc", "ben").await);
    let alone = service.b.join("empty", "cleo").await;
    let dropped = Instant::now();
    ben.reset();
    alone.reset();
    assert_eq!(asha.sees_leave(&ben.id()).await, "timeout");
    assert!(dropped.elapsed() >= ms(1000));
    service.b.api().counts("doc", 1).await;
    service.a.api().counts("empty", 0).await;

    let late = service.a.join_with("doc", json!({"token": token("ben"), "resume": ben.resume()})).await;
    assert_ne!(late.id(), ben.id());
}

async fn a_silent_client_times_out(store: Store) {
    let service = store.start(&[&QUICK_HEARTBEAT[..], &[LONG_GRACE]].concat()).await;
    let asha = service.a.join("doc", "asha").await;
    let last_word = Instant::now();
    let (silent, watcher) = (service.b.join("doc", "ben").await, service.b.watch(&["doc"], "cleo").await);
    silent.answer_pings(false);
    watcher.answer_pings(false);

    assert_eq!(asha.sees_leave(&silent.id()).await, "timeout");
    assert!((ms(2000)..ms(5000)).contains(&last_word.elapsed()), "{:?}", last_word.elapsed());
    assert_eq!([silent.closed().await, watcher.closed().await], [4408; 2]);
    assert_eq!(silent.first("ping").await["heartbeat"], 400);
    asha.reaches(&asha).await;
}

/// A proxy cuts a socket on which the server says nothing, whatever the client sends.
#[tokio::test]
async fn the_server_is_never_quiet_for_long_and_any_message_is_a_heartbeat() {
    let gateway = Gateway::start(&[("PRESENCE_HEARTBEAT", "1s"), ("PRESENCE_TIMEOUT", "3s")]).await;
    let (idle, mover, repeater) =
        (gateway.join("a", "asha").await, gateway.join("b", "ben").await, gateway.join("c", "cleo").await);
    let watcher = gateway.watch(&["d"], "dev").await;
    mover.answer_pings(false);
    repeater.answer_pings(false);
    for n in 0..50 {
        mover.set(json!({"c": [n, n]}));
        repeater.say("pong", json!({}));
        sleep(ms(100)).await;
    }
    for client in [&idle, &mover, &repeater, &watcher] {
        let view = client.view();
        let times: Vec<_> = view.frames.iter().map(|(time, _)| *time).chain([Instant::now()]).collect();
        let longest = times.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap();
        assert!(longest < ms(2000), "{} heard nothing for {longest:?}", view.id);
        assert_eq!(view.closed, None);
    }
}

#[tokio::test]
async fn silence_counts_only_while_the_gateway_runs() {
    let gateway = Gateway::start(&QUICK_HEARTBEAT).await;
    let (asha, ben) = (gateway.join("doc", "asha").await, gateway.join("doc", "ben").await);
    gateway.signal(Signal::SIGSTOP);
    sleep(ms(3000)).await;
    let pings = asha.all("ping").len();
    gateway.signal(Signal::SIGCONT);
    asha.nth("ping", pings + 1).await;
    ben.reaches(&asha).await;
    assert!(asha.all("left").is_empty());
}

async fn a_dropped_socket_resumes_and_nobody_sees_it_leave(store: Store) {
    let service = store.start(&[("PRESENCE_GRACE", "3s")]).await;
    let others = [service.a.join("doc", "asha").await, service.b.join("doc", "cleo").await];
    let old = json!({"token": token("ben"), "viewing": "intro", "activity": "typing", "data": 1, "selection": 2});
    let mut ben = service.a.join_with("doc", old).await;
    let (id, resume, since) = (ben.id(), ben.resume(), ben.me()["since"].clone());
    assert!(resume.len() >= 20 && resume != others[0].resume());

    let fields = json!({"token": token("ben"), "resume": resume, "viewing": "intro", "data": 3, "c": [1.5, 1.5]});
    let expected = json!({
        "status": "active", "since": since, "viewing": "intro", "data": 3, "cursor": [1.5, 1.5],
        "activity": null, "selection": null,
    });
    // Over to the other gateway, back with unchanged fields, and once on the same one.
    for gateway in [&service.b, &service.a, &service.a] {
        ben.reset();
        for other in &others {
            other.sees(&id, json!({"status": "reconnecting"})).await;
        }
        ben = gateway.join_with("doc", fields.clone()).await;
        assert_eq!((&ben.id(), &ben.resume()), (&id, &resume));
        for other in &others {
            other.sees(&id, expected.clone()).await;
        }
    }

    // The graces that were begun must not end the entry later.
    sleep(ms(3500)).await;
    for other in &others {
        other.sees(&id, expected.clone()).await;
        assert!(other.all("left").is_empty());
        assert_eq!(other.all("joined").iter().filter(|event| event["id"] == id).count(), 1);
    }
    assert_eq!(service.b.api().get("/v1/rooms/doc/viewers/ben").await.ok()["status"], "active");
}

async fn resuming_takes_over_from_a_socket_that_is_still_open(store: Store) {
    let service = store.start(&[]).await;
    let asha = service.a.join("doc", "asha").await;
    let mut ben = service.a.join("doc", "ben").await;
    for (index, gateway) in [&service.b, &service.b, &service.a].into_iter().enumerate() {
        let new = gateway.join_with("doc", json!({"token": token("ben"), "resume": ben.resume(), "data": index})).await;
        assert_eq!((new.id(), ben.closed().await), (ben.id(), 4409));
        asha.sees(&new.id(), json!({"data": index})).await;
        ben = new;
    }
    ben.reaches(&asha).await;
    assert_eq!((asha.all("joined").len(), asha.all("left").len()), (1, 0));
    assert!(asha.all("changed").iter().all(|change| change["status"] != "reconnecting"));
}

async fn a_resume_that_does_not_fit_makes_an_ordinary_join(store: Store) {
    let service = store.start(&[]).await;
    let (asha, gone) = (service.a.join("doc", "asha").await, service.a.join("doc", "ben").await);
    asha.sees(&gone.id(), json!({})).await;
    gone.close(1000);
    asha.sees_leave(&gone.id()).await;

    for (room, user, resume) in [
        ("doc", "ben", gone.resume()),
        ("doc", "ben", asha.resume()),
        ("other", "asha", asha.resume()),
        ("doc", "asha", asha.id()),
        ("doc", "asha", "made up".to_owned()),
    ] {
        let client = service.b.join_with(room, json!({"token": token(user), "resume": resume})).await;
        assert!(![asha.id(), gone.id()].contains(&client.id()), "{user} resumed in {room} with {resume}");
        assert_eq!(client.me()["userId"], user);
    }
    asha.reaches(&asha).await;
}

#[tokio::test]
async fn the_people_of_a_killed_gateway_leave_once_when_its_lease_ends() {
    let service = Store::Redis.start(&[LONG_GRACE]).await;
    let doomed = Gateway::on(service.redis(), &[LEASE]).await;
    let survivors = [service.a.join("doc", "asha").await, service.b.join("doc", "ben").await];
    let lost = [doomed.join("doc", "u1").await, doomed.join("doc", "u2").await, doomed.join("doc", "u3").await];
    let _alone = doomed.join("unvisited", "u1").await;
    let mover = doomed.join("moving", "cleo").await;
    let witness = service.b.join("moving", "ben").await;
    let watcher = service.a.watch(&["doc", "unvisited"], "dev").await;
    watcher.counts("doc", 5).await;
    watcher.counts("unvisited", 1).await;

    let killed = Instant::now();
    doomed.kill();
    let moved = service.a.join_with("moving", json!({"token": token("cleo"), "resume": mover.resume()})).await;
    assert_eq!(moved.id(), mover.id());
    for survivor in &survivors {
        for client in &lost {
            assert_eq!(survivor.sees_leave(&client.id()).await, "expired");
        }
    }
    assert!((ms(3500)..ms(9000)).contains(&killed.elapsed()), "a lease of 5 s ended in {:?}", killed.elapsed());

    watcher.counts("doc", 2).await;
    watcher.counts("unvisited", 0).await;
    for index in 0..2 {
        let admin = service.gateway(index).admin();
        assert_eq!(pluck(&admin.viewers("doc").await["viewers"], "userId"), ["asha", "ben"]);
        assert_eq!(admin.post("/v1/viewers/query", json!({"rooms": ["doc"]})).await.ok()["rooms"]["doc"]["count"], 2);
        admin.get("/v1/rooms/doc/viewers/u1").await.problem(404);
        assert_eq!(admin.get("/v1/users/u1/rooms").await.ok()["rooms"], json!([]));
        assert_eq!(admin.get("/v1/admin/rooms/doc").await.ok()["connections"], 2);
        assert_eq!(pluck(&admin.get("/v1/admin/rooms").await.ok()["rooms"], "room"), ["doc", "moving"]);
        assert_eq!(pluck(&admin.get("/v1/admin/gateways").await.ok()["gateways"], "id").len(), 2);
        survivors[index].reaches(&survivors[1 - index]).await;
        assert_eq!(survivors[1 - index].all("left").len(), 3);
    }
    moved.reaches(&witness).await;
    assert!(witness.all("left").is_empty());
}
