//! One room's people on two gateways, and a backend that polls both, all connected throughout a fault.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use parking_lot::Mutex;
use tokio::task::JoinSet;

use super::{DEFAULT_LEASE, Stopwatch, scaled};
use crate::common::*;

/// What the protocol promises of `degraded`.
const NOTICED_WITHIN: Duration = Duration::from_secs(5);
const ENDED_WITHIN: Duration = Duration::from_secs(10);

pub struct Audience {
    pub room: String,
    /// Asha and Chen are on the first gateway, Ben on the second.
    pub asha: Client,
    pub chen: Client,
    pub ben: Client,
    /// One of each for each gateway.
    pub watchers: [Client; 2],
    pub backends: [Rest; 2],
    wrong_answers: Arc<Mutex<Vec<String>>>,
    polls: JoinSet<()>,
    rounds: AtomicU32,
}

impl Audience {
    pub async fn gather([first, second]: &[Gateway; 2], room: &str) -> Self {
        let (asha, chen) = (first.join(room, "asha").await, first.join(room, "chen").await);
        let ben = second.join(room, "ben").await;
        let watchers = [first.watch(&[room], "dana").await, second.watch(&[room], "dana").await];
        let mut audience = Self {
            room: room.to_owned(),
            asha,
            chen,
            ben,
            watchers,
            backends: [first.api(), second.api()],
            wrong_answers: Arc::default(),
            polls: JoinSet::new(),
            rounds: AtomicU32::new(0),
        };
        audience.all_agree().await;
        for backend in audience.backends.clone() {
            audience.polls.spawn(poll(backend, audience.path(), audience.wrong_answers.clone()));
        }
        audience
    }

    /// For faults in which the count does change, or a gateway goes away.
    pub async fn stop_polling(&mut self) {
        self.polls.shutdown().await;
    }

    pub fn path(&self) -> String {
        format!("/v1/rooms/{}/viewers", encode(&self.room))
    }

    pub fn sockets(&self) -> [&Client; 5] {
        [&self.asha, &self.chen, &self.ben, &self.watchers[0], &self.watchers[1]]
    }

    /// Every socket is told of the outage in time.
    pub async fn was_degraded(&self, fault: &Stopwatch) {
        let since = fault.start;
        for socket in self.sockets() {
            let tells = |(at, frame): &(Instant, String)| *at > since && frame.contains(r#""on":true"#);
            socket.until("degraded", |view| view.degraded || view.frames.iter().any(tells)).await;
        }
        assert!(fault.record("degraded") < NOTICED_WITHIN);
    }

    /// While the outage lasts, sockets know of it and REST refuses, but people on one gateway still see each other.
    pub async fn is_degraded(&self, fault: &Stopwatch) {
        self.was_degraded(fault).await;
        for backend in &self.backends {
            backend.get(&self.path()).await.problem(503);
        }
        self.reaches(&self.asha, &self.chen).await;
    }

    /// With no reconnect, everything works again, and nobody ever saw anyone leave.
    pub async fn recovers(&self, end: &Stopwatch) {
        self.updates_cross().await;
        end.record("updates cross");
        for socket in self.sockets() {
            socket.until("the end of degraded", |view| !view.degraded).await;
        }
        assert!(end.record("not degraded") < ENDED_WITHIN);
        self.all_agree().await;
        end.record("REST answers");

        // An entry that was not written back would be swept about now.
        end.until(DEFAULT_LEASE * 3 / 2).await;
        self.updates_cross().await;
        self.all_agree().await;
        self.saw_no_flicker();
    }

    /// A change of roster and a move get from each gateway to the other.
    pub async fn updates_cross(&self) {
        tokio::join!(self.reaches(&self.asha, &self.ben), self.reaches(&self.ben, &self.asha));
    }

    async fn reaches(&self, sender: &Client, receiver: &Client) {
        let round = self.rounds.fetch_add(1, Ordering::Relaxed);
        let fields = json!({"viewing": format!("page {round}"), "data": {"round": round}});
        sender.set(fields.clone());
        receiver.sees(&sender.id(), fields).await;
    }

    /// Members, watchers and REST all have these three people.
    pub async fn all_agree(&self) {
        for member in [&self.asha, &self.chen, &self.ben] {
            member.until("all three", |view| view.users() == ["asha", "ben", "chen"]).await;
        }
        for (watcher, backend) in self.watchers.iter().zip(&self.backends) {
            watcher.counts(&self.room, 3).await;
            eventually_eq("REST's count", 3, async || backend.get(&self.path()).await.json["count"].take()).await;
        }
    }

    #[track_caller]
    pub fn saw_no_flicker(&self) {
        for socket in self.sockets() {
            assert_eq!(socket.view().closed, None);
            assert_eq!(socket.all("left"), [] as [Value; 0]);
            assert!(socket.all("snapshot").len() <= 1);
            let counts = socket.all("viewers").into_iter().map(|mut viewers| viewers["count"].take());
            let counts: Vec<_> = counts.skip_while(|count| *count != 3).collect();
            assert!(counts.iter().all(|count| *count == 3), "a watcher counted {counts:?}");
        }
        assert_eq!(*self.wrong_answers.lock(), [] as [String; 0]);
    }
}

async fn poll(backend: Rest, path: String, wrong_answers: Arc<Mutex<Vec<String>>>) {
    loop {
        let reply = backend.get(&path).await;
        if reply.status != 503 && reply.json["count"] != 3 {
            wrong_answers.lock().push(format!("{} {}", reply.status, reply.text));
        }
        sleep(scaled(ms(100))).await;
    }
}
