//! The writing half of a socket. Whoever has a frame writes it at once, and never waits.

use super::frame;
use crate::{
    metrics::METRICS,
    protocol::{Close, ServerEvent},
    room::Outlet,
};
use parking_lot::Mutex;
use std::{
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

/// How a connection ended.
#[derive(Debug)]
pub enum End {
    ByClient(Option<u16>),
    ByServer(Close, String),
    Lost,
}

impl End {
    pub fn server(code: Close, why: impl ToString) -> Self {
        Self::ByServer(code, why.to_string())
    }
}

/// What the socket's task must attend to.
pub enum Signal {
    End(End),
    /// A ban on its user has become known.
    Banned,
    Unblocked,
}

pub struct Socket {
    stream: OwnedWriteHalf,
    blocked: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    unsent: Option<Box<Unsent>>,
    wrote_at: Option<Instant>,
    /// Nothing may follow the close frame.
    sealed: bool,
    end: Option<End>,
    banned: bool,
    task: Option<Waker>,
}

struct Unsent {
    bytes: Vec<u8>,
    written: usize,
    queued: usize,
    since: Instant,
}

impl State {
    fn wake(&mut self) {
        self.task.take().into_iter().for_each(Waker::wake);
    }

    fn end(&mut self, end: End) {
        self.end.get_or_insert(end);
        self.wake();
    }
}

impl Socket {
    pub fn new(stream: OwnedWriteHalf) -> Self {
        // A socket that has already failed will say so when it is read.
        _ = socket2::SockRef::from(stream.as_ref()).set_send_buffer_size(SEND_BUFFER_BYTES);
        Self { stream, blocked: AtomicBool::new(false), state: Mutex::default() }
    }

    /// Sends an event that waits for no tick.
    pub fn say(&self, event: &ServerEvent, now: Instant) {
        self.send_counted(&event.alone(), now);
    }

    pub fn send_counted(&self, text: &[u8], now: Instant) {
        METRICS.outgoing.count(1, text.len());
        self.send(text, now);
    }

    pub fn write(&self, opcode: OpCode, payload: &[u8], now: Instant) {
        let (bytes, mut state) = (frame::encode(opcode, payload), self.state.lock());
        if state.sealed {
            return;
        }
        state.sealed = opcode == frame::CLOSE;
        if let Some(unsent) = &mut state.unsent {
            if unsent.queued < MAX_QUEUED_BYTES || opcode == frame::CLOSE {
                unsent.queued += bytes.len();
                unsent.bytes.extend(bytes);
            }
            return;
        }
        // The task waits for the first frame before it reads.
        if opcode != frame::PONG && state.wrote_at.replace(now).is_none() {
            state.wake();
        }
        match self.try_write(&bytes) {
            Ok(written) if written == bytes.len() => {}
            Ok(written) => {
                state.unsent = Some(Box::new(Unsent { bytes, written, queued: 0, since: now }));
                self.blocked.store(true, Relaxed);
                state.wake();
            }
            // Reading finds the same failure, after whatever the client said first.
            Err(_) => {}
        }
    }

    fn try_write(&self, bytes: &[u8]) -> io::Result<usize> {
        self.stream
            .try_write(bytes)
            .or_else(|error| if error.kind() == ErrorKind::WouldBlock { Ok(0) } else { Err(error) })
    }

    /// When the last message went out, and since when the socket has been blocked.
    pub fn times(&self) -> (Option<Instant>, Option<Instant>) {
        let state = self.state.lock();
        (state.wrote_at, state.unsent.as_ref().map(|unsent| unsent.since))
    }

    pub fn tell_banned(&self) {
        let mut state = self.state.lock();
        state.banned = true;
        state.wake();
    }

    /// Ready once something has been sent, or the socket is to end.
    pub fn poll_greeted(&self, cx: &Context) -> Poll<()> {
        let mut state = self.state.lock();
        state.task.get_or_insert_with(|| cx.waker().clone());
        if state.wrote_at.is_some() || state.end.is_some() { Poll::Ready(()) } else { Poll::Pending }
    }

    /// Finishes an unfinished frame as the socket allows.
    pub fn poll_signal(&self, cx: &mut Context) -> Poll<Signal> {
        let mut state = self.state.lock();
        if let Some(end) = state.end.take() {
            return Poll::Ready(Signal::End(end));
        }
        if std::mem::take(&mut state.banned) {
            return Poll::Ready(Signal::Banned);
        }
        state.task.get_or_insert_with(|| cx.waker().clone());
        let Some(unsent) = &mut state.unsent else { return Poll::Pending };
        while unsent.written < unsent.bytes.len() {
            let writable = ready!(self.stream.as_ref().poll_write_ready(cx));
            match writable.and_then(|()| self.try_write(&unsent.bytes[unsent.written..])) {
                Ok(written) => unsent.written += written,
                Err(_) => break,
            }
        }
        state.unsent = None;
        self.blocked.store(false, Relaxed);
        Poll::Ready(Signal::Unblocked)
    }

    pub fn shut_down(&self) {
        _ = socket2::SockRef::from(self.stream.as_ref()).shutdown(std::net::Shutdown::Write);
    }
}

impl Outlet for Socket {
    fn send(&self, text: &[u8], now: Instant) {
        self.write(frame::TEXT, text, now);
    }

    fn is_blocked(&self) -> bool {
        self.blocked.load(Relaxed)
    }

    fn close(&self, code: Close, why: &str) {
        self.state.lock().end(End::server(code, why));
    }
}
