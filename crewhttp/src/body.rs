use std::io;
use std::time::Duration;

use crewcore::base::secrets::Secrets;
use crewcore::base::text::{causes, excerpt, root_cause};
use futures::StreamExt;
use reqwest::Response;
use reqwest::header::{CONTENT_TYPE, HeaderMap, LOCATION, RETRY_AFTER};
use serde_json::Value;

const MAX_ERROR_BODY_BYTES: usize = 1024 * 1024;
const MAX_REASON_CHARS: usize = 600;

/// Why an exchange failed. It never holds the URL, which may hold a key.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Fault {
    #[error("{1}: {0}")]
    Unreachable(String, Obstacle),
    #[error("the connection failed: {0}")]
    Broken(String),
    #[error("the reply is larger than the limit of {} MiB", .0 >> 20)]
    TooLarge(usize),
}

/// What stood in the way of a connection.
#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
pub enum Obstacle {
    #[error("the DNS lookup of its host failed")]
    Dns,
    #[error("the TLS handshake failed")]
    Tls,
    #[error("cannot connect")]
    Network,
}

impl Obstacle {
    fn of(error: &reqwest::Error) -> Self {
        // rustls's errors come as invalid data, inside another `io::Error` that does not give it as its source.
        let is_invalid_data = |cause: &(dyn std::error::Error + 'static)| {
            let nested =
                std::iter::successors(cause.downcast_ref::<io::Error>(), |outer| outer.get_ref()?.downcast_ref());
            nested.map(io::Error::kind).any(|kind| kind == io::ErrorKind::InvalidData)
        };
        match (error.is_dns(), error.is_builder() || causes(error).any(is_invalid_data)) {
            (true, _) => Self::Dns,
            (_, true) => Self::Tls,
            _ => Self::Network,
        }
    }

    pub fn fix(self) -> &'static str {
        match self {
            Self::Dns => "check the host's name, and HTTPS_PROXY if you need a proxy",
            Self::Tls => "for a private CA set SSL_CERT_FILE, and check that the URL's scheme is the server's",
            Self::Network => "check the URL, that the server is running, and any proxy settings",
        }
    }
}

impl From<reqwest::Error> for Fault {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let cause = root_cause(&error);
        if error.is_connect() || error.is_builder() {
            Self::Unreachable(cause, Obstacle::of(&error))
        } else {
            Self::Broken(cause)
        }
    }
}

/// The `Content-Type` in lower case, without its parameters.
pub fn media_type(response: &Response) -> String {
    let header = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    header.split(';').next().unwrap_or_default().trim().to_lowercase()
}

/// The wait that `Retry-After` asks for, in seconds or until a date.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    if let Ok(seconds) = text.parse() {
        return Duration::try_from_secs_f64(seconds).ok();
    }
    let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok()?;
    Some(jiff::Timestamp::now().duration_until(date).try_into().unwrap_or_default())
}

pub async fn read_body(response: Response, limit: usize) -> Result<Vec<u8>, Fault> {
    if response.content_length().is_some_and(|length| length > limit as u64) {
        return Err(Fault::TooLarge(limit));
    }
    let mut body = Vec::new();
    let mut chunks = response.bytes_stream();
    while let Some(chunk) = chunks.next().await {
        body.extend_from_slice(&chunk?);
        if body.len() > limit {
            return Err(Fault::TooLarge(limit));
        }
    }
    Ok(body)
}

/// What the other side said of a request that it refused, on one line, and its JSON if it sent any.
///
/// The text is scrubbed before it is shortened, because half a secret is no longer recognised.
pub async fn refusal_reason(response: Response, secrets: &Secrets) -> (String, Value) {
    let location = response.headers().get(LOCATION).and_then(|to| response.url().join(to.to_str().ok()?).ok());
    if let Some(to) = location.filter(|_| response.status().is_redirection()) {
        let origin = to.origin().ascii_serialization();
        return (
            format!("it redirects to {origin}, and only a few redirects within one origin are followed"),
            Value::Null,
        );
    }
    let body = read_body(response, MAX_ERROR_BODY_BYTES).await.unwrap_or_default();
    match serde_json::from_slice(&body) {
        Ok(json) => (reason_in(&json, secrets), json),
        Err(_) => (excerpt(&secrets.scrub(&String::from_utf8_lossy(&body)), MAX_REASON_CHARS / 3), Value::Null),
    }
}

/// The message in a JSON error, wherever the usual formats keep it.
pub fn reason_in(error: &Value, secrets: &Secrets) -> String {
    let places = [
        "/error/metadata/raw",
        "/error/message",
        "/0/error/message",
        "/error_description",
        "/error",
        "/message",
        "/detail",
    ];
    let message = places.iter().find_map(|place| error.pointer(place)?.as_str());
    excerpt(&secrets.scrub(&message.map_or_else(|| error.to_string(), str::to_owned)), MAX_REASON_CHARS)
}
