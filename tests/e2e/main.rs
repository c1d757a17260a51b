//! Black-box tests: real processes, real sockets and a real Redis.
//!
//! Most tests wait rather than compute, so `cargo test --test e2e -- --test-threads 8` is much quicker on few cores.

mod support;
