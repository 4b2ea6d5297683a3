//! Streamable HTTP, and who may use it.

use std::sync::Arc;

use axum::extract::Request;
use axum::http::StatusCode;
use axum::http::header::WWW_AUTHENTICATE;
use axum::middleware::{Next, from_fn};
use axum::response::{IntoResponse, Response};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use tokio::net::TcpListener;

use super::ToolServer;

impl ToolServer {
    /// Serves at `/mcp`. On loopback a request's `Host` must be this machine; anywhere, its `Origin` must be.
    ///
    /// Before revision 2026-07-28, a client can cancel a call only within a session.
    pub async fn serve_http(
        self,
        listener: TcpListener,
        token: Option<String>,
        has_sessions: bool,
    ) -> std::io::Result<()> {
        let address = listener.local_addr()?;
        let hosts = ["localhost", "127.0.0.1", "[::1]"]
            .map(|host| format!("{host}:{}", address.port()))
            .into_iter()
            .chain([address.to_string()]);
        let config = config(has_sessions).with_allowed_origins(hosts.clone().map(|host| format!("http://{host}")));
        // We cannot know the names by which other machines reach us. There the token does that check's job.
        let config =
            if address.ip().is_loopback() { config.with_allowed_hosts(hosts) } else { config.disable_allowed_hosts() };
        let _ends_calls = config.cancellation_token.clone().drop_guard();
        let guard = from_fn(move |request, next| admit(token.clone(), request, next));
        axum::serve(listener, self.routes(config).layer(guard)).await
    }

    /// `/mcp` for a server that has guards of its own. Its streams end when `stop` is cancelled.
    pub fn unguarded_routes(self, stop: tokio_util::sync::CancellationToken) -> axum::Router {
        self.routes(config(true).disable_allowed_hosts().disable_allowed_origins().with_cancellation_token(stop))
    }

    fn routes(self, config: StreamableHttpServerConfig) -> axum::Router {
        let sessions = Arc::new(LocalSessionManager::default());
        axum::Router::new().nest_service("/mcp", StreamableHttpService::new(move || Ok(self.clone()), sessions, config))
    }
}

fn config(has_sessions: bool) -> StreamableHttpServerConfig {
    StreamableHttpServerConfig::default()
        .with_legacy_session_mode(has_sessions)
        .with_max_request_body_bytes(crate::MAX_MESSAGE_BYTES)
}

async fn admit(token: Option<String>, request: Request, next: Next) -> Response {
    if token.is_none_or(|token| crewhttp::has_bearer(request.headers(), &token)) {
        return next.run(request).await;
    }
    (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, "Bearer")], "This server needs its bearer token.").into_response()
}
