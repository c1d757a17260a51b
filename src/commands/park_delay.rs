//! Fewer wake-ups when busy.
//!
//! Waking for a packet costs more than handling it. So while messages come fast, a worker that has run out of work
//! sleeps briefly, and then finds several waiting. A quiet gateway never does, and answers at once.

use crate::metrics::METRICS;
use std::{
    cell::Cell,
    time::{Duration, Instant},
};

/// Small beside a tick. Half of it saves half as much, and twice as long saves no more.
const NAP: Duration = Duration::from_millis(2);
/// From here on, a nap saves more wake-ups than it adds.
const BUSY_PER_SECOND: f64 = 1500.0;
const WINDOW: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
struct Window {
    start: Instant,
    messages: u64,
    busy: bool,
}

thread_local! {
    static LAST: Cell<Window> = Cell::new(Window { start: Instant::now(), messages: 0, busy: false });
}

/// Called by a worker that is about to park.
pub fn when_busy() {
    let (mut window, now) = (LAST.get(), Instant::now());
    if now - window.start >= WINDOW {
        let messages = METRICS.incoming.messages();
        let busy = (messages - window.messages) as f64 >= BUSY_PER_SECOND * (now - window.start).as_secs_f64();
        window = Window { start: now, messages, busy };
        LAST.set(window);
    }
    if window.busy {
        std::thread::sleep(NAP);
    }
}
