//! TLS as people set it up, with a password and the ACL user that the manual gives.

use super::rig::*;
use crate::common::*;

struct Guarded {
    redis: Node,
    authority: Authority,
    port: Port,
}

impl Guarded {
    async fn start() -> Self {
        let (authority, port) = (Authority::new(), Port::reserve());
        let redis = Node::start(&authority.sign("IP:127.0.0.1").redis_arguments(port.number)).await;
        redis.add_the_manuals_user().await;
        Self { redis, authority, port }
    }

    async fn gateway(&self, password: &str, authority: &Authority) -> Gateway {
        let url = format!("rediss://presenced:{password}@127.0.0.1:{}/3", self.port.number);
        listening(&url, &[("PRESENCE_REDIS_CA_FILE", &authority.ca_file())]).await
    }
}

#[tokio::test]
async fn everything_works_over_tls_with_the_manuals_acl() {
    let guarded = Guarded::start().await;
    let start = async || guarded.gateway(PASSWORD, &guarded.authority).await;
    let gateways = [start().await, start().await];
    tokio::join!(gateways[0].ready(), gateways[1].ready());
    let audience = Audience::gather(&gateways, "doc").await;

    guarded.redis.run(&["CLIENT", "KILL", "USER", "presenced"]).await;
    guarded.redis.run(&["SCRIPT", "FLUSH"]).await;
    audience.recovers(&Stopwatch::start("its connections were closed")).await;

    let admin = gateways[0].admin();
    admin.put("/v1/rooms/ticket/viewers/bot", json!({})).await.no_content();
    admin.post("/v1/rooms/doc/events", json!({"name": "saved", "data": 1})).await.no_content();
    admin.post("/v1/viewers/query", json!({"rooms": ["doc", "ticket"]})).await.ok();
    for path in ["/v1/users/ben/rooms", "/v1/admin/rooms", "/v1/admin/rooms/doc", "/v1/admin/gateways"] {
        admin.get(path).await.ok();
    }
    admin.delete("/v1/rooms/ticket/viewers/bot").await.no_content();
    admin.delete("/v1/admin/users/ben/connections").await.no_content();
    assert_eq!(audience.ben.closed().await, 4403);

    let eve = gateways[1].join("doc", "eve").await;
    eve.sees(&audience.asha.id(), json!({})).await;
    let Audience { asha, .. } = { audience };
    gateways[0].kill();
    assert_eq!(eve.sees_leave(&asha.id()).await, "expired");

    assert_eq!(guarded.redis.call::<Vec<Vec<String>>>(&["ACL", "LOG"]).await, [] as [Vec<String>; 0]);
}

#[tokio::test]
async fn a_wrong_password_or_authority_is_named_in_the_log_and_no_password_is() {
    let guarded = Guarded::start().await;
    let stranger = Authority::new();
    for (password, authority, cause) in
        [("not-it", &guarded.authority, "WRONGPASS"), (PASSWORD, &stranger, "InvalidCertificate")]
    {
        let gateway = guarded.gateway(password, authority).await;
        eventually(cause, async || gateway.stderr().contains(cause)).await;
        assert_eq!(gateway.anonymous().get("/readyz").await.status, 503);
        assert!(!gateway.stderr().contains(password));
    }
}

const CA_FILE: &str = "PRESENCE_REDIS_CA_FILE";
const CERT_FILE: &str = "PRESENCE_REDIS_CERT_FILE";
const KEY_FILE: &str = "PRESENCE_REDIS_KEY_FILE";

/// A Redis that serves TLS with `certificate`, and the port on which it does.
async fn serving(certificate: &Certificate, arguments: &str) -> (Node, Port) {
    let port = Port::reserve();
    (Node::start(&format!("{} {arguments}", certificate.redis_arguments(port.number))).await, port)
}

async fn works(url: &str, settings: Settings<'_>) {
    let gateway = listening(url, settings).await;
    gateway.ready().await;
    gateway.join("doc", "asha").await;
}

async fn is_refused(url: &str, settings: Settings<'_>, advice: &str) {
    let gateway = listening(url, settings).await;
    eventually(advice, async || gateway.stderr().contains(advice)).await;
    assert_eq!(gateway.anonymous().get("/readyz").await.status, 503);
}

#[tokio::test]
async fn a_cluster_may_announce_addresses_that_its_certificate_does_not_name() {
    let authority = Authority::new();
    let connects = async |certified, host| {
        let port = Port::reserve();
        let arguments = authority.sign(certified).redis_arguments(port.number);
        let _cluster =
            Cluster::of_one(&format!("{arguments} --tls-cluster yes --tls-ca-cert-file {}", authority.ca_file())).await;
        works(&format!("rediss-cluster://{host}:{}", port.number), &[(CA_FILE, &authority.ca_file())]).await;
    };
    tokio::join!(connects("DNS:localhost", "localhost"), connects("IP:127.0.0.1", "127.0.0.1"));
}

