//! A socket as its task sees it: events come out, and answers go in.

use super::{
    End, Timing, Upgraded,
    frame::{self, Decoder, Incoming},
    heartbeat::Heartbeat,
    limiter::{Limiter, Verdict},
    reader::Reader,
    writer::{Signal, Writer},
};
use crate::{
    gateway::{Slot, Standing},
    hub::{Outlet, now},
    metrics::METRICS,
    protocol::{Close, Code, Message, Refusal, ServerEvent},
};
use std::{
    future::poll_fn,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
    time::Instant,
};
use tokio::time::{Sleep, sleep, timeout};

pub enum SocketEvent {
    Message(Message),
    /// The socket's credentials may no longer hold.
    Recheck,
    /// The client had fallen behind, and takes frames again.
    Unblocked,
    /// The time given to `set_deadline` has come.
    Deadline,
}

pub struct Socket {
    reader: Reader,
    writer: Arc<Writer>,
    limiter: Limiter,
    heartbeat: Heartbeat,
    timing: Arc<Timing>,
    /// Set for the next thing that could be due. Messages never move it, since that would cost more than waking early.
    timer: Pin<Box<Sleep>>,
    deadline: Option<Instant>,
    opened_at: Instant,
    now: Instant,
    slot: Arc<Slot>,
}

impl Socket {
    pub fn new(upgraded: Upgraded, timing: Arc<Timing>, max_message_bytes: usize) -> Self {
        let now = now();
        let (read_half, write_half) = upgraded.stream.into_split();
        // The connection may have served a backend before, which says nothing of this client.
        upgraded.slot.set_standing(Standing::Unproven);
        Self {
            reader: Reader::new(read_half, Decoder::new(upgraded.early, max_message_bytes)),
            writer: Arc::new(Writer::new(write_half)),
            limiter: Limiter::new(now),
            heartbeat: Heartbeat::new(now),
            timer: Box::pin(sleep(timing.handshake)),
            timing,
            deadline: None,
            opened_at: now,
            now,
            slot: upgraded.slot,
        }
    }

    pub fn writer(&self) -> &Arc<Writer> {
        &self.writer
    }

    pub fn opened_at(&self) -> Instant {
        self.opened_at
    }

    /// The time of the last event, which saves reading the clock again.
    pub fn now(&self) -> Instant {
        self.now
    }

    /// Whether the client has yet to take the last frame. [`SocketEvent::Unblocked`] follows when it has.
    pub fn is_blocked(&self) -> bool {
        self.writer.is_blocked()
    }

    pub async fn first_message(&mut self) -> Result<Message, End> {
        let slot = self.slot.clone();
        tokio::select! {
            biased;
            message = poll_fn(|cx| self.poll_first_message(cx)) => message,
            () = slot.evicted() => Err(End::Evicted),
        }
    }

    fn poll_first_message(&mut self, cx: &mut Context) -> Poll<Result<Message, End>> {
        while let Poll::Ready(signal) = self.writer.poll_signal(cx) {
            if let Signal::End(end) = signal {
                return Poll::Ready(Err(end));
            }
        }
        if let Poll::Ready(message) = self.poll_message(cx)? {
            return Poll::Ready(message.map_err(|refusal| End::server(Close::BadRequest, refusal.message)));
        }
        ready!(self.timer.as_mut().poll(cx));
        Poll::Ready(Err(End::server(Close::TimedOut, "the first message is late")))
    }

    /// From now on the socket is not evicted for a new connection.
    pub fn mark_admitted(&self) {
        self.slot.set_standing(Standing::InUse);
    }

    /// Ends once something has been sent, or the socket is to end.
    pub async fn first_frame_sent(&self) {
        poll_fn(|cx| self.writer.poll_first_frame_sent(cx)).await;
    }

    /// Asks for one [`SocketEvent::Deadline`], in place of any asked for earlier.
    pub fn set_deadline(&mut self, deadline: Option<Instant>) {
        self.deadline = deadline;
        self.reset_timer();
    }

