//! From a [`CrewSpec`] to a [`Plan`]: checked, with names resolved and inputs filled in.

pub mod approval;
pub mod condition;
mod connector;
pub mod expand;
mod filler;
mod guards;
pub mod knowledge;
mod list_source;
mod offer;
mod output_path;
mod secret_names;
pub mod server;
mod server_names;
pub mod sources;
pub mod template;
mod tool_names;
mod validate;
mod validate_server;
mod validate_task;
mod validate_wrapped;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde_json::{Map, Value};

pub use connector::Connector;
pub use guards::AgentGuards;
pub use list_source::ListSource;
pub use offer::{Listing, Offer, OfferedTool, Unavailable, hidden_text_warning};
pub use server_names::short_name;
pub use sources::{Origin, Source, Wiring};
pub use tool_names::ToolNames;
pub use validate::{check_has_tasks, validate};
pub use validate_server::check_server;
pub use validate_wrapped::script_of;

use crate::base::problem::{ConfigError, Located, Place, Problem, fail_on_errors, with_flag_fix};
use crate::spec::{AgentSpec, CrewSpec, Limits, PLANNER, TaskSpec};
use crate::values::chat::Chat;
use filler::Filler;
use knowledge::PlannedKnowledge;
use output_path::ProjectFiles;
pub(crate) use output_path::normalized as normalized_path;

const DEFAULT_CONCURRENCY: usize = 16;

/// What one run will do.
#[derive(Debug, Clone)]
pub struct Plan {
    pub agents: Vec<PlannedAgent>,
    pub tasks: Vec<PlannedTask>,
    /// Laid over the crew's defaults.
    pub inputs: Map<String, Value>,
    pub chat: Chat,
    pub stubs: Map<String, Value>,
    /// The task or the method after which the run stops.
    pub until: Option<String>,
    /// An index into `agents`.
    pub planner: Option<usize>,
    pub limits: Limits,
    pub max_concurrency: usize,
    /// Whether any code waits for hooks.
    pub has_hooks: bool,
    /// If there are any, the crew is a flow's router, and its last answer must be one of them.
    pub labels: Vec<String>,
    /// For a flow, the context window of each agent of its crews, by [`window_key`].
    pub inner_windows: BTreeMap<String, u32>,
    project_files: ProjectFiles,
    fills_plain_names_only: bool,
}

#[derive(Debug, Clone)]
pub struct PlannedAgent {
    pub name: String,
    /// With its inputs filled in.
    pub spec: AgentSpec,
    /// Indexes into [`Wiring::sources`].
    pub sources: Vec<usize>,
    pub caches_tools: bool,
    /// False for the manager and the planner.
    pub takes_work: bool,
    /// In tokens, if the back end knows it.
    pub context_window: Option<u32>,
    pub knowledge: PlannedKnowledge,
}

impl PlannedAgent {
    pub fn role(&self) -> &str {
        &self.spec.role
    }
}

#[derive(Debug, Clone)]
pub struct PlannedTask {
    pub name: String,
    /// As it was written, so that inputs and an item can be filled in together.
    pub spec: TaskSpec,
    /// The agent that answers for it. This and the next two are indexes into [`Plan::agents`].
    pub leader: usize,
    /// The agent that it is assigned to, if that is not its leader.
    pub assignee: Option<usize>,
    pub reviewer: Option<usize>,
    /// The earlier tasks whose answers it sees.
    pub context: Vec<usize>,
    pub for_each: Option<ListSource>,
    /// Those of its assignee, or else of its leader, for this task.
    pub sources: Vec<usize>,
    /// The source that stands for each server that it reads a prompt or a resource from, and the size of a page of it.
    pub material_sources: BTreeMap<String, (usize, usize)>,
}

