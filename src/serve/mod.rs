//! Tools and crews as an MCP server.

pub(crate) mod crew;
mod unattended;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;

use async_trait::async_trait;
use crewcore::BoxError;
use crewcore::base::problem::{Located, Place, Problem, fail_on_errors};
use crewcore::plan::{Source, check_server};
use crewcore::spec::{Code, Secret, ServerSpec, ToolCode, ToolSpec};
use crewcore::values::context::{RunContext, States};
use crewcore::values::reading::Reading;
use crewcore::values::scope::Scope;
use crewcore::values::tools::{ToolDefinition, ToolResult};
use crewcore::values::toolset::Toolset;
use serde_json::Value;
use tokio::net::TcpListener;

use self::crew::{CrewTool, Slots};
use self::unattended::Unattended;
use crate::define::{DEFAULT_READING, Faults, Registry};
use crate::folder::Folder;
use crate::live::missing_state;
use crate::{Crew, Error, McpAdapterBuilder, Result, ToolRef};

pub(crate) const DEFAULT_CONCURRENT_RUNS: usize = 4;
const MIN_TOKEN_CHARS: usize = 16;

/// Serves your own tools and crews to any MCP client.
///
/// ```no_run
/// use crewkit::prelude::*;
///
/// /// Counts the words in a text.
/// #[tool]
/// fn word_count(text: &str) -> usize {
///     text.split_whitespace().count()
/// }
///
/// # async fn serve() -> crewkit::Result<()> {
/// crewkit::ToolServer::new("words").tool(word_count).stdio().await
/// # }
/// ```
#[derive(Debug)]
#[must_use]
pub struct ToolServer {
    name: String,
    tools: Vec<Located<ToolSpec>>,
    /// The commands, Python files and OpenAPI documents.
    pub(crate) wrapped: McpAdapterBuilder,
    faults: Faults,
    crews: Vec<Located<Crew>>,
    concurrency: Located<usize>,
    token: Option<Located<Secret>>,
    states: States,
}

/// A [`ToolServer`] that has its port, and has yet to [`run`](Self::run).
#[must_use]
pub struct HttpServer {
    server: crewmcp::ToolServer,
    listener: TcpListener,
    address: SocketAddr,
    token: Option<String>,
    has_crews: bool,
}