#[tokio::test]
async fn sentinels_primary_must_show_its_address_or_the_name_in_the_url() {
    let authority = Authority::new();
    let (ca_file, own) = (authority.ca_file(), authority.sign("DNS:localhost"));
    let primary_shows = async |certificate: &Certificate, is_accepted| {
        let ((_primary, primary_port), port) = (serving(certificate, "").await, Port::reserve());
        let arguments =
            format!("{} --tls-replication yes --tls-ca-cert-file {ca_file}", own.redis_arguments(port.number));
        let _sentinel = SentinelNode::start(primary_port.number, &arguments).await;
        let url = format!("rediss-sentinel://localhost:{}?sentinelServiceName={SERVICE}", port.number);
        if is_accepted {
            works(&url, &[(CA_FILE, &ca_file)]).await;
        } else {
            is_refused(&url, &[(CA_FILE, &ca_file)], "subjectAltName").await;
        }
    };
    let (address, stranger) = (authority.sign("IP:127.0.0.1"), authority.sign("DNS:other.test"));
    tokio::join!(primary_shows(&own, true), primary_shows(&address, true), primary_shows(&stranger, false));
}

#[tokio::test]
async fn a_client_certificate_is_shown_to_a_redis_that_asks_for_one() {
    let authority = Authority::new();
    let (ca_file, client) = (authority.ca_file(), authority.sign("DNS:gateway.test"));
    let arguments = format!("--tls-auth-clients yes --tls-ca-cert-file {ca_file}");
    let (_redis, port) = serving(&authority.sign("IP:127.0.0.1"), &arguments).await;
    let url = format!("rediss://127.0.0.1:{}", port.number);
    works(&url, &[(CA_FILE, &ca_file), (CERT_FILE, &client.file), (KEY_FILE, &client.key_file)]).await;
    is_refused(&url, &[(CA_FILE, &ca_file)], CERT_FILE).await;
}

#[tokio::test]
async fn unusable_certificate_settings_stop_the_start() {
    let authority = Authority::new();
    let (ca_file, client, other) = (authority.ca_file(), authority.sign("DNS:a.test"), authority.sign("DNS:b.test"));
    let (tls, plain) = ("rediss://127.0.0.1:0", "redis://127.0.0.1:0");
    for (url, cert, key, named) in [
        (tls, &*client.file, "", KEY_FILE),
        (tls, "", &*client.key_file, CERT_FILE),
        (tls, &client.file, &other.key_file, KEY_FILE),
        (tls, &client.file, &client.file, KEY_FILE),
        (tls, &client.key_file, &client.key_file, CERT_FILE),
        (plain, &client.file, &client.key_file, "rediss"),
        ("", &client.file, &client.key_file, "PRESENCE_REDIS_URL"),
    ] {
        let settings = [("PRESENCE_REDIS_URL", url), (CA_FILE, &ca_file), (CERT_FILE, cert), (KEY_FILE, key)];
        let message = fails(presenced(&["serve"], &settings)).await;
        assert!(message.contains(named), "{message}");
    }
}

#[tokio::test]
async fn a_self_signed_certificate_can_be_the_ca_file() {
    let authority = Authority::new();
    let connects = async |name, arguments| {
        let certificate = authority.request(name, arguments);
        let (_redis, port) = serving(&certificate, "").await;
        works(&format!("rediss://localhost:{}", port.number), &[(CA_FILE, &certificate.file)]).await;
    };
    tokio::join!(
        connects("no-host", ""),
        connects("marked-as-ca", "-addext subjectAltName=DNS:localhost"),
        connects("end-entity", "-addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE"),
    );
}

#[tokio::test]
async fn a_self_signed_certificate_must_be_the_trusted_one_and_valid_for_the_host() {
    let authority = Authority::new();
    let untrusted = authority.request("untrusted", "-addext subjectAltName=DNS:localhost");
    let misnamed = authority.request("misnamed", "-addext subjectAltName=DNS:other.test");
    let expired = authority.expiring("DNS:localhost");
    sleep(ms(1100)).await;
    for (shown, trusted, advice) in
        [(&untrusted, &misnamed, CA_FILE), (&misnamed, &misnamed, "subjectAltName"), (&expired, &expired, "Renew")]
    {
        let (_redis, port) = serving(shown, "").await;
        is_refused(&format!("rediss://localhost:{}", port.number), &[(CA_FILE, &trusted.file)], advice).await;
    }
}

/// Where loopback has no IPv6 address, the IPv4 one can still be written as IPv6.
#[tokio::test]
async fn the_host_can_be_an_ipv6_address() {
    let authority = Authority::new();
    let address = if std::net::TcpListener::bind("[::1]:0").is_ok() { "::1" } else { "::ffff:127.0.0.1" };
    let (_redis, port) = serving(&authority.sign(&format!("IP:{address}")), "--bind 127.0.0.1 -::1").await;
    works(&format!("rediss://[{address}]:{}", port.number), &[(CA_FILE, &authority.ca_file())]).await;
}

#[tokio::test]
async fn a_url_and_a_port_that_disagree_about_tls_are_told_so() {
    let authority = Authority::new();
    let (redis, port) = serving(&authority.sign("IP:127.0.0.1"), "").await;
    let (plain, tls) = (redis.port(), port.number);
    is_refused(&format!("redis://127.0.0.1:{tls}"), &[], "write `rediss` for `redis`").await;
    is_refused(&format!("redis-cluster://:{PASSWORD}@127.0.0.1:{tls}"), &[], "write `rediss` for `redis`").await;
    is_refused(
        &format!("rediss://127.0.0.1:{plain}"),
        &[(CA_FILE, &authority.ca_file())],
        "write `redis` for `rediss`",
    )
    .await;
}
