//! The reading half of a socket.

use super::{
    End,
    frame::{Decoder, Incoming},
};
use crate::metrics::METRICS;
use std::{
    mem::MaybeUninit,
    pin::Pin,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    task::{Context, Poll, ready},
};
use tokio::{
    io::{AsyncRead, AsyncReadExt, ReadBuf},
    net::tcp::OwnedReadHalf,
};

const READ_BYTES: usize = 16 * 1024;
const MAX_DISCARDED_BYTES: u64 = 16 * 1024 * 1024;

static MESSAGES_RECEIVED: AtomicU64 = AtomicU64::new(0);

/// The text messages that all sockets have read so far.
pub fn messages_received() -> u64 {
    MESSAGES_RECEIVED.load(Relaxed)
}

pub struct Reader {
    stream: OwnedReadHalf,
    decoder: Decoder,
}

impl Reader {
    pub fn new(stream: OwnedReadHalf, decoder: Decoder) -> Self {
        Self { stream, decoder }
    }

    pub fn poll_next(&mut self, cx: &mut Context) -> Poll<Result<Incoming, End>> {
        loop {
            if let Some(incoming) = self.decoder.next().map_err(|(code, message)| End::server(code, message))? {
                if let Incoming::Text(text) = &incoming {
                    MESSAGES_RECEIVED.fetch_add(1, Relaxed);
                    METRICS.incoming.count(1, text.len());
                }
                return Poll::Ready(Ok(incoming));
            }
            // On the stack, so that a quiet socket holds no buffer.
            let mut buffer = [MaybeUninit::uninit(); READ_BYTES];
            let mut buffer = ReadBuf::uninit(&mut buffer);
            let read = ready!(Pin::new(&mut self.stream).poll_read(cx, &mut buffer));
            if read.is_err() || buffer.filled().is_empty() {
                return Poll::Ready(Err(End::Lost));
            }
            self.decoder.feed(buffer.filled());
        }
    }

    /// Reads until the client hangs up. Closing with bytes unread would reset the connection, and a client that is
    /// still sending would never see the close code.
    pub async fn discard_rest(&mut self) {
        _ = tokio::io::copy(&mut (&mut self.stream).take(MAX_DISCARDED_BYTES), &mut tokio::io::sink()).await;
    }
}
