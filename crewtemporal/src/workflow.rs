//! The workflow: it takes up any earlier execution, finds a host, and drives the loop to an ending.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use crewcore::base::secrets::Secrets;
use crewcore::lock;
use crewcore::plan::Plan;
use crewcore::values::event::Event;
use crewcore::values::failure::{Failure, on_temporal, paused};
use crewcore::values::output::{CrewOutput, Status};
use crewcore::values::question::Question;
use crewcore::values::report::Report;
use serde_json::Value;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{
    ActivityOptions, ApplicationFailure, ContinueAsNewOptions, SyncWorkflowContext, WorkflowContext,
    WorkflowContextView, WorkflowResult, WorkflowTermination,
};

use crate::Workshop;
use crate::activities::Activities;
use crate::dispatch::{Dispatch, Stop};
use crate::memory::{Memory, Page, Step};
use crate::wire::{self, Ending, MAX_PAYLOAD_BYTES, Order, Previous, Progress, too_large};

/// Every outcome is carried into the next execution, whose history may hold 50 MB.
const MAX_CARRIED_BYTES: usize = 32_000_000;

#[workflow]
pub struct CrewRun {
    pub(crate) workshop: Arc<dyn Workshop>,
    pub(crate) report: Arc<Report>,
    pub(crate) events: Arc<Mutex<Vec<Event>>>,
    /// The events before this one repeat what an earlier execution had said.
    pub(crate) first_new_event: usize,
    pub(crate) memory: Memory,
    pub(crate) questions: Vec<Question>,
    pub(crate) is_paused: bool,
}

impl CrewRun {
    pub(crate) fn new(workshop: Arc<dyn Workshop>) -> Self {
        let events = Arc::<Mutex<Vec<Event>>>::default();
        let heard = events.clone();
        let listener = Arc::new(move |event: &Event| lock(&heard).push(event.clone()));
        let report = Arc::new(Report::new(workshop.secrets().clone(), vec![listener]));
        let (first_new_event, memory, questions, is_paused) = Default::default();
        Self { workshop, report, events, first_new_event, memory, questions, is_paused }
    }
}

