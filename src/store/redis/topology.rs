//! Keeps track of which server holds each partition: the one in the URL, Sentinel's primary, or a slot's owner.
//!
//! fred can follow Sentinel and a cluster by itself, but it stalls every slot while one node is down, and writes to an
//! old primary long after a failover. `tests/e2e/faults/fred_alone.rs` shows both.

use super::{
    Settings,
    discovery::{Question, Source},
    fault::{Fault, FaultKind},
    fault_log::FaultLog,
};
use crate::tasks::{ScopedTask, Tasks};
use fred::prelude::Server;
use std::{sync::Arc, time::Duration};
use tokio::{
    sync::{Notify, watch},
    time::{Instant, sleep, timeout},
};

/// Bounds how long two gateways can disagree about a primary.
const ASK_EVERY: Duration = Duration::from_millis(250);
/// The shortest time between two questions, however many calls fail.
const MIN_PAUSE: Duration = Duration::from_millis(20);

#[derive(Clone, PartialEq)]
pub enum Placement {
    /// Not every server in the URL has been asked yet.
    Pending,
    /// Nobody has said where the primaries are.
    Unknown(Fault),
    /// Each partition's server, if it has one.
    Known(Vec<Option<Server>>),
}

impl Placement {
    /// Whether `partition` must not stay on `server`. A slot that has no owner for a moment can.
    pub fn rules_out(&self, partition: usize, server: &Server) -> bool {
        let Self::Known(primaries) = self else { return true };
        primaries[partition].as_ref().is_some_and(|primary| primary != server)
    }
}

pub struct Topology {
    placement: watch::Receiver<Placement>,
    refresh: Arc<Notify>,
    timeout: Duration,
    _follower: Option<ScopedTask>,
}

impl Topology {
    /// Calls `on_change` after each change of the placement, until it is dropped.
    pub fn start(
        settings: Settings,
        log: FaultLog,
        tasks: &Tasks,
        on_change: impl Fn(&Placement) + Send + Sync + 'static,
    ) -> Self {
        let (sender, placement) = watch::channel(Placement::Pending);
        let refresh = Arc::new(Notify::new());
        let timeout = settings.timeout();
        let task = if let Some(question) = Question::new(&settings) {
            let follower = Follower {
                settings,
                question,
                log,
                refresh: refresh.clone(),
                placement: sender,
                on_change: Box::new(on_change),
                nodes: Vec::new(),
            };
            Some(tasks.spawn_scoped(follower.run()))
        } else {
            sender.send_replace(Placement::Known(vec![settings.seeds().first().cloned()]));
            None
        };
        Self { placement, refresh, timeout, _follower: task }
    }

    /// Waits, within the timeout, until some server has answered or all have failed.
    pub async fn first_answer(&self) {
        _ = timeout(self.timeout, self.placement.clone().wait_for(|placement| *placement != Placement::Pending)).await;
    }

    pub fn server(&self, partition: usize) -> Result<Server, Fault> {
        match &*self.placement.borrow() {
            Placement::Pending => Err(Fault::timeout()),
            Placement::Unknown(fault) => Err(fault.clone()),
            Placement::Known(primaries) => primaries[partition].clone().ok_or_else(|| {
                Fault::new(FaultKind::NotPrimary, "no node of the cluster owns the slot")
                    .with_advice("Assign every slot; `redis-cli --cluster check` shows those that are left")
            }),
        }
    }

    /// Has the question asked again now, because the answer may be out of date.
    pub fn refresh(&self) {
        self.refresh.notify_one();
    }
}

/// The task that keeps asking Sentinel or the cluster.
struct Follower {
    settings: Settings,
    question: Question,
    log: FaultLog,
    refresh: Arc<Notify>,
    placement: watch::Sender<Placement>,
    on_change: Box<dyn Fn(&Placement) + Send + Sync>,
    /// The cluster's nodes, so that losing those in the URL loses nothing.
    nodes: Vec<Server>,
}

impl Follower {
    async fn run(mut self) {
        loop {
            self.follow_each_server().await;
            self.pause().await;
        }
    }

    async fn follow_each_server(&mut self) {
        let mut servers = self.settings.seeds().to_vec();
        servers.extend(self.nodes.iter().filter(|node| !self.settings.seeds().contains(node)).cloned());
        let mut last_fault = None;
        for server in servers {
            if let Err(fault) = self.follow(&server).await {
                self.log.record(&server, &fault);
                last_fault = Some(fault);
            }
        }
        // A placement that is known stays in use: the primaries can be well while every Sentinel is down.
        let is_known = matches!(*self.placement.borrow(), Placement::Known(_));
        if let Some(fault) = last_fault.filter(|_| !is_known) {
            self.publish(Placement::Unknown(fault));
        }
    }

    /// Stays with one server, since two may disagree for a moment, until it fails or its answers do not help.
    async fn follow(&mut self, server: &Server) -> Result<(), Fault> {
        let (mut source, mut answer) = Source::open(&self.settings, server, &self.question).await?;
        let started = Instant::now();
        loop {
            self.nodes = answer.nodes;
            self.publish(Placement::Known(answer.primaries));
            if self.pause().await == Wake::Refresh && started.elapsed() >= ASK_EVERY {
                return Ok(());
            }
            answer = source.ask(&self.question).await?;
        }
    }

    async fn pause(&self) -> Wake {
        sleep(MIN_PAUSE).await;
        match timeout(ASK_EVERY - MIN_PAUSE, self.refresh.notified()).await {
            Ok(()) => Wake::Refresh,
            Err(_) => Wake::Schedule,
        }
    }

    fn publish(&self, placement: Placement) {
        if *self.placement.borrow() != placement {
            self.placement.send_replace(placement.clone());
            (self.on_change)(&placement);
        }
    }
}

#[derive(PartialEq)]
enum Wake {
    Refresh,
    Schedule,
}
