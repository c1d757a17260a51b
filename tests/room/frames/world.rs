//! Does each operation to the rooms and to the truth, and runs the clock.

use std::sync::Arc;
use std::time::{Duration, Instant};

use presenced::hub::Outlet;
use presenced::model::{LeaseTiming, RosterWrite};
use presenced::protocol::{Message, Profile, Reason, Role};
use presenced::quota::{Limits, Quota};
use presenced::room::{Arrival, Departure, Detachment, Room, Settings, Tiers, Time};
use presenced::store::memory::Memory;
use serde_json::{Value, json};

use super::client::{Client, Socket};
use super::crowd::{AGE, Crowd, HOLD};
use super::gateway::{EPOCH, Gateway};
use super::ops::{Link, Op};
use super::truth::{GRACE, Person, present, size};
use crate::common::View;

const TICKS: [u64; 3] = [50, 100, 200];

#[derive(Clone, Copy)]
pub struct Shape {
    pub gateways: usize,
    pub above: [usize; 2],
    pub places: usize,
}

impl Shape {
    pub fn settings(self) -> Arc<Settings> {
        Arc::new(Settings {
            tiers: Tiers { ticks: TICKS.map(ms), above: self.above },
            sample: self.places,
            sample_hold: HOLD,
            sample_age: AGE,
            max_entry_bytes: 4096,
            max_tick_event_bytes: 16_384,
            grace: GRACE,
            lease: LeaseTiming::new(ms(10_000)),
            shared: true,
            tombstone: ms(60_000),
        })
    }
}

pub struct World {
    shape: Shape,
    gateways: Vec<Gateway>,
    people: Vec<Person>,
    clients: Vec<Client>,
    link: Link,
    /// Every room has learnt of every movement as it happened.
    in_order: bool,
    /// Numbers events and movements.
    count: usize,
    start: Instant,
    now: Instant,
}

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn parse(t: &str, mut fields: Value) -> Message {
    fields["t"] = json!(t);
    Message::parse(&fields.to_string()).unwrap()
}

fn profile(person: &Person) -> Profile {
    serde_json::from_str(&person.entry.to_string()).unwrap()
}

fn nth(candidates: impl Iterator<Item = usize>, who: usize) -> Option<usize> {
    let candidates: Vec<_> = candidates.collect();
    who.checked_rem(candidates.len()).map(|at| candidates[at])
}

impl World {
    pub fn new(shape: Shape) -> Self {
        let (memory, now) = (Memory::new(1, || EPOCH), Instant::now());
        let gateways = (1..=shape.gateways as u64).map(|at| Gateway::new(at, &memory, shape.settings())).collect();
        let (people, clients, in_order) = (Vec::new(), Vec::new(), shape.gateways == 1);
        Self { shape, gateways, people, clients, link: Link::Up, in_order, count: 0, start: now, now }
    }

    /// Ends by letting all come to rest, when every client must be right and no timer may be left.
    pub fn run(shape: Shape, ops: impl IntoIterator<Item = Op>) {
        let mut world = Self::new(shape);
        ops.into_iter().chain([Op::Link(Link::Up)]).for_each(|op| world.apply(op));
        (0..world.clients.len()).for_each(|_| world.apply(Op::Unblock(0)));
        world.apply(Op::Wait(4000));
        assert_eq!(world.next_timer(), None, "a quiet room has a timer");
        for gateway in &mut world.gateways {
            assert_eq!(gateway.room.snapshot().entries().len(), present(&world.people).count());
        }
    }

    pub fn views(&self) -> impl Iterator<Item = &View> {
        self.clients.iter().map(|client| &client.view)
    }

    /// An operation with nobody to happen to is passed over.
    pub fn apply(&mut self, op: Op) {
        self.perform(op);
        self.settle();
    }

