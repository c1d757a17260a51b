//! The command line. Each setting is a flag and an environment variable.

use crate::{
    auth::Grants,
    protocol::{UserId, WatchList},
};
use clap::{Arg, Args, CommandFactory, FromArgMatches, Parser, Subcommand, builder::BoolishValueParser};
use std::{
    ffi::OsStr,
    net::{SocketAddr, ToSocketAddrs},
    ops::RangeInclusive,
    path::PathBuf,
    time::Duration,
};
use tracing::level_filters::LevelFilter;

const SECRETS: &str = "\
Secrets have no flag. Each also has a _FILE form, and each key setting takes several keys between commas.
  PRESENCE_REDIS_URL   redis://, redis-sentinel:// or redis-cluster://, or rediss for TLS. Unset: one gateway, in memory
  PRESENCE_JWT_SECRET  Verifies HS256 tokens; 32 bytes or more
  PRESENCE_API_KEY     The bearer key for REST; 32 bytes or more
  PRESENCE_ADMIN_KEY   The bearer key for all of REST, /v1/admin included; 32 bytes or more";

#[derive(Parser)]
#[command(version, about)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a gateway
    #[command(after_help = SECRETS)]
    Serve(Box<Flags>),
    /// Print a token signed with PRESENCE_JWT_SECRET, for trying things
    Token(TokenFlags),
    /// Print the OpenAPI document
    Openapi,
    /// Exit with 0 if the gateway on this machine is ready
    Health {
        /// Where the gateway listens
        #[arg(long, env = "PRESENCE_LISTEN", default_value = "127.0.0.1:8080", value_parser = address)]
        listen: SocketAddr,
    },
}

