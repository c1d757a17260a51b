//! What every socket has, whatever it is for: framing, the rate limit, the heartbeat, the token's life, and the close.

use super::{
    Gateway, Upgraded, Visitor,
    admission::{Credentials, Denial},
    frame::{self, Decoder, Incoming},
    limiter::{Limiter, Verdict},
    registry::SocketPermit,
    socket::{End, Signal, Socket},
};
use crate::{
    hub::now,
    metrics::METRICS,
    protocol::{Close, Code, Message, Refusal, RoomId, ServerEvent},
    room::Outlet,
};
use std::{
    future::poll_fn,
    mem::MaybeUninit,
    pin::Pin,
    sync::{Arc, LazyLock},
    task::{Context, Poll, ready},
    time::{Duration, Instant},
};
use tokio::{
    io::{AsyncRead, AsyncReadExt, ReadBuf},
    net::tcp::OwnedReadHalf,
    sync::OwnedSemaphorePermit,
    time::{Sleep, sleep, timeout},
};

const READ_BYTES: usize = 16 * 1024;
/// What is read and dropped after a close, so that a client that is still sending gets to see the code.
const MAX_LINGER_BYTES: u64 = 16 * 1024 * 1024;
const RATE_ERROR_INTERVAL: Duration = Duration::from_secs(1);

/// What the session's owner must attend to.
pub enum Step {
    Message(Message),
    /// The pass has been replaced by a fresh token's.
    Reauthorized,
    /// A ban has become known that leaves the socket open, but may concern some of what it watches.
    Banned,
    Unblocked,
}

/// A message, or what is wrong with it, and whether it came within the rate.
type Received = (Result<Message, Refusal>, Verdict);

pub struct Session {
    pub gateway: Arc<Gateway>,
    pub socket: Arc<Socket>,
    pub visitor: Visitor,
    /// The time of the last step.
    pub now: Instant,
    stream: OwnedReadHalf,
    decoder: Decoder,
    limiter: Limiter,
    /// Set for the next thing that could be due, and never moved by a message.
    timer: Pin<Box<Sleep>>,
    heard_at: Instant,
    pinged_at: Instant,
    next_rate_error: Instant,
    ticket: Option<SocketPermit>,
    _descriptor: Option<Arc<OwnedSemaphorePermit>>,
}

impl Session {
    pub fn new(gateway: Arc<Gateway>, upgraded: Upgraded, max_bytes: usize) -> Self {
        let (now, (stream, writer)) = (now(), upgraded.stream.into_split());
        let socket = Arc::new(Socket::new(writer));
        Self {
            visitor: upgraded.visitor,
            now,
            stream,
            decoder: Decoder::new(upgraded.early, max_bytes),
            limiter: Limiter::new(now),
            timer: Box::pin(sleep(gateway.settings.handshake)),
            heard_at: now,
            pinged_at: now,
            next_rate_error: now,
            ticket: None,
            _descriptor: upgraded.descriptor,
            socket,
            gateway,
        }
    }

    /// Takes a place on the gateway, and waits for the message that says what the socket is for.
    pub async fn first_message(&mut self) -> Result<Message, End> {
        self.ticket = Some(self.gateway.register(&self.socket)?);
        let first = poll_fn(|cx| {
            while let Poll::Ready(signal) = self.socket.poll_signal(cx) {
                if let Signal::End(end) = signal {
                    return Poll::Ready(Err(end));
                }
            }
            let late = |()| Err(End::server(Close::TimedOut, "the first message is late"));
            match self.poll_message(cx) {
                Poll::Pending => self.timer.as_mut().poll(cx).map(late),
                ready => ready,
            }
        });
        first.await?.0.map_err(|refusal| End::server(Close::BadRequest, refusal.message))
    }

    /// Counts the socket as its user's, and only then looks for a revocation, so that none can slip between.
    pub fn admit(&mut self, pass: &Credentials, room: Option<&RoomId>) -> Result<(), End> {
        let identity = &pass.identity;
        self.ticket.as_mut().map_or(Ok(()), |ticket| ticket.claim(&identity.user))?;
        self.gateway.check_revoked(identity, room).map_err(|denial| denial.record(Some(&identity.user), room))?;
        self.now = now();
        self.heard_at = self.now;
        self.set_timer(pass);
        Ok(())
    }

