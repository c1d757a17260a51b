//! TLS with a private authority, a password, and the ACL user that the manual gives.

use super::rig::*;
use crate::support::*;

struct Guarded {
    redis: Node,
    authority: Authority,
    port: Port,
}

impl Guarded {
    async fn start() -> Self {
        let (authority, port) = (Authority::new(), Port::reserve());
        let redis = Node::start(&authority.redis_arguments(port.number)).await;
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
