//! Every open socket: to count them against the limits, to find a user's, and to drain them all.

use super::{
    Gateway,
    socket::{End, Socket},
};
use crate::{
    metrics::METRICS,
    protocol::{Close, UserId},
    room::Outlet,
};
use parking_lot::Mutex;
use slab::Slab;
use std::{collections::HashMap, sync::Arc, time::Duration};
use tokio::{
    sync::broadcast::{Receiver, error::RecvError},
    time::{Instant, sleep, sleep_until},
};

/// A few sockets need not be spread over the whole drain.
const SLOWEST_DRAIN_STEP: Duration = Duration::from_millis(20);

pub type Registry = Mutex<Sockets>;

#[derive(Default)]
pub struct Sockets {
    all: Slab<Arc<Socket>>,
    by_user: HashMap<UserId, Vec<usize>>,
    guests: usize,
    draining: bool,
}

/// A socket's place in the registry.
pub struct SocketPermit {
    gateway: Arc<Gateway>,
    key: usize,
    user: Option<UserId>,
}

impl Gateway {
    pub(super) fn register(self: &Arc<Self>, socket: &Arc<Socket>) -> Result<SocketPermit, End> {
        let mut sockets = self.registry.lock();
        if sockets.draining {
            return Err(End::server(Close::Restarting, "the gateway is restarting"));
        }
        if sockets.all.len() >= self.settings.max_sockets {
            return Err(End::server(Close::Overloaded, "the gateway is full"));
        }
        METRICS.connections.inc();
        Ok(SocketPermit { gateway: self.clone(), key: sockets.all.insert(socket.clone()), user: None })
    }

    /// Each socket decides for itself whether a ban concerns it.
    pub(super) async fn pass_on_bans(self: Arc<Self>, mut banned: Receiver<UserId>) {
        loop {
            match (banned.recv().await, &*self.registry.lock()) {
                (Ok(user), Sockets { all, by_user, .. }) => {
                    by_user.get(&user).into_iter().flatten().for_each(|&key| all[key].tell_banned());
                }
                (Err(RecvError::Lagged(_)), Sockets { all, .. }) => {
                    all.iter().for_each(|(_, socket)| socket.tell_banned())
                }
                (Err(RecvError::Closed), _) => return,
            }
        }
    }

    /// Closes every socket with 1012, at a steady pace so that the other gateways are not stormed. Their entries stay
    /// as `reconnecting`, so nobody is seen to leave. Ends a little before `within` unless the store is slow.
    pub async fn drain(&self, within: Duration) {
        let sockets: Vec<_> = {
            let mut sockets = self.registry.lock();
            sockets.draining = true;
            sockets.all.iter().map(|(_, socket)| Arc::downgrade(socket)).collect()
        };
        let (start, step) = (Instant::now(), (within * 7 / 10 / sockets.len().max(1) as u32).min(SLOWEST_DRAIN_STEP));
        for (turn, socket) in sockets.iter().enumerate() {
            sleep_until(start + step * turn as u32).await;
            socket.upgrade().inspect(|socket| socket.close(Close::Restarting, "the gateway is restarting"));
        }
        while !(self.registry.lock().all.is_empty() && self.hub.is_written()) {
            sleep(SLOWEST_DRAIN_STEP).await;
        }
        self.hub.renew_for_the_last_time().await;
        // Exiting with a client's words unread would reset its connection, perhaps ahead of the close frame.
        sleep((within / 10).min(Duration::from_millis(200))).await;
    }
}

impl SocketPermit {
    pub fn claim(&mut self, user: &UserId) -> Result<(), End> {
        let (mut sockets, settings) = (self.gateway.registry.lock(), &self.gateway.settings);
        if user.is_guest() && sockets.guests >= settings.max_guests {
            return Err(End::server(Close::Overloaded, "the gateway has too many guests"));
        }
        if sockets.by_user.get(user).is_some_and(|keys| keys.len() >= settings.max_user_sockets) {
            return Err(End::server(Close::Overloaded, "the user has too many sockets"));
        }
        sockets.guests += usize::from(user.is_guest());
        sockets.by_user.entry(user.clone()).or_default().push(self.key);
        self.user = Some(user.clone());
        Ok(())
    }
}

impl Drop for SocketPermit {
    fn drop(&mut self) {
        METRICS.connections.dec();
        let mut sockets = self.gateway.registry.lock();
        sockets.all.remove(self.key);
        let Some(user) = &self.user else { return };
        sockets.guests -= usize::from(user.is_guest());
        if let Some(keys) = sockets.by_user.get_mut(user) {
            keys.retain(|key| *key != self.key);
            if keys.is_empty() {
                sockets.by_user.remove(user);
            }
        }
    }
}