impl Plan {
    /// Fills `inputs`, laid over the crew's defaults, into a validated crew. Agents with no work are left out.
    pub fn new(spec: &CrewSpec, wiring: &Wiring, inputs: &Map<String, Value>) -> Result<Self, ConfigError> {
        let inputs: Map<_, _> = spec.inputs.clone().into_iter().chain(inputs.clone()).collect();
        let (missing, mut problems) = rehearse(spec, &inputs);
        let project_files = ProjectFiles::of(spec, wiring);
        for task in spec.tasks.values() {
            let path = Filler::new(&inputs, spec.fills_plain_names_only).output_file(task).ok().flatten();
            problems.extend(
                task.output_file
                    .as_ref()
                    .zip(path)
                    .and_then(|(template, path)| project_files.check(template, &path).err()),
            );
        }
        problems.extend(missing.iter().map(|(name, place)| missing_input(name, place)));
        fail_on_errors(problems)?;

        let team = spec.tool_users();
        let workers = spec.workers().collect::<BTreeSet<_>>();
        let agents =
            spec.agents.iter().filter(|(name, _)| team.contains(name.as_str())).map(|(name, agent)| PlannedAgent {
                name: name.clone(),
                spec: Filler::new(&inputs, spec.fills_plain_names_only).agent(agent),
                sources: wiring.of_agent(name).to_vec(),
                caches_tools: agent.cache.unwrap_or(spec.cache),
                takes_work: workers.contains(name.as_str()),
                context_window: None,
                knowledge: PlannedKnowledge::new(spec, name, &inputs),
            });
        let agents: Vec<_> = agents.collect();
        let positions: BTreeMap<_, _> = agents.iter().map(|agent| agent.name.as_str()).zip(0..).collect();
        let position = |name: Option<&str>| positions.get(name?).copied();
        let tasks = spec.tasks.iter().enumerate().filter_map(|(index, (name, task))| {
            let leader = position(spec.leader_of(task))?;
            Some(PlannedTask {
                name: name.clone(),
                spec: task.value.clone(),
                leader,
                assignee: position(spec.agent_of(task)).filter(|assignee| *assignee != leader),
                reviewer: position(task.review.as_ref().map(|review| review.agent.as_str())),
                context: context_of(spec, index),
                for_each: list_source_of(spec, index),
                sources: wiring.of_task(spec, name),
                material_sources: (wiring.of_materials(task).map(|index| (index, &wiring.sources[index])))
                    .map(|(index, source)| (source.name.clone(), (index, source.max_result_chars())))
                    .collect(),
            })
        });
        let tasks = tasks.collect();
        let planner = position(spec.planning.then_some(PLANNER));
        let max_concurrency = spec.max_concurrency.map_or(DEFAULT_CONCURRENCY, |cap| cap.get() as usize);
        Ok(Self {
            agents,
            tasks,
            chat: Chat::of(&inputs),
            inputs,
            stubs: spec.stubs.clone(),
            until: None,
            planner,
            limits: spec.limits,
            max_concurrency,
            has_hooks: false,
            labels: Vec::new(),
            inner_windows: BTreeMap::new(),
            project_files,
            fills_plain_names_only: spec.fills_plain_names_only,
        })
    }

    /// How many of the tasks this attempt may begin.
    pub fn tasks_to_run(&self) -> usize {
        let last = self.until.as_ref().and_then(|name| self.tasks.iter().position(|task| task.name == *name));
        last.map_or(self.tasks.len(), |index| index + 1)
    }

    pub fn cites_sources(&self) -> bool {
        self.tasks.iter().any(|task| task.spec.cite_sources)
    }

    /// `task`, with the inputs and any item filled in.
    pub fn filled(&self, task: &PlannedTask, item: Option<&Value>) -> TaskSpec {
        self.filler(item).task(&task.spec)
    }

    /// The file for an item's answer, or for the whole task's. A path with `{item}` in it is the items'.
    pub fn output_file(&self, task: &PlannedTask, item: Option<&Value>) -> Result<Option<PathBuf>, Problem> {
        let is_for_items =
            task.for_each.is_some() && task.spec.output_file.as_ref().is_some_and(|path| path.contains("{item}"));
        let Some(template) = task.spec.output_file.as_ref().filter(|_| is_for_items == item.is_some()) else {
            return Ok(None);
        };
        let path = self.filler(item).output_file(&task.spec)?;
        path.iter().try_for_each(|path| self.project_files.check(template, path)).map(|()| path)
    }