#[derive(Args)]
pub struct Flags {
    /// Where sockets, REST, health checks and the browser client are served
    #[arg(long, env = "PRESENCE_LISTEN", default_value = "127.0.0.1:8080", value_parser = address)]
    pub listen: SocketAddr,
    /// Where /metrics is served
    #[arg(long, env = "PRESENCE_METRICS_LISTEN", default_value = "127.0.0.1:9464", value_parser = address)]
    pub metrics_listen: SocketAddr,
    /// The least level that is logged: error, warn, info or debug
    #[arg(long, env = "PRESENCE_LOG", default_value = "info")]
    pub log: LevelFilter,
    /// Log a JSON line for each join, leave, refusal and admin call
    #[arg(long, env = "PRESENCE_AUDIT_LOG", value_parser = BoolishValueParser::new())]
    pub audit_log: bool,
    /// Serve the demo at /, and make guests editors in demo:*. With no Redis, make up any missing secret
    #[arg(long, env = "PRESENCE_DEMO", value_parser = BoolishValueParser::new())]
    pub demo: bool,
    /// Starts every Redis key and channel
    #[arg(long, env = "PRESENCE_REDIS_PREFIX", default_value = "presence")]
    pub redis_prefix: String,
    /// How long to wait for Redis to connect or answer
    #[arg(long, env = "PRESENCE_REDIS_TIMEOUT", default_value = "2s", value_parser = span)]
    pub redis_timeout: Duration,
    /// PEM certificates to trust for Redis's TLS, in place of the system's
    #[arg(long, env = "PRESENCE_REDIS_CA_FILE")]
    pub redis_ca_file: Option<PathBuf>,
    /// A PEM client certificate, for a Redis that asks for one
    #[arg(long, env = "PRESENCE_REDIS_CERT_FILE")]
    pub redis_cert_file: Option<PathBuf>,
    /// That certificate's PEM private key
    #[arg(long, env = "PRESENCE_REDIS_KEY_FILE")]
    pub redis_key_file: Option<PathBuf>,
    /// PEM public keys that verify tokens: RS256, ES256 or EdDSA
    #[arg(long, env = "PRESENCE_JWT_PUBLIC_KEY", allow_hyphen_values = true)]
    pub jwt_public_key: Option<String>,
    /// A file that holds those keys
    #[arg(long, env = "PRESENCE_JWT_PUBLIC_KEY_FILE")]
    pub jwt_public_key_file: Option<PathBuf>,
    /// The `aud` that tokens must have
    #[arg(long, env = "PRESENCE_JWT_AUDIENCE")]
    pub jwt_audience: Option<String>,
    /// The `iss` that tokens must have
    #[arg(long, env = "PRESENCE_JWT_ISSUER")]
    pub jwt_issuer: Option<String>,
    /// What guests may do, such as docs:*=viewer,demo:*=editor
    #[arg(long, env = "PRESENCE_PUBLIC_ROOMS")]
    pub public_rooms: Option<Grants>,
    /// Other sites whose pages may bring guests, between commas
    #[arg(long, env = "PRESENCE_GUEST_ORIGINS")]
    pub guest_origins: Option<String>,
    /// Ping after this much quiet
    #[arg(long, env = "PRESENCE_HEARTBEAT", default_value = "4s", value_parser = span)]
    pub heartbeat: Duration,
    /// Remove a client that sends nothing, or reads nothing, for this long
    #[arg(long, env = "PRESENCE_TIMEOUT", default_value = "12s", value_parser = span)]
    pub timeout: Duration,
    /// How long a dropped socket keeps its place
    #[arg(long, env = "PRESENCE_GRACE", default_value = "8s", value_parser = span_or_zero)]
    pub grace: Duration,
    /// How long a dead gateway's people keep their place
    #[arg(long, env = "PRESENCE_LEASE", default_value = "10s", value_parser = span)]
    pub lease: Duration,
    /// How long the store remembers why somebody left
    #[arg(long, env = "PRESENCE_TOMBSTONE", default_value = "60s", value_parser = span)]
    pub tombstone: Duration,
    /// How long headers, a body and a socket's first message may each take
    #[arg(long, env = "PRESENCE_HANDSHAKE", default_value = "5s", value_parser = span)]
    pub handshake: Duration,
    /// How long an HTTP connection may stay idle between requests
    #[arg(long, env = "PRESENCE_HTTP_IDLE", default_value = "15m", value_parser = span)]
    pub http_idle: Duration,
    /// Turn unready after being wholly degraded for this long
    #[arg(long, env = "PRESENCE_UNREADY_AFTER", default_value = "60s", value_parser = span_or_zero)]
    pub unready_after: Duration,
    /// On SIGTERM, serve on for this long while unready
    #[arg(long, env = "PRESENCE_DRAIN_DELAY", default_value = "2s", value_parser = span_or_zero)]
    pub drain_delay: Duration,
    /// Then close all sockets within this time, finish the requests under way, and exit
    #[arg(long, env = "PRESENCE_DRAIN", default_value = "5s", value_parser = span_or_zero)]
    pub drain: Duration,
    /// The time between a small room's frames
    #[arg(long, env = "PRESENCE_TICK", default_value = "50ms", value_parser = span)]
    pub tick: Duration,
    /// The time between a crowd's frames
    #[arg(long, env = "PRESENCE_CROWD_TICK", default_value = "100ms", value_parser = span)]
    pub crowd_tick: Duration,
    /// The time between a huge crowd's frames
    #[arg(long, env = "PRESENCE_HUGE_TICK", default_value = "200ms", value_parser = span)]
    pub huge_tick: Duration,
    /// A room with more entries is a crowd, until it is back at four fifths of this
    #[arg(long, env = "PRESENCE_CROWD_ABOVE", default_value = "50", value_parser = count)]
    pub crowd_above: usize,
    /// A crowd with more entries is huge, until it is back at four fifths of this
    #[arg(long, env = "PRESENCE_HUGE_ABOVE", default_value = "200", value_parser = count)]
    pub huge_above: usize,
    /// How many others a client sees in a crowd, besides presenters and whom it follows
    #[arg(long, env = "PRESENCE_SAMPLE", default_value = "20", value_parser = count_or_zero)]
    pub sample: usize,
    /// How long somebody who is still keeps their place in a sample
    #[arg(long, env = "PRESENCE_SAMPLE_HOLD", default_value = "2s", value_parser = span_or_zero)]
    pub sample_hold: Duration,
    /// How old samples and summaries may be
    #[arg(long, env = "PRESENCE_SAMPLE_AGE", default_value = "500ms", value_parser = span)]
    pub sample_age: Duration,
    /// The least time between two updates of a watched room
    #[arg(long, env = "PRESENCE_WATCH_INTERVAL", default_value = "250ms", value_parser = span)]
    pub watch_interval: Duration,
    /// The size of an entry's client-set part, and of an event
    #[arg(long, env = "PRESENCE_MAX_ENTRY_BYTES", default_value = "4096", value_parser = count)]
    pub max_entry_bytes: usize,
    /// The size of a message in a room
    #[arg(long, env = "PRESENCE_MAX_MESSAGE_BYTES", default_value = "65536", value_parser = count)]
    pub max_message_bytes: usize,
    /// The events that a room relays in a tick, from each gateway
    #[arg(long, env = "PRESENCE_MAX_TICK_EVENT_BYTES", default_value = "16384", value_parser = count)]
    pub max_tick_event_bytes: usize,
    /// The messages a second that a connection may send
    #[arg(long, env = "PRESENCE_RATE", default_value = "60", value_parser = count)]
    pub rate: usize,
    /// The messages that a connection may send at once
    #[arg(long, env = "PRESENCE_BURST", default_value = "300", value_parser = count)]
    pub burst: usize,
    /// This many messages over the rate, within 5 s, close the socket
    #[arg(long, env = "PRESENCE_FLOOD", default_value = "1000", value_parser = count)]
    pub flood: usize,
    /// The sockets that a gateway takes
    #[arg(long, env = "PRESENCE_MAX_SOCKETS", default_value = "50000", value_parser = count)]
    pub max_sockets: usize,
    /// How many of them may be guests'. Guests never get more than half
    #[arg(long, env = "PRESENCE_MAX_GUESTS", default_value = "1000", value_parser = count_or_zero)]
    pub max_guests: usize,
    /// How many of them may be one user's
    #[arg(long, env = "PRESENCE_MAX_USER_SOCKETS", default_value = "200", value_parser = count)]
    pub max_user_sockets: usize,
    /// The rooms in one watch or one bulk query
    #[arg(long, env = "PRESENCE_MAX_WATCH_ROOMS", default_value = "500", value_parser = room_count)]
    pub max_watch_rooms: usize,
    /// The distinct rooms that a gateway's clients may watch, together
    #[arg(long, env = "PRESENCE_MAX_WATCHED_ROOMS", default_value = "200000", value_parser = count)]
    pub max_watched_rooms: usize,
    /// How many of them guests may watch, together
    #[arg(long, env = "PRESENCE_MAX_GUEST_WATCHED_ROOMS", default_value = "10000", value_parser = count_or_zero)]
    pub max_guest_watched_rooms: usize,
    /// How many of them one user may watch
    #[arg(long, env = "PRESENCE_MAX_USER_WATCHED_ROOMS", default_value = "10000", value_parser = count)]
    pub max_user_watched_rooms: usize,
    /// The size of a message on a watch socket, and of a REST body
    #[arg(long, env = "PRESENCE_MAX_WATCH_BYTES", default_value = "262144", value_parser = count)]
    pub max_watch_bytes: usize,
}

