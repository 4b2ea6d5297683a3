//! Reading a request and writing a reply, for every protocol alike.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::http::header::{CACHE_CONTROL, CONTENT_LENGTH, CONTENT_TYPE, HeaderName, RETRY_AFTER};
use axum::http::{HeaderValue, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use crewcore::base::json;
use crewcore::base::text::excerpt;
use futures::{Stream, StreamExt};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{Reason, Refusal, Result};

const MAX_BODY_BYTES: usize = 16 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(60);
/// Some clients give up on a stream after five seconds of silence.
const HEARTBEAT: Duration = Duration::from_secs(3);

/// An empty body is an empty object.
pub(super) async fn body_of<T: DeserializeOwned>(request: Request) -> Result<T> {
    let (parts, body) = request.into_parts();
    let header = |name: HeaderName| parts.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let too_large = || Reason::TooLarge.because(format!("the body is past the limit of {} MiB", MAX_BODY_BYTES >> 20));
    if header(CONTENT_LENGTH).parse().is_ok_and(|length: usize| length > MAX_BODY_BYTES) {
        // A client that is still sending would lose the reply, if the connection were closed on it.
        tokio::spawn(tokio::time::timeout(
            HEARTBEAT,
            body.into_data_stream().take_while(|it| std::future::ready(it.is_ok())).count(),
        ));
        return Err(too_large());
    }
    let bytes = tokio::time::timeout(BODY_TIMEOUT, axum::body::to_bytes(body, MAX_BODY_BYTES)).await;
    let late = |_| Reason::Malformed.because(format!("the body did not arrive within {BODY_TIMEOUT:?}"));
    let bytes = bytes.map_err(late)?.map_err(|_| too_large())?;
    if bytes.is_empty() {
        return typed(json!({}));
    }
    if !header(CONTENT_TYPE).split(';').next().unwrap_or_default().trim().eq_ignore_ascii_case("application/json") {
        return Err(Reason::Malformed.because("the body's Content-Type must be application/json"));
    }
    let no_json =
        |error: &dyn ToString| Reason::Malformed.because(format!("the body is no JSON: {}", error.to_string()));
    let text = std::str::from_utf8(&bytes).map_err(|error| no_json(&error))?.trim_start_matches('\u{FEFF}');
    typed(json::parse(&json::without_lone_surrogates(text)).map_err(|error| no_json(&error))?)
}

/// An error names the field at fault.
pub(super) fn typed<T: DeserializeOwned>(value: Value) -> Result<T> {
    // serde would read a list as a struct's fields in order.
    if !value.is_object() {
        return Err(Reason::Malformed.because("the body must be a JSON object"));
    }
    serde_path_to_error::deserialize(value).map_err(|error| {
        let place = Some(error.path().to_string()).filter(|path| path != ".");
        let place = place.map_or("the body".to_owned(), |path| format!("`{}`", excerpt(&path, 100)));
        Reason::Malformed.because(format!("{place} is not valid: {}", excerpt(&error.inner().to_string(), 300)))
    })
}

pub(super) fn query_of<T: DeserializeOwned>(uri: &Uri) -> Result<T> {
    let query = axum::extract::Query::try_from_uri(uri);
    query.map(|query| query.0).map_err(|fault| Reason::Malformed.because(excerpt(&fault.body_text(), 300)))
}

pub(super) fn idempotency_key(request: &Request) -> Option<String> {
    request.headers().get("idempotency-key").map(|key| String::from_utf8_lossy(key.as_bytes()).into_owned())
}

pub(super) fn json_reply(body: &Value) -> Response {
    ([(CONTENT_TYPE, "application/json"), (CACHE_CONTROL, "no-store")], json::to_text(body)).into_response()
}

/// Without the fields that are null, which some protocols forbid.
pub(super) fn compact(mut object: Value) -> Value {
    object.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, field| !field.is_null()));
    object
}

/// One message of an event stream. JSON has no line break of its own.
pub(super) fn frame(data: &Value) -> String {
    format!("data: {}\n\n", json::to_text(data))
}

/// Each item is some whole messages, and may be none.
pub(super) fn event_stream(frames: impl Stream<Item = String> + Send + 'static) -> Response {
    let frames = frames.filter(|frames| std::future::ready(!frames.is_empty())).boxed();
    let beats = tokio::time::interval_at(tokio::time::Instant::now() + HEARTBEAT, HEARTBEAT);
    let body = futures::stream::unfold((frames, beats), async |(mut frames, mut beats)| {
        let text = tokio::select! {
            text = frames.next() => text?,
            _ = beats.tick() => ":\n\n".to_owned(),
        };
        Some((Ok::<_, Infallible>(text), (frames, beats)))
    });
    // The last keeps nginx from holding the stream back.
    let headers = [("content-type", "text/event-stream"), ("cache-control", "no-store"), ("x-accel-buffering", "no")];
    (headers, Body::from_stream(body)).into_response()
}

impl Refusal {
    pub(super) fn status_and_code(&self) -> (StatusCode, &'static str) {
        match self.reason {
            Reason::Malformed => (StatusCode::BAD_REQUEST, "malformed"),
            Reason::Unauthorized => (StatusCode::UNAUTHORIZED, "unauthorized"),
            Reason::Forbidden => (StatusCode::FORBIDDEN, "forbidden"),
            Reason::NotFound => (StatusCode::NOT_FOUND, "not_found"),
            Reason::WrongMethod => (StatusCode::METHOD_NOT_ALLOWED, "wrong_method"),
            Reason::Conflict => (StatusCode::CONFLICT, "conflict"),
            Reason::TooLarge => (StatusCode::PAYLOAD_TOO_LARGE, "too_large"),
            Reason::Invalid => (StatusCode::UNPROCESSABLE_ENTITY, "invalid"),
            Reason::Busy => (StatusCode::TOO_MANY_REQUESTS, "busy"),
            Reason::Unavailable => (StatusCode::SERVICE_UNAVAILABLE, "unavailable"),
        }
    }

    /// With its status, and a `body` in some protocol's own shape.
    pub(super) fn reply_with(&self, body: &Value) -> Response {
        let mut response = (self.status_and_code().0, json_reply(body)).into_response();
        if self.reason == Reason::Busy {
            response.headers_mut().insert(RETRY_AFTER, HeaderValue::from(1));
        }
        response
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        self.reply_with(&json!({ "error": { "code": self.status_and_code().1, "message": self.message } }))
    }
}
