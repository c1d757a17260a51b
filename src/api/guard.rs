//! What every REST call passes before its handler: the key, and then a check for input that the handler would ignore.
//!
//! A misspelt filter or target must not quietly widen what a call does. What each call takes is read from its OpenAPI
//! description, so a new call is covered without asking.

use super::{
    Api,
    access::Access,
    extract::Body,
    measure::Measurement,
    problem::{Problem, Result},
    server::Progress,
};
use axum::{
    Router,
    body::HttpBody,
    extract::{FromRequest, MatchedPath, Request, State},
    http::Method,
    middleware::{self, Next},
    response::{IntoResponse, Response},
};
use percent_encoding::percent_decode_str;
use serde::de::IgnoredAny;
use std::{collections::BTreeMap, sync::Arc};
use utoipa::openapi::{
    RefOr,
    path::{Operation, ParameterIn, Paths},
};
use utoipa_axum::router::OpenApiRouter;

/// An empty parameter counts as absent, except where that would make a call reach further: a kick with no `room`
/// covers every room.
pub fn may_be_empty(parameter: &str) -> bool {
    parameter != "room"
}

pub fn guarded(routes: OpenApiRouter<Arc<Api>>, access: Access, api: Arc<Api>) -> Router<Arc<Api>> {
    let (router, description) = routes.split_for_parts();
    let guard = Arc::new(Guard { api, access, paths: description.paths });
    router.route_layer(middleware::from_fn_with_state(guard, check_and_measure))
}

struct Guard {
    api: Arc<Api>,
    access: Access,
    paths: Paths,
}

impl Guard {
    fn operation(&self, request: &Request) -> Option<&Operation> {
        let path = self.paths.paths.get(request.extensions().get::<MatchedPath>()?.as_str())?;
        match *request.method() {
            Method::GET | Method::HEAD => path.get.as_ref(),
            Method::PUT => path.put.as_ref(),
            Method::POST => path.post.as_ref(),
            Method::PATCH => path.patch.as_ref(),
            Method::DELETE => path.delete.as_ref(),
            _ => None,
        }
    }

    async fn check(&self, request: &mut Request) -> Result<()> {
        let Some(operation) = self.operation(request) else { return Err(Problem::wrong_method(request.method())) };
        self.access.check(request, &self.api.settings)?;
        if let Some(progress) = request.extensions().get::<Arc<Progress>>() {
            progress.record_key();
        }
        if let Some(query) = request.uri().query() {
            check_query(query, operation).map_err(Problem::bad_request)?;
        }
        // A call that takes a body refuses unknown fields as it parses it.
        if operation.request_body.is_none() && !request.body().is_end_stream() {
            // Boxed, so that the usual request does not carry the space for it.
            Box::pin(check_no_body(std::mem::take(request.body_mut()), &self.api)).await?;
        }
        Ok(())
    }
}

/// One middleware does both, since each costs a call several allocations.
async fn check_and_measure(State(guard): State<Arc<Guard>>, mut request: Request, next: Next) -> Response {
    let measurement = Measurement::start(&request);
    measurement.finish(match guard.check(&mut request).await {
        Ok(()) => next.run(request).await,
        Err(problem) => problem.into_response(),
    })
}

fn check_query(query: &str, operation: &Operation) -> std::result::Result<(), String> {
    let known = query_parameters(operation);
    let mut seen = Vec::new();
    for pair in query.split('&') {
        let Some((name, value)) = form_urlencoded::parse(pair.as_bytes()).next() else { continue };
        let fault = if !known.contains(&&*name) {
            let known = if known.is_empty() { "none".into() } else { known.join(", ") };
            format!("unknown parameter; this call takes {known}")
        } else if seen.contains(&name) {
            "is given more than once".into()
        } else if value.is_empty() && !may_be_empty(&name) {
            "is empty; give it a value, or leave it out".into()
        } else if percent_decode_str(pair).decode_utf8().is_err() {
            "is not UTF-8".into()
        } else {
            seen.push(name);
            continue;
        };
        return Err(format!("{name:.100}: {fault}"));
    }
    Ok(())
}

fn query_parameters(operation: &Operation) -> Vec<&str> {
    let names = operation.parameters.iter().flatten().filter_map(|parameter| match parameter {
        RefOr::T(parameter) if parameter.parameter_in == ParameterIn::Query => Some(parameter.name.as_str()),
        _ => None,
    });
    names.collect()
}

/// An empty object passes, since some HTTP clients send one with every call.
async fn check_no_body(body: axum::body::Body, api: &Arc<Api>) -> Result<()> {
    let Body(fields) = Body::<BTreeMap<String, IgnoredAny>>::from_request(Request::new(body), api).await?;
    match fields.keys().next() {
        Some(name) => Err(Problem::bad_request(format_args!("{name:.100}: unknown field; this call takes no body"))),
        None => Ok(()),
    }
}
