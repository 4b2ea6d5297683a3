//! What a run needs before it can start: its servers, models and state, and a plan.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crewcore::base::problem::{ConfigError, Located, Problem, as_warning, fail_on_errors};
use crewcore::base::secrets::Secrets;
use crewcore::plan::expand::Expander;
use crewcore::plan::server::Server;
use crewcore::plan::{Origin, Plan, window_key};
use crewcore::spec::LlmSpec;
use crewcore::values::context::States;
use crewcore::values::reading::Reading;
use crewcore::values::report::{Listener, Report};
use crewcore::values::trial::Trial;

use super::guardrails::Guardrails;
use super::models::Models;
use super::run::LiveCrew;
use super::{Budget, LiveRun, Toolbox, expand_servers, knowledge, missing_state};
use crate::crew::Definition;
use crate::{Crew, Inputs, Person};

pub(crate) struct Resources<'a> {
    own: OfCrew<'a>,
    inner: BTreeMap<&'a str, OfCrew<'a>>,
    pub secrets: Secrets,
    /// What is missing or doubtful. It is all reported together, when the plan is made.
    pub problems: Vec<Problem>,
}

struct OfCrew<'a> {
    crew: &'a Definition,
    servers: Vec<(usize, Server)>,
    models: Models,
    guardrails: Guardrails<'a>,
    knowledge: knowledge::Settings,
    states: States,
}

impl<'a> Resources<'a> {
    /// `llm` and `states` are the kickoff's own. A replay needs no model, server or state.
    pub fn resolve(crew: &'a Definition, llm: Option<&Located<LlmSpec>>, states: &States, is_replay: bool) -> Self {
        let (own, mut expander) = OfCrew::resolve(crew, llm, states.over(&crew.states), is_replay);
        let resolve_inner = |(name, within): (&'a String, &'a Crew)| {
            let mut states = states.over(&within.0.states).over(&crew.states);
            within.0.companion.iter().for_each(|companion| companion.join(&mut states));
            let (resources, expander) = OfCrew::resolve(&within.0, llm, states, is_replay);
            ((name.as_str(), resources), expander)
        };
        let (inner, expanders) = crew.inner.iter().map(resolve_inner).unzip();
        expander.conclude(expanders);
        let Expander { mut problems, secrets, .. } = expander;
        for locked in crew.crews().filter(|crew| crew.folder.pins.is_locked) {
            problems.extend(locked.offline_warnings(&secrets).into_iter().map(|doubt| {
                locked.spec.place.error(doubt, "correct it; a locked crew allows no doubt about its tools")
            }));
        }
        problems.retain(|_| !is_replay);
        Self { own, inner, secrets, problems }
    }

    pub fn isolate_memory(&mut self, trial: &Trial) {
        let crews = [&mut self.own].into_iter().chain(self.inner.values_mut());
        knowledge::Settings::isolate(crews.map(|crew| &mut crew.knowledge), trial);
    }

    pub fn plan(&mut self, inputs: &Inputs) -> Result<Plan, ConfigError> {
        let crew = self.own.crew;
        let mut plan = Plan::new(&crew.spec, &crew.wiring, inputs);
        self.problems.extend(plan.as_ref().err().into_iter().flat_map(ConfigError::problems).cloned());
        if let (Some(flow), Ok(plan)) = (&crew.flow, &mut plan) {
            plan.inputs = flow.initial_state(std::mem::take(&mut plan.inputs), &self.secrets, &mut self.problems);
        }
        self.problems = fail_on_errors(std::mem::take(&mut self.problems))?;
        let mut plan = plan?;
        plan.has_hooks = crew.crews().any(|crew| !crew.hooks.is_empty());
        for agent in &mut plan.agents {
            agent.context_window = self.own.models.context_window(&agent.name);
        }
        for (name, OfCrew { crew, models, .. }) in &self.inner {
            let window = |agent: &String| Some((window_key(name, agent), models.context_window(agent)?));
            plan.inner_windows.extend(crew.spec.agents.keys().filter_map(window));
        }
        Ok(plan)
    }

