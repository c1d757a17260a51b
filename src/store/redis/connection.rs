//! One connection to one server, which never reconnects or resends.

use super::{
    endpoint::Endpoint,
    fault::{Fault, FaultKind},
};
use fred::{
    prelude::{Client, ClientLike, ConnectionConfig, PerformanceConfig, TcpConfig},
    types::ConnectHandle,
};

/// Commands that may wait to be sent. Past this, a call fails.
const MAX_QUEUED: usize = 100_000;

/// Owns fred's task, and closes when dropped.
pub struct Connection {
    client: Client,
    endpoint: Endpoint,
    task: ConnectHandle,
}

impl Connection {
    /// Resolves the server's name and connects, in the background. Commands wait for that.
    ///
    /// Up to `backlog` published messages may wait to be received.
    pub fn open(endpoint: &Endpoint, backlog: usize) -> Self {
        let performance = PerformanceConfig { broadcast_channel_capacity: backlog, ..PerformanceConfig::default() };
        let connection = ConnectionConfig {
            tcp: TcpConfig { nodelay: Some(true), ..TcpConfig::default() },
            connection_timeout: endpoint.timeout,
            internal_command_timeout: endpoint.timeout,
            max_command_attempts: 1,
            max_command_buffer_len: MAX_QUEUED,
            disable_cluster_health_check: true,
            ..ConnectionConfig::default()
        };
        let client = Client::new(endpoint.config(), Some(performance), Some(connection), None);
        Self { task: client.connect(), client, endpoint: endpoint.clone() }
    }

    pub fn client(&self) -> Client {
        self.client.clone()
    }

    /// Waits for the connection to end, and says why it did. It must not be called again after that.
    pub async fn ended(&mut self) -> Fault {
        match (&mut self.task).await {
            Ok(Err(error)) => Fault::diagnose(&error, &self.endpoint),
            Ok(Ok(())) => Fault::new(FaultKind::Transport, "the connection closed"),
            Err(_) => Fault::new(FaultKind::Transport, "the connection's task panicked"),
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.task.abort();
    }
}
