//! MCP servers that the application, and not a kickoff, keeps open.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crewcore::base::problem::fail_on_errors;
use crewcore::base::secrets::Secrets;
use crewcore::plan::expand::Expander;
use crewcore::plan::server::Server;
use crewcore::plan::{Connector, OfferedTool, Source, check_server};
use crewcore::values::context::{RunContext, host_of};
use crewcore::values::report::{Listener, Report};
use crewcore::values::seconds::Seconds;
use crewcore::values::tools::{ToolResult, scrub_result};
use crewhttp::Clients;
use crewmcp::{Adapter, Browser, Hub};
use futures::FutureExt;
use serde_json::Value;

use crate::define::Faults;
use crate::folder::Folder;
use crate::live::{CallHost, Toolbox, expand_servers};
use crate::pins::Pinning;
use crate::{Error, Event, McpServer, Person, Result, Tool, Tools};

/// Connections to MCP servers that you manage by hand. They outlive kickoffs, and need no agent or model.
///
/// Tools keep their servers' own names, except that one which several servers offer is prefixed, as in `docs_search`.
/// The list is the one read on connecting. A server that dies is started again at the next call.
///
/// ```no_run
/// # use crewkit::prelude::*;
/// # async fn example(agent: Agent) -> crewkit::Result<()> {
/// let adapter = McpAdapter::builder(McpServerStdio::new("uvx").arg("mcp-server-fetch")).connect().await?;
/// let page = adapter.tool("fetch")?.call(json!({ "url": "https://example.com" })).await?;
/// let agent = agent.tools(adapter.tools().only(["fetch"])?);
/// adapter.shutdown().await;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct McpAdapter {
    connections: Arc<Connections>,
    tools: Tools,
    /// Each tool's place in `tools`, by the prefixed name that it has in a crew.
    prefixed: BTreeMap<String, usize>,
    warnings: Vec<String>,
}

/// Shared by the adapter and its tools. When the last is dropped, the servers are killed.
pub(crate) struct Connections {
    hub: Arc<Hub>,
    pub servers: BTreeMap<usize, Server>,
    secrets: Secrets,
    audience: Audience,
    is_shut_down: AtomicBool,
}

/// Who hears of what happens outside a crew.
#[derive(Clone, Default)]
struct Audience {
    person: Option<Arc<dyn Person>>,
    listeners: Vec<Listener>,
    browser: Option<Browser>,
}

/// The servers and settings of an [`McpAdapter`].
#[derive(Default)]
#[must_use]
pub struct McpAdapterBuilder {
    pub(crate) sources: Vec<Source>,
    pub(crate) own_program: Option<PathBuf>,
    pub(crate) pins: Pinning,
    /// Whether tools have the names that they have in a crew.
    pub(crate) keeps_prefixes: bool,
    dir: Option<PathBuf>,
    connect_timeout: Option<Seconds>,
    call_timeout: Option<Seconds>,
    audience: Audience,
    pub(crate) faults: Faults,
}

impl McpAdapter {
    /// Starts an adapter for one server, given as a URL or with settings.
    #[track_caller]
    pub fn builder(server: impl Into<McpServer>) -> McpAdapterBuilder {
        McpAdapterBuilder::default().server(server)
    }

    /// Every tool that the servers' filters admit. Filters by role or function apply when an agent is given one.
    pub fn tools(&self) -> &Tools {
        &self.tools
    }

    /// The tool called `name`, with or without its server's prefix.
    pub fn tool(&self, name: &str) -> Result<&Tool> {
        self.tools.named(name).or_else(|error| self.prefixed.get(name).map(|index| &self.tools[*index]).ok_or(error))
    }

    /// What was doubtful on connecting, such as a filter that names a tool which the server lacks.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Closes every connection and stops every process. From then on, calls to its tools fail.
    pub async fn shutdown(&self) {
        self.connections.is_shut_down.store(true, Ordering::SeqCst);
        self.connections.hub.shutdown().await;
    }
}

impl McpAdapterBuilder {
    /// Adds another server.
    #[track_caller]
    pub fn server(mut self, server: impl Into<McpServer>) -> Self {
        let server = server.into().declare_whole(&mut self.faults);
        self.faults.0.extend(check_server(&server, &server.place));
        self.sources.push(Source::new(server.value, &server.place));
        self
    }

    /// The `connect_timeout` of every server that sets none. Default: 30 seconds.
    #[track_caller]
    pub fn connect_timeout(mut self, limit: Duration) -> Self {
        self.connect_timeout = self.faults.time("connect_timeout", limit);
        self
    }

    /// The `call_timeout` of every server that sets none. Default: 120 seconds.
    #[track_caller]
    pub fn call_timeout(mut self, limit: Duration) -> Self {
        self.call_timeout = self.faults.time("call_timeout", limit);
        self
    }

    /// The folder where relative paths start, and whose `.env` is read. Default: the working directory, with no `.env`.
    pub fn dir(mut self, folder: impl AsRef<Path>) -> Self {
        self.dir = Some(folder.as_ref().to_owned());
        self
    }

    /// Who answers a server's questions during a direct call. In a crew, the crew's person does.
    pub fn person(mut self, person: impl Person + 'static) -> Self {
        self.audience.person = Some(Arc::new(person));
        self
    }

    /// Calls `listener` with connections and warnings, and with the progress and logs of direct calls. It must not block.
    pub fn on_event(mut self, listener: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        self.audience.listeners.push(Arc::new(listener));
        self
    }

