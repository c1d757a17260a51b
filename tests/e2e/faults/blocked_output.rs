//! Nobody reads the gateway's output.

use std::io::Write;
use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Stdio;

use nix::unistd::Pid;
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::process::{Child, ChildStderr, Command};
use tokio::time::timeout;

use crate::common::*;

/// A gateway whose stderr is read only when the test says so, and whose stdout is full from the start.
struct Unread {
    child: Child,
    stderr: Lines<BufReader<ChildStderr>>,
    _stdout: UnixStream,
}

impl Unread {
    /// Also gives the addresses of the gateway and of its metrics.
    async fn start(arguments: &[&str]) -> (Self, [SocketAddr; 2]) {
        let (mut stdout, stdout_reader) = UnixStream::pair().unwrap();
        stdout.set_nonblocking(true).unwrap();
        while stdout.write(&[b'\n'; 1024]).is_ok() {}
        stdout.set_nonblocking(false).unwrap();

        let mut command =
            Command::from(presenced(arguments, &[("PRESENCE_AUDIT_LOG", "true"), ("PRESENCE_DRAIN_DELAY", "0s")]));
        command.stdout(OwnedFd::from(stdout)).stderr(Stdio::piped()).kill_on_drop(true);
        let mut child = command.spawn().unwrap();
        let stderr = BufReader::new(child.stderr.take().unwrap()).lines();
        let mut gateway = Self { child, stderr, _stdout: stdout_reader };
        let line = gateway.read_until("listening").await.pop().unwrap();
        (gateway, ["address", "metrics"].map(|field| line[field].as_str().unwrap().parse().unwrap()))
    }

    /// The log's next lines, up to the first whose message has this text.
    async fn read_until(&mut self, text: &str) -> Vec<Value> {
        let mut lines: Vec<Value> = Vec::new();
        while !lines.last().is_some_and(|line| line["message"].as_str().unwrap().contains(text)) {
            let line = timeout(WAIT_TIMEOUT, self.stderr.next_line()).await.expect(text).unwrap().expect(text);
            lines.push(serde_json::from_str(&line).unwrap());
        }
        lines
    }

    async fn terminate(&mut self) {
        nix::sys::signal::kill(Pid::from_raw(self.child.id().unwrap() as i32), Signal::SIGTERM).unwrap();
        assert!(timeout(WAIT_TIMEOUT, self.child.wait()).await.expect("an exit").unwrap().success());
    }
}

/// More audit lines than the pipe and the gateway's queue hold.
const REFUSALS: usize = 12_000;

async fn overflow_the_log(address: SocketAddr) {
    let watch = json!({"token": token_with("eve", json!({"rooms": {}})), "rooms": (0..500).collect::<Vec<_>>()});
    for _ in 0..REFUSALS / 500 {
        let watcher = Client::connect(address, "/v1/watch").await;
        watcher.say("watch", watch.clone());
        watcher.nth("error", 499).await;
    }
}

#[tokio::test]
async fn a_gateway_whose_log_is_not_read_serves_on_and_reports_what_it_dropped() {
    let (mut gateway, [address, metrics]) = Unread::start(&["serve"]).await;
    overflow_the_log(address).await;
    let _asha = Client::join(address, "doc", json!({"token": token("asha")})).await;
    Rest::new(address, Some(API_KEY)).counts("doc", 1).await;
    let metrics = async || Rest::new(metrics, None).get("/metrics").await.text;
    eventually("drops to be counted", async || !metrics().await.contains("presence_dropped_log_lines_total 0")).await;

    let mut lines = gateway.read_until("dropped").await;
    let dropped = lines.pop().unwrap()["lines"].as_u64().unwrap() as usize;
    let written = lines.iter().filter(|line| line["target"] == "audit").count();
    assert_eq!(written + dropped, REFUSALS + 1, "each refusal and the join is written or counted");
    let series = format!("presence_dropped_log_lines_total {dropped}\n");
    eventually(&series, async || metrics().await.contains(&series)).await;

    gateway.terminate().await;
    gateway.read_until("drained").await;
}

#[tokio::test]
async fn a_gateway_whose_log_is_not_read_obeys_sigterm() {
    let (mut gateway, [address, _]) = Unread::start(&["serve"]).await;
    overflow_the_log(address).await;
    gateway.terminate().await;
}

#[tokio::test]
async fn the_demo_starts_even_if_its_banner_is_not_read() {
    let (mut gateway, [address, _]) = Unread::start(&["serve", "--demo"]).await;
    Client::join(address, "demo:1", json!({})).await;
    gateway.terminate().await;
}
