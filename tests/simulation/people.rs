//! Sockets as a hub sees them, and the truth about each entry.

use crate::{checks, common::View, network::Network};
use parking_lot::Mutex;
use presenced::{
    hub::{self, Hub, Membership},
    protocol::{Close, Message, Profile, Reason, Role, RoomId, UserId},
    room::{Arrival, Outlet},
};
use serde_json::{Value, json};
use std::{
    collections::BTreeMap,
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

/// What really happened, against which every `left` is judged.
pub struct Truth {
    pub start: Instant,
    pub entries: BTreeMap<String, Life>,
    /// When each user was last kicked.
    pub kicked: BTreeMap<UserId, Instant>,
    /// The end of the last fault of any kind.
    pub troubled_until: Option<Instant>,
    pub story: bool,
}

impl Truth {
    pub fn tell(&self, what: std::fmt::Arguments) {
        if self.story {
            eprintln!("{:>7.3} {what}", self.start.elapsed().as_secs_f64());
        }
    }
}

/// One entry's sockets, in the order in which they held it.
pub type Life = Vec<Arc<Socket>>;

pub struct Socket {
    pub gateway: Gateway,
    pub room: RoomId,
    pub user: UserId,
    pub opened: Instant,
    pub view: Mutex<View>,
    /// The fields that the client has set.
    pub fields: Mutex<Value>,
    /// When it ended, and with which reason; none for a drop.
    pub ended: Mutex<Option<(Instant, Option<Reason>)>>,
    seat: Mutex<Option<Membership>>,
    truth: Weak<Mutex<Truth>>,
    this: Weak<Self>,
}

fn patch(fields: &Value) -> presenced::protocol::Patch {
    let mut message = fields.clone();
    message["t"] = json!("p");
    let Ok(Message::Patch(patch)) = Message::parse(&message.to_string()) else { panic!("{message} is no patch") };
    patch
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
        let resuming = resume.is_some();
        let (opened, door) = (Instant::now(), gateway.hub.enter(&room, resuming).await);
        let socket = Arc::new_cyclic(|this| Self {
            gateway,
            room,
            user: user.clone(),
            opened,
            view: Mutex::default(),
            fields: Mutex::new(json!({})),
            ended: Mutex::default(),
            seat: Mutex::default(),
            truth: Arc::downgrade(truth),
            this: this.clone(),
        });
        socket.remember(&fields);
        if let Some((id, _)) =
            resume.as_deref().filter(|resume| door.resumable(resume).is_some()).and_then(|it| it.split_once('.'))
        {
            truth.lock().entries.get_mut(id).unwrap().push(socket.clone());
        }
        let (profile, secret, outlet) = (Profile::default(), "secret".into(), socket.clone());
        let arrival = Arrival { user, profile, role: Role::Editor, resume, secret, patch: patch(&fields), outlet };
        *socket.seat.lock() = Some(door.join(arrival).0);
        while socket.id().is_empty() && socket.is_open() {
            assert!(
                opened.elapsed() < Duration::from_millis(if resuming { 6200 } else { 2200 }),
                "a join gets no snapshot"
            );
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

    pub fn set(&self, fields: Value) {
        self.remember(&fields);
        self.seat.lock().as_ref().unwrap().update(patch(&fields), hub::now()).unwrap();
    }

    fn remember(&self, fields: &Value) {
        let mut known = self.fields.lock();
        fields.as_object().unwrap().iter().for_each(|(field, value)| known[field] = value.clone());
        if known["status"].as_str().is_some_and(|status| status != "active") {
            known["cursor"] = Value::Null;
        }
    }

    pub fn end(&self, reason: Option<Reason>) {
        self.ended.lock().get_or_insert((Instant::now(), reason));
        let seat = self.seat.lock().take();
        seat.into_iter().for_each(|seat| seat.leave(reason));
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
        truth.tell(format_args!("    {} on {} gets {frame:.400}", view.id, self.gateway.number));
        truth.entries.entry(view.id.clone()).or_insert_with(|| vec![self.this.upgrade().unwrap()]);
        checks::frame(&truth, &view, seen);
        if view.events[seen..].iter().any(|event| event["t"] == "ping") {
            self.later(|socket| socket.seat.lock().iter().for_each(|seat| seat.pong(hub::now())));
        }
    }

    fn is_blocked(&self) -> bool {
        false
    }

    fn close(&self, code: Close, _: &str) {
        let Some(truth) = self.truth.upgrade().filter(|_| self.is_open()) else { return };
        truth.lock().tell(format_args!("    {} on {} is closed: {code:?}", self.id(), self.gateway.number));
        checks::close(&truth.lock(), self, code);
        self.ended.lock().get_or_insert((Instant::now(), code.reason()));
        self.later(move |socket| socket.end(code.reason()));
    }
}
