//! Renews this gateway's lease in each partition, and learns from the echo whether the store can be heard.
//!
//! No error tells a subscriber that it has gone deaf, so only a renewal that comes back counts. A deaf gateway does
//! not renew: it could not report leavings, and its people must not linger on the others.

use super::{Hub, chores::Chore, now};
use crate::{
    metrics::METRICS,
    store::{Error, GatewayInfo, HOME, Renewed, Result},
};
use futures_util::future::join_all;
use std::{
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};
use tokio::{
    sync::{Notify, watch},
    time::{sleep, sleep_until, timeout, timeout_at},
};

/// How one partition is doing.
#[derive(Default)]
pub struct Pulse {
    pub health: watch::Sender<Health>,
    beat: AtomicU64,
    echo: watch::Sender<u64>,
    gap: AtomicBool,
    hurry: Notify,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Health {
    #[default]
    Untried,
    Down {
        since: Instant,
    },
    Up,
}

impl Pulse {
    pub fn is_up(&self) -> bool {
        *self.health.borrow() == Health::Up
    }

    pub fn echo(&self, beat: u64) {
        // Anybody can publish on a channel, and a beat from the future would vouch for all that follow.
        if beat <= self.beat.load(Relaxed) {
            self.echo.send_modify(|echo| *echo = beat.max(*echo));
        }
    }

    pub fn gap(&self) {
        self.gap.store(true, Relaxed);
        // An echo that is awaited may have been lost in it.
        self.echo.send_modify(|_| ());
        self.hurry();
    }

    /// Brings the next renewal forward, because some call has failed.
    pub fn hurry(&self) {
        self.hurry.notify_one();
    }
}

impl Hub {
    /// The time between renewals: several can fail before the lease is half gone.
    pub(super) fn beat(&self) -> Duration {
        self.settings.room.lease / 10
    }

    fn echo_patience(&self) -> Duration {
        (self.settings.room.lease / 4).min(Duration::from_secs(3))
    }

    pub(super) async fn keep_lease(self: Arc<Self>, index: usize) {
        let pulse = &self.partitions[index].pulse;
        let (mut renewed_at, mut started) = (now(), now());
        loop {
            let attend = pulse.gap.swap(false, Relaxed) || !pulse.is_up();
            let mut renewal = pin!(self.renew(index, attend));
            let result = match timeout_at((started + self.echo_patience()).into(), &mut renewal).await {
                Ok(result) => result,
                Err(_) => {
                    self.go_down(index, &Error::Unreachable("it is silent".into()));
                    renewal.await
                }
            };
            METRICS.echoes.with_label_values(&[if result.is_ok() { "heard" } else { "missed" }]).inc();
            match result {
                Ok(renewed) => {
                    if attend || renewed.lapsed || !pulse.is_up() {
                        self.recover(index, now() - renewed_at);
                    }
                    renewed_at = started;
                    self.assign_chores(index, renewed);
                }
                // A gap explains the failure, and connecting afresh may mend it before anybody need know.
                Err(_) if !attend && pulse.gap.load(Relaxed) => continue,
                Err(error) => self.go_down(index, &error),
            }
            METRICS.redis_up.set(self.partitions.iter().all(|partition| partition.pulse.is_up()).into());
            // Having been ready is remembered, whether or not anybody asked at the time.
            _ = self.readiness();
            sleep(self.beat() / 20).await;
            let next = (started + self.beat()).into();
            if pulse.is_up() {
                _ = timeout_at(next, pulse.hurry.notified()).await
            } else {
                sleep_until(next).await
            }
            started = now();
        }
    }

    async fn renew(&self, index: usize, attend: bool) -> Result<Renewed> {
        if attend {
            self.store.connect(index).await?;
        }
        let pulse = &self.partitions[index].pulse;
        let beat = pulse.beat.fetch_add(1, Relaxed) + 1;
        let renewed = self.store.renew(index, beat, &self.card()).await?;
        let mut echo = pulse.echo.subscribe();
        _ = timeout(self.echo_patience(), echo.wait_for(|echo| *echo >= beat || pulse.gap.load(Relaxed))).await;
        if *echo.borrow() >= beat { Ok(renewed) } else { Err(Error::Unreachable("the echo did not come back".into())) }
    }