    fn perform(&mut self, op: Op) -> Option<()> {
        self.count += 1;
        let (now, time, moment) = (self.now, self.time(), (self.count, self.now));
        match op {
            Op::Join { gateway, user, role, fields } => self.join(gateway, &format!("u{user}"), role, None, fields),
            Op::Resume { who, gateway, same_user, fields } => self.resume(who, gateway, same_user, fields)?,
            Op::Patch(who, fields) => {
                let fields = self.with_ids(fields);
                let Message::Patch(patch) = parse("p", fields.clone()) else { unreachable!() };
                let (client, room, person) = self.pick(who, |_, _| true)?;
                assert_eq!(room.update(client.member, patch, time).is_ok(), person.patch(&fields, moment));
            }
            Op::Auth(who, role) => {
                let (client, room, person) = self.pick(who, |_, _| true)?;
                person.reauthorize(role, &format!("Name {}", moment.0 % 2), moment);
                room.reauthorize(client.member, profile(person), role, time);
            }
            Op::Event(who) => self.relay(who)?,
            Op::Drop(who) => {
                let (client, _, person) = self.pick(who, |_, person| person.resume.is_some())?;
                person.lose_socket(moment);
                let index = client.person;
                self.hang_up(index, None, None);
            }
            Op::Leave(who) => {
                let (client, _, person) = self.pick(who, |_, _| true)?;
                person.left = Some("closed");
                let index = client.person;
                self.hang_up(index, None, Some(Reason::Closed));
            }
            Op::Kick(who) => self.kick(who)?,
            Op::Expire(who) => self.expire(who)?,
            Op::Block(who) => {
                let (client, ..) = self.pick(who, |_, _| true)?;
                client.socket.0.lock().blocked = true;
                client.expected_events.clear();
            }
            Op::Unblock(who) => {
                let (client, room, _) = self.pick(who, |client, _| client.socket.is_blocked())?;
                client.socket.0.lock().blocked = false;
                client.crowd.excuse();
                room.unblocked(client.member, now);
            }
            Op::Rush(count) => {
                for n in self.people.len()..self.people.len() + count {
                    let fields = json!({"cursor": [n % 2 * 100, 0]});
                    self.perform(Op::Join { gateway: n, user: n, role: Role::Editor, fields });
                }
            }
            Op::Exodus(count) => (0..count).for_each(|n| _ = self.perform(Op::Leave(n * 7))),
            Op::Link(link) => self.set_link(link),
            Op::Wait(millis) => self.wait(now + ms(millis)),
            Op::Stall(millis) => {
                self.now += ms(millis);
                self.clients.iter_mut().for_each(|client| client.crowd.excuse());
            }
        }
        Some(())
    }

    fn pick(
        &mut self,
        who: usize,
        fit: impl Fn(&Client, &Person) -> bool,
    ) -> Option<(&mut Client, &mut Room, &mut Person)> {
        let fits = |&at: &usize| fit(&self.clients[at], &self.people[self.clients[at].person]);
        let at = nth((0..self.clients.len()).filter(fits), who)?;
        let client = &mut self.clients[at];
        let (room, person) = (&mut self.gateways[client.gateway].room, &mut self.people[client.person]);
        Some((client, room, person))
    }

    fn time(&self) -> Time {
        Time { instant: self.now, unix_ms: EPOCH + (self.now - self.start).as_millis() as u64 }
    }

    fn with_ids(&self, mut fields: Value) -> Value {
        if let Some(who) = fields["following"].as_u64() {
            let id = nth(0..self.people.len(), who as usize).and_then(|index| self.people[index].id.as_deref());
            fields["following"] = json!(id.unwrap_or("nobody"));
        }
        fields
    }

    /// `resuming` is the person whose `resume` is sent.
    fn join(&mut self, gateway: usize, user: &str, role: Role, resuming: Option<usize>, fields: Value) {
        let (gateway, fields, last_active) =
            (gateway % self.gateways.len(), self.with_ids(fields), (self.count, self.now));
        let resume = resuming.and_then(|index| self.people[index].resume.clone());
        let resumed = resuming.filter(|&it| self.people[it].left.is_none() && self.people[it].entry["userId"] == user);
        let index = resumed.unwrap_or(self.people.len());
        if resumed.is_none() {
            let since = humantime::format_rfc3339_millis(std::time::UNIX_EPOCH + ms(EPOCH) + (self.now - self.start));
            let entry = json!({
                "userId": user, "name": "Name", "color": "#123456", "info": index, "role": role,
                "since": since.to_string(),
            });
            let (id, resume, grace_ends, left, expired) = Default::default();
            self.people.push(Person { entry, gateway, id, resume, grace_ends, left, expired, last_active });
        }
        let person = &mut self.people[index];
        person.gateway = gateway;
        person.grace_ends = None;
        person.replace(&fields, last_active);

        let Message::Join(join) = parse("join", fields) else { unreachable!() };
        let (socket, secret) = (Arc::new(Socket::default()), format!("secret{}", self.count).into());
        let (user, profile, time) = (user.parse().unwrap(), profile(person), self.time());
        let arrival = Arrival { user, profile, role, resume, secret, patch: join.patch };
        let (member, _) = self.gateways[gateway].room.join(arrival, time);
        self.gateways[gateway].apply_effects(self.now);
        self.gateways[gateway].outlets.insert(member, socket.clone());
        if resumed.is_some() {
            self.exchange();
            self.hang_up(index, Some(Detachment::Resumed), None);
        }
        self.clients.push(Client::new(index, gateway, member, socket));
    }

