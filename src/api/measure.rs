//! Counts and times HTTP requests.

use crate::metrics::METRICS;
use axum::{
    extract::{MatchedPath, Request},
    middleware::Next,
    response::Response,
};
use std::time::Instant;

/// Any other method is counted as `other`, so that clients cannot add labels.
const METHODS: [&str; 6] = ["GET", "POST", "PUT", "DELETE", "HEAD", "OPTIONS"];

pub struct Measurement {
    start: Instant,
    route: Option<MatchedPath>,
    method: &'static str,
}

impl Measurement {
    pub fn start(request: &Request) -> Self {
        Self {
            start: Instant::now(),
            route: request.extensions().get().cloned(),
            method: METHODS.into_iter().find(|known| *known == request.method()).unwrap_or("other"),
        }
    }

    pub fn finish(self, response: Response) -> Response {
        let route = self.route.as_ref().map_or("unmatched", MatchedPath::as_str);
        METRICS.http_requests.with_label_values(&[route, self.method, response.status().as_str()]).inc();
        METRICS.http_duration.with_label_values(&[route]).observe(self.start.elapsed().as_secs_f64());
        response
    }
}

/// Middleware for the routes that have no guard.
pub async fn measure(request: Request, next: Next) -> Response {
    Measurement::start(&request).finish(next.run(request).await)
}
