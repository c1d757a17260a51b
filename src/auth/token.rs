//! The JWTs that a product's backend signs.

use super::{Grants, claims::Claims, public_keys};
use crate::protocol::{Profile, UserId};
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation, errors::ErrorKind};
use serde_json::value::RawValue;
use std::time::Duration;

/// The holder of a token, or a guest. Times are milliseconds since 1970.
#[derive(Debug)]
pub struct Identity {
    pub user: UserId,
    pub profile: Profile,
    pub grants: Grants,
    pub issued_at: Option<u64>,
    pub expires_at: Option<u64>,
}

impl Identity {
    pub fn guest(user: UserId) -> Self {
        Self { user, profile: Profile::default(), grants: Grants::default(), issued_at: None, expires_at: None }
    }
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum TokenError {
    #[error("the token has expired")]
    Expired,
    #[error("the token's signature or algorithm matches no key")]
    Signature,
    #[error("bad token: {0}")]
    Invalid(String),
}

/// Checks tokens against several keys, so that keys can rotate. A key accepts only its own algorithm.
pub struct Verifier {
    keys: Vec<(DecodingKey, Validation)>,
    audience: Option<String>,
    issuer: Option<String>,
}

impl Verifier {
    pub fn new(audience: Option<String>, issuer: Option<String>) -> Self {
        Self { keys: Vec::new(), audience, issuer }
    }

    pub fn trust_secret(&mut self, secret: &str) -> Result<(), String> {
        self.trust(DecodingKey::from_secret(secret.as_bytes()).map_err(|error| error.to_string())?, Algorithm::HS256);
        Ok(())
    }

    /// Trusts each PEM block in `text`.
    pub fn trust_public_keys(&mut self, text: &str) -> Result<(), String> {
        for (key, algorithm) in public_keys::parse(text)? {
            self.trust(key, algorithm);
        }
        Ok(())
    }

    fn trust(&mut self, key: DecodingKey, algorithm: Algorithm) {
        let mut validation = Validation::new(algorithm);
        // The library would read the system's clock, so `Claims` checks the times.
        validation.validate_exp = false;
        validation.required_spec_claims.clear();
        // Left alone, the library would pass a token that lacks the claim altogether.
        if let Some(audience) = &self.audience {
            validation.set_audience(&[audience]);
            validation.required_spec_claims.insert("aud".into());
        }
        if let Some(issuer) = &self.issuer {
            validation.set_issuer(&[issuer]);
            validation.required_spec_claims.insert("iss".into());
        }
        self.keys.push((key, validation));
    }

    /// `now` is in milliseconds since 1970.
    pub fn verify(&self, token: &str, now: u64) -> Result<Identity, TokenError> {
        let claims = self.signed_claims(token.trim())?;
        Claims::parse(claims.get())?.identity_at(Duration::from_millis(now))
    }

    /// The claims of a token that one of the keys has signed, for this audience and issuer.
    fn signed_claims(&self, token: &str) -> Result<Box<RawValue>, TokenError> {
        for (key, validation) in &self.keys {
            let error = match jsonwebtoken::decode(token, key, validation) {
                Ok(data) => return Ok(data.claims),
                Err(error) => error.into_kind(),
            };
            let fault = match error {
                ErrorKind::InvalidToken | ErrorKind::Base64(_) | ErrorKind::Utf8(_) => "it is not a JWT".into(),
                ErrorKind::Json(error) => error.to_string(),
                ErrorKind::InvalidAudience if self.audience.is_none() => {
                    "it has an `aud`, but PRESENCE_JWT_AUDIENCE is not set".into()
                }
                ErrorKind::InvalidAudience => "its `aud` is not PRESENCE_JWT_AUDIENCE".into(),
                ErrorKind::InvalidIssuer => "its `iss` is not PRESENCE_JWT_ISSUER".into(),
                ErrorKind::MissingRequiredClaim(claim) => format!("it lacks `{claim}`"),
                ErrorKind::InvalidClaimFormat(claim) => format!("its `{claim}` is malformed"),
                // Any other failure concerns this key alone, and the next may fit.
                _ => continue,
            };
            return Err(TokenError::Invalid(fault));
        }
        Err(TokenError::Signature)
    }
}

/// Signs `claims` with HS256, adding `iat` and `exp`.
pub fn mint(secret: &str, mut claims: serde_json::Value, ttl: Duration) -> jsonwebtoken::errors::Result<String> {
    let now = jsonwebtoken::get_current_timestamp();
    claims["iat"] = now.into();
    claims["exp"] = now.saturating_add(ttl.as_secs()).into();
    jsonwebtoken::encode(&Header::default(), &claims, &EncodingKey::from_secret(secret.as_bytes())?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn times_are_judged_by_the_given_clock_alone() {
        const SECRET: &str = "a-secret-for-tests-0123456789abcdef";
        let mut verifier = Verifier::new(None, None);
        verifier.trust_secret(SECRET).unwrap();
        let key = EncodingKey::from_secret(SECRET.as_bytes()).unwrap();

        // One token is long past by the system's clock, and the other far ahead.
        for start in [1_000_000, 100_000_000_000_u64] {
            let is_valid = |claim: &str, now: u64| {
                let mut claims = json!({"sub": "asha", "rooms": {}, "exp": start + 60});
                claims[claim] = start.into();
                verifier.verify(&jsonwebtoken::encode(&Header::default(), &claims, &key).unwrap(), now).is_ok()
            };
            let start = start * 1000;
            assert!(is_valid("exp", start + 4999) && !is_valid("exp", start + 5000));
            assert!(is_valid("nbf", start - 5000) && !is_valid("nbf", start - 5001));
            assert!(is_valid("iat", start - 300_000) && !is_valid("iat", start - 300_001));
        }
    }
}
