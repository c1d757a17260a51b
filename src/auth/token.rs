//! The JWTs that a product's backend signs.

use super::Grants;
use crate::protocol::{Profile, UserId};
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation, errors::ErrorKind};
use serde::Deserialize;
use serde_json::value::RawValue;
use std::time::Duration;

/// How far the signer's clock may be from ours. The library counts whole seconds, which adds up to one more.
pub const LEEWAY: Duration = Duration::from_secs(4);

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

#[derive(Deserialize)]
struct Claims {
    sub: UserId,
    exp: f64,
    iat: Option<f64>,
    rooms: Grants,
    name: Option<Box<RawValue>>,
    avatar: Option<Box<RawValue>>,
    color: Option<Box<RawValue>>,
    info: Option<Box<RawValue>>,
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
        if text.contains("PRIVATE KEY") {
            return Err("holds a private key; give only the public one".into());
        }
        if !text.contains("-----BEGIN") {
            return Err("holds no PEM block".into());
        }
        for (number, block) in text.split("-----BEGIN").enumerate().skip(1) {
            let pem = format!("-----BEGIN{block}").into_bytes();
            let (key, algorithm) = (DecodingKey::from_rsa_pem(&pem).map(|key| (key, Algorithm::RS256)))
                .or_else(|_| DecodingKey::from_ec_pem(&pem).map(|key| (key, Algorithm::ES256)))
                .or_else(|_| DecodingKey::from_ed_pem(&pem).map(|key| (key, Algorithm::EdDSA)))
                .map_err(|_| format!("PEM block {number} is no RSA, P-256 or Ed25519 public key"))?;
            self.trust(key, algorithm);
        }
        Ok(())
    }

    fn trust(&mut self, key: DecodingKey, algorithm: Algorithm) {
        let mut validation = Validation::new(algorithm);
        validation.leeway = LEEWAY.as_secs();
        validation.validate_nbf = true;
        validation.validate_aud = self.audience.is_some();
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

    pub fn verify(&self, token: &str) -> Result<Identity, TokenError> {
        let claims = self.claims(token.trim())?;
        if claims.sub.is_guest() {
            return Err(TokenError::Invalid("`sub` may not start with `guest:`".into()));
        }
        let text = |raw: Option<Box<RawValue>>| serde_json::from_str(raw?.get()).ok();
        let millis = |seconds: f64| (seconds * 1000.0) as u64;
        Ok(Identity {
            user: claims.sub,
            profile: Profile::lenient([claims.name, claims.avatar, claims.color].map(text), claims.info),
            grants: claims.rooms,
            issued_at: claims.iat.map(millis),
            expires_at: Some(millis(claims.exp)),
        })
    }

    fn claims(&self, token: &str) -> Result<Claims, TokenError> {
        for (key, validation) in &self.keys {
            let error = match jsonwebtoken::decode(token, key, validation) {
                Ok(data) => return Ok(data.claims),
                Err(error) => error.into_kind(),
            };
            let fault = match error {
                ErrorKind::InvalidSignature | ErrorKind::InvalidAlgorithm => continue,
                ErrorKind::ExpiredSignature => return Err(TokenError::Expired),
                ErrorKind::ImmatureSignature => "its `nbf` is in the future".into(),
                ErrorKind::InvalidAudience => "its `aud` is not this service's".into(),
                ErrorKind::InvalidIssuer => "its `iss` is not the trusted one".into(),
                ErrorKind::MissingRequiredClaim(claim) => format!("it lacks `{claim}`"),
                ErrorKind::InvalidClaimFormat(claim) => format!("its `{claim}` is malformed"),
                ErrorKind::Json(error) => error.to_string(),
                _ => "it is not a JWT".into(),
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
