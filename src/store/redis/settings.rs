//! Where Redis is, and how to connect to it.

use super::{
    endpoint::{Credentials, Endpoint, ServerKind},
    names::Names,
    tls::{self, TlsFiles},
    url::{Deployment, RedisUrl},
};
use anyhow::{Context, Result, bail};
use fred::{prelude::Server, types::config::TlsConfig};
use std::{sync::Arc, time::Duration};

/// Enough to spread evenly over a dozen primaries. Changing it would move rooms, so releases must agree on it.
const CLUSTER_PARTITIONS: usize = 48;

/// Not `Debug`, since it holds passwords.
#[derive(Clone)]
pub struct Settings {
    url: Arc<RedisUrl>,
    tls: Option<TlsConfig>,
    names: Names,
    timeout: Duration,
}

impl Settings {
    /// Each error names the setting to change, and none holds a password.
    pub fn new(url: &str, files: &TlsFiles, prefix: String, timeout: Duration) -> Result<Self> {
        let url = RedisUrl::parse(url).context("PRESENCE_REDIS_URL")?;
        if let Some(setting) = files.first_set().filter(|_| !url.tls) {
            bail!("{setting} is set, but PRESENCE_REDIS_URL does not ask for TLS (`rediss`)");
        }
        let tls = url.tls.then(|| tls::config(files, &url.seeds)).transpose()?;
        Ok(Self { names: Names::new(prefix, url.database), url: url.into(), tls, timeout })
    }

    pub(super) fn deployment(&self) -> &Deployment {
        &self.url.deployment
    }

    /// The servers that the URL names.
    pub(super) fn seeds(&self) -> &[Server] {
        &self.url.seeds
    }

    pub(super) fn names(&self) -> &Names {
        &self.names
    }

    pub(super) fn timeout(&self) -> Duration {
        self.timeout
    }

    pub(super) fn is_cluster(&self) -> bool {
        matches!(self.url.deployment, Deployment::Cluster)
    }

    pub(super) fn partitions(&self) -> usize {
        if self.is_cluster() { CLUSTER_PARTITIONS } else { 1 }
    }

    /// How to connect to a server that holds data.
    pub(super) fn endpoint(&self, server: Server) -> Endpoint {
        Endpoint {
            server,
            kind: if self.is_cluster() { ServerKind::ClusterNode } else { ServerKind::Primary },
            credentials: self.url.credentials.clone(),
            database: self.url.database,
            tls: self.tls.clone(),
            timeout: self.timeout,
        }
    }

    /// The ways to connect to a server that is asked where the primaries are, in the order to try them.
    ///
    /// A Sentinel with no credentials of its own in the URL may need none, or share the primary's user or password.
    pub(super) fn discovery_endpoints(&self, server: Server) -> Vec<Endpoint> {
        // Half the time, so that one silent server leaves time to ask another.
        let endpoint = Endpoint { timeout: self.timeout / 2, ..self.endpoint(server) };
        let Deployment::Sentinel { credentials: own, .. } = &self.url.deployment else { return vec![endpoint] };
        let mut candidates = vec![own.clone()];
        if own.password.is_none() {
            candidates.push(self.url.credentials.clone());
            candidates.push(Credentials { username: own.username.clone(), ..self.url.credentials.clone() });
            candidates.dedup();
        }
        let sentinel =
            |credentials| Endpoint { kind: ServerKind::Sentinel, credentials, database: 0, ..endpoint.clone() };
        candidates.into_iter().map(sentinel).collect()
    }
}
