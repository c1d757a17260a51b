//! Turns flags and environment variables into each module's settings, or says what is wrong with them.

mod flags;
mod redis;
mod secrets;

pub use flags::{Cli, Command, Flags, TokenFlags, unknown_variables};
pub use secrets::keys;

use crate::{
    api,
    auth::{Grants, Keys, Verifier},
    gateway, hub,
    model::LeaseTiming,
    quota, room, store,
};
use anyhow::{Context, Result, anyhow, bail, ensure};
use std::{sync::Arc, time::Duration};

/// Enough to keep a distant Redis busy, and few enough that a call behind them waits only milliseconds.
const CONCURRENT_REPAIRS: usize = 128;

pub struct Config {
    pub hub: hub::Settings,
    pub gateway: gateway::Settings,
    pub api: api::Settings,
    pub http: api::Timeouts,
    pub redis: Option<store::redis::Settings>,
    /// The secrets that the demo has made up, by variable.
    pub made_up: Vec<(&'static str, String)>,
}

impl Config {
    pub fn new(flags: &Flags) -> Result<Self> {
        check(flags)?;
        let redis = redis::settings(flags)?;
        let public_keys = secrets::either(
            "PRESENCE_JWT_PUBLIC_KEY",
            flags.jwt_public_key.clone(),
            flags.jwt_public_key_file.clone(),
        )?;

        // Gateways that share a Redis must share their secrets too, so only a lone one makes them up.
        let mut made_up = Vec::new();
        let mut keys = |name: &'static str, wanted: bool| {
            let mut keys = keys(name)?;
            if keys.is_empty() && wanted && flags.demo && redis.is_none() {
                keys.push(secrets::make_up());
                made_up.push((name, keys[0].clone()));
            }
            anyhow::Ok(keys)
        };
        let jwt_secrets = keys("PRESENCE_JWT_SECRET", public_keys.is_none())?;
        let api_keys = keys("PRESENCE_API_KEY", true)?;
        let admin_keys = keys("PRESENCE_ADMIN_KEY", true)?;
        let hint = "Make one with `openssl rand -hex 32`, or try --demo with no Redis.";
        ensure!(
            !jwt_secrets.is_empty() || public_keys.is_some(),
            "set PRESENCE_JWT_SECRET or PRESENCE_JWT_PUBLIC_KEY. {hint}"
        );
        ensure!(!api_keys.is_empty(), "set PRESENCE_API_KEY. {hint}");
        ensure!(
            !api_keys.iter().any(|key| admin_keys.contains(key)),
            "PRESENCE_API_KEY and PRESENCE_ADMIN_KEY hold the same key, which would make every backend an administrator"
        );

        Ok(Self {
            hub: hub(flags, redis.is_some()),
            gateway: gateway(flags, verifier(flags, &jwt_secrets, public_keys)?)?,
            api: api::Settings {
                api_keys: Keys::new(&api_keys),
                admin_keys: Keys::new(&admin_keys),
                demo: flags.demo,
                max_rooms: flags.max_watch_rooms,
                max_body_bytes: flags.max_watch_bytes,
                body_timeout: flags.handshake,
            },
            http: api::Timeouts { headers: flags.handshake, idle: flags.http_idle, stalled_write: flags.timeout },
            redis,
            made_up,
        })
    }
}

fn check(flags: &Flags) -> Result<()> {
    let rules = [
        (flags.heartbeat * 2 <= flags.timeout, "PRESENCE_HEARTBEAT must be at most half of PRESENCE_TIMEOUT"),
        (flags.lease >= Duration::from_secs(1), "PRESENCE_LEASE must be at least 1s"),
        (flags.lease <= flags.tombstone, "PRESENCE_LEASE must be at most PRESENCE_TOMBSTONE"),
        (flags.tick <= flags.crowd_tick, "PRESENCE_TICK must be at most PRESENCE_CROWD_TICK"),
        (flags.crowd_tick <= flags.huge_tick, "PRESENCE_CROWD_TICK must be at most PRESENCE_HUGE_TICK"),
        (flags.crowd_above <= flags.huge_above, "PRESENCE_CROWD_ABOVE must be at most PRESENCE_HUGE_ABOVE"),
        (
            flags.max_entry_bytes <= flags.max_message_bytes,
            "PRESENCE_MAX_ENTRY_BYTES must be at most PRESENCE_MAX_MESSAGE_BYTES",
        ),
        (
            flags.max_entry_bytes <= flags.max_tick_event_bytes,
            "PRESENCE_MAX_ENTRY_BYTES must be at most PRESENCE_MAX_TICK_EVENT_BYTES",
        ),
        (
            flags.listen != flags.metrics_listen || flags.listen.port() == 0,
            "PRESENCE_LISTEN and PRESENCE_METRICS_LISTEN must differ",
        ),
        (
            !flags.redis_prefix.contains(|character: char| "{}".contains(character) || character.is_control()),
            "PRESENCE_REDIS_PREFIX may hold no brace, which Redis Cluster would hash, and no control character",
        ),
    ];
    rules.into_iter().find(|(kept, _)| !kept).map_or(Ok(()), |(_, rule)| bail!(rule))
}

