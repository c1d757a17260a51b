//! The address in the URL is repointed to a new primary. The old one keeps its connections, but no longer serves.

use super::rig::*;
use crate::common::*;

async fn gateways_move_on_after(commands: &[&[&str]]) {
    let (old, new) = (Node::start("").await, Node::start("").await);
    let alias = Alias::to(old.port()).await;
    let gateways = gateways(&alias.url()).await;
    let audience = Audience::gather(&gateways, "doc").await;

    alias.repoint(new.port());
    for command in commands {
        old.run(command).await;
    }
    let fault = Stopwatch::start("the old primary stopped serving");
    eventually_eq("both leases on the new primary", 2, async || {
        new.call::<u64>(&["HLEN", "presence:{0}:gateways"]).await
    })
    .await;
    assert!(fault.record("moved") < scaled(DEFAULT_LEASE));
    audience.updates_cross().await;
    audience.all_agree().await;
    audience.saw_no_flicker();
}

/// No server listens on port 0, so the replica keeps its data.
const DEMOTE: &[&str] = &["REPLICAOF", "127.0.0.1", "0"];

#[tokio::test]
async fn the_old_primary_is_demoted() {
    gateways_move_on_after(&[DEMOTE]).await;
}

#[tokio::test]
async fn the_old_primary_is_demoted_and_serves_no_stale_data() {
    gateways_move_on_after(&[&["CONFIG", "SET", "replica-serve-stale-data", "no"], DEMOTE]).await;
}

#[tokio::test]
async fn the_old_primary_has_lost_its_replicas() {
    gateways_move_on_after(&[&["CONFIG", "SET", "min-replicas-to-write", "1"]]).await;
}

#[tokio::test]
async fn the_old_primary_is_full() {
    gateways_move_on_after(&[&["CONFIG", "SET", "maxmemory", "1"]]).await;
}

#[tokio::test]
async fn the_old_primary_withdraws_its_permission() {
    gateways_move_on_after(&[&["ACL", "SETUSER", "default", "-@scripting"]]).await;
}
