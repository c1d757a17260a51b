//! The WebSockets: who gets one, and what happens on it.
//!
//! Each socket has one task, which only reads: a `member` of a room or a `watcher` of many, on a `session` that
//! holds what they share. Rooms write to the `socket` themselves.

mod admission;
mod frame;
mod limiter;
mod member;
mod registry;
mod session;
mod socket;
mod watcher;

pub use admission::Visitor;
pub use limiter::Rate;

use crate::{
    auth::{Grants, Verifier},
    hub::Hub,
    metrics::METRICS,
    protocol::RoomId,
};
use registry::Registry;
use session::Session;
use std::{sync::Arc, time::Duration};
use tokio::{net::TcpStream, sync::OwnedSemaphorePermit};

pub struct Settings {
    pub verifier: Verifier,
    pub public_rooms: Grants,
    pub guest_origins: Vec<String>,
    pub heartbeat: Duration,
    pub timeout: Duration,
    pub handshake: Duration,
    pub rate: Rate,
    pub max_message_bytes: usize,
    pub max_watch_bytes: usize,
    pub max_watch_rooms: usize,
    pub max_sockets: usize,
    pub max_guests: usize,
    pub max_user_sockets: usize,
}

pub struct Gateway {
    settings: Settings,
    hub: Arc<Hub>,
    registry: Registry,
}

/// A connection that has just been upgraded.
pub struct Upgraded {
    pub stream: TcpStream,
    /// What the client sent behind its headers.
    pub early: Vec<u8>,
    pub visitor: Visitor,
    /// Counts the file descriptor for as long as it is open.
    pub descriptor: Option<Arc<OwnedSemaphorePermit>>,
}

impl Gateway {
    pub fn start(settings: Settings, hub: Arc<Hub>) -> Arc<Self> {
        METRICS.max_connections.set(settings.max_sockets as i64);
        let banned = hub.bans().subscribe();
        let gateway = Arc::new(Self { settings, hub, registry: Registry::default() });
        tokio::spawn(gateway.clone().pass_on_bans(banned));
        gateway
    }

    /// Serves a socket that asks to join `room`, whose id may be bad.
    pub fn spawn_member(self: &Arc<Self>, upgraded: Upgraded, room: Result<RoomId, String>) {
        let mut session = Session::new(self.clone(), upgraded, self.settings.max_message_bytes);
        tokio::spawn(async move {
            let end = member::serve(&mut session, room).await;
            Box::pin(session.finish(end)).await;
        });
    }

    pub fn spawn_watcher(self: &Arc<Self>, upgraded: Upgraded) {
        let mut session = Session::new(self.clone(), upgraded, self.settings.max_watch_bytes);
        tokio::spawn(async move {
            let end = watcher::serve(&mut session).await;
            session.finish(end).await;
        });
    }
}
