//! What backends and administrators do: put viewers with no socket, send events, and kick.

use super::{
    Context, RevocationList, audit, now,
    partition::{Partition, PartitionSet},
    room_walk::RoomWalk,
};
use crate::{
    model::{Batch, Entry, Lease, Revocation},
    protocol::{ConnId, Event, Pattern, Profile, Reason, Refusal, Relayed, RoomId, State, UserId},
    room::EventBudget,
    store::{self, CHUNK, Scope},
};
use futures_util::future::{join_all, try_join_all};
use parking_lot::Mutex;
use quick_cache::unsync::Cache;
use std::{sync::Arc, time::Duration};

/// The store refuses a viewer only when another call has just made or ended the same one.
const PUT_ATTEMPTS: usize = 8;
/// Budgets for backends' events in rooms that are not open here. An open room has its own.
const MAX_EVENT_BUDGETS: usize = 10_000;

#[derive(Debug, thiserror::Error)]
pub enum Rejected {
    #[error(transparent)]
    Store(#[from] store::Error),
    #[error("{}", .0.message)]
    Refused(Refusal),
    #[error("{0}")]
    Busy(&'static str),
}

pub struct Writes {
    context: Arc<Context>,
    partitions: Arc<PartitionSet>,
    revocations: Arc<RevocationList>,
    event_budgets: Mutex<Cache<RoomId, EventBudget>>,
}

impl Writes {
    pub(super) fn new(context: Arc<Context>, partitions: Arc<PartitionSet>, revocations: Arc<RevocationList>) -> Self {
        Self { context, partitions, revocations, event_budgets: Cache::new(MAX_EVENT_BUDGETS).into() }
    }

    /// Puts a viewer with no socket into a room for `ttl`, or renews them there.
    pub async fn put_viewer(
        &self,
        room: &RoomId,
        user: &UserId,
        profile: Profile,
        state: State,
        ttl: Duration,
    ) -> Result<(), Rejected> {
        self.partitions.of(room).health().ensure_up()?;
        let store = &self.context.store;
        let lease = Lease::of_viewer(room, user);
        for _ in 0..PUT_ATTEMPTS {
            let stored = store.find_viewer(room, &lease).await?;
            let is_new = stored.is_none();
            let unix_ms = self.context.clock.unix_ms(now());
            let mut entry = stored.map(Arc::unwrap_or_clone).unwrap_or_else(|| {
                Entry::new(ConnId::random(&mut self.context.rng.lock()), user.clone(), lease.clone(), unix_ms)
            });
            if entry.profile != profile || entry.state != state {
                entry.revision += 1;
                entry.profile = profile.clone();
                entry.set_state(state.clone(), unix_ms);
            }
            let entry = Arc::new(entry);
            if store.put_viewer(room, &entry, ttl).await?.is_some() {
                if is_new {
                    audit::join(room, &entry, false);
                }
                return Ok(());
            }
        }
        Err(Rejected::Busy("other calls keep changing this viewer"))
    }

    pub async fn remove_viewer(&self, room: &RoomId, user: &UserId) -> store::Result<()> {
        self.partitions.of(room).health().ensure_up()?;
        let store = &*self.context.store;
        let lease = Lease::of_viewer(room, user);
        audit::removal(store, room, &lease, Reason::Closed, store.remove_viewer(room, &lease)).await.map(drop)
    }

    pub async fn send_event(&self, room: &RoomId, event: Event) -> Result<(), Rejected> {
        self.partitions.of(room).health().ensure_up()?;
        let event = Relayed { by: None, user_id: None, name: event.name, data: event.data };
        self.spend_budget(room, &event).map_err(Rejected::Refused)?;
        Ok(self.context.store.publish(room, &Batch { events: vec![event], ..Batch::default() }).await?)
    }

    fn spend_budget(&self, room: &RoomId, event: &Relayed) -> Result<(), Refusal> {
        if let Some(room) = self.partitions.of(room).rooms().get(room) {
            return room.spend_event_budget(event);
        }
        let settings = &self.context.settings.room;
        let mut budgets = self.event_budgets.lock();
        let mut budget = budgets.remove(room).map(|(_, budget)| budget).unwrap_or_default();
        let spent = budget.spend(event, settings, settings.tiers.ticks[0], now());
        budgets.insert(room.clone(), budget);
        spent
    }

    /// The revocation closes the user's sockets on every gateway that hears of it. Removing their entries as well
    /// reaches those with no socket, and gateways that hear nothing until their next repair.
    pub async fn kick(&self, user: &UserId, rooms: Option<Pattern>, revoke: Duration) -> Result<(), Rejected> {
        self.partitions.home().health().ensure_up()?;
        if self.revocations.is_full() {
            return Err(Rejected::Busy("too many revocations are in force"));
        }
        // This gateway's copy of the store's clock lags a little, and would date the kick before a socket it must end.
        let at = self.context.store.unix_ms().await?;
        let revocation = Revocation::new(user.clone(), rooms, at, at + revoke.as_millis() as u64);
        self.context.store.revoke(std::slice::from_ref(&revocation)).await?;
        self.revocations.insert([revocation.clone()]);
        let removals: Vec<_> = self.partitions.iter().map(|partition| self.kick_in(partition, &revocation)).collect();
        Ok(join_all(removals).await.into_iter().collect::<store::Result<()>>()?)
    }

    async fn kick_in(&self, partition: &Partition, revocation: &Revocation) -> store::Result<()> {
        let mut walk = RoomWalk::new(&*self.context.store, partition.index(), Scope::User(&revocation.user));
        while let Some(rooms) = walk.next_chunk().await? {
            let covered = rooms.iter().filter(|room| revocation.covers(Some(room)));
            try_join_all(covered.map(|room| self.kick_from(room, &revocation.user)).collect::<Vec<_>>()).await?;
        }
        Ok(())
    }

    async fn kick_from(&self, room: &RoomId, user: &UserId) -> store::Result<()> {
        let store = &*self.context.store;
        let lease = Lease::of_viewer(room, user);
        while audit::removal(store, room, &lease, Reason::Kicked, store.kick(room, user)).await? == CHUNK {}
        Ok(())
    }
}
