//! Tells a client when its gateway loses the store, and when it has it back.

use super::ServerEvent;

/// What one client has been told. A new client takes it that the gateway is not degraded.
#[derive(Clone, Copy, Debug, Default)]
pub struct DegradedNotice {
    told_degraded: bool,
}

impl DegradedNotice {
    /// The event to send, if `degraded` is news to the client.
    pub fn update(&mut self, degraded: bool) -> Option<ServerEvent<'static>> {
        let was_degraded = std::mem::replace(&mut self.told_degraded, degraded);
        (was_degraded != degraded).then_some(ServerEvent::Degraded { on: degraded })
    }
}
