//! The snippets in docs/backend.md, run as they are written.

use std::fs;
use std::process::Command;
use std::sync::Once;

use tempfile::TempDir;

use crate::common::*;

/// A gateway, and a folder with each snippet whose first line is a comment that names a file.
struct Guide {
    gateway: Gateway,
    folder: TempDir,
}

fn snippets() -> Vec<(String, String)> {
    let page = fs::read_to_string("docs/backend.md").unwrap();
    let blocks = page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap());
    blocks.map(|(language, code)| (language.to_owned(), code.to_owned())).collect()
}

impl Guide {
    async fn open() -> Self {
        static SETUP: Once = Once::new();
        SETUP.call_once(|| assert!(Command::new("tests/e2e/guide/setup").status().unwrap().success()));

        // Node looks for packages in the folders above a file.
        let folder = TempDir::new_in(".tools/guide").unwrap();
        for (_, code) in snippets().iter().filter(|(language, _)| ["js", "python"].contains(&language.as_str())) {
            fs::write(folder.path().join(code.split_whitespace().nth(1).unwrap()), code).unwrap();
        }
        fs::copy("tests/e2e/guide/provider.mjs", folder.path().join("provider.mjs")).unwrap();
        Self { gateway: Gateway::start(&[]).await, folder }
    }

    async fn run(&self, program: &str, arguments: &[&str]) -> String {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(&self.folder).env("no_proxy", "127.0.0.1");
        command.envs([
            ("PRESENCE_JWT_SECRET", JWT_SECRET),
            ("PRESENCE_API_KEY", API_KEY),
            ("PRESENCE_ADMIN_KEY", ADMIN_KEY),
        ]);
        command.env("PRESENCE_URL", format!("http://{}", self.gateway.address));
        succeeds(command).await.trim().to_owned()
    }

    /// The value of a call to one of a module's functions.
    async fn node(&self, module: &str, call: &str) -> String {
        let script = format!("console.log(await (await import('./{module}.mjs')).{call})");
        self.run("node", &["--input-type=module", "-e", &script]).await
    }

    async fn python(&self, module: &str, call: &str) -> String {
        let python = std::path::absolute(".tools/guide/bin/python").unwrap();
        self.run(python.to_str().unwrap(), &["-c", &format!("import {module}; print({module}.{call})")]).await
    }
}

#[tokio::test]
async fn tokens_are_minted_in_node_and_in_python() {
    let guide = Guide::open().await;
    let arguments = r#"({"id": 42, "name": "Åsa"}, {"ticket:*": "editor"})"#;
    let tokens = [
        guide.node("token", &format!("presenceToken{arguments}")).await,
        guide.python("presence_token", &format!("presence_token{arguments}")).await,
    ];
    for token in tokens {
        let entry = guide.gateway.join_with("ticket:1", json!({"token": token})).await.me();
        assert_eq!([&entry["userId"], &entry["name"], &entry["role"]], ["42", "Åsa", "editor"]);
        assert_eq!(guide.gateway.turns_away("doc:1", json!({"token": token})).await, 4403);
    }
}

#[tokio::test]
async fn a_reply_is_warned_of() {
    let guide = Guide::open().await;
    let warning = async |user| guide.node("replying", &format!("replyWarning('ticket:a/1', '{user}')")).await;
    let _reader = guide.gateway.join("ticket:a/1", "cleo").await;
    let replying = json!({"token": token_with("ben", json!({"name": "Ben"})), "activity": "replying"});
    let _ben = guide.gateway.join_with("ticket:a/1", replying).await;
    guide.gateway.api().counts("ticket:a/1", 2).await;
    assert_eq!([warning("asha").await, warning("ben").await], ["Ben is replying", "null"]);
    guide.gateway.signal(Signal::SIGSTOP);
    assert_eq!(warning("asha").await, "null");
}

#[tokio::test]
async fn an_email_is_skipped_only_for_someone_who_is_looking() {
    let guide = Guide::open().await;
    let is_looking = async |user| guide.python("looking", &format!("is_looking('ticket:a/1', '{user}')")).await;
    let _asha = guide.gateway.join("ticket:a/1", "asha").await;
    let _ben = guide.gateway.join_with("ticket:a/1", json!({"token": token("ben"), "status": "away"})).await;
    guide.gateway.api().counts("ticket:a/1", 2).await;
    assert_eq!(
        [is_looking("asha").await, is_looking("ben").await, is_looking("cleo").await],
        ["True", "False", "False"]
    );
    guide.gateway.signal(Signal::SIGSTOP);
    assert_eq!(is_looking("asha").await, "False");
}

#[tokio::test]
async fn tenants_stay_apart() {
    let guide = Guide::open().await;
    let join = json!({"token": guide.node("tenants", "tenantToken('acme', {id: 7, name: 'Asha'})").await});
    let room = async |tenant| guide.node("tenants", &format!("scoped('{tenant}', 'ticket:1')")).await;
    assert_eq!(guide.gateway.join_with(&room("acme").await, join.clone()).await.me()["userId"], "acme/7");
    for tenant in ["acme2", "acme/eu", "globex"] {
        assert_eq!(guide.gateway.turns_away(&room(tenant).await, join.clone()).await, 4403, "{tenant}");
    }
}

#[tokio::test]
async fn a_providers_login_is_exchanged_for_a_token() {
    let guide = Guide::open().await;
    let tokens: Vec<Option<String>> = serde_json::from_str(&guide.run("node", &["provider.mjs"]).await).unwrap();
    let entry = guide.gateway.join_with("doc:1", json!({"token": tokens[0]})).await.me();
    assert_eq!([&entry["userId"], &entry["name"], &entry["role"]], ["idp|asha", "Asha", "viewer"]);
    assert_eq!(tokens[1..], [None, None]);
}

#[tokio::test]
async fn the_shell_commands_work() {
    let guide = Guide::open().await;
    let ben = guide.gateway.join("ticket:42", "u_ben").await;
    for (_, commands) in snippets().iter().filter(|(language, _)| language == "sh") {
        guide.run("sh", &["-ec", commands]).await;
    }
    assert_eq!(ben.closed().await, 4403);
    assert_eq!(pluck(&guide.gateway.api().viewers("ticket:42").await["viewers"], "name"), ["Triage bot"]);
}
