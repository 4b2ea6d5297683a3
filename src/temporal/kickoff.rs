//! A kickoff on Temporal: started or resumed, followed, and with its questions put to any person here.

use std::time::Duration;

use crewcore::base::panics::catch_panic;
use crewcore::base::problem::{Place, fail_on_errors};
use crewcore::base::secrets::Secrets;
use crewcore::values::event::Event;
use crewcore::values::report::Report;
use crewcore::values::scope::Scope;
use crewtemporal::{Ending, Follower, Identity, Listed, Previous, Standing};
use futures::future::select_all;
use serde_json::{Value, json};

use super::{Temporal, failed};
use crate::internal::project::expanded;
use crate::journal::entry::Entry;
use crate::journal::history::Open;
use crate::journal::{Origin, new_nonce, new_run_id};
use crate::local::{Order, stopped};
use crate::{Approval, CrewOutput, Failure, Question, QuestionKind, Result, Resume, Review, ToolCall};

/// How long a cancelled run has to say what it had finished.
const FAREWELL: Duration = Duration::from_secs(10);

pub(crate) struct Placement {
    temporal: Temporal,
    is_followed: bool,
}

impl Placement {
    pub(super) fn followed(temporal: &Temporal) -> Self {
        Self { temporal: temporal.clone(), is_followed: true }
    }

    pub(crate) fn detached(temporal: &Temporal) -> Self {
        Self { temporal: temporal.clone(), is_followed: false }
    }
}

pub(crate) async fn execute(Placement { temporal, is_followed }: Placement, order: &mut Order) -> Result<CrewOutput> {
    let cancelled = select_all(std::mem::take(&mut order.cancellations));
    let (crew, listeners, person) = (order.crew.clone(), order.listeners.clone(), order.person.clone());
    let (identity, secrets) = (Identity::of(&crew.0.spec, &crew.0.wiring), expanded(&crew).secrets);
    let (inputs, mut problems) = (order.inputs.clone()?, order.faults.0.clone());
    let is_fork = matches!(&order.origin, Origin::Journal(resume) if resume.from_task.is_some() || !inputs.is_empty());
    for (is_set, what) in [
        (order.llm.is_some(), "a model of its own"),
        (!order.states.is_empty(), "state of its own"),
        (order.record.is_some() || matches!(order.origin, Origin::Recording(_)), "a recording"),
        (is_fork, "a task to start from, or new inputs"),
    ] {
        problems.extend(
            is_set.then(|| Place::default().error(format!("a run on Temporal cannot take {what}"), "leave that out")),
        );
    }
    fail_on_errors(problems)?;

    let report = Report::new(Secrets::default(), listeners.clone());
    let (run_id, masks) = match order.origin.clone() {
        Origin::Journal(resume) => {
            let run = temporal.find(&resume.run_id).await?;
            let earlier = temporal.0.order(&run).await.map_err(failed)?;
            if run.standing != Standing::Completed && identity != earlier.identity {
                report.warn("this crew is not as it was when the run began, and only a worker that has it as it was goes on with the run");
            }
            let masks = secrets.marked(&earlier.nonce);
            decide(&temporal, &run, &resume, &masks).await?;
            revive(&temporal, run, earlier).await?;
            (resume.run_id, masks)
        }
        origin => {
            let run_id = if let Origin::New(run_id) = origin { run_id } else { new_run_id() };
            let nonce = new_nonce();
            let masks = secrets.marked(&nonce);
            let order = crewtemporal::Order { identity, inputs: masks.scrub_inputs(inputs), nonce, previous: None };
            temporal.0.start(&run_id, order).await.map_err(failed)?;
            (run_id, masks)
        }
    };
    let mut bare = CrewOutput::default();
    bare.run_id.clone_from(&run_id);
    if !is_followed {
        return Ok(bare);
    }

    let hear = |event: &Event| listeners.iter().for_each(|listener| listener(event));
    let mut follower =
        Follower::new(&temporal.0, crew.name(), &run_id, (!listeners.is_empty()).then_some(&hear as _), &report);
    let following = async {
        loop {
            let ending = follower.until_it_stops().await?;
            let Ending::Ran { output, .. } = &ending else { return Ok(ending) };
            let Some((question, person)) = output.questions.first().zip(person.as_deref()) else { return Ok(ending) };
            let Some(mut answer) = ask(person, question, &crew, &run_id).await else { return Ok(ending) };
            masks.scrub_json(&mut answer);
            temporal.0.settle(&run_id, question.id.clone(), Some(answer)).await?;
        }
    };
    let ending = tokio::select! {
        ending = following => Some(ending.map_err(failed)?),
        _ = cancelled => {
            temporal.0.cancel(&run_id).await.map_err(failed)?;
            tokio::time::timeout(FAREWELL, temporal.0.ending(&run_id)).await.ok().and_then(|ending| ending.flatten().ok())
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
            (bare.status, bare.error) = (crate::Status::Cancelled, Some(Failure::Cancelled.to_string()));
            Err(stopped(bare, Failure::Cancelled))
        }
    }
}

/// Gives a run that waits its decision.
async fn decide(temporal: &Temporal, run: &Listed, resume: &Resume, masks: &Secrets) -> Result<()> {
    let waits = matches!(run.standing, Standing::Running | Standing::Paused) && resume.has_decision();
    let questions = if waits { temporal.output(&run.run_id).await?.questions } else { Vec::new() };
    let open: Vec<_> =
        questions.into_iter().map(|question| Open { question, was_shown: true, safe_to_repeat: false }).collect();
    for entry in resume.settle(&open)? {
        let (id, mut outcome) = match entry {
            Entry::Step(step) => (step.id, Some(step.outcome)),
            Entry::Released(id) => (id, None),
            _ => continue,
        };
        outcome.iter_mut().for_each(|outcome| masks.scrub_json(outcome));
        temporal.0.settle(&run.run_id, id, outcome).await.map_err(failed)?;
    }
    Ok(())
}

/// Starts a run that had stopped again, as the crew that it was.
async fn revive(Temporal(client): &Temporal, run: Listed, mut order: crewtemporal::Order) -> Result<()> {
    if !matches!(run.standing, Standing::Failed | Standing::Cancelled | Standing::Terminated) {
        return Ok(());
    }
    if order.previous.is_none()
        && let Ok(Ok(Ending::Refused(reason))) = client.ending(&run.run_id).await
    {
        return Err(Place::default().error(format!("the run never began: {reason}"), "start a new one").into());
    }
    // One that was ended before it had read the earlier steps has nothing to hand on, and is only started again.
    if run.standing != Standing::Terminated || client.has_begun(&run).await.map_err(failed)? {
        order.previous = Some(Previous { execution: run.execution, had_stopped: true });
    }
    client.start(&run.run_id, order).await.map_err(failed)
}

/// The person's answer, if there is one.
async fn ask(person: &dyn crate::Person, question: &Question, crew: &crate::Crew, run_id: &str) -> Option<Value> {
    let context = crew.0.states.context(run_id, Scope { task: &question.task, agent: "", role: &question.agent });
    match question.kind {
        QuestionKind::Approval => {
            let call = ToolCall::new(question.tool.clone()?, question.arguments.clone());
            catch_panic(person.approve(&context, &call))
                .await
                .ok()
                .filter(|answer| *answer != Approval::Unanswered)
                .map(|answer| json!(answer))
        }
        QuestionKind::Review => catch_panic(person.review(&context, question.answer.as_ref()?))
            .await
            .ok()
            .filter(|answer| *answer != Review::Unanswered)
            .map(|answer| json!(answer)),
        _ => None,
    }
}