#[workflow_methods(factory_only)]
impl CrewRun {
    #[run(name = "crewkit")]
    pub async fn run(ctx: &mut WorkflowContext<Self>, order: Order) -> WorkflowResult<Ending> {
        let workshop = ctx.state(|run| run.workshop.clone());
        if let Some(objection) = workshop.identity().objection(&order.identity) {
            workshop.warn(format!("the run {} is refused: {objection}", ctx.workflow_id()));
            if order.previous.is_none() && !ctx.is_replaying() {
                return end(Ending::Refused(objection));
            }
            // A run that is under way waits for a worker that can go on with it.
            ctx.force_task_fail(objection);
            return std::future::pending().await;
        }
        let nonce = order.nonce.clone();
        ctx.state_mut(|run| run.memory.state.nonce = nonce);
        if let Some(previous) = &order.previous {
            recall(ctx, previous).await?;
        }
        let masks = workshop.secrets().marked(&ctx.state(|run| run.memory.state.nonce.clone()));
        match sit(ctx, &*workshop, &order, &masks).await {
            Some(ending) => end(fitted(ending, &masks)),
            None => {
                let previous = Some(Previous { execution: ctx.run_id().to_owned(), had_stopped: false });
                let order = Order { previous, ..order };
                match ctx.continue_as_new(order, ContinueAsNewOptions::default())? {}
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
        fitted(Ending::Ran { output, failure }, &self.workshop.secrets().marked(&self.memory.state.nonce))
    }

    #[query]
    pub fn memory(&self, _ctx: &WorkflowContextView, from: usize) -> Page {
        self.memory.page(from)
    }

    /// Answers the question with this id. No outcome means that its call is sent again. False if it is not open.
    #[update]
    pub fn settle(&mut self, _ctx: &mut SyncWorkflowContext<Self>, answer: (String, Option<Value>)) -> bool {
        let (id, outcome) = answer;
        let Some(position) = self.questions.iter().position(|question| question.id == id) else { return false };
        self.questions.remove(position);
        self.is_paused = false;
        self.memory.state.sent.remove(&id);
        outcome.into_iter().for_each(|outcome| self.memory.keep(&id, Step { outcome, failed: false }));
        true
    }
}

async fn recall(ctx: &WorkflowContext<CrewRun>, previous: &Previous) -> WorkflowResult<()> {
    loop {
        let from = ctx.state(|run| run.memory.steps.len());
        let options = ActivityOptions::with_start_to_close_timeout(Duration::from_secs(120))
            .summary("Read the earlier steps".to_owned());
        let options = options.cancellation_token(temporalio_sdk::WorkflowCancellationToken::new()).build();
        match ctx.execute_activity(Activities::recall, (previous.execution.clone(), from), options).await? {
            Page::Steps(steps) => {
                ctx.state_mut(|run| steps.into_iter().for_each(|(id, step)| run.memory.keep(&id, step)))
            }
            Page::State(state) => {
                ctx.state_mut(|run| {
                    run.memory.state = *state;
                    if previous.had_stopped {
                        run.memory.ready_for_retry();
                    }
                });
                return Ok(());
            }
        }
    }
}

/// `None` if the run is to continue as new.
async fn sit(
    ctx: &WorkflowContext<CrewRun>,
    workshop: &dyn Workshop,
    order: &Order,
    masks: &Secrets,
) -> Option<Ending> {
    let (report, spec) = (ctx.state(|run| run.report.clone()), workshop.spec());
    report.start(ctx.workflow_id().to_owned(), spec.name(), spec.tasks.keys().cloned().collect());
    ctx.state(|run| run.memory.state.warnings.clone()).into_iter().for_each(|warning| report.warn(warning));
    let (dispatch, is_continued) = (
        Dispatch::new(ctx, workshop, order, masks),
        order.previous.as_ref().is_some_and(|previous| !previous.had_stopped),
    );
    let opened = match ctx.state(|run| run.memory.state.opened.clone()).filter(|_| is_continued) {
        Some(opened) => Ok(opened),
        None => dispatch.open().await,
    };
    let plan = opened.and_then(|opened| {
        let mut plan = Plan::new(spec, workshop.wiring(), &opened.inputs).map_err(|error| error.to_string())?;
        plan.agents.iter_mut().for_each(|agent| agent.context_window = opened.windows.get(&agent.name).copied());
        Ok(Plan { limits: opened.limits, has_hooks: opened.has_hooks, ..plan })
    });
    let plan = match plan {
        Ok(plan) => plan,
        Err(reason) => return Some(Ending::Refused(reason)),
    };
    let failure = match dispatch.drive(&plan, is_continued).await {
        Ok(()) => None,
        Err(Stop::Failure(failure)) => Some(failure),
        Err(Stop::Continue) if ctx.state(|run| run.memory.bytes) <= MAX_CARRIED_BYTES => {
            let (clock, warnings) = (dispatch.clock(), report.conclude(None).warnings.into_iter().take(100).collect());
            ctx.state_mut(|run| (run.memory.state.clock, run.memory.state.warnings) = (clock, warnings));
            return None;
        }
        Err(Stop::Continue) => Some(on_temporal(format!(
            "the run's replies and results have passed {MAX_CARRIED_BYTES} bytes, which is all that a history can carry\n  fix: split it into several runs"
        ))),
    };
    let for_hooks = (failure.is_none() && plan.has_hooks).then(|| Box::new(report.conclude(None)));
    let (changed, failure) = match (dispatch.close(for_hooks).await, failure) {
        (Ok(changed), None) => (changed, None),
        (closed, failure) => (None, failure.or(closed.err())),
    };
    Some(Ending::Ran { output: changed.unwrap_or_else(|| Box::new(report.conclude(failure.as_ref()))), failure })
}

/// Without secrets, and small enough to send. One that is too large keeps as many of its last tasks as fit, and is a
/// failure unless it only waits for a person.
fn fitted(ending: Ending, masks: &Secrets) -> Ending {
    let mut value = serde_json::json!(ending);
    masks.scrub_json(&mut value);
    let (bytes, ending) = (wire::size(&value), serde_json::from_value(value).unwrap_or(ending));
    let Ending::Ran { output: whole, failure } = &ending else { return ending };
    if bytes <= MAX_PAYLOAD_BYTES {
        return ending;
    }
    let mut output = Box::new(CrewOutput::default());
    // The questions are sent three times: by themselves, in the failure, and in its text.
    let fits = |_: &Failure| 3 * wire::size(&whole.questions) < MAX_PAYLOAD_BYTES - wire::PAGE_BYTES;
    let pause = failure.clone().filter(|_| whole.status == Status::Paused).filter(fits);
    if pause.is_some() {
        (output.status, output.questions) = (Status::Paused, whole.questions.clone());
    }
    let failure = pause.unwrap_or_else(|| too_large("the run's output", bytes));
    (output.run_id, output.usage, output.error) = (whole.run_id.clone(), whole.usage, Some(failure.to_string()));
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
