//! A run on its host: steps come in from activities, and are carried out by the live code of this process.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use crewcore::base::secrets::{Secrets, unrestored};
use crewcore::lock;
use crewcore::plan::Plan;
use crewcore::step::requests::{self, CallModel, Handler, Listed};
use crewcore::step::{Hook, Live, Objection, Request, Spending, Spent, Step, StepPath};
use crewcore::values::event::Event;
use crewcore::values::failure::{Failure, refusal, temporal_failure};
use crewcore::values::output::CrewOutput;
use crewcore::values::report::{Listener, Report};
use crewcore::values::scope::Scope;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use serde_json::{Map, Value, from_value, json};
use tokio::sync::{mpsc, oneshot};

use crate::request_deltas::{Conversations, Turn};
use crate::wire::{self, CLOSE, HostInfo, MAX_PAYLOAD_BYTES, Outcome, Reply, StepInput, too_large};

/// Room for events is left in each reply.
const MAX_OUTCOME_BYTES: usize = MAX_PAYLOAD_BYTES - MAX_EVENT_BYTES;
const MAX_EVENT_BYTES: usize = 50_000;
/// Time for the notices of cancellation to leave, before their connections are closed.
const CANCELLATION_GRACE: Duration = Duration::from_millis(300);

pub(crate) type OpenResult = Result<(HostInfo, Vec<Event>), String>;
pub(crate) type Delivery = (Value, oneshot::Sender<Reply>);

/// What a session needs of a run, beyond its live code.
#[allow(async_fn_in_trait)]
pub trait HostedRun: Live {
    fn report(&self) -> &Report;

    /// That of the crew whose step this is.
    fn source_count(&self, path: &StepPath) -> usize;

    /// It changes whenever a list of tools does.
    fn revision(&self) -> u64;

    /// Tells it what the whole run has used, of which it has seen only a part.
    fn note_spent(&self, spent: Spent);

    /// What servers spent by sampling during this step.
    fn take_sampled(&self, path: &StepPath) -> Vec<Spending>;

    /// Stops the servers, and then passes any output through the crew's hooks.
    async fn close(&self, output: Option<CrewOutput>) -> Result<Option<CrewOutput>, Failure>;
}

pub struct Session {
    pub run_id: String,
    /// With their secrets put back.
    pub inputs: Map<String, Value>,
    /// Whether the inputs have yet to pass the crew's hooks.
    pub is_first: bool,
    pub(crate) queue: String,
    pub(crate) nonce: String,
    pub(crate) masks: Secrets,
    pub(crate) unmasks: Secrets,
    pub(crate) events: Arc<Mutex<Vec<Event>>>,
    pub(crate) opened_sender: oneshot::Sender<OpenResult>,
    pub(crate) inbox: mpsc::UnboundedReceiver<Delivery>,
}

impl Session {
    /// Keeps what the workflow cannot know of, for the next reply.
    pub fn listener(&self) -> Listener {
        let events = self.events.clone();
        Arc::new(move |event| {
            let is_passing = matches!(
                event,
                Event::RunStarted { .. } | Event::Text { .. } | Event::ToolProgress { .. } | Event::ModelLoading { .. }
            );
            lock(&events).extend((!is_passing).then(|| event.clone()));
        })
    }

    pub fn refuse(self, reason: &str) {
        let _ = self.opened_sender.send(Err(self.masks.scrub(reason).into_owned()));
    }

    /// Serves until the run closes it or the worker does. Either drops the steps in hand, which cancels them.
    pub async fn serve(mut self, plan: &Plan, hosted: &impl HostedRun) {
        let opened = HostInfo {
            queue: self.queue,
            session: uuid::Uuid::new_v4().to_string(),
            windows: plan.context_windows(),
            utc_offset: jiff::ZonedDateTime::now().offset().seconds(),
            limits: plan.limits,
            has_hooks: plan.has_hooks,
            inputs: self.masks.scrub_inputs(plan.inputs.clone()),
        };
        let runner = StepRunner {
            hosted,
            has_hooks: plan.has_hooks,
            unmasks: self.unmasks,
            masks: self.masks,
            nonce: self.nonce,
            events: self.events,
            conversations: Mutex::default(),
        };
        let _ = self.opened_sender.send(Ok((opened, runner.take_events())));
        let mut in_progress = FuturesUnordered::new();
        let last = loop {
            tokio::select! {
                Some(()) = in_progress.next() => {}
                delivery = self.inbox.recv() => match delivery {
                    Some(delivery) if delivery.0["work"].get(CLOSE).is_none() => in_progress.push(runner.answer(delivery)),
                    last => break last,
                },
            }
        };
        let was_busy = !in_progress.is_empty();
        drop((in_progress, self.inbox));
        if was_busy {
            tokio::time::sleep(CANCELLATION_GRACE).await;
        }
        match last {
            Some(delivery) => runner.answer(delivery).await,
            None => drop(hosted.close(None).await),
        }
    }
}

