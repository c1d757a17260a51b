//! All that an open room's lock guards, and what follows from it: what the room is needed for, and what is due.

use super::{
    Delivery, Outlet, Outlets,
    open_room::Hold,
    repair_queue::Priority,
    replica::{Interest, Job, JobKind, Outcome, Published, Replica},
    watchers::Watchers,
};
use crate::{
    hub::{self, now},
    protocol::{Refusal, RoomId},
    room::{Arrival, Departure, MemberKey, Room, Time},
};
use std::{sync::Arc, time::Instant};

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Open,
    /// The room's task is still sending the last flush, so the next must wait.
    Delivering,
    /// The room has been taken out of its partition's map.
    Closed,
}

/// What is known of a room outside its lock.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct RoomStatus {
    pub has_members: bool,
    pub is_crowd: bool,
    /// This gateway has entries here that the store may lack.
    pub is_unstored: bool,
}

/// What the room's task should do about the store.
pub enum StoreStep {
    /// Carry on as it is.
    Continue,
    /// Wait in the repair queue with this priority, or with `None` leave it.
    Queue(Option<Priority>),
    Run(Job),
}

pub struct RoomState {
    room: Room,
    replica: Replica,
    outlets: Outlets,
    watchers: Watchers,
    phase: Phase,
    pending_joins: usize,
    pending_repairs: usize,
    /// Rooms that only guests have joined rank behind the others in the repair queue.
    joined_by_users: bool,
    /// The priority with which the task waits in the repair queue.
    queued: Option<Priority>,
    /// When the room's task will next wake.
    wake_at: Option<Instant>,
    status: RoomStatus,
}

impl RoomState {
    pub(super) fn new(context: &hub::Context, grid_origin: Instant, store_is_up: bool) -> Self {
        let settings = &context.settings;
        let now = now();
        let mut room = Room::new(settings.room.clone(), context.lease.clone(), context.rng.lock().u64(..));
        let mut replica = Replica::new(context.lease.clone(), settings.room.lease, grid_origin, now);
        if !store_is_up {
            replica.suspend(&mut room, now);
        }
        Self {
            room,
            replica,
            outlets: Outlets::new(settings.heartbeat),
            watchers: Watchers::new(settings.watch_interval),
            phase: Phase::Open,
            pending_joins: 0,
            pending_repairs: 0,
            joined_by_users: false,
            queued: None,
            wake_at: Some(now),
            status: RoomStatus::default(),
        }
    }

    pub fn room(&self) -> &Room {
        &self.room
    }

    pub fn room_mut(&mut self) -> &mut Room {
        &mut self.room
    }

    pub fn replica(&self) -> &Replica {
        &self.replica
    }

    pub fn watchers(&self) -> &Watchers {
        &self.watchers
    }

    pub fn watchers_mut(&mut self) -> &mut Watchers {
        &mut self.watchers
    }

    // What the room is needed for.

    pub fn add_hold(&mut self, hold: Hold) {
        *self.holds(hold) += 1;
        self.joined_by_users |= hold == Hold::Join { guest: false };
    }

    pub fn remove_hold(&mut self, hold: Hold) {
        *self.holds(hold) -= 1;
    }

    fn holds(&mut self, hold: Hold) -> &mut usize {
        match hold {
            Hold::Join { .. } => &mut self.pending_joins,
            Hold::Repair => &mut self.pending_repairs,
        }
    }

    pub fn join(&mut self, arrival: Arrival, outlet: Arc<dyn Outlet>, time: Time) -> (MemberKey, Vec<Refusal>) {
        let (member, refusals) = self.room.join(arrival, time);
        self.outlets.insert(member, outlet);
        (member, refusals)
    }

    pub fn leave(&mut self, member: MemberKey, departure: Departure, now: Instant) {
        self.outlets.remove(member);
        self.room.leave(member, departure, now);
    }

    /// The interest that does not come from watchers.
    fn members_interest(&self) -> Interest {
        if self.room.has_members() || self.pending_joins > 0 {
            Interest::Motion
        } else if self.room.needs_store() || self.pending_repairs > 0 {
            Interest::Roster
        } else {
            Interest::None
        }
    }

    fn interest(&self) -> Interest {
        self.members_interest().max(if self.watchers.is_empty() { Interest::None } else { Interest::Roster })
    }

    pub fn is_only_watched(&self) -> bool {
        self.members_interest() == Interest::None
    }

    pub fn can_close(&self) -> bool {
        self.interest() == Interest::None && self.replica.is_detached() && self.phase == Phase::Open
    }

    pub fn close(&mut self) {
        self.phase = Phase::Closed;
    }

