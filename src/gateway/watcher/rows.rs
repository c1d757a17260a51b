//! The rooms on a watch socket, and what the client has yet to be told about each.
//!
//! Only the fact that a room has news is kept, and its frame is written when the client can take it. So a slow client
//! costs no more than a fast one, and misses nothing.

use crate::{
    gateway::{denial::log_refusal, session::Session},
    hub::{ChangedRooms, Hub, Watch, now},
    metrics::METRICS,
    protocol::{
        Code, DegradedNotice, Filter, FrameWriter, Frames, Limit, Refusal, RoomId, ServerEvent, UserId, Viewers,
        WatchList,
    },
    room::Query,
};
use indexmap::{IndexMap, IndexSet};
use std::{
    hash::{BuildHasher, RandomState},
    mem::take,
    sync::Arc,
    time::{Duration, Instant},
};

/// A frame is sent once it holds this much, so that a slow reader never has a whole list waiting.
const FRAME_BYTES: usize = 64 * 1024;

pub struct Rows {
    hub: Arc<Hub>,
    changed: Arc<ChangedRooms>,
    rows: IndexMap<RoomId, Row>,
    view: View,
    backlog: Backlog,
    degraded_rows: usize,
    degraded_notice: DegradedNotice,
}

enum Row {
    /// Access has not been checked yet.
    New,
    Watched(Watched),
    Refused(Code),
}

struct Watched {
    watch: Watch,
    /// A hash of what the client was last sent.
    sent: Option<u64>,
    not_before: Option<Instant>,
    degraded: bool,
}

/// What the client wants to see of each room, and how often.
struct View {
    own_user: UserId,
    filter: Filter,
    exclude: Option<UserId>,
    limit: Limit,
    interval: Duration,
    hasher: RandomState,
}

/// What the next frames are to hold. A room appears at most once in each part.
#[derive(Default)]
struct Backlog {
    /// By the room's id as the client spelt it, which may be no valid id.
    refusals: IndexMap<String, Refusal>,
    /// Rooms whose viewers may differ from the last sent.
    rooms: IndexSet<RoomId>,
    due_at: Option<Instant>,
}

impl Rows {
    pub fn new(hub: Arc<Hub>, own_user: UserId, interval: Duration) -> Self {
        let hasher = RandomState::new();
        Self {
            hub,
            changed: Arc::default(),
            rows: IndexMap::new(),
            view: View { own_user, filter: Filter::default(), exclude: None, limit: Limit::FACES, interval, hasher },
            backlog: Backlog::default(),
            degraded_rows: 0,
            degraded_notice: DegradedNotice::default(),
        }
    }

    /// Every room of the new list is answered afresh. Those that were watched already keep their subscriptions.
    pub fn replace(&mut self, list: WatchList, session: &Session) {
        self.view.filter = list.filter;
        self.view.exclude = list.exclude;
        self.view.limit = list.limit;
        self.backlog = Backlog::default();
        let mut old_rows = take(&mut self.rows);
        for room in list.rooms {
            match room {
                Ok(room) => {
                    self.backlog.rooms.insert(room.clone());
                    self.rows.entry(room).or_insert_with_key(|room| match old_rows.swap_remove(room) {
                        Some(Row::Watched(watched)) => Row::Watched(Watched { sent: None, ..watched }),
                        _ => Row::New,
                    });
                }
                Err(refusal) => self.backlog.refuse(refusal),
            }
        }
        // The rooms that have gone must stop counting against the limits before the new ones start to.
        drop(old_rows);
        self.check_access(session);
    }

