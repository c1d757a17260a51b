//! No unsigned text is a token, and no signed claims make an identity that could not be stored or shown.
#![no_main]

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use jsonwebtoken::{Algorithm, EncodingKey};
use presenced::{auth::Verifier, protocol::Profile};
use std::sync::LazyLock;

const SECRET: &str = "a-secret-for-fuzzing-0123456789abcdef";
/// In milliseconds since 1970.
const NOW: u64 = 1_800_000_000_000;

static VERIFIER: LazyLock<Verifier> = LazyLock::new(|| {
    let mut verifier = Verifier::new(None, None);
    verifier.trust_secret(SECRET).unwrap();
    verifier
});

// The first line is the header and the rest are the claims. They are signed here, or the fuzzer would never get past
// the signature.
libfuzzer_sys::fuzz_target!(|text: &str| {
    let (header, claims) = text.split_once('\n').unwrap_or((r#"{"alg":"HS256"}"#, text));
    let unsigned = format!("{}.{}", BASE64.encode(header), BASE64.encode(claims));
    assert!(VERIFIER.verify(text, NOW).is_err() && VERIFIER.verify(&format!("{unsigned}."), NOW).is_err());

    let key = EncodingKey::from_secret(SECRET.as_bytes()).unwrap();
    let signature = jsonwebtoken::crypto::sign(unsigned.as_bytes(), &key, Algorithm::HS256).unwrap();
    let Ok(identity) = VERIFIER.verify(&format!("{unsigned}.{signature}"), NOW) else { return };

    let user = identity.user.as_str();
    assert!((1..=256).contains(&user.len()) && !user.contains(char::is_control) && !identity.user.is_guest());
    identity.grants.role_in(&"doc:42".parse().unwrap());
    let stored = serde_json::to_string(&identity.profile).unwrap();
    assert_eq!(serde_json::from_str::<Profile>(&stored).unwrap(), identity.profile);
    presenced_fuzz::is_readable(&stored);
});
