//! What backends and administrators do: viewers with no socket, events, and kicks.

use super::{Hub, now};
use crate::{
    model::Revocation,
    model::{Batch, Entry, Lease},
    protocol::{ConnId, Event, Pattern, Profile, Reason, Refusal, Relayed, RoomId, State, UserId},
    room::{Budget, audit},
    store::{self, CHUNK, HOME, Scope},
};
use futures_util::future::{join_all, try_join_all};
use std::{sync::Arc, time::Duration};

/// A hold is refused only when another call has just made or ended the same viewer.
const HOLD_ATTEMPTS: usize = 8;

#[derive(Debug, thiserror::Error)]
pub enum Rejected {
    #[error(transparent)]
    Store(#[from] store::Error),
    #[error("{}", .0.message)]
    Refused(Refusal),
    #[error("{0}")]
    Busy(&'static str),
}

impl Hub {
    /// Puts a viewer with no socket into a room for `ttl`, or renews them there.
    pub async fn hold(
        &self,
        room: &RoomId,
        user: &UserId,
        profile: Profile,
        state: State,
        ttl: Duration,
    ) -> Result<(), Rejected> {
        self.partition_of(room).reachable()?;
        let lease = Lease::of_viewer(room, user);
        for _ in 0..HOLD_ATTEMPTS {
            let (held, wall) = (self.store.find_viewer(room, &lease).await?, self.wall());
            let fresh = || Entry::new(ConnId::random(&mut self.rng.lock()), user.clone(), lease.clone(), wall);
            let (is_new, mut entry) = (held.is_none(), held.map_or_else(fresh, Arc::unwrap_or_clone));
            if (&entry.profile, &entry.state) != (&profile, &state) {
                (entry.profile, entry.revision) = (profile.clone(), entry.revision + 1);
                entry.set_state(state.clone(), wall);
            }
            let entry = Arc::new(entry);
            if self.store.put_viewer(room, &entry, ttl).await?.is_some() {
                if is_new {
                    audit::join(room, &entry, false);
                }
                return Ok(());
            }
        }
        Err(Rejected::Busy("other calls keep changing this viewer"))
    }

    pub async fn release(&self, room: &RoomId, user: &UserId) -> store::Result<()> {
        self.partition_of(room).reachable()?;
        let lease = Lease::of_viewer(room, user);
        self.remove(room, self.store.remove_viewer(room, &lease), &lease, Reason::Closed).await.map(drop)
    }

    /// Makes a write that ends the entries on `lease`, and says how many it ended in all. No living gateway owns
    /// those, so their leaving is recorded here.
    pub(super) async fn remove(
        &self,
        room: &RoomId,
        write: impl Future<Output = store::Result<usize>>,
        lease: &Lease,
        reason: Reason,
    ) -> store::Result<usize> {
        let mut held = if audit::is_on() { self.held_by(room, lease).await? } else { Vec::new() };
        let removed = write.await?;
        held.sort_by_key(|entry| entry.id);
        held.iter().take(removed).for_each(|entry| audit::leave(room, entry, reason));
        Ok(removed)
    }

    async fn held_by(&self, room: &RoomId, lease: &Lease) -> store::Result<Vec<Arc<Entry>>> {
        if !lease.is_gateway() {
            return Ok(self.store.find_viewer(room, lease).await?.into_iter().collect());
        }
        let rosters = self.store.read(self.store.partition_of(room), &[(room.clone(), None)]).await?.value;
        Ok(rosters
            .into_iter()
            .flatten()
            .flat_map(|roster| roster.entries)
            .filter(|entry| entry.lease == *lease)
            .collect())
    }

    pub async fn announce(&self, room: &RoomId, event: Event) -> Result<(), Rejected> {
        self.partition_of(room).reachable()?;
        let event = Relayed { by: None, user_id: None, name: event.name, data: event.data };
        self.spend(room, &event).map_err(Rejected::Refused)?;
        Ok(self.store.publish(room, &Batch { events: vec![event], ..Batch::default() }).await?)
    }

    /// A backend shares the budget of the room's members here, if it is open.
    fn spend(&self, room: &RoomId, event: &Relayed) -> Result<(), Refusal> {
        if let Some(open) = self.find_open(room) {
            return open.state.lock().room.spend(event, now());
        }
        let (mut budgets, settings) = (self.budgets.lock(), &self.settings.room);
        let mut budget: Budget = budgets.remove(room).map(|(_, budget)| budget).unwrap_or_default();
        let spent = budget.spend(event, settings, settings.steps.ticks[0], now());
        budgets.insert(room.clone(), budget);
        spent
    }

    /// The ban closes the user's sockets on every gateway that hears it. Removing their entries as well reaches
    /// those with no socket, and gateways that hear nothing until their next repair.
    pub async fn kick(&self, user: &UserId, rooms: Option<Pattern>, revoke: Duration) -> Result<(), Rejected> {
        self.partitions[HOME].reachable()?;
        if self.bans.is_full() {
            return Err(Rejected::Busy("too many revocations are in force"));
        }
        let at = self.wall();
        let ban = Revocation::new(user.clone(), rooms, at, at + revoke.as_millis() as u64);
        self.store.revoke(std::slice::from_ref(&ban)).await?;
        self.bans.learn([ban.clone()]);
        let removals = join_all((0..self.partitions.len()).map(|partition| self.remove_banned(partition, &ban))).await;
        Ok(removals.into_iter().collect::<store::Result<()>>()?)
    }

    async fn remove_banned(&self, partition: usize, ban: &Revocation) -> store::Result<()> {
        let mut after = None;
        loop {
            let mut rooms = self.store.rooms(partition, Scope::User(&ban.user), after.as_ref(), CHUNK).await?.value;
            let remove = async |room: &RoomId| {
                let lease = Lease::of_viewer(room, &ban.user);
                while self.remove(room, self.store.kick(room, &ban.user), &lease, Reason::Kicked).await? == CHUNK {}
                store::Result::Ok(())
            };
            try_join_all(rooms.iter().filter(|room| ban.covers(Some(room))).map(remove).collect::<Vec<_>>()).await?;
            if rooms.len() < CHUNK {
                return Ok(());
            }
            after = rooms.pop();
        }
    }
}
