//! Signatures and tokens, made with the secret that `run` gave the server.

use base64::prelude::*;
use hmac::{Hmac, Mac};
use serde_json::{Value, json};
use std::sync::LazyLock;
use std::time::{SystemTime, UNIX_EPOCH};

static SECRET: LazyLock<String> = LazyLock::new(|| std::env::var("PRESENCE_JWT_SECRET").expect("`run` sets it"));

pub fn unix_time() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |d| d.as_secs())
}

pub fn sign(text: &str) -> Vec<u8> {
    let mac = Hmac::<sha2::Sha256>::new_from_slice(SECRET.as_bytes()).expect("HMAC takes any key");
    mac.chain_update(text).finalize().into_bytes().to_vec()
}

/// A token that makes `user` an editor everywhere.
pub fn mint(user: usize) -> String {
    encode(&claims(user))
}

/// The same rights in a token that no cache has seen.
pub fn renew(user: usize, serial: u64) -> String {
    let mut claims = claims(user);
    claims["jti"] = serial.to_string().into();
    encode(&claims)
}

fn claims(user: usize) -> Value {
    json!({"sub": format!("u{user}"), "name": format!("U {user}"), "exp": unix_time() + 3600, "rooms": {"*": "editor"}})
}

fn encode(claims: &Value) -> String {
    let header = BASE64_URL_SAFE_NO_PAD.encode(r#"{"alg":"HS256","typ":"JWT"}"#);
    let body = format!("{header}.{}", BASE64_URL_SAFE_NO_PAD.encode(claims.to_string()));
    format!("{body}.{}", BASE64_URL_SAFE_NO_PAD.encode(sign(&body)))
}
