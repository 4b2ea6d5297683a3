//! A project, as the command line looks at it.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crewcore::base::problem::{Located, Place, Problem, all_for_command_line, as_warning, fail_on_errors};
use crewcore::base::text::{likely, suggest};
use crewcore::load::find_project;
use crewcore::plan::server::Server;
use crewcore::plan::{Source, Wiring, input_names, optional_input_names, script_of};
use crewcore::spec::{AgentSpec, CrewSpec, Endpoint, LlmSpec, ServerSpec, Wrapped};
use crewcore::values::output::CrewOutput;
use crewcore::values::reading::Reading;
use futures::StreamExt;

#[cfg(feature = "eval")]
pub use crate::columns::{Columns, wanted};
use crate::crew::{Definition, FLOW_FILE};
#[cfg(feature = "flow")]
use crate::flow::read_crew_or_flow as read;
use crate::live::{expand_all, llm_of, needs_of_every_run};
pub use crate::output_file::{check_writable, replace_with};
use crate::{Batch, Crew, CrewBuilder, Error, Inputs, Kickoff, McpAdapterBuilder, Process, Result, ToolServer};

const LINES_AHEAD: usize = 16;

/// The crew or the flow at `path`, with `command: crew` meaning the program that is running. It is read no further than
/// `furthest`. `options` are those of any run that it is to go on with.
pub fn open(path: &Path, options: &Inputs, furthest: Reading) -> CrewBuilder {
    let mut builder = read(path, options.get(FLOW_FILE).and_then(|file| file.as_str()), furthest);
    builder.own_program = std::env::current_exe().ok();
    builder
}

#[cfg(not(feature = "flow"))]
fn read(path: &Path, _: Option<&str>, furthest: Reading) -> CrewBuilder {
    crate::project::read(path, furthest)
}

/// The folder of the project at `path`.
pub fn folder_of(path: &Path) -> PathBuf {
    #[cfg(feature = "flow")]
    if let Some(project) = crate::flow::project_of(path) {
        return project;
    }
    find_project(path).map_or_else(|_| path.to_owned(), |(folder, _)| folder)
}

fn for_servers(path: &Path, furthest: Reading, keeps_tools: bool) -> CrewBuilder {
    open(path, &Inputs::new(), furthest).with_every_crew(move |builder| builder.servers_only(keeps_tools))
}

#[cfg(feature = "flow")]
pub fn flow(crew: &Crew) -> Option<&crewflow::spec::FlowSpec> {
    Some(&crew.0.flow.as_ref()?.spec)
}

/// A flow's crews, each under the name of its method or step.
pub fn inner_crews(crew: &Crew) -> &BTreeMap<String, Crew> {
    &crew.0.inner
}

/// What a flow takes as inputs, as a JSON Schema.
pub fn input_schema(crew: &Crew) -> Option<serde_json::Value> {
    Some(crew.0.flow.as_ref()?.input_schema())
}

pub fn spec(crew: &Crew) -> &CrewSpec {
    &crew.0.spec
}

pub fn wiring(crew: &Crew) -> &Wiring {
    &crew.0.wiring
}

/// A variable of the environment or of the project's `.env`.
pub fn variable(crew: &Crew, name: &str) -> Option<String> {
    crew.0.folder.environment.get(name).map(|value| value.to_owned())
}

/// What must be hidden in anything that is printed of the crew's runs.
pub fn secrets(crew: &Crew) -> crewcore::base::secrets::Secrets {
    expand_all(&crew.0).secrets
}

pub fn model_of(crew: &Crew, agent: &AgentSpec) -> Option<LlmSpec> {
    llm_of(&crew.0, agent).map(|llm| llm.value)
}

/// A warning for each input that is spelt almost like one that the crew uses and that is not given.
pub fn misspelt_inputs(crew: &Crew, inputs: &Inputs) -> Vec<String> {
    // Finding the names fills in the whole crew, which most starts can do without.
    let used = LazyCell::new(|| match input_schema(crew) {
        Some(schema) => {
            schema["properties"].as_object().into_iter().flat_map(|fields| fields.keys().cloned()).collect()
        }
        None => {
            let optional = optional_input_names(&crew.0.spec).into_iter().map(str::to_owned);
            Vec::from_iter(input_names(&crew.0.spec).into_iter().chain(optional))
        }
    });
    let not_given = || used.iter().filter(|name| !inputs.contains_key(*name)).map(String::as_str);
    let unused = inputs.keys().filter(|name| !crew.0.spec.inputs.contains_key(*name) && !used.contains(name));
    let warning = |name: &String| {
        Some(format!("the input `{name}` fills nothing; did you mean `{}`?", likely(name, not_given())?))
    };
    unused.filter_map(warning).collect()
}

