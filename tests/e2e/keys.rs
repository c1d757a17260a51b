//! Public keys, and rotating keys of every kind.

use std::fs;
use std::process::Command;

use jsonwebtoken::{Algorithm, EncodingKey, Header};

use crate::common::*;

struct KeyPair {
    algorithm: Algorithm,
    private: EncodingKey,
    public: String,
}

/// A private and a public key, for these options of `openssl genpkey`.
async fn generate_pem(options: &str) -> (Vec<u8>, String) {
    let file = tempfile::NamedTempFile::new().unwrap();
    let openssl = |arguments: &str| {
        let mut command = Command::new("openssl");
        command.args(arguments.split(' ')).arg(file.path());
        succeeds(command)
    };
    openssl(&format!("genpkey {options} -out")).await;
    (fs::read(&file).unwrap(), openssl("pkey -pubout -in").await)
}

impl KeyPair {
    async fn generate(algorithm: Algorithm) -> Self {
        let (options, read): (_, fn(&[u8]) -> _) = match algorithm {
            Algorithm::RS256 => ("-algorithm RSA -pkeyopt rsa_keygen_bits:2048", EncodingKey::from_rsa_pem),
            Algorithm::ES256 => ("-algorithm EC -pkeyopt ec_paramgen_curve:P-256", EncodingKey::from_ec_pem),
            _ => ("-algorithm Ed25519", EncodingKey::from_ed_pem),
        };
        let (private, public) = generate_pem(options).await;
        Self { algorithm, private: read(&private).unwrap(), public }
    }

    fn join(&self) -> Value {
        json!({"token": jsonwebtoken::encode(&Header::new(self.algorithm), &claims("asha", json!({})), &self.private).unwrap()})
    }
}

async fn trusting(public_keys: &str) -> Gateway {
    Gateway::start(&[("PRESENCE_JWT_SECRET", ""), ("PRESENCE_JWT_PUBLIC_KEY", public_keys)]).await
}

#[tokio::test]
async fn the_key_decides_the_algorithm() {
    let mut pairs = Vec::new();
    for algorithm in [Algorithm::RS256, Algorithm::ES256, Algorithm::EdDSA] {
        pairs.push((KeyPair::generate(algorithm).await, KeyPair::generate(algorithm).await));
    }
    for (trusted, stranger) in &pairs {
        let gateway = trusting(&trusted.public).await;
        assert_eq!(gateway.join_with("doc", trusted.join()).await.me()["userId"], "asha");
        assert_eq!(gateway.turns_away("doc", stranger.join()).await, 4401);
        // Anyone knows the public key, so it must not serve as an HS256 secret.
        let confused = sign(&claims("asha", json!({})), &trusted.public);
        assert_eq!(gateway.turns_away("doc", json!({"token": confused})).await, 4401);
    }

    let all: Vec<_> = pairs.iter().flat_map(|(one, other)| [one, other]).collect();
    let gateway = trusting(&all.iter().map(|pair| pair.public.as_str()).collect::<String>()).await;
    for pair in &all {
        gateway.join_with("doc", pair.join()).await;
    }

    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, all[0].public.replace('\n', "\r\n")).unwrap();
    let beside_a_secret = Gateway::start(&[("PRESENCE_JWT_PUBLIC_KEY_FILE", file.path().to_str().unwrap())]).await;
    beside_a_secret.join_with("doc", all[0].join()).await;
    beside_a_secret.join("doc", "ben").await;

    let key = EncodingKey::from_secret(JWT_SECRET.as_bytes()).unwrap();
    let hs512 = jsonwebtoken::encode(&Header::new(Algorithm::HS512), &claims("asha", json!({})), &key).unwrap();
    assert_eq!(Gateway::start(&[]).await.turns_away("doc", json!({"token": hs512})).await, 4401);
}

#[tokio::test]
async fn old_and_new_keys_work_side_by_side() {
    let key = |name: &str| format!("{name:-<32}");
    let both = |kind: &str| format!("{},{}", key(&format!("old-{kind}")), key(&format!("new-{kind}")));
    let gateway = Gateway::start(&[
        ("PRESENCE_JWT_SECRET", &both("jwt")),
        ("PRESENCE_API_KEY", &both("api")),
        ("PRESENCE_ADMIN_KEY", &both("admin")),
    ])
    .await;
    let rest = |key: String| Rest::new(gateway.address, Some(&key));
    let join = |secret: String| json!({"token": sign(&claims("asha", json!({})), &secret)});
    for age in ["old", "new"] {
        gateway.join_with("doc", join(key(&format!("{age}-jwt")))).await;
        rest(key(&format!("{age}-api"))).viewers("doc").await;
        rest(key(&format!("{age}-admin"))).get("/v1/admin/rooms").await.ok();
    }
    assert_eq!(gateway.turns_away("doc", join(both("jwt"))).await, 4401);
    rest(both("api")).get("/v1/rooms/doc/viewers").await.problem(401);
}

#[tokio::test]
async fn a_key_that_cannot_be_used_stops_the_start() {
    let good = KeyPair::generate(Algorithm::ES256).await;
    let is_refused = async |keys: String, place: &str| {
        let message = fails(presenced(&["serve"], &[("PRESENCE_JWT_PUBLIC_KEY", &keys)])).await;
        assert!(message.contains("PRESENCE_JWT_PUBLIC_KEY") && message.contains(place), "{keys}: {message}");
    };
    let pem = &good.public;
    for options in [
        "-algorithm EC -pkeyopt ec_paramgen_curve:P-384",
        "-algorithm EC -pkeyopt ec_paramgen_curve:secp256k1",
        "-algorithm RSA -pkeyopt rsa_keygen_bits:1024",
        "-algorithm Ed448",
        "-algorithm X25519",
    ] {
        let (_, bad) = generate_pem(options).await;
        is_refused(format!("{bad}{pem}"), "block 1").await;
        is_refused(format!("{pem}{bad}"), "block 2").await;
    }
    let headless = pem.split_once('\n').unwrap().1;
    is_refused(format!("{headless}{pem}"), "before PEM block 1").await;
    is_refused(format!("{pem}{headless}{pem}"), "block 1").await;
    is_refused(format!("{pem}{pem}rubbish"), "block 2").await;
    is_refused(format!("{pem}{}", &pem[..pem.len() / 2]), "block 2").await;

    let other = KeyPair::generate(Algorithm::ES256).await.public;
    for keys in [
        format!("{},{pem}", other.trim()),
        format!("# old\n{other}\n# new\n{pem}"),
        format!("\"{other}{pem}\"").replace('\n', "\\n"),
    ] {
        trusting(&keys).await.join_with("doc", good.join()).await;
    }
}
