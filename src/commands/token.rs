//! `presenced token`.

use crate::{
    auth::{self, Grants},
    config::{self, TokenFlags},
};
use anyhow::{Context, Result, ensure};
use serde_json::json;

pub fn mint(flags: TokenFlags) -> Result<String> {
    let secrets = config::keys("PRESENCE_JWT_SECRET")?;
    let secret = secrets.first().context("set PRESENCE_JWT_SECRET to the gateway's secret")?;
    ensure!(!flags.user.is_guest(), "--user may not start with `guest:`");
    let mut claims = json!({"sub": flags.user, "rooms": flags.room.into_iter().fold(Grants::default(), Grants::and)});
    for (claim, value) in [("name", flags.name), ("aud", flags.audience), ("iss", flags.issuer)] {
        if let Some(value) = value {
            claims[claim] = value.into();
        }
    }
    Ok(auth::mint(secret, claims, flags.ttl)?)
}
