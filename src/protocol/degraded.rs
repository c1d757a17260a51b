//! Tells a client when its gateway loses the store, and when it has it back.

/// What one client has been told. A new client takes it that the gateway is not degraded.
#[derive(Clone, Copy, Debug, Default)]
pub struct DegradedNotice {
    told_degraded: bool,
}

impl DegradedNotice {
    pub fn is_news(self, degraded: bool) -> bool {
        self.told_degraded != degraded
    }

    /// The `on` of the `degraded` event to send, if that is news to the client.
    pub fn update(&mut self, degraded: bool) -> Option<bool> {
        let news = self.is_news(degraded).then_some(degraded);
        self.told_degraded = degraded;
        news
    }
}
