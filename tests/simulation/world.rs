//! One seed's story: what people do, and what goes wrong meanwhile.

use crate::{
    GRACE, LEASE, checks,
    network::{Network, PARTITIONS},
    people::{Gateway, Socket, Truth},
};
use parking_lot::Mutex;
use presenced::{
    hub::{self, Hub, Watch},
    protocol::{Profile, Reason, RoomId, State, UserId},
    room::{self, Steps},
    store::memory::{Data, Memory},
};
use serde_json::{Value, json};
use std::{cell::Cell, collections::BTreeMap, sync::Arc, time::Duration};
use tokio::time::{Instant, sleep, sleep_until};

const STEPS: usize = 110;
const GATEWAYS: usize = 3;

thread_local!(static START: Cell<Option<Instant>> = const { Cell::new(None) });

fn wall() -> u64 {
    1_800_000_000_000 + START.get().unwrap().elapsed().as_millis() as u64
}

pub struct World {
    pub truth: Arc<Mutex<Truth>>,
    pub rooms: Vec<RoomId>,
    pub gateways: Vec<Gateway>,
    pub watches: Vec<(usize, RoomId, Watch)>,
    /// Whether each viewer with no socket must be there at the end. A failed call or a rollback leaves it open.
    pub socketless: BTreeMap<(RoomId, UserId), Option<bool>>,
    sockets: Vec<Arc<Socket>>,
    rng: fastrand::Rng,
    memory: Arc<Memory>,
    backup: Vec<Data>,
    backed_up: Option<Instant>,
    frozen: Instant,
    started: usize,
}

pub async fn run(seed: u64, story: bool) {
    let start = Instant::now();
    START.set(Some(start));
    let truth = Truth { start, entries: BTreeMap::new(), kicked: BTreeMap::new(), troubled_until: None, story };
    let mut world = World {
        truth: Arc::new(truth.into()),
        rooms: ["a", "b", "c"].map(|room| room.parse().unwrap()).into(),
        gateways: Vec::new(),
        watches: Vec::new(),
        socketless: BTreeMap::new(),
        sockets: Vec::new(),
        rng: fastrand::Rng::with_seed(seed),
        memory: Memory::new(PARTITIONS, wall),
        backup: vec![Data::default(); PARTITIONS],
        backed_up: None,
        frozen: start,
        started: 0,
    };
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
    }
    let calm = world.truth.lock().troubled_until.unwrap_or(start).max(Instant::now());
    sleep_until(calm + LEASE * 2).await;
    checks::convergence(&world).await;
    world.open_sockets().for_each(|socket| socket.end(Some(Reason::Closed)));
}

impl World {
    pub fn open_sockets(&self) -> impl Iterator<Item = &Arc<Socket>> {
        self.sockets.iter().filter(|socket| socket.is_open())
    }

    fn tell(&self, what: std::fmt::Arguments) {
        self.truth.lock().tell(what);
    }

    fn start_gateway(&mut self) {
        let room = room::Settings {
            steps: Steps { ticks: [50, 100, 200].map(Duration::from_millis), above: [200, 400] },
            sample: 20,
            sample_hold: Duration::from_secs(2),
            sample_age: Duration::from_millis(500),
            max_entry_bytes: 4096,
            max_tick_event_bytes: 16_384,
            heartbeat: Duration::from_secs(4),
            grace: GRACE,
            lease: LEASE,
            tombstone: LEASE * 6,
        };
        let settings = hub::Settings {
            room: room.into(),
            watch_interval: Duration::from_millis(250),
            unready_after: LEASE * 6,
            shared: true,
        };
        let mut network = None;
        let hub = Hub::start(settings, hub::World { seed: self.rng.u64(..), wall }, |tenant| {
            Arc::new(network.insert(Network::new(&self.memory, tenant, self.rng.u64(..), self.frozen)).clone())
        });
        self.gateways.push(Gateway { number: self.started, hub, network: network.unwrap() });
        self.started += 1;
    }

    fn fields(&mut self) -> Value {
        match self.rng.u8(..6) {
            0 => json!({"status": self.rng.choice(["active", "active", "idle"])}),
            1 => json!({"activity": self.rng.choice([None, Some("typing"), Some("replying")])}),
            2 => json!({"selection": self.rng.u8(..)}),
            3 => json!({"status": "active", "cursor": [self.rng.u8(..), 0]}),
            _ => json!({"cursor": [self.rng.u8(..), 1]}),
        }
    }

    async fn act(&mut self) {
        let gateway = self.rng.choice(&self.gateways).unwrap().clone();
        let room = self.rng.choice(&self.rooms).unwrap().clone();
        let user: UserId = format!("u{}", self.rng.u8(..12)).parse().unwrap();
        let open: Vec<_> = self.open_sockets().cloned().collect();
        let (number, fields) = (gateway.number, self.fields());
        match (self.rng.u8(..100), self.rng.choice(open)) {
            (0..18, _) | (_, None) => self.join(gateway, room, user, None, fields).await,
            (18..44, Some(socket)) => {
                self.tell(format_args!("{} sets {fields}", socket.id()));
                socket.set(fields);
            }
            (44..60, Some(socket)) => {
                let reason = self.rng.choice([None, None, None, Some(Reason::Closed), Some(Reason::Timeout)]).unwrap();
                self.tell(format_args!("{} ends: {reason:?}", socket.id()));
                socket.end(reason);
                // The race between the end of the grace and a resume is too narrow to be met by chance.
                if reason.is_none() && self.rng.u8(..8) == 0 {
                    sleep(GRACE - Duration::from_millis(self.rng.u64(..60))).await;
                    self.resume(gateway, &socket, fields).await;
                }
            }
            (60..72, _) => {
                let dropped =
                    |socket: &&Arc<Socket>| matches!(*socket.ended.lock(), Some((at, None)) if at.elapsed() < LEASE);
                if let Some(socket) = self.sockets.iter().rfind(dropped).cloned() {
                    self.resume(gateway, &socket, fields).await;
                }
            }
            // The client has given the old socket up, but its gateway does not know yet.
            (72..76, Some(socket)) => self.resume(gateway, &socket, fields).await,
            (76..78, _) => self.kick(&gateway, user).await,
            (78..86, _) => self.hold_or_release(&gateway, room, user).await,
            (86..90, _) => {
                self.tell(format_args!("gateway {number} watches {room}"));
                self.watches.push((number, room.clone(), gateway.hub.watch(&room, &Arc::default())));
            }
            (90..93, _) => drop(self.watches.pop()),
            _ => {
                if let Ok(census) = gateway.hub.census(&room).await {
                    checks::rest(self, &room, &census);
                }
            }
        }
    }

