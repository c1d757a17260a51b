//! One seed's story: what people do, and what goes wrong meanwhile.

use crate::{
    GRACE, LEASE,
    checks::{self, SentEvent},
    faults::{Fault, FaultyStore},
    network::Network,
    people::{Gateway, Socket},
    truth::Truth,
};
use parking_lot::Mutex;
use presenced::{
    hub::{self, Environment, Hub, Watch},
    model::LeaseTiming,
    protocol::{Profile, Reason, RoomId, State, UserId},
    quota::Limits,
    room::{self, Tiers},
    tasks::Tasks,
};
use serde_json::{Value, json};
use std::{cell::Cell, collections::BTreeMap, sync::Arc, time::Duration};
use tokio::time::{Instant, sleep, sleep_until};

const STEPS: usize = 110;
const GATEWAYS: usize = 3;
pub const WATCH_INTERVAL: Duration = Duration::from_millis(250);

/// So few that a long list of watched rooms takes seconds to load from a distant store.
const CONCURRENT_REPAIRS: usize = 1;
const LONG_LIST: usize = 60;

thread_local!(static START: Cell<Option<Instant>> = const { Cell::new(None) });

/// The store's clock, which is right.
pub fn unix_ms() -> u64 {
    1_800_000_000_000 + START.get().unwrap().elapsed().as_millis() as u64
}

pub struct World {
    pub rooms: Vec<RoomId>,
    pub gateways: Vec<Gateway>,
    pub crowd_above: usize,
    /// Each with the number of its gateway.
    pub watches: Vec<(usize, RoomId, Watch)>,
    /// Whether each viewer with no socket must be there at the end. A failed call or a rollback leaves it open.
    pub socketless: BTreeMap<(RoomId, UserId), Option<bool>>,
    truth: Arc<Mutex<Truth>>,
    sockets: Vec<Arc<Socket>>,
    events: Vec<SentEvent>,
    /// Those of killed gateways too.
    networks: Vec<Network>,
    store: FaultyStore,
    /// No gateway is further from the store than this, each way.
    greatest_distance: Duration,
    /// Numbers cursors, selections and events.
    count: u64,
    rng: fastrand::Rng,
    tasks: Tasks,
}

pub async fn run(seed: u64, story: bool) {
    let mut world = World::new(seed, story);
    (0..GATEWAYS).for_each(|_| world.start_gateway());
    sleep(LEASE / 2).await;

    // Some stories are calm, because faults excuse some leavings that would otherwise be caught.
    let faults_in_100 = world.rng.choice([0, 3, 8, 20]).unwrap();
    for _ in 0..STEPS {
        if world.rng.u8(..100) < faults_in_100 {
            world.fault()
        } else {
            world.act().await
        }
        let most_ms = world.rng.choice([0, 3, 60, 600, 3000]).unwrap();
        sleep(Duration::from_millis(world.rng.u64(..=most_ms))).await;
        world.check();
    }
    let calm = world.truth.lock().troubled_until.unwrap_or(Instant::now()).max(Instant::now());
    sleep_until(calm + LEASE * 2).await;
    world.check();
    checks::convergence(&world).await;
    world.open_sockets().for_each(|socket| socket.end(Some(Reason::Closed)));
    world.watches.clear();
    world.tasks.shut_down().await;
}

impl World {
    fn new(seed: u64, story: bool) -> Self {
        let (start, mut rng) = (Instant::now(), fastrand::Rng::with_seed(seed));
        START.set(Some(start));
        let greatest_distance = Duration::from_millis(rng.choice([0, 20]).unwrap());
        let truth = Truth {
            start,
            entries: BTreeMap::new(),
            kicked: BTreeMap::new(),
            replaced: BTreeMap::new(),
            troubled_until: None,
            round_trips: Duration::from_millis(25) + greatest_distance * 8,
            story,
        };
        Self {
            rooms: ["a", "b", "c"].map(|room| room.parse().unwrap()).into(),
            gateways: Vec::new(),
            crowd_above: rng.choice([4, 200]).unwrap(),
            watches: Vec::new(),
            socketless: BTreeMap::new(),
            truth: Arc::new(truth.into()),
            sockets: Vec::new(),
            events: Vec::new(),
            networks: Vec::new(),
            store: FaultyStore::new(unix_ms),
            greatest_distance,
            count: 0,
            rng,
            tasks: Tasks::default(),
        }
    }

