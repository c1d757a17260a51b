//! Many WebSocket clients on one thread.

mod connection;

use crate::action::Action;
use crate::adapters::Adapter;
use crate::clock::{SECOND, now, to_point, to_time};
use crate::session::Session;
use connection::Connection;
use mio::{Events, Interest, Poll, Token};
use nix::sys::socket::{setsockopt, sockopt::Linger};
use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::ops::Range;
use std::time::Duration;
use yardstick as ws;

/// We poll instead of blocking in epoll, so that the server's core never pays for waking ours.
const POLL_INTERVAL: u64 = 200;
const JOIN_WITHIN: u64 = 40 * SECOND;
/// A condition may look at every session, so it is not tested at each step.
const TEST_EVERY: u64 = SECOND / 100;

/// `sent` and `delivered` count updates sent inside the window; the rest, what happens inside it.
#[derive(Default)]
pub struct Tally {
    pub window: Range<u64>,
    pub sent: u64,
    /// Deliveries that sampled viewers should get, and did get.
    pub expected: u64,
    pub delivered: u64,
    /// Sampled (viewer, sender) pairs that have moved on to updates sent after the window.
    pub pairs_past_window: u64,
    pub bytes: u64,
    pub messages: u64,
    /// When something other than a heartbeat last arrived.
    pub last_news: u64,
    pub latencies: Vec<u64>,
    /// How late our own sends were: large values mean the generator was the bottleneck.
    pub send_lags: Vec<u64>,
}

struct Client {
    connection: Option<Connection>,
    action: Action,
    /// How many sampled viewers should see each of its updates.
    audience: u64,
}

pub struct Swarm {
    pub adapter: Box<dyn Adapter>,
    /// By user number, as `clients` is.
    pub sessions: Vec<Session>,
    pub tally: Tally,
    pub joined: usize,
    pub lost: usize,
    ports: Vec<u16>,
    clients: Vec<Client>,
    timers: BinaryHeap<Reverse<(u64, usize)>>,
    poll: Poll,
    scratch: Vec<u8>,
}

impl Swarm {
    pub fn new(adapter: Box<dyn Adapter>, ports: Vec<u16>) -> io::Result<Self> {
        Ok(Swarm {
            adapter,
            sessions: Vec::new(),
            tally: Tally::default(),
            joined: 0,
            lost: 0,
            ports,
            clients: Vec::new(),
            timers: BinaryHeap::new(),
            poll: Poll::new()?,
            scratch: vec![0; 1 << 18],
        })
    }

    /// Numbers the users and joins them, at most `at_once` at a time; gives up after 40 s.
    pub fn join(&mut self, users: impl Iterator<Item = Session>, at_once: usize) -> io::Result<()> {
        let (deadline, mut events) = (now() + JOIN_WITHIN, Events::with_capacity(1024));
        let mut users = users.peekable();
        while (users.peek().is_some() || self.joining() > 0) && now() < deadline {
            for session in users.by_ref().take(at_once.saturating_sub(self.joining())) {
                let (user, action) = (self.sessions.len(), Action::KeepAlive);
                self.timers.push(Reverse((now() + action.period(&session), user)));
                self.sessions.push(Session { user, ..session });
                self.clients.push(Client { connection: None, action, audience: 0 });
                self.connect(user)?;
            }
            self.step(&mut events)?;
        }
        Ok(())
    }

    /// Resets these users' sockets, as a failing proxy would, and has all resume at once on the next gateway.
    pub fn reconnect(&mut self, users: &[usize]) -> io::Result<()> {
        for &user in users {
            let connection = self.clients[user].connection.take().ok_or(io::ErrorKind::NotConnected)?;
            setsockopt(&connection.socket, Linger, &nix::libc::linger { l_onoff: 1, l_linger: 0 })?;
            self.joined -= usize::from(std::mem::take(&mut self.sessions[user].joined));
            self.sessions[user].gateway += 1;
        }
        for &user in users {
            self.connect(user)?;
        }
        self.run_until(JOIN_WITHIN, |swarm| swarm.joining() == 0).map(drop)
    }

    pub fn joining(&self) -> usize {
        self.sessions.len() - self.joined - self.lost
    }

    fn connect(&mut self, user: usize) -> io::Result<()> {
        let session = &mut self.sessions[user];
        let port = self.ports[session.gateway % self.ports.len()];
        let mut connection = Connection::open(port, &*self.adapter, session)?;
        self.poll.registry().register(&mut connection.socket, Token(user), Interest::READABLE | Interest::WRITABLE)?;
        self.clients[user].connection = Some(connection);
        Ok(())
    }

