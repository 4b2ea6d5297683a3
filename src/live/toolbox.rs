//! The toolsets of one kickoff, wherever they come from.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crewcore::base::json::is_too_deep;
use crewcore::base::panics::catch_panic;
use crewcore::base::problem::{Place, Problem};
use crewcore::base::secrets::stand_in_within;
use crewcore::plan::expand::Expander;
use crewcore::plan::server::{Command, Server, Target};
use crewcore::plan::{Connector, Listing, Offer, Source};
use crewcore::run::join_in_order;
use crewcore::spec::{Material, ToolCode};
use crewcore::step::requests::{CallTool, ToolOutcome};
use crewcore::values::context::{RunContext, States};
use crewcore::values::failure::Failure;
use crewcore::values::report::Report;
use crewcore::values::spans;
use crewcore::values::tools::{ToolDefinition, ToolResult, scrub_result};
use crewcore::values::toolset::Toolset;
use crewcore::{lock, prompts};
use crewmcp::{Adapter, Hub};

use crate::folder::Folder;

pub(crate) struct Toolbox<'a> {
    sources: &'a [Source],
    /// By index into `sources`.
    toolsets: BTreeMap<usize, Arc<dyn Toolset>>,
    servers: BTreeMap<usize, Server>,
    adapter: Arc<Adapter>,
    report: Arc<Report>,
    /// Successes, by source, tool and arguments.
    cache: Mutex<BTreeMap<[String; 3], ToolResult>>,
}

/// The servers among the `used` sources, ready to connect to. What is missing goes to the expander's problems.
pub(crate) fn expand_servers(
    sources: &[Source],
    used: &BTreeSet<usize>,
    expander: &mut Expander<'_>,
    folder: &Folder,
) -> Vec<(usize, Server)> {
    let expand = |index: &usize| {
        let mut server = expander.server(&sources[*index].name, sources[*index].server()?, &folder.path)?;
        if let Target::Process(process) | Target::Command(Command { process, .. }) = &mut server.target {
            folder.find_own_program(process);
        }
        if sources[*index].server()?.endpoint.can_be_pinned() {
            server.pins = folder.pins.of(&server.name).cloned();
            server.locked = folder.pins.is_locked;
        }
        Some((*index, server))
    };
    used.iter().filter_map(expand).collect()
}

pub(crate) fn missing_state(tool: &str, code: &ToolCode, place: &Place, states: &States) -> Vec<Problem> {
    let fault = |type_name| format!("the tool `{tool}` takes a `State<{type_name}>`, and there is none");
    code.needs
        .iter()
        .filter(|key| !states.contains(key))
        .map(|key| place.error(fault(key.type_name), "pass one to `.state(…)`"))
        .collect()
}

impl<'a> Toolbox<'a> {
    pub fn new(sources: &'a [Source], servers: Vec<(usize, Server)>, hub: Arc<Hub>, report: Arc<Report>) -> Self {
        Self::of(sources, servers, Arc::new(Adapter::new(hub, report.clone())), report)
    }

