//! The version at which an activity began, which the store stamps on entries.

use std::sync::Arc;

use super::rig::*;

on_both_stores! {
    an_activity_keeps_the_version_at_which_it_began,
    a_viewers_activity_is_stamped_too,
    no_text_passes_for_a_stamp,
}

/// The room's version and its only entry's stamp, which must be the same as published and as stored.
async fn version_and_stamp(gateway: &Gateway, room: &RoomId) -> (u64, Option<u64>) {
    let StoredRoster { version, entries } = gateway.roster(room).await;
    assert_eq!(gateway.ops().await, [put(&entries[0])]);
    (version, entries[0].activity_version)
}

async fn an_activity_keeps_the_version_at_which_it_began(kind: Kind) {
    let (rig, room) = (Rig::start(kind).await, room("doc"));
    let (a, b) = (rig.gateway_in(&room).await, rig.gateway().await);
    let mut revisions = 0..;
    let mut write = async |owner: &Gateway, owner_epoch, activity| {
        let entry = doing(&owner.entry(1, "asha"), activity);
        let revision = revisions.next().unwrap();
        assert_eq!(owner.put(&room, &Entry { owner_epoch, revision, activity_version: Some(77), ..entry }).await, 1);
        version_and_stamp(&a, &room).await
    };
    assert_eq!(write(&a, 1, None).await.1, None);
    let (began, stamp) = write(&a, 1, Some("typing")).await;
    assert_eq!(stamp, Some(began));
    assert_eq!(write(&a, 1, Some("drawing")).await.1, Some(began));
    assert_eq!(write(&b, 2, Some("drawing")).await.1, Some(began), "after a resume");
    assert_eq!(write(&b, 2, None).await.1, None);
    let (again, stamp) = write(&b, 2, Some("typing")).await;
    assert!(again > began && stamp == Some(again));
}

async fn a_viewers_activity_is_stamped_too(kind: Kind) {
    let (rig, room) = (Rig::start(kind).await, room("doc"));
    let a = rig.gateway_in(&room).await;
    let bot = doing(&viewer(1, "bot", &room), Some("thinking"));
    a.put_viewer(&room, &Arc::new(bot.clone()), LONG).await.unwrap();
    let (began, stamp) = version_and_stamp(&a, &room).await;
    assert_eq!(stamp, Some(began));
    a.put_viewer(&room, &Arc::new(Entry { revision: 1, ..bot }), LONG).await.unwrap();
    assert_eq!(version_and_stamp(&a, &room).await.1, Some(began));
}

async fn no_text_passes_for_a_stamp(kind: Kind) {
    let (rig, room) = (Rig::start(kind).await, room("doc"));
    let a = rig.gateway_in(&room).await;
    for stamp in [0, 5] {
        let tail = format!(r#","activity_version":{stamp}}}"#);
        let mut entry = Entry { revision: stamp, secret: Some(tail.as_str().into()), ..a.entry(1, "asha") };
        entry.profile.info = serde_json::from_str(&format!(r#"{{"a":1{tail}"#)).unwrap();
        a.put(&room, &entry).await;
        assert_eq!(a.ops().await, [put(&entry)]);

        a.put(&room, &Entry { revision: stamp + 1, ..doing(&entry, Some(&tail)) }).await;
        let (version, stamp) = version_and_stamp(&a, &room).await;
        assert_eq!(stamp, Some(version));
    }
}
