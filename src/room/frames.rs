//! Turns what has changed into one frame for each member.
//!
//! Each change is encoded once. A small room's members then share one frame, and in a crowd each member's frame
//! is assembled from the pieces.

use super::{
    Outlet, PeerKey, Room,
    crowd::Usher,
    members::{Member, Stage},
    peer::{Fields, Peer, Shown},
};
use crate::{
    metrics::METRICS,
    protocol::{ConnId, Peers, ServerEvent},
};
use slab::Slab;
use std::{
    mem::take,
    ops::Range,
    sync::Arc,
    time::{Duration, Instant},
};

/// The frames of one flush, which can be sent without holding the room.
#[derive(Default)]
pub struct Delivery {
    text: Vec<u8>,
    parcels: Vec<(Arc<dyn Outlet>, Range<usize>)>,
}

impl Delivery {
    /// Sends up to `most` frames, and says whether any remain.
    pub fn send(&mut self, most: usize, now: Instant) -> bool {
        let (count, mut bytes) = (most.min(self.parcels.len()), 0);
        for (outlet, range) in self.parcels.drain(self.parcels.len() - count..) {
            bytes += range.len();
            outlet.send(&self.text[range], now);
        }
        METRICS.outgoing.count(count, bytes);
        !self.parcels.is_empty()
    }

    /// Makes a frame of the events that `write` appends. It is empty if there are none.
    fn frame(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> Range<usize> {
        let start = self.text.len();
        self.text.push(b'[');
        write(&mut self.text);
        if self.text.pop() == Some(b',') {
            self.text.push(b']');
        }
        start..self.text.len()
    }
}

/// The encoded news. Every piece ends in a comma.
struct Pieces {
    text: Vec<u8>,
    peers: Vec<Piece>,
    events: Vec<(Option<ConnId>, Range<usize>)>,
    has_leavings: bool,
}

#[derive(Default)]
struct Piece {
    /// `joined` or `changed`.
    entry: Range<usize>,
    cursor: Range<usize>,
    left: Range<usize>,
}

impl Pieces {
    fn encode(room: &Room) -> Self {
        let (news, text) = (&room.news, Vec::with_capacity(32 * room.news.peers.len()));
        let mut pieces =
            Self { text, peers: Vec::with_capacity(news.peers.len()), events: Vec::new(), has_leavings: false };
        for peer in news.peers.iter().map(|&key| &room.peers[key]) {
            let (id, mut piece) = (peer.entry.id, Piece::default());
            match (peer.shown, peer.gone) {
                (Shown::Already, Some(reason)) => piece.left = pieces.add(&ServerEvent::Left { id, reason }),
                (Shown::Already, None) => {
                    if !peer.changed.difference(Fields::CURSOR).is_empty() {
                        piece.entry = pieces.add(&ServerEvent::Changed { id, fields: peer.changes() });
                    }
                    if peer.changed.contains(Fields::CURSOR) {
                        piece.cursor = pieces.add_cursor(peer);
                    }
                }
                (_, None) if !room.is_crowd() => {
                    piece.entry = pieces.add(&ServerEvent::Joined { id, peer: peer.whole() })
                }
                _ => {}
            }
            pieces.has_leavings |= peer.gone.is_some();
            pieces.peers.push(piece);
        }
        pieces.events = news.events.iter().map(|event| (event.by, pieces.add(&ServerEvent::Event(event)))).collect();
        pieces
    }

    fn add(&mut self, event: &ServerEvent) -> Range<usize> {
        let start = self.text.len();
        event.append_to(&mut self.text);
        start..self.text.len()
    }

    fn add_cursor(&mut self, peer: &Peer) -> Range<usize> {
        let start = self.text.len();
        for part in ["\"", peer.entry.id.as_str(), "\":"] {
            self.text.extend_from_slice(part.as_bytes());
        }
        // Finite numbers into memory: this cannot fail.
        _ = serde_json::to_writer(&mut self.text, &peer.cursor());
        self.text.push(b',');
        start..self.text.len()
    }

    fn copy(&self, range: &Range<usize>, text: &mut Vec<u8>) {
        if !range.is_empty() {
            text.extend_from_slice(&self.text[range.clone()]);
        }
    }