#[derive(Args)]
pub struct TokenFlags {
    /// The user's id
    #[arg(long, visible_alias = "sub", default_value = "demo")]
    pub user: UserId,
    /// The name that others see
    #[arg(long)]
    pub name: Option<String>,
    /// PATTERN=ROLE, such as ticket:*=editor. May be repeated
    #[arg(long, default_value = "*=editor")]
    pub room: Vec<Grants>,
    /// How long the token lasts
    #[arg(long, default_value = "1h", value_parser = humantime::parse_duration)]
    pub ttl: Duration,
    /// The token's `aud`
    #[arg(long, env = "PRESENCE_JWT_AUDIENCE")]
    pub audience: Option<String>,
    /// The token's `iss`
    #[arg(long, env = "PRESENCE_JWT_ISSUER")]
    pub issuer: Option<String>,
}

impl Cli {
    /// Parses the command line, or exits with a message that names both the flag and the variable.
    pub fn read() -> Self {
        let tidy = |arg: Arg| {
            let Some(name) = arg.get_env().and_then(OsStr::to_str).map(String::from) else { return arg };
            // A line's end, as an environment file from Windows leaves it, is no part of a value.
            let arg = match std::env::var(&name) {
                Ok(value) if value.trim().is_empty() => arg.env(None),
                Ok(value) if value.trim() != value => arg.env(None).default_value(value.trim().to_owned()),
                _ => arg,
            };
            arg.hide_env_values(true).value_name(name)
        };
        let matches = Self::command().mut_subcommands(|command| command.mut_args(tidy)).get_matches();
        Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
    }
}

/// The `PRESENCE_` variables that are set but mean nothing to a gateway. They may be misspelt settings, but may also
/// be another program's: Kubernetes sets `PRESENCE_PORT` for a service of that name.
pub fn unknown_variables() -> Vec<String> {
    let command = Flags::augment_args(clap::Command::new("serve"));
    let has_flag = |name: &str| command.get_arguments().any(|arg| arg.get_env().is_some_and(|known| known == name));
    let is_secret = |name: &str| SECRETS.split_whitespace().any(|word| word == name.trim_end_matches("_FILE"));
    // The examples for backends use `PRESENCE_URL`, often in the same environment.
    let is_known = |name: &str| has_flag(name) || is_secret(name) || name == "PRESENCE_URL";
    let names = std::env::vars_os().map(|(name, _)| name.to_string_lossy().into_owned());
    names.filter(|name| name.to_ascii_uppercase().starts_with("PRESENCE_") && !is_known(name)).collect()
}

fn address(text: &str) -> Result<SocketAddr, String> {
    let mut addresses = text.to_socket_addrs().map_err(|error| format!("{error}; write HOST:PORT"))?;
    addresses.next().ok_or_else(|| "the host has no address".into())
}

fn span_or_zero(text: &str) -> Result<Duration, String> {
    let span = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    if span <= Duration::from_secs(3600) { Ok(span) } else { Err("must be at most 1h".into()) }
}

fn span(text: &str) -> Result<Duration, String> {
    span_or_zero(text).and_then(|span| if span.as_millis() > 0 { Ok(span) } else { Err("must be at least 1ms".into()) })
}

fn count_in(text: &str, range: RangeInclusive<usize>) -> Result<usize, String> {
    let count = text.parse().ok().filter(|count| range.contains(count));
    count.ok_or_else(|| format!("must be a whole number from {} to {}", range.start(), range.end()))
}

fn count_or_zero(text: &str) -> Result<usize, String> {
    count_in(text, 0..=1_000_000_000)
}

fn count(text: &str) -> Result<usize, String> {
    count_in(text, 1..=1_000_000_000)
}

fn room_count(text: &str) -> Result<usize, String> {
    count_in(text, 1..=WatchList::MAX_ROOMS)
}