    fn resume(&mut self, who: usize, gateway: usize, same_user: bool, fields: Value) -> Option<()> {
        let latest = (0..self.people.len()).rev().filter(|&index| self.people[index].resume.is_some()).take(8);
        let index = nth(latest, who)?;
        if self.people[index].gateway != gateway % self.gateways.len() {
            self.set_link(Link::Up);
        }
        let person = &self.people[index];
        let user = if same_user { person.entry["userId"].as_str().unwrap() } else { "thief" }.to_owned();
        self.join(gateway, &user, person.role(), Some(index), fields);
        Some(())
    }

    fn relay(&mut self, who: usize) -> Option<()> {
        let (number, now, link) = (self.count as u64, self.now, self.link);
        let (client, room, person) = self.pick(who, |_, _| true)?;
        let (sender, gateway) = (client.person, client.gateway);
        let Message::Event(event) = parse("event", json!({"name": "e", "data": [number, gateway, sender]})) else {
            unreachable!()
        };
        let relayed = room.send_event(client.member, event, now).is_ok();
        assert_eq!(relayed, person.role() >= Role::Editor);
        for other in self.clients.iter_mut().filter(|other| relayed && other.person != sender && other.is_reading()) {
            if other.gateway == gateway || link == Link::Up {
                other.expected_events.insert(number);
            }
        }
        Some(())
    }

    fn kick(&mut self, who: usize) -> Option<()> {
        self.set_link(Link::Up);
        let user = self.people[nth(present(&self.people).map(|(index, _)| index), who)?].entry["userId"].clone();
        self.gateways[0].kick(&user.as_str().unwrap().parse().unwrap());
        self.exchange();
        for index in 0..self.people.len() {
            if self.people[index].entry["userId"] == user {
                self.people[index].left.get_or_insert("kicked");
                self.hang_up(index, Some(Detachment::Kicked), Some(Reason::Kicked));
            }
        }
        Some(())
    }

    fn expire(&mut self, who: usize) -> Option<()> {
        self.set_link(Link::Up);
        let index = nth(present(&self.people).filter(|(_, it)| it.id.is_some()).map(|(index, _)| index), who)?;
        let person = &mut self.people[index];
        let gateway = &mut self.gateways[person.gateway];
        let roster = gateway.room.snapshot();
        let entry = roster.entries().iter().find(|entry| person.id.as_deref() == Some(entry.id.as_str())).unwrap();
        gateway.write(&RosterWrite { removals: vec![entry.tombstone(Reason::Expired)], ..<_>::default() });
        person.expired = true;
        person.left = person.grace_ends.map(|_| "expired");
        self.exchange();
        let now = self.now;
        let (client, room, _) = self.pick(0, |client, _| client.person == index)?;
        room.pong(client.member, now);
        // Until it is written back, no other gateway could resume it and no kick would find it.
        let written = now + ms(TICKS[2]);
        self.settle();
        self.wait(written);
        Some(())
    }

    /// Ends a person's socket, if they have one, which the room must have closed for `cause`.
    fn hang_up(&mut self, person: usize, cause: Option<Detachment>, reason: Option<Reason>) {
        for client in self.clients.extract_if(.., |client| client.person == person) {
            assert_eq!(client.socket.0.lock().closed, cause);
            let departure = reason.map(Departure::Now).unwrap_or_else(|| {
                let claim = Quota::new(Limits { total: 1, guests: 1, user: 1 }).claim(&"u".parse().unwrap()).unwrap();
                Departure::AfterGrace { grace: GRACE, reason: Reason::Timeout, claim }
            });
            self.gateways[client.gateway].room.leave(client.member, departure, self.now);
        }
    }

