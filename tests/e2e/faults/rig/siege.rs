//! A gateway under a cap on memory, with a well-behaved room that must keep its pace whatever happens beside it.

use std::process::Command;
use std::sync::Arc;

use tokio::sync::{Mutex, MutexGuard, oneshot};
use tokio::task::JoinHandle;

use crate::common::*;

/// The kernel refuses the gateway more heap and stack than this, which ends it.
const MEMORY_CAP_KIB: u64 = 256 * 1024;
/// How far its resident memory may ever rise above that at the start.
const GROWTH_KIB: u64 = 64 * 1024;

/// Tests that keep the processors busy take turns, or each would measure the other.
pub async fn one_load_at_a_time() -> MutexGuard<'static, ()> {
    static LOAD: Mutex<()> = Mutex::const_new(());
    LOAD.lock().await
}

/// A field of the process's `/proc` status, such as `VmRSS`.
pub fn memory_kib(process: &Process, field: &str) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", process.pid())).unwrap();
    let line = status.lines().find(|line| line.starts_with(field)).expect("the process runs");
    line.split_whitespace().nth(1).unwrap().parse().unwrap()
}

/// A ready gateway under these options of `prlimit`.
pub async fn limited_gateway(limits: &[String], settings: Settings<'_>) -> Gateway {
    let plain = presenced(&["serve"], settings);
    let mut limited = Command::new("prlimit");
    limited.args(limits).arg(plain.get_program()).args(plain.get_args()).env_clear();
    // Each thread's stack counts against a cap on memory.
    limited.env("TOKIO_WORKER_THREADS", "2");
    limited.envs(plain.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let gateway = Gateway::listening(limited).await;
    gateway.ready().await;
    gateway
}

pub struct Siege {
    pub gateway: Gateway,
    mover: Arc<Client>,
    onlooker: Client,
    stop: oneshot::Sender<()>,
    moves: JoinHandle<usize>,
    memory_at_start: u64,
}

impl Siege {
    pub async fn start(settings: Settings<'_>) -> Self {
        Self::with_open_files(8192, settings).await
    }

    pub async fn with_open_files(open_files: u32, settings: Settings<'_>) -> Self {
        let limits = [format!("--data={}", MEMORY_CAP_KIB * 1024), format!("--nofile={open_files}")];
        let gateway = limited_gateway(&limits, settings).await;
        let mover = Arc::new(gateway.join("calm", "mover").await);
        let onlooker = gateway.join("calm", "onlooker").await;
        let (stop, stopped) = oneshot::channel();
        let moves = tokio::spawn(keep_moving(mover.clone(), stopped));
        Self { memory_at_start: memory_kib(&gateway, "VmRSS"), gateway, mover, onlooker, stop, moves }
    }

    /// Checks that the calm room and the gateway's memory came through.
    pub async fn lift(self) {
        drop(self.stop);
        let moves = self.moves.await.unwrap();
        self.onlooker.sees(&self.mover.id(), json!({"cursor": [moves as f64 + 0.5, 0.5]})).await;

        // Moves are two ticks apart, so each has a frame of its own unless the gateway falls behind.
        let frames = self.onlooker.all("cursors").len();
        assert!(frames * 4 >= moves * 3, "the calm room got {frames} frames for {moves} moves");
        assert_eq!(self.onlooker.all("snapshot").len(), 1);
        self.gateway.join("calm", "latecomer").await;

        // The kernel records the peak lazily, so it can read lower than an earlier `VmRSS` when memory has not grown.
        let growth = memory_kib(&self.gateway, "VmHWM").saturating_sub(self.memory_at_start);
        let thread = std::thread::current();
        println!("{}: {frames} frames for {moves} moves, memory rose {growth} KiB", thread.name().unwrap_or_default());
        assert!(growth < GROWTH_KIB, "memory rose by {growth} KiB");
    }
}

async fn keep_moving(mover: Arc<Client>, mut stopped: oneshot::Receiver<()>) -> usize {
    let mut moves = 0;
    // Enough of them for their share to mean something, however short the test.
    while moves < 12 || stopped.try_recv() == Err(oneshot::error::TryRecvError::Empty) {
        sleep(ms(100)).await;
        moves += 1;
        mover.set(json!({"c": [moves as f64 + 0.5, 0.5]}));
    }
    moves
}
