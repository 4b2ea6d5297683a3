//! The workflow: it takes up any earlier execution, finds a host, and drives the loop to an ending.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use crewcore::base::secrets::Secrets;
use crewcore::lock;
use crewcore::plan::Plan;
use crewcore::step::{Answer, Backend, Record, StepPath};
use crewcore::values::event::Event;
use crewcore::values::failure::{Failure, paused, temporal_failure};
use crewcore::values::output::{CrewOutput, Status};
use crewcore::values::question::Question;
use crewcore::values::report::Report;
use serde_json::Value;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{
    ActivityOptions, ApplicationFailure, ContinueAsNewOptions, SyncWorkflowContext, WorkflowContext,
    WorkflowContextView, WorkflowResult, WorkflowTermination,
};

use crate::activities::Activities;
use crate::backend::{Stop, WorkflowBackend};
use crate::checkpoint::{Checkpoint, Page};
use crate::host_client::Host;
use crate::wire::{self, Ending, MAX_PAYLOAD_BYTES, Previous, Progress, RunInput, too_large};
use crate::{WorkerCrew, crew_for};

/// Every outcome is carried into the next execution, whose history may hold 50 MB.
const MAX_CARRIED_BYTES: usize = 32_000_000;

#[workflow]
pub struct CrewRun {
    pub(crate) crew: Arc<dyn WorkerCrew>,
    pub(crate) report: Arc<Report>,
    pub(crate) events: Arc<Mutex<Vec<Event>>>,
    /// The events before this one repeat what an earlier execution had said.
    pub(crate) first_new_event: usize,
    pub(crate) checkpoint: Checkpoint,
    pub(crate) questions: Vec<Question>,
    pub(crate) is_paused: bool,
}

impl CrewRun {
    pub(crate) fn new(crew: Arc<dyn WorkerCrew>) -> Self {
        let events = Arc::<Mutex<Vec<Event>>>::default();
        let heard = events.clone();
        let listener = Arc::new(move |event: &Event| lock(&heard).push(event.clone()));
        let report = Arc::new(Report::new(crew.secrets().clone(), vec![listener]));
        Self {
            crew,
            report,
            events,
            first_new_event: 0,
            checkpoint: Checkpoint::default(),
            questions: Vec::new(),
            is_paused: false,
        }
    }
}

#[workflow_methods(factory_only)]
impl CrewRun {
    #[run(name = "crewkit")]
    pub async fn run(ctx: &mut WorkflowContext<Self>, input: RunInput) -> WorkflowResult<Ending> {
        let crew = ctx.state(|run| crew_for(&run.crew, &input.identity));
        ctx.state_mut(|run| run.crew = crew.clone());
        if let Some(objection) = crew.identity().objection(&input.identity) {
            crew.warn(ctx.workflow_id(), format!("the run {} is refused: {objection}", ctx.workflow_id()));
            if input.previous.is_none() && !ctx.is_replaying() {
                return end(Ending::Refused(objection));
            }
            // A run that is under way waits for a worker that can go on with it.
            ctx.force_task_fail(objection);
            return std::future::pending().await;
        }
        let nonce = input.nonce.clone();
        ctx.state_mut(|run| run.checkpoint.state.nonce = nonce);
        if let Some(previous) = &input.previous {
            load_checkpoint(ctx, previous).await?;
        }
        let masks = crew.secrets().marked(&ctx.state(|run| run.checkpoint.state.nonce.clone()));
        match execute(ctx, &*crew, &input, &masks).await {
            Some(ending) => end(within_payload_limit(ending, &masks)),
            None => {
                let previous = Some(input.after(ctx.run_id().to_owned(), false));
                let input = RunInput { previous, ..input };
                match ctx.continue_as_new(input, ContinueAsNewOptions::default())? {}
            }
        }
    }

