//! REST's keys and errors.

use reqwest::Method;

use crate::common::*;

/// Every operation in the served spec that is not a socket or a probe, with its ids filled in.
async fn operations(gateway: &Gateway) -> Vec<(Method, String)> {
    let spec = gateway.anonymous().get("/openapi.json").await.ok();
    let mut operations = Vec::new();
    for (path, methods) in spec["paths"].as_object().unwrap() {
        if path.starts_with("/v1/") && !path.ends_with("/ws") && path != "/v1/watch" {
            let path = path.replace("{room}", "doc").replace("{user}", "ben");
            operations.extend(
                methods
                    .as_object()
                    .unwrap()
                    .keys()
                    .map(|method| (method.to_uppercase().parse().unwrap(), path.clone())),
            );
        }
    }
    assert_eq!(operations.len(), 11);
    operations
}

fn least_body(path: &str) -> Value {
    match path.rsplit('/').next() {
        Some("query") => json!({"rooms": []}),
        Some("events") => json!({"name": "x"}),
        _ => json!({}),
    }
}

#[tokio::test]
async fn every_call_refuses_a_parameter_or_field_that_it_does_not_know() {
    let gateway = Gateway::start(&[]).await;
    let (admin, ben) = (gateway.admin(), gateway.join("doc", "ben").await);
    for (method, path) in operations(&gateway).await {
        let mut body = least_body(&path);
        for query in ["team=billing", "team=", "team", "%74eam=1", "&team=1"] {
            let reply = Reply::to(admin.request(method.clone(), &format!("{path}?{query}")).json(&body)).await;
            assert!(reply.problem(400).contains("team"), "{method} {path}?{query}");
        }
        for value in [json!("billing"), Value::Null] {
            body["team"] = value;
            let reply = Reply::to(admin.request(method.clone(), &path).json(&body)).await;
            assert!(reply.problem(400).contains("team"), "{method} {path} {body}");
        }
    }
    ben.reaches(&ben).await;
    assert!(ben.all("joined").is_empty() && ben.all("event").is_empty());
}

#[tokio::test]
async fn a_call_that_is_half_understood_does_nothing() {
    let gateway = Gateway::start(&[]).await;
    let (admin, ben) = (gateway.admin(), gateway.join("doc", "ben").await);
    let kick = "/v1/admin/users/ben/connections";
    for query in ["room=", "room", "rooms=other", "Room=other", "room=other&room=", "room=%FF"] {
        let detail = admin.delete(&format!("{kick}?{query}")).await.problem(400);
        assert!(detail.to_lowercase().contains("room"), "{query}: {detail}");
    }
    for body in [r#"{"room":"other"}"#, "room=other"] {
        Reply::to(admin.request(Method::DELETE, kick).body(body)).await.problem(400);
    }
    ben.reaches(&ben).await;

    // One call's parameter means nothing to another.
    assert!(admin.get("/v1/users/ben/rooms?status=idle").await.problem(400).contains("status"));
    assert!(admin.post("/v1/viewers/query?limit=1", json!({"rooms": []})).await.problem(400).contains("limit"));
    assert!(admin.get("/v1/rooms/doc/viewers?limit=&limit=1").await.problem(400).contains("limit"));
    for query in ["", "status=active,reconnecting", "viewing=&after=&"] {
        assert_eq!(admin.get(&format!("/v1/rooms/doc/viewers?{query}")).await.ok()["count"], 1);
    }
}

#[tokio::test]
async fn every_call_needs_its_key() {
    let gateway = Gateway::start(&[]).await;
    let without_admin = Gateway::start(&[("PRESENCE_ADMIN_KEY", "")]).await;
    for (method, path) in operations(&gateway).await {
        let body = least_body(&path);
        let call = async |rest: Rest| Reply::to(rest.request(method.clone(), &path).json(&body)).await;
        for key in
            [None, Some(""), Some("wrong"), Some(&API_KEY[1..]), Some(&format!("{API_KEY}x")), Some(&token("ben"))]
        {
            let reply = call(Rest::new(gateway.address, key)).await;
            assert!(reply.headers["www-authenticate"].to_str().unwrap().starts_with("Bearer"));
            reply.problem(401);
        }
        assert!([200, 204, 404].contains(&call(gateway.admin()).await.status), "{method} {path}");
        if path.starts_with("/v1/admin") {
            call(gateway.api()).await.problem(403);
            assert!(call(without_admin.api()).await.problem(403).contains("PRESENCE_ADMIN_KEY"));
        } else {
            assert!([200, 204, 404].contains(&call(gateway.api()).await.status), "{method} {path}");
        }
    }
    let lower_case = gateway
        .anonymous()
        .request(Method::GET, "/v1/rooms/doc/viewers")
        .header("authorization", format!("bearer {API_KEY}"));
    Reply::to(lower_case).await.ok();
}