    /// Replaces the pass with that of a fresh token for the same user.
    pub fn reauthorize(&mut self, pass: &mut Credentials, token: &str, room: Option<&RoomId>) -> Result<(), End> {
        let fresh = self.gateway.verify(token, self.now).and_then(|fresh| {
            if fresh.identity.user != pass.identity.user {
                return Err(Denial::unauthorized("invalid", "the token is another user's"));
            }
            self.gateway.check_revoked(&fresh.identity, room).map(|()| fresh)
        });
        let mut fresh = fresh.map_err(|denial| denial.record(Some(&pass.identity.user), room))?;
        // A backend that hands out the same token again must not cause a loop of warnings.
        if fresh.identity.expires_at == pass.identity.expires_at {
            fresh.warn_at = pass.warn_at;
        }
        *pass = fresh;
        self.set_timer(pass);
        Ok(())
    }

    /// Safe to cancel.
    pub async fn next(&mut self, pass: &mut Credentials, room: Option<&RoomId>) -> Result<Step, End> {
        poll_fn(|cx| self.poll_step(cx, pass, room)).await
    }

    fn poll_step(
        &mut self,
        cx: &mut Context,
        pass: &mut Credentials,
        room: Option<&RoomId>,
    ) -> Poll<Result<Step, End>> {
        loop {
            if let Poll::Ready(signal) = self.socket.poll_signal(cx) {
                self.now = now();
                return Poll::Ready(match signal {
                    Signal::End(end) => Err(end),
                    Signal::Banned if self.gateway.is_kicked(self.visitor, &pass.identity, room) => {
                        Err(End::server(Close::Forbidden, "kicked"))
                    }
                    Signal::Banned => Ok(Step::Banned),
                    Signal::Unblocked => Ok(Step::Unblocked),
                });
            }
            match self.poll_message(cx)? {
                // These two replace what came before, so the last value arrives however fast they come.
                Poll::Ready((Ok(message @ (Message::Patch(_) | Message::Watch(_) | Message::Pong)), _)) => {
                    return Poll::Ready(Ok(Step::Message(message)));
                }
                Poll::Ready((_, Verdict::Over)) => self.refuse(&Refusal::new(Code::RateLimited, "too many messages")),
                Poll::Ready((Ok(Message::Auth(token)), _)) => {
                    return Poll::Ready(self.reauthorize(pass, &token, room).map(|()| Step::Reauthorized));
                }
                Poll::Ready((Ok(message), _)) => return Poll::Ready(Ok(Step::Message(message))),
                Poll::Ready((Err(refusal), _)) => self.refuse(&refusal),
                Poll::Pending => {
                    ready!(self.timer.as_mut().poll(cx));
                    self.on_timer(pass, room)?;
                }
            }
        }
    }

    fn poll_message(&mut self, cx: &mut Context) -> Poll<Result<Received, End>> {
        loop {
            let Some(incoming) = self.decoder.next().map_err(|(code, why)| End::server(code, why))? else {
                let mut buffer = [MaybeUninit::uninit(); READ_BYTES];
                let mut buffer = ReadBuf::uninit(&mut buffer);
                let read = ready!(Pin::new(&mut self.stream).poll_read(cx, &mut buffer));
                if read.is_err() || buffer.filled().is_empty() {
                    return Poll::Ready(Err(End::Lost));
                }
                self.decoder.feed(buffer.filled());
                continue;
            };
            self.now = now();
            self.heard_at = self.now;
            let verdict = self.limiter.count(self.gateway.settings.rate, self.now);
            match incoming {
                Incoming::Close(code) => return Poll::Ready(Err(End::ByClient(code))),
                _ if verdict == Verdict::Flood => {
                    return Poll::Ready(Err(End::server(Close::Flooding, "too many messages")));
                }
                Incoming::Text(text) => {
                    METRICS.incoming.count(1, text.len());
                    return Poll::Ready(Ok((Message::parse(&text), verdict)));
                }
                Incoming::Binary => {
                    return Poll::Ready(Ok((
                        Err(Refusal::new(Code::Invalid, "messages are text, not binary")),
                        verdict,
                    )));
                }
                Incoming::Ping(payload) => self.socket.write(frame::PONG, &payload, self.now),
                Incoming::Pong => {}
            }
        }
    }

    pub fn refuse(&mut self, refusal: &Refusal) {
        METRICS.refusals.with_label_values(&[refusal.code.as_str()]).inc();
        if refusal.code == Code::RateLimited {
            if self.now < self.next_rate_error {
                return;
            }
            self.next_rate_error = self.now + RATE_ERROR_INTERVAL;
        }
        self.socket.say(&ServerEvent::Error(refusal), self.now);
    }

