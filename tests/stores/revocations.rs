//! Revocations, which every gateway holds.

use super::rig::*;

on_both_stores! {
    revocations_are_kept_versioned_and_published_to_every_connected_gateway,
    a_revocation_is_forgotten_in_its_own_time,
    paging_yields_each_revocation_once_though_thousands_end_together,
    paging_goes_on_from_a_revocation_that_has_been_forgotten,
    the_store_tells_its_time,
}

fn revocation(of: &str, rooms: Option<&str>, lasts: Duration) -> Revocation {
    let rooms = rooms.map(|pattern| pattern.to_owned().try_into().unwrap());
    Revocation::new(user(of), rooms, 1, wall() + lasts.as_millis() as u64)
}

async fn revocations_are_kept_versioned_and_published_to_every_connected_gateway(kind: Kind) {
    let rig = Rig::start(kind).await;
    let (a, b) = (rig.gateway().await, rig.gateway().await);
    let revocations = [
        revocation("asha", None, LONG),
        revocation("asha", Some("doc:*"), LONG * 2),
        revocation("\"日本\"", Some("*"), LONG * 3),
    ];
    assert_eq!(a.all_revocations().await, Ok((0, vec![])));

    let mut before = 0;
    for (added, kept) in [(&revocations[..1], &revocations[..1]), (&revocations[..], &revocations[..])] {
        a.revoke(added).await.unwrap();
        let (after, stored) = b.all_revocations().await.unwrap();
        assert!(after > before);
        assert_eq!((&stored[..], b.renew_lease().await.revocations), (kept, after));
        for gateway in [&a, &b] {
            assert_eq!(
                gateway.events().await,
                [StoreEvent::Revocations { before, after, revocations: added.to_vec() }]
            );
        }
        before = after;
    }

    rig.empty().await;
    assert_eq!(b.renew_lease().await.revocations, 0);
    a.revoke(&revocations).await.unwrap();
    assert!(b.renew_lease().await.revocations > before);
}

async fn a_revocation_is_forgotten_in_its_own_time(kind: Kind) {
    let rig = Rig::start(kind).await;
    let a = rig.gateway().await;
    let (brief, bare_kick) =
        (revocation("asha", None, ms(200)), Revocation { at: wall(), ..revocation("ben", None, Duration::ZERO) });
    a.revoke(&[Revocation { until: 1, ..brief.clone() }]).await.unwrap();
    a.revoke(std::slice::from_ref(&bare_kick)).await.unwrap();
    a.revoke(std::slice::from_ref(&brief)).await.unwrap();
    eventually("the brief revocation to be forgotten", async || {
        a.renew_lease().await;
        a.all_revocations().await.unwrap().1 == std::slice::from_ref(&bare_kick)
    })
    .await;
    assert!(wall() >= brief.until);
}

async fn paging_yields_each_revocation_once_though_thousands_end_together(kind: Kind) {
    let rig = Rig::start(kind).await;
    let (a, template) = (rig.gateway().await, revocation("asha", None, LONG));
    // Many locales order these otherwise than their bytes do.
    let name = |number: usize| format!("{}{number}", ["a", "B", "é", "_", "日"][number % 5]);
    let numbered = |number| {
        let until = template.until + (number / 2500) as u64;
        Revocation { user: user(&name(number)), until, ..template.clone() }
    };
    let mut expected: Vec<_> = (0..3000).map(numbered).collect();
    a.revoke(&expected).await.unwrap();

    let (mut found, mut after) = (Vec::new(), None);
    for number in 0.. {
        let page = a.revocations(after.as_ref(), 97).await.unwrap();
        assert!(page.revocations.len() <= 97 && number < 40);
        found.extend(page.revocations);
        after = page.next;
        if after.is_none() {
            break;
        }
        // One that sorts first shifts the rank of all the others.
        a.revoke(&[Revocation { user: user(&format!("!{number}")), ..template.clone() }]).await.unwrap();
    }
    found.sort();
    expected.sort();
    assert!(found == expected, "found {} of {}", found.len(), expected.len());
}

async fn paging_goes_on_from_a_revocation_that_has_been_forgotten(kind: Kind) {
    let rig = Rig::start(kind).await;
    let a = rig.gateway().await;
    let lasting = [revocation("ben", None, LONG), revocation("chen", None, LONG * 2)];
    a.revoke(&lasting).await.unwrap();

    // On a busy machine, the brief one can end before it is read.
    let mut cursor = None;
    eventually("a page that ends at a brief revocation", async || {
        a.revoke(&[revocation("asha", None, ms(200))]).await.unwrap();
        let page = a.revocations(None, 1).await.unwrap();
        cursor = page.next;
        page.revocations[0].user == user("asha")
    })
    .await;
    eventually("it to be forgotten", async || {
        a.renew_lease().await;
        a.revoke(&lasting).await.unwrap();
        a.all_revocations().await.unwrap().1 == lasting
    })
    .await;
    assert_eq!(a.revocations(cursor.as_ref(), 5).await.unwrap().revocations, lasting);
}

async fn the_store_tells_its_time(kind: Kind) {
    let rig = Rig::start(kind).await;
    let a = rig.gateway().await;
    let times = [wall(), a.unix_ms().await.unwrap(), a.renew_lease().await.unix_ms, wall()];
    assert!(times.is_sorted(), "{times:?}");
}