#[tokio::test]
async fn a_bad_path_or_query_names_its_cause() {
    let admin = Gateway::start(&[]).await;
    let rest = admin.admin();
    for (path, cause) in [
        ("/v1/rooms/a*b/viewers", "room"),
        ("/v1/rooms/%FF/viewers", "room"),
        (&format!("/v1/rooms/{}/viewers", "a".repeat(257)), "256"),
        ("/v1/rooms/doc/viewers/a%0Ab", "user"),
        ("/v1/rooms/doc/viewers?limit=1001", "limit"),
        ("/v1/rooms/doc/viewers?limit=-1", "limit"),
        ("/v1/rooms/doc/viewers?limit=many", "limit"),
        ("/v1/rooms/doc/viewers?status=busy", "status"),
        ("/v1/rooms/doc/viewers?exclude=a*", "exclude"),
        ("/v1/rooms/doc/viewers?after=%3F", "after"),
        ("/v1/admin/rooms?limit=1001", "limit"),
        ("/v1/admin/rooms?prefix=doc*", "prefix"),
    ] {
        let detail = rest.get(path).await.problem(400);
        assert!(detail.contains(cause), "{path}: {detail}");
    }
    for (query, cause) in [("revoke=-1", "revoke"), ("revoke=soon", "revoke"), ("room=a*b", "room")] {
        let detail = rest.delete(&format!("/v1/admin/users/ben/connections?{query}")).await.problem(400);
        assert!(detail.contains(cause), "{query}: {detail}");
    }
    rest.get("/v1/nothing").await.problem(404);
    rest.get("/").await.problem(404);
    let wrong_method = rest.delete("/v1/rooms/doc/viewers").await;
    assert!(wrong_method.headers["allow"].to_str().unwrap().contains("GET"));
    wrong_method.problem(405);
    for socket in ["/v1/watch", "/v1/rooms/doc/ws"] {
        assert!(rest.get(socket).await.problem(400).contains("WebSocket"));
    }
}

#[tokio::test]
async fn a_bad_body_names_its_cause_and_changes_nothing() {
    let gateway = Gateway::start(&[]).await;
    let (api, asha) = (gateway.api(), gateway.join("doc", "asha").await);
    let put = (Method::PUT, "/v1/rooms/doc/viewers/ben");
    let event = (Method::POST, "/v1/rooms/doc/events");
    let query = (Method::POST, "/v1/viewers/query");
    let send = async |(method, path): &(Method, &str), body: String| {
        Reply::to(api.request(method.clone(), path).header("content-type", "application/json").body(body)).await
    };
    for (call, body, cause) in [
        (&put, "{".to_owned(), "EOF"),
        (&put, "[]".to_owned(), "object"),
        (&put, json!({"ttl": 0}).to_string(), "ttl"),
        (&put, json!({"ttl": 3601}).to_string(), "ttl"),
        (&put, json!({"ttl": 1.5}).to_string(), "ttl"),
        (&put, json!({"name": 42}).to_string(), "name"),
        (&put, json!({"ttl": "30s"}).to_string(), "ttl"),
        (&put, json!({"status": "reconnecting"}).to_string(), "status"),
        (&put, json!({"viewing": "v".repeat(257)}).to_string(), "viewing"),
        (&put, r#"{"activity":"\ud83d"}"#.to_owned(), "activity"),
        (&event, json!({"data": 1}).to_string(), "name"),
        (&event, r#"{"name":"note","data":"\ud83d"}"#.to_owned(), "data"),
        (&query, "{}".to_owned(), "rooms"),
        (&query, json!({"rooms": ["a", "b*"]}).to_string(), "rooms[1]"),
        (&query, json!({"rooms": [1.5]}).to_string(), "rooms[0]"),
        (&query, json!({"rooms": (0..501).collect::<Vec<_>>()}).to_string(), "500"),
        (&query, json!({"rooms": [], "limit": 1001}).to_string(), "limit"),
        (&query, json!({"rooms": [], "status": ["busy"]}).to_string(), "status"),
    ] {
        let detail = send(call, body.clone()).await.problem(400);
        assert!(detail.contains(cause), "{body:.60}: {detail}");
    }
    let big = json!({"name": "big", "data": "x".repeat(4097)});
    assert!(send(&event, big.to_string()).await.problem(413).contains("4096"));
    send(&query, json!({"rooms": [], "padding": "x".repeat(300_000)}).to_string()).await.problem(413);
    asha.reaches(&asha).await;
    assert!(asha.all("joined").is_empty() && asha.all("event").is_empty());
}
