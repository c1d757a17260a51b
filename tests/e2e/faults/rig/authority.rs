//! A private certificate authority, and the certificates that it signs.

use std::process::Command;

use tempfile::TempDir;

const NEW_KEY: &str = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";

pub struct Authority(TempDir);

/// The paths of a certificate and its key.
pub struct Certificate {
    pub file: String,
    pub key_file: String,
}

impl Authority {
    pub fn new() -> Self {
        let authority = Self(TempDir::new().unwrap());
        authority.request("ca", "");
        authority
    }

    pub fn ca_file(&self) -> String {
        self.files("ca").file
    }

    /// Signs a certificate for a `subjectAltName`, such as `IP:127.0.0.1` or `DNS:localhost`.
    pub fn sign(&self, host: &str) -> Certificate {
        let name = host.replace(|character: char| !character.is_alphanumeric(), "-");
        let extensions = format!("-addext subjectAltName={host} -addext basicConstraints=CA:FALSE");
        self.request(&name, &format!("-CA ca.pem -CAkey ca.key {extensions}"))
    }

    /// What `openssl req -x509` makes with these further arguments. By default it is self-signed, and marked as a CA.
    pub fn request(&self, name: &str, arguments: &str) -> Certificate {
        self.openssl(&format!(
            "req -x509 {NEW_KEY} -days 1 -subj /CN={name} -keyout {name}.key -out {name}.pem {arguments}"
        ));
        self.files(name)
    }

    /// A self-signed certificate, marked as a CA, that expires in the second in which it is made.
    pub fn expiring(&self, host: &str) -> Certificate {
        self.request("expiring", &format!("-addext subjectAltName={host}"));
        self.openssl("x509 -in expiring.pem -signkey expiring.key -days 0 -out expiring.pem");
        self.files("expiring")
    }

    fn openssl(&self, arguments: &str) {
        let output = Command::new("openssl").args(arguments.split_whitespace()).current_dir(&self.0).output();
        let output = output.expect("openssl is on PATH");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }

    fn files(&self, name: &str) -> Certificate {
        let path = |extension| self.0.path().join(name).with_extension(extension).display().to_string();
        Certificate { file: path("pem"), key_file: path("key") }
    }
}

impl Certificate {
    /// The arguments of `redis-server` that serve TLS with it on `port`, and ask for no client certificate.
    pub fn redis_arguments(&self, port: u16) -> String {
        let Self { file, key_file } = self;
        format!("--tls-port {port} --tls-cert-file {file} --tls-key-file {key_file} --tls-auth-clients no")
    }
}
