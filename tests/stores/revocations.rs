//! Bans, which every gateway holds.

use super::rig::*;

on_both_stores! {
    bans_are_kept_versioned_and_published_to_all_who_attend,
    a_ban_is_forgotten_in_its_own_time,
}

fn ban(of: &str, rooms: Option<&str>, lasts: Duration) -> Revocation {
    let rooms = rooms.map(|pattern| pattern.to_owned().try_into().unwrap());
    Revocation::new(user(of), rooms, 1, wall() + lasts.as_millis() as u64)
}

async fn bans_are_kept_versioned_and_published_to_all_who_attend(kind: Kind) {
    let rig = Rig::start(kind).await;
    let (a, b) = (rig.gateway().await, rig.gateway().await);
    let bans = [ban("asha", None, LONG), ban("asha", Some("doc:*"), LONG * 2), ban("\"日本\"", Some("*"), LONG * 3)];
    assert_eq!(a.all_revocations().await, Ok((0, vec![])));

    let mut before = 0;
    for (added, kept) in [(&bans[..1], &bans[..1]), (&bans[..], &bans[..])] {
        a.revoke(added).await.unwrap();
        let (after, stored) = b.all_revocations().await.unwrap();
        assert!(after > before);
        assert_eq!((&stored[..], b.beat().await.revocations), (kept, after));
        for gateway in [&a, &b] {
            assert_eq!(gateway.news().await, [StoreEvent::Revocations { before, after, revocations: added.to_vec() }]);
        }
        before = after;
    }

    rig.empty().await;
    assert_eq!(b.beat().await.revocations, 0);
    a.revoke(&bans).await.unwrap();
    assert!(b.beat().await.revocations > before);
}

async fn a_ban_is_forgotten_in_its_own_time(kind: Kind) {
    let rig = Rig::start(kind).await;
    let a = rig.gateway().await;
    let (brief, bare_kick) =
        (ban("asha", None, ms(200)), Revocation { at: wall(), ..ban("ben", None, Duration::ZERO) });
    a.revoke(&[Revocation { until: 1, ..brief.clone() }]).await.unwrap();
    a.revoke(std::slice::from_ref(&bare_kick)).await.unwrap();
    a.revoke(std::slice::from_ref(&brief)).await.unwrap();
    eventually("the brief ban to be forgotten", async || {
        a.beat().await;
        a.all_revocations().await.unwrap().1 == std::slice::from_ref(&bare_kick)
    })
    .await;
    assert!(wall() >= brief.until);
}
