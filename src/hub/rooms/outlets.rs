//! A room's sockets, and the carrying out of what the room hands back for them.

use super::Delivery;
use crate::{
    hub::audit,
    metrics::METRICS,
    protocol::{RoomId, ServerEvent},
    room::{Detachment, Effect, MemberKey, Room},
};
use std::{
    sync::Arc,
    time::{Duration, Instant},
};

/// A member's socket. No method may block or call back into the room.
pub trait Outlet: Send + Sync {
    fn send(&self, frame: &[u8], now: Instant);
    /// Whether an earlier frame is still unfinished.
    fn is_blocked(&self) -> bool;
    fn close(&self, cause: Detachment);
}

pub struct Outlets {
    by_member: Vec<Option<Arc<dyn Outlet>>>,
    heartbeat: Duration,
}

impl Outlets {
    pub fn new(heartbeat: Duration) -> Self {
        Self { by_member: Vec::new(), heartbeat }
    }

    pub fn insert(&mut self, member: MemberKey, outlet: Arc<dyn Outlet>) {
        if self.by_member.len() <= member.index() {
            self.by_member.resize(member.index() + 1, None);
        }
        self.by_member[member.index()] = Some(outlet);
    }

    pub fn remove(&mut self, member: MemberKey) {
        self.by_member[member.index()] = None;
    }

    /// Closes and pings sockets, and logs and counts joins and leaves, as the room has asked.
    pub fn apply_effects(&self, id: &RoomId, room: &mut Room, now: Instant) {
        for effect in room.take_effects() {
            match effect {
                Effect::Detached { member, cause } => _ = self.get(member).inspect(|outlet| outlet.close(cause)),
                Effect::Ping { member } => {
                    let ping = ServerEvent::Ping { heartbeat: self.heartbeat.as_millis() as u64 };
                    self.get(member).inspect(|outlet| outlet.send(&ping.alone(), now));
                }
                Effect::Joined { entry, resumed } => {
                    if resumed { &METRICS.resumes } else { &METRICS.joins }.inc();
                    audit::join(id, &entry, resumed);
                }
                Effect::Left { entry, reason } => {
                    METRICS.leaves.with_label_values(&[reason.as_str()]).inc();
                    audit::leave(id, &entry, reason);
                }
            }
        }
    }

    /// Takes the room's frames, encoded and ready to send.
    pub fn flush(&self, room: &mut Room, now: Instant) -> Delivery {
        let flush = room.flush(now, |member| self.get(member).is_some_and(|outlet| outlet.is_blocked()));
        if flush.skipped > 0 {
            METRICS.dropped_frames.inc_by(flush.skipped as u64);
        }
        if let Some(lag) = flush.lag {
            METRICS.tick_lag.observe(lag.as_secs_f64());
        }
        Delivery::encode(&flush, self.heartbeat, |member| self.get(member).cloned())
    }

    fn get(&self, member: MemberKey) -> Option<&Arc<dyn Outlet>> {
        self.by_member.get(member.index())?.as_ref()
    }
}
