//! The page on loopback to which the browser comes back.

use std::collections::BTreeMap;
use std::time::Duration;

use axum::Router;
use axum::extract::Query;
use axum::http::StatusCode;
use axum::routing::get;
use crewcore::base::text::excerpt;
use tokio::net::TcpListener;
use tokio::sync::mpsc;

const PATIENCE: Duration = Duration::from_secs(300);
/// How long the last page has to reach the browser.
const LINGER: Duration = Duration::from_secs(1);

type Fields = BTreeMap<String, String>;

pub(super) struct Callback {
    listener: TcpListener,
    pub uri: String,
}

impl Callback {
    pub async fn bind(port: u16) -> Result<Self, String> {
        let listener = TcpListener::bind(("127.0.0.1", port)).await;
        let bound = listener
            .and_then(|listener| Ok(Self { uri: format!("http://{}/callback", listener.local_addr()?), listener }));
        bound.map_err(|error| {
            format!("cannot listen on port {port} for the browser: {error}; check `oauth.callback_port`")
        })
    }

    /// Waits for the visit that carries `state`, and returns its code and issuer. Any other visit is turned away.
    pub async fn serve(self, state: String) -> Result<(String, Option<String>), String> {
        let (sender, mut visits) = mpsc::channel(1);
        let done = sender.clone();
        // The page is plain text, and repeats nothing that it was sent.
        let page = move |Query(fields): Query<Fields>| async move {
            if fields.get("state") != Some(&state) {
                return (StatusCode::BAD_REQUEST, "This is not the sign-in that crewkit is waiting for.");
            }
            let _ = sender.try_send(fields);
            (StatusCode::OK, "You can close this page, and go back to crewkit.")
        };
        let server = axum::serve(self.listener, Router::new().route("/callback", get(page)));
        let mut serving =
            std::pin::pin!(server.with_graceful_shutdown(async move { done.closed().await }).into_future());
        let visit = tokio::select! {
            visit = tokio::time::timeout(PATIENCE, visits.recv()) => visit.ok().flatten(),
            _ = &mut serving => None,
        };
        drop(visits);
        let _ = tokio::time::timeout(LINGER, serving).await;
        let mut fields: Fields = visit.ok_or("nobody signed in within five minutes; try again")?;
        let code = fields.remove("code").ok_or_else(|| {
            let reason = ["error", "error_description"].map(|key| fields.get(key).map_or("", String::as_str)).join(" ");
            format!("the authorization server refused: {}", excerpt(&reason, 300))
        })?;
        Ok((code, fields.remove("iss")))
    }
}