    pub fn open_sockets(&self) -> impl Iterator<Item = &Arc<Socket>> {
        self.sockets.iter().filter(|socket| socket.is_open())
    }

    fn tell(&self, what: std::fmt::Arguments) {
        self.truth.lock().tell(what);
    }

    fn settings(&self) -> hub::Settings {
        let room = room::Settings {
            tiers: Tiers {
                ticks: [50, 100, 150].map(Duration::from_millis),
                above: [self.crowd_above, self.crowd_above * 2],
            },
            sample: 2,
            sample_hold: Duration::from_secs(2),
            sample_age: Duration::from_millis(500),
            max_entry_bytes: 4096,
            max_tick_event_bytes: 16_384,
            grace: GRACE,
            lease: LeaseTiming::new(LEASE),
            tombstone: LEASE * 6,
            shared: true,
        };
        let ample = Limits { total: 10_000, guests: 10_000, user: 10_000 };
        hub::Settings {
            room: room.into(),
            heartbeat: Duration::from_secs(4),
            watch_interval: WATCH_INTERVAL,
            unready_after: LEASE * 6,
            concurrent_repairs: CONCURRENT_REPAIRS,
            watched_rooms: ample,
            entries_in_grace: ample,
        }
    }

    fn start_gateway(&mut self) {
        let skew_ms = self.rng.choice([-3_600_000, -3000, 0, 40, 30_000, 3_600_000]).unwrap();
        let environment = Environment { seed: self.rng.u64(..), unix_ms: unix_ms().strict_add_signed(skew_ms) };
        let (number, distance) = (self.networks.len(), self.greatest_distance * self.rng.u32(..2));
        self.tell(format_args!("gateway {number} starts, {distance:?} away, with its clock {skew_ms} ms ahead"));
        let hub = Hub::start(self.settings(), environment, self.tasks.clone(), |config| {
            let network = Network::new(&self.store.memory, config, self.rng.u64(..), self.store.frozen_until, distance);
            self.networks.push(network.clone());
            Arc::new(network)
        });
        self.gateways.push(Gateway { number, hub, network: self.networks[number].clone() });
    }

    /// The checks that follow every step.
    fn check(&mut self) {
        let truth = self.truth.lock();
        self.events.extract_if(.., |event| event.is_due(&truth)).for_each(|event| event.check());
        self.gateways.iter().for_each(|gateway| checks::clock(&truth, gateway));
        for (_, room, watch) in self.watches.iter().filter(|(_, room, _)| self.rooms.contains(room)) {
            checks::watcher(&truth, room, watch);
        }
    }

    fn next_number(&mut self) -> u64 {
        self.count += 1;
        self.count
    }

    fn fields(&mut self) -> Value {
        let number = self.next_number();
        match self.rng.u8(..7) {
            0 => json!({"status": self.rng.choice(["active", "active", "idle"])}),
            1 => json!({"activity": self.rng.choice([None, Some("typing"), Some("replying")])}),
            2 => json!({"selection": number}),
            3 => json!({"selection": null, "cursor": null}),
            4 => json!({"status": "active", "cursor": [number, 0]}),
            _ => json!({"cursor": [number, 1]}),
        }
    }

