//! Where Redis is, and how to trust it.

use fred::{
    prelude::Config,
    rustls::{
        ClientConfig, RootCertStore,
        crypto::ring,
        pki_types::{CertificateDer, pem::PemObject},
    },
};
use std::{path::Path, time::Duration};

const SCHEMES: [&str; 6] = ["redis", "rediss", "redis-sentinel", "rediss-sentinel", "redis-cluster", "rediss-cluster"];

/// Not `Debug`: the configuration holds the password.
#[derive(Clone)]
pub struct Settings {
    pub(super) config: Config,
    pub(super) prefix: String,
    pub(super) timeout: Duration,
}

impl Settings {
    /// No error repeats the URL, which may hold a password.
    pub fn new(url: &str, prefix: String, timeout: Duration) -> Result<Self, String> {
        if !url.split_once("://").is_some_and(|(scheme, _)| SCHEMES.contains(&scheme)) {
            return Err(format!("must start with one of {}, and then `://`", SCHEMES.join(", ")));
        }
        let config = Config::from_url(url).map_err(|error| error.details().to_owned())?;
        Ok(Self { config, prefix, timeout })
    }

    /// Trusts the certificates in a PEM file, in place of the system's.
    pub fn trust(&mut self, authorities: &Path) -> Result<(), String> {
        if self.config.tls.is_none() {
            return Err("is set, but PRESENCE_REDIS_URL does not ask for TLS (`rediss`)".into());
        }
        let mut roots = RootCertStore::empty();
        let certificates = CertificateDer::pem_file_iter(authorities).map_err(|error| error.to_string())?;
        if roots.add_parsable_certificates(certificates.flatten()).0 == 0 {
            return Err("holds no certificate".into());
        }
        #[allow(deprecated, reason = "ring lacks post-quantum ciphers, but it is the provider that fred itself uses")]
        let provider = ring::default_provider();
        let tls = ClientConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions();
        let tls = tls.map_err(|error| error.to_string())?;
        self.config.tls = Some(tls.with_root_certificates(roots).with_no_client_auth().into());
        Ok(())
    }
}