    /// Entries, cursors, events and leavings, in that order, so that a parting word comes before the leaving.
    fn tell<'a>(&self, of: impl Iterator<Item = &'a Piece> + Clone, to: Option<ConnId>, text: &mut Vec<u8>) {
        of.clone().for_each(|piece| self.copy(&piece.entry, text));
        if of.clone().any(|piece| !piece.cursor.is_empty()) {
            text.extend_from_slice(br#"{"t":"cursors","c":{"#);
            of.clone().for_each(|piece| self.copy(&piece.cursor, text));
            text.pop();
            text.extend_from_slice(b"}},");
        }
        self.tell_events(to, text);
        of.for_each(|piece| self.copy(&piece.left, text));
    }

    fn tell_events(&self, to: Option<ConnId>, text: &mut Vec<u8>) {
        self.events.iter().filter(|(by, _)| by.is_none() || *by != to).for_each(|(_, event)| self.copy(event, text));
    }
}

/// Writes members' frames during one flush.
struct Composer<'a> {
    peers: &'a Slab<Peer>,
    pieces: Pieces,
    usher: Option<Usher<'a>>,
    tick: Duration,
    heartbeat: Duration,
    degraded: bool,
}

impl Composer<'_> {
    /// Whether the frame that a small room shares is the right one for `member`.
    fn can_share(&self, member: &Member, own: &Peer) -> bool {
        self.usher.is_none()
            && (member.stage, member.tick, member.degraded) == (Stage::Current, self.tick, self.degraded)
            && !self.pieces.events.iter().any(|(by, _)| *by == Some(own.entry.id))
    }

    fn own_frame(&self, member: &mut Member, own: PeerKey, text: &mut Vec<u8>) {
        let (id, stage) = (Some(self.peers[own].entry.id), std::mem::replace(&mut member.stage, Stage::Current));
        if stage != Stage::Current {
            self.snapshot(member, own, text);
        }
        if std::mem::replace(&mut member.tick, self.tick) != self.tick && stage != Stage::New {
            ServerEvent::Pace { tick: self.tick.as_millis() as u64 }.append_to(text);
        }
        // A snapshot replaces all that the client knows, which may include this.
        if std::mem::replace(&mut member.degraded, self.degraded) != self.degraded
            || (self.degraded && stage != Stage::Current)
        {
            ServerEvent::Degraded { on: self.degraded }.append_to(text);
        }
        match (stage, &self.usher) {
            (Stage::Current, Some(usher)) => self.sample(usher, member, own, text),
            (Stage::Current, None) => self.pieces.tell(self.pieces.peers.iter(), id, text),
            (Stage::Behind, _) => self.pieces.tell_events(id, text),
            _ => {}
        }
    }

    fn snapshot(&self, member: &mut Member, own: PeerKey, text: &mut Vec<u8>) {
        member.view = Default::default();
        let whole = |key: PeerKey| (self.peers[key].entry.id, self.peers[key].whole());
        let peers = match &self.usher {
            Some(usher) => {
                usher.resample(own, &mut member.view);
                member.view.sample.iter().copied().chain([own]).map(whole).collect()
            }
            None => self.peers.iter().filter(|(_, peer)| peer.is_present()).map(|(key, _)| whole(key)).collect(),
        };
        let entry = &self.peers[own].entry;
        ServerEvent::Snapshot {
            own: entry.id,
            resume: &format!("{}.{}", entry.id, entry.secret.as_deref().unwrap_or_default()),
            peers: Peers(peers),
            tick: self.tick.as_millis() as u64,
            heartbeat: self.heartbeat.as_millis() as u64,
            summary: self.usher.as_ref().map(|usher| usher.crowd.summary(&member.view)),
        }
        .append_to(text);
    }

    /// The news of the member's sample, and then how the sample itself has changed.
    fn sample(&self, usher: &Usher, member: &mut Member, own: PeerKey, text: &mut Vec<u8>) {
        let (view, piece) = (&mut member.view, |key: &PeerKey| self.pieces.peers.get(self.peers[*key].news?));
        // A member needs no news of its own cursor, unless that has been cleared.
        let own_news = piece(&own).filter(|piece| !piece.entry.is_empty() || self.peers[own].cursor().is_none());
        let news = own_news.into_iter().chain(view.sample.iter().filter_map(piece));
        self.pieces.tell(news, Some(self.peers[own].entry.id), text);
        if self.pieces.has_leavings {
            view.retain(|key| self.peers[key].gone.is_none());
        }
        if !usher.is_due(view) {
            return;
        }
        let (before, summary_changed) = usher.resample(own, view);
        if before != view.sample {
            for peer in only_in(&before, &view.sample).map(|key| &self.peers[key]) {
                ServerEvent::Hidden { id: peer.entry.id }.append_to(text);
            }
            for peer in only_in(&view.sample, &before).map(|key| &self.peers[key]) {
                ServerEvent::Shown { id: peer.entry.id, peer: peer.whole() }.append_to(text);
            }
        }
        if summary_changed {
            ServerEvent::Summary(usher.crowd.summary(view)).append_to(text);
        }
    }
}

