//! What Prometheus scrapes. No label holds anything that a client chooses.

use crate::protocol::{Close, Code, Reason};
use prometheus::{
    Histogram, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge, Opts, TextEncoder, core::Collector,
};
use std::sync::LazyLock;

pub static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::new);

const SECONDS: [f64; 13] = [0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 2.5];

/// Counters on the hot path are resolved once, here, so that using one is a single atomic add.
pub struct Metrics {
    pub connections: IntGauge,
    pub max_connections: IntGauge,
    pub rooms: IntGauge,
    pub crowds: IntGauge,
    pub watchers: IntGauge,
    pub redis_up: IntGauge,
    pub ready: IntGauge,
    pub joins: IntCounter,
    pub resumes: IntCounter,
    pub leaves: IntCounterVec,
    pub closes: IntCounterVec,
    pub auth_failures: IntCounterVec,
    pub refusals: IntCounterVec,
    pub incoming: Traffic,
    pub outgoing: Traffic,
    pub dropped_frames: IntCounter,
    pub tick_lag: Histogram,
    pub echoes: IntCounterVec,
    pub repairs: IntCounterVec,
    pub swept: IntCounter,
    pub redis_errors: IntCounter,
    pub redis_latency: HistogramVec,
    pub http_requests: IntCounterVec,
    pub http_duration: HistogramVec,
    pub evictions: IntCounter,
    pub dropped_log_lines: IntCounter,
}

pub struct Traffic {
    messages: IntCounter,
    bytes: IntCounter,
}

impl Traffic {
    pub fn count(&self, messages: usize, bytes: usize) {
        self.messages.inc_by(messages as u64);
        self.bytes.inc_by(bytes as u64);
    }
}

impl Metrics {
    fn new() -> Self {
        let version = opts("build_info", "Always 1.").const_label("version", env!("CARGO_PKG_VERSION"));
        register(IntGauge::with_opts(version)).set(1);
        let messages = counters("messages_total", "WebSocket messages.", "direction", &["in", "out"]);
        let bytes = counters("bytes_total", "Payload bytes of WebSocket messages.", "direction", &["in", "out"]);
        let traffic =
            |way| Traffic { messages: messages.with_label_values(&[way]), bytes: bytes.with_label_values(&[way]) };
        let server_codes = Close::ALL.map(|close| (close as u16).to_string());
        let codes = server_codes.iter().map(String::as_str).chain(["1000", "1001", "1005", "1006", "4000", "other"]);
        let failures = ["missing", "invalid", "signature", "expired", "revoked", "forbidden", "origin", "key"];
        Self {
            connections: gauge("connections", "Open WebSockets, of members and watchers."),
            max_connections: gauge("max_connections", "The most WebSockets that this gateway takes."),
            rooms: gauge("rooms", "Rooms with a member on this gateway."),
            crowds: gauge("crowds", "Of those rooms, the ones that are sampled."),
            watchers: gauge("watchers", "Open watch sockets."),
            redis_up: gauge("redis_up", "1 while every partition of the store can be written and heard."),
            ready: gauge("ready", "1 while /readyz answers 200."),
            joins: counter("joins_total", "Joins that made a new entry."),
            resumes: counter("resumes_total", "Joins that took over an entry."),
            leaves: counters(
                "leaves_total",
                "Entries that this gateway ended.",
                "reason",
                &Reason::ALL.map(Reason::as_str),
            ),
            closes: counters("closes_total", "Sockets closed, by either side.", "code", &codes.collect::<Vec<_>>()),
            auth_failures: counters("auth_failures_total", "Refused tokens, guests and keys.", "reason", &failures),
            refusals: counters(
                "refusals_total",
                "Messages refused with an error.",
                "code",
                &Code::ALL.map(Code::as_str),
            ),
            incoming: traffic("in"),
            outgoing: traffic("out"),
            dropped_frames: counter("dropped_frames_total", "Frames withheld from slow readers, who get a snapshot."),
            tick_lag: register(Histogram::with_opts(seconds("tick_lag_seconds", "How late a room's frame went out."))),
            echoes: counters(
                "echoes_total",
                "Lease renewals, by whether they came back.",
                "result",
                &["heard", "missed"],
            ),
            repairs: counters("repairs_total", "Rooms reconciled with the store.", "result", &["ok", "failed"]),
            swept: counter("swept_total", "Entries removed because their lease ran out."),
            redis_errors: counter("redis_errors_total", "Redis calls that failed or timed out."),
            redis_latency: register(HistogramVec::new(seconds("redis_latency_seconds", "Redis calls."), &["op"])),
            http_requests: register(IntCounterVec::new(
                opts("http_requests_total", "HTTP requests answered."),
                &["route", "method", "status"],
            )),
            http_duration: register(HistogramVec::new(
                seconds("http_request_duration_seconds", "Time to answer an HTTP request."),
                &["route"],
            )),
            evictions: counter("evictions_total", "Connections closed to free a file descriptor for a new one."),
            dropped_log_lines: counter("dropped_log_lines_total", "Log lines dropped because stderr was not read."),
        }
    }

    /// Everything, the process's own figures included, in Prometheus's text format.
    pub fn render(&self) -> prometheus::Result<String> {
        TextEncoder::new().encode_to_string(&prometheus::gather())
    }
}

fn opts(name: &str, help: &str) -> Opts {
    Opts::new(name, help).namespace("presence")
}

fn seconds(name: &str, help: &str) -> HistogramOpts {
    HistogramOpts::from(opts(name, help)).buckets(SECONDS.into())
}

fn register<C: Collector + Clone + 'static>(metric: prometheus::Result<C>) -> C {
    let registered = metric.and_then(|metric| prometheus::register(Box::new(metric.clone())).map(|()| metric));
    registered.expect("metric names are constant, valid and distinct")
}

fn gauge(name: &str, help: &str) -> IntGauge {
    register(IntGauge::with_opts(opts(name, help)))
}

fn counter(name: &str, help: &str) -> IntCounter {
    register(IntCounter::with_opts(opts(name, help)))
}

/// Every value starts at zero, since a rate cannot see the first increment of a series that was absent.
fn counters(name: &str, help: &str, label: &str, values: &[&str]) -> IntCounterVec {
    let counters = register(IntCounterVec::new(opts(name, help), &[label]));
    values.iter().for_each(|value| counters.with_label_values(&[value]).reset());
    counters
}
