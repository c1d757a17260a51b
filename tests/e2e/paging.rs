//! Walking a room by `next` while people start and stop typing, which moves them in the list.

use futures_util::future::join_all;

use crate::common::*;

on_both_stores!(a_walk_over_rest_misses_nobody, a_walk_over_the_socket_misses_nobody);

const PEOPLE: usize = 24;
const PAGE: usize = 4;

#[derive(Clone, Copy)]
enum Way {
    Rest,
    Socket,
}

/// A room whose people are numbered in the order of `since` and `userId`.
struct Hall {
    service: Service,
    people: Vec<Client>,
}

impl Hall {
    async fn fill(store: Store) -> Self {
        let service = store.start(&[("PRESENCE_TICK", "1ms")]).await;
        let joins = (0..PEOPLE).map(async |n| service.gateway(n).join("hall", &format!("u{n}")).await);
        let mut people = join_all(joins).await;
        people.sort_by_key(|person| ["since", "userId"].map(|field| person.me()[field].as_str().unwrap().to_owned()));
        for person in &people {
            person.until("everyone", |view| view.peers.len() == PEOPLE).await;
        }
        Self { service, people }
    }

    /// Returns as soon as the store and the socket that walks both have the change.
    async fn change(&self, n: usize, fields: Value) {
        let person = &self.people[n];
        person.set(fields.clone());
        self.people[0].sees(&person.id(), fields.clone()).await;
        let path = format!("/v1/rooms/hall/viewers/{}", person.me()["userId"].as_str().unwrap());
        eventually("the store to have the change", async || {
            let viewer = self.service.a.api().get(&path).await.ok();
            fields.as_object().unwrap().iter().all(|(field, value)| viewer[field] == *value)
        })
        .await;
    }

    /// Over REST, each page comes from another gateway than the last.
    async fn page(&self, way: Way, index: usize, after: Option<&str>) -> Value {
        match way {
            Way::Rest => {
                let after = after.map_or(String::new(), |after| format!("&after={}", encode(after)));
                self.service.gateway(index).api().get(&format!("/v1/rooms/hall/viewers?limit={PAGE}{after}")).await.ok()
            }
            Way::Socket => {
                let (walker, earlier) = (&self.people[0], self.people[0].all("roster").len());
                walker.say("roster", json!({"limit": PAGE, "after": after}));
                walker.nth("roster", earlier).await
            }
        }
    }

    /// Makes one list of changes after each page, and gives the people as they were listed.
    async fn walk(&self, way: Way, changes: &[&[(usize, &Value)]]) -> Vec<usize> {
        let number = |user: Value| self.people.iter().position(|person| person.me()["userId"] == user).unwrap();
        let (mut listed, mut after) = (Vec::new(), None);
        for index in 0..PEOPLE {
            let page = self.page(way, index, after.as_deref()).await;
            let viewers = pluck(&page["viewers"], "userId");
            assert!(viewers.len() <= PAGE, "{page}");
            listed.extend(viewers.into_iter().map(number));
            let Some(next) = page["next"].as_str() else { return listed };
            after = Some(next.to_owned());
            for &(person, fields) in changes.get(index).copied().unwrap_or_default() {
                self.change(person, fields.clone()).await;
            }
        }
        panic!("the pages do not end: {listed:?}");
    }
}

/// The documented order: those with an activity, and then the rest.
fn in_order(typing: &[usize]) -> Vec<usize> {
    let mut everyone: Vec<_> = (0..PEOPLE).collect();
    everyone.sort_by_key(|n| !typing.contains(n));
    everyone
}

async fn a_walk_over_rest_misses_nobody(store: Store) {
    a_walk_misses_nobody_and_repeats_only_those_who_moved(store, Way::Rest).await;
}

async fn a_walk_over_the_socket_misses_nobody(store: Store) {
    a_walk_misses_nobody_and_repeats_only_those_who_moved(store, Way::Socket).await;
}

async fn a_walk_misses_nobody_and_repeats_only_those_who_moved(store: Store, way: Way) {
    let hall = Hall::fill(store).await;
    let (starts, stops) = (&json!({"activity": "typing"}), &json!({"activity": null}));
    let (scrolls, idles) = (&json!({"viewing": "page 2"}), &json!({"status": "idle"}));
    let replies = &json!({"activity": "replying"});

    // A change just before a walk is not a change during it.
    let typing = [2, 3, 5, 6, 7, 9, 11];
    for (index, &person) in typing.iter().enumerate() {
        hall.change(person, starts.clone()).await;
        assert_eq!(hall.walk(way, &[]).await, in_order(&typing[..=index]));
    }

    let changes: [&[_]; 4] = [
        // The first page had 2, 3, 5 and 6.
        &[(1, starts), (2, stops), (11, stops), (3, scrolls), (7, idles)],
        &[(20, starts), (5, stops), (9, scrolls), (15, scrolls)],
        &[(22, starts), (23, starts), (6, idles), (3, replies)],
        &[(22, stops), (4, starts)],
    ];
    let moved = [1, 2, 4, 5, 11, 20, 22, 23];
    let listed = hall.walk(way, &changes).await;

    let missed: Vec<_> = (0..PEOPLE).filter(|n| !listed.contains(n)).collect();
    assert!(missed.is_empty(), "{missed:?} are missing from {listed:?}");
    let unmoved = |list: &[usize]| list.iter().copied().filter(|n| !moved.contains(n)).collect::<Vec<_>>();
    assert_eq!(unmoved(&listed), unmoved(&in_order(&typing)), "in {listed:?}");
}
