//! Viewers with no socket, who have a lease of their own, and kicks, which end them too.

use std::sync::Arc;

use super::rig::*;

on_both_stores! {
    putting_a_viewer_is_silent_unless_it_changes_something,
    a_viewers_lease_holds_one_id,
    a_removed_viewer_returns_under_a_new_id,
    a_viewers_lease_runs_out_unless_it_is_renewed,
    a_kick_ends_all_of_a_users_entries_in_one_room,
    a_kick_goes_in_chunks_and_leaves_the_rest_on_their_leases,
}

async fn start(kind: Kind) -> (Rig, RoomId, Gateway, Arc<Entry>) {
    let (rig, room) = (Rig::start(kind).await, room("doc"));
    let (a, bot) = (rig.gateway_in(&room).await, viewer(999_999, "bot", &room));
    assert_eq!(a.find_viewer(&room, &bot.lease).await, Ok(None));
    assert_eq!(a.put_viewer(&room, &bot, LONG).await.unwrap().unwrap(), 1);
    assert_eq!(a.ops().await, [put(&bot)]);
    (rig, room, a, bot)
}

async fn putting_a_viewer_is_silent_unless_it_changes_something(kind: Kind) {
    let (_rig, room, a, bot) = start(kind).await;
    let revised = Arc::new(Entry { revision: 1, ..Entry::clone(&bot) });
    for (entry, count) in [(&bot, 0), (&revised, 1), (&bot, 0)] {
        assert_eq!(a.put_viewer(&room, entry, LONG).await.unwrap().unwrap(), count);
    }
    assert_eq!(a.ops().await, [put(&revised)]);
    assert_eq!(a.find_viewer(&room, &bot.lease).await, Ok(Some(revised)));
}

async fn a_viewers_lease_holds_one_id(kind: Kind) {
    let (_rig, room, a, bot) = start(kind).await;
    assert_eq!(a.put_viewer(&room, &viewer(2, "bot", &room), ms(1)).await, Ok(None));
    outlast_a_millisecond().await;
    assert_eq!(a.expired(HOME, 10).await.unwrap(), [], "a refused put leaves the lease as it was");
    assert_eq!(a.stored(&room).await, [put(&bot)]);
}

async fn a_removed_viewer_returns_under_a_new_id(kind: Kind) {
    let (_rig, room, a, bot) = start(kind).await;
    let (tab, again) = (a.entry(1, "bot"), viewer(2, "bot", &room));
    a.put(&room, &tab).await;
    for count in [1, 0] {
        assert_eq!(a.remove_viewer(&room, &bot.lease).await.unwrap(), count);
    }
    assert_eq!(a.find_viewer(&room, &bot.lease).await, Ok(None));
    assert_eq!(a.put_viewer(&room, &bot, LONG).await, Ok(None));
    a.put_viewer(&room, &again, LONG).await.unwrap().unwrap();
    assert_eq!(a.ops().await, [put(&tab), removal(&bot, Reason::Closed), put(&again)]);
}

async fn a_viewers_lease_runs_out_unless_it_is_renewed(kind: Kind) {
    let (_rig, room, a, bot) = start(kind).await;
    for (renewed, expired) in [(true, 0), (false, 1)] {
        a.put_viewer(&room, &bot, ms(1)).await.unwrap().unwrap();
        outlast_a_millisecond().await;
        assert_eq!(a.expired(HOME, 10).await.unwrap(), [(bot.lease.clone(), room.clone())]);
        if renewed {
            a.put_viewer(&room, &bot, LONG).await.unwrap().unwrap();
        }
        assert_eq!(a.expire(&room, &bot.lease).await.unwrap(), expired);
        assert!(!a.renew_lease().await.any_expired);
    }
    assert_eq!(a.ops().await, [removal(&bot, Reason::Expired)]);
}

async fn a_kick_ends_all_of_a_users_entries_in_one_room(kind: Kind) {
    let (rig, doc, a, bot) = start(kind).await;
    let (b, other) = (rig.gateway().await, room("doc 2"));
    let [here, there, namesake] = [a.entry(1, "bot"), b.entry(2, "bot"), a.entry(3, "bot 2")];
    a.write(&doc, &puts([&here, &namesake])).await.unwrap();
    b.put(&doc, &there).await;
    a.put(&other, &here).await;
    a.events().await;

    for count in [3, 0] {
        assert_eq!(b.kick(&doc, &bot.user).await.unwrap(), count);
    }
    assert_eq!(by_id(a.ops().await), [&here, &there, &bot].map(|entry| removal(entry, Reason::Kicked)));
    assert_eq!(a.roster(&doc).await.entries, [namesake.into()]);
    assert_eq!(a.list(Scope::User(&bot.user)).await, [other]);
    assert_eq!(a.put_viewer(&doc, &bot, LONG).await, Ok(None));
}

/// Whoever kicks may die between two chunks, and an entry with no lease would never be swept.
async fn a_kick_goes_in_chunks_and_leaves_the_rest_on_their_leases(kind: Kind) {
    let (_rig, room, a, bot) = start(kind).await;
    let tabs: Vec<_> = (0..CHUNK).map(|id| a.entry(id, "bot")).collect();
    a.write(&room, &puts(&tabs)).await.unwrap();
    a.put_viewer(&room, &bot, ms(1)).await.unwrap().unwrap();
    outlast_a_millisecond().await;

    assert_eq!(a.kick(&room, &bot.user).await.unwrap(), CHUNK);
    assert_eq!(a.expired(HOME, 10).await.unwrap(), [(bot.lease.clone(), room.clone())]);
    assert_eq!(a.kick(&room, &bot.user).await.unwrap(), 1);
    assert!(!a.renew_lease().await.any_expired);
}
