//! What the two HTTP transports share: the user's headers on every request, and errors that say what to fix.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crewcore::base::secrets::Secrets;
use crewcore::lock;
use crewcore::plan::server;
use crewhttp::{Clients, Fault};
use reqwest::header::{CONTENT_TYPE, HeaderMap, WWW_AUTHENTICATE};
use reqwest::{Client, Method, RequestBuilder, Response, StatusCode, Url};
use rmcp::model::{ClientJsonRpcMessage, ClientNotification};
use rmcp::transport::DynamicTransportError;
use rmcp::transport::streamable_http_client::StreamableHttpError;

use super::written;
use crate::auth::Auth;
use crate::inbox::Inbox;
use crate::request_error::RequestError;

const FIRST_WAIT: Duration = Duration::from_millis(100);
const LONGEST_WAIT: Duration = Duration::from_secs(4);

/// The real URL stays here: rmcp, which logs what it holds, never sees it.
#[derive(Clone)]
pub(crate) struct Remote {
    client: Client,
    headers: HeaderMap,
    auth: Option<Arc<Auth>>,
    secrets: Arc<Secrets>,
    /// How long a busy server is waited for while connecting.
    connect_timeout: Duration,
    pub(super) url: Url,
    pub(super) inbox: Inbox,
}

impl Remote {
    pub fn new(
        target: &server::Remote,
        clients: &Clients,
        inbox: &Inbox,
        auth: Option<&Arc<Auth>>,
        secrets: &Secrets,
        connect_timeout: Duration,
    ) -> Result<Self, RemoteError> {
        Ok(Self {
            client: clients.for_url(&target.url)?,
            headers: crewhttp::header_map(&target.headers).map_err(|name| RemoteError::BadHeader(name.to_owned()))?,
            auth: auth.cloned(),
            secrets: Arc::new(secrets.clone()),
            connect_timeout,
            url: target.url.clone(),
            inbox: inbox.clone(),
        })
    }

    pub(super) fn request(&self, method: Method, url: &Url) -> RequestBuilder {
        self.client.request(method, url.clone()).headers(self.headers.clone())
    }

    /// A message that is part of connecting waits for a busy server. Any other is sent once.
    pub(super) async fn post(
        &self,
        request: RequestBuilder,
        message: &ClientJsonRpcMessage,
    ) -> Result<Response, RemoteError> {
        let request = request.header(CONTENT_TYPE, "application/json").body(written(message));
        let is_part_of_connecting = match message {
            ClientJsonRpcMessage::Request(sent) => {
                ["initialize", "server/discover", "tools/list"].contains(&sent.request.method())
            }
            ClientJsonRpcMessage::Notification(sent) => {
                matches!(sent.notification, ClientNotification::InitializedNotification(_))
            }
            _ => false,
        };
        if is_part_of_connecting { self.send_until_taken(request).await } else { self.send(request).await }
    }

    /// Sends a request again while the server is busy, for as long as a wait still fits in `connect_timeout`.
    pub(super) async fn send_until_taken(&self, request: RequestBuilder) -> Result<Response, RemoteError> {
        let began = Instant::now();
        let mut backoff = FIRST_WAIT;
        while let Some(copy) = request.try_clone() {
            let outcome = self.send(copy).await;
            let Err(RemoteError::Status { code: 429 | 502..=504, retry_after, .. }) = &outcome else { return outcome };
            let wait = retry_after.unwrap_or_default().max(backoff);
            if began.elapsed().saturating_add(wait).saturating_add(FIRST_WAIT) >= self.connect_timeout {
                return outcome;
            }
            tokio::time::sleep(wait).await;
            backoff = LONGEST_WAIT.min(backoff * 2);
        }
        self.send(request).await
    }

    /// Sends a request, and again if it was refused for a token that could be renewed. Any status but success is an error.
    pub(super) async fn send(&self, request: RequestBuilder) -> Result<Response, RemoteError> {
        let Some(auth) = &self.auth else { return self.send_with(None, request).await };
        let token = auth.token().await.map_err(RemoteError::Token)?;
        let spare = request.try_clone();
        let outcome = self.send_with(token.as_deref(), request).await;
        if let (Err(RemoteError::Unauthorized { challenge, .. }), Some(request)) = (&outcome, spare)
            && let Some(token) = Box::pin(auth.renew(token, challenge)).await.map_err(RemoteError::Token)?
        {
            return self.send_with(Some(&token), request).await;
        }
        outcome
    }

