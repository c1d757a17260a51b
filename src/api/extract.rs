//! Reads paths, queries and bodies. Each fails with a problem document.

use super::{
    Api,
    problem::{Problem, Result},
};
use crate::protocol::from_object;
use axum::{
    extract::{FromRequest, FromRequestParts, Path, Request},
    http::{StatusCode, header, request::Parts},
    response::{IntoResponse, Response},
};
use serde::{Serialize, de::DeserializeOwned};
use std::sync::Arc;

/// The parameters in the path.
pub struct Ids<T>(pub T);

impl<T: DeserializeOwned + Send> FromRequestParts<Arc<Api>> for Ids<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, api: &Arc<Api>) -> Result<Self> {
        let path = Path::from_request_parts(parts, api).await;
        path.map(|Path(ids)| Self(ids)).map_err(|rejection| Problem::bad_request(rejection.body_text()))
    }
}

/// Some of the parameters in the query. One with an empty value is absent, and `guard` has refused unknown ones.
pub struct Params<T>(pub T);

impl<T: DeserializeOwned> FromRequestParts<Arc<Api>> for Params<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &Arc<Api>) -> Result<Self> {
        let pairs = parts.uri.query().unwrap_or_default().split('&');
        let given: Vec<_> =
            pairs.filter(|pair| pair.split_once('=').is_some_and(|(_, value)| !value.is_empty())).collect();
        let query = given.join("&");
        let fields = serde_urlencoded::Deserializer::new(form_urlencoded::parse(query.as_bytes()));
        serde_path_to_error::deserialize(fields).map(Self).map_err(Problem::bad_request)
    }
}

/// A JSON object, whatever the `Content-Type` says. No body at all is an empty object.
pub struct Body<T>(pub T);

impl<T: DeserializeOwned> FromRequest<Arc<Api>> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, api: &Arc<Api>) -> Result<Self> {
        let max_bytes = api.settings.max_body_bytes;
        let body = request.into_body();
        let too_large = || {
            Problem::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                format_args!("the body is over {max_bytes} bytes, or was cut off"),
            )
        };
        if axum::body::HttpBody::size_hint(&body).lower() > max_bytes as u64 {
            return Err(too_large());
        }
        let bytes = tokio::time::timeout(api.settings.body_timeout, axum::body::to_bytes(body, max_bytes)).await;
        let bytes = bytes
            .map_err(|_| Problem::new(StatusCode::REQUEST_TIMEOUT, "the body is late"))?
            .map_err(|_| too_large())?;
        let text = str::from_utf8(&bytes).map_err(|_| Problem::bad_request("the body is not UTF-8"))?;
        let text = text.trim_start_matches('\u{feff}').trim();
        from_object(if text.is_empty() { "{}" } else { text }).map(Self).map_err(Problem::bad_request)
    }
}

/// A JSON answer, encoded from borrowed parts into a buffer that fits most.
pub fn json(value: &impl Serialize) -> Result<Response> {
    let mut body = Vec::with_capacity(8192);
    serde_json::to_writer(&mut body, value).map_err(|error| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
    Ok(([(header::CONTENT_TYPE, const { header::HeaderValue::from_static("application/json") })], body).into_response())
}