impl ToolServer {
    /// A server with no tools yet. `name` is what it tells clients.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            tools: Vec::new(),
            wrapped: McpAdapterBuilder::default(),
            faults: Faults::default(),
            crews: Vec::new(),
            concurrency: Located::here(DEFAULT_CONCURRENT_RUNS),
            token: None,
            states: States::default(),
        }
    }

    /// Serves a `#[tool]` function, or any other tool. A call to a command, a Python function or an API that needs
    /// approval is refused, since nobody is there to give it.
    #[track_caller]
    pub fn tool(mut self, tool: impl Into<ToolRef>) -> Self {
        let tool = tool.into().declare(&mut self.faults);
        match tool.value.wrapped {
            Some(server) => {
                self.faults.0.extend(check_server(&server, &server.place));
                let named = ServerSpec { name: Some(tool.value.code.name), ..server.value };
                self.wrapped.sources.push(Source::new(named, &server.place));
            }
            None => self.tools.push(tool),
        }
        self
    }

    /// Serves every tool of a toolset, as it lists them when the server starts.
    #[track_caller]
    pub fn toolset(self, name: impl Into<String>, toolset: impl Toolset + 'static) -> Self {
        self.tool(ToolRef::of_toolset(name, toolset))
    }

    /// Serves a crew as one tool, which has the crew's name and takes its inputs. Each call is a kickoff.
    ///
    /// ```no_run
    /// # async fn serve() -> crewkit::Result<()> {
    /// let crew = crewkit::Crew::from_dir("my-crew").build()?;
    /// crewkit::ToolServer::new("mine").crew(&crew).http(([127, 0, 0, 1], 8000)).await?.run().await
    /// # }
    /// ```
    #[track_caller]
    pub fn crew(mut self, crew: &Crew) -> Self {
        self.crews.push(Located::here(crew.clone()));
        self
    }

    /// How many kickoffs of its crews may run at once. A call past that is refused. Default: 4.
    #[track_caller]
    pub fn concurrency(self, runs: usize) -> Self {
        Self { concurrency: Located::here(runs), ..self }
    }

    /// What every HTTP request must bring as `Authorization: Bearer …`. It must have at least 16 characters.
    #[track_caller]
    pub fn bearer(self, token: impl Into<String>) -> Self {
        Self { token: Some(Located::here(token.into().trim().into())), ..self }
    }

    /// A value for tools that take a [`State<T>`](crate::State).
    pub fn state<T: Send + Sync + 'static>(mut self, value: T) -> Self {
        self.states.insert(value);
        self
    }

    /// Serves one client on standard input and output, until the input ends. Nothing else may print to the output.
    pub async fn stdio(self) -> Result<()> {
        self.assemble().await?.serve_on(tokio::io::stdin(), tokio::io::stdout()).await.map_err(serving)
    }

    /// Listens for Streamable HTTP. Port 0 picks a free one.
    ///
    /// Any address but a loopback one needs a [`bearer`](Self::bearer). A request from a web page of
    /// another origin is refused, and so, on loopback, is one whose `Host` is not this machine.
    pub async fn http(self, address: impl Into<SocketAddr>) -> Result<HttpServer> {
        let address = address.into();
        check_token(self.token.as_ref(), Some(address))?;
        let token = self.token.as_ref().map(|token| token.expose().to_owned());
        let has_crews = !self.crews.is_empty();
        let server = self.assemble().await?;
        let unbound = |error| serving(format!("cannot listen on {address}: {error}; choose another port"));
        let listener = TcpListener::bind(address).await.map_err(unbound)?;
        Ok(HttpServer { server, address: listener.local_addr().map_err(unbound)?, listener, token, has_crews })
    }

    async fn assemble(mut self) -> Result<crewmcp::ToolServer> {
        crate::blocking::needs_tokio()?;
        let mut problems = fail_on_errors(self.faults.0)?;
        if !self.wrapped.sources.is_empty() {
            self.wrapped.keeps_prefixes = true;
            let tools = self.wrapped.connect().await?.tools().clone();
            self.tools
                .push(Located::here(Code::new("tools", Arc::new(ToolCode::new(Arc::new(Unattended(tools))))).into()));
        }
        let mut union = Union::default();
        let Located { value: runs, place } = self.concurrency;
        problems.extend((runs == 0).then(|| place.error("`concurrency` cannot be 0", "raise it, or leave it unset")));
        let slots = Arc::new(Slots::new(runs));
        let mut output_schemas = BTreeMap::new();
        for Located { value: crew, place } in self.crews {
            let tool = CrewTool::new(crew, slots.clone());
            output_schemas.insert(tool.name().to_owned(), crew::output_schema());
            let code = Code::new(tool.name().to_owned(), Arc::new(ToolCode::new(Arc::new(tool))));
            self.tools.push(Located { value: code.into(), place });
        }
        let mut registry = Registry::default();
        registry.knows_crewai_tools = DEFAULT_READING != Reading::Yaml;
        registry.bind_tools(&mut self.tools, &Folder::open(None, &mut problems), &mut problems);
        for (tool, code) in self.tools.iter().filter_map(|tool| Some((tool, tool.code.value.as_ref()?))) {
            problems.extend(missing_state(&tool.code.name, code, &tool.place, &self.states));
            for definition in code.toolset.list().await.map_err(|error| serving(error.to_string()))? {
                if union.owners.insert(definition.name().to_owned(), code.toolset.clone()).is_some() {
                    problems.push(
                        tool.place.error(format!("two tools are named `{}`", definition.name()), "serve one of them"),
                    );
                }
                union.definitions.push(definition);
            }
        }
        fail_on_errors(problems)?;
        Ok(crewmcp::ToolServer {
            name: self.name,
            tools: Arc::new(union),
            context: self.states.context("", Scope::default()),
            output_schemas: Arc::new(output_schemas),
        })
    }
}

impl HttpServer {
    /// The URL to give clients.
    pub fn url(&self) -> String {
        format!("http://{}/mcp", self.address)
    }

    /// Serves until it is dropped.
    pub async fn run(self) -> Result<()> {
        self.server
            .serve_http(self.listener, self.token, self.has_crews)
            .await
            .map_err(|error| serving(error.to_string()))
    }
}

impl std::fmt::Debug for HttpServer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("HttpServer").field(&self.address).finish()
    }
}

/// `address` is where the server is to listen, if that is known.
pub(crate) fn check_token(token: Option<&Located<Secret>>, address: Option<SocketAddr>) -> Result<(), Problem> {
    let is_weak = |token: &str| token.len() < MIN_TOKEN_CHARS || !token.bytes().all(|byte| byte.is_ascii_graphic());
    match (token, address) {
        (None, Some(address)) if !address.ip().is_loopback() => {
            let fix = "use 127.0.0.1, or set a bearer token (for the `crew` command, in CREW_SERVE_TOKEN)";
            Err(Place::default().error(format!("anyone who can reach {address} could call these tools"), fix))
        }
        (Some(token), _) if is_weak(token.expose()) => {
            let fault = format!("the bearer token must be {MIN_TOKEN_CHARS} or more visible ASCII characters");
            Err(token.place.error(fault, "make one with `openssl rand -hex 32`"))
        }
        _ => Ok(()),
    }
}

pub(crate) fn serving(reason: String) -> Error {
    Error::Serving { reason }
}

#[derive(Default)]
struct Union {
    definitions: Vec<ToolDefinition>,
    owners: BTreeMap<String, Arc<dyn Toolset>>,
}

#[async_trait]
impl Toolset for Union {
    async fn list(&self) -> Result<Vec<ToolDefinition>, BoxError> {
        Ok(self.definitions.clone())
    }

    async fn call(&self, name: &str, arguments: Value, context: &RunContext) -> ToolResult {
        match self.owners.get(name) {
            Some(toolset) => toolset.call(name, arguments, context).await,
            None => ToolResult::error(format!("there is no tool named `{name}`")),
        }
    }
}
