//! A private certificate authority, and a certificate for 127.0.0.1 that it signed.

use std::process::Command;

use tempfile::TempDir;

pub struct Authority(TempDir);

impl Authority {
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let issue = |arguments: &str| {
            let common = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1";
            let mut openssl = Command::new("openssl");
            openssl.args(common.split(' ')).args(arguments.split_whitespace()).current_dir(folder.path());
            let output = openssl.output().expect("openssl is on PATH");
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        };
        issue("-subj /CN=authority -keyout ca.key -out ca.pem");
        issue(
            "-subj /CN=redis -keyout redis.key -out redis.pem -CA ca.pem -CAkey ca.key
             -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
        );
        Self(folder)
    }

    pub fn ca_file(&self) -> String {
        self.path("ca.pem")
    }

    /// The arguments of `redis-server` that serve TLS on `port`.
    pub fn redis_arguments(&self, port: u16) -> String {
        let (certificate, key) = (self.path("redis.pem"), self.path("redis.key"));
        format!("--tls-port {port} --tls-cert-file {certificate} --tls-key-file {key} --tls-auth-clients no")
    }

    fn path(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }
}
