//! The command line, its settings, and what a gateway serves besides rooms.

use std::fs;
use std::net::TcpListener;

use reqwest::Method;

use crate::common::*;

const SECRETS: [&str; 4] = ["PRESENCE_JWT_SECRET", "PRESENCE_API_KEY", "PRESENCE_ADMIN_KEY", "PRESENCE_REDIS_URL"];

/// A Redis URL at which nothing ever answers.
fn mute_redis() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("redis://{}", listener.local_addr().unwrap());
    (listener, url)
}

#[tokio::test]
async fn bad_settings_stop_the_start_and_are_named() {
    let (taken, redis_url) = mute_redis();
    let taken = taken.local_addr().unwrap().to_string();
    let short = "hush-0123456789abcdefghijklmnop";
    let rotated = format!("{API_KEY},{short}");
    let cases: &[Settings] = &[
        &[("PRESENCE_JWT_SECRET", "")],
        &[("PRESENCE_API_KEY", "")],
        &[("PRESENCE_JWT_SECRET", short)],
        &[("PRESENCE_API_KEY", short)],
        &[("PRESENCE_API_KEY", &rotated)],
        &[("PRESENCE_ADMIN_KEY", short)],
        &[("PRESENCE_JWT_PUBLIC_KEY", "not a key")],
        &[("PRESENCE_API_KEY", API_KEY), ("PRESENCE_API_KEY_FILE", "Cargo.toml")],
        &[("PRESENCE_REDIS_URL_FILE", "no-such-file")],
        &[("PRESENCE_REDIS_URL", "postgres://user:hush@127.0.0.1:0")],
        &[("PRESENCE_REDIS_URL", "hush")],
        &[("PRESENCE_HEARTBEAT", "7s"), ("PRESENCE_TIMEOUT", "12s")],
        &[("PRESENCE_LEASE", "30s"), ("PRESENCE_TOMBSTONE", "20s")],
        &[("PRESENCE_CROWD_ABOVE", "300"), ("PRESENCE_HUGE_ABOVE", "200")],
        &[("PRESENCE_TICK", "150ms"), ("PRESENCE_CROWD_TICK", "100ms")],
        &[("PRESENCE_API_KEY", API_KEY), ("PRESENCE_ADMIN_KEY", API_KEY)],
        &[("PRESENCE_REDIS_URL_FILE", "/dev/null")],
        &[("PRESENCE_LEASE", "900ms")],
        &[("PRESENCE_HEARTBEAT", "0s")],
        &[("PRESENCE_GRACE", "8")],
        &[("PRESENCE_MAX_SOCKETS", "-1")],
        &[("PRESENCE_PUBLIC_ROOMS", "docs:*")],
        &[("PRESENCE_PUBLIC_ROOMS", "docs:*=owner")],
        &[("PRESENCE_PUBLIC_ROOMS", "*:docs=viewer")],
        &[("PRESENCE_PUBLIC_ROOMS", "a=viewer;b=editor")],
        &[("PRESENCE_PUBLIC_ROOMS", "a=viewer,a=presenter")],
        &[("PRESENCE_GUEST_ORIGINS", "a.example")],
        &[("PRESENCE_GUEST_ORIGINS", "https://a.example?x")],
        &[("PRESENCE_AUDIT_LOG", "maybe")],
        &[("PRESENCE_LISTEN", "nowhere")],
        &[("PRESENCE_LISTEN", &taken)],
        &[("PRESENCE_METRICS_LISTEN", &taken)],
    ];
    for settings in cases {
        let message = fails(presenced(&["serve"], settings)).await;
        for (name, _) in *settings {
            assert!(message.contains(name) || message.contains(&flag(name)), "{settings:?}: {message}");
        }
        assert!(!message.contains("hush"), "{message}");
    }
    // Gateways that each made up a secret would refuse each other's tokens.
    let message =
        fails(presenced(&["serve", "--demo"], &[("PRESENCE_REDIS_URL", &redis_url), ("PRESENCE_JWT_SECRET", "")]))
            .await;
    assert!(message.contains("PRESENCE_JWT_SECRET"), "{message}");
}

