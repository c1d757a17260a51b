//! One partition: its data, and the gateways that are told when it changes.

use super::{leases::LeaseTable, revocations::RevocationList, rosters::RosterTable};
use crate::{
    model::{Batch, Lease, Revocation, RosterWrite},
    protocol::RoomId,
    store::{Change, Channel, Scope, StoreConfig, StoreEvent, Version},
};
use std::{collections::HashMap, sync::Arc};
use tokio::time::Instant;

/// All that a restart would lose, or a failover roll back.
#[derive(Clone, Default)]
pub struct Data {
    pub(super) rosters: RosterTable,
    pub(super) leases: LeaseTable,
    pub(super) revocations: RevocationList,
}

type Gateway = Arc<StoreConfig>;

#[derive(Default)]
pub struct Partition {
    data: Data,
    /// Kept apart from the data, so that no version repeats after that is lost.
    last_version: Version,
    connected: Vec<Gateway>,
    subscribers: HashMap<(RoomId, Channel), Vec<Gateway>>,
}

impl Partition {
    pub fn data(&self) -> &Data {
        &self.data
    }

    pub fn data_mut(&mut self) -> &mut Data {
        &mut self.data
    }

    pub fn connect(&mut self, gateway: &Gateway) {
        add_once(&mut self.connected, gateway);
    }

    pub fn subscribe(&mut self, gateway: &Gateway, room: &RoomId, channel: Channel) {
        add_once(self.subscribers.entry((room.clone(), channel)).or_default(), gateway);
    }

    pub fn unsubscribe(&mut self, gateway: &Gateway, room: &RoomId, channel: Channel) {
        let key = (room.clone(), channel);
        let Some(subscribers) = self.subscribers.get_mut(&key) else { return };
        subscribers.retain(|other| !Arc::ptr_eq(other, gateway));
        if subscribers.is_empty() {
            self.subscribers.remove(&key);
        }
    }

    pub fn publish(&self, room: &RoomId, batch: &Batch) {
        let sender = batch.from.as_ref().map(|(sender, _)| sender);
        for gateway in self.subscribers(room, Channel::Motion).filter(|gateway| Some(&gateway.lease) != sender) {
            (gateway.listener)(StoreEvent::Batch(room.clone(), batch.clone()));
        }
    }

    /// Applies what it can of `write`, publishes that, and returns how many operations it has.
    pub fn write(&mut self, gateway: &StoreConfig, room: &RoomId, write: &RosterWrite) -> usize {
        let Data { rosters, leases, .. } = &mut self.data;
        let version = self.last_version + 1;
        let mut ops = Vec::new();
        for tombstone in &write.removals {
            let lease = rosters.entry(room, tombstone.id).map(|entry| entry.lease.clone());
            let Some(removal) = rosters.remove(room, *tombstone, Instant::now() + gateway.tombstone) else { continue };
            ops.push(removal);
            // A viewer's lease has only that one entry, and ends with it.
            if let Some(lease) = lease.filter(|lease| !lease.is_gateway()) {
                leases.remove(&lease);
            }
        }
        ops.extend(write.puts.iter().filter_map(|entry| rosters.put(room, entry, version)));

        let count = ops.len();
        if count > 0 || write.request_motion {
            self.last_version = version;
            let before = rosters.version(room);
            rosters.set_version(room, version);
            let request_motion = write.request_motion.then(|| gateway.lease.clone());
            let change = Arc::new(Change { before, after: rosters.version(room), request_motion, ops });
            for subscriber in self.subscribers(room, Channel::Roster) {
                (subscriber.listener)(StoreEvent::Change(room.clone(), change.clone()));
            }
        }
        count
    }

    pub fn revoke(&mut self, revocations: &[Revocation]) {
        self.last_version += 1;
        let before = self.data.revocations.version();
        let after = self.last_version;
        self.data.revocations.add(revocations, after);
        for gateway in &self.connected {
            (gateway.listener)(StoreEvent::Revocations { before, after, revocations: revocations.to_vec() });
        }
    }

    /// Rooms with entries whose lease has run out. Forgets the expired leases that have no entries.
    pub fn expired(&mut self, limit: usize) -> Vec<(Lease, RoomId)> {
        let Data { rosters, leases, .. } = &mut self.data;
        let mut found = Vec::new();
        for lease in leases.expired().take(limit).cloned().collect::<Vec<_>>() {
            if found.len() == limit {
                break;
            }
            let rooms = rosters.rooms(Scope::Lease(&lease), None, limit - found.len());
            if rooms.is_empty() {
                leases.remove(&lease);
            }
            found.extend(rooms.into_iter().map(|room| (lease.clone(), room)));
        }
        found
    }

    fn subscribers(&self, room: &RoomId, channel: Channel) -> impl Iterator<Item = &Gateway> {
        self.subscribers.get(&(room.clone(), channel)).into_iter().flatten()
    }
}

fn add_once(gateways: &mut Vec<Gateway>, gateway: &Gateway) {
    if !gateways.iter().any(|other| Arc::ptr_eq(other, gateway)) {
        gateways.push(gateway.clone());
    }
}
