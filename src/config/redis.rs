//! The settings that say where Redis is, and how to connect to it.

use super::{Flags, secrets};
use crate::store::redis::{Settings, TlsFiles};
use anyhow::{Result, bail};

pub fn settings(flags: &Flags) -> Result<Option<Settings>> {
    let files = TlsFiles {
        ca: flags.redis_ca_file.clone(),
        cert: flags.redis_cert_file.clone(),
        key: flags.redis_key_file.clone(),
    };
    match (secrets::read("PRESENCE_REDIS_URL")?, files.first_set()) {
        (Some(url), _) => Settings::new(&url, &files, flags.redis_prefix.clone(), flags.redis_timeout).map(Some),
        (None, Some(setting)) => bail!("{setting} is set, but PRESENCE_REDIS_URL is not"),
        (None, None) => Ok(None),
    }
}