#[tokio::test]
async fn a_flag_beats_its_variable_and_an_empty_variable_is_unset() {
    let settings =
        [("PRESENCE_TICK", "70ms"), ("PRESENCE_HEARTBEAT", ""), ("PRESENCE_DEMO", ""), ("PRESENCE_REDIS_URL", "")];
    let gateway = Gateway::listening(presenced(&["serve", "--tick", "80ms"], &settings)).await;
    let snapshot = gateway.join("doc", "asha").await.first("snapshot").await;
    assert_eq!([&snapshot["tick"], &snapshot["heartbeat"]], [80, 4000]);
    assert_eq!(gateway.turns_away("demo:1", json!({})).await, 4401);
}

#[tokio::test]
async fn a_line_end_from_an_environment_file_is_no_part_of_a_value() {
    let settings = [
        ("PRESENCE_JWT_AUDIENCE", "shop\r"),
        ("PRESENCE_LOG", "info\r"),
        ("PRESENCE_DEMO", "true\r"),
        ("PRESENCE_AUDIT_LOG", "false\r"),
    ];
    let gateway = Gateway::start(&settings).await;
    gateway.join_with("doc", json!({"token": token_with("asha", json!({"aud": "shop"}))})).await;
    assert_eq!(gateway.join_with("demo:1", json!({})).await.me()["role"], "editor");
    assert!(!gateway.stderr().contains("asha"));
}

#[tokio::test]
async fn a_secret_has_no_flag_but_can_come_from_a_file() {
    let (redis, directory) = (Redis::start().await, tempfile::tempdir().unwrap());
    let mut command = presenced(&["serve"], &[LEASE]);
    for (name, value) in SECRETS.into_iter().zip([JWT_SECRET, API_KEY, ADMIN_KEY, &redis.url()]) {
        assert!(fails(presenced(&["serve", &flag(name), value], &[])).await.contains("unexpected argument"));
        let file = directory.path().join(name);
        fs::write(&file, format!("{value}\r\n")).unwrap();
        command.env_remove(name).env(format!("{name}_FILE"), file);
    }
    let gateway = Gateway::listening(command).await;
    gateway.ready().await;
    let _asha = gateway.join("doc", "asha").await;
    gateway.api().counts("doc", 1).await;
    gateway.admin().get("/v1/admin/rooms").await.ok();
    assert!(redis.call::<u64>(&["DBSIZE"]).await > 0);

    let help = succeeds(presenced(&["serve", "--help"], &[])).await;
    assert!([JWT_SECRET, API_KEY, ADMIN_KEY].iter().all(|secret| !help.contains(secret)));
}

#[tokio::test]
async fn the_demo_needs_no_settings() {
    let unset = SECRETS.map(|name| (name, ""));
    let gateway = Gateway::listening(presenced(&["serve", "--demo"], &unset)).await;
    assert_eq!(gateway.join_with("demo:1", json!({})).await.me()["role"], "editor");
    assert_eq!(gateway.turns_away("doc", json!({})).await, 4401);
    assert!(gateway.anonymous().get("/").await.text.contains("<html"));

    let printed = |name: &str| {
        let banner = gateway.stdout();
        let line = banner.lines().find(|line| line.contains(name)).unwrap_or_else(|| panic!("no {name} in {banner}"));
        line.rsplit(['=', ' ']).next().unwrap().to_owned()
    };
    let token = sign(&claims("asha", json!({})), &printed("PRESENCE_JWT_SECRET"));
    let _asha = gateway.join_with("doc", json!({"token": token})).await;
    Rest::new(gateway.address, Some(&printed("PRESENCE_API_KEY"))).counts("doc", 1).await;
}

