//! A room while this gateway has a use for it: its lock, its timer and its task.

use super::{
    Hub,
    alarm::Alarm,
    now,
    replica::{Interest, Outcome, Replica},
    watch::Watchers,
};
use crate::{
    metrics::METRICS,
    protocol::RoomId,
    room::{Delivery, Room},
    store::StoreEvent,
};
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use std::{future::poll_fn, sync::Arc, task::Poll, time::Instant};
use tokio::sync::Notify;

/// A crowd's frames go out this many at a time, so that the small rooms on its thread keep their pace.
const SLICE: usize = 64;

pub struct OpenRoom {
    pub id: RoomId,
    pub state: Mutex<State>,
    /// Told when the first repair ends, well or badly.
    pub loaded: Notify,
}

pub struct State {
    pub room: Room,
    pub replica: Replica,
    pub watchers: Watchers,
    /// Sockets that are about to join.
    pub doors: usize,
    alarm: Alarm,
    /// The task is still sending the last flush.
    delivering: bool,
    /// Whether the metrics count this as a room with members, and as a crowd.
    gauged: [bool; 2],
}

impl State {
    fn interest(&self) -> Interest {
        if self.room.has_members() || self.doors > 0 {
            Interest::Motion
        } else if self.room.has_entries() || !self.watchers.is_empty() || self.replica.is_inspecting() {
            Interest::Roster
        } else {
            Interest::None
        }
    }

    fn can_close(&self) -> bool {
        self.interest() == Interest::None && self.replica.is_detached() && !self.delivering
    }

    fn frame_due(&self) -> Option<Instant> {
        self.room.frame_due().filter(|_| !self.delivering)
    }

    fn flush(&mut self, now: Instant) -> Option<Delivery> {
        self.frame_due().is_some_and(|due| due <= now).then(|| self.room.flush(now))
    }

    /// Sets the alarm for whatever is due next.
    fn schedule(&mut self, now: Instant) {
        let due = [
            self.frame_due(),
            self.room.next_deadline(),
            self.replica.due(&self.room, self.interest(), now),
            self.watchers.due(&self.room, self.replica.is_complete(), now),
            self.can_close().then_some(now),
        ];
        self.alarm.set(due.into_iter().flatten().min(), now);

        let counted = [self.room.has_members(), self.room.has_members() && self.room.is_crowd()];
        if counted != self.gauged {
            METRICS.rooms.add(i64::from(counted[0]) - i64::from(self.gauged[0]));
            METRICS.crowds.add(i64::from(counted[1]) - i64::from(self.gauged[1]));
            self.gauged = counted;
        }
    }
}

impl Hub {
    /// Finds or opens a room. `hold` must give it a reason to stay open.
    pub(super) fn open<T>(
        self: &Arc<Self>,
        id: &RoomId,
        hold: impl FnOnce(&mut State, Instant) -> T,
    ) -> (Arc<OpenRoom>, T) {
        let partition = self.partition_of(id);
        let mut rooms = partition.rooms.write();
        let mut opened = false;
        let room = rooms.entry(id.clone()).or_insert_with(|| {
            opened = true;
            self.new_room(id, partition.pulse.is_up())
        });
        // A room closes only under the same two locks, so it cannot close before it is held.
        let room = room.clone();
        let mut state = room.state.lock();
        drop(rooms);
        let now = now();
        let held = hold(&mut state, now);
        state.schedule(now);
        drop(state);
        if opened {
            tokio::spawn(room.clone().run(self.clone()));
        }
        (room, held)
    }

    fn new_room(&self, id: &RoomId, up: bool) -> Arc<OpenRoom> {
        let (now, seed) = (now(), self.rng.lock().u64(..));
        let mut room = Room::new(id.clone(), self.settings.room.clone(), self.lease.clone(), seed, (now, self.wall()));
        let mut replica = Replica::new(self.lease.clone(), self.started, now);
        if !up {
            replica.suspend(&mut room, now);
        }
        let watchers = Watchers::new(self.settings.watch_interval);
        let state =
            State { room, replica, watchers, doors: 0, alarm: Alarm::new(), delivering: false, gauged: [false; 2] };
        Arc::new(OpenRoom { id: id.clone(), state: Mutex::new(state), loaded: Notify::new() })
    }

    fn close(&self, room: &OpenRoom) -> bool {
        let mut rooms = self.partition_of(&room.id).rooms.write();
        room.state.lock().can_close() && rooms.swap_remove(&room.id).is_some()
    }
}

impl OpenRoom {
    /// Changes the room for one of its sockets. If a small room is quiet, the frame goes out from here, with no
    /// other task to wake.
    pub fn act<T>(&self, now: Instant, change: impl FnOnce(&mut Room) -> T) -> T {
        let mut state = self.state.lock();
        let result = change(&mut state.room);
        if !state.room.is_crowd()
            && let Some(mut delivery) = state.flush(now)
        {
            delivery.send(usize::MAX, now);
        }
        state.schedule(now);
        result
    }

    /// Changes the room and leaves the sending to its task, for a caller that serves many rooms.
    pub fn with<T>(&self, change: impl FnOnce(&mut State, Instant) -> T) -> T {
        let (mut state, now) = (self.state.lock(), now());
        let result = change(&mut state, now);
        state.schedule(now);
        result
    }

    pub fn hear(&self, heard: StoreEvent) {
        self.with(|state, now| state.replica.hear(heard, &mut state.room, now));
    }

    pub fn is_written(&self) -> bool {
        let state = self.state.lock();
        state.room.is_degraded() || (state.room.write_due().is_none() && !state.replica.is_busy())
    }

    async fn run(self: Arc<Self>, hub: Arc<Hub>) {
        let (mut job, mut delivery) = (None::<BoxFuture<Outcome>>, None::<Delivery>);
        loop {
            let outcome = poll_fn(|cx| match job.as_mut().map(|job| job.as_mut().poll(cx)) {
                Some(Poll::Ready(outcome)) => Poll::Ready(Some(outcome)),
                _ if delivery.is_some() => Poll::Ready(None),
                _ => self.state.lock().alarm.poll(cx).map(|()| None),
            });
            let outcome = outcome.await;
            let sent_all = delivery.take_if(|delivery| !delivery.send(SLICE, now())).is_some();

            let can_close = self.with(|state, now| {
                if let Some(outcome) = outcome {
                    job = None;
                    state.replica.finish(outcome, &mut state.room, hub.beat(), now);
                    self.loaded.notify_waiters();
                }
                state.delivering &= !sent_all;
                state.room.handle_deadlines(now);
                if let Some(mut flushed) = state.flush(now)
                    && flushed.send(SLICE, now)
                {
                    (state.delivering, delivery) = (true, Some(flushed));
                }
                state.watchers.tell(&self.id, &mut state.room, state.replica.is_complete(), now);
                let interest = state.interest();
                if let Some(next) = state.replica.next_job(&mut state.room, interest, now) {
                    job = Some(Box::pin(next.run(&hub, &self.id)));
                }
                state.can_close()
            });
            if can_close && hub.close(&self) {
                return;
            }
            if delivery.is_some() {
                tokio::task::yield_now().await;
            }
        }
    }
}
