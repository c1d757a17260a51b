//! The writing half of a socket. Whoever has a frame writes it at once, and never waits.
//!
//! If the kernel takes only part of a frame, the socket is blocked until its own task has written the rest. Rooms and
//! watchers compose nothing for a blocked socket, and catch it up afterwards. Other tasks also signal the socket's task
//! through here, since this is the half that they hold.

use super::{End, frame};
use crate::{hub::Outlet, metrics::METRICS, protocol::Close, room::Detachment};
use parking_lot::Mutex;
use std::{
    future::poll_fn,
    io::{self, ErrorKind},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    task::{Context, Poll, Waker, ready},
    time::Instant,
};
use tokio::net::tcp::OwnedWriteHalf;
use tungstenite::protocol::frame::coding::OpCode;

/// The kernel's buffer would otherwise grow to megabytes, and hide a slow reader for minutes.
const SEND_BUFFER_BYTES: usize = 128 * 1024;
/// Answers that may wait behind an unfinished frame. Past this they are dropped.
const MAX_QUEUED_BYTES: usize = 64 * 1024;

/// What the socket's task must attend to.
pub enum Signal {
    End(End),
    Recheck,
    Unblocked,
}

#[derive(Clone, Copy)]
pub struct WriteTimes {
    /// When the last message went out.
    pub wrote_at: Option<Instant>,
    pub blocked_since: Option<Instant>,
}

pub struct Writer {
    stream: OwnedWriteHalf,
    /// Whether there are unsent bytes. Rooms ask for every frame, so this is kept outside the lock.
    blocked: AtomicBool,
    shared: Mutex<Shared>,
}

#[derive(Default)]
struct Shared {
    unsent: Option<Box<Unsent>>,
    wrote_at: Option<Instant>,
    /// Nothing may follow the close frame.
    close_sent: bool,
    pending_end: Option<End>,
    pending_recheck: bool,
    task: Option<Waker>,
}

/// The frame that the kernel did not take whole, and those queued behind it.
struct Unsent {
    bytes: Vec<u8>,
    written: usize,
    queued: usize,
    since: Instant,
}

impl Shared {
    fn wake_task(&mut self) {
        if let Some(task) = self.task.take() {
            task.wake();
        }
    }
}

impl Writer {
    pub(super) fn new(stream: OwnedWriteHalf) -> Self {
        // A socket that has already failed will say so when it is read.
        _ = socket2::SockRef::from(stream.as_ref()).set_send_buffer_size(SEND_BUFFER_BYTES);
        Self { stream, blocked: AtomicBool::new(false), shared: Mutex::default() }
    }

    /// Sends a message and counts it. Rooms count their own frames, many at a time, and use [`Outlet::send`].
    pub fn send_text(&self, text: &[u8], now: Instant) {
        METRICS.outgoing.count(1, text.len());
        self.write(frame::TEXT, text, now);
    }

    pub fn signal_end(&self, end: End) {
        let mut shared = self.shared.lock();
        shared.pending_end.get_or_insert(end);
        shared.wake_task();
    }

    pub fn signal_recheck(&self) {
        let mut shared = self.shared.lock();
        shared.pending_recheck = true;
        shared.wake_task();
    }

    pub(super) fn write(&self, opcode: OpCode, payload: &[u8], now: Instant) {
        let bytes = frame::encode(opcode, payload);
        let mut shared = self.shared.lock();
        if shared.close_sent {
            return;
        }
        shared.close_sent = opcode == frame::CLOSE;
        if let Some(unsent) = &mut shared.unsent {
            if unsent.queued < MAX_QUEUED_BYTES || opcode == frame::CLOSE {
                unsent.queued += bytes.len();
                unsent.bytes.extend(bytes);
            }
            return;
        }
        // A member's task waits for the first message to go out.
        if opcode != frame::PONG && shared.wrote_at.replace(now).is_none() {
            shared.wake_task();
        }
        // An error is left for the reader to find, after whatever the client said first.
        if let Ok(written) = self.try_write(&bytes)
            && written < bytes.len()
        {
            shared.unsent = Some(Box::new(Unsent { bytes, written, queued: 0, since: now }));
            self.blocked.store(true, Relaxed);
            shared.wake_task();
        }
    }

    fn try_write(&self, bytes: &[u8]) -> io::Result<usize> {
        match self.stream.try_write(bytes) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(0),
            result => result,
        }
    }

    pub(super) fn times(&self) -> WriteTimes {
        let shared = self.shared.lock();
        WriteTimes { wrote_at: shared.wrote_at, blocked_since: shared.unsent.as_ref().map(|unsent| unsent.since) }
    }

    /// Also ready if the socket is to end, or is blocked by pongs that its client never read.
    pub(super) fn poll_first_frame_sent(&self, cx: &Context) -> Poll<()> {
        let mut shared = self.shared.lock();
        shared.task.get_or_insert_with(|| cx.waker().clone());
        let is_done = shared.wrote_at.is_some() || shared.pending_end.is_some() || shared.unsent.is_some();
        if is_done { Poll::Ready(()) } else { Poll::Pending }
    }

    /// Meanwhile writes unsent bytes as the kernel takes them.
    pub(super) fn poll_signal(&self, cx: &mut Context) -> Poll<Signal> {
        let mut shared = self.shared.lock();
        if let Some(end) = shared.pending_end.take() {
            return Poll::Ready(Signal::End(end));
        }
        if std::mem::take(&mut shared.pending_recheck) {
            return Poll::Ready(Signal::Recheck);
        }
        shared.task.get_or_insert_with(|| cx.waker().clone());
        let Some(unsent) = &mut shared.unsent else { return Poll::Pending };
        while unsent.written < unsent.bytes.len() {
            let writable = ready!(self.stream.as_ref().poll_write_ready(cx));
            match writable.and_then(|()| self.try_write(&unsent.bytes[unsent.written..])) {
                Ok(written) => unsent.written += written,
                Err(_) => break,
            }
        }
        shared.unsent = None;
        self.blocked.store(false, Relaxed);
        Poll::Ready(Signal::Unblocked)
    }

    /// Writes what is unsent, and ends the stream.
    pub(super) async fn finish(&self) {
        while self.is_blocked() {
            poll_fn(|cx| self.poll_signal(cx)).await;
        }
        _ = socket2::SockRef::from(self.stream.as_ref()).shutdown(std::net::Shutdown::Write);
    }
}

impl Outlet for Writer {
    fn send(&self, text: &[u8], now: Instant) {
        self.write(frame::TEXT, text, now);
    }

    fn is_blocked(&self) -> bool {
        self.blocked.load(Relaxed)
    }

    fn close(&self, cause: Detachment) {
        self.signal_end(match cause {
            Detachment::Kicked => End::Kicked,
            Detachment::Resumed => End::server(Close::ResumedElsewhere, "resumed on another socket"),
        });
    }
}
