//! Waiting for conditions.

use std::fmt::Debug;
use std::time::{Duration, Instant};

/// How long any wait lasts before the test fails. Only a failing test pays for it.
pub const WAIT_TIMEOUT: Duration = Duration::from_secs(30);

pub fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// Polls until `check` holds.
pub async fn eventually(what: &str, check: impl AsyncFnMut() -> bool) {
    eventually_eq(what, true, check).await;
}

/// Polls until `read` gives `expected`, and shows the last value if it never does.
pub async fn eventually_eq<T: Debug + PartialEq<E>, E: Debug>(
    what: &str,
    expected: E,
    mut read: impl AsyncFnMut() -> T,
) {
    let start = Instant::now();
    loop {
        let actual = read().await;
        if actual == expected {
            return;
        }
        assert!(start.elapsed() < WAIT_TIMEOUT, "waited in vain for {what}: {actual:?} is not {expected:?}");
        tokio::time::sleep(ms(20)).await;
    }
}
