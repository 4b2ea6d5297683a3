//! The back end that runs a crew in this process.

mod budget;
mod effects;
mod host;
mod models;
mod narration;
pub(crate) mod output_file;
mod pacer;
mod retry;
mod toolbox;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use crewcore::base::problem::{Located, Problem, fail_on_errors};
use crewcore::base::secrets::Secrets;
use crewcore::plan::expand::Expander;
use crewcore::plan::{self, Plan};
use crewcore::run::run_crew;
use crewcore::spec::LlmSpec;
use crewcore::values::context::States;
use crewcore::values::failure::Failure;
use crewcore::values::output::CrewOutput;
use crewcore::values::person::Person;
use crewcore::values::report::{Listener, Report};
use crewcore::values::scope::Scope;
use crewcore::values::spans;
use futures::FutureExt;
use futures::future::{BoxFuture, pending, select_all};
use tracing::Instrument;

pub(crate) use budget::Budget;
pub(crate) use effects::Local;
pub(crate) use host::CallHost;
pub use models::ModelSettings;
pub(crate) use models::{Models, from_environment, llm_of};
pub(crate) use pacer::Pacer;
pub(crate) use toolbox::{Toolbox, expand_servers, missing_state};

use crate::crew::Definition;
use crate::define::Faults;
use crate::hooks::{after_kickoff, before_kickoff};
use crate::journal::{Diary, Opening, Origin, Sitting, new_run_id};
use crate::{Crew, Error, Inputs, Result};

/// Everything that was asked of one kickoff.
pub(crate) struct Order {
    pub crew: Crew,
    pub origin: Origin,
    pub llm: Option<Located<LlmSpec>>,
    pub states: States,
    pub person: Option<Arc<dyn Person>>,
    pub listeners: Vec<Listener>,
    pub cancellations: Vec<BoxFuture<'static, ()>>,
    pub faults: Faults,
    pub record: Option<PathBuf>,
    /// Kept with the run, for the command line.
    pub labels: Inputs,
    pub inputs: Result<Inputs, Problem>,
    #[cfg(feature = "temporal")]
    pub temporal: Option<crate::temporal::Placement>,
}

impl Order {
    pub fn new(crew: Crew, inputs: Result<Inputs, Problem>) -> Self {
        let listeners = crew.runtime().0.settings.listeners.clone();
        let cancellations = vec![pending().boxed()];
        Self {
            person: crew.0.person.clone(),
            crew,
            origin: Origin::New(new_run_id()),
            inputs,
            listeners,
            cancellations,
            llm: None,
            states: States::default(),
            faults: Faults::default(),
            record: None,
            labels: Inputs::new(),
            #[cfg(feature = "temporal")]
            temporal: None,
        }
    }
}

pub(crate) async fn run(mut order: Order) -> Result<CrewOutput> {
    let span = spans::kickoff(order.crew.name());
    let outcome = execute(&mut order).instrument(span.clone()).await;
    let farewell = Report::new(Secrets::default(), order.listeners);
    match &outcome {
        Ok(output) => farewell.finish(output),
        Err(error) => {
            spans::fail(&span, "failed");
            farewell.finish(&error.to_output());
        }
    }
    outcome
}

