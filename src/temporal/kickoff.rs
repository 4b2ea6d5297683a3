//! A kickoff on Temporal: started or resumed, followed, and with its questions put to any person here.

use std::time::Duration;

use crewcore::base::problem::{Place, Problem, fail_on_errors};
use crewcore::base::secrets::Secrets;
use crewcore::step::Answer;
use crewcore::values::report::Report;
use crewtemporal::{Ending, Follower, ListedRun, RunInput, RunStatus, Start};

use super::{Temporal, failed};
use crate::journal::{Origin, check_labels, new_nonce};
use crate::kickoff::{KickoffSettings, secret_labels, stopped};
use crate::live::{ask_person, expand_all};
use crate::{CrewOutput, Error, Event, Failure, Inputs, Result, Resume, Status};

/// How long a cancelled run has to say what it had finished.
const CANCELLATION_TIMEOUT: Duration = Duration::from_secs(10);

/// The option of a kickoff that holds what a service knows of it as a job.
pub(crate) const JOB_OPTION: &str = "job";

/// Starts or resumes the run. The output holds only its id.
pub(super) async fn detach(temporal: Temporal, mut settings: KickoffSettings) -> Result<CrewOutput> {
    start(&temporal, &mut settings).await?;
    Ok(bare_output(settings.origin.run_id()))
}

pub(super) async fn follow(temporal: Temporal, mut settings: KickoffSettings) -> Result<CrewOutput> {
    let cancelled = settings.take_cancellation();
    let masks = start(&temporal, &mut settings).await?;
    let KickoffSettings { crew, listeners, person, origin, .. } = settings;
    let client = &temporal.0;
    let run_id = origin.run_id();
    let report = Report::new(Secrets::default(), listeners.clone()).of_run(run_id);
    let hear = |event: &Event| listeners.iter().for_each(|listener| listener(event));
    let mut follower =
        Follower::new(client, crew.name(), run_id, (!listeners.is_empty()).then_some(&hear as _), &report);
    let following = async {
        loop {
            let ending = follower.until_it_stops().await?;
            let Ending::Ran { output, .. } = &ending else { return Ok(ending) };
            let Some((question, person)) = output.questions.first().zip(person.as_deref()) else { return Ok(ending) };
            let Some(answer) = ask_person(person, question, run_id, &crew.0.states, &report).await else {
                return Ok(ending);
            };
            client.answer(run_id, question.id.clone(), masked(answer, &masks)).await?;
        }
    };
    let ending = tokio::select! {
        ending = following => Some(ending.map_err(failed::<crewtemporal::Error>)?),
        _ = cancelled => {
            client.cancel(run_id).await.map_err(failed)?;
            tokio::time::timeout(CANCELLATION_TIMEOUT, client.ending(run_id)).await.ok().and_then(Result::ok)
        }
    };
    match ending {
        Some(Ending::Ran { output, failure: None }) => Ok(*output),
        Some(Ending::Ran { output, failure: Some(failure) }) => Err(stopped(*output, failure)),
        Some(Ending::Refused(reason)) => {
            let (fault, fix) = reason.rsplit_once("\n  fix: ").unwrap_or((&reason, "see the worker's project"));
            Err(Place::default().error(fault, fix).into())
        }
        None => {
            let mut output = bare_output(run_id);
            output.status = Status::Cancelled;
            output.error = Some(Failure::Cancelled.to_string());
            Err(stopped(output, Failure::Cancelled))
        }
    }
}

fn bare_output(run_id: &str) -> CrewOutput {
    let mut output = CrewOutput::default();
    output.run_id = run_id.to_owned();
    output
}

