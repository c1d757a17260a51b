//! A pair of connections to one Redis server, which is thrown away at its first fault.
//!
//! A link never reconnects, resends or resubscribes. So nothing runs twice, and no subscription is lost silently:
//! the hub hears of a gap, opens a new link and repairs.

use crate::{
    metrics::METRICS,
    store::{Error, Result},
};
use fred::{
    error::ErrorKind,
    prelude::{Builder, Client, ClientLike, Config, EventInterface, PubsubInterface},
    types::Message,
};
use std::time::Duration;
use tokio::{
    sync::{broadcast::error::RecvError, watch},
    task::JoinHandle,
    time::{Instant, timeout},
};

/// Messages that may wait between the socket and the hub. Past this they are dropped, which counts as a gap.
const BACKLOG: usize = 8192;

pub struct Link {
    pub writer: Client,
    pub subscriber: Client,
    timeout: Duration,
    broken: watch::Sender<bool>,
}

/// A connection that needs no subscriber, and closes when dropped.
pub struct Line {
    pub client: Client,
    task: JoinHandle<std::result::Result<(), fred::error::Error>>,
}

impl Line {
    /// Connects in the background. Commands wait for that.
    pub fn open(config: Config, timeout: Duration, backlog: usize) -> Result<Self> {
        let mut builder = Builder::from_config(config);
        builder.with_performance_config(|performance| performance.broadcast_channel_capacity = backlog);
        builder.with_connection_config(|connection| {
            connection.tcp.nodelay = Some(true);
            (connection.connection_timeout, connection.internal_command_timeout) = (timeout, timeout);
            (connection.max_command_attempts, connection.max_command_buffer_len) = (1, 100_000);
            connection.disable_cluster_health_check = true;
        });
        let client = builder.build().map_err(unreachable)?;
        Ok(Self { task: client.connect(), client })
    }

    /// Waits for the connection to end, and says why it did.
    pub async fn ended(&mut self) -> String {
        match (&mut self.task).await {
            Ok(Err(error)) => error.details().to_owned(),
            _ => "the connection closed".into(),
        }
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Link {
    /// `hear` gets each message, and `None` for a gap.
    pub fn open(
        config: Config,
        timeout: Duration,
        hear: impl Fn(Option<Message>) + Send + Sync + 'static,
    ) -> Result<Self> {
        let server = config.server.hosts().first().map(ToString::to_string).unwrap_or_default();
        let (mut writer, mut subscriber) =
            (Line::open(config.clone(), timeout, 1)?, Line::open(config, timeout, BACKLOG)?);
        let (broken, mut messages) = (watch::Sender::new(false), subscriber.client.message_rx());
        let link = Self {
            writer: writer.client.clone(),
            subscriber: subscriber.client.clone(),
            timeout,
            broken: broken.clone(),
        };
        tokio::spawn(async move {
            let listen = async {
                loop {
                    match messages.recv().await {
                        Ok(message) => hear(Some(message)),
                        Err(RecvError::Lagged(_)) => hear(None),
                        Err(RecvError::Closed) => return,
                    }
                }
            };
            let mut given_up = broken.subscribe();
            let cause = tokio::select! {
                cause = writer.ended() => Some(cause),
                cause = subscriber.ended() => Some(cause),
                _ = given_up.wait_for(|broken| *broken) => None,
                () = listen => None,
            };
            if let Some(cause) = cause {
                tracing::warn!(server, cause, "no connection to Redis");
            }
            broken.send_replace(true);
            hear(None);
        });
        Ok(link)
    }

    pub fn is_broken(&self) -> bool {
        *self.broken.borrow()
    }

    pub async fn until_broken(&self) {
        _ = self.broken.subscribe().wait_for(|broken| *broken).await;
    }

    fn give_up(&self) {
        self.broken.send_replace(true);
    }

    /// Subscribes, and waits for the confirmation. An error can belong to an earlier unsubscription, which awaits no
    /// answer; later answers would then be out of step, so the link is given up.
    pub async fn listen(&self, channel: String) -> Result<()> {
        self.call("subscribe", self.subscriber.ssubscribe(channel)).await.inspect_err(|_| self.give_up())
    }

    /// Awaits a command. A server that does not answer in time is given up.
    pub async fn call<T>(
        &self,
        op: &str,
        command: impl Future<Output = std::result::Result<T, fred::error::Error>>,
    ) -> Result<T> {
        let start = Instant::now();
        let result = match timeout(self.timeout, command).await {
            Ok(Err(error)) if error.details().starts_with("UNSETTLED") => return Err(Error::Recovering),
            Ok(result) => result,
            Err(_) => {
                self.give_up();
                Err(fred::error::Error::new(ErrorKind::Timeout, "Redis did not answer in time"))
            }
        };
        METRICS.redis_latency.with_label_values(&[op]).observe(start.elapsed().as_secs_f64());
        result.inspect_err(|_| METRICS.redis_errors.inc()).map_err(unreachable)
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.give_up();
    }
}

pub fn unreachable(error: fred::error::Error) -> Error {
    Error::Unreachable(error.details().to_owned())
}

/// Fails a call that has no connection to go out on. It counts like any other failure.
pub fn not_connected() -> Error {
    METRICS.redis_errors.inc();
    Error::Unreachable("not connected".into())
}