fn verifier(flags: &Flags, secrets: &[String], public_keys: Option<String>) -> Result<Verifier> {
    let mut verifier = Verifier::new(flags.jwt_audience.clone(), flags.jwt_issuer.clone());
    for secret in secrets {
        verifier.trust_secret(secret).map_err(|fault| anyhow!(fault)).context("PRESENCE_JWT_SECRET")?;
    }
    if let Some(pem) = public_keys {
        // In an environment file a PEM block is often one line, with its breaks spelt out.
        verifier
            .trust_public_keys(&pem.replace("\\n", "\n"))
            .map_err(|fault| anyhow!(fault))
            .context("PRESENCE_JWT_PUBLIC_KEY")?;
    }
    Ok(verifier)
}

fn hub(flags: &Flags, shared: bool) -> hub::Settings {
    let room = room::Settings {
        tiers: room::Tiers {
            ticks: [flags.tick, flags.crowd_tick, flags.huge_tick],
            above: [flags.crowd_above, flags.huge_above],
        },
        sample: flags.sample,
        sample_hold: flags.sample_hold,
        sample_age: flags.sample_age,
        max_entry_bytes: flags.max_entry_bytes,
        max_tick_event_bytes: flags.max_tick_event_bytes,
        grace: flags.grace,
        lease: LeaseTiming::new(flags.lease),
        tombstone: flags.tombstone,
        shared,
    };
    hub::Settings {
        room: Arc::new(room),
        heartbeat: flags.heartbeat,
        watch_interval: flags.watch_interval,
        unready_after: flags.unready_after,
        concurrent_repairs: CONCURRENT_REPAIRS,
        watched_rooms: quota::Limits {
            total: flags.max_watched_rooms,
            guests: flags.max_guest_watched_rooms,
            user: flags.max_user_watched_rooms,
        },
        entries_in_grace: socket_limits(flags),
    }
}

fn socket_limits(flags: &Flags) -> quota::Limits {
    quota::Limits { total: flags.max_sockets, guests: flags.max_guests, user: flags.max_user_sockets }
}

fn gateway(flags: &Flags, verifier: Verifier) -> Result<gateway::Settings> {
    let demo: Grants = if flags.demo { "demo:*=editor" } else { "" }.parse().map_err(|fault: String| anyhow!(fault))?;
    let origins = flags.guest_origins.iter().flat_map(|origins| origins.split(',')).map(str::trim);
    let guest_origins = origins.filter(|text| !text.is_empty()).map(origin).collect::<Result<_>>()?;
    let public_rooms = demo.and(flags.public_rooms.clone().unwrap_or_default());
    let rate = gateway::Rate {
        interval: Duration::from_secs(1) / flags.rate as u32,
        burst: flags.burst as u32,
        flood: flags.flood as u32,
    };
    Ok(gateway::Settings {
        policy: gateway::Policy { verifier, public_rooms, guest_origins },
        timing: gateway::Timing {
            handshake: flags.handshake,
            heartbeat: flags.heartbeat,
            timeout: flags.timeout,
            rate,
        },
        sockets: socket_limits(flags),
        max_message_bytes: flags.max_message_bytes,
        max_watch_bytes: flags.max_watch_bytes,
        max_watch_rooms: flags.max_watch_rooms,
    })
}

/// An origin as a browser spells it, which is with no default port.
fn origin(text: &str) -> Result<String> {
    let parts = text
        .trim_end_matches('/')
        .split_once("://")
        .filter(|(_, host)| !host.contains(['/', '*', ' ', ';', '?', '#', '@']));
    let (scheme, host) = parts
        .with_context(|| format!("PRESENCE_GUEST_ORIGINS: `{text}` is not an origin, such as https://app.example"))?;
    let default_port = if scheme.eq_ignore_ascii_case("https") { ":443" } else { ":80" };
    Ok(format!("{scheme}://{}", host.trim_end_matches(default_port)))
}
