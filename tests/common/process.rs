//! A child process whose output is kept, and which dies with its handle.

use std::fs;
use std::process::{Child, Command, ExitStatus, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use parking_lot::Mutex;
use tempfile::NamedTempFile;

use super::eventually;

/// Runs a command that must succeed, and gives its standard output.
pub async fn succeeds(mut command: Command) -> String {
    let process = Process::spawn(&mut command);
    assert!(process.exited().await.success(), "{command:?} failed");
    process.stdout()
}

/// Runs a command that must fail, with no panic, and gives its standard error.
pub async fn fails(mut command: Command) -> String {
    let process = Process::spawn(&mut command);
    eventually(&format!("{command:?} to fail"), async || process.status().is_some()).await;
    assert!(matches!(process.exited().await.code(), Some(1 | 2)), "{command:?} ended with {:?}", process.status());
    process.stderr()
}

pub struct Process {
    child: Mutex<Child>,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        command.stdin(Stdio::null()).stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
        let child = command.spawn().unwrap_or_else(|error| panic!("cannot run {:?}: {error}", command.get_program()));
        Self { child: Mutex::new(child), stdout, stderr }
    }

    pub fn pid(&self) -> u32 {
        self.child.lock().id()
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.pid() as i32), signal).unwrap();
    }

    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stdout).unwrap()).into_owned()
    }

    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stderr).unwrap()).into_owned()
    }

    /// How it ended, if it has.
    pub fn status(&self) -> Option<ExitStatus> {
        self.child.lock().try_wait().unwrap()
    }

    pub async fn exited(&self) -> ExitStatus {
        eventually("the process to exit", async || self.status().is_some()).await;
        self.status().unwrap()
    }

    /// Sends SIGKILL and waits for the end.
    pub fn kill(&self) {
        let mut child = self.child.lock();
        child.kill().unwrap();
        child.wait().unwrap();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let output = self.stdout() + &self.stderr();
            let lines: Vec<_> = output.lines().collect();
            eprintln!("--- process {} ---\n{}", self.pid(), lines[lines.len().saturating_sub(30)..].join("\n"));
        }
    }
}