/// Fails unless each is the name of one of its tasks or methods.
pub fn check_parts<'a>(crew: &Crew, mut names: impl Iterator<Item = &'a String>) -> Result<()> {
    names.find_map(|name| crew.0.check_part(name)).map_or(Ok(()), |problem| Err(problem.into()))
}

/// Fails if no run could begin, as for want of a model or a key.
pub fn check_needs(crew: &Crew) -> Result<()> {
    Ok(fail_on_errors(needs_of_every_run(&crew.0, None)).map(drop)?)
}

pub fn as_output(error: &Error) -> CrewOutput {
    match error {
        Error::Config(error) => Error::Config(all_for_command_line(error)).to_output(),
        other => other.to_output(),
    }
}

/// One kickoff for each of `lines`, laid over `common`, until `stop` completes. An error is a run that fails at once.
pub fn batch(
    crew: &Crew,
    common: Inputs,
    mut lines: impl Iterator<Item = Result<Inputs, Problem>> + Send + 'static,
    stop: impl Future<Output = ()> + Send + 'static,
) -> Batch {
    let crew = crew.clone();
    let (sender, mut receiver) = tokio::sync::mpsc::channel(LINES_AHEAD);
    // A pipe may keep its reader waiting, and the runs in flight must not wait with it.
    tokio::task::spawn_blocking(move || lines.all(|line| sender.blocking_send(line).is_ok()));
    let lines = futures::stream::poll_fn(move |context| receiver.poll_recv(context)).take_until(stop);
    Batch::new(lines.map(move |line| Kickoff::new(crew.clone(), line.map(|line| laid_over(&common, line)))))
}

pub fn laid_over(common: &Inputs, line: Inputs) -> Inputs {
    common.clone().into_iter().chain(line).collect()
}

/// Gives every agent one model, with faults laid at the flag's door.
pub fn with_model_flag(builder: CrewBuilder, model: &str) -> CrewBuilder {
    let llm = Located { value: LlmSpec::named(model), place: Place::file("--model") };
    builder.with_every_crew(move |mut builder| {
        let spec = &mut builder.spec;
        spec.agents.values_mut().for_each(|agent| agent.value.llm = None);
        spec.manager_llm = None;
        spec.planning_llm = None;
        spec.llm = Some(llm.clone());
        builder
    })
}

pub fn with_process_flag(mut builder: CrewBuilder, process: Process) -> CrewBuilder {
    if builder.flow.is_none() {
        return builder.process(process);
    }
    builder
        .faults
        .0
        .push(Place::file("--process").error("a flow has no process", "set `process` in each of its crews"));
    builder
}

/// What a run would miss in this environment, as warnings. Nothing is contacted.
pub fn unmet_needs(crew: &Crew) -> Vec<Problem> {
    let problems =
        expand_all(&crew.0).problems.into_iter().map(as_warning).chain(crew.0.crews().flat_map(missing_files));
    fail_on_errors(problems.collect()).unwrap_or_default()
}

fn missing_files(crew: &Definition) -> impl Iterator<Item = Problem> {
    let servers = crew.wiring.sources.iter().filter_map(Source::server);
    let tools = servers.filter(|server| server.endpoint.wraps.is_some()).map(|tool| (&tool.endpoint, &tool.place));
    let guardrails = crew.spec.tasks.values().flat_map(|task| &task.guardrails);
    let guardrails = guardrails.filter_map(|guardrail| Some((&guardrail.command()?.endpoint, &guardrail.place)));
    tools.chain(guardrails).filter_map(|(endpoint, place)| {
        let file = file_of(endpoint).filter(|file| !file.contains('{') && !file.starts_with('~'))?;
        let fix = "write its path from the project's folder";
        (!crew.folder.path.join(file).exists()).then(|| place.warning(format!("there is no file {file}"), fix))
    })
}

/// The file that it needs, where that is relative to the project's folder.
fn file_of(endpoint: &Endpoint) -> Option<&str> {
    let script = || script_of(endpoint.command.as_deref()?, endpoint.args.first().map(|word| word.expose()));
    endpoint.wraps.as_ref().and_then(Wrapped::file).or_else(|| script().filter(|_| endpoint.cwd.is_none()))
}

/// What is wrong with the agents' filters and guards, as far as their tools are known. Nothing is contacted.
pub fn offer_warnings(crew: &Crew) -> BTreeSet<String> {
    let secrets = expand_all(&crew.0).secrets;
    crew.0.crews().flat_map(|crew| crew.offline_warnings(&secrets)).collect()
}

