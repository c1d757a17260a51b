//! Redis is far away or slow. Nobody waits behind someone else's load, and a wait that ran out is not a success.

use futures_util::future::join_all;

use super::rig::*;
use crate::common::*;

const LATENCY: Duration = Duration::from_millis(20);

/// Enough that loading them in the order of arrival takes longer than a resume waits.
const WATCHERS: usize = 10;
const ROOMS_EACH: usize = 500;

/// Two gateways on one Redis: one beside it, and one across a link.
struct Sites {
    near: Gateway,
    far: Gateway,
    link: Link,
    _redis: Node,
}

impl Sites {
    async fn start(settings: Settings<'_>) -> Self {
        let redis = redis_in_use().await;
        let link = Link::with_latency(redis.port(), LATENCY).await;
        let settings = [&[("PRESENCE_PUBLIC_ROOMS", "ticket:*=watcher")], settings].concat();
        let (near, far) = (gateway_with(&redis.url(), &settings).await, gateway_with(&link.url(), &settings).await);
        Self { near, far, link, _redis: redis }
    }
}

/// Watchers of thousands of rooms, no two of them the same.
struct HelpDesk(Vec<Client>);

impl HelpDesk {
    /// Returns once the gateway has begun to load the rooms.
    async fn open(gateway: &Gateway, identity: fn(usize) -> Value) -> Self {
        let watch = async |n| {
            let mut fields = identity(n);
            fields["rooms"] = (0..ROOMS_EACH).map(|room| format!("ticket:{n}:{room}")).collect();
            let watcher = gateway.watch_with(fields).await;
            watcher.first("ping").await;
            watcher
        };
        let desk = Self(join_all((0..WATCHERS).map(watch)).await);
        eventually("the first room", async || desk.loaded() > 0).await;
        desk
    }

    fn loaded(&self) -> usize {
        self.0.iter().map(|watcher| watcher.view().rooms.len()).sum()
    }

    async fn loads_every_room(&self) {
        for watcher in &self.0 {
            watcher.until("every room", |view| view.rooms.len() == ROOMS_EACH).await;
        }
    }
}

fn many_users(n: usize) -> Value {
    json!({"token": token(&format!("agent{n}"))})
}

fn one_user(_: usize) -> Value {
    json!({"token": token("agent")})
}

fn guests(n: usize) -> Value {
    json!({"guest": format!("a-random-string-{n}")})
}

