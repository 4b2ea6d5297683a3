//! What a run needs before it can start: its servers, models and state, and a plan.

use std::collections::BTreeSet;
use std::sync::Arc;

use crewcore::base::problem::{ConfigError, Located, Problem, fail_on_errors};
use crewcore::base::secrets::Secrets;
use crewcore::plan::expand::Expander;
use crewcore::plan::server::Server;
use crewcore::plan::{Origin, Plan};
use crewcore::spec::LlmSpec;
use crewcore::values::context::States;
use crewcore::values::reading::Reading;
use crewcore::values::report::{Listener, Report};

use super::guardrails::Guardrails;
use super::models::Models;
use super::{Budget, LiveRun, Toolbox, expand_servers, missing_state};
use crate::crew::Definition;
use crate::{Inputs, Person};

pub(crate) struct Resources<'a> {
    crew: &'a Definition,
    servers: Vec<(usize, Server)>,
    models: Models,
    guardrails: Guardrails<'a>,
    states: States,
    pub secrets: Secrets,
    /// What is missing or doubtful. It is all reported together, when the plan is made.
    pub problems: Vec<Problem>,
}

impl<'a> Resources<'a> {
    /// `llm` and `states` are the kickoff's own. A replay needs no model, server or state.
    pub fn resolve(crew: &'a Definition, llm: Option<&Located<LlmSpec>>, states: &States, is_replay: bool) -> Self {
        let used = used_sources(crew);
        let states = states.over(&crew.states);
        let mut expander = Expander::of_crew(&crew.folder.environment, &crew.spec);
        let servers = expand_servers(&crew.wiring.sources, &used, &mut expander, &crew.folder);
        let speakers = crew.spec.team().into_iter().filter(|_| !is_replay);
        let models = Models::resolve(crew, llm, speakers, &mut expander);
        let guardrails = Guardrails::resolve(crew, &mut expander);
        expand_code(crew, &used, &mut expander);
        expander.warn_of_unmet_secrets();
        let Expander { mut problems, secrets, .. } = expander;
        for source in used.iter().map(|index| &crew.wiring.sources[*index]) {
            if let (Origin::Code(tool), Some(code)) = (&source.origin, source.code()) {
                problems.extend(missing_state(&source.name, code, &tool.place, &states));
            }
        }
        if crew.folder.pins.is_locked {
            let doubts = crew.offline_warnings(&secrets).into_iter();
            problems.extend(doubts.map(|doubt| {
                crew.spec.place.error(doubt, "correct it; a locked crew allows no doubt about its tools")
            }));
        }
        problems.retain(|_| !is_replay);
        Self { crew, servers, models, guardrails, states, secrets, problems }
    }

    pub fn plan(&mut self, inputs: &Inputs) -> Result<Plan, ConfigError> {
        let plan = Plan::new(&self.crew.spec, &self.crew.wiring, inputs);
        self.problems.extend(plan.as_ref().err().into_iter().flat_map(ConfigError::problems).cloned());
        self.problems = fail_on_errors(std::mem::take(&mut self.problems))?;
        let mut plan = plan?;
        plan.has_hooks = !self.crew.hooks.is_empty();
        for agent in &mut plan.agents {
            let models = self.models.of_agent(&agent.name).into_iter().flat_map(|chain| &chain.models);
            agent.context_window = models.filter_map(|model| model.context_window).min();
        }
        Ok(plan)
    }

    /// Announces the run, with the crew's warnings. Nothing is connected yet.
    pub fn start(self, run_id: &str, person: Option<Arc<dyn Person>>, listeners: Vec<Listener>) -> LiveRun<'a> {
        let Self { crew, servers, models, guardrails, states, secrets, problems } = self;
        let report = Arc::new(Report::new(secrets, listeners));
        report.start(run_id.to_owned(), crew.spec.name(), crew.spec.tasks.keys().cloned().collect());
        crew.warnings.iter().chain(&problems).for_each(|warning| report.warn(warning.to_string()));
        let toolbox = Toolbox::new(&crew.wiring.sources, servers, crew.runtime.0.hub.clone(), report.clone());
        let budget = Arc::new(Budget::new(crew.spec.limits));
        LiveRun { crew, run_id: run_id.to_owned(), states, person, budget, models, toolbox, guardrails, report }
    }
}

/// The sources that some task may come to use.
fn used_sources(Definition { spec, wiring, .. }: &Definition) -> BTreeSet<usize> {
    let of_tasks = spec
        .tasks
        .iter()
        .flat_map(|(name, task)| wiring.of_task(spec, name).into_iter().chain(wiring.of_materials(task)));
    // A task's own tools may replace some of an agent's, which it then needs only for other work.
    let has_other_work = spec.manager().is_some()
        || spec.agents.values().any(|agent| agent.allow_delegation)
        || spec.tasks.values().any(|task| task.review.is_some());
    let of_agents =
        spec.team().into_iter().filter(|_| has_other_work).flat_map(|agent| wiring.of_agent(agent)).copied();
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
    let mut expander = Expander::of_crew(&crew.folder.environment, &crew.spec);
    let all = (0..crew.wiring.sources.len()).collect();
    expand_servers(&crew.wiring.sources, &all, &mut expander, &crew.folder);
    Guardrails::resolve(crew, &mut expander);
    expand_code(crew, &all, &mut expander);
    Models::resolve(crew, None, crew.spec.team().into_iter(), &mut expander);
    expander.warn_of_unmet_secrets();
    expander
}
