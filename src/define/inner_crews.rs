//! Building the crews within a flow, each with what it inherits from the flow's own settings.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use crewcore::base::problem::{ConfigError, Located, Place, Problem};
use crewcore::base::text::{quoted, suggest};
use crewcore::plan::input_names;
use crewcore::plan::knowledge::scope_inputs;
use crewcore::spec::{CrewSpec, Limits, ServerSpec};
use crewcore::values::reading::Reading;
use crewflow::crews::{self, path_within};
use crewflow::spec::{Action, CrewAction, CrewSource, FlowSpec};
use serde_json::json;

use super::FlowDraft;
use crate::crew::Definition;
use crate::folder::Folder;
use crate::{Crew, CrewBuilder, Runtime};

pub(super) struct InnerCrews<'a> {
    draft: &'a FlowDraft,
    settings: &'a CrewBuilder,
    folder: &'a Folder,
    runtime: Runtime,
    /// The names and the roles of all their agents.
    agents: BTreeSet<String>,
    built: BTreeMap<String, Crew>,
    problems: Vec<Problem>,
}

impl<'a> InnerCrews<'a> {
    /// By the names that the paths of their steps give. A crew that is at fault is left out.
    pub fn build(draft: &FlowDraft, settings: &mut CrewBuilder, folder: &Folder) -> BTreeMap<String, Crew> {
        let runtime = settings.runtime.get_or_insert_default().clone();
        let mut crews = InnerCrews {
            draft,
            settings,
            folder,
            runtime,
            agents: BTreeSet::new(),
            built: BTreeMap::new(),
            problems: Vec::new(),
        };
        crews.add_all();
        let InnerCrews { agents, built, problems, .. } = crews;
        settings.faults.0.extend(problems);
        // The flow has no agents of its own, so each role is held to those of all its crews.
        for server in settings.spec.mcp_servers.values_mut() {
            let roles = std::mem::take(&mut server.value.tool_filter.roles);
            for (role, lists) in roles.iter().filter(|(role, _)| !agents.contains(role.trim())) {
                let fault = format!("`{role}` under `roles` is neither the name nor the role of an agent");
                settings
                    .faults
                    .0
                    .push(lists.place.error(fault, suggest(role, agents.iter().map(String::as_str), "remove it")));
            }
        }
        if built.values().any(|crew| crew.0.spec.reading == Reading::Bridged) {
            settings.spec.reading = Reading::Bridged;
        }
        built
    }

    fn add_all(&mut self) {
        let FlowDraft { spec: flow, crews: given, .. } = self.draft;
        for (name, Located { value: action, place }) in flow.actions() {
            let crew = match action {
                // A chat's router has nothing to look up, and its labels are not worth remembering.
                Action::Agent(agent) if agent.fallback_label.is_some() => {
                    self.written_in_the_flow(crews::of_agent(&name, agent))
                }
                Action::Agent(agent) => self.written_in_the_flow(self.with_knowledge(crews::of_agent(&name, agent))),
                Action::Tool(tool) => self.written_in_the_flow(crews::of_tool(&name, tool, place, &self.settings.spec)),
                Action::Crew(CrewAction { source: CrewSource::Inline(crew), .. }) if crew.tasks.is_empty() => {
                    Err(place.error("this crew has no tasks", "add one under `tasks`").into())
                }
                Action::Crew(CrewAction { source: CrewSource::Inline(crew), .. }) => {
                    self.written_in_the_flow(self.with_knowledge(CrewSpec::clone(crew)))
                }
                Action::Crew(CrewAction { source: CrewSource::Declared(named), .. }) => match given.get(&named.value) {
                    Some(crew) => Ok(self.given(crew)),
                    None => self.declared(named),
                },
                _ => continue,
            };
            self.add(name, crew);
        }
        for (name, method) in &flow.methods {
            if let Some(feedback) = method.human_feedback.as_ref().filter(|feedback| !feedback.emit.is_empty()) {
                let reader = self.written_in_the_flow(crews::of_reader(name, feedback));
                self.add(crews::name_of_reader(name), reader.map(|crew| Definition { may_lack_a_model: true, ..crew }));
            }
        }
        for (name, crew) in given.iter().filter(|_| !self.draft.functions.is_empty()) {
            match flow.actions().find(|(own, _)| own == name).map(|(_, action)| &action.value) {
                Some(Action::Crew(CrewAction { source: CrewSource::Declared(named), .. })) if named.value == *name => {}
                Some(Action::Agent(_) | Action::Crew(_) | Action::Tool(_)) => {
                    self.problems
                        .push(crew.place.error(format!("a crew and a method are both named `{name}`"), "rename one"));
                }
                _ => self.add(name.clone(), Ok(self.given(crew))),
            }
        }
    }

