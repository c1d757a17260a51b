//! A gateway whose wall clock is wrong, by way of libfaketime.

use std::process::Command;
use std::time::{SystemTime, UNIX_EPOCH};

use crate::common::*;

/// Seconds since 1970 on the true clock, which is also Redis's.
pub fn true_time() -> f64 {
    seconds(SystemTime::now())
}

/// An RFC 3339 time, as seconds since 1970.
pub fn time_of(timestamp: &Value) -> f64 {
    seconds(humantime::parse_rfc3339(timestamp.as_str().expect("a timestamp")).unwrap())
}

fn seconds(time: SystemTime) -> f64 {
    time.duration_since(UNIX_EPOCH).unwrap().as_secs_f64()
}

/// A ready gateway whose clock is `skew` seconds ahead, or behind if that is negative.
pub async fn skewed_gateway(url: &str, skew: i32) -> Gateway {
    let gateway = skewed_listening(url, skew).await;
    gateway.ready().await;
    gateway
}

/// The same, which need not be ready.
pub async fn skewed_listening(url: &str, skew: i32) -> Gateway {
    // The `faketime` program would stand between the test and the gateway's process, so it only names its library.
    let mut ask = Command::new("faketime");
    ask.args(["-m", "-f", "+0", "printenv", "LD_PRELOAD"]);
    let (library, offset) = (succeeds(ask).await, format!("{skew:+}"));
    let settings = [("LD_PRELOAD", library.trim()), ("FAKETIME", &offset), ("FAKETIME_DONT_FAKE_MONOTONIC", "1")];

    let before = true_time();
    let gateway =
        Gateway::listening(presenced(&["serve"], &[&[("PRESENCE_REDIS_URL", url)], &settings[..]].concat())).await;
    let logged = time_of(&gateway.logs()[0]["timestamp"]);
    assert!((before..true_time()).contains(&(logged - f64::from(skew))), "the gateway's clock is not {offset} s off");
    gateway
}
