//! Starting a session: which transport, and which revision of the protocol.

use std::sync::Arc;
use std::time::Duration;

use crewcore::base::text::excerpt;
use crewcore::plan::server::{self, Server, Target};
use crewcore::spec::Transport;
use crewcore::values::report::Report;
use crewcore::values::toolset::Toolset;
use rmcp::RoleClient;
use rmcp::model::ProtocolVersion;
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt};
use tokio::time::{Instant, timeout};

use crate::auth::Auth;
use crate::inbox::Inbox;
use crate::process::Process;
use crate::request_error::RequestError;
use crate::responder::Responder;
use crate::session::{Client, Session};
use crate::transport::{Remote, RemoteError, Sse, Stdio, streamable_http};
use crate::wrapped::a2a::RemoteAgent;
use crate::wrapped::command::CommandTool;
use crate::wrapped::openapi::ApiTools;
use crate::wrapped::python;
use crate::{Hub, ToolServer};

/// Before revision 2026-07-28 a server asks for roots after the handshake, and does not say when it has taken them in.
const ROOTS_SETTLING: Duration = Duration::from_millis(200);

pub(crate) struct Handshake<'a> {
    pub server: &'a Server,
    pub hub: &'a Hub,
    pub inbox: &'a Inbox,
    pub auth: Option<&'a Arc<Auth>>,
    pub report: &'a Arc<Report>,
}

