//! Every open socket: to count them against the limits, to find a user's, and to close them all.

use super::transport::{End, Writer};
use crate::{
    hub::Hub,
    metrics::METRICS,
    protocol::{Close, UserId},
    quota::{Claim, Exceeded, Limits, Quota},
};
use parking_lot::Mutex;
use slab::Slab;
use std::{collections::BTreeSet, sync::Arc, time::Duration};
use tokio::{
    sync::broadcast::{Receiver, error::RecvError},
    time::{Instant, sleep_until},
};

/// A few sockets need not be spread over the whole drain.
const LONGEST_CLOSE_INTERVAL: Duration = Duration::from_millis(20);

pub struct Registry {
    hub: Arc<Hub>,
    quota: Arc<Quota>,
    sockets: Mutex<Sockets>,
}

#[derive(Default)]
struct Sockets {
    all: Slab<Arc<Writer>>,
    /// The admitted sockets, each as its user and its key in `all`.
    by_user: BTreeSet<(UserId, usize)>,
    draining: bool,
}

/// A socket's place in the registry. It counts against the limits only once it has a user, so sockets that say
/// nothing cannot fill the gateway.
pub struct SocketPermit<'a> {
    registry: &'a Registry,
    key: usize,
    user: Option<(UserId, Claim)>,
}

impl Registry {
    pub fn new(limits: Limits, hub: Arc<Hub>) -> Self {
        METRICS.max_connections.set(limits.total as i64);
        Self { hub, quota: Quota::new(limits), sockets: Mutex::default() }
    }

    pub fn register(&self, writer: Arc<Writer>) -> Result<SocketPermit<'_>, End> {
        let mut sockets = self.sockets.lock();
        if sockets.draining {
            return Err(restarting());
        }
        self.hub.counts().connections().add(1);
        Ok(SocketPermit { registry: self, key: sockets.all.insert(writer), user: None })
    }

    pub fn is_empty(&self) -> bool {
        self.sockets.lock().all.is_empty()
    }

    /// Has a user's sockets check their credentials after each revocation, and all sockets after the clock jumps.
    pub async fn request_rechecks(&self, mut revoked_users: Receiver<UserId>) {
        loop {
            tokio::select! {
                revoked = revoked_users.recv() => match revoked {
                    Ok(user) => self.recheck_user(user),
                    Err(RecvError::Lagged(_)) => self.recheck_all(),
                    Err(RecvError::Closed) => return,
                },
                () = self.hub.clock_jumped() => self.recheck_all(),
            }
        }
    }

    fn recheck_user(&self, user: UserId) {
        let sockets = self.sockets.lock();
        let own = sockets.by_user.range((user.clone(), 0)..=(user, usize::MAX));
        own.for_each(|(_, key)| sockets.all[*key].signal_recheck());
    }

    fn recheck_all(&self) {
        self.sockets.lock().all.iter().for_each(|(_, writer)| writer.signal_recheck());
    }

    /// Refuses new sockets, and closes the open ones at a steady pace so that the other gateways are not stormed.
    pub async fn close_all(&self, within: Duration) {
        let writers: Vec<_> = {
            let mut sockets = self.sockets.lock();
            sockets.draining = true;
            sockets.all.iter().map(|(_, writer)| Arc::downgrade(writer)).collect()
        };
        let start = Instant::now();
        let interval = (within / writers.len().max(1) as u32).min(LONGEST_CLOSE_INTERVAL);
        for (index, writer) in writers.iter().enumerate() {
            sleep_until(start + interval * index as u32).await;
            if let Some(writer) = writer.upgrade() {
                writer.signal_end(restarting());
            }
        }
    }
}

fn restarting() -> End {
    End::server(Close::Restarting, "the gateway is restarting")
}

impl SocketPermit<'_> {
    /// Counts the socket as `user`'s, in place of any earlier user.
    pub fn assign(&mut self, user: &UserId) -> Result<(), End> {
        self.unassign();
        let claim = self.registry.quota.claim(user).map_err(|exceeded| {
            let message = match exceeded {
                Exceeded::Total => "the gateway is full",
                Exceeded::Guests => "the gateway has too many guests",
                Exceeded::User => "the user has too many sockets",
            };
            End::server(Close::Overloaded, message)
        })?;
        self.registry.sockets.lock().by_user.insert((user.clone(), self.key));
        self.user = Some((user.clone(), claim));
        Ok(())
    }

    fn unassign(&mut self) {
        if let Some((user, _claim)) = self.user.take() {
            self.registry.sockets.lock().by_user.remove(&(user, self.key));
        }
    }
}

impl Drop for SocketPermit<'_> {
    fn drop(&mut self) {
        self.unassign();
        self.registry.sockets.lock().all.remove(self.key);
        self.registry.hub.counts().connections().add(-1);
    }
}
