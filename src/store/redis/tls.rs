//! Which certificates to accept from Redis, and which to show it.

use anyhow::{Context, Result, bail, ensure};
use fred::{
    prelude::Server,
    rustls::{
        CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
        client::{
            danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
            verify_server_cert_signed_by_trust_anchor, verify_server_name,
        },
        crypto::{WebPkiSupportedAlgorithms, ring, verify_tls12_signature, verify_tls13_signature},
        pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
        server::ParsedCertificate,
    },
    rustls_native_certs::load_native_certs,
    types::config::TlsConfig,
};
use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

const CA_FILE: &str = "PRESENCE_REDIS_CA_FILE";
const CERT_FILE: &str = "PRESENCE_REDIS_CERT_FILE";
const KEY_FILE: &str = "PRESENCE_REDIS_KEY_FILE";

/// PEM files.
#[derive(Default)]
pub struct TlsFiles {
    /// Certificates to trust, in place of the system's.
    pub ca: Option<PathBuf>,
    /// A client certificate, and its key.
    pub cert: Option<PathBuf>,
    pub key: Option<PathBuf>,
}

impl TlsFiles {
    /// The name of the first setting that is given, if any is.
    pub fn first_set(&self) -> Option<&'static str> {
        let settings = [(CA_FILE, &self.ca), (CERT_FILE, &self.cert), (KEY_FILE, &self.key)];
        settings.into_iter().find(|(_, file)| file.is_some()).map(|(name, _)| name)
    }
}

/// `seeds` are the servers that the URL names.
pub fn config(files: &TlsFiles, seeds: &[Server]) -> Result<TlsConfig> {
    #[allow(deprecated, reason = "ring lacks post-quantum ciphers, but it is the provider that fred itself uses")]
    let provider = ring::default_provider();
    let verifier = Verifier::new(files.ca.as_deref(), seeds, provider.signature_verification_algorithms)?;
    let builder = ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let config = match (&files.cert, &files.key) {
        (None, None) => builder.with_no_client_auth(),
        (Some(cert), Some(key)) => {
            let chain = certificates(cert).context(CERT_FILE)?;
            // The parser's own error can quote the file.
            let key = PrivateKeyDer::from_pem_file(key).ok();
            let key =
                key.with_context(|| format!("{KEY_FILE} cannot be read as a PEM private key with no passphrase"))?;
            let config = builder.with_client_auth_cert(chain, key);
            config
                .with_context(|| format!("{CERT_FILE} must hold an X.509 v3 certificate for the key in {KEY_FILE}"))?
        }
        _ => bail!("{CERT_FILE} and {KEY_FILE} go together; set both"),
    };
    Ok(config.into())
}

fn certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let certificates: Vec<_> = CertificateDer::pem_file_iter(file)?.flatten().collect();
    ensure!(!certificates.is_empty(), "holds no certificate");
    Ok(certificates)
}

/// Checks a certificate as rustls does, with two additions for Redis as it is commonly run:
///
/// - Sentinel and clusters announce IP addresses, so a server reached by address may show a name from the URL instead.
/// - A self-signed certificate is accepted if it is itself in the CA file.
#[derive(Debug)]
struct Verifier {
    roots: RootCertStore,
    ca_file: Vec<CertificateDer<'static>>,
    url_hosts: Vec<ServerName<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    fn new(ca_file: Option<&Path>, seeds: &[Server], algorithms: WebPkiSupportedAlgorithms) -> Result<Self> {
        let ca_file = ca_file.map(certificates).transpose().context(CA_FILE)?;
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(ca_file.clone().unwrap_or_else(|| load_native_certs().certs));
        ensure!(!roots.is_empty(), "there is no usable certificate to trust for Redis; put its CA's in {CA_FILE}");
        let url_hosts = seeds.iter().filter_map(|seed| seed.host.to_string().try_into().ok()).collect();
        Ok(Self { roots, ca_file: ca_file.unwrap_or_default(), url_hosts, algorithms })
    }

    fn verify_name(&self, certificate: &ParsedCertificate, dialed: &ServerName) -> Result<(), Error> {
        let names_the_url = || self.url_hosts.iter().any(|host| verify_server_name(certificate, host).is_ok());
        match verify_server_name(certificate, dialed) {
            Err(_) if matches!(dialed, ServerName::IpAddress(_)) && names_the_url() => Ok(()),
            result => result,
        }
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        end_entity: &CertificateDer,
        intermediates: &[CertificateDer],
        dialed: &ServerName,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let certificate = ParsedCertificate::try_from(end_entity)?;
        let is_in_ca_file = self.ca_file.iter().any(|trusted| trusted == end_entity);
        let algorithms = self.algorithms.all;
        match verify_server_cert_signed_by_trust_anchor(&certificate, &self.roots, intermediates, now, algorithms) {
            Err(error) if is_in_ca_file && is_marked_as_ca(&error) => {}
            result => result?,
        }
        match self.verify_name(&certificate, dialed) {
            Err(error) if is_in_ca_file && names_no_host(&error) => {}
            result => result?,
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// `openssl req -x509` marks a certificate as a CA. webpki objects to that only after it has checked the dates.
fn is_marked_as_ca(error: &Error) -> bool {
    let Error::InvalidCertificate(CertificateError::Other(other)) = error else { return false };
    matches!(other.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity))
}

/// `openssl req -x509` adds no `subjectAltName` unless it is asked to.
fn names_no_host(error: &Error) -> bool {
    let Error::InvalidCertificate(CertificateError::NotValidForNameContext { presented, .. }) = error else {
        return false;
    };
    presented.is_empty()
}