/// The project at `path`, whose lockfile is about to be written.
pub fn for_pinning(path: &Path) -> Result<Crew> {
    let mut builder = for_servers(path, Reading::Parsed, false);
    builder.will_pin = true;
    builder.build()
}

/// Signs in to the one server of `adapter`.
pub async fn sign_in(
    mut adapter: McpAdapterBuilder,
    show: impl Fn(&crate::SignIn) + Send + Sync + 'static,
) -> Result<()> {
    let connections = adapter.prepare()?.0;
    let browser = Arc::new(show) as crewmcp::Browser;
    let report = connections.report();
    for server in connections.servers.values() {
        let outcome = crewmcp::sign_in(server, &report, &browser).await;
        outcome.map_err(|reason| unavailable(server, &report.secrets.scrub(&reason)))?;
    }
    Ok(())
}

/// Signs out of the one server of `adapter`. False if nobody was signed in.
pub async fn sign_out(mut adapter: McpAdapterBuilder) -> Result<bool> {
    let connections = adapter.prepare()?.0;
    let Some(server) = connections.servers.values().next() else { return Ok(false) };
    crewmcp::sign_out(server).await.map_err(|reason| unavailable(server, &reason))
}

fn unavailable(server: &Server, reason: &str) -> Error {
    Error::ServerUnavailable { server: server.name.clone(), reason: reason.to_owned() }
}

/// The project at `path` for the sake of its servers and built-in tools, whatever its models and tasks are like.
pub fn for_listing(path: &Path) -> Result<Crew> {
    for_servers(path, Reading::Bridged, true).build()
}

/// An adapter for the server at a URL, or for the one of the project's with that name.
pub fn adapter_for(server: &str, path: &Path) -> Result<McpAdapterBuilder> {
    if server.contains("://") {
        let mut adapter = McpAdapterBuilder::default();
        adapter.sources.push(Source::new(ServerSpec::at_url(server), &Place::default()));
        return Ok(adapter.dir(path));
    }
    let whole = for_servers(path, Reading::Parsed, false).build()?;
    let has_it = |crew: &&Crew| crew.0.wiring.sources.iter().any(|source| source.name == server);
    let crew = [&whole].into_iter().chain(whole.0.inner.values()).find(has_it).unwrap_or(&whole);
    adapter_of(crew, &[server.to_owned()])
}

/// A server for the project's `tools` with these names, or for all of them.
pub fn tool_server(path: &Path, names: &[String]) -> Result<ToolServer> {
    let crew = for_servers(path, Reading::Parsed, false).build()?;
    let declared = &crew.0.spec.tools;
    let otherwise = "declare it under `tools` in crew.yaml";
    if let Some(name) = names.iter().find(|name| !declared.contains_key(*name)) {
        let fix = suggest(name, declared.keys().map(String::as_str).chain(["fetch", "files"]), otherwise);
        return Err(Place::default().error(format!("the project has no toolset named `{name}`"), fix).into());
    }
    if declared.is_empty() {
        return Err(Place::default()
            .error("the project has no tools to serve", "declare one under `tools` in crew.yaml")
            .into());
    }
    let all: Vec<_> = declared.keys().cloned().collect();
    let mut server = ToolServer::new(crew.name());
    server.wrapped = adapter_of(&crew, if names.is_empty() { &all } else { names })?;
    Ok(server)
}

fn adapter_of(crew: &Crew, names: &[String]) -> Result<McpAdapterBuilder> {
    let mut adapter = McpAdapterBuilder::default().dir(&crew.0.folder.path);
    adapter.own_program = crew.0.folder.own_program.clone();
    adapter.pins = crew.0.folder.pins.clone();
    let servers = || crew.0.wiring.sources.iter().filter(|source| source.server().is_some());
    for name in names {
        let Some(declared) = servers().find(|source| source.name == *name).and_then(Source::server) else {
            let known: BTreeSet<_> = servers().map(|source| source.name.as_str()).collect();
            let fault = format!("the project has no MCP server named `{name}`");
            return Err(Place::default().error(fault, suggest(name, known, "give a URL")).into());
        };
        let mut spec = ServerSpec { name: Some(name.clone()), ..declared.value.clone() };
        spec.secrets.extend_from_slice(&crew.0.spec.secrets);
        spec.not_secret.extend_from_slice(&crew.0.spec.not_secret);
        adapter.sources.push(Source::new(spec, &declared.place));
    }
    Ok(adapter)
}
