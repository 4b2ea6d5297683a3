//! Sending errands to a run's host, finding another when it is lost, and stopping the loop from outside.
//!
//! A branch that cannot go on waits. The loop is stopped only once nothing is in flight, unless the run is cancelled.

use std::cell::{Cell, RefCell};
use std::future::{pending, poll_fn};
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, SystemTime};

use crewcore::base::secrets::Secrets;
use crewcore::base::text::excerpt;
use crewcore::lock;
use crewcore::plan::Plan;
use crewcore::run::run_crew;
use crewcore::step::effects::EffectId;
use crewcore::step::meter::Meter;
use crewcore::values::failure::{Failure, on_temporal};
use crewcore::values::output::CrewOutput;
use crewcore::values::question::Question;
use crewcore::values::report::Report;
use crewcore::values::scope::Scope;
use serde_json::{Value, json};
use temporalio_common::RetryPolicy;
use temporalio_sdk::{
    ActivityOptions, MemoValue, TimeoutType, WaitConditionOptions, WorkflowCancellationToken, WorkflowContext,
};

use crate::Workshop;
use crate::activities::Activities;
use crate::turns::Conversations;
use crate::wire::{self, Errand, MAX_PAYLOAD_BYTES, Open, Opened, Order, Outcome, Work, too_large};
use crate::workflow::CrewRun;

/// A host that takes no errand, or gives no sign of life during one, for this long is lost.
const LOST_AFTER: Duration = Duration::from_secs(20);
/// Models and tools have time limits of their own.
const LONGEST_ERRAND: Duration = Duration::from_secs(7 * 24 * 3600);
/// All that one workflow task sends must fit a message of 4 MB.
const MAX_BYTES_IN_FLIGHT: usize = 3_000_000;
/// About half of what ends a workflow.
const MAX_HISTORY_EVENTS: u32 = 25_000;
const MAX_HISTORY_BYTES: usize = 40_000_000;

pub(crate) enum Stop {
    Failure(Failure),
    Continue,
}

pub(crate) enum Sent {
    Done(Value),
    Miss,
    /// The host is lost. `true` if it may have begun the errand.
    Lost(bool),
}

pub(crate) struct Dispatch<'a> {
    pub ctx: &'a WorkflowContext<CrewRun>,
    pub workshop: &'a dyn Workshop,
    pub report: Arc<Report>,
    pub meter: RefCell<Meter>,
    pub conversations: RefCell<Conversations>,
    /// It grows whenever a list of tools may have changed.
    pub epoch: Cell<u64>,
    order: &'a Order,
    masks: &'a Secrets,
    host_revision: Cell<u64>,
    in_flight: Cell<usize>,
    bytes_in_flight: Cell<usize>,
    /// The activities in flight that look for a host.
    searches: Cell<usize>,
    /// The size of the steps that this execution began with, and of its own errands and replies.
    carried_bytes: usize,
    own_bytes: Cell<usize>,
    stop: RefCell<Option<Stop>>,
    /// The run's own time at the last moment when it started or stopped running, and that moment if it runs now.
    clock: Cell<(Duration, Option<SystemTime>)>,
}

/// An activity in flight, which is cancelled if this is dropped first.
struct Flight<'a> {
    /// What it has added to each of these counts.
    counted: [(&'a Cell<usize>, usize); 2],
    cancellation: WorkflowCancellationToken,
}

impl Drop for Flight<'_> {
    fn drop(&mut self) {
        self.counted.iter().for_each(|(count, share)| count.update(|count| count - share));
        self.cancellation.cancel();
    }
}

impl<'a> Dispatch<'a> {
    pub fn new(
        ctx: &'a WorkflowContext<CrewRun>,
        workshop: &'a dyn Workshop,
        order: &'a Order,
        masks: &'a Secrets,
    ) -> Self {
        let (report, carried_bytes, time) =
            ctx.state(|run| (run.report.clone(), run.memory.bytes, run.memory.state.clock));
        let (meter, conversations, epoch, host_revision, in_flight, bytes_in_flight, searches, own_bytes, stop) =
            Default::default();
        let clock = Cell::new((time, ctx.workflow_time()));
        Self {
            ctx,
            workshop,
            report,
            meter,
            conversations,
            epoch,
            order,
            masks,
            host_revision,
            in_flight,
            bytes_in_flight,
            searches,
            carried_bytes,
            own_bytes,
            stop,
            clock,
        }
    }

