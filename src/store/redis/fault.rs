//! What an error from Redis means: whether reconnecting may cure it, and otherwise what the operator must change.

use super::endpoint::{Endpoint, ServerKind};
use crate::store;
use fred::error::{Error, ErrorKind};
use std::fmt;

#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    cause: String,
    kind: FaultKind,
    advice: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FaultKind {
    /// The connection failed, or went silent.
    Transport,
    /// The server wants other credentials, or has forgotten that it was given them.
    Credentials,
    /// The server cannot act as the primary. Its name may already lead to one that can.
    NotPrimary,
    /// One slot of the cluster has moved, or is moving. The node's other slots are unaffected.
    SlotMoved,
    /// The server refused one command, and would refuse it on a new connection too.
    Refused,
}

impl Fault {
    pub fn new(kind: FaultKind, cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), kind, advice: None }
    }

    pub fn timeout() -> Self {
        Self::new(FaultKind::Transport, "Redis did not answer in time")
    }

    pub fn diagnose(error: &Error, endpoint: &Endpoint) -> Self {
        // Redis quotes the arguments of a command that it does not know, and those of AUTH are a password.
        let cause = error.details().split(", with args beginning with").next().unwrap_or_default();
        let code = cause.split(' ').next().unwrap_or_default();
        let kind = match code {
            "NOAUTH" | "WRONGPASS" => FaultKind::Credentials,
            "MOVED" | "ASK" | "TRYAGAIN" if endpoint.kind == ServerKind::ClusterNode => FaultKind::SlotMoved,
            "MOVED" | "ASK" | "REDIRECT" | "READONLY" | "MASTERDOWN" | "LOADING" | "NOREPLICAS" | "CLUSTERDOWN" => {
                FaultKind::NotPrimary
            }
            _ if is_transport(error) => FaultKind::Transport,
            _ => FaultKind::Refused,
        };
        let advice = match kind {
            FaultKind::Transport => transport_advice(cause),
            _ => reply_advice(code, cause, endpoint.kind),
        };
        Self { cause: cause.to_owned(), kind, advice }
    }

    pub fn with_advice(self, advice: &'static str) -> Self {
        Self { advice: Some(advice), ..self }
    }

    /// A connection that was accepted but failed before any answer suggests that the two ends disagree about TLS.
    pub fn before_first_answer(self, endpoint: &Endpoint) -> Self {
        let was_never_accepted =
            ["ConnectionRefused", "Unreachable", "lookup"].iter().any(|it| self.cause.contains(it));
        if self.kind != FaultKind::Transport || self.advice.is_some() || was_never_accepted {
            return self;
        }
        self.with_advice(match endpoint.tls {
            Some(_) => {
                "If that port does not speak TLS, write `redis` for `rediss` in PRESENCE_REDIS_URL. If it wants a \
                 client certificate, set PRESENCE_REDIS_CERT_FILE and PRESENCE_REDIS_KEY_FILE"
            }
            None => "If that port speaks TLS, write `rediss` for `redis` in PRESENCE_REDIS_URL",
        })
    }

    pub fn kind(&self) -> FaultKind {
        self.kind
    }

    /// The same for faults that differ only in detail, such as the key that was refused.
    pub fn summary(&self) -> &str {
        self.advice.unwrap_or(&self.cause)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.advice {
            Some(advice) => write!(f, "{}. {advice}", self.cause.trim_end_matches('.')),
            None => f.write_str(&self.cause),
        }
    }
}

impl From<Fault> for store::Error {
    fn from(fault: Fault) -> Self {
        let error = if fault.cause.starts_with("WRONGTYPE") { Self::Damaged } else { Self::Unreachable };
        error(fault.to_string())
    }
}

/// Whether fred dropped the command because its connection was ending. Such an error does not say why it ended.
pub fn is_abandoned(error: &Error) -> bool {
    error.is_canceled() || error.details() == "channel closed"
}