    /// The toolbox of another crew in the same run, which shares its connections.
    pub fn beside<'b>(&self, sources: &'b [Source], servers: Vec<(usize, Server)>) -> Toolbox<'b> {
        Toolbox::of(sources, servers, self.adapter.clone(), self.report.clone())
    }

    fn of(
        sources: &'a [Source],
        mut servers: Vec<(usize, Server)>,
        adapter: Arc<Adapter>,
        report: Arc<Report>,
    ) -> Self {
        for (_, server) in &mut servers {
            server.pins = server.pins.as_ref().map(|pins| pins.restored(&report.secrets));
        }
        let in_code =
            sources.iter().enumerate().filter_map(|(index, source)| Some((index, source.code()?.toolset.clone())));
        let toolsets =
            servers.iter().map(|(index, server)| (*index, adapter.toolset(server.clone()))).chain(in_code).collect();
        Self { sources, toolsets, servers: servers.into_iter().collect(), adapter, report, cache: Mutex::default() }
    }

    /// A number that changes whenever any of the sources' lists does.
    pub fn revision(&self, indexes: &[usize]) -> u64 {
        indexes
            .iter()
            .filter_map(|index| self.toolsets.get(index))
            .fold(0, |sum, toolset| sum.wrapping_add(toolset.revision()))
    }

    pub async fn list(&self, index: usize) -> Listing<'a> {
        let tools = match self.toolsets.get(&index) {
            None if let Some(tools) = self.sources[index].knowledge_tools() => Ok(tools.definitions()),
            Some(toolset) => {
                catch_panic(toolset.list()).await.and_then(|listed| listed.map_err(|error| error.to_string()))
            }
            None => Err("its settings are incomplete".to_owned()),
        };
        let source = &self.sources[index];
        let instructions = self.servers.get(&index).and_then(|server| self.adapter.instructions(server));
        Listing { index, source, instructions, tools: tools.and_then(|tools| self.as_expected(source, tools)) }
    }

    fn as_expected(&self, source: &Source, tools: Vec<ToolDefinition>) -> Result<Vec<ToolDefinition>, String> {
        let Some((server, expected)) = source.server().and_then(|server| Some((server, server.expect_tools.as_ref()?)))
        else {
            return Ok(tools);
        };
        let ours = prompts::resource_tools();
        let names: Vec<_> = tools.iter().filter(|tool| !ours.contains(tool)).map(ToolDefinition::name).collect();
        match expected.fault(&names) {
            Some(fault) if server.required => return Err(fault),
            Some(fault) => self.report.warn(format!("{} is not as expected: {fault}", source.label())),
            None => {}
        }
        Ok(tools)
    }

    /// Lists the sources, all at once.
    pub async fn offer(&self, indexes: &[usize]) -> Offer {
        let revision = self.revision(indexes);
        Offer::new(join_in_order(indexes.iter().map(|index| self.list(*index))).await, revision, &self.report.secrets)
    }

    pub async fn call(&self, request: &CallTool<'_>, context: &RunContext) -> ToolOutcome {
        let source = &self.sources[request.source];
        let key = self.cache_key(request);
        if let Some(result) = key.as_ref().and_then(|key| lock(&self.cache).get(key).cloned()) {
            return ToolOutcome { result, elapsed: Duration::ZERO };
        }
        let Some(toolset) = self.toolsets.get(&request.source) else {
            return ToolResult::error(format!("{} is not connected", source.label())).into();
        };
        self.run(request, async { toolset.call(&request.tool, request.arguments.clone().into_owned(), context).await })
            .await
    }

    /// Carries out `work`, which is the call itself, and makes its result safe to keep.
    pub async fn run(&self, request: &CallTool<'_>, work: impl Future<Output = ToolResult>) -> ToolOutcome {
        let tool = &*request.tool;
        if let Some(stand_in) = stand_in_within(&request.arguments.to_string()) {
            self.report.warn(format!(
                "the call to `{}` carries {stand_in} where a secret stood, and may write that into your data; if the value is no secret, name it under `not_secret`",
                request.name
            ));
        }
        let started = Instant::now();
        let mut result = catch_panic(work).await.unwrap_or_else(|panic| {
            let fault = format!("the tool `{tool}` failed, because {panic}");
            self.report.warn(&fault);
            ToolResult::error(fault)
        });
        if result.json().is_some_and(is_too_deep) {
            let text = result.text().to_owned();
            result = result.with_text(text);
        }
        scrub_result(&mut result, &self.report.secrets);
        spans::tool_returned(&request.arguments, &result, &self.report.secrets);
        self.remember(request, &result);
        ToolOutcome { result, elapsed: started.elapsed() }
    }

    /// Lets `result` stand in for later calls like this one, if its agent has a `cache`.
    pub fn remember(&self, request: &CallTool<'_>, result: &ToolResult) {
        lock(&self.cache)
            .extend(self.cache_key(request).filter(|_| !result.is_error()).map(|key| (key, result.clone())));
    }

    fn cache_key(&self, request: &CallTool<'_>) -> Option<[String; 3]> {
        let mut arguments = request.cacheable.then(|| request.arguments.clone().into_owned())?;
        arguments.sort_all_objects();
        Some([self.sources[request.source].label(), request.tool.to_string(), arguments.to_string()])
    }

    pub async fn read(
        &self,
        source: usize,
        material: Material<'_>,
        context: &RunContext,
    ) -> Result<ToolResult, Failure> {
        let Some(server) = self.servers.get(&source) else {
            return Ok(ToolResult::error("its server's settings are incomplete"));
        };
        let mut text = self.adapter.read(server.clone(), material, context).await?;
        scrub_result(&mut text, &self.report.secrets);
        Ok(text)
    }

    /// Fails once a locked server has been found to differ from its pins.
    pub fn check_pins(&self) -> Result<(), Failure> {
        self.adapter.check_pins()
    }

    pub async fn shutdown(&self) {
        self.adapter.shutdown().await;
    }
}
