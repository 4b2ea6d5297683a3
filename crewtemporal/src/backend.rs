//! The back end that stores steps in the workflow's state, and has the run's host carry them out.
//!
//! A branch that cannot go on waits. The loop is stopped only once nothing is in flight, unless the run is cancelled.

use std::cell::{Cell, RefCell};
use std::future::{pending, poll_fn};
use std::pin::pin;
use std::task::Poll;
use std::time::{Duration, SystemTime};

use crewcore::lock;
use crewcore::plan::{Offer, Plan};
use crewcore::spec::Limits;
use crewcore::step::{
    Answer, Backend, Draw, Meter, Pauses, Performed, Record, Request, Spending, Step, StepLog, StepPath,
};
use crewcore::values::failure::{Failure, temporal_failure};
use crewcore::values::model::ModelRequest;
use crewcore::values::question::Question;
use futures::future::{Either, select};
use serde_json::{Value, json};
use temporalio_sdk::{MemoValue, TimerOptions, WorkflowCancellationToken, WorkflowContext};

use crate::WorkerCrew;
use crate::host_client::{Host, Sent, Work, wait_until};
use crate::workflow::CrewRun;

/// About half of what ends a workflow.
const MAX_HISTORY_EVENTS: u32 = 25_000;
const MAX_HISTORY_BYTES: usize = 40_000_000;
const LONGEST_TIMER: Duration = Duration::from_secs(365 * 24 * 3600);

pub(crate) enum Stop {
    Failure(Failure),
    ContinueAsNew,
}

pub struct WorkflowBackend<'a> {
    ctx: &'a WorkflowContext<CrewRun>,
    crew: &'a dyn WorkerCrew,
    host: &'a Host<'a>,
    meter: Meter,
    /// The size of the steps that this execution began with.
    carried_bytes: usize,
    stop: RefCell<Option<Stop>>,
    /// The run's own time when it last started or stopped running.
    time_before: Cell<Duration>,
    /// When it last started running, unless it waits for a person.
    running_since: Cell<Option<SystemTime>>,
    pauses: RefCell<Pauses>,
}

impl<'a> WorkflowBackend<'a> {
    pub(crate) fn new(ctx: &'a WorkflowContext<CrewRun>, crew: &'a dyn WorkerCrew, host: &'a Host<'a>) -> Self {
        Self {
            ctx,
            crew,
            host,
            meter: Meter::starting_at(ctx.state(|run| run.checkpoint.log.spent())),
            carried_bytes: ctx.state(|run| run.checkpoint.bytes),
            stop: RefCell::new(None),
            time_before: Cell::new(ctx.state(|run| run.checkpoint.state.clock)),
            running_since: Cell::new(ctx.workflow_time()),
            pauses: RefCell::default(),
        }
    }