    /// Meanwhile answers bad messages, and keeps the heartbeat.
    pub fn poll_event(&mut self, cx: &mut Context) -> Poll<Result<SocketEvent, End>> {
        loop {
            if let Poll::Ready(signal) = self.writer.poll_signal(cx) {
                self.now = now();
                return Poll::Ready(match signal {
                    Signal::End(end) => Err(end),
                    Signal::Recheck => Ok(SocketEvent::Recheck),
                    Signal::Unblocked => Ok(SocketEvent::Unblocked),
                });
            }
            match self.poll_message(cx)? {
                Poll::Ready(Ok(message)) => return Poll::Ready(Ok(SocketEvent::Message(message))),
                Poll::Ready(Err(refusal)) => self.refuse(&refusal),
                Poll::Pending => {
                    ready!(self.timer.as_mut().poll(cx));
                    if let Some(event) = self.handle_timer()? {
                        return Poll::Ready(Ok(event));
                    }
                }
            }
        }
    }

    /// The next message, or why it is refused. Control frames are dealt with on the way.
    fn poll_message(&mut self, cx: &mut Context) -> Poll<Result<Result<Message, Refusal>, End>> {
        let over_rate = || Refusal::new(Code::RateLimited, "too many messages");
        loop {
            let incoming = ready!(self.reader.poll_next(cx))?;
            self.now = now();
            self.heartbeat.record_heard(self.now);
            return Poll::Ready(match (incoming, self.limiter.count(self.timing.rate, self.now)) {
                (Incoming::Close(code), _) => Err(End::ByClient(code)),
                (_, Verdict::Flood) => Err(End::server(Close::Flooding, "too many messages")),
                (Incoming::Text(text), Verdict::Within) => Ok(Message::parse(&text)),
                (Incoming::Text(text), Verdict::Over) => Ok(Message::parse_over_rate(&text).ok_or_else(over_rate)),
                (Incoming::Binary, Verdict::Within) => {
                    Ok(Err(Refusal::new(Code::Invalid, "messages are text, not binary")))
                }
                (Incoming::Binary, Verdict::Over) => Ok(Err(over_rate())),
                (Incoming::Ping(payload), _) => {
                    self.writer.write(frame::PONG, &payload, self.now);
                    continue;
                }
                (Incoming::Pong, _) => continue,
            });
        }
    }

    fn handle_timer(&mut self) -> Result<Option<SocketEvent>, End> {
        self.now = now();
        let writes = self.writer.times();
        self.heartbeat.check(&self.timing, writes, self.timer.deadline().into_std(), self.now)?;
        if self.heartbeat.ping_due_at(&self.timing, writes) <= self.now {
            self.ping(self.now);
        }
        let passed = self.deadline.take_if(|deadline| *deadline <= self.now);
        self.reset_timer();
        Ok(passed.map(|_| SocketEvent::Deadline))
    }

    fn reset_timer(&mut self) {
        let next_check = self.heartbeat.next_check(&self.timing, self.writer.times());
        self.timer.as_mut().reset(self.deadline.map_or(next_check, |deadline| deadline.min(next_check)).into());
    }

    /// Sends one event at once, outside any room's tick.
    pub fn send(&self, event: &ServerEvent) {
        self.writer.send_text(&event.alone(), self.now);
    }

    pub fn ping(&mut self, now: Instant) {
        self.now = now;
        self.heartbeat.record_ping(now);
        self.send(&ServerEvent::Ping { heartbeat: self.timing.heartbeat.as_millis() as u64 });
    }

    pub fn refuse(&mut self, refusal: &Refusal) {
        METRICS.refusals.with_label_values(&[refusal.code.as_str()]).inc();
        if refusal.code != Code::RateLimited || self.limiter.take_warning(self.now) {
            self.send(&ServerEvent::Error(refusal));
        }
    }

    /// Sends the close frame, and gives the client a moment to read it.
    pub async fn close(&mut self, end: End) {
        METRICS.closes.with_label_values(&[end.label()]).inc();
        if matches!(end, End::Lost) {
            return;
        }
        self.writer.write(frame::CLOSE, &end.close_payload(), now());
        if matches!(end, End::Evicted) {
            return;
        }
        self.slot.set_standing(Standing::Unproven);
        let longest = if self.is_blocked() { self.timing.timeout } else { self.timing.handshake / 5 };
        let linger = async {
            if matches!(end, End::ByClient(_)) {
                self.writer.finish().await;
            } else {
                tokio::join!(self.writer.finish(), self.reader.discard_rest());
            }
        };
        tokio::select! {
            _ = timeout(longest, linger) => {}
            () = self.slot.evicted() => {}
        }
    }
}
