//! Reads one partition's rosters for REST.
//!
//! Every answer comes from a call made after it was asked for, so it is never stale. But requests that wait together
//! share one call, and a roster is sent and parsed again only when its version has changed.

use crate::{
    protocol::RoomId,
    room::RosterSnapshot,
    store::{CHUNK, Error, Result, Store, Version},
    tasks::Tasks,
};
use indexmap::IndexMap;
use quick_cache::{Weighter, unsync::Cache};
use std::sync::Arc;
use tokio::sync::{mpsc, oneshot};

/// Requests that may wait for one partition. Past this, REST answers 503.
const MAX_WAITING: usize = 10_000;
/// Entries in the parsed rosters that a gateway keeps.
const MAX_CACHED: usize = 100_000;

pub struct Reader(mpsc::Sender<Request>);

struct Request {
    rooms: Vec<RoomId>,
    answer: oneshot::Sender<Result<Vec<Arc<RosterSnapshot>>>>,
}

impl Reader {
    pub fn start(store: Arc<dyn Store>, partition: usize, tasks: &Tasks) -> Self {
        let (requests, waiting) = mpsc::channel(MAX_WAITING);
        // Rooms differ in size, so a partition may take more than its even share.
        let cache = Cache::with_weighter((MAX_CACHED / store.partitions().min(8)) as u64, ByEntries);
        tasks.spawn(ReadTask { store, partition, cache }.run(waiting));
        Self(requests)
    }

    /// The rosters, in the order of `rooms`.
    pub async fn read(&self, rooms: Vec<RoomId>) -> Result<Vec<Arc<RosterSnapshot>>> {
        let busy = || Error::Unreachable("too many reads are waiting".into());
        let (answer, answered) = oneshot::channel();
        self.0.try_send(Request { rooms, answer }).map_err(|_| busy())?;
        answered.await.map_err(|_| busy())?
    }
}

#[derive(Clone)]
struct Parsed {
    version: Version,
    snapshot: Arc<RosterSnapshot>,
}

#[derive(Clone)]
struct ByEntries;

impl Weighter<RoomId, Parsed> for ByEntries {
    fn weight(&self, _: &RoomId, parsed: &Parsed) -> u64 {
        parsed.snapshot.entries().len() as u64 + 1
    }
}

struct ReadTask {
    store: Arc<dyn Store>,
    partition: usize,
    cache: Cache<RoomId, Parsed, ByEntries>,
}

impl ReadTask {
    async fn run(mut self, mut waiting: mpsc::Receiver<Request>) {
        let mut requests = Vec::new();
        while let Some(first) = waiting.recv().await {
            let mut rosters = IndexMap::new();
            let mut next = Some(first);
            while let Some(request) = next {
                rosters.extend(request.rooms.iter().map(|room| (room.clone(), self.cache.get(room).cloned())));
                requests.push(request);
                next = if rosters.len() < CHUNK { waiting.try_recv().ok() } else { None };
            }
            let refreshed = self.refresh(&mut rosters).await;
            for Request { rooms, answer } in requests.drain(..) {
                let snapshot =
                    |room: &RoomId| rosters[room].as_ref().map(|parsed| parsed.snapshot.clone()).unwrap_or_default();
                _ = answer.send(refreshed.clone().map(|()| rooms.iter().map(snapshot).collect()));
            }
        }
    }

    /// Replaces those of `rosters` that the store has another version of.
    async fn refresh(&mut self, rosters: &mut IndexMap<RoomId, Option<Parsed>>) -> Result<()> {
        let version = |parsed: &Option<Parsed>| parsed.as_ref().map(|parsed| parsed.version);
        let known: Vec<_> = rosters.iter().map(|(room, parsed)| (room.clone(), version(parsed))).collect();
        let changed = self.store.read(self.partition, &known).await?.into_complete()?;
        for ((room, parsed), roster) in rosters.iter_mut().zip(changed) {
            if let Some(roster) = roster {
                let snapshot = RosterSnapshot::of_store(roster.entries, roster.version);
                let fresh = parsed.insert(Parsed { version: roster.version, snapshot });
                self.cache.insert(room.clone(), fresh.clone());
            }
        }
        Ok(())
    }
}