    pub(crate) async fn run(&self, plan: &Plan, is_continued: bool) -> Result<(), Stop> {
        let report = self.ctx.state(|run| run.report.clone());
        let mut run = self.crew.run(self, &report, plan);
        let mut cancelled = pin!(self.ctx.cancelled());
        let mut is_reading_back = is_continued;
        let mut was_paused = false;
        let outcome = poll_fn(|context| {
            if cancelled.as_mut().poll(context).is_ready() {
                return Poll::Ready(Err(Stop::Failure(Failure::Cancelled)));
            }
            let progress = run.as_mut().poll(context).map_err(Stop::Failure);
            if std::mem::take(&mut is_reading_back) {
                self.ctx.state_mut(|run| run.first_new_event = lock(&run.events).len());
            }
            let is_idle = progress.is_pending() && self.host.activities_in_flight.get() == 0;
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
        self.ctx.state_mut(|run| {
            run.questions.clear();
            run.is_paused = false;
        });
        outcome
    }

    fn wall_clock(&self) -> Duration {
        self.ctx.workflow_time().and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok()).unwrap_or_default()
    }

    /// The clock of the time limit at this path. In a flow it goes on while only other visits wait for a person.
    fn clock_of(&self, limit: &StepPath) -> Duration {
        let paused = |path| self.pauses.borrow().total(path, self.wall_clock());
        self.clock() + paused(&StepPath::root()).saturating_sub(paused(limit))
    }

    /// A failure takes the place of a wish to continue as new, and never the other way round.
    async fn stop<T>(&self, stop: Stop) -> T {
        if !matches!(*self.stop.borrow(), Some(Stop::Failure(_))) {
            self.stop.replace(Some(stop));
        }
        pending().await
    }

    /// Lets this branch send a step, unless another has stopped or the history is full.
    async fn proceed(&self) {
        // Temporal's advice to continue as new is taken only once the checkpoint has doubled, so that carrying it from
        // one execution to the next costs no more in all than the run itself.
        let has_doubled = self.ctx.state(|run| run.checkpoint.bytes) > self.carried_bytes * 2;
        let is_full = self.ctx.history_length() > MAX_HISTORY_EVENTS
            || self.carried_bytes + self.host.history_bytes.get() > MAX_HISTORY_BYTES;
        if is_full || (self.ctx.continue_as_new_suggested() && has_doubled) || self.stop.borrow().is_some() {
            self.stop(Stop::ContinueAsNew).await
        }
    }

    fn work_of<'w, R: Request>(&self, step: Step<'w>, request: &R) -> Work<'w> {
        let sent = match request.as_model_call() {
            Some(call) => {
                let mut conversations = self.host.conversations.borrow_mut();
                let turn = conversations.difference(step.path, &call.request);
                conversations.advance(step.path, turn.clone());
                json!(turn)
            }
            None => json!(request),
        };
        let summary = format!("{}: {}", step.task_name(), request.summary(step.scope));
        Work { step, name: R::NAME, request: sent, summary, spent: self.meter.spent() }
    }

    fn mark_in_flight(&self, path: &StepPath, sources: &[usize]) {
        let sources = sources.iter().filter_map(|index| self.crew.wiring_at(path).sources.get(*index));
        let servers = sources.filter(|source| source.server().is_some()).map(|server| server.label());
        self.ctx.state_mut(|run| {
            run.checkpoint.log.state.in_flight.insert(path.clone());
            run.checkpoint.state.used_servers.extend(servers);
        });
    }

    fn mark_unsent(&self, path: &StepPath) {
        self.ctx.state_mut(|run| run.checkpoint.log.state.in_flight.remove(path));
    }

    async fn done<R: Request>(&self, step: Step<'_>, outcome: Value, sampled: Vec<Spending>) -> Performed<R::Outcome> {
        for spending in &sampled {
            self.meter.update(|spent| {
                spent.count(Draw::Request);
                spent.add_usage(spending.usage);
            });
        }
        let fault = match serde_json::from_value(outcome) {
            Ok(outcome) => return Performed::Done(outcome, sampled),
            Err(error) => format!("the outcome of the step {} cannot be read: {error}", step.path),
        };
        self.halt(temporal_failure(format!("{fault}\n  fix: run one release of crewkit everywhere"))).await
    }
}