    pub async fn drive(&self, plan: &Plan, is_continued: bool) -> Result<(), Stop> {
        let (mut run, mut cancelled) = (Box::pin(run_crew(self, plan)), pin!(self.ctx.cancelled()));
        let (mut is_reading_back, mut was_paused) = (is_continued, false);
        let outcome = poll_fn(|context| {
            if cancelled.as_mut().poll(context).is_ready() {
                return Poll::Ready(Err(Stop::Failure(Failure::Cancelled)));
            }
            let progress = run.as_mut().poll(context).map_err(Stop::Failure);
            if std::mem::take(&mut is_reading_back) {
                self.ctx.state_mut(|run| run.first_new_event = lock(&run.events).len());
            }
            let is_idle = progress.is_pending() && self.in_flight.get() == 0;
            if let Some(stop) = self.stop.borrow_mut().take_if(|_| is_idle) {
                return Poll::Ready(Err(stop));
            }
            let is_paused = is_idle && self.ctx.state(|run| !run.questions.is_empty());
            if is_paused != self.ctx.state(|run| run.is_paused) {
                self.ctx.state_mut(|run| run.is_paused = is_paused);
            }
            if is_paused != std::mem::replace(&mut was_paused, is_paused) {
                let _ = self.ctx.upsert_memo([("paused", Some(MemoValue::new(is_paused)))]);
            }
            progress
        })
        .await;
        self.ctx.state_mut(|run| (run.questions, run.is_paused) = (Vec::new(), false));
        outcome
    }

    pub fn clock(&self) -> Duration {
        let (time, since) = self.clock.get();
        time + since
            .zip(self.ctx.workflow_time())
            .and_then(|(since, now)| now.duration_since(since).ok())
            .unwrap_or_default()
    }

    pub async fn until(&self, holds: impl Fn(&CrewRun) -> bool) {
        let options = WaitConditionOptions::builder().cancellation_token(WorkflowCancellationToken::new()).build();
        let _ = self.ctx.wait_condition_with_options(holds, options).await;
    }

    /// Waits for a person to settle `question`. No time limit runs meanwhile.
    pub async fn ask(&self, question: Question) {
        let id = question.id.clone();
        self.clock.set((self.clock(), None));
        self.ctx.state_mut(|run| run.questions.push(question));
        self.until(|run| run.questions.iter().all(|question| question.id != id)).await;
        if self.ctx.state(|run| run.questions.is_empty()) {
            self.clock.set((self.clock(), self.ctx.workflow_time()));
        }
    }

    /// Stops this branch, and any other at its next errand.
    pub async fn halt<T>(&self, stop: Stop) -> T {
        if !matches!(*self.stop.borrow(), Some(Stop::Failure(_))) {
            self.stop.replace(Some(stop));
        }
        pending().await
    }

    /// Waits until an errand may be sent.
    pub async fn proceed(&self) {
        // Only once it has doubled, so that all the carrying adds up to no more than the run itself.
        let has_doubled = self.ctx.state(|run| run.memory.bytes) > self.carried_bytes * 2;
        let is_full = self.ctx.history_length() > MAX_HISTORY_EVENTS
            || self.carried_bytes + self.own_bytes.get() > MAX_HISTORY_BYTES;
        if is_full || (self.ctx.continue_as_new_suggested() && has_doubled) || self.stop.borrow().is_some() {
            self.halt(Stop::Continue).await
        }
    }

