//! What an HTTP connection is waiting for, and how long it may wait.

use crate::gateway::{Slot, Standing};
use parking_lot::Mutex;
use std::{
    future::poll_fn,
    io::{self, IoSlice},
    pin::{Pin, pin},
    sync::Arc,
    task::{Context, Poll, ready},
    time::Duration,
};
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
    time::{Instant, sleep},
};

#[derive(Clone, Copy)]
pub struct Timeouts {
    /// For a request's headers, and for a new connection's first byte.
    pub headers: Duration,
    /// Between requests.
    pub idle: Duration,
    /// For a client that takes none of its answer.
    pub stalled_write: Duration,
}

/// Each request has this in its extensions.
pub struct Progress {
    slot: Arc<Slot>,
    timeouts: Timeouts,
    current: Mutex<Current>,
}

struct Current {
    phase: Phase,
    write_stalled_since: Option<Instant>,
    has_shown_key: bool,
}

#[derive(Clone, Copy)]
enum Phase {
    /// Nothing has been read yet.
    Accepted(Instant),
    ReadingHeaders(Instant),
    /// A handler is running. It limits the wait for the body itself.
    Handling,
    /// The answer is ready, or was last written to, at this time.
    Answered(Instant),
}

impl Progress {
    pub(super) fn new(slot: Arc<Slot>, timeouts: Timeouts) -> Self {
        let current =
            Current { phase: Phase::Accepted(Instant::now()), write_stalled_since: None, has_shown_key: false };
        Self { slot, timeouts, current: Mutex::new(current) }
    }

    pub fn slot(&self) -> &Arc<Slot> {
        &self.slot
    }

    /// The current request has a good key, so the connection is a backend's.
    pub fn record_key(&self) {
        self.current.lock().has_shown_key = true;
        self.slot.set_standing(Standing::InUse);
    }

    pub(super) fn start_request(&self) {
        self.current.lock().phase = Phase::Handling;
    }

    pub(super) fn finish_request(&self) {
        let mut current = self.current.lock();
        current.phase = Phase::Answered(Instant::now());
        if current.has_shown_key {
            self.slot.set_standing(Standing::Idle);
        }
    }

    pub(super) fn is_reading_headers(&self) -> bool {
        matches!(self.current.lock().phase, Phase::ReadingHeaders(_))
    }

    /// Ends when the client has taken too long. Only polling the connection moves the deadline, so this must be polled
    /// after it, in the same task.
    pub(super) async fn timed_out(&self) {
        let mut timer = pin!(sleep(self.timeouts.headers));
        poll_fn(|cx| {
            let Some(deadline) = self.deadline() else { return Poll::Pending };
            // Each request moves the deadline, but waking too early once is cheaper than moving the timer each time.
            if deadline < timer.deadline() {
                timer.as_mut().reset(deadline);
            }
            ready!(timer.as_mut().poll(cx));
            timer.as_mut().reset(deadline);
            if deadline <= Instant::now() { Poll::Ready(()) } else { timer.as_mut().poll(cx) }
        })
        .await;
    }

    fn deadline(&self) -> Option<Instant> {
        let current = self.current.lock();
        if let Some(since) = current.write_stalled_since {
            return Some(since + self.timeouts.stalled_write);
        }
        match current.phase {
            Phase::Handling => None,
            Phase::Answered(since) => Some(since + self.timeouts.idle),
            Phase::Accepted(since) | Phase::ReadingHeaders(since) => Some(since + self.timeouts.headers),
        }
    }

    fn record_read(&self) {
        let mut current = self.current.lock();
        current.phase = match current.phase {
            Phase::Accepted(since) => Phase::ReadingHeaders(since),
            Phase::Answered(_) => Phase::ReadingHeaders(Instant::now()),
            unchanged => unchanged,
        };
    }

    fn record_write(&self, written: &Poll<io::Result<usize>>) {
        let mut current = self.current.lock();
        if written.is_pending() {
            current.write_stalled_since.get_or_insert_with(Instant::now);
            return;
        }
        current.write_stalled_since = None;
        if !matches!(current.phase, Phase::Handling) {
            current.phase = Phase::Answered(Instant::now());
        }
    }
}

/// A stream that reports its reads and writes to a [`Progress`].
pub struct TrackedStream {
    stream: TcpStream,
    progress: Arc<Progress>,
}

impl TrackedStream {
    pub(super) fn new(stream: TcpStream, progress: Arc<Progress>) -> Self {
        Self { stream, progress }
    }

    pub fn into_parts(self) -> (TcpStream, Arc<Slot>) {
        (self.stream, self.progress.slot.clone())
    }
}

impl AsyncRead for TrackedStream {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let read = Pin::new(&mut self.stream).poll_read(cx, buffer);
        if read.is_ready() {
            self.progress.record_read();
        }
        read
    }
}

impl AsyncWrite for TrackedStream {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(mut self: Pin<&mut Self>, cx: &mut Context, slices: &[IoSlice]) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write_vectored(cx, slices);
        self.progress.record_write(&written);
        written
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
