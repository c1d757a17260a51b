//! Which writes a store accepts, and how it versions them.

use presenced::model::MAX_TOMBSTONES;

use super::rig::*;

on_both_stores! {
    a_write_is_published_as_one_change_and_only_once,
    an_owners_writes_go_by_revision,
    the_highest_owner_epoch_owns_an_entry,
    a_removal_ends_its_own_owner_epoch_and_no_later_one,
    a_removal_that_overtakes_its_entry_keeps_it_out,
    nothing_outlives_a_kick,
    a_tombstone_lasts_its_time_and_then_the_room_is_forgotten,
    a_room_keeps_only_its_newest_tombstones,
    versions_chain_and_never_repeat_after_data_is_lost,
    a_read_leaves_out_the_rooms_whose_version_is_known,
    a_request_for_motion_is_published_even_when_nothing_changes,
    a_repair_writes_and_reads_in_one_step,
    a_repair_carries_ten_thousand_entries,
}

async fn start(kind: Kind) -> (Rig, RoomId, Gateway, Gateway) {
    let (rig, room) = (Rig::start(kind).await, room("doc"));
    let (a, b) = (rig.gateway().await, rig.gateway_in(&room).await);
    (rig, room, a, b)
}

async fn a_write_is_published_as_one_change_and_only_once(kind: Kind) {
    let (_rig, room, a, b) = start(kind).await;
    let [asha, ben, chen] = [a.entry(1, "asha"), a.entry(2, "ben"), a.entry(3, "chen")];
    a.put(&room, &asha).await;
    b.events().await;

    let changes = RosterWrite { removals: vec![asha.tombstone(Reason::Timeout)], ..puts([&ben, &chen]) };
    assert_eq!(a.write(&room, &changes).await.unwrap(), 3);
    assert_eq!(a.write(&room, &changes).await.unwrap(), 0);

    let [change] = &b.changes().await[..] else { panic!("not one change") };
    assert_eq!(change.ops, [removal(&asha, Reason::Timeout), put(&ben), put(&chen)]);
    assert_eq!((change.after, &change.request_motion), (b.roster(&room).await.version, &None));
}

async fn an_owners_writes_go_by_revision(kind: Kind) {
    let (_rig, room, a, b) = start(kind).await;
    let at = |revision| Entry { revision, ..a.entry(1, "asha") };
    for (revision, accepted) in [(2, 1), (1, 0), (2, 0), (10, 1), (9, 0)] {
        assert_eq!(a.put(&room, &at(revision)).await, accepted, "revision {revision}");
    }
    assert_eq!(b.ops().await, [put(&at(2)), put(&at(10))]);
    assert_eq!(b.stored(&room).await, [put(&at(10))]);
}

/// Owner epochs have sixteen digits, of which Lua prints fourteen unless told otherwise.
async fn the_highest_owner_epoch_owns_an_entry(kind: Kind) {
    let (_rig, room, a, b) = start(kind).await;
    let first = Entry { revision: 5, ..a.entry(1, "asha") };
    let resumed = Entry { owner_epoch: first.owner_epoch + 1, ..b.entry(1, "asha") };
    a.put(&room, &first).await;

    assert_eq!(
        b.put(&room, &Entry { revision: 6, ..b.entry(1, "asha") }).await,
        0,
        "the same owner epoch from another"
    );
    assert_eq!(b.put(&room, &resumed).await, 1);
    assert_eq!(a.put(&room, &Entry { revision: 7, ..first.clone() }).await, 0);
    assert_eq!(a.remove(&room, first.tombstone(Reason::Timeout)).await, 0);

    assert_eq!(b.stored(&room).await, [put(&resumed)]);
    assert_eq!(a.list(Scope::Lease(&a.lease)).await, []);
    assert_eq!(a.list(Scope::Lease(&b.lease)).await, std::slice::from_ref(&room));
    a.kick(&room, &resumed.user).await.unwrap();
    assert_eq!(b.ops().await, [put(&first), put(&resumed), removal(&resumed, Reason::Kicked)]);
}

