//! Gateways' leases: renewing, lapsing, recovering and sweeping.

use futures_util::future::join_all;

use super::rig::*;

on_both_stores! {
    a_gateway_that_renews_in_time_never_needs_to_recover,
    a_lease_that_is_gone_overdue_or_rolled_back_starts_a_recovery,
    a_recovery_ends_after_its_time,
    a_recovering_gateway_sweeps_nobody,
    a_new_gateway_joins_a_recovery_under_way,
    a_gateway_that_finds_nobody_alive_gives_the_others_a_head_start,
    racing_sweepers_expire_each_entry_once,
    a_live_lease_is_never_expired,
    a_lease_is_expired_in_chunks,
    listing_expired_leases_keeps_to_its_limit_and_forgets_empty_ones,
    only_live_gateways_are_listed_each_with_its_latest_info,
}

async fn a_gateway_that_renews_in_time_never_needs_to_recover(kind: Kind) {
    let rig = Rig::start(kind).await;
    let a = rig.connect(|_| {}).await;
    assert!(!a.has_recovered().await);
    let sound = Renewed { lapsed: false, recovers_in: Duration::ZERO, any_expired: false, revocations: 0, unix_ms: 0 };
    assert_eq!(Renewed { unix_ms: 0, ..a.renew_lease().await }, sound);
    rig.age(&a, LONG * 6 / 10).await;
    assert!(a.has_recovered().await);
    assert_eq!(Renewed { unix_ms: 0, ..a.renew_lease().await }, sound);
}

async fn a_lease_that_is_gone_overdue_or_rolled_back_starts_a_recovery(kind: Kind) {
    let (rig, room) = (Rig::start(kind).await, room("doc"));
    for (id, mishap) in ["emptied", "run out", "overdue", "rolled back"].into_iter().enumerate() {
        rig.empty().await;
        let a = rig.gateway().await;
        match mishap {
            "emptied" => rig.empty().await,
            "run out" => rig.run_out(&a).await,
            "overdue" => rig.age(&a, LONG * 4 / 10).await,
            _ => {
                rig.save().await;
                a.renew_lease().await;
                rig.roll_back().await;
            }
        }
        let (entry, leaving) = (a.entry(id, "asha"), a.entry(9, "ben").tombstone(Reason::Closed));
        let changes = RosterWrite { removals: vec![leaving], ..puts([&entry]) };
        assert!(!a.has_recovered().await, "{mishap}");
        assert_eq!(a.write(&room, &changes).await, Err(Error::Recovering), "{mishap}");
        assert_eq!(a.repair(&room, &changes).await.err(), Some(Error::Recovering), "{mishap}");
        assert_eq!(a.repair(&room, &puts([])).await.unwrap().recovers_in, LONG, "{mishap}");
        assert_eq!(a.remove(&room, leaving).await, 1, "{mishap}: a removal alone needs no lease");

        let (first, second) = (a.renew_lease().await, a.renew_lease().await);
        assert_eq!((first.lapsed, first.recovers_in, second.lapsed), (true, LONG, false), "{mishap}");
        assert!(second.recovers_in > LONG / 2 && !a.has_recovered().await, "{mishap}");
        assert_eq!(a.put(&room, &entry).await, 1, "{mishap}: its people are written back meanwhile");
    }
}

async fn a_recovery_ends_after_its_time(kind: Kind) {
    let (rig, recovery) = (Rig::start(kind).await, ms(600));
    let a = rig.connect(|config| config.recovery = recovery).await;
    a.renew_lease().await;
    rig.empty().await;
    let start = Instant::now();
    eventually("the recovery to end", async || a.renew_lease().await.recovers_in.is_zero()).await;
    assert!(start.elapsed() >= recovery - ms(1));
}

async fn a_recovering_gateway_sweeps_nobody(kind: Kind) {
    let (rig, room) = (Rig::start(kind).await, room("doc"));
    let (a, b) = (rig.gateway().await, rig.gateway().await);
    let entry = a.entry(1, "asha");
    a.put(&room, &entry).await;
    rig.run_out(&a).await;
    rig.run_out(&b).await;

    assert_eq!(b.expire(&room, &a.lease).await.unwrap(), 0);
    b.renew_lease().await;
    assert_eq!(b.expire(&room, &a.lease).await.unwrap(), 0);
    assert_eq!(b.stored(&room).await, [put(&entry)]);
}

async fn a_new_gateway_joins_a_recovery_under_way(kind: Kind) {
    let rig = Rig::start(kind).await;
    let (a, unharmed) = (rig.gateway().await, rig.gateway().await);
    rig.run_out(&a).await;
    a.renew_lease().await;

    let renewed = rig.connect(|_| {}).await.renew_lease().await;
    assert!(!renewed.lapsed && renewed.recovers_in > LONG / 2 && renewed.recovers_in <= LONG, "{renewed:?}");
    assert_eq!(unharmed.renew_lease().await.recovers_in, Duration::ZERO);
}

