//! A socket that keeps "3 others viewing" live on a list of rooms, without joining any.

use super::{
    admission::{Credentials, Denial},
    session::{Session, Step},
    socket::End,
};
use crate::{
    hub::{ChangedRooms, Watch, now},
    metrics::METRICS,
    protocol::{Close, Code, Filter, Limit, Message, Refusal, RoomId, ServerEvent, UserId, Viewers, WatchList},
    room::{Outlet, Query},
};
use indexmap::{IndexMap, IndexSet};
use std::{
    convert::Infallible,
    hash::{BuildHasher, RandomState},
    sync::Arc,
    time::Instant,
};
use tokio::time::sleep_until;

/// A frame is sent once it holds this much, so that a slow reader never has a whole list waiting.
const FRAME_BYTES: usize = 64 * 1024;

pub async fn serve(session: &mut Session) -> End {
    let mut watcher = match Watcher::admit(session).await {
        Ok(watcher) => watcher,
        Err(end) => return end,
    };
    METRICS.watchers.inc();
    let Err(end) = watcher.converse().await;
    METRICS.watchers.dec();
    end
}

struct Watcher<'a> {
    session: &'a mut Session,
    pass: Credentials,
    bell: Arc<ChangedRooms>,
    rows: IndexMap<RoomId, Row>,
    filter: Filter,
    exclude: Option<UserId>,
    limit: Limit,
    /// The newest list, while it waits its turn.
    next_list: Option<Box<WatchList>>,
    next_list_at: Instant,
    /// Rooms to look at, and when the first of them may be sent.
    due: IndexSet<RoomId>,
    due_at: Option<Instant>,
    degraded_rows: usize,
    degraded: bool,
    hasher: RandomState,
}

#[derive(Default)]
struct Row {
    /// `None` while the token does not cover the room.
    watch: Option<Watch>,
    /// A hash of what the client was last sent.
    sent: Option<u64>,
    not_before: Option<Instant>,
    degraded: bool,
}

impl<'a> Watcher<'a> {
    async fn admit(session: &'a mut Session) -> Result<Self, End> {
        let Message::Watch(mut list) = session.first_message().await? else {
            return Err(End::server(Close::BadRequest, "the first message must be `watch`"));
        };
        let gateway = session.gateway.clone();
        let pass = gateway.identify(session.visitor, list.token.as_deref(), list.guest.take(), session.now);
        let pass = pass.map_err(|denial| denial.record(None, None))?;
        let covered = |room| gateway.role(&pass.identity, room).is_some();
        if pass.identity.user.is_guest() && !list.rooms.is_empty() && !list.rooms.iter().flatten().any(covered) {
            return Err(Denial::no_token().record(None, None));
        }
        session.admit(&pass, None)?;
        let mut watcher = Self {
            next_list_at: session.now,
            session,
            pass,
            bell: Arc::default(),
            rows: IndexMap::new(),
            filter: Filter::default(),
            exclude: None,
            limit: Limit::FACES,
            next_list: None,
            due: IndexSet::new(),
            due_at: None,
            degraded_rows: 0,
            degraded: false,
            hasher: RandomState::new(),
        };
        watcher.offer(list);
        Ok(watcher)
    }

    async fn converse(&mut self) -> Result<Infallible, End> {
        loop {
            self.session.now = now();
            let list_at = self.next_list.as_ref().map(|_| self.next_list_at);
            // A blocked socket says when it takes frames again.
            let wake_at = list_at.into_iter().chain(self.due_at).min().filter(|_| !self.session.socket.is_blocked());
            if wake_at.is_some_and(|wake_at| wake_at <= self.session.now) {
                if let Some(list) = self.next_list.take_if(|_| self.next_list_at <= self.session.now) {
                    self.replace_list(*list);
                }
                self.send_due();
                continue;
            }
            let now = self.session.now;
            tokio::select! {
                biased;
                step = self.session.next(&mut self.pass, None) => self.on_step(step?)?,
                () = self.bell.rung() => {
                    let rung = self.bell.take().into_iter().filter(|room| self.rows.contains_key(room));
                    self.due.extend(rung);
                    self.due_at = Some(now);
                }
                () = sleep_until(wake_at.unwrap_or(now).into()), if wake_at.is_some() => {}
            }
        }
    }