    /// Starts and stops watching rooms as the credentials allow. A refusal is reported only when it is news.
    pub fn check_access(&mut self, session: &Session) {
        for (room, row) in &mut self.rows {
            let watch = match (session.role_in(room), &*row) {
                (Some(_), Row::Watched(_)) => continue,
                (Some(_), _) => self.hub.rooms().watch(room, session.user(), &self.changed),
                (None, _) => Err(Refusal::new(Code::Forbidden, "the token does not cover this room")),
            };
            match watch {
                Ok(watch) => {
                    self.backlog.refusals.shift_remove(room.as_str());
                    *row = Row::Watched(Watched { watch, sent: None, not_before: None, degraded: false });
                }
                Err(refusal) if matches!(row, Row::Refused(code) if *code == refusal.code) => {}
                Err(refusal) => {
                    log_refusal(Some(session.user()), Some(room), "watch", None, None);
                    *row = Row::Refused(refusal.code);
                    self.backlog.refuse(Refusal { room: Some(room.to_string()), ..refusal });
                }
            }
        }
        self.degraded_rows = self.rows.values().filter(|row| matches!(row, Row::Watched(row) if row.degraded)).count();
        self.backlog.send_by(now());
    }

    /// Ends once some rooms have changed. Safe to cancel.
    pub async fn wait_for_changes(&mut self) {
        self.changed.wait().await;
        self.backlog.rooms.extend(self.changed.take().into_iter().filter(|room| self.rows.contains_key(room)));
        self.backlog.send_by(now());
    }

    /// When `next_frame` may have something.
    pub fn due_at(&self) -> Option<Instant> {
        self.backlog.due_at
    }

    pub fn next_frame(&mut self, now: Instant) -> Option<Vec<u8>> {
        Frames::one(|frame| {
            self.backlog.due_at = None;
            self.backlog.append_refusals(frame, now);
            for room in take(&mut self.backlog.rooms) {
                let retry_at =
                    if frame.bytes() < FRAME_BYTES { self.append_room(&room, frame, now) } else { Some(now) };
                if let Some(retry_at) = retry_at {
                    self.backlog.rooms.insert(room);
                    self.backlog.send_by(retry_at);
                }
            }
            if let Some(on) = self.degraded_notice.update(self.degraded_rows > 0) {
                frame.event(&ServerEvent::Degraded { on });
            }
        })
    }

    /// Appends the room's viewers if they differ from the last sent. Returns when to try again, if it is too soon.
    fn append_room(&mut self, room: &RoomId, frame: &mut FrameWriter, now: Instant) -> Option<Instant> {
        let Some(Row::Watched(row)) = self.rows.get_mut(room) else { return None };
        let (roster, degraded) = row.watch.look();
        self.degraded_rows = self.degraded_rows + usize::from(degraded) - usize::from(row.degraded);
        row.degraded = degraded;
        let roster = roster?;
        if row.not_before.is_some_and(|not_before| now < not_before) {
            return row.not_before;
        }
        let View { own_user, filter, exclude, limit, interval, hasher } = &self.view;
        let query = Query { exclude: [Some(own_user), exclude.as_ref()], after: None, limit: *limit };
        let list = roster.list(filter);
        frame.event_if(&ServerEvent::Viewers(Viewers { next: None, ..list.page(room, query) }), |text| {
            let hash = hasher.hash_one(text);
            let differs = row.sent.replace(hash) != Some(hash);
            if differs {
                row.not_before = Some(now + *interval);
            }
            differs
        });
        None
    }
}

impl Backlog {
    fn send_by(&mut self, time: Instant) {
        self.due_at = Some(self.due_at.map_or(time, |due_at| due_at.min(time)));
    }

    fn refuse(&mut self, refusal: Refusal) {
        METRICS.refusals.with_label_values(&[refusal.code.as_str()]).inc();
        self.refusals.insert(refusal.room.clone().unwrap_or_default(), refusal);
    }

    /// Appends as many as the frame has space for. The rest are due at once.
    fn append_refusals(&mut self, frame: &mut FrameWriter, now: Instant) {
        for (room, refusal) in take(&mut self.refusals) {
            if frame.bytes() < FRAME_BYTES {
                frame.event(&ServerEvent::Error(&refusal));
            } else {
                self.refusals.insert(room, refusal);
                self.send_by(now);
            }
        }
    }
}
