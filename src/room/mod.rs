//! One room as one gateway sees it: pure logic that is told the time and hands back what to do.
//!
//! ```text
//! sockets ── members, events, leaving ──▶ ┌──────┐ ── frames, crowd ──▶ sockets
//!                                         │ Room │
//!   store ── learn ─────────────────────▶ └──────┘ ── outbox ─────────▶ store
//! ```
//!
//! Waiting, sending and storing are left to the hub.

pub mod audit;
mod crowd;
mod events;
mod frames;
mod learn;
mod leaving;
mod members;
mod outbox;
mod pace;
mod peer;
pub mod sample;
mod tombstones;
mod viewers;

use crate::model::{Batch, Entry, Lease, RosterOp, RosterWrite, Tombstone};
pub use events::Budget;
pub use frames::Delivery;
pub use members::{Arrival, MemberKey};
pub use pace::Steps;
pub use viewers::{Query, RosterSnapshot};

use crate::protocol::{Close, ConnId, Reason, Relayed, RoomId};
use peer::{Fields, Peer, Shown};
use slab::Slab;
use std::{
    cmp::Reverse,
    collections::{BinaryHeap, HashMap},
    sync::Arc,
    time::{Duration, Instant},
};

#[derive(Clone, Debug)]
pub struct Settings {
    pub steps: Steps,
    pub sample: usize,
    pub sample_hold: Duration,
    pub sample_age: Duration,
    pub max_entry_bytes: usize,
    pub max_tick_event_bytes: usize,
    pub heartbeat: Duration,
    pub grace: Duration,
    pub lease: Duration,
    pub tombstone: Duration,
}

/// A member's socket. No method may block or call back into the room.
pub trait Outlet: Send + Sync {
    fn send(&self, frame: &[u8], now: Instant);
    /// Whether an earlier frame is still unfinished.
    fn is_blocked(&self) -> bool;
    fn close(&self, code: Close, why: &str);
}

/// Indexes `Room::peers`. A key is freed only by a flush, after every sample has let go of it.
type PeerKey = usize;

pub struct Room {
    id: RoomId,
    settings: Arc<Settings>,
    gateway: Lease,
    rng: fastrand::Rng,
    /// An instant, and the milliseconds since 1970 at it.
    epoch: (Instant, u64),

    peers: Slab<Peer>,
    by_id: HashMap<ConnId, PeerKey>,
    /// How many peers the clients will have after the next frame.
    size: usize,
    /// How many entries each other gateway has here.
    gateways: HashMap<Lease, usize>,
    /// How many hang on this gateway's lease.
    credited: usize,
    /// When an entry that the store lacks will have been missing for a lease.
    missing_due: Option<Instant>,
    /// The store credits this gateway with an entry that is not here, which only this gateway will remove.
    has_strays: bool,
    members: Slab<members::Member>,
    tombstones: tombstones::Tombstones,
    deadlines: BinaryHeap<Reverse<(Instant, ConnId)>>,
    degraded: bool,
    /// Counts changes that can alter who is viewing.
    edition: u64,
    census: Option<Arc<RosterSnapshot>>,
    /// Counts movements, to order them even within one instant.
    stirs: u64,

    news: News,
    pace: pace::Pace,
    crowd: Option<Box<crowd::Crowd>>,
    event_budget: Budget,
    outbox: outbox::Outbox,
    /// The number of the last batch from each gateway.
    batches: HashMap<Lease, u64>,
}

/// What the next frame must tell.
#[derive(Default)]
struct News {
    peers: Vec<PeerKey>,
    events: Vec<Relayed>,
    event_bytes: usize,
}

impl Room {
    pub fn new(id: RoomId, settings: Arc<Settings>, gateway: Lease, seed: u64, epoch: (Instant, u64)) -> Self {
        Self {
            id,
            pace: pace::Pace::new(settings.steps),
            settings,
            gateway,
            rng: fastrand::Rng::with_seed(seed),
            epoch,
            // Many rooms never have a second entry.
            peers: Slab::with_capacity(1),
            by_id: HashMap::new(),
            size: 0,
            gateways: HashMap::new(),
            credited: 0,
            missing_due: None,
            has_strays: false,
            members: Slab::with_capacity(1),
            tombstones: tombstones::Tombstones::default(),
            deadlines: BinaryHeap::new(),
            degraded: false,
            edition: 0,
            census: None,
            stirs: 0,
            news: News::default(),
            crowd: None,
            event_budget: Budget::default(),
            outbox: outbox::Outbox::default(),
            batches: HashMap::new(),
        }
    }