fn only_in<'a>(keys: &'a [PeerKey], sorted: &'a [PeerKey]) -> impl Iterator<Item = PeerKey> + 'a {
    keys.iter().copied().filter(|key| sorted.binary_search(key).is_err())
}

impl Room {
    /// When `flush` is next due. A quiet room has no such time.
    pub fn frame_due(&self) -> Option<Instant> {
        let look = || self.crowd.as_ref()?.next_look.map(|look| self.pace.allowed_from(look));
        self.pace.due().or_else(look)
    }

    pub fn flush(&mut self, now: Instant) -> Delivery {
        let (due, wanted) = (self.frame_due().unwrap_or(now), self.pace.due().is_some());
        let crowded = self.pace.resize(self.size) && self.has_members();
        let crossed = crowded != self.is_crowd();
        if crowded {
            self.refresh_crowd(wanted, now);
        } else {
            self.crowd = None;
        }
        let seated = self.members.iter().any(|(_, member)| member.stage != Stage::Waiting);
        let delivery = if seated { self.compose(crossed, now) } else { Delivery::default() };

        let counts = (seated && wanted) || !delivery.parcels.is_empty();
        self.pace.flushed(counts, due, now);
        if counts {
            METRICS.tick_lag.observe((now - due).as_secs_f64());
        }
        while let Some(key) = self.news.peers.pop() {
            let peer = &mut self.peers[key];
            (peer.shown, peer.changed, peer.news) = (Shown::Already, Fields::empty(), None);
            if peer.gone.is_some() {
                self.forget(key);
            }
        }
        take(&mut self.news.events);
        self.news.event_bytes = 0;
        delivery
    }

    fn compose(&mut self, crossed: bool, now: Instant) -> Delivery {
        let (peers, tick, pieces) = (&self.peers, self.pace.tick(), Pieces::encode(self));
        let text = Vec::with_capacity(pieces.text.len() + 32);
        let mut delivery = Delivery { text, parcels: Vec::with_capacity(self.members.len()) };
        // A lone mover needs no frame of their own cursor.
        let mover = match self.news.peers[..] {
            [key] if self.news.events.is_empty() && pieces.peers[0].entry.is_empty() => Some(key),
            _ => None,
        };
        let mover = mover.filter(|&key| peers[key].cursor().is_some());
        let usher = self.crowd.as_ref().map(|crowd| Usher::new((peers, &self.by_id), crowd, &self.settings, tick, now));
        let composer =
            Composer { peers, pieces, usher, tick, heartbeat: self.settings.heartbeat, degraded: self.degraded };

        let mut shared = None;
        for (_, member) in &mut self.members {
            let Some(own) = member.peer.filter(|_| member.stage != Stage::Waiting) else { continue };
            let blocked = member.outlet.is_blocked();
            if (blocked || crossed) && member.stage == Stage::Current {
                member.stage = Stage::Behind;
            }
            if blocked {
                METRICS.dropped_frames.inc();
                continue;
            }
            let frame = if !composer.can_share(member, &peers[own]) {
                delivery.frame(|text| composer.own_frame(member, own, text))
            } else if mover == Some(own) {
                continue;
            } else {
                let pieces = &composer.pieces;
                shared
                    .get_or_insert_with(|| delivery.frame(|text| pieces.tell(pieces.peers.iter(), None, text)))
                    .clone()
            };
            if !frame.is_empty() {
                delivery.parcels.push((member.outlet.clone(), frame));
            }
        }
        delivery
    }
}
