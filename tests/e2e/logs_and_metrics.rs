//! What a gateway tells its operator, and what it keeps to itself.

use crate::common::*;

on_both_stores!(the_audit_log_has_each_join_leave_refusal_and_admin_call_once);

/// A visit, a refusal, a kick and some mistakes, all under names with `private` in them. Gives the secrets used.
async fn a_little_of_everything(gateway: &Gateway) -> Vec<String> {
    let good = token("private-asha");
    let narrow = token_with("private-ben", json!({"rooms": {}}));
    let forged = sign(&claims("private-eve", json!({})), "another-secret-0123456789abcdefghijklm");
    let asha = gateway.join_with("private-doc", json!({"token": good})).await;
    asha.refused(format!(r#"{{"t":"private","token":"{good}"}}"#)).await;
    assert_eq!(gateway.turns_away("private-doc", json!({"token": narrow})).await, 4403);
    assert_eq!(gateway.turns_away("private-doc", json!({"token": forged})).await, 4401);
    Rest::new(gateway.address, Some("a-mistyped-key")).get("/v1/rooms/private-doc/viewers").await.problem(401);
    gateway.anonymous().get(&format!("/private?token={good}")).await.problem(404);
    Reply::to(gateway.api().request("PRIVATE".parse().unwrap(), "/healthz")).await.problem(405);
    gateway.api().counts("private-doc", 1).await;
    gateway.admin().delete("/v1/admin/users/private-asha/connections").await.no_content();
    assert_eq!(asha.closed().await, 4403);

    let signatures = [good, narrow, forged].map(|token| token.rsplit('.').next().unwrap().to_owned());
    [JWT_SECRET, API_KEY, ADMIN_KEY, "a-mistyped-key", &asha.resume()]
        .map(str::to_owned)
        .into_iter()
        .chain(signatures)
        .collect()
}

#[tokio::test]
async fn no_log_level_shows_a_token_a_key_or_the_redis_password() {
    let redis = Redis::start().await;
    redis.call::<()>(&["ACL", "SETUSER", "presence", "on", ">redis-password", "~*", "&*", "+@all"]).await;
    let url = |password| format!("redis://presence:{password}@{}", redis.address);
    let verbose = [LEASE, ("PRESENCE_LOG", "trace"), ("PRESENCE_AUDIT_LOG", "true")];
    let gateway = Gateway::start(&[&verbose[..], &[("PRESENCE_REDIS_URL", &url("redis-password"))]].concat()).await;
    let mistaken = url("wrong-redis-password");
    let locked_out =
        Process::spawn(&mut presenced(&["serve"], &[&verbose[..], &[("PRESENCE_REDIS_URL", &mistaken)]].concat()));
    eventually("the cause to be logged", async || locked_out.stderr().contains("WRONGPASS")).await;

    let mut secrets = a_little_of_everything(&gateway).await;
    secrets.push("redis-password".to_owned());
    let output = [gateway.stdout(), gateway.stderr(), locked_out.stdout(), locked_out.stderr()].concat();
    for secret in secrets {
        assert_eq!(output.lines().find(|line| line.contains(&secret)), None);
    }
}

#[tokio::test]
async fn by_default_neither_logs_nor_metrics_say_who_was_where() {
    let service = Store::Redis.start(&[]).await;
    a_little_of_everything(&service.a).await;
    let client = service.a.join("private-doc", "private-cleo").await;
    client.close(4321);
    client.closed().await;
    eventually_eq("no sockets", 0.0, async || service.a.metric("presence_connections").await).await;

    let output = [service.a.stdout(), service.a.stderr(), service.a.metrics().await].concat().to_lowercase();
    assert_eq!(output.lines().find(|line| line.contains("private") || line.contains("\"4321\"")), None);
    assert_eq!(service.a.logs().len(), service.a.stderr().lines().count(), "every line is JSON");
}

async fn the_audit_log_has_each_join_leave_refusal_and_admin_call_once(store: Store) {
    let service = store.start(&[("PRESENCE_AUDIT_LOG", "true")]).await;
    let earlier_visit = service.b.join("private-doc", "private-asha").await;
    earlier_visit.close(1000);
    earlier_visit.closed().await;
    a_little_of_everything(&service.a).await;

    let lines = |message: &str, user: &str| {
        let gateways = if store == Store::Redis { 0..2 } else { 0..1 };
        let logs = gateways.flat_map(|index| service.gateway(index).logs());
        logs.filter(|line| line["target"] == "audit" && line["message"] == message && line["user"] == user)
            .collect::<Value>()
    };
    for (message, user, times) in
        [("join", "private-asha", 2), ("leave", "private-asha", 2), ("refusal", "private-ben", 1)]
    {
        eventually_eq(message, vec!["private-doc"; times], async || pluck(&lines(message, user), "room")).await;
    }
    assert_eq!(lines("admin", "private-asha").as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn the_audit_log_follows_those_who_have_no_socket_or_whose_gateway_died() {
    let service = Store::Redis.start(&[("PRESENCE_AUDIT_LOG", "true")]).await;
    let (api, _stranded) = (service.a.api(), service.b.join("doc", "stranded").await);
    for (user, ttl) in [("deleted", 30), ("deleted", 30), ("kicked", 30), ("lapsed", 3)] {
        api.put(&format!("/v1/rooms/doc/viewers/{user}"), json!({"ttl": ttl})).await.no_content();
    }
    api.delete("/v1/rooms/doc/viewers/deleted").await.no_content();
    service.a.admin().delete("/v1/admin/users/kicked/connections").await.no_content();
    service.b.signal(nix::sys::signal::SIGKILL);

    let expected = json!([
        ["join", "deleted", null],
        ["join", "kicked", null],
        ["join", "lapsed", null],
        ["leave", "deleted", "closed"],
        ["leave", "kicked", "kicked"],
        ["leave", "lapsed", "expired"],
        ["leave", "stranded", "expired"],
    ]);
    eventually_eq("the audit lines", expected, async || {
        let lines = service.a.logs().into_iter().filter(|line| line["target"] == "audit" && line["room"] == "doc");
        let mut lines: Vec<_> = lines.map(|line| json!([line["message"], line["user"], line["reason"]])).collect();
        lines.sort_by_key(Value::to_string);
        Value::from(lines)
    })
    .await;
}

#[tokio::test]
async fn metrics_count_what_happens() {
    let service = Store::Redis.start(&[]).await;
    let gateway = &service.a;
    for series in ["presence_closes_total", "presence_auth_failures_total", "presence_tick_lag_seconds_count"] {
        assert_eq!(gateway.metric(series).await, 0.0, "{series}");
    }
    let (asha, ben) = (gateway.join("doc", "asha").await, gateway.join("other", "ben").await);
    let _watcher = gateway.watch(&["doc", "watched"], "cleo").await;
    let _elsewhere = service.b.join("watched", "dev").await;
    let resumed = gateway.join_with("other", json!({"token": token("ben"), "resume": ben.resume()})).await;
    resumed.close(1000);
    gateway.turns_away("doc", json!({"token": "not a token"})).await;
    asha.refused("{").await;
    asha.reaches(&asha).await;
    asha.reaches(&asha).await;

    for (series, value) in [
        ("presence_connections", 2.0),
        ("presence_watchers", 1.0),
        ("presence_rooms", 1.0),
        ("presence_redis_up", 1.0),
        ("presence_ready", 1.0),
        ("presence_joins_total", 2.0),
        ("presence_resumes_total", 1.0),
        (r#"presence_leaves_total{reason="closed"}"#, 1.0),
        (r#"presence_closes_total{code="4401"}"#, 1.0),
        (r#"presence_closes_total{code="4409"}"#, 1.0),
        ("presence_closes_total", 3.0),
        ("presence_auth_failures_total", 1.0),
        (r#"presence_refusals_total{code="invalid"}"#, 1.0),
    ] {
        eventually_eq(series, value, async || gateway.metric(series).await).await;
    }
    for series in [
        r#"presence_messages_total{direction="in"}"#,
        r#"presence_bytes_total{direction="out"}"#,
        r#"presence_echoes_total{result="heard"}"#,
        "presence_tick_lag_seconds_count",
        "presence_redis_latency_seconds_count",
        "presence_http_requests_total",
    ] {
        eventually(series, async || gateway.metric(series).await > 0.0).await;
    }
}
