//! Asks one Sentinel or cluster node where the primaries are.

use super::{
    Settings,
    connection::Connection,
    endpoint::Endpoint,
    fault::{Fault, FaultKind},
    url::Deployment,
};
use fred::{
    cmd,
    prelude::{Client, ClientLike, FredResult, Server, Value},
};
use std::ops::RangeInclusive;
use tokio::time::timeout;

pub enum Question {
    /// Which server is the primary of this Sentinel service?
    Primary { service: String },
    /// Which node owns each partition's slot?
    Owners { slots: Vec<u16> },
}

pub struct Answer {
    /// By partition. `None` for a slot that has no owner.
    pub primaries: Vec<Option<Server>>,
    /// Every node of the cluster, any of which could be asked next.
    pub nodes: Vec<Server>,
}

impl Question {
    /// `None` for a standalone server, about which there is nobody to ask.
    pub fn new(settings: &Settings) -> Option<Self> {
        match settings.deployment() {
            Deployment::Standalone => None,
            Deployment::Sentinel { service, .. } => Some(Self::Primary { service: service.clone() }),
            Deployment::Cluster => {
                let slots = (0..settings.partitions()).map(|partition| settings.names().slot(partition)).collect();
                Some(Self::Owners { slots })
            }
        }
    }

    /// `None` if Sentinel does not know the service.
    async fn send(&self, client: &Client, asked: &Server) -> FredResult<Option<Answer>> {
        match self {
            Self::Primary { service } => {
                let address: Value = client.custom(cmd!("SENTINEL"), vec!["get-master-addr-by-name", service]).await?;
                Ok(parse_node(address, asked)
                    .map(|primary| Answer { primaries: vec![Some(primary)], nodes: Vec::new() }))
            }
            Self::Owners { slots } => {
                let ranges: Value = client.custom(cmd!("CLUSTER"), vec!["SLOTS"]).await?;
                let ranges: Vec<_> = ranges.into_array().into_iter().filter_map(|it| parse_range(it, asked)).collect();
                let owner = |slot| ranges.iter().find(|range| range.slots.contains(slot))?.nodes.first().cloned();
                let primaries = slots.iter().map(owner).collect();
                let mut nodes: Vec<_> = ranges.into_iter().flat_map(|range| range.nodes).collect();
                nodes.sort();
                nodes.dedup();
                Ok(Some(Answer { primaries, nodes }))
            }
        }
    }
}

/// A connection to a server that has answered the question once.
pub struct Source {
    connection: Connection,
    endpoint: Endpoint,
}

impl Source {
    /// Connects, with the first credentials that the server accepts, and asks.
    pub async fn open(settings: &Settings, server: &Server, question: &Question) -> Result<(Self, Answer), Fault> {
        let mut fault = Fault::timeout();
        for endpoint in settings.discovery_endpoints(server.clone()) {
            let mut source = Self { connection: Connection::open(&endpoint, 1), endpoint };
            match source.ask(question).await {
                Ok(answer) => return Ok((source, answer)),
                Err(failure) => fault = failure.before_first_answer(&source.endpoint),
            }
            if fault.kind() != FaultKind::Credentials {
                break;
            }
        }
        Err(fault)
    }

    /// After a fault, the source must be dropped.
    pub async fn ask(&mut self, question: &Question) -> Result<Answer, Fault> {
        let client = self.connection.client();
        let reply = tokio::select! {
            biased;
            fault = self.connection.ended() => return Err(fault),
            reply = timeout(self.endpoint.timeout, question.send(&client, &self.endpoint.server)) => reply,
        };
        let answer = reply.map_err(|_| Fault::timeout())?.map_err(|error| Fault::diagnose(&error, &self.endpoint))?;
        answer.ok_or_else(|| {
            Fault::new(FaultKind::Refused, "Sentinel monitors no service of that name").with_advice(
                "Set `sentinelServiceName` in PRESENCE_REDIS_URL to the name after `sentinel monitor` in sentinel.conf",
            )
        })
    }
}

struct SlotRange {
    slots: RangeInclusive<u16>,
    /// The primary, and then its replicas.
    nodes: Vec<Server>,
}

/// Reads `[first slot, last slot, node…]`.
fn parse_range(range: Value, asked: &Server) -> Option<SlotRange> {
    let mut parts = range.into_array().into_iter();
    let slots = parts.next()?.convert().ok()?..=parts.next()?.convert().ok()?;
    Some(SlotRange { slots, nodes: parts.filter_map(|node| parse_node(node, asked)).collect() })
}

/// Reads `[host, port, …]`. With no host, it is that of the server that was asked.
fn parse_node(node: Value, asked: &Server) -> Option<Server> {
    let mut parts = node.into_array().into_iter();
    let host = parts.next()?.into_string().filter(|host| !host.is_empty()).unwrap_or_else(|| asked.host.to_string());
    Some(Server::new(host, parts.next()?.convert().ok()?))
}