async fn a_removal_ends_its_own_owner_epoch_and_no_later_one(kind: Kind) {
    let (_rig, room, a, b) = start(kind).await;
    for (id, reason) in [Reason::Closed, Reason::Timeout, Reason::Expired].into_iter().enumerate() {
        let entry = a.entry(id, "asha");
        let later = Entry { owner_epoch: entry.owner_epoch + 1, ..entry.clone() };
        a.put(&room, &entry).await;
        a.remove(&room, entry.tombstone(reason)).await;
        assert_eq!(a.remove(&room, entry.tombstone(Reason::Closed)).await, 0);
        assert_eq!(a.put(&room, &Entry { revision: 9, ..entry.clone() }).await, 0);
        assert!(b.stored(&room).await.contains(&removal(&entry, reason)));

        a.put(&room, &later).await;
        assert_eq!(b.ops().await, [put(&entry), removal(&entry, reason), put(&later)]);
        assert_eq!(b.stored(&room).await[id..], [put(&later)]);
    }
}

async fn a_removal_that_overtakes_its_entry_keeps_it_out(kind: Kind) {
    let (_rig, room, a, b) = start(kind).await;
    let entry = a.entry(1, "asha");
    assert_eq!(a.remove(&room, entry.tombstone(Reason::Closed)).await, 1);
    assert_eq!(a.put(&room, &entry).await, 0);
    assert_eq!(b.stored(&room).await, [removal(&entry, Reason::Closed)]);
    assert_eq!(b.list(Scope::Prefix("")).await, []);
}

async fn nothing_outlives_a_kick(kind: Kind) {
    let (_rig, room, a, b) = start(kind).await;
    let at = |owner_epoch| Entry { owner_epoch, ..a.entry(1, "asha") };
    a.put(&room, &at(5)).await;
    assert_eq!(a.remove(&room, at(4).tombstone(Reason::Kicked)).await, 1);
    assert_eq!(a.put(&room, &at(6)).await, 0);
    for reason in Reason::ALL {
        assert_eq!(a.remove(&room, at(7).tombstone(reason)).await, 0);
    }
    assert_eq!(b.stored(&room).await, [removal(&at(4), Reason::Kicked)]);
}

async fn a_tombstone_lasts_its_time_and_then_the_room_is_forgotten(kind: Kind) {
    let (rig, room, life) = (Rig::start(kind).await, room("doc"), ms(200));
    let a = rig.connect(|config| config.tombstone = life).await;
    let (entry, start) = (a.entry(1, "asha"), Instant::now());
    a.remove(&room, entry.tombstone(Reason::Kicked)).await;

    eventually("the room to be forgotten", async || {
        a.renew_lease().await;
        a.stored(&room).await.is_empty() && a.roster(&room).await.version == 0
    })
    .await;
    assert!(start.elapsed() >= life - ms(1));
    assert_eq!(a.put(&room, &entry).await, 1);
}

async fn a_room_keeps_only_its_newest_tombstones(kind: Kind) {
    let (rig, other, room) = (Rig::start(kind).await, room("other"), room("doc"));
    let a = rig.gateway().await;
    let tombstone = |id| a.entry(id, "asha").tombstone(Reason::Closed);
    a.remove(&other, tombstone(0)).await;
    // The oldest have the highest ids, so that only their age can single them out.
    for ids in [MAX_TOMBSTONES..MAX_TOMBSTONES + 7, 0..MAX_TOMBSTONES] {
        outlast_a_millisecond().await;
        a.write(&room, &RosterWrite { removals: ids.map(tombstone).collect(), ..puts([]) }).await.unwrap();
    }
    assert!(a.stored(&room).await.into_iter().eq((0..MAX_TOMBSTONES).map(tombstone).map(RosterOp::Remove)));
    assert_eq!(a.stored(&other).await.len(), 1);
}

