//! A gateway starts while many revocations are in force.

use super::rig::*;
use crate::common::*;

/// They take over a megabyte, and this Redis drops a client whose reply is half that.
#[tokio::test]
async fn twenty_thousand_revocations_that_end_together_are_loaded_in_pages() {
    let redis = Node::start("--client-output-buffer-limit normal 512kb 0 0").await;
    let plant = r#"for number = 0, 19999 do
        local revocation = '{"user":"u' .. number .. '","rooms":null,"at":' .. ARGV[1] .. ',"until":' .. ARGV[2] .. '}'
        redis.call('ZADD', 'presence:{0}:bans', ARGV[2], revocation)
    end"#;
    let [at, until] = [now(), now() + 3600].map(|seconds| (seconds * 1000).to_string());
    redis.run(&["EVAL", plant, "0", &at, &until]).await;
    redis.run(&["SET", "presence:{0}:bans-version", "1"]).await;

    let gateway = gateway(&redis.url()).await;
    for user in ["u0", "u12345", "u19999", "u9999"] {
        assert_eq!(gateway.turns_away("doc", json!({"token": token(user)})).await, 4401);
    }
    gateway.join("doc", "u20000").await;
}
