//! The HTTP+SSE transport of revision 2024-11-05: one stream down, and a POST for each message up.

use std::time::Duration;

use futures::StreamExt;
use reqwest::header::ACCEPT;
use reqwest::{Method, Url};
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;

use super::events::{EVENT_STREAM, Events, events};
use super::orphans::Orphans;
use super::remote::{Remote, RemoteError};

/// A server of this kind names its endpoint at once. A Streamable HTTP server may hold the stream open and say nothing.
const ENDPOINT_TIMEOUT: Duration = Duration::from_secs(10);
const NOTICE_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct Sse {
    remote: Remote,
    endpoint: Url,
    events: Events,
    orphans: Orphans,
}

impl Sse {
    /// Opens the stream, and waits for the server to say where messages go.
    pub async fn open(remote: Remote) -> Result<Self, RemoteError> {
        let response =
            remote.send_until_taken(remote.request(Method::GET, &remote.url).header(ACCEPT, EVENT_STREAM)).await?;
        if crewhttp::media_type(&response) != EVENT_STREAM {
            return Err(RemoteError::unexpected(&response));
        }
        let mut events = events(response);
        while let Ok(Some(Ok(event))) = tokio::time::timeout(ENDPOINT_TIMEOUT, events.next()).await {
            if event.event.as_deref() == Some("endpoint") {
                let endpoint = remote.url.join(event.data.unwrap_or_default().trim()).ok();
                let endpoint = endpoint.filter(|endpoint| endpoint.origin() == remote.url.origin());
                return Ok(Self {
                    endpoint: endpoint.ok_or(RemoteError::ForeignEndpoint)?,
                    remote,
                    events,
                    orphans: Orphans::default(),
                });
            }
        }
        Err(RemoteError::NotMcp("a stream that names no endpoint".to_owned()))
    }
}

impl Transport<RoleClient> for Sse {
    type Error = RemoteError;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), RemoteError>> + Send + 'static {
        self.orphans.note_sent(&message);
        let remote = self.remote.clone();
        let request = remote.request(Method::POST, &self.endpoint);
        // A request has its caller's deadline. Anything else needs one, or a server could make them pile up.
        let request =
            if matches!(message, ClientJsonRpcMessage::Request(_)) { request } else { request.timeout(NOTICE_TIMEOUT) };
        async move { remote.post(request, &message).await.map(drop) }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            if let Some(error) = self.orphans.adopted() {
                return Some(error);
            }
            let event = self.events.next().await?.ok()?;
            let message = event.data.and_then(|data| self.remote.inbox.read(&data));
            if let Some(message) = message.and_then(|message| self.orphans.sift(message)) {
                return Some(message);
            }
        }
    }

    async fn close(&mut self) -> Result<(), RemoteError> {
        self.events = futures::stream::empty().boxed();
        Ok(())
    }
}