    fn flight<'b>(&'b self, also: (&'b Cell<usize>, usize)) -> Flight<'b> {
        let counted = [(&self.in_flight, 1), also];
        counted.iter().for_each(|(count, share)| count.update(|count| count + share));
        Flight { counted, cancellation: WorkflowCancellationToken::new() }
    }

    pub fn host(&self) -> Opened {
        self.ctx.state(|run| run.memory.state.opened.clone().unwrap_or_default())
    }

    /// Finds a host among the workers, for as long as that takes.
    pub async fn open(&self) -> Result<Opened, String> {
        let (before, nonce) = self.ctx.state(|run| (run.memory.state.opened.clone(), run.memory.state.nonce.clone()));
        let inputs = before.as_ref().map_or(&self.order.inputs, |opened| &opened.inputs).clone();
        let open = Open {
            order: Order { identity: self.order.identity.clone(), inputs, nonce, previous: None },
            is_first: before.is_none(),
        };
        let flight = self.flight((&self.searches, 1));
        let options = ActivityOptions::with_start_to_close_timeout(LONGEST_ERRAND)
            .heartbeat_timeout(LOST_AFTER)
            .retry_policy(RetryPolicy::builder().maximum_interval(Duration::from_secs(10)).build())
            .cancellation_token(flight.cancellation.clone())
            .summary("Find a host".to_owned());
        let (opened, events) = self
            .ctx
            .execute_activity(Activities::open, open, options.build())
            .await
            .map_err(|error| error.to_string())??;
        events.into_iter().for_each(|event| self.report.emit(event));
        if before.is_some_and(|before| before.session != opened.session) {
            for server in self.ctx.state(|run| run.memory.state.used_servers.clone()) {
                self.report.warn(format!(
                    "{server} was restarted on the worker that took over this run, and has lost any state of its own"
                ));
            }
            self.conversations.take();
            self.epoch.update(|epoch| epoch + 1);
        }
        self.ctx.state_mut(|run| run.memory.state.opened = Some(opened.clone()));
        Ok(opened)
    }

    /// Sends one errand, once. If the host is lost, another has been found by the time this returns.
    pub async fn send(&self, id: &EffectId, scope: Scope<'_>, work: Work) -> Sent {
        let (session, sent) = self.attempt(id, scope, work).await;
        let sent = match sent {
            Ok(sent) => sent,
            Err(failure) => {
                self.ctx.state_mut(|run| run.memory.state.sent.remove(id.as_str()));
                return self.halt(Stop::Failure(failure)).await;
            }
        };
        if matches!(sent, Sent::Lost(_)) {
            self.until(|_| self.searches.get() == 0).await;
            if self.host().session == session
                && let Err(reason) = self.open().await
            {
                return self
                    .halt(Stop::Failure(on_temporal(format!("no worker could take over the run: {reason}"))))
                    .await;
            }
        }
        sent
    }

    /// Also returns the session that it was meant for.
    async fn attempt(&self, id: &EffectId, scope: Scope<'_>, work: Work) -> (String, Result<Sent, Failure>) {
        let summary = excerpt(&self.masks.scrub(&summary(scope, &work)), 150);
        let mut errand = json!(Errand {
            id: id.clone(),
            task: scope.task.to_owned(),
            agent: scope.agent.to_owned(),
            role: scope.role.to_owned(),
            work
        });
        self.masks.scrub_json(&mut errand);
        let bytes = wire::size(&errand);
        if bytes > MAX_PAYLOAD_BYTES {
            return (String::new(), Err(too_large(&format!("the request of the step {}", id.as_str()), bytes)));
        }
        self.until(|_| self.searches.get() == 0 && self.bytes_in_flight.get() + bytes <= MAX_BYTES_IN_FLIGHT).await;
        let (flight, Opened { queue, session, .. }) = (self.flight((&self.bytes_in_flight, bytes)), self.host());
        let options = ActivityOptions::with_start_to_close_timeout(LONGEST_ERRAND)
            .task_queue(queue)
            .schedule_to_start_timeout(LOST_AFTER)
            .heartbeat_timeout(LOST_AFTER)
            .retry_policy(RetryPolicy::builder().maximum_attempts(1).build())
            .cancellation_token(flight.cancellation.clone())
            .summary(summary)
            .build();
        let reply = match errand["work"].as_object().and_then(|work| work.keys().next()).map(String::as_str) {
            Some("model") => self.ctx.execute_activity(Activities::model, errand, options).await,
            Some("tool") => self.ctx.execute_activity(Activities::tool, errand, options).await,
            _ => self.ctx.execute_activity(Activities::step, errand, options).await,
        };
        drop(flight);
        // Wakes whoever waits for room.
        self.ctx.state_mut(|_| ());
        let reply = match reply {
            Ok(reply) => reply,
            Err(error) => {
                let never_began =
                    error.as_timeout().is_some_and(|timeout| timeout.timeout_type() == TimeoutType::ScheduleToStart);
                return (session, Ok(Sent::Lost(!never_began)));
            }
        };
        self.own_bytes.update(|sum| sum + bytes + wire::size(&reply));
        reply.events.into_iter().for_each(|event| self.report.emit(event));
        if self.host_revision.replace(reply.revision) != reply.revision {
            self.epoch.update(|epoch| epoch + 1);
        }
        let sent = match reply.outcome {
            Outcome::Done(outcome) => Ok(Sent::Done(outcome)),
            Outcome::Gone => Ok(Sent::Lost(false)),
            Outcome::Miss => Ok(Sent::Miss),
            Outcome::Halt(failure) => Err(failure),
        };
        (session, sent)
    }

    /// Stops the run's servers, and lets its hooks change `output`. A lost host is replaced only for their sake.
    pub async fn close(&self, output: Option<Box<CrewOutput>>) -> Result<Option<Box<CrewOutput>>, Failure> {
        loop {
            match self
                .attempt(&EffectId::default().step("close"), Scope::default(), Work::Close(output.clone()))
                .await
                .1?
            {
                Sent::Done(outcome) => return serde_json::from_value(outcome).unwrap_or(Ok(None)),
                _ if output.is_none() => return Ok(None),
                _ => drop(self.open().await.map_err(on_temporal)?),
            }
        }
    }
}

/// For Temporal's UI.
fn summary(Scope { task, agent, .. }: Scope<'_>, work: &Work) -> String {
    match work {
        Work::Model(_) => format!("{task}: {agent} asks its model"),
        Work::Tool { name, .. } => format!("{task}: {agent} calls {name}"),
        Work::ListTools { .. } => format!("{task}: list the tools of {agent}"),
        Work::Resource { .. } | Work::Prompt { .. } => format!("{task}: read from a server"),
        Work::Hook { .. } => format!("{task}: run the hooks"),
        Work::Guardrail { .. } => format!("{task}: run a guardrail"),
        Work::Condition { .. } => format!("{task}: run its condition"),
        Work::Write { path, .. } => format!("Write {}", path.display()),
        Work::Close(_) => "Stop the servers".to_owned(),
    }
}
