//! A project, as the command line looks at it.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use crewcore::base::problem::{Located, Place, Problem, all_for_command_line, as_warning, fail_on_errors};
use crewcore::base::text::{likely, suggest};
use crewcore::plan::server::Server;
use crewcore::plan::{Source, Wiring, input_names};
use crewcore::spec::{AgentSpec, CrewSpec, LlmSpec, ServerSpec};
use crewcore::values::output::CrewOutput;
use futures::StreamExt;

use crate::live::{expand_all, llm_of};
use crate::{Batch, Crew, CrewBuilder, Error, Inputs, Kickoff, McpAdapterBuilder, Result};

const LINES_AHEAD: usize = 16;

/// As [`Crew::from_dir`], with `command: crew` meaning the program that is running.
pub fn open(path: &Path) -> CrewBuilder {
    let mut builder = Crew::from_dir(path);
    builder.own_program = std::env::current_exe().ok();
    builder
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

pub fn model_of(crew: &Crew, agent: &AgentSpec) -> Option<LlmSpec> {
    llm_of(&crew.0, agent).map(|llm| llm.value)
}

/// A warning for each input that is spelt almost like one that the crew uses and that is not given.
pub fn misspelt_inputs(crew: &Crew, inputs: &Inputs) -> Vec<String> {
    // Finding the names fills in the whole crew, which most starts can do without.
    let used = LazyCell::new(|| input_names(&crew.0.spec));
    let not_given = || used.iter().filter(|name| !inputs.contains_key(*name)).map(String::as_str);
    let unused = inputs.keys().filter(|name| !crew.0.spec.inputs.contains_key(*name) && !used.contains(name));
    let warning = |name: &String| {
        Some(format!("the input `{name}` fills nothing; did you mean `{}`?", likely(name, not_given())?))
    };
    unused.filter_map(warning).collect()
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
pub fn with_model_flag(mut builder: CrewBuilder, model: &str) -> CrewBuilder {
    let spec = &mut builder.spec;
    spec.agents.values_mut().for_each(|agent| agent.value.llm = None);
    spec.manager_llm = None;
    spec.planning_llm = None;
    spec.llm = Some(Located { value: LlmSpec::named(model), place: Place::file("--model") });
    builder
}

/// What a run would miss in this environment, as warnings. Nothing is contacted.
pub fn unmet_needs(crew: &Crew) -> Vec<Problem> {
    fail_on_errors(expand_all(&crew.0).problems.into_iter().map(as_warning).collect()).unwrap_or_default()
}

/// What is wrong with the agents' filters and guards, as far as their tools are known. Nothing is contacted.
pub fn offer_warnings(crew: &Crew) -> BTreeSet<String> {
    crew.0.offline_warnings(&expand_all(&crew.0).secrets)
}

/// The project at `path`, whose lockfile is about to be written.
pub fn for_pinning(path: &Path) -> Result<Crew> {
    let mut builder = open(path).servers_only(false);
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
    open(path).servers_only(true).build()
}

/// An adapter for the server at a URL, or for the one of the project's with that name.
pub fn adapter_for(server: &str, path: &Path) -> Result<McpAdapterBuilder> {
    let mut adapter = McpAdapterBuilder::default();
    if server.contains("://") {
        adapter.sources.push(Source::new(ServerSpec::at_url(server), &Place::default()));
        return Ok(adapter.dir(path));
    }
    let crew = open(path).servers_only(false).build()?;
    adapter.own_program = crew.0.folder.own_program.clone();
    adapter.pins = crew.0.folder.pins.clone();
    let servers = || crew.0.wiring.sources.iter().filter(|source| source.server().is_some());
    let Some(declared) = servers().find(|source| source.name == server).and_then(Source::server) else {
        let names: BTreeSet<_> = servers().map(|source| source.name.as_str()).collect();
        let fix = suggest(server, names, "give a URL");
        return Err(Place::default().error(format!("the project has no MCP server named `{server}`"), fix).into());
    };
    let mut spec = ServerSpec { name: Some(server.to_owned()), ..declared.value.clone() };
    spec.secrets.extend_from_slice(&crew.0.spec.secrets);
    spec.not_secret.extend_from_slice(&crew.0.spec.not_secret);
    adapter.sources.push(Source::new(spec, &declared.place));
    Ok(adapter.dir(&crew.0.folder.path))
}
