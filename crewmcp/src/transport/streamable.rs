//! Streamable HTTP. rmcp keeps the session and resumes streams; the requests are ours.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use reqwest::header::{ACCEPT, HeaderName, HeaderValue};
use reqwest::{Method, RequestBuilder};
use rmcp::model::{ClientJsonRpcMessage, RequestId, ServerJsonRpcMessage};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::common::client_side_sse::ExponentialBackoff;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpClientTransportConfig, StreamableHttpError, StreamableHttpPostResponse,
};
use sse_stream::Sse;

use super::events::{EVENT_STREAM, Events, events};
use super::remote::{Remote, RemoteError};
use crate::MAX_MESSAGE_BYTES;
use crate::inbox::{Inbox, lost_reply};

const SESSION_ID: &str = "mcp-session-id";
/// As many as one turn may make, so that no call waits for another.
const MAX_CONCURRENT_REQUESTS: usize = 128;

type Error = StreamableHttpError<RemoteError>;
type Headers = HashMap<HeaderName, HeaderValue>;

pub(crate) fn streamable_http(remote: Remote) -> StreamableHttpClientTransport<Remote> {
    let mut retries = ExponentialBackoff::default();
    retries.max_times = Some(3);
    retries.base_duration = Duration::from_millis(100);
    let mut config = StreamableHttpClientTransportConfig::with_uri("").max_concurrent_requests(MAX_CONCURRENT_REQUESTS);
    config.retry_config = Arc::new(retries);
    StreamableHttpClientTransport::with_client(remote, config)
}

impl Remote {
    fn in_session(&self, method: Method, session: Option<&str>, headers: Headers) -> RequestBuilder {
        let request = self.request(method, &self.url).headers(headers.into_iter().collect());
        session.into_iter().fold(request, |request, id| request.header(SESSION_ID, id))
    }
}

impl StreamableHttpClient for Remote {
    type Error = RemoteError;

