//! One WebSocket, whatever it is for: frames, the rate limit, the heartbeat and the closing handshake.

mod end;
mod frame;
mod heartbeat;
mod limiter;
mod reader;
mod socket;
mod writer;

pub use end::End;
pub use limiter::Rate;
pub use reader::messages_received;
pub use socket::{Socket, SocketEvent};
pub use writer::Writer;

use super::Slot;
use std::{sync::Arc, time::Duration};
use tokio::net::TcpStream;

/// How fast and how slow a client may be.
pub struct Timing {
    /// For the first message.
    pub handshake: Duration,
    /// A ping goes out after this much quiet.
    pub heartbeat: Duration,
    /// A client that sends nothing or reads nothing for this long is closed.
    pub timeout: Duration,
    pub rate: Rate,
}

/// A connection that has just been upgraded.
pub struct Upgraded {
    pub stream: TcpStream,
    /// What the client sent behind its headers.
    pub early: Vec<u8>,
    pub slot: Arc<Slot>,
}