#[tokio::test]
async fn the_token_command_mints_what_a_gateway_accepts() {
    let settings = [("PRESENCE_JWT_AUDIENCE", "presence"), ("PRESENCE_JWT_ISSUER", "shop")];
    let gateway = Gateway::start(&settings).await;
    let arguments = ["token", "--user", "asha", "--name", "Asha", "--room", "doc:*=viewer", "--room", "a=b=presenter"];
    let join = json!({"token": succeeds(presenced(&arguments, &settings)).await.trim()});
    let asha = gateway.join_with("doc:1", join.clone()).await.me();
    assert_eq!([&asha["userId"], &asha["name"], &asha["role"]], ["asha", "Asha", "viewer"]);
    assert_eq!(gateway.join_with("a=b", join.clone()).await.me()["role"], "presenter");
    assert_eq!(gateway.turns_away("ticket:1", join).await, 4403);

    assert!(fails(presenced(&arguments, &[("PRESENCE_JWT_SECRET", "")])).await.contains("PRESENCE_JWT_SECRET"));
    assert!(fails(presenced(&["token", "--user", "guest:1"], &[])).await.contains("guest:"));
}

#[tokio::test]
async fn health_and_readiness_differ_until_redis_answers() {
    let (_listener, url) = mute_redis();
    let (ready, waiting) =
        (Gateway::start(&[]).await, Gateway::listening(presenced(&["serve"], &[("PRESENCE_REDIS_URL", &url)])).await);
    let health = |gateway: &Gateway| presenced(&["health"], &[("PRESENCE_LISTEN", &gateway.address.to_string())]);
    succeeds(health(&ready)).await;
    fails(health(&waiting)).await;

    assert_eq!(waiting.anonymous().get("/healthz").await.status, 200);
    assert_eq!(waiting.anonymous().get("/readyz").await.status, 503);
    assert_eq!(waiting.metric("presence_redis_up").await, 0.0);
    waiting.api().get("/v1/rooms/doc/viewers").await.problem(503);
}

#[tokio::test]
async fn the_reference_works_offline_and_the_client_loads_from_any_origin() {
    let gateway = Gateway::start(&[]).await;
    let web = gateway.anonymous();
    let page = web.get("/docs").await;
    assert!(page.status == 200 && page.text.contains("<html") && !page.text.contains("https://"), "{page:?}");

    for module in ["index", "elements", "yjs"] {
        let reply =
            Reply::to(web.request(Method::GET, &format!("/client/{module}.js")).header("origin", "https://a.example"))
                .await;
        assert_eq!((reply.status, reply.headers["access-control-allow-origin"].to_str().unwrap()), (200, "*"));
        assert!(reply.headers["content-type"].to_str().unwrap().contains("javascript"));
    }
    for path in ["/client/nothing.js", "/client/..%2Fpackage.json", "/demo/index.html", "/metrics"] {
        web.get(path).await.problem(404);
    }
    assert_eq!(Rest::new(gateway.metrics_address, Some(API_KEY)).get("/v1/rooms/doc/viewers").await.status, 404);
}

#[tokio::test]
async fn a_variable_that_is_no_setting_is_named_in_a_warning() {
    let gateway = Gateway::start(&[
        ("PRESENCE_REDIS_URI", "redis://:hush@redis"),
        ("PRESENCE_PORT", "tcp://presence:80"),
        ("PRESENCE_URL", "http://localhost:8080"),
        ("PRESENCE_ADMIN_KEY_FILE", ""),
        ("PRESENCE_TICK", "40ms"),
    ])
    .await;
    let warnings: Value = gateway.logs().into_iter().filter(|line| !line["variable"].is_null()).collect();
    assert_eq!(pluck(&warnings, "variable"), ["PRESENCE_PORT", "PRESENCE_REDIS_URI"]);
    assert!(!gateway.stderr().contains("hush"));
}