    async fn join(&mut self, gateway: Gateway, room: RoomId, user: UserId, resume: Option<String>, fields: Value) {
        self.tell(format_args!("{user} joins {room} on {} with {resume:?} {fields}", gateway.number));
        self.sockets.push(Socket::open(&self.truth, gateway, room, user, resume, fields).await);
    }

    async fn resume(&mut self, gateway: Gateway, old: &Socket, fields: Value) {
        // Turns follow the clock, and no client resumes twice within a millisecond.
        sleep(Duration::from_millis(2)).await;
        let resume = old.view.lock().resume.clone();
        self.join(gateway, old.room.clone(), old.user.clone(), Some(resume), fields).await;
    }

    async fn kick(&mut self, gateway: &Gateway, user: UserId) {
        self.tell(format_args!("gateway {} kicks {user}", gateway.number));
        self.truth.lock().kicked.insert(user.clone(), Instant::now());
        let done = gateway.hub.kick(&user, None, Duration::ZERO).await.is_ok();
        let held = self.socketless.iter_mut().filter(|((_, other), _)| *other == user);
        held.for_each(|(_, expected)| *expected = done.then_some(false));
    }

    async fn hold_or_release(&mut self, gateway: &Gateway, room: RoomId, user: UserId) {
        let ttl = self.rng.choice([0, 2, 3600, 3600]).unwrap();
        self.tell(format_args!("gateway {} holds {user} in {room} for {ttl} s", gateway.number));
        let state =
            State { activity: self.rng.bool().then(|| String::from("typing").try_into().unwrap()), ..State::default() };
        let done = match ttl {
            0 => gateway.hub.release(&room, &user).await.is_ok(),
            _ => gateway.hub.hold(&room, &user, Profile::default(), state, Duration::from_secs(ttl)).await.is_ok(),
        };
        self.socketless.insert((room, user), done.then_some(ttl == 3600));
    }

    fn fault(&mut self) {
        let (now, victim) = (Instant::now(), self.rng.usize(..GATEWAYS));
        let most_ms = self.rng.choice([300, 4000, 16_000]).unwrap();
        let (mut until, silent) = (now + Duration::from_millis(self.rng.u64(..most_ms)), self.rng.bool());
        let Gateway { number, network, .. } = self.gateways[victim].clone();
        let kind = self
            .rng
            .choice(["cut", "deaf", "noise", "noise", "freeze", "flush", "backup", "rollback", "kill"])
            .unwrap();
        self.tell(format_args!("FAULT {kind} of {number} for {:?}, silent {silent}", until - now));
        match kind {
            "cut" | "deaf" => {
                let mut wire = network.wire.lock();
                let end = if kind == "cut" { &mut wire.cut } else { &mut wire.deaf };
                *end = until.max(*end);
                drop(wire);
                network.reset(silent);
            }
            "noise" => {
                let mut wire = network.wire.lock();
                wire.noisy = until.max(wire.noisy);
            }
            "freeze" => {
                self.frozen = until.max(self.frozen);
                self.gateways.iter().for_each(|gateway| gateway.network.wire.lock().frozen = self.frozen);
            }
            "backup" => {
                self.backup = (0..PARTITIONS).map(|at| self.memory.with_data(at, |data| data.clone())).collect();
                self.backed_up = Some(now);
            }
            "flush" | "rollback" => {
                for (at, backup) in self.backup.iter().enumerate() {
                    self.memory
                        .with_data(at, |data| *data = if kind == "flush" { Data::default() } else { backup.clone() });
                }
                self.socketless.values_mut().for_each(|expected| *expected = (kind == "flush").then_some(false));
                if let Some(then) = self.backed_up.filter(|_| kind == "rollback") {
                    self.sockets.iter().for_each(|socket| socket.gateway.network.wire.lock().rewind(then));
                }
                // Only a flush leaves the connections up.
                self.gateways
                    .iter()
                    .filter(|_| kind == "rollback" || !silent)
                    .for_each(|gateway| gateway.network.reset(false));
                until = now;
            }
            _ => {
                network.wire.lock().cut = now + LEASE * 1000;
                network.reset(true);
                self.open_sockets()
                    .filter(|socket| socket.gateway.number == number)
                    .for_each(|socket| socket.end(None));
                self.watches.retain(|(gateway, ..)| *gateway != number);
                self.gateways.remove(victim);
                self.start_gateway();
                until = now;
            }
        }
        let troubled_until = &mut self.truth.lock().troubled_until;
        *troubled_until = (*troubled_until).max(Some(until));
    }
}
