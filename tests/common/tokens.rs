//! Tokens, signed as a product's backend would sign them.

use jsonwebtoken::{EncodingKey, Header};
use serde_json::{Value, json};

pub const JWT_SECRET: &str = "jwt-secret-for-tests-0123456789abcdefgh";

/// Seconds since 1970.
pub fn now() -> u64 {
    jsonwebtoken::get_current_timestamp()
}

/// An editor in every room for an hour, with `changes` laid over that. A null removes a claim.
pub fn claims(user: &str, changes: Value) -> Value {
    let mut claims = json!({"sub": user, "exp": now() + 3600, "rooms": {"*": "editor"}});
    let fields = claims.as_object_mut().unwrap();
    fields.extend(changes.as_object().unwrap().clone());
    fields.retain(|_, value| !value.is_null());
    claims
}

pub fn sign(claims: &Value, secret: &str) -> String {
    jsonwebtoken::encode(&Header::default(), claims, &EncodingKey::from_secret(secret.as_bytes()).unwrap()).unwrap()
}

pub fn token(user: &str) -> String {
    token_with(user, json!({}))
}

pub fn token_with(user: &str, changes: Value) -> String {
    sign(&claims(user, changes), JWT_SECRET)
}