    fn add(&mut self, name: String, crew: Result<Definition, ConfigError>) {
        let mut crew = match crew {
            Ok(crew) => crew,
            Err(error) => return self.problems.extend_from_slice(error.problems()),
        };
        let limits = self.settings.spec.limits;
        let stricter = stricter_limits(&crew.spec.limits, &limits);
        if !stricter.is_empty() {
            let fault = format!(
                "the crew of `{name}` has {} under `limits`, and a flow has one budget for its whole run",
                quoted(stricter)
            );
            self.problems.push(crew.spec.place.error(fault, "put those under the flow's own `limits`"));
        }
        crew.spec.limits = limits;
        crew.spec.stubs.extend(self.settings.spec.stubs.clone());
        self.problems.append(&mut crew.warnings);
        self.built.insert(name, Crew(Arc::new(crew)));
    }

    /// With the flow's knowledge, memory and skills beneath its own. A scope of memory is by default the flow's name.
    fn with_knowledge(&self, mut spec: CrewSpec) -> CrewSpec {
        let flow = &self.settings.spec;
        spec.knowledge = spec.knowledge.over(&flow.knowledge);
        if spec.name.is_none() && spec.knowledge_keys().any(|(key, _)| key == "memory") {
            spec.name.clone_from(&flow.name);
        }
        spec
    }

    /// It has all the flow's servers, tools and code.
    fn written_in_the_flow(&mut self, mut spec: CrewSpec) -> Result<Definition, ConfigError> {
        let flow = self.settings;
        let mut problems = Vec::new();
        crewcore::load::mcp_config::import(&mut spec, &self.folder.path, &mut problems);
        self.share_servers(&mut spec, |_| true);
        for (name, tool) in &flow.spec.tools {
            spec.tools.entry(name.clone()).or_insert_with(|| tool.clone());
        }
        spec.mcp_config.clear();
        spec.reading = flow.spec.reading;
        let mut builder = CrewBuilder::of_read(self.folder.path.clone(), Ok((spec, problems)));
        builder.may_be_idle = true;
        let mut builder = self.inheriting(builder);
        builder.adjust_servers();
        builder.define(self.folder.clone())
    }

    /// It has a folder of its own, and of the flow's servers only those that it names and does not declare.
    fn declared(&mut self, named: &Located<String>) -> Result<Definition, ConfigError> {
        let origin = self.draft.origin.as_ref().ok_or_else(|| "names no crew that the flow was given".to_owned());
        let read = origin.and_then(|origin| Ok((origin.read_crew)(&path_within(&origin.folder, named)?)));
        let builder = read.map_err(|reason| {
            let fix = "write the path of a crew's file or folder, under the flow's own";
            named.place.error(
                format!("`from_declaration` {reason}"),
                suggest(named, self.draft.crews.keys().map(String::as_str), fix),
            )
        })?;
        let mut builder = self.inheriting(builder);
        let folder = builder.open_folder()?.within(self.folder);
        let spec = &mut builder.spec;
        let entries = spec.agents.values().flat_map(|agent| &agent.mcps).filter_map(|entry| entry.server_name());
        let materials = spec.tasks.values().flat_map(|task| task.materials()).map(|material| material.server());
        let wanted: BTreeSet<_> = entries.chain(materials).map(str::to_owned).collect();
        self.share_servers(spec, |name| wanted.contains(name));
        builder.define(folder)
    }

    /// It was built already, and takes from the flow only what it lacks to run.
    fn given(&self, crew: &Crew) -> Definition {
        let mut crew = Definition::clone(&crew.0);
        if !crew.runtime.has_models_of_its_own() {
            crew.runtime = self.runtime.clone();
            crew.spec.llm = crew.spec.llm.or_else(|| self.settings.spec.llm.clone());
        }
        self.share_secrets(&mut crew.spec);
        Definition { folder: crew.folder.within(self.folder), ..crew }
    }

    fn inheriting(&self, mut builder: CrewBuilder) -> CrewBuilder {
        let flow = self.settings;
        builder.spec.llm = builder.spec.llm.take().or_else(|| flow.spec.llm.clone());
        self.share_secrets(&mut builder.spec);
        builder.registry.inherit(&flow.registry);
        builder.connect_timeout = flow.connect_timeout;
        builder.will_pin = flow.will_pin;
        self.draft.changes.iter().fold(builder.runtime(&self.runtime), |builder, change| change(builder))
    }

