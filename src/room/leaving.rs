//! How one of this gateway's entries ends: at once, after its grace, or because the store says so.

use super::{
    MemberKey, PeerKey, Room, audit,
    members::{Member, Stage},
    peer::{Own, Tenure},
};
use crate::{
    metrics::METRICS,
    protocol::{Close, Patch, Reason, ServerEvent},
};
use std::{cmp::Reverse, time::Instant};

impl Room {
    /// The member's socket has ended. With no `reason` its entry keeps its place for the grace.
    pub fn leave(&mut self, member: MemberKey, reason: Option<Reason>, now: Instant) {
        let Member { peer, stage, .. } = self.members.remove(member.0);
        let Some(key) = peer else { return };
        let Some(own) = &mut self.peers[key].own else { return };
        if own.tenure == Tenure::Doubted(member) {
            return self.end_at_once(key, reason.unwrap_or(Reason::Expired), now);
        }
        own.tenure = Tenure::Dropped;
        // A new entry whose client never learnt its `resume` has nobody to wait for.
        let unclaimed = stage == Stage::Waiting && !self.peers[key].is_present();
        match reason.or(unclaimed.then_some(Reason::Closed)) {
            Some(reason) => self.end(key, reason, now),
            None => {
                self.revise(key, now, |entry| entry.reconnecting = true);
                self.apply_own(key, Patch::default(), now);
                self.set_deadline(key, now + self.settings.grace);
            }
        }
    }

    /// Admits those who have waited long enough for the store, and ends the grace of those who did not return.
    pub fn handle_deadlines(&mut self, now: Instant) {
        while let Some(&Reverse((deadline, id))) = self.deadlines.peek().filter(|next| next.0.0 <= now) {
            self.deadlines.pop();
            let Some(&key) = self.by_id.get(&id) else { continue };
            match self.peers[key].own.as_ref().filter(|own| own.deadline == Some(deadline)).map(|own| own.tenure) {
                Some(Tenure::Dropped) => self.end(key, Reason::Timeout, now),
                Some(_) => self.admit(key, now),
                None => {}
            }
        }
    }

    pub(super) fn set_deadline(&mut self, key: PeerKey, deadline: Instant) {
        let peer = &mut self.peers[key];
        if let Some(own) = &mut peer.own {
            own.deadline = Some(deadline);
            self.deadlines.push(Reverse((deadline, peer.entry.id)));
        }
    }

    fn end(&mut self, key: PeerKey, reason: Reason, now: Instant) {
        let Some(own) = &mut self.peers[key].own else { return };
        (own.tenure, own.deadline) = (Tenure::Leaving(reason), None);
        if self.degraded { self.end_at_once(key, reason, now) } else { self.write(key, now) }
    }

    /// Ends one of this gateway's entries without waiting for the store, which is told when it can be.
    pub(super) fn end_at_once(&mut self, key: PeerKey, reason: Reason, now: Instant) {
        let peer = &self.peers[key];
        let tombstone = peer.entry.tombstone(reason);
        if peer.known_to_store {
            self.owe(tombstone, now);
        }
        self.bury(tombstone, now);
        self.end_own(key, reason, now);
    }

    pub(super) fn end_own(&mut self, key: PeerKey, reason: Reason, now: Instant) {
        METRICS.leaves.with_label_values(&[reason.as_str()]).inc();
        audit::leave(&self.id, &self.peers[key].entry, reason);
        self.depart(key, reason, now);
    }

    /// Closes the socket that holds this entry, if one of this gateway's does.
    pub(super) fn evict(&mut self, key: PeerKey, code: Close, why: &str) {
        if let Some(member) = self.peers[key].own.as_ref().and_then(Own::member) {
            let member = &mut self.members[member.0];
            member.peer = None;
            member.outlet.close(code, why);
        }
    }

    /// The store has expired one of this gateway's entries. After a pause its client may be long gone, so the
    /// entry comes back only if the client answers.
    pub(super) fn doubt(&mut self, key: PeerKey, now: Instant) {
        let Some(own) = &mut self.peers[key].own else { return };
        match own.tenure {
            Tenure::Connected(member) => {
                own.tenure = Tenure::Doubted(member);
                let heartbeat = self.settings.heartbeat.as_millis() as u64;
                match &self.members[member.0] {
                    Member { stage: Stage::Waiting | Stage::New, .. } => _ = self.heard_from(member, now),
                    Member { outlet, .. } => outlet.send(&ServerEvent::Ping { heartbeat }.alone(), now),
                }
            }
            Tenure::Doubted(_) => {}
            Tenure::Dropped => self.end_at_once(key, Reason::Expired, now),
            Tenure::Leaving(reason) => self.end_at_once(key, reason, now),
        }
    }
}
