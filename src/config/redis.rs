//! The settings that say where Redis is, and how to trust it.

use super::{Flags, secrets};
use crate::store::redis;
use anyhow::{Context, Result, anyhow, ensure};

pub fn settings(flags: &Flags) -> Result<Option<redis::Settings>> {
    let Some(url) = secrets::read("PRESENCE_REDIS_URL")? else {
        ensure!(flags.redis_ca_file.is_none(), "PRESENCE_REDIS_CA_FILE is set, but PRESENCE_REDIS_URL is not");
        return Ok(None);
    };
    let settings = redis::Settings::new(&url, flags.redis_prefix.clone(), flags.redis_timeout);
    let mut settings = settings.map_err(|fault| anyhow!(fault)).context("PRESENCE_REDIS_URL")?;
    if let Some(file) = &flags.redis_ca_file {
        settings.trust(file).map_err(|fault| anyhow!(fault)).context("PRESENCE_REDIS_CA_FILE")?;
    }
    Ok(Some(settings))
}
