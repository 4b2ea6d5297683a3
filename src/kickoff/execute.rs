//! One kickoff in this process, from its settings to its output.

use std::cell::LazyCell;
use std::sync::Arc;

use crewcore::base::problem::{Place, Problem, with_flag_fix};
use crewcore::base::secrets::Secrets;
use crewcore::plan::Plan;
use crewcore::values::failure::{Failure, stopped_early};
use crewcore::values::output::CrewOutput;
use crewcore::values::report::Report;
use crewcore::values::scope::Scope;
use crewcore::values::spans;
use futures::FutureExt;
use futures::future::OptionFuture;
use serde_json::Value;
use tracing::Instrument;

use super::KickoffSettings;
use super::backend::InProcess;
use crate::crew::Definition;
use crate::hooks::{after_kickoff, before_kickoff};
use crate::journal::{NewAttempt, Recorder, StartingPoint};
use crate::live::{LiveRun, Resources, expand_all};
use crate::{Error, Inputs, Labels, Result, Status};

/// The settings stay in their box, because each future that takes them by value keeps room for two copies.
pub(super) async fn run(mut settings: Box<KickoffSettings>) -> Result<CrewOutput> {
    let span = spans::kickoff(settings.crew.name());
    let listeners = settings.listeners.clone();
    let intended_id = settings.origin.run_id().to_owned();
    let outcome = async {
        crate::blocking::needs_tokio()?;
        match settings.remote.take() {
            Some(remote) => remote(*settings).await,
            None => accompanied(&mut settings).await,
        }
    };
    let outcome = outcome.instrument(span.clone()).await;
    let finish = |output: &CrewOutput| {
        let run_id = if output.run_id.is_empty() { &intended_id } else { &output.run_id };
        Report::new(Secrets::default(), listeners).of_run(run_id).finish(output);
    };
    match &outcome {
        Ok(output) => finish(output),
        Err(error) => {
            spans::fail(&span, "failed");
            finish(&error.to_output());
        }
    }
    outcome
}

async fn accompanied(settings: &mut KickoffSettings) -> Result<CrewOutput> {
    let Some(companion) = settings.crew.0.companion.clone() else { return execute(settings).await };
    companion.join(&mut settings.states);
    let outcome = execute(settings).await;
    companion.leave(&settings.states).await;
    outcome
}

async fn execute(settings: &mut KickoffSettings) -> Result<CrewOutput> {
    let crew = settings.crew.with_secrets(&settings.secrets);
    let mut cancelled = settings.take_cancellation();
    if let Some(failure) = settings.journal_failure.get() {
        return Err(stopped_at_once(failure.clone()));
    }
    let mut inputs = settings.inputs.clone()?;
    let mut start = StartingPoint::find(&settings.origin, &crew.0, &settings.labels).await?;
    start.take_settings(&settings.trial, &settings.options)?;
    let crew = if start.fills_plain_names_only() { crew.with_plain_names() } else { crew };
    let crew = start.ignores_knowledge().then(|| crew.without_knowledge()).flatten().unwrap_or(crew);
    let crew = start.ignores_a2a().then(|| crew.without_a2a()).flatten().unwrap_or(crew);
    let crew = &*crew.0;
    inputs.retain(|_, _| !start.has_its_inputs(&settings.origin));
    spans::name_run(&start.run_id);
    if let Some(output) = start.completed() {
        check_inputs_are_its_own(crew, &start, &inputs)?;
        if settings.record.is_none() {
            return Ok(output);
        }
    }
    let context = settings.states.over(&crew.states).context(&start.run_id, Scope::default());
    if start.takes_new_inputs() {
        inputs = crew.spec.inputs.clone().into_iter().chain(inputs).collect();
        let readied = tokio::select! {
            biased;
            _ = &mut cancelled => Err(Failure::Cancelled),
            readied = before_kickoff(&crew.hooks, &context, &mut inputs) => readied,
        };
        readied.map_err(stopped_at_once)?;
    }

    let (plan, live, recorder) = prepare(crew, settings, inputs, &mut start)?;
    let interruption = settings.interruption.take().unwrap_or_else(|| std::future::pending().boxed()).shared();
    let work =
        async { InProcess::new(&live, recorder.as_deref(), start).run(&plan, interruption.clone()).await }.boxed();
    let outcome = tokio::select! {
        biased;
        _ = cancelled => Err(Failure::Cancelled),
        outcome = work => match outcome {
            // A flow's step only says that its tool is missing, and the pin says why.
            Ok(()) | Err(Failure::Flow { .. }) => live.own.toolbox.check_pins().and(outcome),
            failed => failed,
        },
    };
    live.shutdown().await;
    if outcome == Err(Failure::Cancelled) && interruption.peek().is_some() {
        OptionFuture::from(recorder.as_deref().map(Recorder::leave)).await;
        let mut output = live.report.conclude(Some(&Failure::Cancelled));
        output.status = Status::Interrupted;
        output.error = Some("the run was interrupted, and can be resumed".to_owned());
        return Err(stopped(output, Failure::Cancelled));
    }
    let mut outcome = match outcome {
        Ok(()) => after_kickoff(&crew.hooks, &context, live.report.conclude(None)).await,
        Err(cause) if cause == stopped_early() => Ok(live.report.conclude(Some(&cause))),
        Err(cause) => Err(cause),
    };
    if let Some(recorder) = recorder {
        outcome = close(&recorder, &live.report, outcome).await;
        if let Some(failure) = recorder.failure() {
            settings.journal_failure.get_or_init(|| failure);
        }
    }
    outcome.map_err(|cause| stopped(live.report.conclude(Some(&cause)), cause))
}