    fn on_step(&mut self, step: Step) -> Result<(), End> {
        match step {
            Step::Message(Message::Watch(list)) => {
                if let Some(token) = &list.token {
                    self.session.reauthorize(&mut self.pass, token, None)?;
                }
                self.offer(list);
                // Until the new list applies, the old one must not show more than the new token allows.
                if self.next_list.is_none() || self.session.now < self.next_list_at {
                    self.check_rows(false);
                }
            }
            Step::Reauthorized | Step::Banned => self.check_rows(false),
            Step::Message(Message::Pong) | Step::Unblocked => {}
            Step::Message(_) => {
                self.session.refuse(&Refusal::field(Code::Invalid, "t", "has no place on a watch socket"))
            }
        }
        Ok(())
    }

    fn offer(&mut self, list: Box<WatchList>) {
        let most = self.session.gateway.settings.max_watch_rooms;
        if list.rooms.len() > most {
            self.session.refuse(&Refusal::field(Code::TooLarge, "rooms", format_args!("holds more than {most} rooms")));
        } else {
            self.next_list = Some(list);
        }
    }

    /// Rows that stay keep their subscriptions.
    fn replace_list(&mut self, list: WatchList) {
        self.next_list_at = self.session.now + self.session.gateway.hub.settings().watch_interval;
        (self.filter, self.exclude, self.limit) = (list.filter, list.exclude, list.limit);
        self.session.ping();
        let mut old = std::mem::take(&mut self.rows);
        for room in list.rooms {
            match room {
                Ok(room) => {
                    _ = self.rows.entry(room).or_insert_with_key(|room| old.swap_remove(room).unwrap_or_default())
                }
                Err(refusal) => self.session.refuse(&refusal),
            }
        }
        self.rows.values_mut().for_each(|row| row.sent = None);
        self.due = self.rows.keys().cloned().collect();
        self.check_rows(true);
    }

    /// Starts and stops watching rooms as the token allows. `afresh` reports all that are refused, not just the news.
    fn check_rows(&mut self, afresh: bool) {
        let (gateway, identity) = (self.session.gateway.clone(), &self.pass.identity);
        for (room, row) in &mut self.rows {
            if gateway.role(identity, room).is_some() && gateway.check_revoked(identity, Some(room)).is_ok() {
                row.watch.get_or_insert_with(|| gateway.hub.watch(room, &self.bell));
            } else if std::mem::take(row).watch.is_some() || afresh {
                let refusal = Refusal::new(Code::Forbidden, "the token does not cover this room");
                self.session.refuse(&Refusal { room: Some(room.to_string()), ..refusal });
                tracing::info!(target: "audit", room = room.as_str(), user = identity.user.as_str(), reason = "watch", "refusal");
            }
        }
        self.degraded_rows = self.rows.values().filter(|row| row.degraded).count();
        self.due_at = Some(self.session.now);
    }

    fn send_due(&mut self) {
        let (now, mut frame) = (self.session.now, vec![b'[']);
        self.due_at = None;
        for room in std::mem::take(&mut self.due) {
            let wait = if frame.len() < FRAME_BYTES { self.look_at(&room, &mut frame) } else { Some(now) };
            if let Some(until) = wait {
                self.due_at = Some(self.due_at.map_or(until, |other| other.min(until)));
                self.due.insert(room);
            }
        }
        if self.degraded != (self.degraded_rows > 0) {
            self.degraded = !self.degraded;
            ServerEvent::Degraded { on: self.degraded }.append_to(&mut frame);
        }
        if let Some(comma @ b',') = frame.last_mut() {
            *comma = b']';
            self.session.socket.send_counted(&frame, now);
        }
    }

    /// Appends the room's viewers if they differ from the last sent. Returns when to look again, if it is too soon.
    fn look_at(&mut self, room: &RoomId, frame: &mut Vec<u8>) -> Option<Instant> {
        let (row, now) = (self.rows.get_mut(room)?, self.session.now);
        let (census, degraded) = row.watch.as_ref()?.look();
        self.degraded_rows = self.degraded_rows + usize::from(degraded) - usize::from(row.degraded);
        row.degraded = degraded;
        let list = census?.list(&self.filter);
        if row.not_before.is_some_and(|not_before| now < not_before) {
            return row.not_before;
        }
        let query =
            Query { exclude: [Some(&self.pass.identity.user), self.exclude.as_ref()], after: None, limit: self.limit };
        let start = frame.len();
        ServerEvent::Viewers(Viewers { next: None, ..query.page(room, &list) }).append_to(frame);
        let hash = self.hasher.hash_one(&frame[start..]);
        if row.sent.replace(hash) == Some(hash) {
            frame.truncate(start);
        } else {
            row.not_before = Some(now + self.session.gateway.hub.settings().watch_interval);
        }
        None
    }
}
