//! SIGTERM, and deploys that nobody notices.

use std::cell::{Cell, RefCell};
use std::net::SocketAddr;

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};

use crate::common::*;

on_both_stores!(a_draining_gateway_serves_on_unready_and_then_closes_at_a_steady_pace);

async fn a_draining_gateway_serves_on_unready_and_then_closes_at_a_steady_pace(store: Store) {
    let service = store.start(&[("PRESENCE_DRAIN_DELAY", "2s"), ("PRESENCE_DRAIN", "2s")]).await;
    let gateway = &service.a;
    let mut clients = join_all((0..100).map(async |n| gateway.join("doc", &format!("u{n}")).await)).await;
    clients.push(gateway.watch(&["doc"], "asha").await);

    let start = Instant::now();
    gateway.signal(Signal::SIGTERM);
    eventually_eq("/readyz", 503, async || gateway.anonymous().get("/readyz").await.status).await;
    assert_eq!(gateway.anonymous().get("/healthz").await.status, 200);
    clients.push(gateway.join("doc", "late").await);
    gateway.api().counts("doc", 101).await;
    clients.push(Client::connect(gateway.address, "/v1/watch").await);

    let closes = join_all(clients.iter().map(async |client| (client.closed().await, start.elapsed()))).await;
    assert!(closes.iter().all(|(code, time)| *code == 1012 && *time >= ms(2000)), "{closes:?}");
    assert!(closes.iter().filter(|(_, time)| *time > ms(2500)).count() >= 50, "{closes:?}");
    assert!(gateway.exited().await.success());
    assert!(start.elapsed() < ms(8000));
    assert!(clients.iter().all(|client| client.all("left").is_empty()));
}

#[tokio::test]
async fn whoever_does_not_come_back_after_a_drain_leaves() {
    let service = Store::Redis.start(&[("PRESENCE_DRAIN_DELAY", "0s"), ("PRESENCE_DRAIN", "200ms")]).await;
    let (asha, ben) = (service.a.join("doc", "asha").await, service.b.join("doc", "ben").await);
    // A client that never answers the close must not hold the gateway up.
    ben.read(false);
    service.b.signal(Signal::SIGTERM);
    asha.sees(&ben.id(), json!({"status": "reconnecting"})).await;
    assert!(service.b.exited().await.success());
    assert!(["expired", "timeout"].contains(&asha.sees_leave(&ben.id()).await.as_str()));
}

const ROOMS: usize = 50;
const ROOM_SIZE: usize = 20;

/// Someone whose client resumes wherever the load balancer sends it. Every socket is kept, to be examined.
struct Person {
    room: String,
    join: Value,
    sockets: RefCell<Vec<Client>>,
}

impl Person {
    async fn stay(&self, mut socket: Client, balancer: &Cell<SocketAddr>, deploy: &tokio::sync::Notify) {
        let done = deploy.notified();
        tokio::pin!(done);
        loop {
            tokio::select! {
                biased;
                code = socket.ends() => assert_eq!(code, 1012),
                () = &mut done => return self.sockets.borrow_mut().push(socket),
            }
            let mut join = self.join.clone();
            join["resume"] = json!(socket.resume());
            let next = Client::join(balancer.get(), &self.room, join).await;
            assert_eq!(next.id(), socket.id());
            assert_eq!(next.view().users().len(), ROOM_SIZE);
            self.sockets.borrow_mut().push(std::mem::replace(&mut socket, next));
        }
    }
}

#[tokio::test]
async fn a_rolling_restart_under_a_thousand_clients_shows_nobody_leaving_or_joining() {
    let redis = Redis::start().await;
    let settings = [("PRESENCE_DRAIN_DELAY", "200ms"), ("PRESENCE_DRAIN", "3s")];
    let start = async || Gateway::on(&redis, &settings).await;
    // The third gateway takes no members and is never restarted, so it can count throughout.
    let (a, b, observer) = tokio::join!(start(), start(), start());
    let old = [a, b];

    let rooms: Vec<_> = (0..ROOMS).map(|n| format!("doc:{n}")).collect();
    let person = |n: usize| Person {
        room: rooms[n / ROOM_SIZE].clone(),
        join: json!({"token": token(&format!("u{n}")), "viewing": "intro"}),
        sockets: RefCell::default(),
    };
    let people: Vec<_> = (0..ROOMS * ROOM_SIZE).map(person).collect();
    let joins = people.iter().enumerate().map(|(n, person)| old[n % 2].join_with(&person.room, person.join.clone()));
    let sockets: Vec<_> = stream::iter(joins).buffered(20).collect().await;
    for socket in &sockets {
        socket.until("a full room", |view| view.peers.len() == ROOM_SIZE).await;
    }
    let joined_before: Vec<_> = sockets.iter().map(|socket| socket.all("joined").len()).collect();
    let query = json!({"rooms": rooms, "status": ["active"], "limit": 0});
    let mut watch = query.clone();
    watch["token"] = json!(token("observer"));
    let watcher = observer.watch_with(watch).await;

    let (balancer, deploy) = (Cell::new(old[1].address), tokio::sync::Notify::new());
    let restart = async {
        let mut new = Vec::new();
        for gateway in &old {
            gateway.signal(Signal::SIGTERM);
            while gateway.status().is_none() {
                let answer = observer.api().post("/v1/viewers/query", query.clone()).await.ok();
                assert!(rooms.iter().all(|room| answer["rooms"][room]["count"] == ROOM_SIZE), "{answer}");
                sleep(ms(200)).await;
            }
            assert!(gateway.exited().await.success());
            new.push(start().await);
            balancer.set(new[0].address);
        }
        let gateways =
            async || observer.admin().get("/v1/admin/gateways").await.ok()["gateways"].as_array().unwrap().len();
        eventually_eq("the old gateways' leases to end", 3, gateways).await;
        sleep(ms(1500)).await;
        deploy.notify_waiters();
        new
    };
    let stays = people.iter().zip(sockets).map(|(person, socket)| person.stay(socket, &balancer, &deploy));
    let (_, _new) = tokio::join!(join_all(stays), restart);

    // All stay connected to the end, or the later ones would see the earlier ones go.
    let sockets: Vec<_> = people.iter().map(|person| person.sockets.take()).collect();
    for (sockets, joined_before) in sockets.iter().zip(joined_before) {
        let count = |t| sockets.iter().map(|socket| socket.all(t).len()).sum::<usize>();
        assert_eq!((count("left"), count("joined")), (0, joined_before));
        assert!(sockets.len() > 1);
        sockets
            .last()
            .unwrap()
            .until("everyone active", |view| view.peers.values().all(|peer| peer["status"] == "active"))
            .await;
    }
    assert_eq!(pluck(&watcher.all("viewers").into(), "count"), [ROOM_SIZE; ROOMS]);
}
