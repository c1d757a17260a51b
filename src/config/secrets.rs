//! Settings that have no flag, because a command line is visible to every user. No message here repeats a value.

use anyhow::{Context, Result, bail, ensure};
use std::{env, fs, path::PathBuf};

const MIN_KEY_BYTES: usize = 32;

/// The variable `name`, or the content of the file that `name_FILE` names.
pub fn read(name: &str) -> Result<Option<String>> {
    // An empty variable is an unset one.
    let variable = |name: &str| env::var_os(name).filter(|value| !value.as_encoded_bytes().trim_ascii().is_empty());
    let value = variable(name).map(|value| value.into_string().ok().with_context(|| format!("{name} is not UTF-8")));
    either(name, value.transpose()?, variable(&format!("{name}_FILE")).map(PathBuf::from))
}

pub fn either(name: &str, value: Option<String>, file: Option<PathBuf>) -> Result<Option<String>> {
    let text = match (value, file) {
        (Some(_), Some(_)) => bail!("{name} and {name}_FILE are both set; choose one"),
        (Some(value), None) => value,
        (None, Some(file)) => fs::read_to_string(file).with_context(|| format!("{name}_FILE cannot be read"))?,
        (None, None) => return Ok(None),
    };
    let text = text.trim_start_matches('\u{feff}').trim();
    // Taking an empty file for an unset variable would, for Redis, quietly split a service into lone gateways.
    ensure!(!text.is_empty(), "{name}_FILE is empty");
    Ok(Some(text.to_owned()))
}

/// The keys in a secret, between commas or on lines of their own.
pub fn keys(name: &str) -> Result<Vec<String>> {
    let text = read(name)?.unwrap_or_default();
    let keys: Vec<_> = text.split([',', '\n']).map(str::trim).filter(|key| !key.is_empty()).map(String::from).collect();
    if let Some(short) = keys.iter().position(|key| key.len() < MIN_KEY_BYTES) {
        bail!("{name}: key {} is shorter than {MIN_KEY_BYTES} bytes (a comma starts another key)", short + 1);
    }
    Ok(keys)
}

pub fn make_up() -> String {
    rand::random::<[u8; 24]>().iter().map(|byte| format!("{byte:02x}")).collect()
}
