//! Documents that repeat what the program knows stay in step with it.

use std::collections::BTreeMap;
use std::fs;

use crate::common::*;

#[tokio::test]
async fn the_committed_spec_is_the_served_one() {
    let printed = succeeds(presenced(&["openapi"], &[])).await;
    let committed = fs::read_to_string("openapi/openapi.json").unwrap();
    assert!(printed == committed, "the spec is stale; run: cargo run -- openapi > openapi/openapi.json");

    let spec = Gateway::start(&[]).await.anonymous().get("/openapi.json").await.ok();
    assert!(spec == serde_json::from_str::<Value>(&printed).unwrap());
    assert!(spec["openapi"].as_str().unwrap().starts_with("3.1"));
}

/// The text between `start` and the next `]`.
fn bracketed<'a>(text: &'a str, start: &str) -> Option<&'a str> {
    text.split_once(start)?.1.split(']').next()
}

#[tokio::test]
async fn the_settings_table_agrees_with_the_help() {
    let mut command = presenced(&["serve", "--help"], &[]);
    command.env_clear();
    let help = succeeds(command).await;

    // Secrets have no flag, so the help only mentions them.
    let words = help
        .split(|c: char| !c.is_ascii_uppercase() && c != '_')
        .filter(|word| word.len() > 9 && word.starts_with("PRESENCE_"));
    let mut in_help: BTreeMap<_, _> = words.map(|name| (name.to_owned(), None)).collect();
    let secret_files: Vec<_> = in_help.keys().map(|name| format!("{name}_FILE")).collect();
    in_help.retain(|name, _| !secret_files.contains(name));
    for option in help.split("\n      --").map(|option| option.split_whitespace().collect::<Vec<_>>().join(" ")) {
        if let Some(name) = bracketed(&option, "[env: ").map(|variable| variable.trim_end_matches('=')) {
            assert_eq!(Some(&flag(name)[2..]), option.split([' ', '[']).next());
            in_help.insert(
                name.to_owned(),
                bracketed(&option, "[default: ").filter(|value| *value != "false").map(str::to_owned),
            );
        }
    }

    let page = fs::read_to_string("docs/operations.md").unwrap();
    let rows = page.lines().filter(|line| line.starts_with("| `PRESENCE_")).map(|line| {
        let cells: Vec<_> = line.split('|').map(str::trim).collect();
        (
            cells[1].trim_matches('`').to_owned(),
            cells[2].starts_with('`').then(|| cells[2].trim_matches('`').to_owned()),
        )
    });
    let in_table: BTreeMap<_, _> = rows.collect();
    assert!(in_table.len() > 30);
    for name in in_help.keys().chain(in_table.keys()) {
        assert_eq!(in_table.get(name), in_help.get(name), "{name} in the table, and in the help");
    }
}
