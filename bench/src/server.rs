//! The processes under test, which `run` has started.

use anyhow::{Context, Result};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};
use std::str::FromStr;

#[derive(Clone, Copy)]
pub struct Process {
    pub port: u16,
    pub pid: i32,
}

impl FromStr for Process {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (port, pid) = text.split_once(':').context("a process is PORT:PID")?;
        Ok(Self { port: port.parse()?, pid: pid.parse()? })
    }
}

impl Process {
    pub fn kill(self) -> Result<()> {
        Ok(kill(Pid::from_raw(self.pid), Signal::SIGKILL)?)
    }
}

pub struct Server {
    pub gateways: Vec<Process>,
    pub redis: Option<Process>,
}

impl Server {
    pub fn pids(&self) -> impl Iterator<Item = i32> {
        self.gateways.iter().chain(&self.redis).map(|process| process.pid)
    }

    /// One figure of Redis's `INFO`, where there is a Redis.
    pub fn redis_info(&self, name: &str) -> Option<f64> {
        let mut socket = TcpStream::connect(("127.0.0.1", self.redis?.port)).ok()?;
        let mut info = String::new();
        socket.write_all(b"INFO\r\nQUIT\r\n").ok()?;
        socket.read_to_string(&mut info).ok()?;
        info.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':')?.parse().ok())
    }

    /// Starts an empty Redis in place of a killed one. The command ends it when this program ends.
    pub fn restart_redis(&mut self) -> Result<()> {
        let command = std::env::var("RESTART_REDIS").context("RESTART_REDIS")?;
        let child = Command::new("bash").args(["-c", &format!("exec {command}")]).stdout(Stdio::null()).spawn()?;
        self.redis.as_mut().context("there was no Redis")?.pid = child.id().try_into()?;
        Ok(())
    }
}
