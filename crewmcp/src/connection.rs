//! One server's sessions over time: started when needed, restarted within bounds, and closed for good.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use crewcore::lock;
use crewcore::plan::server::{Server, Target};
use crewcore::values::report::Report;
use crewcore::values::tools::ToolDefinition;
use tokio::time::Instant;
use tracing::Instrument;

use crate::Hub;
use crate::auth::Auth;
use crate::handshake::Handshake;
use crate::inbox::Inbox;
use crate::request_error::RequestError;
use crate::session::Session;

const MAX_RESTARTS: usize = 3;
const RESTART_WINDOW: Duration = Duration::from_secs(60);

pub(crate) struct Connection {
    pub auth: Option<Arc<Auth>>,
    inbox: Inbox,
    state: tokio::sync::Mutex<State>,
    /// The last list, with the revision at which it was asked for.
    tools: Mutex<Option<(u64, Arc<[ToolDefinition]>)>>,
    /// Those of the last session.
    instructions: Mutex<Option<String>>,
}

#[derive(Default)]
struct State {
    session: Option<Arc<Session>>,
    restarts: Vec<Instant>,
    /// When the last attempt to connect failed, and why.
    failure: Option<(Instant, RequestError)>,
    is_closed: bool,
}

impl Connection {
    pub fn new(server: &Server, hub: &Hub) -> Self {
        let inbox = Inbox::new(server.shared);
        let auth = Auth::of(server, &hub.clients, &inbox).map(Arc::new);
        Self {
            auth,
            inbox,
            state: tokio::sync::Mutex::default(),
            tools: Mutex::default(),
            instructions: Mutex::default(),
        }
    }

    /// The live session. Callers that arrive together share one attempt to start it.
    pub async fn session(
        &self,
        server: &Server,
        hub: &Hub,
        report: &Arc<Report>,
    ) -> Result<Arc<Session>, RequestError> {
        let arrived = Instant::now();
        let mut state = self.state.lock().await;
        match (&state.session, &state.failure) {
            _ if state.is_closed => return Err("it has been shut down".to_owned().into()),
            (Some(session), _) if session.is_live() => return Ok(session.clone()),
            (_, Some((at, error))) if *at > arrived => return Err(error.clone()),
            _ => {}
        }
        let is_a_restart = state.session.is_some();
        if is_a_restart {
            state.restarts.retain(|at| at.elapsed() < RESTART_WINDOW);
            if state.restarts.len() >= MAX_RESTARTS {
                return Err(format!(
                    "it stopped again after {MAX_RESTARTS} restarts in a minute; find out why it stops"
                )
                .into());
            }
            state.restarts.push(Instant::now());
        }
        let handshake = Handshake { server, hub, inbox: &self.inbox, auth: self.auth.as_ref(), report };
        let session = handshake.connect().instrument(tracing::info_span!("connect", server = server.name)).await;
        let session = session.inspect_err(|error| state.failure = Some((Instant::now(), error.clone())))?;
        // A command has nothing to connect to.
        if !matches!(server.target, Target::Command(_)) {
            report.server_connected(&server.name, session.transport, session.version.to_string(), arrived.elapsed());
        }
        lock(&self.instructions).clone_from(&session.instructions);
        if is_a_restart {
            self.inbox.note_change();
            report.warn(format!("{} had stopped and was started again, so its state is lost", server.label()));
        }
        Ok(state.session.insert(Arc::new(session)).clone())
    }

    /// How often the tools may have changed.
    pub fn revision(&self) -> u64 {
        self.inbox.revision()
    }

    pub fn instructions(&self) -> Option<String> {
        lock(&self.instructions).clone()
    }

    pub fn has_listed(&self) -> bool {
        lock(&self.tools).is_some()
    }

    pub fn known_tools(&self) -> Option<Arc<[ToolDefinition]>> {
        lock(&self.tools).as_ref().filter(|(revision, _)| *revision == self.revision()).map(|(_, tools)| tools.clone())
    }

    /// The list. If it is not known it is fetched, within what is left of `connect_timeout` since `started`.
    pub async fn tools(
        &self,
        session: &Session,
        server: &Server,
        started: Instant,
    ) -> Result<Arc<[ToolDefinition]>, RequestError> {
        if let Some(tools) = self.known_tools() {
            return Ok(tools);
        }
        let revision = self.revision();
        let limit = server.connect_timeout;
        let listed = tokio::time::timeout(limit.saturating_sub(started.elapsed()), session.list_tools(server)).await;
        let tools =
            listed.map_err(|_| format!("it did not list its tools within {limit:?}; raise `connect_timeout`"))??;
        Ok(lock(&self.tools).insert((revision, tools.into())).1.clone())
    }

    pub async fn close(&self) {
        let mut state = self.state.lock().await;
        state.is_closed = true;
        if let Some(session) = state.session.take() {
            session.close().await;
        }
    }
}