    fn set_link(&mut self, link: Link) {
        self.in_order &= link == Link::Up;
        let was_down = std::mem::replace(&mut self.link, link) == Link::Down;
        for gateway in &mut self.gateways {
            match link {
                Link::Down => gateway.room.degrade(self.now),
                _ if was_down => gateway.repair(self.now),
                _ => {}
            }
        }
        self.exchange();
    }

    /// Lets rooms and store talk, as far as the link allows, until they have no more to say.
    fn exchange(&mut self) {
        while self.link != Link::Down {
            self.gateways.iter_mut().for_each(|gateway| gateway.send(self.now));
            let heard = self.gateways.iter_mut().map(|gateway| self.link == Link::Up && gateway.receive(self.now));
            if heard.filter(|heard| *heard).count() == 0 {
                break;
            }
        }
    }

    fn next_timer(&self) -> Option<Instant> {
        let timers = |Gateway { room, .. }: &Gateway| {
            [room.frame_due(), room.next_deadline(), room.write_due().filter(|_| self.link != Link::Down)]
        };
        self.gateways.iter().flat_map(timers).flatten().min()
    }

    fn wait(&mut self, until: Instant) {
        while self.now < until {
            let next = self.next_timer().map_or(until, |timer| timer.min(until));
            assert!(next > self.now, "a timer is due and does nothing");
            self.now = next;
            self.settle();
        }
    }

    /// Does all that is due, and checks the outcome.
    fn settle(&mut self) {
        for person in self.people.iter_mut().filter(|person| person.grace_ends.is_some_and(|end| end <= self.now)) {
            person.left.get_or_insert("timeout");
        }
        self.gateways.iter_mut().for_each(|gateway| gateway.room.handle_deadlines(self.now));
        self.exchange();
        (0..self.gateways.len()).for_each(|gateway| self.flush(gateway));
    }

    fn flush(&mut self, at: usize) {
        let unwritten = self.gateways.len() > 1 && self.gateways.iter().any(|it| it.room.write_due().is_some());
        let (informed, now) = (self.link == Link::Up && !unwritten, self.now);
        let Gateway { room, outlets, flushed_at, .. } = &mut self.gateways[at];
        let (tier, due) = (room.tier(), room.frame_due());
        let latest = flushed_at.map_or(now, |last| now.max(last + ms(TICKS[tier])));
        assert!(due.is_none_or(|due| due <= latest), "a frame waits for longer than a tick");
        let flushed = due.is_some_and(|due| due <= now);
        if flushed {
            outlets.flush(room, now).send(usize::MAX, now);
            *flushed_at = Some(now);
        }
        if flushed && informed {
            let size = size(&self.people);
            let passes = |edge: usize| size * 5 > self.shape.above[edge] * if edge < tier { 4 } else { 5 };
            assert_eq!(room.tier(), usize::from(passes(0)) + usize::from(passes(1)), "{size} after tier {tier}");
        }

        let mut clients: Vec<_> = self.clients.iter_mut().filter(|client| client.gateway == at).collect();
        let news: Vec<_> = clients.iter_mut().map(|client| client.read(&mut self.people)).collect();
        let crowd = informed && room.is_crowd();
        let crowd = crowd.then(|| Crowd::new(&self.people, &room.snapshot(), self.shape.places, self.in_order, now));
        for (client, events) in clients.into_iter().zip(news) {
            assert_eq!(client.socket.0.lock().closed, None);
            let (reading, told_all) = (!client.socket.is_blocked(), flushed || due.is_none());
            if reading && told_all && (informed || self.link == Link::Down) {
                client.check_view(&self.people, |person| informed || person.gateway == at);
                assert_eq!((client.view.tick, client.view.degraded), (TICKS[room.tier()], !informed));
                assert_eq!(client.view.summary.is_some(), room.tier() > 0);
            }
            match &crowd {
                Some(crowd) if reading && client.view.summary.is_some() => {
                    crowd.check_frame(client, &events);
                    crowd.check_age(client);
                }
                _ => client.crowd.excuse(),
            }
        }
    }
}