    async fn act(&mut self) {
        let gateway = self.rng.choice(&self.gateways).unwrap().clone();
        let room = self.rng.choice(&self.rooms).unwrap().clone();
        let user: UserId = format!("u{}", self.rng.u8(..12)).parse().unwrap();
        let open: Vec<_> = self.open_sockets().cloned().collect();
        let fields = self.fields();
        match (self.rng.u16(..1000), self.rng.choice(open)) {
            (0..170, _) | (_, None) => {
                self.join(gateway.clone(), room.clone(), user, None, fields).await;
                // What follows a snapshot at once races the news of the join.
                let other = self.open_sockets().find(|socket| socket.room == room).cloned();
                match (self.rng.u8(..4), other) {
                    (0, Some(other)) => self.send_event(other),
                    (1, _) => self.ask_rest(&gateway, &room).await,
                    _ => {}
                }
            }
            (170..410, Some(socket)) => {
                self.tell(format_args!("{} sets {fields}", socket.id()));
                socket.set(fields);
            }
            (410..440, Some(socket)) => self.send_event(socket),
            (440..600, Some(socket)) => self.end(&socket, gateway, fields).await,
            (600..720, _) => {
                let dropped = |socket: &&Arc<Socket>| socket.dropped_at().is_some_and(|at| at.elapsed() < LEASE);
                if let Some(socket) = self.sockets.iter().rfind(dropped).cloned() {
                    self.resume(gateway, &socket, fields).await;
                }
            }
            // The client has given the old socket up, but its gateway does not know yet.
            (720..760, Some(socket)) => self.resume(gateway, &socket, fields).await,
            (760..780, _) => self.kick(&gateway, user).await,
            (780..860, _) => self.put_or_remove_viewer(&gateway, room, user).await,
            (860..900, _) => self.watch(&gateway, &user, [room]),
            (900..930, _) => drop(self.watches.pop()),
            (930..935, Some(socket)) => self.resume_behind_a_long_list(gateway, &user, &socket, fields).await,
            (935..938, _) => self.keep_dropping(room, user).await,
            _ => self.ask_rest(&gateway, &room).await,
        }
    }

    async fn join(&mut self, gateway: Gateway, room: RoomId, user: UserId, resume: Option<String>, fields: Value) {
        self.tell(format_args!("{user} joins {room} on {} with {resume:?} {fields}", gateway.number));
        self.sockets.push(Socket::open(&self.truth, gateway, room, user, resume, fields).await);
    }

    async fn resume(&mut self, gateway: Gateway, old: &Socket, fields: Value) {
        // Epochs follow the store's clock, which a gateway knows only to within its distance.
        sleep(Duration::from_millis(4) + self.greatest_distance).await;
        let resume = old.view.lock().resume.clone();
        self.join(gateway, old.room.clone(), old.user.clone(), Some(resume), fields).await;
        if !old.id().is_empty() {
            checks::resume(&self.truth.lock(), &old.id(), self.sockets.last().unwrap());
        }
    }

    async fn end(&mut self, socket: &Socket, resume_on: Gateway, fields: Value) {
        let reason = self.rng.choice([None, None, None, Some(Reason::Closed), Some(Reason::Timeout)]).unwrap();
        self.tell(format_args!("{} ends: {reason:?}", socket.id()));
        socket.end(reason);
        // The race between the end of the grace and a resume is too narrow to be met by chance.
        if reason.is_none() && self.rng.u8(..8) == 0 {
            sleep(GRACE - self.greatest_distance * self.rng.u32(..8) - Duration::from_millis(self.rng.u64(..60))).await;
            self.resume(resume_on, socket, fields).await;
        }
    }

    /// A client with a failing connection, which joins afresh each time.
    async fn keep_dropping(&mut self, room: RoomId, user: UserId) {
        for _ in 0..11 {
            let gateway = self.rng.choice(&self.gateways).unwrap().clone();
            self.join(gateway, room.clone(), user.clone(), None, json!({})).await;
            self.sockets.last().unwrap().end(None);
        }
        let lag = self.truth.lock().lag();
        sleep(lag * 2).await;
        let roster = self.gateways[0].hub.queries().roster(&room).await.unwrap_or_default();
        let in_grace = roster.entries().iter().filter(|entry| entry.user == user && entry.reconnecting).count();
        assert!(
            in_grace <= 8 || !self.truth.lock().calm_since(Instant::now()),
            "{user} has {in_grace} entries in grace"
        );
    }

    fn send_event(&mut self, sender: Arc<Socket>) {
        let (number, at) = (self.next_number(), Instant::now());
        self.tell(format_args!("{} sends event {number}", sender.id()));
        let receives = |socket: &&Arc<Socket>| socket.room == sender.room && socket.id() != sender.id();
        let receivers = self.open_sockets().filter(receives).cloned().collect();
        sender.send_event(number);
        self.events.push(SentEvent { number, at, sender, receivers });
    }