    /// Announces the run, with the crew's warnings. Nothing is connected yet.
    pub fn start(self, run_id: &str, person: Option<Arc<dyn Person>>, listeners: Vec<Listener>) -> LiveRun<'a> {
        let Self { own, inner, secrets, problems } = self;
        let crew = own.crew;
        let report = Arc::new(Report::new(secrets, listeners));
        report.start(run_id.to_owned(), crew.spec.name(), crew.parts());
        crew.warnings.iter().chain(&problems).for_each(|warning| report.warn(warning.to_string()));
        let connections = Toolbox::new(&[], Vec::new(), crew.runtime.0.hub.clone(), report.clone());
        let mut indexes = knowledge::Indexes::default();
        let mut live = |OfCrew { crew, servers, models, guardrails, knowledge, states }: OfCrew<'a>| LiveCrew {
            library: knowledge.start(crew, &mut indexes, &report),
            toolbox: connections.beside(&crew.wiring.sources, servers),
            crew,
            models,
            guardrails,
            states,
        };
        LiveRun {
            own: live(own),
            inner: inner.into_iter().map(|(name, resources)| (name, live(resources))).collect(),
            run_id: run_id.to_owned(),
            person,
            budget: Arc::new(Budget::new(crew.spec.limits)),
            waiting_steps: Default::default(),
            report,
        }
    }
}

impl<'a> OfCrew<'a> {
    fn resolve(
        crew: &'a Definition,
        llm: Option<&Located<LlmSpec>>,
        states: States,
        is_replay: bool,
    ) -> (Self, Expander<'a>) {
        let used = used_sources(crew);
        let mut expander = Expander::of_crew(&crew.folder.environment, &crew.spec);
        let servers = expand_servers(&crew.wiring.sources, &used, &mut expander, &crew.folder);
        let speakers = crew.spec.team().into_iter().filter(|_| !is_replay);
        let models = Models::resolve(crew, llm, speakers, &mut expander);
        let guardrails = Guardrails::resolve(crew, &mut expander);
        let mut knowledge = knowledge::Settings::resolve(crew, crew.spec.team().into_iter(), &mut expander);
        if !is_replay {
            expander.problems.extend(knowledge.read_files(crew));
        }
        expand_code(crew, &used, &mut expander);
        for source in used.iter().map(|index| &crew.wiring.sources[*index]) {
            if let (Origin::Code(tool), Some(code)) = (&source.origin, source.code()) {
                expander.problems.extend(missing_state(&source.name, code, &tool.place, &states));
            }
        }
        if crew.may_lack_a_model {
            expander.problems = expander.problems.into_iter().map(as_warning).collect();
        }
        (Self { crew, servers, models, guardrails, knowledge, states }, expander)
    }
}

/// What is missing for any run at all, such as a model or its key.
pub(crate) fn needs_of_every_run(crew: &Definition, llm: Option<&Located<LlmSpec>>) -> Vec<Problem> {
    let mut states = States::default();
    crew.companion.iter().for_each(|companion| companion.join(&mut states));
    Resources::resolve(crew, llm, &states, false).problems
}

/// The sources that some task may come to use.
fn used_sources(Definition { spec, wiring, .. }: &Definition) -> BTreeSet<usize> {
    let of_tasks = spec
        .tasks
        .iter()
        .flat_map(|(name, task)| wiring.of_task(spec, name).into_iter().chain(wiring.of_materials(task)));
    // A task's own tools may replace some of an agent's, which it then needs only for other work.
    let has_other_work = spec.tasks.is_empty()
        || spec.manager().is_some()
        || spec.agents.values().any(|agent| agent.allow_delegation)
        || spec.tasks.values().any(|task| task.review.is_some());
    let of_agents =
        spec.tool_users().into_iter().filter(|_| has_other_work).flat_map(|agent| wiring.of_agent(agent)).copied();
    of_tasks.chain(of_agents).collect()
}

/// Learns the secrets that the `used` built-in tools and a project's own Python can see.
fn expand_code(crew: &Definition, used: &BTreeSet<usize>, expander: &mut Expander<'_>) {
    for index in used {
        if let Origin::Code(tool) = &crew.wiring.sources[*index].origin
            && let Some(builtin) = &tool.builtin
        {
            expander.builtin(builtin, &tool.place);
        }
    }
    if crew.spec.reading == Reading::Bridged {
        expander.whole_environment();
    }
}

/// Expands every server and model of a crew, to learn all its secrets and all that is missing.
pub(crate) fn expand_all(crew: &Definition) -> Expander<'_> {
    let mut expander = expand_one(crew);
    expander.conclude(crew.crews().skip(1).map(expand_one).collect());
    expander
}

fn expand_one(crew: &Definition) -> Expander<'_> {
    let mut expander = Expander::of_crew(&crew.folder.environment, &crew.spec);
    let all = (0..crew.wiring.sources.len()).collect();
    expand_servers(&crew.wiring.sources, &all, &mut expander, &crew.folder);
    Guardrails::resolve(crew, &mut expander);
    knowledge::Settings::resolve(crew, crew.spec.team().into_iter(), &mut expander);
    expand_code(crew, &all, &mut expander);
    Models::resolve(crew, None, crew.spec.team().into_iter(), &mut expander);
    expander
}