fn is_transport(error: &Error) -> bool {
    use ErrorKind::{IO, Protocol, Routing, Timeout, Tls};
    is_abandoned(error) || matches!(error.kind(), IO | Tls | Timeout | Protocol | Routing)
}

/// fred passes on the errors of rustls only as text.
fn transport_advice(cause: &str) -> Option<&'static str> {
    let says = |words| cause.contains(words);
    Some(if says("NotValidForName") {
        "Redis's certificate must have the host in PRESENCE_REDIS_URL as a subjectAltName"
    } else if says("InvalidCertificate(Expired") || says("InvalidCertificate(NotValidYet") {
        "Renew Redis's certificate, or correct this machine's clock"
    } else if says("InvalidCertificate") {
        "Put the certificate of Redis's CA, or its own if that is self-signed, in PRESENCE_REDIS_CA_FILE"
    } else if says("AlertReceived") {
        "Set PRESENCE_REDIS_CERT_FILE and PRESENCE_REDIS_KEY_FILE to a client certificate that Redis trusts"
    } else {
        return None;
    })
}

fn reply_advice(code: &str, cause: &str, server: ServerKind) -> Option<&'static str> {
    const PERMIT: &str = "Give the user the ACL line in docs/redis.md, with PRESENCE_REDIS_PREFIX in its patterns";
    const USE_CLUSTER: &str =
        "This is a cluster: start PRESENCE_REDIS_URL with `redis-cluster://` or `rediss-cluster://`";
    let is_sentinel = server == ServerKind::Sentinel;
    let says = |words| cause.to_lowercase().contains(words);
    Some(match code {
        "NOAUTH" | "WRONGPASS" if is_sentinel => {
            "Give Sentinel's own password, percent-encoded, as `sentinelPassword` in PRESENCE_REDIS_URL, and any user \
             as `sentinelUsername`"
        }
        "NOAUTH" => "Put the password in PRESENCE_REDIS_URL, as in `redis://user:password@host`",
        "WRONGPASS" => "Check the user and password in PRESENCE_REDIS_URL, and percent-encode the password: % is %25",
        "NOPERM" if is_sentinel => "Allow Sentinel's user `+ping +sentinel|get-master-addr-by-name`",
        "NOPERM" => PERMIT,
        "WRONGTYPE" => "Delete the key, and give presenced a PRESENCE_REDIS_PREFIX that no other program uses",
        "OOM" => "Redis is out of memory: raise its `maxmemory`, or free some",
        "NOREPLICAS" => "Redis has too few replicas to take writes: bring one back, or lower `min-replicas-to-write`",
        "MISCONF" => "Redis cannot save to disk: fix that, or turn persistence off, since presence needs none",
        "READONLY" | "MASTERDOWN" => {
            "This is a replica: unless a failover is under way, point PRESENCE_REDIS_URL at the primary"
        }
        "MOVED" | "ASK" if server == ServerKind::Primary => USE_CLUSTER,
        "ERR" if says("not allowed in cluster mode") => USE_CLUSTER,
        "ERR" if says("cluster support disabled") => {
            "This is not a cluster: start PRESENCE_REDIS_URL with `redis://` or `rediss://`"
        }
        "ERR" if says("acl failure") || says("user executing the script") => PERMIT,
        "ERR" if says("max number of clients") => "Raise Redis's `maxclients`: each gateway needs two connections",
        "ERR" if says("db index") => "Choose a lower database number in PRESENCE_REDIS_URL",
        "ERR" if says("unknown command") && is_sentinel => {
            "This is not a Sentinel: name one in PRESENCE_REDIS_URL, or start that with `redis://` or `rediss://`"
        }
        "ERR" if says("unknown command") || says("unknown redis command") => {
            "Use Redis 7 or later, or Valkey, with none of the commands in docs/redis.md disabled. If this is a \
             Sentinel, start PRESENCE_REDIS_URL with `redis-sentinel://`"
        }
        _ => return None,
    })
}
