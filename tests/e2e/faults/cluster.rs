//! Redis Cluster: what happens to one shard concerns its rooms alone.

use futures_util::future::join_all;

use super::rig::*;
use crate::common::*;

/// An audience on each primary, in the order of the nodes.
async fn a_room_on_each_node(cluster: &Cluster, gateways: &[Gateway; 2]) -> Vec<Audience> {
    let mut rooms = [None, None, None];
    for number in 0..40 {
        let room = format!("doc-{number}");
        let path = format!("/v1/rooms/{room}/viewers/scout");
        gateways[0].api().put(&path, json!({})).await.no_content();
        rooms[cluster.locate(&room).await.0].get_or_insert(room);
        gateways[0].api().delete(&path).await.no_content();
    }
    let rooms = rooms.map(|room| room.expect("rooms spread over all three primaries"));
    join_all(rooms.iter().map(|room| Audience::gather(gateways, room))).await
}

#[tokio::test]
async fn slots_move_under_load() {
    let cluster = Cluster::start().await;
    join_all(cluster.nodes.iter().map(Node::add_the_manuals_user)).await;
    let gateways = gateways(&cluster.url().replace("//", &format!("//presenced:{PASSWORD}@"))).await;
    let audiences = a_room_on_each_node(&cluster, &gateways).await;

    let load = async {
        for step in 0.. {
            for audience in &audiences {
                audience.chen.set(json!({"c": [step, 0], "viewing": format!("step {step}")}));
                audience.chen.say("event", json!({"name": "step", "data": step}));
            }
            sleep(ms(100)).await;
        }
    };
    let moves = async {
        for audience in &audiences {
            cluster.move_slot_of(&audience.room).await;
        }
        let end = Stopwatch::start("the last move");
        join_all(audiences.iter().map(|audience| audience.recovers(&end))).await;
    };
    tokio::select! { () = load => {}, () = moves => {} }

    for audience in &audiences {
        audience.chen.set(json!({"activity": "typing"}));
        audience.ben.sees(&audience.chen.id(), json!({"activity": "typing"})).await;
        let steps: Vec<_> = audience.ben.all("event").iter().map(|event| event["data"].as_u64().unwrap()).collect();
        assert!(steps.len() > 1 && steps.is_sorted_by(|a, b| a < b), "events repeated or out of order: {steps:?}");
    }
}

/// The lost node is the only one that the gateways' URL names.
#[tokio::test]
async fn a_killed_primary_stops_only_its_own_rooms() {
    let mut cluster = Cluster::start().await;
    let gateways = gateways(&cluster.url()).await;
    let audiences = a_room_on_each_node(&cluster, &gateways).await;

    cluster.nodes[0].kill();
    only_the_first_room_stops(&gateways, &audiences, Stopwatch::start("the kill")).await;

    cluster.nodes[0].restart().await;
    cluster.whole().await;
    all_recover(&audiences).await;
}

#[tokio::test]
async fn a_frozen_primary_stops_only_its_own_rooms() {
    let cluster = Cluster::start().await;
    let gateways = gateways(&cluster.url()).await;
    let audiences = a_room_on_each_node(&cluster, &gateways).await;

    cluster.nodes[0].signal(Signal::SIGSTOP);
    only_the_first_room_stops(&gateways, &audiences, Stopwatch::start("the freeze")).await;

    cluster.nodes[0].signal(Signal::SIGCONT);
    cluster.whole().await;
    all_recover(&audiences).await;
}

async fn only_the_first_room_stops(gateways: &[Gateway; 2], audiences: &[Audience], fault: Stopwatch) {
    audiences[0].is_degraded(&fault).await;
    while fault.start.elapsed() < scaled(DEFAULT_LEASE * 3 / 2) {
        for audience in &audiences[1..] {
            audience.updates_cross().await;
            for gateway in gateways {
                assert_eq!(gateway.api().viewers(&audience.room).await["count"], 3);
                assert_eq!(gateway.anonymous().get("/readyz").await.status, 200);
            }
        }
        sleep(ms(200)).await;
    }
    for socket in audiences[1..].iter().flat_map(Audience::sockets) {
        assert_eq!(socket.all("degraded"), [] as [Value; 0]);
    }
}

async fn all_recover(audiences: &[Audience]) {
    audiences[0].recovers(&Stopwatch::start("the node's return")).await;
    audiences.iter().for_each(Audience::saw_no_flicker);
}
