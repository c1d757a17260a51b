//! Sockets as a hub sees them.

use crate::{checks, common::View, network::Network, truth::Truth};
use parking_lot::Mutex;
use presenced::{
    hub::{self, Hub, Membership, Outlet},
    protocol::{Event, Message, Patch, Profile, Reason, Role, RoomId, UserId},
    room::{Arrival, Detachment},
};
use serde_json::{Value, json};
use std::{
    sync::{Arc, Weak},
    time::Duration,
};
use tokio::time::{Instant, sleep};

#[derive(Clone)]
pub struct Gateway {
    pub number: usize,
    pub hub: Arc<Hub>,
    pub network: Network,
}

pub struct Socket {
    pub gateway: Gateway,
    pub room: RoomId,
    pub user: UserId,
    pub opened: Instant,
    /// When its first snapshot came.
    pub joined: Mutex<Option<Instant>>,
    pub view: Mutex<View>,
    /// The fields that the client has set.
    pub fields: Mutex<Value>,
    /// When it ended, and with which reason; none for a drop.
    pub ended: Mutex<Option<(Instant, Option<Reason>)>>,
    membership: Mutex<Option<Membership>>,
    truth: Weak<Mutex<Truth>>,
    this: Weak<Self>,
}

fn patch(fields: &Value) -> Patch {
    let mut message = fields.clone();
    message["t"] = json!("p");
    let Ok(Message::Patch(patch)) = Message::parse(&message.to_string()) else { panic!("{message} is no patch") };
    patch
}

/// The numbers in an entry's cursor and selection.
pub fn motion_of(entry: &Value) -> impl Iterator<Item = u64> + use<> {
    [entry["cursor"][0].as_u64(), entry["selection"].as_u64()].into_iter().flatten()
}

impl Socket {
    /// Joins, and waits for the snapshot.
    pub async fn open(
        truth: &Arc<Mutex<Truth>>,
        gateway: Gateway,
        room: RoomId,
        user: UserId,
        resume: Option<String>,
        fields: Value,
    ) -> Arc<Self> {
        let (opened, longest_wait) = (Instant::now(), if resume.is_some() { 6200 } else { 2200 });
        let pending = gateway.hub.rooms().prepare_join(&room, &user, resume.as_deref()).await;
        let socket = Arc::new_cyclic(|this| Self {
            gateway,
            room,
            user: user.clone(),
            opened,
            joined: Mutex::default(),
            view: Mutex::default(),
            fields: Mutex::new(json!({})),
            ended: Mutex::default(),
            membership: Mutex::default(),
            truth: Arc::downgrade(truth),
            this: this.clone(),
        });
        socket.remember(&fields);
        let resumed = resume.as_deref().filter(|resume| pending.resumable(resume).is_some());
        if let Some((id, _)) = resumed.and_then(|resume| resume.split_once('.')) {
            let old = truth.lock().entries[id].last().unwrap().fields.lock().clone();
            socket.replaces(motion_of(&old));
            truth.lock().entries.get_mut(id).unwrap().push(socket.clone());
        }
        let (profile, secret) = (Profile::default(), "secret".into());
        let arrival = Arrival { user, profile, role: Role::Editor, resume, secret, patch: patch(&fields) };
        *socket.membership.lock() = Some(pending.join(arrival, socket.clone()).0);
        while socket.id().is_empty() && socket.is_open() {
            assert!(opened.elapsed() <= Duration::from_millis(longest_wait), "a join gets no snapshot");
            sleep(Duration::from_millis(3)).await;
        }
        socket
    }

    pub fn id(&self) -> String {
        self.view.lock().id.clone()
    }

    pub fn is_open(&self) -> bool {
        self.ended.lock().is_none()
    }

    pub fn has_joined_by(&self, time: Instant) -> bool {
        self.joined.lock().is_some_and(|joined| joined <= time)
    }

    pub fn dropped_at(&self) -> Option<Instant> {
        self.ended.lock().filter(|(_, reason)| reason.is_none()).map(|(at, _)| at)
    }

    pub fn untroubled_since(&self, time: Instant) -> bool {
        self.gateway.network.wire.lock().untroubled_since(time)
    }

    pub fn set(&self, fields: Value) {
        self.remember(&fields);
        self.membership.lock().as_ref().unwrap().update(patch(&fields), hub::now()).unwrap();
    }

    pub fn send_event(&self, number: u64) {
        let event: Event = serde_json::from_str(&json!({"name": "e", "data": number}).to_string()).unwrap();
        self.membership.lock().as_ref().unwrap().send_event(event, hub::now()).unwrap();
    }

    fn remember(&self, fields: &Value) {
        let mut known = self.fields.lock();
        let before = motion_of(&known);
        fields.as_object().unwrap().iter().for_each(|(field, value)| known[field] = value.clone());
        if known["status"].as_str().is_some_and(|status| status != "active") {
            known["cursor"] = Value::Null;
        }
        self.replaces(before.filter(|old| motion_of(&known).all(|new| new != *old)));
    }

    fn replaces(&self, values: impl Iterator<Item = u64>) {
        let truth = self.truth.upgrade().unwrap();
        truth.lock().replaced.extend(values.map(|value| (value, (Instant::now(), self.this.upgrade().unwrap()))));
    }

    /// With no reason, the entry keeps its place for the grace.
    pub fn end(&self, reason: Option<Reason>) {
        self.ended.lock().get_or_insert((Instant::now(), reason));
        let membership = self.membership.lock().take();
        if let Some((membership, reason)) = membership.zip(reason) {
            membership.leave(reason);
        }
    }

    /// An outlet may not call back into its room.
    fn later(&self, act: impl FnOnce(&Self) + Send + 'static) {
        let socket = self.this.upgrade().unwrap();
        tokio::spawn(async move { act(&socket) });
    }
}

impl Outlet for Socket {
    fn send(&self, frame: &[u8], _: std::time::Instant) {
        let Some(truth) = self.truth.upgrade().filter(|_| self.is_open()) else { return };
        let (mut truth, mut view, frame) = (truth.lock(), self.view.lock(), str::from_utf8(frame).unwrap());
        let seen = view.events.len();
        view.receive(frame);
        self.joined.lock().get_or_insert(Instant::now());
        truth.tell(format_args!("    {} on {} gets {frame:.600}", view.id, self.gateway.number));
        truth.entries.entry(view.id.clone()).or_insert_with(|| vec![self.this.upgrade().unwrap()]);
        checks::frame(&truth, self, &view, seen);
        if view.events[seen..].iter().any(|event| event["t"] == "ping") {
            self.later(|socket| socket.membership.lock().iter().for_each(|membership| membership.pong(hub::now())));
        }
    }

    fn is_blocked(&self) -> bool {
        false
    }

    fn close(&self, cause: Detachment) {
        let Some(truth) = self.truth.upgrade().filter(|_| self.is_open()) else { return };
        truth.lock().tell(format_args!("    {} on {} is closed: {cause:?}", self.id(), self.gateway.number));
        checks::close(&truth.lock(), self, cause);
        let reason = (cause == Detachment::Kicked).then_some(Reason::Kicked);
        self.ended.lock().get_or_insert((Instant::now(), reason));
        self.later(move |socket| socket.end(reason));
    }
}
