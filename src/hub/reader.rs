//! Reads rosters for REST. Every answer comes from a call made after it was asked for, so it is never stale, but
//! requests that wait together share one call, and a roster is parsed again only when its version has changed.

use crate::{
    protocol::RoomId,
    room::RosterSnapshot,
    store::{CHUNK, Error, Result, Store, Version},
};
use indexmap::IndexMap;
use quick_cache::{Weighter, unsync::Cache};
use std::sync::Arc;
use tokio::sync::{mpsc, oneshot};

/// Requests that may wait for one partition. Past this, REST answers 503.
const MAX_WAITING: usize = 10_000;
/// Entries in the parsed rosters that a gateway keeps.
const MAX_CACHED: usize = 100_000;

type Known = (Version, Arc<RosterSnapshot>);

pub struct Reader(mpsc::Sender<Request>);

struct Request {
    rooms: Vec<RoomId>,
    answer: oneshot::Sender<Result<Vec<Arc<RosterSnapshot>>>>,
}

#[derive(Clone)]
struct ByEntries;

impl Weighter<RoomId, Known> for ByEntries {
    fn weight(&self, _: &RoomId, (_, census): &Known) -> u64 {
        census.entries().len() as u64 + 1
    }
}

impl Reader {
    pub fn start(store: Arc<dyn Store>, partition: usize) -> Self {
        let (requests, waiting) = mpsc::channel(MAX_WAITING);
        tokio::spawn(serve(store, partition, waiting));
        Self(requests)
    }

    pub async fn read(&self, rooms: Vec<RoomId>) -> Result<Vec<Arc<RosterSnapshot>>> {
        let busy = || Error::Unreachable("too many reads are waiting".into());
        let (answer, answered) = oneshot::channel();
        self.0.try_send(Request { rooms, answer }).map_err(|_| busy())?;
        answered.await.map_err(|_| busy())?
    }
}

async fn serve(store: Arc<dyn Store>, partition: usize, mut waiting: mpsc::Receiver<Request>) {
    // Rooms differ in size, so a partition may take more than its even share.
    let mut cache = Cache::with_weighter((MAX_CACHED / store.partitions().min(8)) as u64, ByEntries);
    let mut requests = Vec::<Request>::new();
    while let Some(first) = waiting.recv().await {
        let mut known = IndexMap::<RoomId, Option<Known>>::new();
        let mut next = Some(first);
        while let Some(request) = next {
            known.extend(request.rooms.iter().map(|room| (room.clone(), cache.get(room).cloned())));
            requests.push(request);
            next = if known.len() < CHUNK { waiting.try_recv().ok() } else { None };
        }
        let asked: Vec<_> = known.iter().map(|(room, known)| (room.clone(), known.as_ref().map(|it| it.0))).collect();
        let refreshed =
            store.read(partition, &asked).await.and_then(|reading| reading.into_complete()).map(|rosters| {
                for ((room, known), roster) in known.iter_mut().zip(rosters) {
                    if let Some(roster) = roster {
                        cache.insert(
                            room.clone(),
                            known.insert((roster.version, RosterSnapshot::new(roster.entries))).clone(),
                        );
                    }
                }
            });
        for Request { rooms, answer } in requests.drain(..) {
            let census = |room: &RoomId| known[room].as_ref().map(|(_, census)| census.clone()).unwrap_or_default();
            _ = answer.send(refreshed.clone().map(|()| rooms.iter().map(census).collect()));
        }
    }
}
