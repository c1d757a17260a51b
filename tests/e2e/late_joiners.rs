//! A snapshot holds nothing that is out of date, whatever its gateway once knew.

use crate::common::*;

#[tokio::test]
async fn what_was_cleared_while_a_gateway_had_only_watchers_is_in_no_snapshot() {
    let service = Store::Redis.start(&[]).await;
    let old = json!({"data": "a draft", "cursor": [1.5, 1.5], "selection": "old", "viewport": [0.5, 0.5, 9.5, 9.5]});
    let new = json!({"data": null, "cursor": null, "selection": "new", "viewport": old["viewport"]});
    let asha = service.a.join("doc", "asha").await;
    asha.set(old.clone());
    let watcher = service.b.watch(&["doc"], "dana").await;

    let ben = service.b.join("doc", "ben").await;
    ben.sees(&asha.id(), old).await;
    asha.sees(&ben.id(), json!({})).await;
    ben.close(1000);
    asha.sees_leave(&ben.id()).await;

    asha.set(new.clone());
    asha.set(json!({"viewing": "the end"}));
    watcher.until("Asha's last change", |view| view.room("doc")["viewers"][0]["viewing"] == "the end").await;

    let chen = service.b.join("doc", "chen").await;
    let shown = &chen.first("snapshot").await["peers"][asha.id()];
    assert_eq!(shown["userId"], "asha");
    assert!(shown["data"].is_null() && shown["cursor"].is_null() && shown["selection"] != "old", "{shown}");
    chen.sees(&asha.id(), new).await;
}