    /// The events from this one on.
    #[query]
    pub fn progress(&self, ctx: &WorkflowContextView, from: usize) -> Progress {
        let all = lock(&self.events);
        let from = from.max(self.first_new_event).min(all.len());
        let mut events = wire::page(all[from..].iter().cloned());
        let next = from + events.len();
        events.retain(|event| wire::size(event) < MAX_PAYLOAD_BYTES);
        Progress {
            execution: ctx.run_id().to_owned(),
            events,
            next,
            has_more: next < all.len(),
            is_paused: self.is_paused,
        }
    }

    /// The output so far, with any open questions.
    #[query]
    pub fn snapshot(&self, _ctx: &WorkflowContextView) -> Ending {
        let failure = (!self.questions.is_empty()).then(|| paused(self.questions.clone()));
        let output = Box::new(self.report.conclude(failure.as_ref()));
        within_payload_limit(Ending::Ran { output, failure }, &self.crew.secrets().marked(&self.checkpoint.state.nonce))
    }

    /// A page of the checkpoint. Histories of the first release ask for it by this name.
    #[query(name = "memory")]
    pub fn checkpoint_page(&self, _ctx: &WorkflowContextView, from: usize) -> Page {
        self.checkpoint.page(from)
    }

    /// Answers the question with this id. False if it is not open.
    #[update]
    pub fn answer(&mut self, _ctx: &mut SyncWorkflowContext<Self>, answer: (String, Answer)) -> bool {
        self.take_answer(&answer.0, answer.1)
    }

    /// How the first release answered a question. Its histories hold this update.
    #[update(name = "settle")]
    pub fn answer_anonymously(
        &mut self,
        _ctx: &mut SyncWorkflowContext<Self>,
        answer: (String, Option<Value>),
    ) -> bool {
        self.take_answer(&answer.0, Answer { outcome: answer.1, decision: None })
    }
}

impl CrewRun {
    fn take_answer(&mut self, id: &str, answer: Answer) -> bool {
        let Some(position) = self.questions.iter().position(|question| question.id == id) else { return false };
        let question = self.questions.remove(position);
        self.is_paused = false;
        let path = id.into();
        self.checkpoint.log.state.in_flight.remove(&path);
        if let Some(outcome) = answer.outcome {
            self.checkpoint.add(path, &Record::of_answer(&question, outcome));
        }
        if let Some(decision) = answer.decision {
            self.report.question_answered(&decision);
            self.checkpoint.log.state.decisions.push(decision);
        }
        true
    }
}

async fn load_checkpoint(ctx: &WorkflowContext<CrewRun>, previous: &Previous) -> WorkflowResult<()> {
    loop {
        let from = ctx.state(|run| run.checkpoint.log.records().len());
        let options = ActivityOptions::with_start_to_close_timeout(Duration::from_secs(120))
            .summary("Read the earlier steps".to_owned());
        let options = options.cancellation_token(temporalio_sdk::WorkflowCancellationToken::new()).build();
        let page = ctx.execute_activity(Activities::recall, (previous.execution.clone(), from), options).await?;
        if ctx.state_mut(|run| run.checkpoint.absorb(page)) {
            break;
        }
    }
    if previous.had_stopped {
        ctx.state_mut(|run| run.checkpoint.prepare_to_resume());
    }
    Ok(())
}