#[tokio::test(flavor = "multi_thread")]
async fn members_resume_unseen_while_users_load_thousands_of_rooms() {
    members_resume_unseen_beside(many_users).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn members_resume_unseen_while_guests_load_thousands_of_rooms() {
    members_resume_unseen_beside(guests).await;
}

async fn members_resume_unseen_beside(watchers: fn(usize) -> Value) {
    let _load_guard = one_load_at_a_time().await;
    let Sites { near, far, .. } = &Sites::start(&[LEASE]).await;
    let rooms: Vec<_> = (0..10).map(|n| format!("doc:{n}")).collect();
    let pairs = join_all(rooms.iter().map(async |room| (near.join(room, "asha").await, near.join(room, "ben").await)));
    let pairs = pairs.await;
    let desk = HelpDesk::open(far, watchers).await;

    let resume = async |(room, (asha, ben)): (&String, &(Client, Client))| {
        ben.reset();
        let resumed = far.join_with(room, json!({"token": token("ben"), "resume": ben.resume()})).await;
        assert_eq!(resumed.id(), ben.id(), "the resume in {room} became a new entry");
        resumed.reaches(asha).await;
        resumed
    };
    let resumes = join_all(rooms.iter().zip(&pairs).map(resume));
    let polls = async {
        let (backend, start) = (far.api(), Instant::now());
        while desk.loaded() < WATCHERS * ROOMS_EACH && start.elapsed() < WAIT_TIMEOUT {
            let reply = backend.post("/v1/viewers/query", json!({"rooms": rooms})).await;
            let is_right = |room| pluck(&reply.json["rooms"][room]["viewers"], "connections") == [1, 1];
            assert!(reply.status == 503 || rooms.iter().all(is_right), "{}", reply.text);
            sleep(ms(100)).await;
        }
    };
    let (resumed, ()) = tokio::join!(resumes, polls);

    desk.loads_every_room().await;
    for ((asha, _), ben) in pairs.iter().zip(&resumed) {
        ben.reaches(asha).await;
        assert_eq!([asha.all("left"), ben.all("left")].concat(), [] as [Value; 0]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn rest_counts_a_newcomer_while_watchers_load_thousands_of_rooms() {
    let _load_guard = one_load_at_a_time().await;
    let Sites { far, .. } = &Sites::start(&[LEASE]).await;
    let _desk = HelpDesk::open(far, many_users).await;

    let _asha = far.join("doc", "asha").await;
    eventually("REST to answer", async || {
        let reply = far.api().get("/v1/rooms/doc/viewers").await;
        assert!(reply.status == 503 || reply.json["count"] == 1, "{}", reply.text);
        reply.status == 200
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_watch_of_one_room_overtakes_another_users_thousands() {
    a_watch_of_one_room_overtakes(one_user).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_watch_of_one_room_overtakes_the_guests_thousands() {
    a_watch_of_one_room_overtakes(guests).await;
}

async fn a_watch_of_one_room_overtakes(watchers: fn(usize) -> Value) {
    let _load_guard = one_load_at_a_time().await;
    let Sites { far, .. } = &Sites::start(&[]).await;
    let desk = HelpDesk::open(far, watchers).await;

    let _asha = far.watch(&["doc"], "asha").await;
    // Answers are gathered for a moment before they are sent, so even the last in line is ahead of a few.
    let (ahead, all) = (desk.loaded(), WATCHERS * ROOMS_EACH);
    assert!(ahead < all * 3 / 4, "{ahead} of {all} rooms came first");
    desk.loads_every_room().await;
}

/// With these, a stall of a second or two is no outage.
const LONG_TIMEOUTS: [(&str, &str); 2] = [LONG_LEASE, ("PRESENCE_REDIS_TIMEOUT", "20s")];

#[tokio::test]
async fn a_joiner_who_is_not_stored_in_time_is_degraded_until_they_are() {
    let Sites { near, far, link, .. } = &Sites::start(&LONG_TIMEOUTS).await;
    let _keeps_it_open = far.join("open", "chen").await;

    for room in ["open", "unopened"] {
        let asha = near.join(room, "asha").await;
        link.stall();
        let ben = far.join(room, "ben").await;
        link.mend();

        ben.reaches(&asha).await;
        let greeting: Vec<_> = ben.view().events.iter().take(2).cloned().collect();
        assert!(greeting.contains(&json!({"t": "degraded", "on": true})), "in {room}, Ben got {greeting:?}");
        ben.until("the end of degraded", |view| !view.degraded).await;
        ben.sees(&asha.id(), json!({})).await;
    }
}

#[tokio::test]
async fn rest_never_answers_without_a_joiner_who_is_not_stored_yet() {
    let Sites { far, link, .. } = &Sites::start(&LONG_TIMEOUTS).await;
    let backend = far.api();
    link.stall();
    let _ben = far.join("doc", "ben").await;

    let lists = async |path: &str, list: &str, field: &str, expected: &str| {
        eventually(&format!("an answer from {path}"), async || {
            let reply = backend.get(path).await;
            assert!(reply.status == 503 || pluck(&reply.json[list], field) == [expected], "{path}: {}", reply.text);
            reply.status == 200
        })
        .await;
    };
    let mend_with_the_calls_under_way = async {
        sleep(ms(200)).await;
        link.mend();
    };
    tokio::join!(
        lists("/v1/rooms/doc/viewers", "viewers", "userId", "ben"),
        lists("/v1/users/ben/rooms", "rooms", "room", "doc"),
        mend_with_the_calls_under_way,
    );
}

#[tokio::test]
async fn a_resume_that_overtakes_the_news_of_its_entry_keeps_it() {
    let Sites { near, far, link, .. } = &Sites::start(&LONG_TIMEOUTS).await;
    let _keeps_it_open = far.join("doc", "asha").await;
    link.stall();
    let ben = near.join("doc", "ben").await;
    ben.reset();

    let resume = far.join_with("doc", json!({"token": token("ben"), "resume": ben.resume()}));
    let mend_with_the_resume_under_way = async {
        sleep(ms(200)).await;
        link.mend();
    };
    assert_eq!(tokio::join!(resume, mend_with_the_resume_under_way).0.id(), ben.id());
}

#[tokio::test]
async fn an_event_reaches_someone_who_has_only_just_joined_on_another_gateway() {
    let Sites { near, far, .. } = &Sites::start(&[]).await;
    for round in 0..20 {
        let room = format!("doc:{round}");
        let asha = far.join(&room, "asha").await;
        let ben = near.join(&room, "ben").await;
        asha.say("event", json!({"name": "wave", "data": round}));

        assert_eq!(ben.first("event").await["data"], round);
        asha.reaches(&ben).await;
        assert_eq!(ben.all("event").len(), 1);
    }
}