    pub(super) fn card(&self) -> GatewayInfo {
        GatewayInfo {
            id: self.lease.as_str().into(),
            version: env!("CARGO_PKG_VERSION").into(),
            connections: METRICS.connections.get(),
            rooms: METRICS.rooms.get(),
            watchers: METRICS.watchers.get(),
            draining: self.draining.load(Relaxed),
        }
    }

    fn go_down(&self, index: usize, error: &Error) {
        let partition = &self.partitions[index];
        if matches!(*partition.pulse.health.borrow(), Health::Down { .. }) {
            return;
        }
        tracing::warn!(partition = index, %error, "degraded");
        partition.pulse.health.send_replace(Health::Down { since: now() });
        METRICS.redis_up.set(0);
        for room in partition.open_rooms() {
            room.with(|state, now| state.replica.suspend(&mut state.room, now));
            room.loaded.notify_waiters();
        }
    }

    /// Repairs every room, after being away for `absence`.
    fn recover(&self, index: usize, absence: Duration) {
        let partition = &self.partitions[index];
        if let Health::Down { .. } = partition.pulse.health.send_replace(Health::Up) {
            tracing::info!(partition = index, "no longer degraded");
        }
        for room in partition.open_rooms() {
            room.with(|state, now| {
                if absence > self.settings.room.tombstone {
                    state.room.doubt_everyone(now);
                }
                state.replica.resume(now);
            });
        }
        partition.chores.assign(Chore::STRAYS);
    }

    fn assign_chores(&self, index: usize, renewed: Renewed) {
        let mut chores = Chore::AUDIT;
        if renewed.recovers_in.is_zero() {
            chores |= if renewed.any_expired { Chore::SWEEP } else { Chore::NOTHING_TO_SWEEP };
        }
        chores.set(Chore::BANS, index == HOME && !self.bans.has_version(renewed.revocations));
        self.partitions[index].chores.assign(chores);
    }

    /// Waits until each partition has answered or failed, and the bans are loaded if they can be. Serving any sooner
    /// would greet the first clients with `degraded`, and let revoked tokens in.
    pub async fn first_contact(&self) {
        for partition in &self.partitions {
            _ = partition.pulse.health.subscribe().wait_for(|health| *health != Health::Untried).await;
        }
        if self.partitions[HOME].pulse.is_up() {
            _ = timeout(self.echo_patience(), self.bans.until_loaded()).await;
        }
    }

    /// Says why this gateway should get no new clients, if it should not.
    pub fn readiness(&self) -> std::result::Result<(), &'static str> {
        let health = || self.partitions.iter().map(|partition| (*partition.pulse.health.borrow(), partition));
        let swept = || health().all(|(health, it)| matches!(health, Health::Down { .. }) || it.chores.has_swept());
        if !self.was_ready.load(Relaxed) && self.bans.is_loaded() && swept() && health().any(|it| it.0 == Health::Up) {
            self.was_ready.store(true, Relaxed);
        }
        let long_down =
            |health| matches!(health, Health::Down { since } if since + self.settings.unready_after <= now());
        if self.draining.load(Relaxed) {
            Err("the gateway is draining")
        } else if !self.was_ready.load(Relaxed) {
            Err("the gateway is waiting for the store")
        } else if health().all(|(health, _)| long_down(health)) {
            Err("the store has long been out of reach")
        } else {
            Ok(())
        }
    }

    /// Gives those who are reconnecting a whole lease to resume elsewhere.
    pub async fn renew_for_the_last_time(&self) {
        let up = (0..self.partitions.len()).filter(|&index| self.partitions[index].pulse.is_up());
        join_all(up.map(|index| self.renew(index, false))).await;
    }
}
