//! Grouping, filters, order and paging, against the protocol's rules done in the plainest way.

use std::collections::BTreeSet;
use std::sync::Arc;

use presenced::model::{Entry, Lease};
use presenced::protocol::{Filter, Limit, Profile, State, Status, Text, Timestamp, UserId, ViewerCursor};
use presenced::room::{Query, RosterSnapshot};
use proptest::prelude::*;
use proptest::{collection::vec, option, sample::select, sample::subsequence};
use serde_json::{Value, json};

const USERS: &[&str] = &["10", "9", "B", "a", "a b", "é"];
/// From best to worst.
const STATUSES: &[Status] = &[Status::Active, Status::Idle, Status::Away];

fn user() -> impl Strategy<Value = UserId> {
    select(USERS).prop_map(|user| user.parse().unwrap())
}

fn text() -> impl Strategy<Value = Option<Text>> {
    option::weighted(0.4, select(&["", "x", "y"]).prop_map(|text| text.to_owned().try_into().unwrap()))
}

/// No two change at the same moment, since the protocol does not say which is then the best.
fn entries() -> impl Strategy<Value = Vec<Arc<Entry>>> {
    let entry = (user(), select(STATUSES), any::<bool>(), text(), text(), 0..4u64, 0..4u64, any::<[bool; 4]>());
    vec(entry, 0..14).prop_map(|entries| {
        let entry = |(at, (user, status, reconnecting, viewing, activity, since, changed, given)): (u64, _)| {
            let given: [bool; 4] = given;
            let [name, avatar, color, info] = given.map(|given| given.then(|| at.to_string()));
            let info = info.map(|info| serde_json::from_str(&info).unwrap());
            let [name, avatar, color] = [name, avatar, color].map(|text| text.map(Arc::from));
            let changed: u64 = changed;
            Arc::new(Entry {
                state: State { status, viewing, activity, ..State::default() },
                profile: Profile { name, avatar, color, info },
                changed_at: changed * 100 + at,
                reconnecting,
                ..Entry::new(format!("c{at:06}").parse().unwrap(), user, Lease::of_gateway(1), since)
            })
        };
        (0..).zip(entries).map(entry).collect()
    })
}

fn filter() -> impl Strategy<Value = Filter> {
    let filter = (text(), text(), subsequence(STATUSES, 0..=2));
    filter.prop_map(|(viewing, activity, status)| Filter { viewing, activity, status })
}

fn oracle(entries: &[Arc<Entry>], filter: &Filter, exclude: &[Option<UserId>]) -> Vec<Value> {
    let passes = |wanted: &Option<Text>, actual: &Option<Text>| wanted.is_none() || wanted == actual;
    let badness = |entry: &Entry| STATUSES.iter().position(|status| *status == entry.state.status).unwrap();
    let mut viewers = Vec::new();
    for user in entries.iter().map(|entry| &entry.user).collect::<BTreeSet<_>>() {
        let mut tabs: Vec<_> = entries.iter().filter(|tab| tab.user == *user).collect();
        tabs.retain(|tab| passes(&filter.viewing, &tab.state.viewing) && passes(&filter.activity, &tab.state.activity));
        let Some(status_before_dropping) = tabs.iter().map(|tab| badness(tab)).min() else { continue };
        let unwanted = !filter.status.is_empty() && !filter.status.contains(&STATUSES[status_before_dropping]);
        if unwanted || exclude.contains(&Some(user.clone())) {
            continue;
        }
        tabs.sort_by_key(|tab| (if tab.reconnecting { 3 } else { badness(tab) }, u64::MAX - tab.changed_at));
        let (best, unnamed) = (tabs[0], Profile::default());
        let mut viewer = json!({
            "userId": user,
            "id": best.id,
            "status": if best.reconnecting { Status::Reconnecting } else { best.state.status },
            "viewing": best.state.viewing,
            "activity": tabs.iter().find_map(|tab| tab.state.activity.as_ref()),
            "name": tabs.iter().find_map(|tab| tab.profile.name.as_deref()).unwrap_or(unnamed.name(user)),
            "color": tabs.iter().find_map(|tab| tab.profile.color.as_deref()).unwrap_or(unnamed.color(user)),
            "avatar": tabs.iter().find_map(|tab| tab.profile.avatar.as_ref()),
            "info": tabs.iter().find_map(|tab| tab.profile.info.as_ref()),
            "connections": tabs.len(),
            "since": tabs.iter().map(|tab| tab.since).min().map(Timestamp),
        });
        viewer.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        viewers.push(viewer);
    }
    viewers.sort_by_key(place);
    viewers
}

fn place(viewer: &Value) -> (bool, String, Vec<u8>) {
    (viewer["activity"].is_null(), viewer["since"].to_string(), viewer["userId"].as_str().unwrap().into())
}

fn page(roster: &RosterSnapshot, filter: &Filter, exclude: &[Option<UserId>; 2], after: &Value, limit: usize) -> Value {
    let after: Option<ViewerCursor> = serde_json::from_value(after.clone()).unwrap();
    let query = Query { exclude: exclude.each_ref().map(Option::as_ref), after: after.as_ref(), limit: Limit(limit) };
    json!(roster.list(filter).page(&"doc".parse().unwrap(), query))
}

proptest! {
    #![proptest_config(crate::seeded(300))]

    /// One roster is asked more questions than it keeps the answers to.
    #[test]
    fn viewers_are_grouped_filtered_and_ordered_by_the_rules(
        entries in entries(),
        filters in vec(filter(), 12),
        exclude in [option::of(user()), option::of(user())],
        limit in 0..8usize,
    ) {
        let roster = RosterSnapshot::of_store(entries.clone(), 1);
        for filter in filters.iter().chain(filters.iter().rev()) {
            let (all, page) = (oracle(&entries, filter, &exclude), page(&roster, filter, &exclude, &Value::Null, limit));
            let listed = &all[..limit.min(all.len())];
            prop_assert_eq!(&page["viewers"], &json!(listed), "{:?}", filter);
            prop_assert_eq!(json!([page["count"], page["more"]]), json!([all.len(), all.len() - listed.len()]));
        }
    }

    #[test]
    fn each_page_goes_on_from_the_last_even_if_the_room_has_changed(
        rooms in vec(entries(), 1..3),
        exclude in [option::of(user()), option::of(user())],
        limit in 1..4usize,
    ) {
        let (mut after, mut last, filter) = (Value::Null, None, Filter::default());
        for entries in rooms.iter().cycle() {
            let all = oracle(entries, &filter, &exclude);
            let rest: Vec<_> = all.iter().filter(|viewer| Some(place(viewer)) > last).collect();
            let page = page(&RosterSnapshot::of_store(entries.clone(), 1), &filter, &exclude, &after, limit);
            prop_assert_eq!(&page["viewers"], &json!(rest[..limit.min(rest.len())]));
            prop_assert_eq!(&page["count"], all.len());
            prop_assert_eq!(page["next"].is_string(), rest.len() > limit);
            if rest.len() <= limit {
                break;
            }
            after = page["next"].clone();
            last = Some(place(rest[limit - 1]));
        }
    }
}
