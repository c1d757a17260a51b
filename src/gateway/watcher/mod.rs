//! A socket that keeps "3 others viewing" live on a list of rooms, without joining any.

mod next_list;
mod rows;

use super::{
    Gateway, Origin,
    denial::Denial,
    session::{PendingSession, Session, SessionEvent},
    transport::{End, Socket},
};
use crate::{
    hub::now,
    protocol::{Close, Code, Message, Refusal, WatchList},
};
use next_list::NextList;
use rows::Rows;
use std::{convert::Infallible, time::Instant};
use tokio::time::sleep_until;

pub async fn serve(gateway: &Gateway, socket: &mut Socket, origin: Origin) -> End {
    let mut watcher = match Watcher::admit(gateway, socket, origin).await {
        Ok(watcher) => watcher,
        Err(end) => return end,
    };
    gateway.hub.counts().watchers().add(1);
    let Err(end) = watcher.run().await;
    gateway.hub.counts().watchers().add(-1);
    end
}

struct Watcher<'a> {
    session: Session<'a>,
    next_list: NextList,
    rows: Rows,
    max_rooms: usize,
}

impl<'a> Watcher<'a> {
    async fn admit(gateway: &'a Gateway, socket: &'a mut Socket, origin: Origin) -> Result<Self, End> {
        let (pending, Message::Watch(mut list)) = PendingSession::open(&gateway.registry, socket).await? else {
            return Err(End::server(Close::BadRequest, "the first message must be `watch`"));
        };
        let credentials = gateway.admission.identify(origin, list.token.take().as_deref(), list.guest.take());
        let credentials = credentials.map_err(|denial| denial.record(None, None))?;
        let is_covered = |room| gateway.admission.role(credentials.identity(), room).is_some();
        if credentials.user().is_guest() && !list.rooms.is_empty() && !list.rooms.iter().flatten().any(is_covered) {
            return Err(Denial::no_token().record(None, None));
        }
        let interval = gateway.hub.settings().watch_interval;
        let mut watcher = Self {
            rows: Rows::new(gateway.hub.clone(), credentials.user().clone(), interval),
            session: pending.admit(&gateway.admission, credentials, None)?,
            next_list: NextList::new(interval, now()),
            max_rooms: gateway.max_watch_rooms,
        };
        watcher.offer(list);
        Ok(watcher)
    }

    async fn run(&mut self) -> Result<Infallible, End> {
        loop {
            let now = now();
            let due_at = self.due_at();
            if due_at.is_some_and(|due_at| due_at <= now) {
                self.apply_next_list(now)?;
                if let Some(frame) = self.rows.next_frame(now) {
                    self.session.socket().writer().send_text(&frame, now);
                }
                continue;
            }
            tokio::select! {
                biased;
                event = self.session.next() => self.handle(event?),
                () = self.rows.wait_for_changes() => {}
                () = sleep_until(due_at.unwrap_or(now).into()), if due_at.is_some() => {}
            }
        }
    }

    /// When there is next something to send. For a client that has fallen behind, nothing is until it is unblocked.
    fn due_at(&mut self) -> Option<Instant> {
        if self.session.socket().is_blocked() {
            return None;
        }
        self.next_list.due_at().into_iter().chain(self.rows.due_at()).min()
    }

    fn handle(&mut self, event: SessionEvent) {
        match event {
            SessionEvent::Message(Message::Watch(list)) => self.offer(list),
            SessionEvent::Reauthorized => {
                self.next_list.forget_token();
                self.rows.check_access(&self.session);
            }
            SessionEvent::Recheck => self.rows.check_access(&self.session),
            SessionEvent::Message(Message::Pong) | SessionEvent::Unblocked => {}
            SessionEvent::Message(_) => {
                self.session.socket().refuse(&Refusal::field(Code::Invalid, "t", "has no place on a watch socket"));
            }
        }
    }

    fn offer(&mut self, list: Box<WatchList>) {
        if list.rooms.len() > self.max_rooms {
            let fault = format!("holds more than {} rooms", self.max_rooms);
            self.session.socket().refuse(&Refusal::field(Code::TooLarge, "rooms", fault));
        } else {
            self.next_list.offer(list);
        }
    }

    fn apply_next_list(&mut self, now: Instant) -> Result<(), End> {
        let Some(list) = self.next_list.take_if_due(now) else { return Ok(()) };
        if let Some(token) = &list.token {
            self.session.reauthorize(token)?;
        }
        // The ping tells the client that its list was accepted, and how often to expect a sign of life.
        self.session.socket().ping(now);
        self.rows.replace(*list, &self.session);
        Ok(())
    }
}
