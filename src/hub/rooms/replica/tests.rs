use super::*;
use crate::{
    model::{Entry, RosterOp},
    room::{Settings, Tiers},
};

const TIMING: LeaseTiming = LeaseTiming::new(Duration::from_secs(10));

/// A watched room and its replica, at a moment that does not move by itself.
struct Watched {
    replica: Replica,
    room: Room,
    now: Instant,
}

fn put(number: usize) -> RosterOp {
    let (id, user) = (format!("c{number:06}").parse().unwrap(), number.to_string().parse().unwrap());
    RosterOp::Put(Entry::new(id, user, Lease::of_gateway(2 << 16), 0).into())
}

impl Watched {
    /// Its first repair is under way.
    fn new() -> Self {
        let second = Duration::from_secs(1);
        let settings = Settings {
            tiers: Tiers { ticks: [second; 3], above: [50, 200] },
            sample: 20,
            sample_hold: second,
            sample_age: second,
            max_entry_bytes: 4096,
            max_tick_event_bytes: 4096,
            grace: second,
            lease: TIMING,
            tombstone: second * 60,
            shared: true,
        };
        let (gateway, now) = (Lease::of_gateway(1 << 16), Instant::now());
        let replica = Replica::new(gateway.clone(), TIMING, now, now);
        let mut watched = Self { replica, room: Room::new(settings.into(), gateway, 1), now };
        watched.start(JobKind::Repair, Interest::Roster);
        watched
    }

    /// It has read one entry, at version 10.
    fn live() -> Self {
        let mut watched = Self::new();
        watched.repaired(Duration::ZERO);
        watched
    }

    fn next(&self, wanted: Interest) -> Option<(JobKind, Duration)> {
        self.replica.next_job(&self.room, wanted, self.now).map(|(kind, due)| (kind, due - self.now))
    }

    fn start(&mut self, kind: JobKind, wanted: Interest) -> Job {
        assert_eq!(self.next(wanted), Some((kind, Duration::ZERO)));
        self.replica.start(kind, &mut self.room, wanted, self.now)
    }

    fn finish(&mut self, outcome: Outcome) {
        self.replica.finish(outcome, &mut self.room, self.now);
    }

    fn repaired(&mut self, recovers_in: Duration) {
        self.finish(Outcome::Repaired(Repaired { version: 10, recovers_in, ops: vec![put(10)] }));
    }

    /// Someone joins, which takes the room from one version to the next.
    fn change(&mut self, before: Version) {
        let change = Change { before, after: before + 1, request_motion: None, ops: vec![put(before as usize + 1)] };
        self.replica.receive(Published::Change(change.into()), &mut self.room, self.now);
    }

    fn count(&mut self) -> usize {
        self.room.snapshot().entries().len()
    }
}

#[test]
fn changes_apply_in_the_order_of_their_versions_and_only_once() {
    let mut watched = Watched::live();
    [10, 11, 10, 3].into_iter().for_each(|before| watched.change(before));
    assert_eq!((watched.count(), watched.next(Interest::Roster)), (3, None));
    assert!(watched.replica.is_current());
}

#[test]
fn a_skipped_version_leads_to_a_repair() {
    let mut watched = Watched::live();
    watched.change(11);
    assert!(watched.count() == 1 && !watched.replica.is_current());
    watched.start(JobKind::Repair, Interest::Roster);
}

#[test]
fn of_the_changes_during_a_repair_only_those_after_its_answer_apply() {
    let mut watched = Watched::new();
    [8, 9, 10].into_iter().for_each(|before| watched.change(before));
    assert_eq!((watched.count(), watched.next(Interest::Roster)), (0, None));
    watched.repaired(Duration::ZERO);
    assert_eq!((watched.count(), watched.replica.verified().map(|(version, _)| version)), (2, Some(11)));
}

#[test]
fn a_reconnection_or_a_full_buffer_during_a_repair_leads_to_another() {
    let reconnect = |watched: &mut Watched| watched.replica.reconnected(&mut watched.room, watched.now);
    let overflow = |watched: &mut Watched| (0..=MAX_BUFFERED).for_each(|_| watched.change(1));
    for mishap in [reconnect as fn(&mut Watched), overflow] {
        let mut watched = Watched::new();
        mishap(&mut watched);
        watched.repaired(Duration::ZERO);
        watched.start(JobKind::Repair, Interest::Roster);
    }
}

#[test]
fn a_roster_read_during_a_recovery_is_read_again_at_its_end() {
    let mut watched = Watched::new();
    watched.repaired(TIMING.recovery());
    assert!(watched.replica.is_loaded() && !watched.replica.is_current());
    assert_eq!(watched.next(Interest::Roster), Some((JobKind::Repair, TIMING.recovery())));
}

#[test]
fn a_failed_repair_degrades_the_room_until_one_succeeds() {
    let mut watched = Watched::new();
    watched.finish(Outcome::Failed(RosterWrite::default()));
    assert!(watched.room.is_degraded());
    assert_eq!(watched.next(Interest::Roster), Some((JobKind::Repair, TIMING.renewal_interval())));

    watched.now += TIMING.renewal_interval();
    watched.start(JobKind::Repair, Interest::Roster);
    watched.repaired(Duration::ZERO);
    assert!(!watched.room.is_degraded());
}

#[test]
fn a_suspended_replica_waits_for_the_reconnection() {
    let mut watched = Watched::live();
    watched.replica.suspend(&mut watched.room, watched.now);
    watched.replica.mark_stale(&mut watched.room, watched.now);
    assert_eq!(watched.next(Interest::Roster), None);
    watched.replica.reconnected(&mut watched.room, watched.now);
    watched.start(JobKind::Repair, Interest::Roster);
}

#[test]
fn subscriptions_follow_the_interest() {
    let mut watched = Watched::live();
    assert!(matches!(watched.start(JobKind::Repair, Interest::Motion), Job::Repair(Interest::Motion, _)));
    watched.repaired(Duration::ZERO);
    for (wanted, channel) in [(Interest::Roster, Channel::Motion), (Interest::None, Channel::Roster)] {
        assert!(matches!(watched.start(JobKind::Unsubscribe, wanted), Job::Unsubscribe(ended) if ended == [channel]));
        assert!(!watched.replica.is_detached());
        watched.finish(Outcome::Done);
    }
    assert!(watched.replica.is_detached() && !watched.replica.is_loaded());
}
