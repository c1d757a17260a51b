//! Which server holds each partition: the one in the URL, Sentinel's primary, or a slot's owner in a cluster.
//!
//! The client library can follow these by itself, but it stalls every slot while one node is down, and writes to an
//! old primary long after a failover. So it is given one server at a time, and this file chooses which.

use super::link::Line;
use fred::{
    cmd,
    error::Error,
    prelude::{ClientLike, Config, Server, ServerConfig, Value},
};
use std::{sync::Arc, time::Duration};
use tokio::{
    sync::{Notify, watch},
    time::{sleep, timeout},
};

/// Enough to spread evenly over a dozen primaries. Changing it would move rooms, so releases must agree on it.
const CLUSTER_PARTITIONS: usize = 48;

/// Bounds how long two gateways can disagree about a primary.
const ASK_EVERY: Duration = Duration::from_millis(250);

/// Each partition's server, as far as it is known.
pub type Placement = Vec<Option<Server>>;

pub fn partitions(config: &Config) -> usize {
    if config.server.is_clustered() { CLUSTER_PARTITIONS } else { 1 }
}

/// `config`, for `server` alone.
pub fn direct(config: &Config, server: Server) -> Config {
    Config { server: ServerConfig::Centralized { server }, ..config.clone() }
}

/// Keeps asking Sentinel or the cluster, until the receiver is dropped. `doubt` makes it ask another node.
pub fn follow(config: &Config, slots: Vec<u16>, patience: Duration, doubt: Arc<Notify>) -> watch::Receiver<Placement> {
    let mut config = config.clone();
    let question = match config.server.clone() {
        ServerConfig::Clustered { .. } => Question::Slots(slots),
        ServerConfig::Sentinel { service_name, username, password, .. } => {
            (config.username, config.password, config.database) = (username, password, None);
            Question::Primary(service_name)
        }
        fixed => return watch::channel(vec![fixed.hosts().pop()]).1,
    };
    let (placement, receiver) = watch::channel(Placement::new());
    tokio::spawn(Follower { config, question, patience, doubt, placement, nodes: Vec::new() }.run());
    receiver
}

struct Follower {
    config: Config,
    question: Question,
    patience: Duration,
    doubt: Arc<Notify>,
    placement: watch::Sender<Placement>,
    /// The cluster's nodes, so that losing the URL's loses nothing.
    nodes: Vec<Server>,
}

impl Follower {
    async fn run(mut self) {
        while !self.placement.is_closed() {
            let mut informants = self.config.server.hosts();
            informants.extend(self.nodes.iter().filter(|node| !self.config.server.hosts().contains(node)).cloned());
            for informant in informants {
                if let Err(cause) = self.listen_to(&informant).await {
                    tracing::warn!(server = %informant, cause, "could not learn where the primaries are");
                }
                sleep(ASK_EVERY).await;
            }
        }
    }

    /// Stays with one informant, since two may disagree for a moment, until it fails or is doubted.
    async fn listen_to(&mut self, informant: &Server) -> Result<(), String> {
        let mut line =
            Line::open(direct(&self.config, informant.clone()), self.patience, 1).map_err(|error| error.to_string())?;
        let client = line.client.clone();
        loop {
            let answer = tokio::select! {
                answer = timeout(self.patience, self.question.ask(&client, informant)) => answer,
                cause = line.ended() => return Err(cause),
            };
            let (found, nodes) =
                answer.map_err(|_| "no answer in time")?.map_err(|error| error.details().to_owned())?;
            self.nodes = nodes;
            self.placement.send_if_modified(|known| std::mem::replace(known, found.clone()) != found);
            if self.placement.is_closed() || timeout(ASK_EVERY, self.doubt.notified()).await.is_ok() {
                return Ok(());
            }
        }
    }
}

enum Question {
    Primary(String),
    Slots(Vec<u16>),
}

impl Question {
    /// Returns the placement, and the other nodes that could be asked.
    async fn ask(&self, client: &impl ClientLike, informant: &Server) -> Result<(Placement, Vec<Server>), Error> {
        match self {
            Self::Primary(service) => {
                let (host, port): (String, u16) =
                    client.custom(cmd!("SENTINEL"), vec!["get-master-addr-by-name", service]).await?;
                Ok((vec![Some(Server::new(host, port))], Vec::new()))
            }
            Self::Slots(slots) => {
                let ranges: Value = client.custom(cmd!("CLUSTER"), vec!["SLOTS"]).await?;
                let ranges: Vec<_> =
                    ranges.into_array().into_iter().filter_map(|range| slot_range(range, informant)).collect();
                let owner =
                    |slot| ranges.iter().find(|(slots, _)| slots.contains(slot)).and_then(|(_, nodes)| nodes.first());
                let placement = slots.iter().map(|slot| owner(slot).cloned()).collect();
                let mut nodes: Vec<_> = ranges.into_iter().flat_map(|(_, nodes)| nodes).collect();
                nodes.sort();
                nodes.dedup();
                Ok((placement, nodes))
            }
        }
    }
}

/// Reads `[first, last, primary, replica…]`, where a node is `[host, port, …]` and no host means the one asked.
fn slot_range(range: Value, informant: &Server) -> Option<(std::ops::RangeInclusive<u16>, Vec<Server>)> {
    let mut parts = range.into_array().into_iter();
    let slots = parts.next()?.convert().ok()?..=parts.next()?.convert().ok()?;
    let node = |node: Value| {
        let mut parts = node.into_array().into_iter();
        let host =
            parts.next()?.into_string().filter(|host| !host.is_empty()).unwrap_or_else(|| informant.host.to_string());
        Some(Server::new(host, parts.next()?.convert().ok()?))
    };
    Some((slots, parts.filter_map(node).collect()))
}