    /// The wall clock can be stepped, so a room that stays open for long is told it again.
    pub fn set_epoch(&mut self, epoch: (Instant, u64)) {
        self.epoch = epoch;
    }

    pub fn has_members(&self) -> bool {
        !self.members.is_empty()
    }

    pub fn is_crowd(&self) -> bool {
        self.crowd.is_some()
    }

    /// Indexes `Steps::ticks`.
    pub fn step(&self) -> usize {
        self.pace.step
    }

    pub fn is_degraded(&self) -> bool {
        self.degraded
    }

    pub fn edition(&self) -> u64 {
        self.edition
    }

    /// Everyone in the room, on all gateways.
    pub fn census(&mut self) -> Arc<RosterSnapshot> {
        let present = self.peers.iter().filter(|(_, peer)| peer.is_present());
        self.census
            .get_or_insert_with(|| RosterSnapshot::new(present.map(|(_, peer)| peer.entry.clone()).collect()))
            .clone()
    }

    /// When `handle_deadlines` next has something to do.
    pub fn next_deadline(&self) -> Option<Instant> {
        self.deadlines.peek().map(|Reverse((deadline, _))| *deadline)
    }

    fn wall(&self, now: Instant) -> u64 {
        self.epoch.1 + now.saturating_duration_since(self.epoch.0).as_millis() as u64
    }

    /// Adds a peer that no client has yet.
    fn insert(&mut self, entry: Arc<Entry>, now: Instant) -> PeerKey {
        self.count_in(&entry.lease, now);
        let id = entry.id;
        let key = self.peers.insert(Peer::new(entry, now));
        self.by_id.insert(id, key);
        if self.peers[key].entry.state.activity.is_some() {
            self.stir(key, now);
        }
        key
    }

    /// Makes a peer present: for the first time, or again before its leaving was told.
    fn reveal(&mut self, key: PeerKey, now: Instant) {
        let peer = &mut self.peers[key];
        if !peer.is_present() {
            peer.gone = None;
            peer.shown = peer.shown.max(Shown::Next);
            self.size += 1;
            self.roster_changed();
            self.note(key, Fields::empty(), now);
        }
    }

    fn set_entry(&mut self, key: PeerKey, entry: Arc<Entry>, now: Instant) {
        let (old, fields) = self.peers[key].replace_entry(entry.clone());
        if old.lease != entry.lease {
            self.count_in(&entry.lease, now);
            self.count_out(&old.lease);
        }
        if self.peers[key].is_present() {
            self.roster_changed();
        }
        // A summary can change with no field, when another of somebody's tabs becomes their best.
        if !fields.is_empty() || self.is_crowd() {
            self.note(key, fields, now);
        }
    }

    fn depart(&mut self, key: PeerKey, reason: Reason, now: Instant) {
        let peer = &mut self.peers[key];
        self.size -= usize::from(peer.is_present());
        (peer.gone, peer.own, peer.missing_since) = (Some(reason), None, None);
        self.roster_changed();
        self.note(key, Fields::empty(), now);
    }

    /// Frees a peer whose leaving has been told.
    fn forget(&mut self, key: PeerKey) {
        let entry = self.peers.remove(key).entry;
        self.by_id.remove(&entry.id);
        self.count_out(&entry.lease);
    }

    /// Puts a peer into the next frame.
    fn note(&mut self, key: PeerKey, fields: Fields, now: Instant) {
        if fields.intersects(Fields::STIRRING) {
            self.stir(key, now);
        }
        let peer = &mut self.peers[key];
        if peer.shown == Shown::Not && peer.gone.is_none() {
            return;
        }
        peer.changed |= fields;
        if peer.news.is_none() {
            peer.news = Some(self.news.peers.len());
            self.news.peers.push(key);
        }
        self.pace.want_frame(Some(key), now);
    }

    fn stir(&mut self, key: PeerKey, now: Instant) {
        self.stirs += 1;
        self.peers[key].stirred = (self.stirs, now);
    }

    fn roster_changed(&mut self) {
        self.edition += 1;
        self.census = None;
    }

    fn count_in(&mut self, lease: &Lease, now: Instant) {
        if *lease == self.gateway {
            self.credited += 1;
        } else if lease.is_gateway() {
            let entries = self.gateways.entry(lease.clone()).or_default();
            *entries += 1;
            if *entries == 1 {
                self.republish(now);
            }
        }
    }

    fn count_out(&mut self, lease: &Lease) {
        if *lease == self.gateway {
            self.credited -= 1;
        } else if let Some(entries) = self.gateways.get_mut(lease) {
            *entries -= 1;
            if *entries == 0 {
                self.gateways.remove(lease);
            }
        }
    }
}