async fn a_gateway_that_finds_nobody_alive_gives_the_others_a_head_start(kind: Kind) {
    let (rig, head_start) = (Rig::start(kind).await, LONG / 3);
    let wait = async || rig.connect(|config| config.head_start = head_start).await.renew_lease().await.recovers_in;
    assert_eq!(wait().await, head_start);
    assert!(wait().await > head_start / 2, "the second waits with the first");

    rig.empty().await;
    rig.gateway().await;
    assert_eq!(wait().await, Duration::ZERO);

    rig.empty().await;
    rig.age(&rig.gateway().await, LONG * 4 / 10).await;
    assert_eq!(wait().await, head_start, "one that is overdue vouches for nothing");
}

async fn racing_sweepers_expire_each_entry_once(kind: Kind) {
    let (rig, room) = (Rig::start(kind).await, room("doc"));
    let (dead, sweepers) = (rig.gateway().await, join_all((0..4).map(|_| rig.gateway_in(&room))).await);
    let (entries, survivor) = ([1, 2, 3].map(|id| dead.entry(id, "asha")), sweepers[0].entry(4, "asha"));
    dead.write(&room, &puts(&entries)).await.unwrap();
    sweepers[0].put(&room, &survivor).await;
    rig.run_out(&dead).await;
    for sweeper in &sweepers {
        sweeper.events().await;
        assert!(sweeper.renew_lease().await.any_expired);
        assert_eq!(sweeper.expired(HOME, 10).await.unwrap(), [(dead.lease.clone(), room.clone())]);
    }

    let counts = join_all(sweepers.iter().map(|sweeper| sweeper.expire(&room, &dead.lease))).await;
    assert_eq!(counts.into_iter().map(Result::unwrap).sum::<usize>(), 3);
    for sweeper in &sweepers {
        assert_eq!(by_id(sweeper.ops().await), entries.each_ref().map(|entry| removal(entry, Reason::Expired)));
    }
    assert_eq!(sweepers[1].roster(&room).await.entries, [survivor.into()]);
}

async fn a_live_lease_is_never_expired(kind: Kind) {
    let (rig, room) = (Rig::start(kind).await, room("doc"));
    let (a, b) = (rig.gateway().await, rig.gateway().await);
    a.put(&room, &a.entry(1, "asha")).await;
    rig.age(&a, LONG / 10).await;
    assert_eq!(b.expired(HOME, 10).await.unwrap(), []);
    assert_eq!(b.expire(&room, &a.lease).await.unwrap(), 0);

    rig.run_out(&a).await;
    assert_eq!(b.expired(HOME, 10).await.unwrap().len(), 1);
    a.renew_lease().await;
    assert_eq!(b.expire(&room, &a.lease).await.unwrap(), 0, "it was renewed after it was found expired");
}

async fn a_lease_is_expired_in_chunks(kind: Kind) {
    let (rig, room) = (Rig::start(kind).await, room("doc"));
    let (dead, b) = (rig.gateway().await, rig.gateway().await);
    let entries: Vec<_> = (0..CHUNK + 7).map(|id| dead.entry(id, &format!("user {id}"))).collect();
    dead.write(&room, &puts(&entries)).await.unwrap();
    rig.run_out(&dead).await;
    for count in [CHUNK, 7, 0] {
        assert_eq!(b.expired(HOME, 10).await.unwrap().len(), count.min(1));
        assert_eq!(b.expire(&room, &dead.lease).await.unwrap(), count);
    }
    assert_eq!(b.list(Scope::Prefix("")).await, []);
}

async fn listing_expired_leases_keeps_to_its_limit_and_forgets_empty_ones(kind: Kind) {
    let rig = Rig::start(kind).await;
    let (idle, dead, b) = (rig.gateway().await, rig.gateway().await, rig.gateway().await);
    let expired = ["a", "b", "c"].map(|id| (dead.lease.clone(), room(id)));
    for (_, room) in &expired {
        dead.write(room, &puts(&[dead.entry(1, "asha"), dead.entry(2, "ben")])).await.unwrap();
    }
    rig.run_out(&idle).await;
    rig.run_out(&dead).await;

    assert_eq!(b.expired(HOME, 2).await.unwrap(), expired[..2]);
    assert_eq!(b.expired(HOME, 9).await.unwrap(), expired);
    for (lease, room) in &expired {
        b.expire(room, lease).await.unwrap();
    }
    assert!(b.renew_lease().await.any_expired);
    assert_eq!(b.expired(HOME, 9).await.unwrap(), []);
    assert!(!b.renew_lease().await.any_expired);
}

async fn only_live_gateways_are_listed_each_with_its_latest_info(kind: Kind) {
    let rig = Rig::start(kind).await;
    let (mut a, b) = (rig.gateway().await, rig.gateway().await);
    a.info = GatewayInfo { version: "1.2.3".into(), connections: 7, rooms: 2, watchers: 1, draining: true, ..a.info };
    a.renew_lease().await;
    let mut infos = b.gateways().await.unwrap();
    infos.sort_by_key(|info| info.id.clone());
    assert_eq!(infos, [a.info.clone(), b.info.clone()]);

    rig.run_out(&a).await;
    assert_eq!(b.gateways().await.unwrap(), std::slice::from_ref(&b.info));
}