    /// Sets users acting, at random phases. Returns the number of sampled (viewer, sender) pairs.
    pub fn start(&mut self, action_of: impl Fn(&Session) -> Option<Action>) -> u64 {
        let mut sampled_in_room = HashMap::<usize, u64>::new();
        for session in &self.sessions {
            *sampled_in_room.entry(session.room).or_default() += u64::from(session.sampled);
        }
        let (start, random) = (now(), RandomState::new());
        self.timers.clear();
        for (session, client) in self.sessions.iter().zip(&mut self.clients) {
            let Some(action) = action_of(session) else { continue };
            client.action = action;
            if action.is_stamped() {
                client.audience = sampled_in_room[&session.room] - u64::from(session.sampled);
            }
            self.timers.push(Reverse((start + random.hash_one(session.user) % action.period(session), session.user)));
        }
        self.clients.iter().map(|client| client.audience).sum()
    }

    pub fn run_for(&mut self, time: u64) -> io::Result<()> {
        let (end, mut events) = (now() + time, Events::with_capacity(1024));
        while now() < end {
            self.step(&mut events)?;
        }
        Ok(())
    }

    /// Runs until `done`, or for `limit`; says whether it was done.
    pub fn run_until(&mut self, limit: u64, done: impl Fn(&Self) -> bool) -> io::Result<bool> {
        let end = now() + limit;
        while !done(self) {
            if now() >= end {
                return Ok(false);
            }
            self.run_for(TEST_EVERY)?;
        }
        Ok(true)
    }

    /// Runs blocking `work` beside the swarm, which wakes just often enough to keep its connections alive.
    pub fn during<T: Send>(&mut self, work: impl FnOnce() -> anyhow::Result<T> + Send) -> anyhow::Result<T> {
        std::thread::scope(|scope| {
            let worker = scope.spawn(work);
            while !worker.is_finished() {
                self.run_for(POLL_INTERVAL / 10)?;
                std::thread::sleep(Duration::from_millis(20));
            }
            worker.join().expect("the work does not panic")
        })
    }

    fn step(&mut self, events: &mut Events) -> io::Result<()> {
        self.fire_timers();
        self.poll.poll(events, Some(Duration::ZERO))?;
        for event in events.iter() {
            let user = event.token().0;
            let read = if event.is_readable() { self.read(user) } else { Ok(()) };
            self.settle(user, read.is_ok() && !event.is_read_closed());
            self.fire_timers();
        }
        if events.iter().count() < events.capacity() {
            let next = self.timers.peek().map_or(POLL_INTERVAL, |Reverse((due, _))| due.saturating_sub(now()));
            std::thread::sleep(Duration::from_micros(next.min(POLL_INTERVAL)));
        }
        Ok(())
    }

    fn fire_timers(&mut self) {
        while let Some(&Reverse((due, user))) = self.timers.peek() {
            let time = now();
            if due > time {
                break;
            }
            self.timers.pop();
            let (Client { action, audience, .. }, session) = (&self.clients[user], &mut self.sessions[user]);
            if session.joined {
                action.perform(&*self.adapter, session, time);
                if *action != Action::KeepAlive && self.tally.window.contains(&to_time(to_point(time))) {
                    self.tally.sent += 1;
                    self.tally.expected += audience;
                    self.tally.send_lags.push(time - due);
                }
            }
            // Keep the phase, and skip the turns we missed instead of sending a burst.
            let period = action.period(session);
            self.timers.push(Reverse((due + ((time - due) / period + 1) * period, user)));
            self.settle(user, true);
        }
    }

    fn read(&mut self, user: usize) -> io::Result<()> {
        let (Some(connection), session) = (&mut self.clients[user].connection, &mut self.sessions[user]) else {
            return Ok(());
        };
        let was_joined = session.joined;
        let result = connection.read(&*self.adapter, session, &mut self.tally, &mut self.scratch);
        self.joined += usize::from(session.joined && !was_joined);
        result
    }

    /// Writes what a client has queued, and drops it if it is no longer healthy.
    fn settle(&mut self, user: usize, healthy: bool) {
        let (client, session) = (&mut self.clients[user], &mut self.sessions[user]);
        let Some(connection) = &mut client.connection else { return };
        if !healthy || ws::flush(&mut connection.socket, &mut session.outbox).is_err() {
            client.connection = None;
            self.joined -= usize::from(session.joined);
            self.lost += 1;
        }
    }
}
