//! Reads PEM public keys. jsonwebtoken looks inside a key only when a token arrives, so each is checked here.

use jsonwebtoken::{Algorithm, DecodingKey};
use p256::pkcs8::DecodePublicKey;
use rsa::{pkcs1::DecodeRsaPublicKey, traits::PublicKeyParts};

const BEGIN: &str = "-----BEGIN";
/// RFC 7518's minimum for RS256.
const MIN_RSA_BITS: u32 = 2048;

/// Every key in `text`, with the one algorithm that it verifies.
pub fn parse(text: &str) -> Result<Vec<(DecodingKey, Algorithm)>, String> {
    if text.contains("PRIVATE KEY") {
        return Err("holds a private key; give only the public one".into());
    }
    let (before, blocks) = text.split_once(BEGIN).ok_or("holds no PEM block")?;
    if !is_separator(before) {
        return Err("holds text that is no key before PEM block 1".into());
    }
    let numbered = blocks.split(BEGIN).zip(1..);
    numbered.map(|(rest, number)| parse_block(rest).map_err(|fault| format!("PEM block {number} {fault}"))).collect()
}

/// `rest` runs from just after one block's `-----BEGIN` to the next block.
fn parse_block(rest: &str) -> Result<(DecodingKey, Algorithm), &'static str> {
    let end_line = rest.split_once("-----END").and_then(|(_, end_line)| end_line.split_once("-----"));
    let (_label, after) = end_line.ok_or("has no END line")?;
    if !is_separator(after) {
        return Err("is followed by text that is no key");
    }
    let block = format!("{BEGIN}{rest}").into_bytes();
    if let Ok(key) = DecodingKey::from_rsa_pem(&block) {
        check_rsa(&key).map(|()| (key, Algorithm::RS256))
    } else if let Ok(key) = DecodingKey::from_ec_pem(&block) {
        check_p256(&key, &block).map(|()| (key, Algorithm::ES256))
    } else if let Ok(key) = DecodingKey::from_ed_pem(&block) {
        check_ed25519(&key).map(|()| (key, Algorithm::EdDSA))
    } else {
        Err("is no RSA, P-256 or Ed25519 public key")
    }
}

/// Blank space, commas, quotes and `#` comments may surround blocks. Anything else may be a damaged key.
fn is_separator(text: &str) -> bool {
    let is_filler = |character: char| character.is_whitespace() || matches!(character, ',' | '"' | '\'');
    text.lines().map(|line| line.trim_start_matches(is_filler)).all(|line| line.is_empty() || line.starts_with('#'))
}

fn bytes_of(key: &DecodingKey) -> &[u8] {
    key.try_get_as_bytes().unwrap_or_default()
}

fn check_rsa(key: &DecodingKey) -> Result<(), &'static str> {
    let key = rsa::PublicKey::from_pkcs1_der(bytes_of(key)).map_err(|_| "is an RSA key that is damaged or too long")?;
    if key.n().bit_width() < MIN_RSA_BITS { Err("is an RSA key of fewer than 2048 bits") } else { Ok(()) }
}

fn check_p256(key: &DecodingKey, block: &[u8]) -> Result<(), &'static str> {
    let usable = match pem::parse(block) {
        // A compressed point of another curve can pass for one of P-256, so the curve's name is checked too.
        Ok(pem) if pem.tag() == "PUBLIC KEY" => p256::PublicKey::from_public_key_der(pem.contents()).is_ok(),
        _ => p256::PublicKey::from_sec1_bytes(bytes_of(key)).is_ok(),
    };
    if usable { Ok(()) } else { Err("is an elliptic-curve key that is not on P-256, which ES256 needs") }
}

fn check_ed25519(key: &DecodingKey) -> Result<(), &'static str> {
    let usable = ed25519_dalek::VerifyingKey::try_from(bytes_of(key)).is_ok_and(|key| !key.is_weak());
    if usable { Ok(()) } else { Err("is no usable Ed25519 key") }
}
