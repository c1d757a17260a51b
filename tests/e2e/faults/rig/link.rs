//! A TCP proxy that stands for the network between a gateway and Redis: distant, congested, silent or down.

use std::io;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use super::Port;

#[derive(Clone, Copy, PartialEq)]
enum State {
    Working,
    Stalled,
    Cut,
    Refusing,
}

pub struct Link {
    port: Port,
    state: watch::Sender<State>,
    _task: JoinSet<()>,
}

impl Link {
    pub async fn to(target: u16) -> Self {
        Self::with_latency(target, Duration::ZERO).await
    }

    /// Every byte takes `latency` to cross, in each direction. Any number of them can be on their way at once.
    pub async fn with_latency(target: u16, latency: Duration) -> Self {
        let port = Port::reserve();
        let (state, changes) = watch::channel(State::Working);
        let mut task = JoinSet::new();
        task.spawn(serve(listen(port.number).await, target, latency, changes));
        Self { port, state, _task: task }
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port.number)
    }

    /// Nothing crosses until `mend`, and nothing is lost.
    pub fn stall(&self) {
        self.state.send_replace(State::Stalled);
    }

    /// Every connection, open now or made before `mend`, goes silent for good, as behind a failed switch or a
    /// forgetful NAT.
    pub fn cut(&self) {
        self.state.send_replace(State::Cut);
    }

    /// Every connection is reset, and new ones are refused until `mend`.
    pub fn refuse(&self) {
        self.state.send_replace(State::Refusing);
    }

    /// New connections work again, and stalled ones go on.
    pub fn mend(&self) {
        self.state.send_replace(State::Working);
    }
}

async fn listen(port: u16) -> TcpListener {
    TcpListener::bind(("127.0.0.1", port)).await.unwrap()
}

async fn until(state: &watch::Receiver<State>, check: impl Fn(State) -> bool) {
    if state.clone().wait_for(|state| check(*state)).await.is_err() {
        // The link has been dropped, and this task is about to be.
        std::future::pending().await
    }
}

async fn serve(mut listener: TcpListener, target: u16, latency: Duration, state: watch::Receiver<State>) {
    let port = listener.local_addr().unwrap().port();
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            Ok((near, _)) = listener.accept() => drop(connections.spawn(forward(near, target, latency, state.clone()))),
            () = until(&state, |state| state == State::Refusing) => {
                drop(listener);
                until(&state, |state| state != State::Refusing).await;
                listener = listen(port).await;
            }
        }
    }
}

async fn forward(mut near: TcpStream, target: u16, latency: Duration, state: watch::Receiver<State>) {
    let Ok(mut far) = TcpStream::connect(("127.0.0.1", target)).await else { return };
    near.set_nodelay(true).unwrap();
    far.set_nodelay(true).unwrap();
    let ((from_near, to_near), (from_far, to_far)) = (near.split(), far.split());
    let both_ways = async {
        tokio::try_join!(carry(from_near, to_far, latency, &state), carry(from_far, to_near, latency, &state))
    };
    tokio::select! {
        biased;
        () = until(&state, |state| state == State::Cut) => std::future::pending().await,
        () = until(&state, |state| state == State::Refusing) => near.set_zero_linger().unwrap(),
        _ = both_ways => {}
    }
}

/// Reads ahead of what it writes, so that the latency is no limit on throughput.
async fn carry(
    mut from: ReadHalf<'_>,
    mut to: WriteHalf<'_>,
    latency: Duration,
    state: &watch::Receiver<State>,
) -> io::Result<()> {
    let (departures, mut arrivals) = mpsc::unbounded_channel();
    let read = async move {
        let mut buffer = vec![0; 64 * 1024];
        while let length @ 1.. = from.read(&mut buffer).await? {
            _ = departures.send((Instant::now() + latency, buffer[..length].to_vec()));
        }
        Ok(())
    };
    let write = async {
        while let Some((due, bytes)) = arrivals.recv().await {
            if due > Instant::now() {
                sleep_until(due).await;
            }
            until(state, |state| state != State::Stalled).await;
            to.write_all(&bytes).await?;
        }
        to.shutdown().await
    };
    tokio::try_join!(read, write).map(drop)
}