/// `None` if the run is to continue as new.
async fn execute(
    ctx: &WorkflowContext<CrewRun>,
    crew: &dyn WorkerCrew,
    input: &RunInput,
    masks: &Secrets,
) -> Option<Ending> {
    let report = ctx.state(|run| run.report.clone());
    let spec = crew.spec();
    report.start(ctx.workflow_id().to_owned(), spec.name(), crew.parts());
    ctx.state(|run| run.checkpoint.state.warnings.clone()).into_iter().for_each(|warning| report.warn(warning));
    for decision in ctx.state(|run| run.checkpoint.log.state.decisions.clone()) {
        report.question_answered(&decision);
    }
    let host = Host::new(ctx, input, masks);
    let backend = WorkflowBackend::new(ctx, crew, &host);
    let is_continued = input.previous.as_ref().is_some_and(|previous| !previous.had_stopped);
    let opened = match ctx.state(|run| run.checkpoint.state.opened.clone()).filter(|_| is_continued) {
        Some(opened) => Ok(opened),
        None => host.open().await,
    };
    let plan = opened.and_then(|opened| {
        let mut plan =
            Plan::new(spec, crew.wiring_at(&StepPath::root()), &opened.inputs).map_err(|error| error.to_string())?;
        plan.set_context_windows(&opened.windows);
        plan.limits = opened.limits;
        plan.has_hooks = opened.has_hooks;
        Ok(plan)
    });
    let plan = match plan {
        Ok(plan) => plan,
        Err(reason) => return Some(Ending::Refused(reason)),
    };
    let failure = match backend.run(&plan, is_continued).await {
        Ok(()) => None,
        Err(Stop::Failure(failure)) => Some(failure),
        Err(Stop::ContinueAsNew) if ctx.state(|run| run.checkpoint.bytes) <= MAX_CARRIED_BYTES => {
            let clock = backend.clock();
            ctx.state_mut(|run| {
                run.checkpoint.state.clock = clock;
                run.checkpoint.state.warnings = report.conclude(None).warnings.into_iter().take(100).collect();
            });
            return None;
        }
        Err(Stop::ContinueAsNew) => Some(temporal_failure(format!(
            "the run's replies and results have passed {MAX_CARRIED_BYTES} bytes, which is all that a history can carry\n  fix: split it into several runs"
        ))),
    };
    let for_hooks = (failure.is_none() && plan.has_hooks).then(|| Box::new(report.conclude(None)));
    let (changed, failure) = match (host.close(for_hooks).await, failure) {
        (Ok(changed), None) => (changed, None),
        (closed, failure) => (None, failure.or(closed.err())),
    };
    Some(Ending::Ran { output: changed.unwrap_or_else(|| Box::new(report.conclude(failure.as_ref()))), failure })
}

/// Without secrets, and small enough to send. One that is too large keeps as many of its last tasks as fit, and is a
/// failure unless it only waits for a person.
fn within_payload_limit(ending: Ending, masks: &Secrets) -> Ending {
    let mut value = serde_json::json!(ending);
    masks.scrub_json(&mut value);
    let bytes = wire::size(&value);
    let ending = serde_json::from_value(value).unwrap_or(ending);
    let Ending::Ran { output: whole, failure } = &ending else { return ending };
    if bytes <= MAX_PAYLOAD_BYTES {
        return ending;
    }
    let mut output = Box::new(CrewOutput::default());
    // The questions are sent three times: by themselves, in the failure, and in its text.
    let fits = |_: &Failure| 3 * wire::size(&whole.questions) < MAX_PAYLOAD_BYTES - wire::PAGE_BYTES;
    let pause = failure.clone().filter(|_| whole.status == Status::Paused).filter(fits);
    if pause.is_some() {
        output.status = Status::Paused;
        output.questions = whole.questions.clone();
    }
    let failure = pause.unwrap_or_else(|| too_large("the run's output", bytes));
    output.run_id = whole.run_id.clone();
    output.usage = whole.usage;
    output.error = Some(failure.to_string());
    output.tasks = wire::page(whole.tasks.iter().rev().filter(|task| wire::size(task) < wire::PAGE_BYTES).cloned());
    output.tasks.reverse();
    Ending::Ran { output, failure: Some(failure) }
}

/// Temporal's own status tells how the run ended, and the ending travels in the details.
fn end(ending: Ending) -> WorkflowResult<Ending> {
    let reason = match &ending {
        Ending::Ran { output, .. } if output.status == Status::Completed => return Ok(ending),
        Ending::Ran { failure: Some(Failure::Cancelled), .. } => {
            return Err(WorkflowTermination::cancelled_with_details(ending));
        }
        Ending::Ran { output, .. } => output.error.clone().unwrap_or_default(),
        Ending::Refused(reason) => reason.clone(),
    };
    let failure =
        ApplicationFailure::builder(crewcore::base::text::excerpt(&reason, 1000)).non_retryable(true).details(ending);
    Err(WorkflowTermination::failed_application(failure.build()))
}
