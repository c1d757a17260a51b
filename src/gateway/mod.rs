//! The WebSockets: who gets one, and what happens on it.
//!
//! Each socket has one task. `transport` moves its bytes, and knows nothing of tokens or rooms. A `session` adds who
//! the socket speaks for. On top of that it is a `member` of one room or a `watcher` of many.

mod admission;
mod credentials;
mod denial;
mod member;
mod registry;
mod session;
mod slots;
mod transport;
mod watcher;

pub use admission::{Origin, Policy};
pub use slots::{Slot, Slots, Standing};
pub use transport::{Rate, Timing, Upgraded, messages_received};

use crate::{hub::Hub, protocol::RoomId, quota::Limits, tasks::Tasks};
use admission::Admission;
use registry::Registry;
use std::{sync::Arc, time::Duration};
use tokio::time::sleep;
use transport::Socket;

const DRAIN_POLL_INTERVAL: Duration = Duration::from_millis(20);

pub struct Settings {
    pub policy: Policy,
    pub timing: Timing,
    pub sockets: Limits,
    pub max_message_bytes: usize,
    pub max_watch_bytes: usize,
    pub max_watch_rooms: usize,
}

pub struct Gateway {
    hub: Arc<Hub>,
    tasks: Tasks,
    admission: Admission,
    registry: Registry,
    timing: Arc<Timing>,
    max_message_bytes: usize,
    max_watch_bytes: usize,
    max_watch_rooms: usize,
}

impl Gateway {
    pub fn start(settings: Settings, hub: Arc<Hub>, tasks: &Tasks) -> Arc<Self> {
        let revoked_users = hub.revocations().subscribe();
        let gateway = Arc::new(Self {
            admission: Admission::new(settings.policy, hub.clone()),
            registry: Registry::new(settings.sockets, hub.clone()),
            hub,
            tasks: tasks.clone(),
            timing: Arc::new(settings.timing),
            max_message_bytes: settings.max_message_bytes,
            max_watch_bytes: settings.max_watch_bytes,
            max_watch_rooms: settings.max_watch_rooms,
        });
        tasks.spawn({
            let gateway = gateway.clone();
            async move { gateway.registry.request_rechecks(revoked_users).await }
        });
        gateway
    }

    /// Judges an upgrade request by its `Origin` and `Host` headers.
    pub fn origin(&self, origin: Option<&[u8]>, host: Option<&[u8]>) -> Origin {
        self.admission.origin(origin, host)
    }

    /// Serves a socket that asks to join `room`, whose id may be bad.
    pub fn spawn_member(self: &Arc<Self>, upgraded: Upgraded, origin: Origin, room: Result<RoomId, String>) {
        let gateway = self.clone();
        let mut socket = Socket::new(upgraded, self.timing.clone(), self.max_message_bytes);
        self.tasks.spawn(async move {
            let end = member::serve(&gateway, &mut socket, origin, room).await;
            // Boxed, so that an idle socket's task has no space set aside for closing.
            Box::pin(socket.close(end)).await;
        });
    }

    pub fn spawn_watcher(self: &Arc<Self>, upgraded: Upgraded, origin: Origin) {
        let gateway = self.clone();
        let mut socket = Socket::new(upgraded, self.timing.clone(), self.max_watch_bytes);
        self.tasks.spawn(async move {
            let end = watcher::serve(&gateway, &mut socket, origin).await;
            socket.close(end).await;
        });
    }

    /// Closes every socket with 1012. Their entries stay as `reconnecting`, so nobody is seen to leave. Ends a little
    /// before `within` unless the store is slow.
    pub async fn drain(&self, within: Duration) {
        self.registry.close_all(within * 7 / 10).await;
        while !(self.registry.is_empty() && self.hub.rooms().is_written()) {
            sleep(DRAIN_POLL_INTERVAL).await;
        }
        self.hub.renew_lease().await;
        // Exiting with a client's bytes unread would reset its connection, perhaps ahead of the close frame.
        sleep((within / 10).min(Duration::from_millis(200))).await;
    }
}