/// The answer of a run that has finished must not pass for an answer to other inputs.
fn check_inputs_are_its_own(crew: &Definition, start: &StartingPoint, given: &Inputs) -> Result<(), Problem> {
    let own = LazyCell::new(|| start.inputs(&expand_all(crew).secrets));
    // From a command line, a number comes as text.
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let Some((name, _)) = given.iter().find(|(name, value)| own.get(*name).map(text) != Some(text(value))) else {
        return Ok(());
    };
    let fault = format!("the run has finished, and not with this value of the input `{name}`");
    let problem = Place::default().error(fault, "start a new run, or fork this one with `Resume::from_task`");
    Err(with_flag_fix(problem, "start a new run, or add --from TASK to do the work again from there"))
}

/// Resolves inputs, servers, models and state, reports everything that is missing together, and starts to record.
fn prepare<'a>(
    crew: &'a Definition,
    settings: &KickoffSettings,
    inputs: Inputs,
    start: &mut StartingPoint,
) -> Result<(Plan, LiveRun<'a>, Option<Arc<Recorder>>)> {
    let mut resources = Resources::resolve(crew, settings.llm.as_ref(), &settings.states, start.is_replay);
    resources.problems.extend_from_slice(&settings.faults.0);
    resources.problems.extend(start.warning(crew));
    resources.problems.extend(
        crew.flow
            .iter()
            .filter(|_| crew.journal().is_none() && !start.is_replay)
            .filter_map(|flow| flow.lacks_a_journal()),
    );
    resources.problems.extend(start.lacks_its_code(crew));
    resources.problems.extend(secret_labels(&settings.labels, &resources.secrets));
    let inputs = start.inputs(&resources.secrets).into_iter().chain(inputs).collect();
    resources.problems.extend(settings.until.iter().filter_map(|name| crew.check_part(name)));
    start.trial.iter().for_each(|trial| resources.isolate_memory(trial));
    let mut plan = resources.plan(&inputs)?;
    plan.until.clone_from(&settings.until);
    if start.is_replay {
        plan.until.clone_from(&start.past.start.until);
        plan.set_context_windows(&start.past.start.windows);
    }
    let attempt = NewAttempt {
        crew,
        plan: &plan,
        secrets: &resources.secrets,
        labels: &settings.labels,
        options: &settings.options,
        record: settings.record.as_deref(),
    };
    let recorder = start.begin(attempt)?.map(Arc::new);
    let mut listeners = settings.listeners.clone();
    if let Some(recorder) = recorder.clone() {
        listeners.push(Arc::new(move |event| recorder.note_event(event)));
    }
    let live = resources.start(&start.run_id, settings.person.clone(), listeners);
    if start.has_past() && !start.is_replay {
        live.warn_of_resuming();
    }
    live.report.set_dry_run(start.trial.as_ref().is_some_and(|trial| trial.is_dry));
    for part in &start.redone {
        live.report.warn(format!("`{part}` and what follows from it are done again, with their tool calls"));
    }
    Ok((plan, live, recorder))
}

/// Labels are stored and compared as they are, so none may hold a secret.
pub(crate) fn secret_labels(labels: &Labels, secrets: &Secrets) -> Vec<Problem> {
    let secret = labels.iter().filter(|(_, value)| secrets.scrub(value) != value.as_str());
    let fix = "label the run with something else, or name its variable under `not_secret`";
    secret.map(|(name, _)| Place::default().error(format!("the label `{name}` holds a secret"), fix)).collect()
}

/// Writes how the attempt ended. A run that could not be kept does not end as if it had been.
async fn close(
    recorder: &Recorder,
    report: &Report,
    outcome: Result<CrewOutput, Failure>,
) -> Result<CrewOutput, Failure> {
    let output = outcome.as_ref().map_or_else(|cause| report.conclude(Some(cause)), Clone::clone);
    match (recorder.close(&output, report).await, outcome) {
        (Err(fault), Ok(_) | Err(Failure::Paused { .. })) => Err(fault),
        (Err(fault), Err(cause)) if fault != cause => {
            report.warn(fault.to_string());
            Err(cause)
        }
        (_, outcome) => outcome,
    }
}

pub(crate) fn stopped(output: CrewOutput, cause: Failure) -> Error {
    Error::Run { cause: Box::new(cause), output: Box::new(output) }
}

fn stopped_at_once(cause: Failure) -> Error {
    stopped(Report::new(Secrets::default(), Vec::new()).conclude(Some(&cause)), cause)
}