impl Handshake<'_> {
    pub async fn connect(&self) -> Result<Session, RequestError> {
        let session = match &self.server.target {
            Target::Process(process) => self.start(process).await?,
            Target::Python(python, interpreter) => self.start(&python::process(python, interpreter)?).await?,
            Target::InProcess(_, tools) => self.serve(tools.0.clone()).await?,
            Target::Command(command) => self.serve(Arc::new(CommandTool::new(command, self.report.clone()))).await?,
            Target::Api(api) => {
                let label = self.server.label();
                let loading = ApiTools::load(&label, api, &self.hub.clients, self.report);
                let tools = timeout(self.server.connect_timeout, loading).await.map_err(|_| self.too_slow())??;
                self.serve(Arc::new(tools)).await?
            }
            Target::Agent(url, headers) => {
                let finding = RemoteAgent::find(url, headers, &self.hub.clients);
                let agent = timeout(self.server.connect_timeout, finding).await.map_err(|_| self.too_slow())??;
                self.serve(Arc::new(agent)).await?
            }
            Target::Remote(target) => {
                let reaching = async {
                    self.reach(Remote::new(
                        target,
                        &self.hub.clients,
                        self.inbox,
                        self.auth,
                        &self.report.secrets,
                        self.server.connect_timeout,
                    )?)
                    .await
                };
                let reached = timeout(self.server.connect_timeout, reaching).await;
                let reached = reached.map_or_else(
                    |_| Err(self.too_slow().into()),
                    |outcome| outcome.map_err(|refusal| self.explain(refusal)),
                );
                reached.map_err(|error| error.reworded(|reason| format!("{}: {reason}", target.shown.0)))?
            }
        };
        if !self.server.terms.roots.is_empty() && session.version.has_initialize() {
            tokio::time::sleep(ROOTS_SETTLING).await;
        }
        match self.server.terms.protocol_version.as_deref() {
            Some(pinned) if pinned != session.version.as_str() => {
                session.close().await;
                Err(format!(
                    "it speaks revision {} and not {pinned}; change or remove `protocol_version`",
                    session.version
                )
                .into())
            }
            _ => Ok(session),
        }
    }

    /// A session with a server in this process.
    async fn serve(&self, tools: Arc<dyn Toolset>) -> Result<Session, RequestError> {
        let (ours, theirs) = tokio::io::duplex(64 * 1024);
        let (input, output) = tokio::io::split(theirs);
        let name = self.server.name.clone();
        let served = ToolServer { name, tools, context: Default::default(), output_schemas: Default::default() };
        tokio::spawn(served.serve_on(input, output));
        let client = self.greet(rmcp::transport::IntoTransport::into_transport(ours), &self.modes()[0]).await;
        Ok(Session::new(client.map_err(|refusal| self.explain(refusal))?, Transport::Stdio, None))
    }

    /// The greetings to try, in order. `initialize` comes first because every newer server refuses it at once, while
    /// some older ones ignore `server/discover` or die of it.
    fn modes(&self) -> Vec<ClientLifecycleMode> {
        let discover = ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::V_2026_07_28] };
        match self.server.terms.protocol_version.as_deref() {
            None => vec![ClientLifecycleMode::Initialize, discover],
            Some(pinned) if pinned >= ProtocolVersion::V_2026_07_28.as_str() => vec![discover],
            Some(_) => vec![ClientLifecycleMode::Initialize],
        }
    }

    async fn start(&self, target: &server::Process) -> Result<Session, RequestError> {
        let started = Instant::now();
        let limit = self.server.connect_timeout;
        let mut first_refusal = None;
        for mode in self.modes() {
            let (process, pipes) = Process::spawn(target, &self.report.secrets)?;
            let greeting = self.greet(Stdio::new(pipes, process.watch(), self.inbox.clone()), &mode);
            match timeout(limit.saturating_sub(started.elapsed()), greeting).await {
                Ok(Ok(client)) => return Ok(Session::new(client, Transport::Stdio, Some(process))),
                Ok(Err(Refusal::Declined(reason))) => drop(first_refusal.get_or_insert(reason)),
                Ok(Err(Refusal::Failed(reason))) if first_refusal.is_none() => {
                    let reason = process.ending().await.unwrap_or(reason);
                    let fix = if self.server.target.is_wrapped() { "" } else { "; run its command by hand" };
                    return Err(format!("{reason} before it was ready{fix}{}", process.last_words()).into());
                }
                Ok(Err(_)) => break,
                Err(_) => return Err(format!("{}{}", self.too_slow(), process.last_words()).into()),
            }
        }
        Err(self.explain(Refusal::Declined(first_refusal.unwrap_or_default())))
    }

    /// Tries the transport that was set and then the other, which for one that was set only shows what to write.
    async fn reach(&self, remote: Remote) -> Result<Session, Refusal> {
        let (first, second) = match self.server.transport {
            Some(Transport::Sse) => (Transport::Sse, Transport::StreamableHttp),
            _ => (Transport::StreamableHttp, Transport::Sse),
        };
        let refusal = match self.over(first, &remote).await {
            Err(refusal) if !refusal.is_final() => refusal,
            outcome => return outcome,
        };
        match (self.over(second, &remote).await, self.server.transport) {
            (Ok(session), None) => Ok(session),
            (Ok(session), Some(_)) => {
                session.close().await;
                Err(Refusal::WrongTransport(second))
            }
            // These show that the address is an SSE server's, so they say more than the first refusal does.
            (Err(Refusal::Remote(error @ (RemoteError::ForeignEndpoint | RemoteError::Unauthorized { .. }))), None) => {
                Err(error.into())
            }
            (Err(_), _) => Err(refusal),
        }
    }

    async fn over(&self, transport: Transport, remote: &Remote) -> Result<Session, Refusal> {
        let modes = self.modes();
        let client = if transport == Transport::Sse {
            self.greet(Sse::open(remote.clone()).await?, &modes[0]).await
        } else {
            match (self.greet(streamable_http(remote.clone()), &modes[0]).await, modes.get(1)) {
                (Err(refusal), Some(newer)) if refusal.may_want_a_newer_greeting() => {
                    let greeted = self.greet(streamable_http(remote.clone()), newer).await;
                    greeted.map_err(|second| if second.is_final() { second } else { refusal })
                }
                (outcome, _) => outcome,
            }
        };
        Ok(Session::new(client?, transport, None))
    }

    async fn greet(
        &self,
        transport: impl rmcp::transport::Transport<RoleClient> + 'static,
        mode: &ClientLifecycleMode,
    ) -> Result<Client, Refusal> {
        let responder = Responder { terms: self.server.terms.clone(), router: self.inbox.router.clone() };
        responder.serve_with_lifecycle(transport, mode.clone()).await.map_err(|error| match error {
            ClientInitializeError::JsonRpcError(error) => Refusal::Declined(error.message.into_owned()),
            ClientInitializeError::TransportError { error, .. } => {
                RemoteError::inside(&error).map_or_else(|| Refusal::Failed(error.error.to_string()), Refusal::Remote)
            }
            ClientInitializeError::ConnectionClosed(_) => Refusal::Failed("it closed the connection".to_owned()),
            ClientInitializeError::NoCompatibleProtocolVersion { server_supported, .. } => {
                let theirs: Vec<_> = server_supported.iter().map(ProtocolVersion::as_str).collect();
                Refusal::Declined(format!("it speaks only revision {}", theirs.join(" or ")))
            }
            _ => Refusal::Failed("it did not answer as an MCP server does".to_owned()),
        })
    }

    fn explain(&self, refusal: Refusal) -> RequestError {
        RequestError::Other(match refusal {
            Refusal::Declined(reason) => {
                format!(
                    "it refused the handshake: {}{}",
                    excerpt(&self.report.secrets.scrub(&reason), 600),
                    self.pin_hint()
                )
            }
            Refusal::Remote(error) => return error.into(),
            Refusal::WrongTransport(theirs) => {
                format!("it speaks another transport; set `transport: {theirs}`, or remove the key")
            }
            Refusal::Failed(reason) => format!("{reason}; check the URL and `transport`"),
        })
    }

    fn too_slow(&self) -> String {
        let limit = self.server.connect_timeout;
        if self.server.target.is_wrapped() {
            return format!("it was not loaded within {limit:?}; raise `connect_timeout`");
        }
        let hint = self.pin_hint();
        format!("it did not answer within {limit:?}; check that it is an MCP server, or raise `connect_timeout`{hint}")
    }

    fn pin_hint(&self) -> &'static str {
        if self.server.terms.protocol_version.is_some() { "; try it without `protocol_version`" } else { "" }
    }
}

enum Refusal {
    /// It speaks JSON-RPC, and said no.
    Declined(String),
    Remote(RemoteError),
    /// It speaks this one.
    WrongTransport(Transport),
    Failed(String),
}

impl From<RemoteError> for Refusal {
    fn from(error: RemoteError) -> Self {
        Self::Remote(error)
    }
}

impl Refusal {
    /// Whether no other greeting or transport could fare better.
    fn is_final(&self) -> bool {
        matches!(self, Self::Remote(error) if error.rules_out_other_transports())
    }

    fn may_want_a_newer_greeting(&self) -> bool {
        matches!(self, Self::Declined(_) | Self::Remote(RemoteError::Status { code: 400 | 404, .. }))
    }
}
