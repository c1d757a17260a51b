//! A pair of connections to one server, for commands and for subscriptions, which ends at its first fault.
//!
//! A link never reconnects, resends or resubscribes. So nothing runs twice, and no subscription is lost silently: the
//! hub is told of a gap, connects again and repairs.

use super::{
    connection::Connection,
    endpoint::Endpoint,
    fault::{Fault, FaultKind, is_abandoned},
    fault_log::FaultLog,
    health::Health,
    rollback::Process,
    scripts::Script,
};
use crate::{
    metrics::METRICS,
    store::{Error, Result},
    tasks::{ScopedTask, Tasks},
};
use fred::{
    prelude::{Client, ClientLike, EventInterface, FredResult, LuaInterface, PubsubInterface, Server, Value},
    types::{InfoKind, Key, Message},
};
use std::{future::pending, sync::Arc};
use tokio::{
    sync::broadcast::{Receiver, error::RecvError},
    time::{Instant, timeout},
};

/// Messages that may wait between the socket and the hub. Past this they are dropped, which counts as a gap.
const BACKLOG: usize = 8192;

pub enum LinkEvent {
    Message(Message),
    /// Messages were dropped, or the link has closed.
    Gap,
}

pub struct Link {
    commands: Client,
    subscriber: Client,
    health: Arc<Health>,
    /// Owns both connections, and delivers their messages.
    _task: ScopedTask,
}

impl Link {
    pub fn open(
        endpoint: Endpoint,
        log: FaultLog,
        tasks: &Tasks,
        on_event: impl Fn(LinkEvent) + Send + Sync + 'static,
    ) -> Self {
        let commands = Connection::open(&endpoint, 1);
        let subscriber = Connection::open(&endpoint, BACKLOG);
        let health = Arc::new(Health::new(endpoint, log));
        let (commands_client, subscriber_client) = (commands.client(), subscriber.client());
        let task =
            tasks.spawn_scoped(run(commands, subscriber, subscriber_client.message_rx(), health.clone(), on_event));
        Self { commands: commands_client, subscriber: subscriber_client, health, _task: task }
    }

    pub fn server(&self) -> &Server {
        &self.health.endpoint().server
    }

    /// Why the link has closed, if it has.
    pub fn fault(&self) -> Option<Fault> {
        self.health.fault()
    }

    /// Closes the link for a fault that is in the log already.
    pub fn close(&self, fault: Fault) {
        self.health.close(fault);
    }

    pub async fn eval(&self, script: &Script, keys: Vec<Key>, args: Vec<Value>) -> Result<Value> {
        let eval = async {
            match self.commands.evalsha(script.sha(), keys.clone(), args.clone()).await {
                Err(error) if error.details().starts_with("NOSCRIPT") => {
                    self.commands.eval(script.source(), keys, args).await
                }
                result => result,
            }
        };
        let eval_or_lapsed = async {
            match eval.await {
                Err(error) if error.details().starts_with("RECOVERING") => Ok(None),
                result => result.map(Some),
            }
        };
        self.call(script.name(), eval_or_lapsed).await?.ok_or(Error::Recovering)
    }

    /// Which Redis process this is. Some services disable `INFO`, so a refusal is no fault.
    pub async fn process(&self) -> Result<Process> {
        let info = async {
            match self.commands.info::<String>(Some(InfoKind::Server)).await {
                Err(error) if Fault::diagnose(&error, self.health.endpoint()).kind() == FaultKind::Refused => {
                    Ok(String::new())
                }
                info => info,
            }
        };
        let info = self.call("info", info).await?;
        let run_id = info.lines().find_map(|line| line.strip_prefix("run_id:")).map(str::to_owned);
        Ok(Process { server: self.server().clone(), run_id })
    }

    pub async fn publish(&self, channel: String, message: String) -> Result<()> {
        Ok(self.call("publish", self.commands.spublish(channel, message)).await?)
    }

    /// Waits for the confirmation. An error may belong to an earlier unsubscription, which awaits no answer. Later
    /// answers would then be out of step, so any error closes the link.
    pub async fn subscribe(&self, channel: String) -> Result<()> {
        let subscribed = self.call("subscribe", self.subscriber.ssubscribe(channel)).await;
        Ok(subscribed.inspect_err(|fault| self.close(fault.clone()))?)
    }

    pub async fn unsubscribe(&self, channel: String) -> Result<()> {
        Ok(self.call("unsubscribe", self.subscriber.sunsubscribe(channel)).await?)
    }

    /// Awaits a command, until the link closes or the time is up.
    async fn call<T>(&self, op: &str, command: impl Future<Output = FredResult<T>>) -> std::result::Result<T, Fault> {
        let answer = async {
            match command.await {
                // The link's task is about to learn why, and close the link with that cause.
                Err(error) if is_abandoned(&error) => pending().await,
                answer => answer.map_err(|error| Fault::diagnose(&error, self.health.endpoint())),
            }
        };
        let start = Instant::now();
        let result = tokio::select! {
            biased;
            answer = timeout(self.health.endpoint().timeout, answer) => {
                self.health.observe(answer.unwrap_or_else(|_| Err(Fault::timeout())))
            }
            fault = self.health.closed() => Err(fault),
        };
        METRICS.redis_latency.with_label_values(&[op]).observe(start.elapsed().as_secs_f64());
        result.inspect_err(|_| METRICS.redis_errors.inc())
    }
}

async fn run(
    mut commands: Connection,
    mut subscriber: Connection,
    mut messages: Receiver<Message>,
    health: Arc<Health>,
    on_event: impl Fn(LinkEvent),
) {
    let deliver = async {
        loop {
            match messages.recv().await {
                Ok(message) => on_event(LinkEvent::Message(message)),
                Err(RecvError::Lagged(_)) => on_event(LinkEvent::Gap),
                Err(RecvError::Closed) => return,
            }
        }
    };
    let fault = tokio::select! {
        fault = commands.ended() => fault,
        fault = subscriber.ended() => fault,
        fault = health.closed() => fault,
        () = deliver => Fault::new(FaultKind::Transport, "messages are no longer being delivered"),
    };
    health.fail(fault);
    on_event(LinkEvent::Gap);
}
