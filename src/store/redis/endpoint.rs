//! All that is needed to connect to one server.

use fred::{
    prelude::{Config, Server, ServerConfig},
    types::config::TlsConfig,
};
use std::time::Duration;

/// Not `Debug`, since it holds a password.
#[derive(Clone, Default, PartialEq)]
pub struct Credentials {
    pub username: Option<String>,
    pub password: Option<String>,
}

/// What the URL says that a server is.
#[derive(Clone, Copy, PartialEq)]
pub enum ServerKind {
    /// A server with all the data: the only one, or Sentinel's primary.
    Primary,
    ClusterNode,
    Sentinel,
}

#[derive(Clone)]
pub struct Endpoint {
    pub server: Server,
    pub kind: ServerKind,
    pub credentials: Credentials,
    pub database: u8,
    pub tls: Option<TlsConfig>,
    /// How long to wait for it to connect or answer.
    pub timeout: Duration,
}

impl Endpoint {
    /// Gives fred this server alone, so that it does no routing of its own.
    pub fn config(&self) -> Config {
        Config {
            server: ServerConfig::Centralized { server: self.server.clone() },
            username: self.credentials.username.clone(),
            password: self.credentials.password.clone(),
            database: Some(self.database).filter(|database| *database != 0),
            tls: self.tls.clone(),
            ..Config::default()
        }
    }
}