    async fn post_message(
        &self,
        _: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, Error> {
        let request = self.in_session(Method::POST, session.as_deref(), headers);
        let sent = self.post(request.header(ACCEPT, "application/json, text/event-stream"), &message).await;
        let id = if let ClientJsonRpcMessage::Request(request) = message { Some(request.id) } else { None };
        let (response, id) = match (sent, id) {
            (Err(error), _) if session.is_some() && means_session_is_lost(&error) => {
                // The server has been restarted, perhaps with other tools.
                self.inbox.note_change();
                return Err(Error::SessionExpired);
            }
            // From revision 2026-07-28 on, some protocol errors come with a status of their own.
            (Err(RemoteError::Status { code: 400 | 404, body, .. }), Some(id))
                if answers(&body, &id, session.is_some()) =>
            {
                let message = self
                    .inbox
                    .read(&body.to_string())
                    .map(|message| adopted(message, Some(&id)))
                    .unwrap_or_else(|| lost_reply(id, "it refused the request".into()));
                return Ok(StreamableHttpPostResponse::Json(message, None));
            }
            (Err(error), _) => return Err(Error::Client(error)),
            (Ok(_), None) => return Ok(StreamableHttpPostResponse::Accepted),
            (Ok(response), Some(id)) => (response, id),
        };
        let session = response.headers().get(SESSION_ID).and_then(|id| id.to_str().ok()).map(str::to_owned);
        if crewhttp::media_type(&response) == EVENT_STREAM {
            return Ok(StreamableHttpPostResponse::Sse(
                mended(events(response), self.inbox.clone(), Some(id)),
                session,
            ));
        }
        let unexpected = RemoteError::unexpected(&response);
        let body =
            crewhttp::read_body(response, MAX_MESSAGE_BYTES).await.map_err(|fault| Error::Client(fault.into()))?;
        let message = self.inbox.read(&String::from_utf8_lossy(&body)).ok_or(Error::Client(unexpected))?;
        Ok(StreamableHttpPostResponse::Json(adopted(message, Some(&id)), session))
    }

    async fn delete_session(
        &self,
        _: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<(), Error> {
        self.send(self.in_session(Method::DELETE, Some(&session), headers)).await.map(drop).map_err(Error::Client)
    }

    async fn get_stream(
        &self,
        _: Arc<str>,
        session: Option<Arc<str>>,
        last_event_id: Option<String>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<Events, Error> {
        let request = self.in_session(Method::GET, session.as_deref(), headers).header(ACCEPT, EVENT_STREAM);
        match self
            .send(last_event_id.into_iter().fold(request, |request, id| request.header("last-event-id", id)))
            .await
        {
            Ok(response) if crewhttp::media_type(&response) == EVENT_STREAM => {
                Ok(mended(events(response), self.inbox.clone(), None))
            }
            Ok(_) | Err(RemoteError::Status { code: 400 | 404 | 405, .. }) => Err(Error::ServerDoesNotSupportSse),
            Err(error) => Err(Error::Client(error)),
        }
    }
}

/// The specification says 404. Servers built on its reference code say 400, and mention the session.
fn means_session_is_lost(error: &RemoteError) -> bool {
    match error {
        RemoteError::Status { code: 404, .. } => true,
        RemoteError::Status { code: 400, reason, body, .. } => {
            (body["id"].is_null() && !is_about_the_request(body))
                || ["session", "not initialized"].iter().any(|word| reason.to_lowercase().contains(word))
        }
        _ => false,
    }
}

/// Whether an error has a code of JSON-RPC's own, or of an application's. A lost session has -32000 or -32001.
fn is_about_the_request(body: &serde_json::Value) -> bool {
    body["error"]["code"].as_i64().is_some_and(|code| ![-32000, -32001].contains(&code))
}

fn answers(body: &serde_json::Value, id: &RequestId, is_in_session: bool) -> bool {
    body["error"].is_object() && (body["id"] == id.clone().into_json_value() || (is_in_session && body["id"].is_null()))
}

/// An error with no id, in the response to a request, is about that request.
fn adopted(mut message: ServerJsonRpcMessage, awaited: Option<&RequestId>) -> ServerJsonRpcMessage {
    if let ServerJsonRpcMessage::Error(error) = &mut message {
        error.id = error.id.take().or(awaited.cloned());
    }
    message
}

/// Passes a stream's messages through the inbox. If it ends before it answers `awaited` and cannot be resumed, that
/// request fails at once.
fn mended(events: Events, inbox: Inbox, awaited: Option<RequestId>) -> Events {
    let as_event = |event: Sse, message: Option<&ServerJsonRpcMessage>| Sse {
        data: message.and_then(|message| serde_json::to_string(message).ok()),
        ..event
    };
    stream::unfold(Some((events, inbox, awaited, false)), move |state| async move {
        let (mut events, inbox, mut awaited, mut is_resumable) = state?;
        let reason = match events.next().await {
            Some(Ok(event)) if event.event.as_deref() == Some("endpoint") => {
                "it speaks the older SSE transport".to_owned()
            }
            Some(Ok(event)) => {
                let message = event.data.as_deref().and_then(|data| inbox.read(data));
                let message = message.map(|message| adopted(message, awaited.as_ref()));
                is_resumable |= event.id.is_some();
                awaited.take_if(|_| {
                    matches!(message, Some(ServerJsonRpcMessage::Response(_) | ServerJsonRpcMessage::Error(_)))
                });
                return Some((Ok(as_event(event, message.as_ref())), Some((events, inbox, awaited, is_resumable))));
            }
            Some(Err(error)) if is_resumable && !is_too_large(&error) => return Some((Err(error), None)),
            None if is_resumable => return None,
            Some(Err(sse_stream::Error::Body(fault))) => fault.to_string(),
            Some(Err(error)) => error.to_string(),
            None => "it closed the stream without an answer".to_owned(),
        };
        Some((Ok(as_event(Sse::default(), Some(&lost_reply(awaited?, reason)))), None))
    })
    .boxed()
}

fn is_too_large(error: &sse_stream::Error) -> bool {
    matches!(error, sse_stream::Error::Body(fault) if matches!(fault.downcast_ref(), Some(crewhttp::Fault::TooLarge(_))))
}
