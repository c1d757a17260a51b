//! Fewer wake-ups when busy.
//!
//! Waking for a packet costs more than handling it. So while messages come fast, a worker that has run out of work
//! sleeps briefly, and then finds several waiting. A quiet gateway never does, and answers at once.

use crate::gateway::messages_received;
use std::{
    cell::Cell,
    time::{Duration, Instant},
};

/// Small beside a tick. Half of it saves half as much, and twice as long saves no more.
const DELAY: Duration = Duration::from_millis(2);
/// From this many messages on, the delay saves more wake-ups than it adds.
const BUSY_PER_SECOND: f64 = 1500.0;
const WINDOW: Duration = Duration::from_millis(100);

/// The count of messages at the start of the current window, and whether the window before was busy.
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
    let mut window = LAST.get();
    let now = Instant::now();
    if now - window.start >= WINDOW {
        let messages = messages_received();
        let busy = (messages - window.messages) as f64 >= BUSY_PER_SECOND * (now - window.start).as_secs_f64();
        window = Window { start: now, messages, busy };
        LAST.set(window);
    }
    if window.busy {
        std::thread::sleep(DELAY);
    }
}