impl Backend for WorkflowBackend<'_> {
    fn with_log<T>(&self, read: impl FnOnce(&StepLog) -> T) -> T {
        self.ctx.state(|run| read(&run.checkpoint.log))
    }

    async fn store(&self, path: &StepPath, record: Record, sampled: Vec<Spending>, _: Option<&ModelRequest>) {
        self.ctx.state_mut(|run| {
            run.checkpoint.add(path.clone(), &record);
            run.checkpoint.log.add_spending(path, sampled);
        });
    }

    async fn perform<R: Request>(&self, step: Step<'_>, request: &R) -> Performed<R::Outcome> {
        self.proceed().await;
        if request.side_effect(step).is_some() {
            self.mark_in_flight(step.path, request.sources());
        }
        let (sent, session) = match self.host.send(self.work_of(step, request)).await {
            Ok(sent) => sent,
            Err(failure) => {
                self.mark_unsent(step.path);
                return self.halt(failure).await;
            }
        };
        if !matches!(sent, Sent::Done(..) | Sent::Lost { may_have_begun: true }) {
            self.mark_unsent(step.path);
        }
        if let Sent::Lost { .. } = sent
            && let Err(failure) = self.host.replace(&session).await
        {
            return self.halt(failure).await;
        }
        match sent {
            Sent::Done(outcome, sampled) => {
                // The host streams to nobody, so a reply's text comes in one piece.
                if let Some(text) = request.as_model_call().and(outcome["Ok"]["text"].as_str()) {
                    self.ctx.state(|run| run.report.text(&step.task_name(), step.scope.role, text.to_owned()));
                }
                self.done::<R>(step, outcome, sampled).await
            }
            Sent::NeedsApproval => Performed::NeedsApproval,
            Sent::NeedsWholeRequest | Sent::Lost { .. } => {
                self.host.conversations.borrow_mut().forget(step.path);
                Performed::Lost
            }
        }
    }

    /// The host runs these hooks within the model's activity, since only there is the request whole.
    async fn before_model(&self, _: Step<'_>, _: &mut ModelRequest) -> Result<(), String> {
        Ok(())
    }

    async fn ask(&self, step: Step<'_>, question: &Question) -> Option<Answer> {
        self.time_before.set(self.clock());
        self.running_since.set(None);
        self.ctx.state_mut(|run| run.questions.push(question.clone()));
        self.pauses.borrow_mut().begin(step.path, self.wall_clock());
        wait_until(self.ctx, |run| run.questions.iter().all(|open| open.id != question.id)).await;
        self.pauses.borrow_mut().end(step.path, self.wall_clock());
        if self.ctx.state(|run| run.questions.is_empty()) {
            self.time_before.set(self.clock());
            self.running_since.set(self.ctx.workflow_time());
        }
        Some(Answer { outcome: self.read(step.path).map(|record| record.outcome), decision: None })
    }

    async fn halt<T>(&self, failure: Failure) -> T {
        self.stop(Stop::Failure(failure)).await
    }

    async fn timeout<T>(&self, path: &StepPath, limit: Duration, work: impl Future<Output = T>) -> Option<T> {
        let now = self.clock_of(path);
        let began = self.ctx.state_mut(|run| *run.checkpoint.state.timers.entry(path.clone()).or_insert(now));
        let cancellation = WorkflowCancellationToken::new();
        let time_left = || limit.checked_sub(self.clock_of(path).saturating_sub(began)).filter(|left| !left.is_zero());
        let stops_it =
            |open: &Question| path.visit().is_none() || StepPath::from(open.id.as_str()).visit() == path.visit();
        let timer = async {
            while let Some(left) = time_left() {
                let options = TimerOptions::builder(left.min(LONGEST_TIMER)).cancellation_token(cancellation.clone());
                self.ctx.timer(options.build()).await;
                wait_until(self.ctx, |run| !run.questions.iter().any(stops_it)).await;
            }
        };
        let outcome = match select(pin!(work), pin!(timer)).await {
            Either::Left((outcome, _)) => Some(outcome),
            Either::Right(_) => None,
        };
        cancellation.cancel();
        self.ctx.state_mut(|run| run.checkpoint.state.timers.remove(path));
        outcome
    }

    /// The host says with each reply whether any list has changed, so most turns need no activity to find out.
    fn revision_of(&self, _: &Offer) -> u64 {
        self.host.tools_revision.get()
    }

    fn is_current(&self, _: Step<'_>, _: &[usize], revision: u64) -> bool {
        revision == self.host.tools_revision.get()
    }

    fn meter(&self) -> &Meter {
        &self.meter
    }

    fn limits(&self) -> Limits {
        self.host.opened(|opened| opened.limits)
    }

    fn now(&self) -> jiff::ZonedDateTime {
        let time = self.ctx.workflow_time().and_then(|time| jiff::Timestamp::try_from(time).ok()).unwrap_or_default();
        let offset = jiff::tz::Offset::from_seconds(self.host.opened(|opened| opened.utc_offset));
        time.to_zoned_datetime(offset.unwrap_or(jiff::tz::Offset::UTC).to_time_zone())
    }

    fn clock(&self) -> Duration {
        let running = self.running_since.get().zip(self.ctx.workflow_time());
        self.time_before.get() + running.and_then(|(since, now)| now.duration_since(since).ok()).unwrap_or_default()
    }
}