    pub fn ping(&mut self) {
        self.pinged_at = self.now;
        self.socket.say(&ServerEvent::Ping { heartbeat: self.gateway.settings.heartbeat.as_millis() as u64 }, self.now);
    }

    fn on_timer(&mut self, pass: &mut Credentials, room: Option<&RoomId>) -> Result<(), End> {
        let (heartbeat, timeout, now) = (self.gateway.settings.heartbeat, self.gateway.settings.timeout, now());
        self.now = now;
        // Silence counts only while the gateway runs. After a pause, the client is pinged and has time to answer.
        if self.timer.deadline().into_std() + heartbeat / 2 < now {
            self.heard_at = self.heard_at.max(now.checked_sub(heartbeat).unwrap_or(now));
        } else if self.heard_at + timeout <= now {
            return Err(End::server(Close::TimedOut, "the client is silent"));
        } else if self.socket.times().1.is_some_and(|blocked_since| blocked_since + timeout <= now) {
            return Err(End::server(Close::Overloaded, "the client reads too slowly"));
        }
        if pass.expires_at.is_some_and(|expires_at| expires_at <= now) {
            return Err(Denial::expired().record(Some(&pass.identity.user), room));
        }
        if pass.warn_at.take_if(|warn_at| *warn_at <= now).is_some() {
            self.socket.say(&ServerEvent::Expiring, now);
        }
        if self.ping_due() <= now {
            self.ping();
        }
        self.set_timer(pass);
        Ok(())
    }

    /// A heartbeat after either direction fell quiet.
    fn ping_due(&self) -> Instant {
        let wrote_at = self.socket.times().0.unwrap_or(self.heard_at);
        self.heard_at.min(wrote_at).max(self.pinged_at) + self.gateway.settings.heartbeat
    }

    fn set_timer(&mut self, pass: &Credentials) {
        static ORIGIN: LazyLock<Instant> = LazyLock::new(now);

        // Pings fall on a grid, so that one wake-up serves many idle sockets.
        let settings = &self.gateway.settings;
        let grid = (settings.heartbeat / 64).as_micros().max(1) as u64;
        let offset = self.ping_due().saturating_duration_since(*ORIGIN).as_micros() as u64;
        let ping = *ORIGIN + Duration::from_micros(offset.next_multiple_of(grid));
        let blocked = self.socket.times().1.map(|since| since + settings.timeout);
        let due = [Some(self.heard_at + settings.timeout), blocked, pass.warn_at, pass.expires_at];
        self.timer.as_mut().reset(due.into_iter().flatten().fold(ping, Instant::min).into());
    }

    /// Says goodbye, and gives the client a moment to hear it.
    pub async fn finish(&mut self, end: End) {
        self.ticket = None;
        let (payload, label) = match &end {
            End::Lost => return METRICS.closes.with_label_values(&["1006"]).inc(),
            End::ByClient(None) => (Vec::new(), "1005".into()),
            End::ByClient(Some(code @ (1000 | 1001 | 4000))) => (code.to_be_bytes().into(), code.to_string()),
            End::ByClient(Some(code @ 3000..5000)) => (code.to_be_bytes().into(), "other".into()),
            End::ByClient(Some(_)) => (Vec::new(), "other".into()),
            End::ByServer(code, why) => {
                let why = &why[..why.floor_char_boundary(frame::MAX_CONTROL_BYTES - 2)];
                ([&(*code as u16).to_be_bytes(), why.as_bytes()].concat(), (*code as u16).to_string())
            }
        };
        METRICS.closes.with_label_values(&[label]).inc();
        self.socket.write(frame::CLOSE, &payload, now());

        let Self { socket, stream, gateway, .. } = self;
        let flush = async {
            while socket.is_blocked() {
                poll_fn(|cx| socket.poll_signal(cx)).await;
            }
            socket.shut_down();
        };
        let drain = async {
            if matches!(end, End::ByServer(..)) {
                _ = tokio::io::copy(&mut stream.take(MAX_LINGER_BYTES), &mut tokio::io::sink()).await;
            }
        };
        let patience = if socket.is_blocked() { gateway.settings.timeout } else { gateway.settings.handshake / 5 };
        _ = timeout(patience, async { tokio::join!(flush, drain) }).await;
    }
}