    pub fn is_closed(&self) -> bool {
        self.phase == Phase::Closed
    }

    // The store.

    /// Lets the replica act on the room.
    pub fn replicate(&mut self, act: impl FnOnce(&mut Replica, &mut Room)) {
        act(&mut self.replica, &mut self.room);
    }

    pub fn receive(&mut self, published: Published, now: Instant) {
        self.replica.receive(published, &mut self.room, now);
    }

    pub fn finish_job(&mut self, outcome: Outcome, now: Instant) {
        self.replica.finish(outcome, &mut self.room, now);
    }

    /// Starts the job that is due, unless it must wait in the repair queue. `has_permit` says that the wait is over.
    pub fn next_store_step(&mut self, has_permit: bool, now: Instant) -> StoreStep {
        let interest = self.interest();
        let job = self.replica.next_job(&self.room, interest, now).filter(|(_, due)| *due <= now);
        let priority = self.priority_for(job, now).filter(|_| !has_permit);
        let was_queued = std::mem::replace(&mut self.queued, priority);
        match job {
            Some((kind, _)) if priority.is_none() => {
                StoreStep::Run(self.replica.start(kind, &mut self.room, interest, now))
            }
            _ if priority != was_queued => StoreStep::Queue(priority),
            _ => StoreStep::Continue,
        }
    }

    /// The priority with which `job` must queue now, if it must. Sends need not: each socket causes few.
    fn priority_for(&self, job: Option<(JobKind, Instant)>, now: Instant) -> Option<Priority> {
        job.filter(|(kind, due)| *kind != JobKind::Send && *due <= now)?;
        Some(if self.is_only_watched() {
            Priority::Watchers { rank: self.watchers.rank() }
        } else {
            Priority::Members { rank: usize::from(!self.joined_by_users) }
        })
    }

    fn store_due(&self, now: Instant) -> Option<Instant> {
        let job = self.replica.next_job(&self.room, self.interest(), now);
        if self.priority_for(job, now) != self.queued {
            Some(now)
        } else {
            job.map(|(_, due)| due).filter(|_| self.queued.is_none())
        }
    }

    // Sockets.

    /// The frames that are due.
    pub fn flush(&mut self, now: Instant) -> Option<Delivery> {
        self.frame_due().is_some_and(|due| due <= now).then(|| self.outlets.flush(&mut self.room, now))
    }

    pub fn start_delivery(&mut self) {
        self.phase = Phase::Delivering;
    }

    pub fn finish_delivery(&mut self) {
        self.phase = Phase::Open;
    }

    pub fn notify_watchers(&mut self, id: &RoomId, now: Instant) {
        self.watchers.notify(id, &mut self.room, self.replica.is_current(), now);
    }

    fn frame_due(&self) -> Option<Instant> {
        self.room.frame_due().filter(|_| self.phase == Phase::Open)
    }

    // After every change.

    /// Carries out the room's effects. Returns the status before and after, if it has changed.
    pub fn apply_effects(&mut self, id: &RoomId, now: Instant) -> Option<(RoomStatus, RoomStatus)> {
        self.outlets.apply_effects(id, &mut self.room, now);
        if !self.replica.is_current() {
            self.watchers.withdraw();
        }
        let status = RoomStatus {
            has_members: self.room.has_members(),
            is_crowd: self.room.has_members() && self.room.is_crowd(),
            is_unstored: self.is_unstored(),
        };
        (status != self.status).then(|| (std::mem::replace(&mut self.status, status), status))
    }

    pub fn is_unstored(&self) -> bool {
        self.room.has_unconfirmed_entries() || (!self.replica.is_live() && self.room.needs_store())
    }

    /// Decides when the room's task, which is about to sleep, must wake.
    pub fn plan_wake(&mut self, now: Instant) -> Option<Instant> {
        self.wake_at = self.next_due(now);
        self.wake_at
    }

    /// Returns whether something is now due before the task would wake. Most messages change nothing about that.
    pub fn bring_wake_forward(&mut self, now: Instant) -> bool {
        let sooner = self.next_due(now).filter(|due| self.wake_at.is_none_or(|wake_at| *due < wake_at));
        self.wake_at = sooner.or(self.wake_at);
        sooner.is_some()
    }

    fn next_due(&self, now: Instant) -> Option<Instant> {
        let due = [
            self.frame_due(),
            self.room.next_deadline(),
            self.store_due(now),
            self.watchers.due(&self.room, self.replica.is_current(), now),
            self.can_close().then_some(now),
        ];
        due.into_iter().flatten().min()
    }
}
