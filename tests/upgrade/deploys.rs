//! Every gateway is replaced in turn by the new release, and then by the old one again.

use futures_util::future::join_all;

use crate::common::*;
use crate::releases::{Pair, Release};

const PEOPLE: usize = 12;

/// Someone whose client resumes when its gateway restarts. Earlier sockets are kept, to be examined.
struct Person {
    user: String,
    side: usize,
    sockets: Vec<Client>,
}

impl Person {
    fn socket(&self) -> &Client {
        self.sockets.last().unwrap()
    }

    async fn move_to(&mut self, gateway: &Gateway) {
        assert_eq!(self.socket().closed().await, 1012);
        let resumed =
            gateway.join_with("doc", json!({"token": token(&self.user), "resume": self.socket().resume()})).await;
        assert_eq!((resumed.id(), resumed.view().peers.len()), (self.socket().id(), PEOPLE));
        self.sockets.push(resumed);
    }
}

#[tokio::test]
async fn a_rolling_deploy_and_its_rollback_show_nobody_leaving() {
    // These two take no members and are never replaced, so they can count throughout.
    let observers = Pair::start(Release::Old, Release::New).await;
    let redis = &observers.redis;
    let mut gateways = [Release::Old.start(redis).await, Release::Old.start(redis).await];
    let mut people = Vec::new();
    for n in 0..PEOPLE {
        let (user, side) = (format!("u{n}"), n % 2);
        people.push(Person { sockets: vec![gateways[side].join("doc", &user).await], user, side });
    }
    let watchers = [observers.here.watch(&["doc"], "dana").await, observers.there.watch(&["doc"], "dana").await];

    for release in [Release::New, Release::Old] {
        for (side, gateway) in gateways.iter_mut().enumerate() {
            let replaced = std::mem::replace(gateway, release.start(redis).await);
            replaced.signal(Signal::SIGTERM);
            let movers = people.iter_mut().filter(|person| person.side == side);
            join_all(movers.map(|person| person.move_to(gateway))).await;
            assert!(replaced.exited().await.success());

            people[0].socket().reaches(people[1].socket()).await;
            people[1].socket().reaches(people[0].socket()).await;
            assert_eq!(gateway.api().viewers("doc").await["count"], PEOPLE);
        }
    }

    let alive = async || pluck(&observers.here.admin().get("/v1/admin/gateways").await.ok()["gateways"], "id").len();
    eventually_eq("the replaced gateways' leases to end", 4, alive).await;
    // Time for a sweep that should find nothing.
    sleep(ms(1500)).await;
    for person in &people {
        person
            .socket()
            .until("everyone active", |view| view.peers.values().all(|peer| peer["status"] == "active"))
            .await;
        assert!(person.sockets.iter().all(|socket| socket.all("left").is_empty()), "{} saw someone leave", person.user);
    }
    for watcher in &watchers {
        let counts = pluck(&watcher.all("viewers").into(), "count");
        assert!(counts.iter().all(|count| *count == PEOPLE), "a watcher counted {counts:?}");
    }
    observers.every_key_has_an_expiry().await;
}
