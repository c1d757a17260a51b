//! Redis is not what the URL says, or refuses the gateway. The log says what to change, once, and holds no password.

use super::rig::*;
use crate::common::*;

async fn is_told(url: &str, advice: &str) -> Gateway {
    let gateway = listening(url, &[]).await;
    eventually(advice, async || gateway.stderr().contains(advice)).await;
    assert_eq!(gateway.anonymous().get("/readyz").await.status, 503);
    assert!(!gateway.stderr().contains(PASSWORD), "{}", gateway.stderr());
    gateway
}

fn url(scheme_and_credentials: &str, port: u16) -> String {
    format!("{scheme_and_credentials}127.0.0.1:{port}")
}

fn sentinel_url(credentials: &str, sentinel: &SentinelNode, parameters: &str) -> String {
    format!("redis-sentinel://{credentials}127.0.0.1:{}/0?sentinelServiceName={SERVICE}{parameters}", sentinel.port())
}

/// Redis 6 lacks sharded pub/sub. The error for a missing command quotes its arguments, which for AUTH is the password.
#[tokio::test]
async fn a_missing_command_names_the_version_needed() {
    for command in ["SSUBSCRIBE", "SPUBLISH", "EVALSHA", "AUTH"] {
        let redis = Node::start(&format!("--rename-command {command} hidden")).await;
        is_told(&url(&format!("redis://:{PASSWORD}@"), redis.port()), "Redis 7 or later").await;
    }
}

#[tokio::test]
async fn a_missing_permission_points_to_the_acl_line() {
    for rule in ["-evalsha", "-hset", "resetchannels", "resetkeys"] {
        let redis = Node::start("").await;
        redis.add_the_manuals_user().await;
        redis.run(&["ACL", "SETUSER", "presenced", rule]).await;
        is_told(&url(&format!("redis://presenced:{PASSWORD}@"), redis.port()), "the ACL line").await;
    }
}

#[tokio::test]
async fn a_missing_or_wrong_password_is_named() {
    let guarded = Node::start("--requirepass another").await;
    let with_password = format!("redis://:{PASSWORD}@");
    is_told(&guarded.url(), "Put the password in PRESENCE_REDIS_URL").await;
    is_told(&url(&with_password, guarded.port()), "Check the user and password").await;
}

#[tokio::test]
async fn a_full_redis_a_replica_and_a_missing_database_are_named() {
    let full = Node::start("--maxmemory 1 --maxmemory-policy noeviction").await;
    let replica = Node::start(&format!("--replicaof 127.0.0.1 {}", full.port())).await;
    is_told(&full.url(), "raise its `maxmemory`").await;
    is_told(&replica.url(), "point PRESENCE_REDIS_URL at the primary").await;
    is_told(&format!("{}/99", full.url()), "a lower database number").await;
}

#[tokio::test]
async fn a_cluster_behind_a_plain_url_is_named() {
    let cluster = Cluster::start().await;
    let slot: u16 = cluster.nodes[0].call(&["CLUSTER", "KEYSLOT", "{0}"]).await;
    // A node that owns the only partition's slot would serve it.
    let other = &cluster.nodes[usize::from(slot < 5461)];
    is_told(&other.url(), "redis-cluster://").await;
    is_told(&format!("{}/1", other.url()), "redis-cluster://").await;
}

#[tokio::test]
async fn a_server_of_another_kind_than_the_url_says_is_named() {
    let redis = Node::start("").await;
    let sentinel = SentinelNode::start(redis.port(), "").await;
    is_told(&url("redis-cluster://", redis.port()), "This is not a cluster").await;
    is_told(&(url("redis-sentinel://", redis.port()) + "?sentinelServiceName=main"), "This is not a Sentinel").await;
    is_told(&url("redis://", sentinel.port()), "redis-sentinel://").await;
}

#[tokio::test]
async fn a_wrong_sentinel_service_is_named() {
    let redis = Node::start("").await;
    let sentinel = SentinelNode::start(redis.port(), "").await;
    is_told(&sentinel_url("", &sentinel, "").replace(SERVICE, "typo"), "Set `sentinelServiceName`").await;
}

#[tokio::test]
async fn sentinel_may_have_the_primarys_password_its_own_or_none() {
    let redis = Node::start("").await;
    redis.add_the_manuals_user().await;
    let credentials = format!("presenced:{PASSWORD}@");
    let connects = async |arguments: &str, parameters| {
        let sentinel = SentinelNode::start(redis.port(), arguments).await;
        gateway(&sentinel_url(&credentials, &sentinel, parameters)).await;
    };
    let same_password = format!("--requirepass {PASSWORD}");
    let same_user =
        format!("--user default off --user presenced on >{PASSWORD} +ping +sentinel|get-master-addr-by-name");
    tokio::join!(
        connects("", ""),
        connects(&same_password, ""),
        connects(&same_user, ""),
        connects("--requirepass its/own", "&sentinelPassword=its%2Fown"),
    );

    let sentinel = SentinelNode::start(redis.port(), "--requirepass its/own").await;
    is_told(&sentinel_url(&credentials, &sentinel, ""), "`sentinelPassword`").await;
}

#[tokio::test]
async fn a_password_with_reserved_characters_must_be_percent_encoded() {
    let password = "hush/#@?%hush";
    let redis = Node::start(&format!("--requirepass {password}")).await;
    for bare in [password, "hush/hush", "1/hush", "hush#hush", "1?hush", "hush%ffhush"] {
        let url = url(&format!("redis://default:{bare}@"), redis.port());
        let message = fails(presenced(&["serve"], &[("PRESENCE_REDIS_URL", &url)])).await;
        assert!(message.contains("percent-encode") && !message.contains("hush"), "{message}");
    }
    gateway(&url(&format!("redis://default:{}@", encode(password)), redis.port())).await;
}

#[tokio::test]
async fn an_unknown_parameter_stops_the_start_and_is_named() {
    let redis = Node::start("").await;
    let url = format!("{}?ssl=true", redis.url());
    let message = fails(presenced(&["serve"], &[("PRESENCE_REDIS_URL", &url)])).await;
    assert!(message.contains("PRESENCE_REDIS_URL") && message.contains("`ssl`"), "{message}");
}

#[tokio::test]
async fn a_lasting_fault_is_logged_once_for_each_cause() {
    let mut redis = Node::stopped("--requirepass another");
    let gateway = listening(&redis.url(), &[]).await;
    let times_logged = |cause| {
        let is_it = |line: &&Value| line["server"].is_string() && line["cause"].to_string().contains(cause);
        gateway.logs().iter().filter(is_it).count()
    };
    let more_attempts = async || {
        let before = gateway.metric("presence_redis_errors_total").await;
        eventually("more attempts", async || gateway.metric("presence_redis_errors_total").await >= before + 4.0).await;
    };
    more_attempts().await;
    redis.restart().await;
    more_attempts().await;
    eventually("the second cause", async || times_logged("NOAUTH") > 0).await;
    assert_eq!(["ConnectionRefused", "NOAUTH"].map(times_logged), [1, 1]);
}
