//! Shares out the process's file descriptors, so that clients can never take those that Redis and the metrics need.

use std::io;

/// Connections beyond the sockets, where the open-file limit allows that many.
const MAX_OTHER_CONNECTIONS: usize = 10_000;

pub struct Descriptors {
    /// How many connections may be open on the main listener.
    pub connections: usize,
    /// How many of them may be admitted WebSockets. The rest keep REST answering, and let a refusal be a close code.
    pub sockets: usize,
}

impl Descriptors {
    pub const METRICS_CONNECTIONS: usize = 16;

    /// Raises the soft limit as far as it goes.
    pub fn claim(max_sockets: usize) -> io::Result<Self> {
        let limit = usize::try_from(rlimit::increase_nofile_limit(u64::MAX)?).unwrap_or(usize::MAX);
        let for_own_use = (limit / 4).clamp(32, 160);
        let connections = limit.saturating_sub(for_own_use).min(max_sockets.saturating_add(MAX_OTHER_CONNECTIONS));
        let never_sockets = (connections / 16).min(1000);
        Ok(Self { connections, sockets: max_sockets.min(connections - never_sockets) })
    }
}