async fn versions_chain_and_never_repeat_after_data_is_lost(kind: Kind) {
    let (rig, room, a, b) = start(kind).await;
    let leave = async |id| a.remove(&room, a.entry(id, "asha").tombstone(Reason::Closed)).await;
    leave(1).await;
    rig.save().await;
    leave(2).await;
    rig.roll_back().await;
    leave(3).await;
    rig.empty().await;
    assert_eq!(a.roster(&room).await.version, 0);
    leave(4).await;

    let (before, after): (Vec<_>, Vec<_>) = b.changes().await.iter().map(|it| (it.before, it.after)).unzip();
    assert_eq!(before, [0, after[0], after[0], 0]);
    assert!(after[0] > 0 && after.is_sorted_by(|a, b| a < b), "{after:?}");
}

async fn a_read_leaves_out_the_rooms_whose_version_is_known(kind: Kind) {
    let (_rig, doc, a, _b) = start(kind).await;
    let entry = a.entry(1, "asha");
    a.put(&doc, &entry).await;
    let (version, empty) = (a.roster(&doc).await.version, room("empty"));

    let asked = [Some(version), Some(version - 1), None].map(|known| (doc.clone(), known));
    let asked = [asked, [Some(0), Some(version), None].map(|known| (empty.clone(), known))].concat();
    let rosters = a.read(HOME, &asked).await.unwrap().into_complete().unwrap();
    let rosters: Vec<_> = rosters.into_iter().map(|it| it.map(|it| (it.version, it.entries))).collect();
    let (full, bare) = (Some((version, vec![entry.clone().into()])), Some((0, vec![])));
    assert_eq!(rosters, [None, full.clone(), full, None, bare.clone(), bare]);
    assert_eq!(a.versions(HOME, &[empty, doc]).await, Ok(vec![0, version]));
}

async fn a_request_for_motion_is_published_even_when_nothing_changes(kind: Kind) {
    let (_rig, room, a, b) = start(kind).await;
    let entry = a.entry(1, "asha");
    let mut version = 0;
    for (changes, ops) in [(puts([]), vec![]), (puts([&entry]), vec![put(&entry)]), (puts([&entry]), vec![])] {
        let after = a.repair(&room, &RosterWrite { request_motion: true, ..changes }).await.unwrap().version;
        assert_eq!(b.changes().await, [Change { before: version, after, request_motion: Some(a.lease.clone()), ops }]);
        version = after;
    }
}

async fn a_repair_writes_and_reads_in_one_step(kind: Kind) {
    let (_rig, room, a, b) = start(kind).await;
    let [theirs, stray, own] = [b.entry(1, "ben"), a.entry(2, "chen"), a.entry(3, "asha")];
    b.put(&room, &theirs).await;
    a.put(&room, &stray).await;

    let changes = RosterWrite { removals: vec![stray.tombstone(Reason::Expired)], ..puts([&own]) };
    for _ in 0..2 {
        let repaired = a.repair(&room, &changes).await.unwrap();
        assert_eq!((repaired.version, repaired.recovers_in), (b.roster(&room).await.version, Duration::ZERO));
        assert_eq!(by_id(repaired.ops), [put(&theirs), removal(&stray, Reason::Expired), put(&own)]);
    }
    assert_eq!(b.changes().await.len(), 3);
}

/// More than Lua's `unpack` can take.
async fn a_repair_carries_ten_thousand_entries(kind: Kind) {
    let (_rig, room, a, b) = start(kind).await;
    let entries: Vec<_> = (0..10_000).map(|id| a.entry(id, "asha")).collect();
    assert_eq!(a.repair(&room, &puts(&entries)).await.unwrap().ops.len(), entries.len());
    assert!(b.ops().await.into_iter().eq(entries.iter().map(put)));
}