struct StepRunner<'a, H> {
    hosted: &'a H,
    has_hooks: bool,
    masks: Secrets,
    unmasks: Secrets,
    nonce: String,
    events: Arc<Mutex<Vec<Event>>>,
    conversations: Mutex<Conversations>,
}

impl<H: HostedRun> StepRunner<'_, H> {
    /// The events since the last reply, as far as they fit. Warnings come before a server's chatter.
    fn take_events(&self) -> Vec<Event> {
        let mut events = std::mem::take(&mut *lock(&self.events));
        let mut room = MAX_EVENT_BYTES;
        events.sort_by_key(|event| matches!(event, Event::ServerLog { .. }));
        events.retain(|event| room.checked_sub(wire::size(event)).map(|left| room = left).is_some());
        events
    }

    async fn answer(&self, (mut input, mut reply): Delivery) {
        self.unmasks.scrub_json(&mut input);
        let mut sampled = Vec::new();
        let work = async {
            let input: StepInput = from_value(input)?;
            let path = input.id.clone();
            let outcome = self.carry_out(input).await;
            sampled = self.hosted.take_sampled(&path);
            outcome
        };
        let unreadable = |error| Outcome::Halt(temporal_failure(format!("the worker cannot read a step: {error}")));
        let outcome = tokio::select! {
            outcome = work => outcome.unwrap_or_else(unreadable),
            () = reply.closed() => return,
        };
        let _ = reply.send(Reply { outcome, events: self.take_events(), revision: self.hosted.revision(), sampled });
    }

    async fn carry_out(&self, input: StepInput) -> serde_json::Result<Outcome> {
        let StepInput { id, task, agent, role, work, spent } = input;
        let step = Step { path: &id, scope: Scope { task: &task, agent: &agent, role: &role } };
        let (name, request) = work.into_iter().next().unwrap_or_default();
        self.hosted.note_spent(spent);
        let mut outcome = match name.as_str() {
            CLOSE => Outcome::Done(json!(self.hosted.close(from_value(request)?).await)),
            CallModel::NAME => self.call_model(step, from_value(request)?).await,
            _ => requests::dispatch(&name, request, StepHandler { runner: self, step }).await?,
        };
        if let Outcome::Done(done) = &mut outcome {
            self.masks.scrub_json(done);
            let bytes = wire::size(done);
            if bytes > MAX_OUTCOME_BYTES {
                return Ok(Outcome::Halt(too_large(&format!("the outcome of the step {id}"), bytes)));
            }
        }
        Ok(outcome)
    }

    async fn call_model(&self, step: Step<'_>, turn: Turn) -> Outcome {
        let is_whole = lock(&self.conversations).advance(step.path, turn);
        let Some(mut request) = lock(&self.conversations).request(step.path).filter(|_| is_whole) else {
            return Outcome::Miss;
        };
        if self.has_hooks
            && let Err(reason) = self.hosted.run_hook(step, Hook::BeforeModel(&mut request)).await
        {
            return Outcome::Halt(refusal(format!("a model request of the task `{}`", step.task_name()), reason));
        }
        Outcome::Done(json!(self.hosted.call_model(step, &request).await))
    }
}

struct StepHandler<'a, H> {
    runner: &'a StepRunner<'a, H>,
    step: Step<'a>,
}

impl<H: HostedRun> Handler for StepHandler<'_, H> {
    type Output = Outcome;

    async fn handle<R: Request>(self, request: R) -> Outcome {
        let StepRunner { hosted, nonce, .. } = self.runner;
        if request.sources().iter().any(|source| *source >= hosted.source_count(self.step.path)) {
            return Outcome::Halt(temporal_failure("a step names a server that this worker's crew lacks".to_owned()));
        }
        let question = request.side_effect(self.step).map(|effect| effect.question);
        if let Some(fault) = question.as_ref().and_then(|question| unrestored(&question.arguments, nonce)) {
            return Outcome::Halt(temporal_failure(fault));
        }
        // The model may have had its list from another worker, whose filters and guards were not ours.
        let outcome = match request.check(*hosted, self.step).await {
            Ok(()) => json!(request.perform(*hosted, self.step).await),
            Err(Objection::Outcome(outcome)) => json!(outcome),
            Err(Objection::NeedsApproval) => return Outcome::NeedsApproval,
            Err(Objection::Halt(failure)) => return Outcome::Halt(failure),
        };
        // A side effect has happened, so it must have an outcome even if its own cannot be sent.
        if let Some(question) = question
            && let bytes = wire::size(&outcome)
            && bytes > MAX_OUTCOME_BYTES
        {
            let what = format!("the call to `{}` was made, but its result", question.tool.unwrap_or_default());
            let message = too_large(&what, bytes).to_string();
            hosted.report().warn(&message);
            return Outcome::Done(R::error_outcome(&message).map_or(outcome, |error| json!(error)));
        }
        Outcome::Done(outcome)
    }
}
