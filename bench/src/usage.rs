//! What processes spend: CPU time, memory, wake-ups and system calls.

use crate::clock::{now, to_seconds};
use crate::server::Server;
use anyhow::{Context, Result};
use nix::time::clock_getcpuclockid;
use nix::unistd::Pid;
use std::collections::BTreeMap;
use std::fs::{read_dir, read_to_string};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

/// Seconds per unit of the times in /proc.
const JIFFY: f64 = 0.01;

fn number(text: &str, index: usize) -> f64 {
    text.split_whitespace().nth(index).and_then(|n| n.parse().ok()).unwrap_or(f64::NAN)
}

/// A file of a process or thread; empty if that has ended.
fn proc_file(pid: i32, name: &str) -> String {
    read_to_string(format!("/proc/{pid}/task/{pid}/{name}")).unwrap_or_default()
}

fn status(pid: i32, name: &str) -> f64 {
    number(proc_file(pid, "status").split(&format!("\n{name}:")).nth(1).unwrap_or_default(), 0)
}

fn stat_seconds(pid: i32, field: usize) -> f64 {
    let stat = read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    number(stat.rsplit(')').next().unwrap_or_default(), field - 3) * JIFFY
}

/// User plus system time of all threads: the total in /proc/PID/stat, without its 10 ms rounding.
/// Not a number (null in the report) if the process has died.
fn cpu_seconds(pid: i32) -> f64 {
    let time = clock_getcpuclockid(Pid::from_raw(pid)).and_then(|clock| clock.now());
    time.map_or(f64::NAN, |time| Duration::from(time).as_secs_f64())
}

fn threads(pid: i32) -> impl Iterator<Item = i32> {
    let entries = read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

pub fn thread_name(thread: i32) -> String {
    proc_file(thread, "comm").trim().into()
}

pub fn rss_kib(pids: impl Iterator<Item = i32>) -> f64 {
    pids.map(|pid| status(pid, "VmRSS")).sum()
}

/// Seconds on each clock, either as readings or as the difference of two.
pub struct Usage {
    pub wall: f64,
    /// The gateways and Redis together.
    pub server: f64,
    pub server_sys: f64,
    pub redis: f64,
    /// Each thread of the gateways.
    pub threads: BTreeMap<i32, f64>,
    /// A count: how often a thread of the server slept and had to be woken.
    pub wakeups: f64,
    /// This process and the children it has waited for.
    pub generator: f64,
    /// Time that any core was not idle.
    pub machine: f64,
}

impl Usage {
    pub fn now(server: &Server) -> Self {
        let (me, wall) = (Pid::this().as_raw(), to_seconds(now()));
        let stat = read_to_string("/proc/stat").unwrap_or_default();
        let cores = stat.lines().filter(|l| l.starts_with("cpu")).count() as f64 - 1.0;
        let gateway_threads = server.gateways.iter().flat_map(|gateway| threads(gateway.pid));
        Usage {
            wall,
            server: server.pids().map(cpu_seconds).sum(),
            server_sys: server.pids().map(|pid| stat_seconds(pid, 15)).sum(),
            redis: server.redis.map_or(0.0, |redis| cpu_seconds(redis.pid)),
            threads: gateway_threads.map(|id| (id, number(&proc_file(id, "schedstat"), 0) / 1e9)).collect(),
            wakeups: server.pids().flat_map(threads).map(|id| status(id, "voluntary_ctxt_switches")).sum(),
            generator: cpu_seconds(me) + stat_seconds(me, 16) + stat_seconds(me, 17),
            machine: wall * cores - (number(&stat, 4) + number(&stat, 5)) * JIFFY,
        }
    }

    pub fn elapsed(&self, server: &Server) -> Self {
        let now = Self::now(server);
        Usage {
            wall: now.wall - self.wall,
            server: now.server - self.server,
            server_sys: now.server_sys - self.server_sys,
            redis: now.redis - self.redis,
            threads: now.threads.iter().map(|(id, time)| (*id, time - self.threads.get(id).unwrap_or(&0.0))).collect(),
            wakeups: now.wakeups - self.wakeups,
            generator: now.generator - self.generator,
            machine: now.machine - self.machine,
        }
    }
}

/// Counts the server's system calls with `perf`, which makes each a little dearer.
pub struct SystemCalls(Child);

impl SystemCalls {
    pub fn count_for(server: &Server, time: u64) -> Result<Self> {
        let pids = server.pids().map(|pid| pid.to_string()).collect::<Vec<_>>().join(",");
        let mut perf = Command::new("perf");
        perf.args(["stat", "-x", " ", "-e", "raw_syscalls:sys_enter", "-p", &pids]);
        perf.args(["--", "sleep", &to_seconds(time).to_string()]);
        Ok(Self(perf.stderr(Stdio::piped()).spawn().context("starting perf")?))
    }

    pub fn total(self) -> Result<f64> {
        let output = String::from_utf8(self.0.wait_with_output()?.stderr)?;
        Some(number(&output, 0)).filter(|count| count.is_finite()).with_context(|| format!("perf said: {output}"))
    }
}