    fn watch(&mut self, gateway: &Gateway, user: &UserId, rooms: impl IntoIterator<Item = RoomId>) {
        self.tell(format_args!("{user} watches on gateway {}", gateway.number));
        let changed = Arc::default();
        for room in rooms {
            let watch = gateway.hub.rooms().watch(&room, user, &changed).unwrap();
            self.watches.push((gateway.number, room, watch));
        }
    }

    /// The resumed room is the last of the list, so it is already queued for a watcher when the member comes.
    async fn resume_behind_a_long_list(&mut self, gateway: Gateway, watcher: &UserId, old: &Socket, fields: Value) {
        let list = self.next_number();
        let rooms = (0..LONG_LIST).map(|row| format!("row:{list}:{row}").parse().unwrap());
        self.watch(&gateway, watcher, rooms.chain([old.room.clone()]));
        old.end(None);
        self.resume(gateway, old, fields).await;
        if self.rng.u8(..4) > 0 {
            self.watches.truncate(self.watches.len() - LONG_LIST);
        }
    }

    async fn ask_rest(&self, gateway: &Gateway, room: &RoomId) {
        let asked = Instant::now();
        self.tell(format_args!("gateway {} is asked about {room}", gateway.number));
        if let Ok(roster) = gateway.hub.queries().roster(room).await {
            checks::rest(&self.truth.lock(), gateway, room, &roster, asked);
        }
    }

    async fn kick(&mut self, gateway: &Gateway, user: UserId) {
        self.tell(format_args!("gateway {} kicks {user}", gateway.number));
        self.truth.lock().kicked.insert(user.clone(), Instant::now());
        let called = unix_ms();
        let done = gateway.hub.writes().kick(&user, None, Duration::ZERO).await.is_ok();
        let is_dated = gateway.hub.revocations().any(&user, |revocation| (called..=unix_ms()).contains(&revocation.at));
        assert!(is_dated || !done, "the kick of {user} is not dated within its call");
        let viewers = self.socketless.iter_mut().filter(|((_, other), _)| *other == user);
        viewers.for_each(|(_, expected)| *expected = done.then_some(false));
    }

    async fn put_or_remove_viewer(&mut self, gateway: &Gateway, room: RoomId, user: UserId) {
        let (ttl, writes) = (self.rng.choice([0, 2, 3600, 3600]).unwrap(), gateway.hub.writes());
        self.tell(format_args!("gateway {} puts {user} in {room} for {ttl} s", gateway.number));
        let state =
            State { activity: self.rng.bool().then(|| String::from("typing").try_into().unwrap()), ..State::default() };
        let done = match ttl {
            0 => writes.remove_viewer(&room, &user).await.is_ok(),
            _ => writes.put_viewer(&room, &user, Profile::default(), state, Duration::from_secs(ttl)).await.is_ok(),
        };
        self.socketless.insert((room, user), done.then_some(ttl == 3600));
    }

    fn fault(&mut self) {
        let (fault, victim, silent) = (Fault::random(&mut self.rng), self.rng.usize(..GATEWAYS), self.rng.bool());
        let most_ms = self.rng.choice([300, 4000, 16_000]).unwrap();
        let lasts = Duration::from_millis(self.rng.u64(..most_ms));
        let Gateway { number, network, .. } = self.gateways[victim].clone();
        self.tell(format_args!("FAULT {fault:?} of {number} for {lasts:?}, silent {silent}"));
        let until = self.store.inject(fault, &network, &self.networks, Instant::now() + lasts, silent);
        let troubled_until = self.truth.lock().troubled_until.max(Some(until));
        self.truth.lock().troubled_until = troubled_until;
        match fault {
            Fault::Flush => self.socketless.values_mut().for_each(|expected| *expected = Some(false)),
            Fault::Rollback => self.socketless.values_mut().for_each(|expected| *expected = None),
            Fault::Kill => {
                self.open_sockets()
                    .filter(|socket| socket.gateway.number == number)
                    .for_each(|socket| socket.end(None));
                self.watches.retain(|(gateway, ..)| *gateway != number);
                self.gateways.remove(victim);
                self.start_gateway();
            }
            _ => {}
        }
    }
}