    fn share_secrets(&self, spec: &mut CrewSpec) {
        spec.secrets.extend_from_slice(&self.settings.spec.secrets);
        spec.not_secret.extend_from_slice(&self.settings.spec.not_secret);
    }

    /// Each keeps the `roles` of this crew's agents.
    fn share_servers(&mut self, spec: &mut CrewSpec, is_wanted: impl Fn(&str) -> bool) {
        let agents: BTreeSet<_> =
            spec.agents.iter().flat_map(|(name, agent)| [name.clone(), agent.role.trim().to_owned()]).collect();
        for (name, server) in self.settings.spec.mcp_servers.iter().filter(|(name, _)| is_wanted(name)) {
            let mut server = server.clone();
            server.value.tool_filter.roles.retain(|role, _| agents.contains(role.trim()));
            start_in(&self.folder.path, &mut server.value);
            spec.mcp_servers.entry(name.clone()).or_insert(server);
        }
        self.agents.extend(agents);
    }
}

/// Keeps a server in the flow's folder, whichever crew starts it, so that all of them share it.
fn start_in(folder: &Path, server: &mut ServerSpec) {
    let endpoint = &mut server.endpoint;
    let cwd = endpoint.cwd.as_deref().unwrap_or_default().trim();
    if endpoint.command.is_some() && !cwd.starts_with(['~', '$']) {
        endpoint.cwd = Some(folder.join(cwd).display().to_string());
    }
}

/// The names of the limits of a crew that the flow's own would not hold it to.
fn stricter_limits(crew: &Limits, flow: &Limits) -> Vec<String> {
    let (crew, flow) = (json!(crew), json!(flow));
    let is_stricter = |(name, own): &(&String, &serde_json::Value)| {
        own.as_f64().is_some_and(|own| flow[name].as_f64().is_none_or(|shared| own < shared))
    };
    crew.as_object().into_iter().flatten().filter(is_stricter).map(|(name, _)| name.clone()).collect()
}

/// Where a crew cannot do what its action asks of it.
pub(super) fn misfits(flow: &FlowSpec, crews: &BTreeMap<String, Crew>) -> Vec<Problem> {
    let mut problems = Vec::new();
    for (name, Located { value: action, place }) in flow.actions() {
        let Some(crew) = crews.get(&name).map(|crew| &*crew.0) else { continue };
        match action {
            // A hook may supply what is missing.
            Action::Crew(action) if crew.hooks.is_empty() => problems.extend(missing_inputs(action, &crew.spec, place)),
            Action::Tool(tool) if crew.spec.agents.keys().all(|agent| crew.wiring.of_agent(agent).is_empty()) => {
                let fault = format!("`{}` is no tool that can be called here", tool.reference());
                problems
                    .push(place.error(fault, "declare it under `tools`, such as a Python file, or name SERVER/TOOL"));
            }
            _ => {}
        }
        let is_typed = crew.spec.tasks.values().last().is_some_and(|task| task.output_json.is_some());
        if is_typed && flow.methods.get(&name).is_some_and(|method| method.routes_by_output()) {
            let fault = format!("`{name}` is a router, and its answer is JSON, which is no label");
            problems.push(
                place.error(fault, format!("route in a method that listens to it, on a field of outputs.{name}.json")),
            );
        }
    }
    problems
}

fn missing_inputs(action: &CrewAction, crew: &CrewSpec, place: &Place) -> Vec<Problem> {
    let mut used = input_names(crew);
    // Those come from the flow's own inputs.
    let of_scopes = scope_inputs(crew);
    used.retain(|name| !of_scopes.contains_key(name));
    let unused = || action.inputs.keys().filter(|name| !used.contains(name)).map(String::as_str);
    let missing = used.iter().filter(|name| !action.inputs.contains_key(*name) && !crew.inputs.contains_key(*name));
    let problem = |name: &String| {
        let fix = match crewcore::base::text::likely(name, unused()) {
            Some(misspelt) => format!("write `{name}` for `{misspelt}` under `inputs`"),
            None => format!("add it under `inputs`, as in `{name}: ${{state.{name}}}`"),
        };
        place.error(format!("this crew needs the input `{name}`, and is not given it"), fix)
    };
    missing.map(problem).collect()
}
