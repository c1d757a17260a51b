//! The JSON line that a run prints.

use serde_json::{Map, Value};

#[derive(Default)]
pub struct Report(pub Map<String, Value>);

impl Report {
    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.0.insert(key.into(), value.into());
    }

    /// Rounds to four decimals. What is not a number becomes null.
    pub fn put(&mut self, key: &str, value: f64) {
        self.set(key, (value * 1e4).round() / 1e4);
    }

    pub fn put_latencies(&mut self, times: &mut [u64]) {
        for (key, percent) in [("p50_ms", 50), ("p99_ms", 99), ("max_ms", 100)] {
            self.put(key, percentile_ms(times, percent));
        }
    }
}

pub fn percentile_ms(times: &mut [u64], percent: usize) -> f64 {
    times.sort_unstable();
    times.get(times.len() * percent / 100).or(times.last()).map_or(f64::NAN, |&time| time as f64 / 1e3)
}