    fn filler<'a>(&'a self, item: Option<&'a Value>) -> Filler<'a> {
        let mut filler = Filler::new(&self.inputs, self.fills_plain_names_only);
        filler.item = item;
        filler
    }
}

/// The tasks whose answers the task at `index` sees. As in CrewAI, an async task sees only those that it names.
pub fn context_of(spec: &CrewSpec, index: usize) -> Vec<usize> {
    match &spec.tasks[index].context {
        Some(names) => names.iter().filter_map(|name: &Located<String>| spec.tasks.get_index_of(&name.value)).collect(),
        None if spec.tasks[index].async_execution => Vec::new(),
        None => (0..index).collect(),
    }
}

pub fn list_source_of(spec: &CrewSpec, index: usize) -> Option<ListSource> {
    ListSource::parse(spec.tasks[index].for_each.as_ref()?, &earlier_names(spec, index))
}

fn earlier_names(spec: &CrewSpec, index: usize) -> Vec<&str> {
    spec.tasks.keys().take(index).map(String::as_str).collect()
}

/// Fills in everything once, to learn which inputs are missing and which output files are refused.
fn rehearse(spec: &CrewSpec, inputs: &Map<String, Value>) -> (BTreeMap<String, Place>, Vec<Problem>) {
    let mut filler = Filler::new(inputs, spec.fills_plain_names_only);
    let mut problems = Vec::new();
    let any_item = Value::from("item");
    spec.team().into_iter().filter_map(|name| spec.agents.get(name)).for_each(|agent| drop(filler.agent(agent)));
    for (name, place) in knowledge::scope_inputs(spec) {
        filler.need(&name, &place);
        problems.extend(inputs.get(&name).and_then(|value| knowledge::check_scope_input(&name, value, &place)));
    }
    for (index, task) in spec.tasks.values().enumerate() {
        filler.item = task.for_each.as_ref().map(|_| &any_item);
        filler.task(task);
        problems.extend(filler.output_file(task).err());
        list_source_of(spec, index)
            .iter()
            .filter_map(ListSource::input_name)
            .for_each(|name| filler.need(name, &task.place));
        for expression in task.condition.iter().filter(|condition| condition.value.value.is_none()) {
            condition::inputs_of(&expression.name).iter().for_each(|name| filler.need(name, &expression.place));
        }
    }
    (filler.missing, problems)
}

fn missing_input(name: &str, place: &Place) -> Problem {
    let problem = place.error(
        format!("the input `{name}` has no value"),
        "pass it to the kickoff, or give it a default under `inputs`",
    );
    with_flag_fix(problem, format!("pass it (`-i {name}=…`), or give it a default under `inputs:` in crew.yaml"))
}

/// The names of the inputs that a crew's tasks and their agents use.
pub fn input_names(spec: &CrewSpec) -> Vec<String> {
    rehearse(spec, &Map::new()).0.into_keys().collect()
}

/// What a crew's texts have in braces that is filled if an input has that name, and is otherwise left as text.
pub fn optional_input_names(spec: &CrewSpec) -> BTreeSet<&str> {
    let of_agents = spec.agents.values().flat_map(|agent| [&agent.role, &agent.goal, &agent.backstory]);
    let of_tasks = spec.tasks.values().flat_map(|task| [&task.description, &task.expected_output]);
    of_agents.chain(of_tasks).flat_map(|text| template::loose_names(text)).collect()
}

impl Plan {
    pub fn set_context_windows(&mut self, windows: &BTreeMap<String, u32>) {
        for agent in &mut self.agents {
            agent.context_window = windows.get(&agent.name).copied();
        }
        if self.tasks.is_empty() {
            self.inner_windows.clone_from(windows);
        }
    }

    /// By agent. A run that goes on elsewhere must compact its conversations at the same points.
    pub fn context_windows(&self) -> BTreeMap<String, u32> {
        let own = self.agents.iter().filter_map(|agent| Some((agent.name.clone(), agent.context_window?)));
        own.chain(self.inner_windows.clone()).collect()
    }
}

/// Journals store these keys.
pub fn window_key(crew: &str, agent: &str) -> String {
    format!("{crew}/{agent}")
}