/// Returns the masks for what is sent to the run. The settings are borrowed mutably only because they are not `Sync`.
async fn start(temporal: &Temporal, settings: &mut KickoffSettings) -> Result<Secrets> {
    let crew = settings.crew.clone();
    let identity = super::worker::identity(&crew.0);
    let secrets = expand_all(&crew.0).secrets;
    let inputs = settings.inputs.clone()?;
    let problems =
        [settings.faults.0.clone(), unsupported(settings, &inputs), secret_labels(&settings.labels, &secrets)];
    fail_on_errors(problems.concat())?;

    let Origin::Journal(resume) = settings.origin.clone() else {
        let nonce = new_nonce();
        let masks = secrets.marked(&nonce);
        let labels = settings.labels.clone();
        let job = settings.options.get(JOB_OPTION).cloned();
        let input = RunInput { identity, inputs: masks.scrub_inputs(inputs), nonce, previous: None, labels, job };
        temporal.0.start(settings.origin.run_id(), input, Start::New).await.map_err(failed)?;
        return Ok(masks);
    };
    let run = temporal.find(&resume.run_id).await?;
    let earlier = temporal.0.input(&run).await.map_err(failed)?;
    check_labels(&run.run_id, &earlier.labels, &settings.labels)?;
    if run.status != RunStatus::Completed && identity.objection(&earlier.identity).is_some() {
        Report::new(Secrets::default(), settings.listeners.clone()).of_run(&run.run_id).warn(
            "this crew is not as it was when the run began, and only a worker that has it as it was goes on with the run",
        );
    }
    let masks = secrets.marked(&earlier.nonce);
    decide(temporal, &resume, &masks).await?;
    revive(temporal, run, earlier).await?;
    Ok(masks)
}

pub(crate) fn unsupported(settings: &KickoffSettings, inputs: &Inputs) -> Vec<Problem> {
    let is_fork =
        matches!(&settings.origin, Origin::Journal(resume) if resume.from_task.is_some() || !inputs.is_empty());
    let features = [
        (settings.llm.is_some(), "a model of its own"),
        (!settings.states.is_empty(), "state of its own"),
        (!settings.secrets.is_empty(), "secrets of its own"),
        (settings.record.is_some() || matches!(settings.origin, Origin::Recording { .. }), "a recording"),
        // A worker of an earlier release would not know that the run is dry, and would send its calls.
        (!settings.trial.is_real() || !settings.trial.stubs.is_empty(), "a dry run or stubs"),
        (settings.until.is_some(), "a task to stop after"),
        (is_fork, "a task to start from, or new inputs"),
    ];
    let refusal = |(_, what)| Place::default().error(format!("a run on Temporal cannot take {what}"), "leave that out");
    features.into_iter().filter(|(is_set, _)| *is_set).map(refusal).collect()
}

/// Gives a run that waits its decision.
async fn decide(temporal: &Temporal, resume: &Resume, masks: &Secrets) -> Result<()> {
    if !resume.has_decision() {
        return Ok(());
    }
    let output = temporal.output(&resume.run_id).await?;
    let answered: Vec<_> = output.decisions.into_iter().map(|decision| decision.question_id).collect();
    let is_waiting = matches!(output.status, Status::Running | Status::Paused);
    let open = if is_waiting { output.questions } else { Vec::new() };
    for (question, answer) in resume.answers(open, &answered)? {
        let was_open = temporal.0.answer(&resume.run_id, question.id.clone(), masked(answer, masks)).await;
        if !was_open.map_err(failed)? {
            return Err(Error::AlreadyAnswered { run_id: resume.run_id.clone(), question_id: question.id });
        }
    }
    Ok(())
}

fn masked(mut answer: Answer, masks: &Secrets) -> Answer {
    answer.outcome.iter_mut().for_each(|outcome| masks.scrub_json(outcome));
    answer
}

/// Starts a run that had stopped again, as the crew that it was.
async fn revive(Temporal(client): &Temporal, run: ListedRun, mut input: RunInput) -> Result<()> {
    if !matches!(run.status, RunStatus::Failed | RunStatus::Cancelled | RunStatus::Terminated) {
        return Ok(());
    }
    if input.previous.is_none()
        && let Ok(Ending::Refused(reason)) = client.ending(&run.run_id).await
    {
        return Err(Place::default().error(format!("the run never began: {reason}"), "start a new one").into());
    }
    // One that was ended before it had read the earlier steps has nothing to hand on, and is only started again.
    if run.status != RunStatus::Terminated || client.has_begun(&run).await.map_err(failed)? {
        input.previous = Some(input.after(run.execution, true));
    }
    client.start(&run.run_id, input, Start::Again).await.map_err(failed)
}
