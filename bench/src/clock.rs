//! Time, in microseconds since the start, and its disguise as a point that any server passes on.

use std::sync::LazyLock;
use std::time::Instant;

pub const SECOND: u64 = 1_000_000;

/// A send time, in steps of 10 µs, as two four-digit coordinates (good for 810 s).
pub type Point = [u64; 2];

pub fn now() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_micros() as u64
}

pub fn to_point(time: u64) -> Point {
    [1000 + time / 10 % 9000, 1000 + time / 10 / 9000]
}

pub fn to_time([x, y]: Point) -> u64 {
    (y.saturating_sub(1000) * 9000 + x.saturating_sub(1000)) * 10
}

pub fn to_seconds(time: u64) -> f64 {
    time as f64 / SECOND as f64
}
