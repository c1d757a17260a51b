//! A walk through a list's pages, while the people in it change places.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use presenced::model::{Entry, Lease};
use presenced::protocol::{Filter, Limit, Rank, Text, UserId};
use presenced::room::{Query, RosterSnapshot};
use proptest::collection::vec;
use proptest::prelude::*;

const TABS: usize = 16;

#[derive(Clone, Copy, Debug)]
enum Change {
    StartOrStopTyping,
    TypeSomethingElse,
    SwitchSection,
}

fn changes(most: usize) -> impl Strategy<Value = Vec<(usize, Change)>> {
    let change = prop::sample::select(&[Change::StartOrStopTyping, Change::TypeSomethingElse, Change::SwitchSection]);
    vec((0..TABS, change), 0..most)
}

fn text(text: &str) -> Option<Text> {
    Some(text.to_owned().try_into().unwrap())
}

/// A roster that is versioned and stamped as a store does it.
struct Stored {
    tabs: Vec<Entry>,
    version: u64,
}

impl Stored {
    fn new(users: usize) -> Self {
        let tab = |at: usize| {
            let (id, user) = (format!("c{at:06}").parse().unwrap(), (at % users).to_string().parse().unwrap());
            let mut tab = Entry::new(id, user, Lease::of_gateway(1), (at * 7 % 10) as u64);
            tab.state.viewing = text("x");
            tab
        };
        Self { tabs: (0..TABS).map(tab).collect(), version: 10 }
    }

    fn apply(&mut self, (at, change): (usize, Change)) {
        self.version += 1;
        let tab = &mut self.tabs[at];
        let mut state = tab.state.clone();
        match change {
            Change::StartOrStopTyping => state.activity = state.activity.xor(text("typing")),
            Change::TypeSomethingElse => state.activity = state.activity.and(text(&self.version.to_string())),
            Change::SwitchSection => state.viewing = text(if state.viewing == text("x") { "y" } else { "x" }),
        }
        tab.activity_version = state.activity.as_ref().map(|_| tab.activity_version.unwrap_or(self.version));
        tab.set_state(state, self.version);
    }

    fn snapshot(&self) -> Arc<RosterSnapshot> {
        RosterSnapshot::of_store(self.tabs.iter().cloned().map(Arc::new).collect(), self.version)
    }

    fn ranks(&self, filter: &Filter) -> BTreeMap<UserId, Rank> {
        self.snapshot().list(filter).iter().map(|viewer| (viewer.user_id.clone(), viewer.rank())).collect()
    }
}

struct Walk {
    listed: Vec<UserId>,
    /// Who passed the filter at every moment.
    throughout: BTreeSet<UserId>,
    /// Those of them whose rank never changed, in order.
    unmoved: Vec<UserId>,
}

fn walk(mut stored: Stored, filter: &Filter, limit: usize, between_pages: Vec<Vec<(usize, Change)>>) -> Walk {
    let (mut unmoved, mut between_pages) = (stored.ranks(filter), between_pages.into_iter());
    let (mut throughout, mut listed, mut after) = (unmoved.keys().cloned().collect::<BTreeSet<_>>(), Vec::new(), None);
    for _ in 0..TABS * 4 {
        let (room, list) = ("doc".parse().unwrap(), stored.snapshot().list(filter));
        let page = list.page(&room, Query { exclude: [None; 2], after: after.as_ref(), limit: Limit(limit) });
        assert!(page.viewers.is_sorted_by(|a, b| a.rank() < b.rank()) && page.viewers.len() <= limit);
        listed.extend(page.viewers.iter().map(|viewer| viewer.user_id.clone()));
        after = page.next;
        if after.is_none() {
            let ranks: BTreeSet<_> = unmoved.into_values().collect();
            return Walk { listed, throughout, unmoved: ranks.into_iter().map(|rank| rank.user).collect() };
        }
        for change in between_pages.next().unwrap_or_default() {
            stored.apply(change);
            let ranks = stored.ranks(filter);
            throughout.retain(|user| ranks.contains_key(user));
            unmoved.retain(|user, rank| ranks.get(user) == Some(rank));
        }
    }
    panic!("the walk does not end");
}

proptest! {
    #![proptest_config(crate::seeded(500))]

    #[test]
    fn a_walk_misses_nobody_who_was_there_throughout(
        users in 4..=TABS, filtered: bool, limit in 1..5usize, before in changes(20), during in vec(changes(5), 20),
    ) {
        let mut stored = Stored::new(users);
        before.into_iter().for_each(|change| stored.apply(change));
        let filter = Filter { viewing: text("x").filter(|_| filtered), ..Filter::default() };
        let walk = walk(stored, &filter, limit, during);
        prop_assert!(walk.throughout.is_subset(&walk.listed.iter().cloned().collect()), "{:?}", walk.listed);
    }

    #[test]
    fn those_who_kept_their_place_are_listed_once_and_in_order(
        users in 4..=TABS, filtered: bool, limit in 1..5usize, before in changes(20), during in vec(changes(5), 20),
    ) {
        let mut stored = Stored::new(users);
        before.into_iter().for_each(|change| stored.apply(change));
        let filter = Filter { viewing: text("x").filter(|_| filtered), ..Filter::default() };
        // Of someone with several tabs, a page cannot tell whether a change to one of them moved the person.
        let has_one_tab = |tab: usize| tab % users + users >= TABS;
        let during = during.into_iter().map(|changes| changes.into_iter().filter(|(tab, _)| has_one_tab(*tab)).collect());
        let mut walk = walk(stored, &filter, limit, during.collect());
        walk.listed.retain(|user| walk.unmoved.contains(user));
        prop_assert_eq!(walk.listed, walk.unmoved);
    }
}
