//! Both stores get the same random writes, and must answer, publish and keep the same.

use std::collections::HashMap;
use std::sync::Arc;

use fastrand::Rng;

use super::rig::*;

const ROOMS: [&str; 3] = ["a", "a b", "a:"];
const USERS: [&str; 3] = ["u", "u v", "w"];
const SEEDS: u64 = 8;
const STEPS: usize = 120;

#[tokio::test]
async fn the_stores_agree_on_any_sequence_of_writes() {
    let (memory, redis) = (Rig::start(Kind::Memory).await, Rig::start(Kind::Redis).await);
    for seed in 0..SEEDS {
        let (mut expected, mut actual) = (Run::start(&memory, seed).await, Run::start(&redis, seed).await);
        for step in 0..STEPS {
            assert_eq!(actual.step().await, expected.step().await, "Redis and memory, at step {step} of seed {seed}");
        }
        assert_eq!(actual.published().await, expected.published().await, "Redis and memory, with seed {seed}");
    }
}

struct Run<'a> {
    rig: &'a Rig,
    rng: Rng,
    /// Those whose lease has run out stay, and go on trying.
    gateways: Vec<Gateway>,
    observer: Gateway,
}

impl<'a> Run<'a> {
    async fn start(rig: &'a Rig, seed: u64) -> Self {
        rig.empty().await;
        let observer = rig.gateway().await;
        for room in ROOMS.map(room) {
            observer.subscribe(&room, Channel::Roster).await.unwrap();
        }
        Self { rig, rng: Rng::with_seed(seed), gateways: vec![rig.gateway().await, rig.gateway().await], observer }
    }

    /// Makes one call, and describes it, its answer and all that can then be read.
    async fn step(&mut self) -> Vec<String> {
        let rng = &mut self.rng;
        let (room, of) = (room(rng.choice(ROOMS).unwrap()), rng.choice(USERS).unwrap());
        let [gateway, other] = [3, 5].map(|newest| rng.choice(self.gateways.iter().rev().take(newest)).unwrap());
        let changes = changes(rng, gateway);
        let id = 100 + USERS.iter().position(|it| *it == of).unwrap() * 100 + rng.usize(..6);
        let bot = Arc::new(Entry { revision: rng.u64(..3), ..Entry::clone(&viewer(id, of, &room)) });

        let outcome = match rng.u8(..40) {
            0..16 => format!("write: {:?}", gateway.write(&room, &changes).await),
            16..20 => format!("{:?}", gateway.repair(&room, &changes).await.map(|it| by_id(it.ops))),
            20..24 => format!("put_viewer: {:?}", gateway.put_viewer(&room, &bot, LONG).await),
            24..27 => {
                let outcome = format!("put_viewer: {:?}", gateway.put_viewer(&room, &bot, ms(1)).await);
                outlast_a_millisecond().await;
                outcome
            }
            27..29 => format!("remove_viewer: {:?}", gateway.remove_viewer(&room, &bot.lease).await),
            29..31 => format!("kick: {:?}", gateway.kick(&room, &bot.user).await),
            31..34 => format!("expire: {:?}", gateway.expire(&room, &bot.lease).await),
            34..39 => format!("expire: {:?}", gateway.expire(&room, &other.lease).await),
            _ => {
                self.rig.run_out(gateway).await;
                self.gateways.push(self.rig.gateway().await);
                "a gateway is replaced".into()
            }
        };

        let observer = &self.observer;
        let (renewed, mut expired) =
            (Renewed { unix_ms: 0, ..observer.renew_lease().await }, observer.expired(HOME, 100).await.unwrap());
        expired.sort();
        let mut seen = vec![outcome, format!("{renewed:?} {expired:?}"), format!("{:?}", observer.stored(&room).await)];
        seen.push(format!("{:?}", observer.find_viewer(&room, &bot.lease).await));
        let leases = self.gateways.iter().map(|gateway| Scope::Lease(&gateway.lease));
        for scope in leases.chain([Scope::Prefix(""), Scope::User(&bot.user)]) {
            seen.push(format!("{scope:?}: {:?}", observer.list(scope).await));
        }
        seen
    }

    /// All but the versions, which differ and must only chain.
    async fn published(&self) -> Vec<(RoomId, Option<Lease>, Vec<RosterOp>)> {
        let mut versions = HashMap::new();
        let unversioned = |received| {
            let StoreEvent::Change(room, change) = received else { panic!("received {received:?}") };
            assert_eq!(versions.insert(room.clone(), change.after).unwrap_or(0), change.before);
            (room, change.request_motion.clone(), change.ops.clone())
        };
        self.observer.events().await.into_iter().map(unversioned).collect()
    }
}

/// Few ids, owner epochs and revisions, so that they collide.
fn changes(rng: &mut Rng, gateway: &Gateway) -> RosterWrite {
    let entry = |rng: &mut Rng| {
        let id = rng.usize(..9);
        let entry = gateway.entry(id, USERS[id % USERS.len()]);
        Entry { owner_epoch: entry.owner_epoch + rng.u64(..5), revision: rng.u64(..3), ..entry }
    };
    RosterWrite {
        puts: (0..rng.u8(..3)).map(|_| entry(rng).into()).collect(),
        removals: (0..rng.u8(..4) / 3).map(|_| entry(rng).tombstone(rng.choice(Reason::ALL).unwrap())).collect(),
        request_motion: rng.u8(..5) == 0,
    }
}
