//! The task of an open room. It does whatever is due, and ends when the room is no longer needed.

use super::{
    Delivery, OpenRoom,
    repair_queue::RepairPermit,
    replica::Outcome,
    state::{RoomState, StoreStep},
    store_calls,
};
use crate::hub::now;
use futures_util::{
    FutureExt,
    future::{BoxFuture, OptionFuture},
};
use std::{
    sync::{Arc, atomic::AtomicU64},
    time::Instant,
};

/// A crowd's frames go out this many at a time, so that the small rooms on its thread keep their pace.
const FRAMES_PER_SLICE: usize = 64;

/// Why the task has woken.
enum Wake {
    /// Something is due, or there are frames left to send.
    Due,
    Permitted(RepairPermit),
    Finished(Outcome),
}

pub struct RoomTask {
    room: Arc<OpenRoom>,
    next_batch: Arc<AtomicU64>,
    /// A wait in the repair queue, or a call to the store.
    pending: Option<BoxFuture<'static, Wake>>,
    delivery: Option<Delivery>,
}

impl RoomTask {
    pub fn new(room: Arc<OpenRoom>, next_batch: Arc<AtomicU64>) -> Self {
        Self { room, next_batch, pending: None, delivery: None }
    }

    pub async fn run(mut self) {
        let room = self.room.clone();
        let mut wake = Wake::Due;
        while let (true, mut due) = room.work(|state, now| self.step(wake, state, now)) {
            if let Some(delivery) = &mut self.delivery {
                tokio::task::yield_now().await;
                delivery.send(FRAMES_PER_SLICE, now());
                due = Some(now());
            }
            wake = tokio::select! {
                biased;
                Some(wake) = OptionFuture::from(self.pending.as_mut()) => {
                    self.pending = None;
                    wake
                }
                () = room.sleep_until(due) => Wake::Due,
            };
        }
    }

    /// Returns whether the room stays open.
    fn step(&mut self, wake: Wake, state: &mut RoomState, now: Instant) -> bool {
        let mut permit = None;
        match wake {
            Wake::Due => {}
            Wake::Permitted(granted) => permit = Some(granted),
            Wake::Finished(outcome) => {
                state.finish_job(outcome, now);
                self.room.report_progress();
            }
        }
        state.room_mut().handle_deadlines(now);
        self.deliver(state, now);
        state.notify_watchers(self.room.id(), now);
        self.follow_store(state, permit, now);

        if state.can_close() {
            state.close();
            self.room.partition().rooms().remove(self.room.id());
        }
        !state.is_closed()
    }

    /// Sends the first slice of the frames that are due. The others follow with the room unlocked.
    fn deliver(&mut self, state: &mut RoomState, now: Instant) {
        if self.delivery.take_if(|delivery| delivery.is_done()).is_some() {
            state.finish_delivery();
        }
        if let Some(mut delivery) = state.flush(now) {
            delivery.send(FRAMES_PER_SLICE, now);
            if !delivery.is_done() {
                state.start_delivery();
                self.delivery = Some(delivery);
            }
        }
    }

    fn follow_store(&mut self, state: &mut RoomState, permit: Option<RepairPermit>, now: Instant) {
        match state.next_store_step(permit.is_some(), now) {
            StoreStep::Continue => {}
            StoreStep::Queue(priority) => {
                let wait = |priority| self.room.partition().repairs().acquire(priority).map(Wake::Permitted).boxed();
                self.pending = priority.map(wait);
            }
            StoreStep::Run(job) => {
                let room = self.room.clone();
                let next_batch = self.next_batch.clone();
                self.pending = Some(Box::pin(async move {
                    let _permit = permit;
                    Wake::Finished(store_calls::run(job, &room, &next_batch).await)
                }));
            }
        }
    }
}
