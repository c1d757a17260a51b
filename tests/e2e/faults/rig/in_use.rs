//! A Redis on which a gateway is ready at once, however long its lease.

use super::Node;
use crate::common::*;

/// So long that renewals are rare, and nothing that a test does in a few seconds passes for a dead gateway.
pub const LONG_LEASE: (&str, &str) = ("PRESENCE_LEASE", "60s");

const RECOVERY_KEY: &str = "presence:{0}:unsettled";

/// The first gateway on an empty Redis gives others 0.3 leases to return. This Redis has had its first gateway, whose
/// lease still runs, and that wait is over.
pub async fn redis_in_use() -> Node {
    let redis = Node::start("").await;
    let first = Gateway::listening(presenced(&["serve"], &[("PRESENCE_REDIS_URL", &redis.url()), LONG_LEASE])).await;
    eventually("the first gateway's lease", async || redis.call(&["EXISTS", RECOVERY_KEY]).await).await;
    first.kill();
    redis.run(&["DEL", RECOVERY_KEY]).await;
    redis
}

/// A ready gateway on this Redis. Unlike [`super::gateway`], it has the default durations.
pub async fn gateway_with(url: &str, settings: Settings<'_>) -> Gateway {
    Gateway::start(&[&[("PRESENCE_REDIS_URL", url)], settings].concat()).await
}