    async fn send_with(&self, token: Option<&str>, request: RequestBuilder) -> Result<Response, RemoteError> {
        let response =
            token.into_iter().fold(request, RequestBuilder::bearer_auth).send().await.map_err(Fault::from)?;
        if response.status().is_success() {
            return Ok(response);
        }
        let challenges = response.headers().get_all(WWW_AUTHENTICATE).iter().filter_map(|value| value.to_str().ok());
        let code = response.status().as_u16();
        let challenge = challenges.collect::<Vec<_>>().join(", ");
        let secrets = self.secrets.with(&lock(&self.inbox.tokens));
        let retry_after = crewhttp::retry_after(response.headers());
        let (reason, body) = crewhttp::refusal_reason(response, &secrets).await;
        match self.auth.as_ref().and_then(|auth| auth.advice(code, &challenge)) {
            Some(fix) => Err(RemoteError::Unauthorized { explanation: explain_status(code, &reason, &fix), challenge }),
            None => Err(RemoteError::Status { code, reason, body, retry_after }),
        }
    }
}

#[derive(Debug, Clone, thiserror::Error)]
pub(crate) enum RemoteError {
    #[error("{}", explain_fault(.0))]
    Fault(#[from] Fault),
    #[error("{}", explain_status(*code, reason, fix_for(*code)))]
    Status { code: u16, reason: String, body: serde_json::Value, retry_after: Option<Duration> },
    /// A token, or a wider one, may help.
    #[error("{explanation}")]
    Unauthorized { explanation: String, challenge: String },
    #[error("no token could be had for it: {0}")]
    Token(String),
    #[error("it answered with {0} and not as an MCP server does; check the URL's path and `transport`")]
    NotMcp(String),
    #[error("it asked for messages at another origin, to which its headers may not be sent; use that origin in `url`")]
    ForeignEndpoint,
    #[error("the header `{0}` cannot be sent; check its name and value")]
    BadHeader(String),
}

impl RemoteError {
    pub fn inside(error: &DynamicTransportError) -> Option<Self> {
        match error.error.downcast_ref::<StreamableHttpError<Self>>() {
            Some(StreamableHttpError::Client(error)) => Some(error.clone()),
            _ => error.error.downcast_ref::<Self>().cloned(),
        }
    }

    pub(super) fn unexpected(response: &Response) -> Self {
        let media_type = crewhttp::media_type(response);
        Self::NotMcp(if media_type.is_empty() { "no content".to_owned() } else { media_type })
    }

    pub fn rules_out_other_transports(&self) -> bool {
        matches!(
            self,
            Self::Fault(Fault::Unreachable(..))
                | Self::Status { code: 401 | 429 | 502.., .. }
                | Self::Unauthorized { .. }
                | Self::Token(_)
                | Self::ForeignEndpoint
        )
    }

    /// Whether the request is known not to have been acted on.
    pub fn is_a_refusal(&self) -> bool {
        matches!(
            self,
            Self::Fault(Fault::Unreachable(..))
                | Self::Status { code: ..500, .. }
                | Self::Unauthorized { .. }
                | Self::Token(_)
        )
    }
}

impl From<RemoteError> for RequestError {
    fn from(error: RemoteError) -> Self {
        match error {
            RemoteError::Unauthorized { explanation, challenge } => {
                Self::Unauthorized { reason: explanation, challenge }
            }
            other => Self::Other(other.to_string()),
        }
    }
}

fn explain_fault(fault: &Fault) -> String {
    match fault {
        Fault::Unreachable(_, obstacle) => format!("{fault}; {}", obstacle.fix()),
        _ => fault.to_string(),
    }
}

fn fix_for(code: u16) -> &'static str {
    match code {
        401 | 403 => "check the key in its `headers` or URL",
        300..=399 | 404 | 405 => "check the URL's path, which is often /mcp or /sse",
        407 => "check the proxy's user and password",
        429 | 500.. => "try again later",
        _ => "check its settings",
    }
}

fn explain_status(code: u16, reason: &str, fix: &str) -> String {
    let status = StatusCode::from_u16(code).ok().and_then(|status| status.canonical_reason()).unwrap_or_default();
    let reason = if reason.is_empty() || reason == status { String::new() } else { format!(" ({reason})") };
    format!("it answered HTTP {code} {status}{reason}; {fix}")
}
