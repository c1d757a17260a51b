//! Who receives what, and in which order.

use futures_util::future::join_all;

use super::rig::*;

on_both_stores! {
    a_renewal_is_echoed_to_its_own_gateway_alone,
    a_subscription_covers_one_channel_of_one_room_until_it_ends,
    a_batch_reaches_all_but_the_gateway_that_it_is_from,
    all_subscribers_receive_racing_gateways_in_one_order,
}

fn batch(from: Option<(&Gateway, u64)>) -> Batch {
    let text = r#"{"motion": [["c000001", {"c": [0.1, -2], "selection": null, "data": [1.10]}]],
                   "events": [{"name": "wave", "data": {"b": 1, "a": 2}}]}"#;
    Batch { from: from.map(|(from, number)| (from.lease.clone(), number)), ..serde_json::from_str(text).unwrap() }
}

async fn a_renewal_is_echoed_to_its_own_gateway_alone(kind: Kind) {
    let rig = Rig::start(kind).await;
    let (a, b) = (rig.connect(|_| {}).await, rig.connect(|_| {}).await);
    a.connect(HOME).await.unwrap();
    for (gateway, sequence) in [(&a, 1), (&b, 2), (&a, 3)] {
        gateway.renew(HOME, sequence, &gateway.info).await.unwrap();
    }
    let echoes = [1, 3].map(|sequence| StoreEvent::Echo { partition: HOME, sequence });
    eventually("the echoes", async || a.received.lock().contains(&echoes[1])).await;
    assert_eq!(*a.received.lock(), echoes);
}

async fn a_subscription_covers_one_channel_of_one_room_until_it_ends(kind: Kind) {
    let (rig, doc, other) = (Rig::start(kind).await, room("doc"), room("doc:2"));
    let (a, b) = (rig.gateway().await, rig.gateway().await);
    let mut ids = 0..;
    let mut received = async || {
        for room in [&doc, &other] {
            a.put(room, &a.entry(ids.next().unwrap(), "asha")).await;
            a.publish(room, &batch(None)).await.unwrap();
        }
        let channel = |received| match received {
            StoreEvent::Change(room, _) if room == doc => Channel::Roster,
            StoreEvent::Batch(room, _) if room == doc => Channel::Motion,
            other => panic!("received {other:?}"),
        };
        b.events().await.into_iter().map(channel).collect::<Vec<_>>()
    };
    assert_eq!(received().await, []);
    b.subscribe(&doc, Channel::Roster).await.unwrap();
    assert_eq!(received().await, [Channel::Roster]);
    for channel in [Channel::Roster, Channel::Motion] {
        b.subscribe(&doc, channel).await.unwrap();
    }
    assert_eq!(received().await, [Channel::Roster, Channel::Motion]);

    // Only subscribing waits to be in force, and so shows that what came before it is.
    b.unsubscribe(&doc, Channel::Roster).await.unwrap();
    b.unsubscribe(&other, Channel::Roster).await.unwrap();
    b.subscribe(&room("unused"), Channel::Roster).await.unwrap();
    assert_eq!(received().await, [Channel::Motion]);
    for _ in 0..20 {
        b.unsubscribe(&doc, Channel::Roster).await.unwrap();
        b.subscribe(&doc, Channel::Roster).await.unwrap();
        assert_eq!(received().await, [Channel::Roster, Channel::Motion]);
    }
}

async fn a_batch_reaches_all_but_the_gateway_that_it_is_from(kind: Kind) {
    let (rig, room) = (Rig::start(kind).await, room("doc"));
    let (a, b) = (rig.gateway().await, rig.gateway().await);
    let batches = [batch(Some((&a, 1))), batch(None)];
    for gateway in [&a, &b] {
        gateway.subscribe(&room, Channel::Motion).await.unwrap();
    }
    for batch in &batches {
        a.publish(&room, batch).await.unwrap();
    }
    let received = batches.map(|batch| StoreEvent::Batch(room.clone(), batch));
    assert_eq!(b.events().await, received);
    assert_eq!(a.events().await, received[1..]);
    assert_eq!(a.roster(&room).await.version, 0, "motion is never stored");
}

async fn all_subscribers_receive_racing_gateways_in_one_order(kind: Kind) {
    let (rig, rooms) = (Rig::start(kind).await, [room("a"), room("b")]);
    let gateways = join_all((0..3).map(|_| rig.gateway())).await;
    for (gateway, room) in gateways.iter().flat_map(|gateway| rooms.iter().map(move |room| (gateway, room))) {
        gateway.subscribe(room, Channel::Roster).await.unwrap();
        gateway.subscribe(room, Channel::Motion).await.unwrap();
    }
    let race = async |(at, gateway): (usize, &Gateway)| {
        for (id, room) in (at * 100..).zip(rooms.iter().cycle().take(30)) {
            gateway.put(room, &gateway.entry(id, "asha")).await;
            gateway.publish(room, &batch(None)).await.unwrap();
            tokio::task::yield_now().await;
        }
    };
    join_all(gateways.iter().enumerate().map(race)).await;

    let events = join_all(gateways.iter().map(Gateway::events)).await;
    assert_eq!(events[0].len(), 180);
    assert!(events.iter().all(|received| *received == events[0]));
    for room in &rooms {
        let last = events[0].iter().fold(0, |version, received| match received {
            StoreEvent::Change(changed, change) if changed == room => {
                assert_eq!(change.before, version);
                change.after
            }
            _ => version,
        });
        assert_eq!(last, gateways[0].roster(room).await.version);
    }
}
