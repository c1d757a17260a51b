//! What every workload works with, and the steps that they share.

use crate::api::Api;
use crate::clock::{SECOND, now, to_seconds};
use crate::report::Report;
use crate::server::Server;
use crate::session::Session;
use crate::swarm::{Swarm, Tally};
use crate::usage::{Usage, rss_kib};
use anyhow::{Context, Result, ensure};
use std::str::FromStr;

/// How many users connect at a time where joins are measured, outside a storm.
pub const STEADILY: usize = 100;

/// `ROOMSxSIZExACTORS`. The actors are those in each room who move, or the watchers of a watch workload.
#[derive(Clone, Copy)]
pub struct Shape {
    pub rooms: usize,
    pub size: usize,
    pub actors: usize,
}

impl FromStr for Shape {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.split('x').map(str::parse).collect::<Result<Vec<usize>, _>>().as_deref() {
            Ok(&[rooms @ (1..), size @ (1..)]) => Ok(Self { rooms, size, actors: 0 }),
            Ok(&[rooms @ (1..), size @ (1..), actors]) => Ok(Self { rooms, size, actors }),
            _ => anyhow::bail!("{text} is not a shape such as 200x3 or 200x3x1"),
        }
    }
}

impl Shape {
    pub fn users(self) -> usize {
        self.rooms * self.size
    }

    /// The people who fill the rooms, dealt in turn to the gateways.
    pub fn members(self) -> impl Iterator<Item = Session> {
        (0..self.users()).map(move |user| Session { room: user / self.size, gateway: user, ..Session::default() })
    }

    /// One more person for each room, who notes all that happens, on the second gateway if there is one.
    pub fn witnesses(self) -> impl Iterator<Item = Session> {
        (0..self.rooms).map(|room| Session { room, gateway: 1, sampled: true, ..Session::default() })
    }

    /// A member's place in their room, from 0.
    pub fn place(self, session: &Session) -> usize {
        session.user % self.size
    }
}

pub struct Bench {
    pub swarm: Swarm,
    pub server: Server,
    pub shape: Shape,
    pub is_presenced: bool,
    /// Users whose sockets the workload ended on purpose.
    pub ousted: usize,
    pub report: Report,
}

impl Bench {
    pub fn api(&self) -> Result<Api> {
        Api::new(self.server.gateways[0].port)
    }

    /// Joins users before anything is measured. Great numbers come in ten waves, since a crowd admits one a tick.
    pub fn connect_all(&mut self, users: impl Iterator<Item = Session>) -> Result<()> {
        let at_once = STEADILY.max(users.size_hint().0 / 10);
        Ok(self.swarm.join(users, at_once)?)
    }

    pub fn warm_up(&mut self) -> Result<()> {
        let time = setting("WARMUP", 3)?;
        self.report.put("warmup_s", to_seconds(time));
        Ok(self.swarm.run_for(time)?)
    }

    /// Starts counting, for `time`.
    pub fn open_window(&mut self, time: u64) -> Usage {
        let start = Usage::now(&self.server);
        self.swarm.tally = Tally { window: now()..now() + time, ..Tally::default() };
        start
    }

    /// Runs until the server has sent nothing but heartbeats for `quiet`, in an open window.
    pub fn settle(&mut self, quiet: u64) -> Result<()> {
        let began = now();
        self.swarm.run_until(60 * SECOND, |swarm| now() >= swarm.tally.last_news.max(began) + quiet)?;
        Ok(())
    }

    /// Reports what was spent since `start`, and returns it.
    pub fn put_usage(&mut self, start: &Usage) -> Usage {
        let (used, report) = (start.elapsed(&self.server), &mut self.report);
        report.put("seconds", used.wall);
        report.put("cpu", used.server / used.wall);
        report.put("cpu_sys", used.server_sys / used.wall);
        report.put("generator_cpu", used.generator / used.wall);
        report.put("other_cpu", (used.machine - used.server - used.generator) / used.wall);
        report.put("rss_mib", rss_kib(self.server.pids()) / 1024.0);
        if self.server.redis.is_some() {
            report.put("redis_cpu", used.redis / used.wall);
        }
        used
    }

    /// Reports `cpu_us_per_UNIT`, and Redis's part of it.
    pub fn put_cost(&mut self, unit: &str, count: usize, used: &Usage) {
        self.report.put(&format!("cpu_us_per_{unit}"), used.server * 1e6 / count as f64);
        if self.server.redis.is_some() {
            self.report.put(&format!("redis_cpu_us_per_{unit}"), used.redis * 1e6 / count as f64);
        }
    }

    pub fn put_traffic(&mut self, seconds: f64) {
        let (tally, viewer_seconds) = (&self.swarm.tally, self.swarm.sessions.len() as f64 * seconds);
        self.report.put("bytes_per_viewer_s", tally.bytes as f64 / viewer_seconds);
        self.report.put("messages_per_viewer_s", tally.messages as f64 / viewer_seconds);
    }

    /// When sampled users saw somebody leave, earliest first.
    pub fn leaves(&self) -> Vec<u64> {
        let mut times: Vec<u64> = self.swarm.sessions.iter().flat_map(|s| s.heard.leaves.iter().copied()).collect();
        times.sort_unstable();
        times
    }

    /// Whether every sampled user believes that their room holds `size`.
    pub fn all_count(swarm: &Swarm, size: usize) -> bool {
        swarm.sessions.iter().all(|session| !session.sampled || session.heard.count == size)
    }
}

/// A time from the environment, given in seconds.
pub fn setting(variable: &str, default: u64) -> Result<u64> {
    let Ok(text) = std::env::var(variable) else { return Ok(default * SECOND) };
    let seconds: f64 = text.parse().with_context(|| format!("{variable} is a number of seconds, not {text:?}"))?;
    ensure!((0.1..=120.0).contains(&seconds), "{variable} must be from 0.1 to 120 seconds");
    Ok((seconds * SECOND as f64) as u64)
}