    /// As [`RuntimeBuilder::on_sign_in`](crate::RuntimeBuilder::on_sign_in).
    pub fn on_sign_in(mut self, show: impl Fn(&crate::SignIn) + Send + Sync + 'static) -> Self {
        self.audience.browser = Some(Arc::new(show));
        self
    }

    /// Connects to all the servers at once, and lists their tools. If any cannot be reached, none is left running.
    pub async fn connect(mut self) -> Result<McpAdapter> {
        crate::blocking::needs_tokio()?;
        let (connections, mut warnings) = self.prepare()?;
        let report = connections.report();
        let servers = connections.servers.clone().into_iter().collect();
        let indexes: Vec<_> = (0..self.sources.len()).collect();
        let offer = Toolbox::new(&self.sources, servers, connections.hub.clone(), report.clone()).offer(&indexes).await;
        if let Some(server) = offer.unavailable.into_iter().next() {
            connections.hub.shutdown().await;
            return Err(Error::ServerUnavailable { server: server.name, reason: server.reason });
        }
        warnings.extend(offer.warnings);
        warnings.iter().for_each(|warning| report.warn(warning));
        let warnings = report.conclude(None).warnings;
        let mut offered_by = BTreeMap::<_, usize>::new();
        offer.tools.iter().for_each(|tool| *offered_by.entry(&tool.own_name).or_default() += 1);
        let sources: Vec<_> = self.sources.into_iter().map(Arc::new).collect();
        let tools = offer.tools.iter().map(|offered| {
            let tool = connections.tool(offered, sources[offered.source].clone());
            if offered_by[&offered.own_name] == 1 && !self.keeps_prefixes {
                tool.rename(&offered.own_name)
            } else {
                tool
            }
        });
        let prefixed = offer.tools.iter().map(|tool| tool.definition.name().to_owned()).zip(0..).collect();
        Ok(McpAdapter { tools: Tools(tools.collect()), connections, prefixed, warnings })
    }

    pub(crate) fn prepare(&mut self) -> Result<(Arc<Connections>, Vec<String>)> {
        let mut problems = std::mem::take(&mut self.faults.0);
        let folder = Folder {
            own_program: self.own_program.take(),
            pins: self.pins.clone(),
            ..Folder::open(self.dir.as_deref(), &mut problems)
        };
        Source::name_all(&mut self.sources, &mut problems);
        let mut warnings = fail_on_errors(problems)?;
        let mut expander = Expander::new(&folder.environment);
        let mut servers = expand_servers(&self.sources, &(0..self.sources.len()).collect(), &mut expander, &folder);
        warnings.extend(fail_on_errors(expander.problems)?);
        for (index, server) in &mut servers {
            let Some(spec) = self.sources[*index].server() else { continue };
            server.connect_timeout =
                spec.connect_timeout.or(self.connect_timeout).map_or(server.connect_timeout, |limit| limit.0);
            server.call_timeout = spec.call_timeout.or(self.call_timeout).map_or(server.call_timeout, |limit| limit.0);
            server.shared = true;
            server.required = true;
        }
        let connections = Connections {
            hub: Arc::new(Hub::new(Clients::default(), self.audience.browser.clone())),
            servers: servers.into_iter().collect(),
            secrets: expander.secrets,
            audience: self.audience.clone(),
            is_shut_down: false.into(),
        };
        Ok((Arc::new(connections), warnings.iter().map(ToString::to_string).collect()))
    }
}

impl Connections {
    pub fn report(&self) -> Arc<Report> {
        Arc::new(Report::new(self.secrets.clone(), self.audience.listeners.clone()))
    }

    fn tool(self: &Arc<Self>, offered: &OfferedTool, source: Arc<Source>) -> Tool {
        let connections = self.clone();
        let index = offered.source;
        let name = offered.own_name.clone();
        let mut tool = Tool::of(offered.definition.clone(), move |arguments, context| {
            connections.clone().call(index, name.clone(), arguments, context).boxed()
        });
        tool = tool.safe_to_repeat(source.may_repeat(&offered.own_name));
        let as_served = tool.definition_as(&offered.own_name);
        tool.is_for = Some(Arc::new(move |name, role| {
            Source::clone(&source).for_agent(name, role).admits(&as_served) == Ok(true)
        }));
        tool.max_result_chars = offered.max_result_chars;
        tool.needs_approval = offered.needs_approval;
        tool.approval_conditions = offered.approval_conditions.clone();
        tool
    }

    async fn call(self: Arc<Self>, index: usize, name: String, arguments: Value, context: RunContext) -> ToolResult {
        let Some(server) = self.servers.get(&index).filter(|_| !self.is_shut_down.load(Ordering::SeqCst)) else {
            return ToolResult::error("its McpAdapter has been shut down");
        };
        // Each call is like a kickoff of its own, so that a server which was down is tried again.
        let report = self.report();
        let person = self.audience.person.clone();
        let context = match host_of(&context) {
            Some(_) => context,
            None => CallHost {
                report: report.clone(),
                person,
                model: None,
                budget: None,
                context,
                path: name.as_str().into(),
            }
            .into_context(),
        };
        let mut result =
            Adapter::new(self.hub.clone(), report).toolset(server.clone()).call(&name, arguments, &context).await;
        scrub_result(&mut result, &self.secrets);
        result
    }
}

impl fmt::Debug for McpAdapter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("McpAdapter").field("tools", &self.tools.names()).finish_non_exhaustive()
    }
}

impl fmt::Debug for McpAdapterBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("McpAdapterBuilder").field("servers", &self.sources).finish_non_exhaustive()
    }
}