async fn execute(order: &mut Order) -> Result<CrewOutput> {
    crate::blocking::needs_tokio()?;
    #[cfg(feature = "temporal")]
    if let Some(placement) = order.temporal.take() {
        return crate::temporal::execute(placement, order).boxed().await;
    }
    let crew = order.crew.clone();
    let crew = &*crew.0;
    let mut cancelled = select_all(std::mem::take(&mut order.cancellations));
    let (given, mut opening) = (order.inputs.clone()?, Opening::of(&order.origin, crew).await?);
    spans::name_run(&opening.run_id);
    if let Some(output) = opening.completed().filter(|_| order.record.is_none()) {
        return Ok(output);
    }
    let context = order.states.over(&crew.states).context(&opening.run_id, Scope::default());
    let mut inputs = given.clone();
    if !opening.has_past() {
        inputs = crew.spec.inputs.clone().into_iter().chain(given).collect();
        let readied = tokio::select! {
            biased;
            _ = &mut cancelled => Err(Failure::Cancelled),
            readied = before_kickoff(&crew.hooks, &context, &mut inputs) => readied,
        };
        readied.map_err(|cause| stopped(Report::new(Secrets::default(), Vec::new()).conclude(Some(&cause)), cause))?;
    }

    let (plan, local, diary) = prepare(crew, order, inputs, &mut opening)?;
    let work = match &diary {
        Some(diary) => async { Sitting::new(&local, diary.clone(), opening).run(&plan).await }.boxed(),
        None => run_crew(&local, &plan).boxed(),
    };
    let outcome = tokio::select! {
        biased;
        _ = cancelled => Err(Failure::Cancelled),
        outcome = work => outcome.and_then(|()| local.toolbox.check_pins()),
    };
    local.toolbox.shutdown().await;
    let mut outcome = match outcome {
        Ok(()) => after_kickoff(&crew.hooks, &context, local.report.conclude(None)).await,
        Err(cause) => Err(cause),
    };
    if let Some(diary) = diary {
        let output = outcome.as_ref().map_or_else(|cause| local.report.conclude(Some(cause)), Clone::clone);
        match (diary.close(&output).await, &outcome) {
            // A pause that was not written could never be resumed.
            (Err(fault), Ok(_) | Err(Failure::Paused { .. })) => outcome = Err(fault),
            (Err(fault), Err(cause)) if fault != *cause => local.report.warn(fault.to_string()),
            _ => {}
        }
    }
    outcome.map_err(|cause| stopped(local.report.conclude(Some(&cause)), cause))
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

/// Resolves inputs, servers, models and state, and reports everything that is missing together.
pub(crate) fn prepare<'a>(
    crew: &'a Definition,
    order: &Order,
    inputs: Inputs,
    opening: &mut Opening,
) -> Result<(Plan, Local<'a>, Option<Arc<Diary>>)> {
    let Definition { spec, wiring, folder, runtime, .. } = crew;
    let (used, states) = (used_sources(crew), order.states.over(&crew.states));
    let mut expander = Expander::new(&folder.environment);
    let servers = expand_servers(&wiring.sources, &used, &mut expander, folder);
    let speakers = spec.team().into_iter().filter(|_| !opening.is_replay);
    let models = Models::resolve(crew, order.llm.as_ref(), speakers, &mut expander);
    let Expander { mut problems, secrets, .. } = expander;
    for source in used.iter().map(|index| &wiring.sources[*index]) {
        if let (plan::Origin::Code(tool), Some(code)) = (&source.origin, source.code()) {
            problems.extend(missing_state(&source.name, code, &tool.place, &states));
        }
    }
    problems.retain(|_| !opening.is_replay);
    problems.extend_from_slice(&order.faults.0);
    let inputs = opening.inputs(&secrets).into_iter().chain(inputs).collect();
    let plan = Plan::new(spec, wiring, &inputs).inspect_err(|error| problems.extend_from_slice(error.problems()));
    let warnings = fail_on_errors(problems)?;
    let mut plan = Plan { has_hooks: !crew.hooks.is_empty(), ..plan? };
    for agent in &mut plan.agents {
        let windows = models.of_agent(&agent.name).into_iter().flat_map(|chain| &chain.models);
        let recorded = opening.past.start.windows.get(&agent.name).copied().filter(|_| opening.is_replay);
        agent.context_window = recorded.or(windows.filter_map(|model| model.context_window).min());
    }

    let diary = opening.begin((crew, &plan), &secrets, &order.labels, order.record.clone())?.map(Arc::new);
    let mut listeners = order.listeners.clone();
    listeners.extend(diary.clone().map(|diary| Arc::new(move |event: &_| diary.hear(event)) as Listener));
    let (report, run_id) = (Arc::new(Report::new(secrets, listeners)), opening.run_id.clone());
    report.start(run_id.clone(), spec.name(), spec.tasks.keys().cloned().collect());
    crew.warnings.iter().chain(&warnings).for_each(|warning| report.warn(warning.to_string()));
    let toolbox = Toolbox::new(&wiring.sources, servers, runtime.0.hub.clone(), report.clone());
    let budget = Arc::new(Budget::new(spec.limits, report.clone()));
    Ok((plan, Local { crew, budget, run_id, states, person: order.person.clone(), models, toolbox, report }, diary))
}

pub(crate) fn stopped(output: CrewOutput, cause: Failure) -> Error {
    Error::Run { cause: Box::new(cause), output: Box::new(output) }
}
