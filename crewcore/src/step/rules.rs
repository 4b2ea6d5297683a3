//! The one set of rules that decides whether a step is read back or carried out.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::backend::{Backend, Performed};
use super::decision::subject_of;
use super::log::{Kind, Record, Spending};
use super::path::{Segment, StepPath};
use super::request::{Request, Retry, Step};
use super::requests::{CallTool, ListTools, ToolOutcome};
use crate::plan::{Offer, Wiring};
use crate::values::failure::{Failure, diverged, journal_failure};
use crate::values::model::{ModelRequest, ToolCall};
use crate::values::question::{self, Approval, Question, QuestionKind, Review};
use crate::values::report::Report;
use crate::values::tools::ToolResult;
use crate::values::trial::Trial;
use crate::{lock, prompts};

/// No live list has this revision, so the first turn that is not read back gets a fresh one.
const STORED_REVISION: u64 = u64::MAX;

const LATE_APPROVAL: &str = "late approval";

/// The loop's only way to the world. Several of these, each with its own report, may share one back end.
pub struct Steps<'a, B> {
    backend: &'a B,
    pub report: &'a Report,
    /// The steps that have drawn on the limits and are yet to be carried out.
    reserved: Mutex<BTreeSet<StepPath>>,
}

impl<'a, B: Backend> Steps<'a, B> {
    pub fn new(backend: &'a B, report: &'a Report) -> Self {
        Self { backend, report, reserved: Mutex::default() }
    }

    /// The same back end, for work that has a report of its own.
    pub fn reporting_to<'r>(&self, report: &'r Report) -> Steps<'r, B>
    where
        'a: 'r,
    {
        Steps::new(self.backend, report)
    }

    /// The outcome that the step had, or else the one that it has now.
    pub async fn run<R: Request>(&self, step: Step<'_>, request: &R) -> R::Outcome {
        if let Some(outcome) = self.read_back(step, request).await {
            return outcome;
        }
        match self.carry_out(step, request).await {
            Some(outcome) => outcome,
            None => self.backend.halt(journal_failure(format!("the step {} cannot be approved", step.path))).await,
        }
    }

    /// Draws on the limits ahead of a step, so that the loop hears of a limit before it prepares the step.
    pub fn reserve(&self, path: &StepPath, kind: Kind) -> Result<(), Failure> {
        if self.draw(path, kind)? {
            lock(&self.reserved).insert(path.clone());
        }
        Ok(())
    }

    /// Whether anything was drawn. A step that has begun was counted when the meter was made.
    fn draw(&self, path: &StepPath, kind: Kind) -> Result<bool, Failure> {
        match kind.draw().filter(|_| !self.backend.with_log(|log| log.has_begun(path))) {
            Some(draw) => self.backend.meter().draw(draw, &self.backend.limits()).map(|()| true),
            None => Ok(false),
        }
    }

    async fn read_back<R: Request>(&self, step: Step<'_>, request: &R) -> Option<R::Outcome> {
        let extra_spending = self.backend.with_log(|log| log.state.extra_spending.get(step.path).cloned());
        for Spending { model, usage } in extra_spending.into_iter().flatten() {
            self.report.model_replied(step.scope, model, usage);
        }
        let record = self.backend.read(step.path)?;
        if record.failed && request.retry() == Retry::Always {
            return None;
        }
        // A recorded model call is compared by the back end, which knows how each release recorded it.
        if R::IS_COMPARED_ON_RESUME || (self.backend.is_replay() && request.as_model_call().is_none()) {
            self.compare(step, &record, &request.identity()).await;
        }
        let outcome = self.parse(step, R::from_stored(record.outcome)).await;
        match self.backend.on_read_back(step, request, &outcome) {
            Ok(()) => Some(outcome),
            Err(failure) => self.backend.halt(failure).await,
        }
    }

    /// `None` if the process that should do it wants it approved first.
    async fn carry_out<R: Request>(&self, step: Step<'_>, request: &R) -> Option<R::Outcome> {
        if self.backend.is_replay() && R::KIND != Kind::Code {
            return self.halt_as_unrecorded(step, &request.identity()).await;
        }
        let is_reserved = lock(&self.reserved).remove(step.path);
        if !is_reserved && let Err(limit) = self.draw(step.path, R::KIND) {
            return self.backend.halt(limit).await;
        }
        if let Some((name, outcome)) = request.stub() {
            self.report.warn(format!("`{name}` was not called, because this is a dry run"));
            self.store(step, request, &outcome, Vec::new(), self.backend.clock()).await;
            return Some(outcome);
        }
        loop {
            if let Some(stored) = self.resolve_unknown_outcome(step, request).await {
                return Some(self.parse(step, R::from_stored(stored)).await);
            }
            let began = self.backend.clock();
            match self.backend.perform(step, request).await {
                Performed::Done(outcome, sampled) => {
                    self.store(step, request, &outcome, sampled, began).await;
                    return Some(outcome);
                }
                Performed::Lost => {}
                Performed::NeedsApproval => {
                    lock(&self.reserved).insert(step.path.clone());
                    return None;
                }
            }
        }
    }

    /// A side effect that may have happened is sent again only if that is safe, or a person says so.
    async fn resolve_unknown_outcome<R: Request>(&self, step: Step<'_>, request: &R) -> Option<Value> {
        if !self.backend.with_log(|log| log.state.in_flight.contains(step.path)) {
            return None;
        }
        let question = request.side_effect(step).filter(|effect| !effect.safe_to_repeat)?.question;
        let outcome = self.backend.ask(step, &question).await?.outcome?;
        self.backend.store(step.path, Record::of_answer(&question, outcome.clone()), Vec::new(), None).await;
        Some(outcome)
    }

    async fn store<R: Request>(
        &self,
        step: Step<'_>,
        request: &R,
        outcome: &R::Outcome,
        sampled: Vec<Spending>,
        began: Duration,
    ) {
        R::usage(outcome).into_iter().for_each(|usage| self.backend.meter().update(|spent| spent.add_usage(usage)));
        if self.backend.stores_steps() {
            let record = Record {
                request: request.identity(),
                outcome: R::to_stored(outcome),
                failed: R::has_failed(outcome),
                ..self.blank_record(step, R::KIND, began)
            };
            let prompt = request.as_model_call().map(|call| &*call.request);
            self.backend.store(step.path, record, sampled, prompt).await;
        }
    }

    fn blank_record(&self, step: Step<'_>, kind: Kind, began: Duration) -> Record {
        let span = Some((began.as_millis() as u64, self.backend.clock().as_millis() as u64));
        Record {
            kind,
            task: step.task_name().into_owned(),
            agent: step.scope.role.to_owned(),
            span,
            ..Record::default()
        }
    }

    /// Halts the run if the record is that of another request.
    async fn compare(&self, step: Step<'_>, record: &Record, identity: &Value) {
        if !record.request.is_null() && record.request != *identity {
            self.halt_as_diverged(step, &format!("{:#}\n", record.request), identity).await
        }
    }

    async fn halt_as_unrecorded<T>(&self, step: Step<'_>, identity: &Value) -> T {
        self.halt_as_diverged(step, "there is no such step\n", identity).await
    }

    async fn halt_as_diverged<T>(&self, step: Step<'_>, recorded: &str, identity: &Value) -> T {
        let secrets = &self.report.secrets;
        let now = format!("{identity:#}\n");
        self.backend.halt(diverged(&step.task_name(), step.path, &secrets.scrub(recorded), &secrets.scrub(&now))).await
    }

    async fn parse<T>(&self, step: Step<'_>, parsed: serde_json::Result<T>) -> T {
        let reason = match parsed {
            Ok(outcome) => return outcome,
            Err(error) => format!("the step {} is damaged: {error}\n  fix: start a new run", step.path),
        };
        self.backend.halt(journal_failure(reason)).await
    }
}

/// Tools.
impl<B: Backend> Steps<'_, B> {
    /// The tools on offer to an agent, or `None` if they are still those of `known_revision`.
    pub async fn list_tools(
        &self,
        step: Step<'_>,
        wiring: &Wiring,
        sources: &[usize],
        known_revision: Option<u64>,
    ) -> Result<Option<Offer>, Failure> {
        let is_stored = self.backend.with_log(|log| log.get(step.path).is_some());
        if !is_stored && let Some(revision) = known_revision {
            let is_past = self.backend.is_replay() || self.backend.with_log(|log| log.has_moved_past(step.path));
            if is_past || self.backend.is_current(step, sources, revision) {
                return Ok(None);
            }
        }
        let offer = self.run(step, &ListTools::new(wiring, sources)).await?;
        Ok(Some(match is_stored {
            true => Offer { revision: STORED_REVISION, ..offer.rebound(wiring, sources) },
            false => Offer { revision: self.backend.revision_of(&offer), ..offer },
        }))
    }

    /// As [`Self::run`], but asks a person if the process that is to make the call has a newer guard on it.
    pub async fn call_tool(&self, step: Step<'_>, mut call: CallTool<'_>, parameters: &Value) -> ToolOutcome {
        if let Some(outcome) = self.read_back(step, &call).await {
            return outcome;
        }
        loop {
            if let Some(outcome) = self.carry_out(step, &call).await {
                return outcome;
            }
            let path = step.path.named(LATE_APPROVAL);
            let asked = ToolCall::new(&*call.name, call.arguments.clone().into_owned());
            let refusal = match self.approval(Step { path: &path, ..step }, &asked, parameters).await {
                Approval::Approve => None,
                Approval::Edit(arguments) => {
                    call.unedited = Some(std::mem::replace(&mut call.arguments, Cow::Owned(arguments.into())));
                    None
                }
                Approval::Deny(reason) => Some(prompts::call_denied(&reason)),
                Approval::Unanswered => Some(prompts::NEEDS_APPROVAL.to_owned()),
            };
            if let Some(refusal) = refusal {
                let outcome = ToolResult::error(refusal).into();
                self.store(step, &call, &outcome, Vec::new(), self.backend.clock()).await;
                return outcome;
            }
            call.lacks_approval = false;
        }
    }
}

/// People.
impl<B: Backend> Steps<'_, B> {
    /// `None` for a call that was made before it needed approval, and so cannot be refused now.
    pub async fn ask_approval(&self, step: Step<'_>, call: &ToolCall, parameters: &Value) -> Option<Approval> {
        let is_too_late = self.backend.with_log(|log| log.has_moved_past(step.path) && log.get(step.path).is_none());
        if is_too_late && !self.backend.is_replay() {
            return None;
        }
        Some(self.approval(step, call, parameters).await)
    }

    /// Whether a person denied the call at this path when a guard that was new to the run asked them.
    pub fn was_denied_late(&self, call: &StepPath) -> bool {
        let answer = self.backend.read(&call.named(LATE_APPROVAL));
        answer.is_some_and(|record| matches!(serde_json::from_value(record.outcome), Ok(Approval::Deny(_))))
    }

    async fn approval(&self, step: Step<'_>, call: &ToolCall, parameters: &Value) -> Approval {
        let question = question::about_call(step.question(QuestionKind::Approval), call);
        self.ask(step, Question { parameters: parameters.clone(), ..question }, Approval::Unanswered).await
    }

    pub async fn ask_review(&self, step: Step<'_>, answer: &str) -> Review {
        let question = Question { answer: Some(answer.to_owned()), ..step.question(QuestionKind::Review) };
        self.ask(step, question, Review::Unanswered).await
    }

    /// What a person says of `answer`. `None` if there is nobody to ask.
    pub async fn ask_feedback(
        &self,
        step: Step<'_>,
        message: &str,
        answer: &str,
        options: &[String],
    ) -> Option<String> {
        let question = Question {
            message: Some(message.to_owned()),
            answer: Some(answer.to_owned()),
            options: options.to_vec(),
            ..step.question(QuestionKind::Feedback)
        };
        self.ask(step, question, None).await
    }

    async fn ask<T: Serialize + DeserializeOwned>(&self, step: Step<'_>, question: Question, unanswered: T) -> T {
        if let Some(record) = self.backend.read(step.path) {
            self.compare(step, &record, &subject_of(&question)).await;
            return self.parse(step, serde_json::from_value(record.outcome)).await;
        }
        if self.backend.is_replay() {
            return self.halt_as_unrecorded(step, &subject_of(&question)).await;
        }
        let began = self.backend.clock();
        let answer = self.backend.ask(step, &question).await;
        let outcome = answer.and_then(|answer| answer.outcome).unwrap_or_else(|| json!(unanswered));
        let mut record = Record::of_answer(&question, outcome.clone());
        record.span = self.blank_record(step, record.kind, began).span;
        self.backend.store(step.path, record, Vec::new(), None).await;
        self.parse(step, serde_json::from_value(outcome)).await
    }
}

/// Time, and what else the loop itself comes upon.
impl<'a, B: Backend> Steps<'a, B> {
    /// `value`, or what it was the first time. It is for what depends on the clock, or on concurrent tasks.
    pub async fn memoize<T: Serialize + DeserializeOwned>(&self, step: Step<'_>, value: T) -> T {
        if let Some(stored) = self.recall(step).await {
            return stored;
        }
        self.note(step, Kind::Value, self.clock(), &value).await;
        value
    }

    /// What was [noted](Self::note) at this step.
    pub async fn recall<T: DeserializeOwned>(&self, step: Step<'_>) -> Option<T> {
        let record = self.backend.read(step.path)?;
        Some(self.parse(step, serde_json::from_value(record.outcome)).await)
    }

    /// Stores what the loop itself came to, in work that `began` at that reading of the clock.
    pub async fn note(&self, step: Step<'_>, kind: Kind, began: Duration, value: &impl Serialize) {
        if self.backend.stores_steps() && !self.backend.is_replay() {
            let record = Record { outcome: json!(value), ..self.blank_record(step, kind, began) };
            self.backend.store(step.path, record, Vec::new(), None).await;
        }
    }

    /// How many steps were stored before this one, if it was.
    pub fn position(&self, path: &StepPath) -> Option<usize> {
        self.backend.with_log(|log| log.position(path))
    }

    pub fn is_replay(&self) -> bool {
        self.backend.is_replay()
    }

    /// `None` for a real run.
    pub fn trial(&self) -> Option<&'a Trial> {
        self.backend.trial()
    }

    /// How long the run has been running, which is not stored.
    pub fn clock(&self) -> Duration {
        self.backend.clock()
    }

    /// A wait that is not stored.
    pub async fn sleep(&self, path: &StepPath, time: Duration) {
        self.backend.timeout(path, time, std::future::pending::<()>()).await;
    }

    pub async fn yield_now(&self) {
        self.backend.yield_now().await;
    }

    /// Stops every branch at its next step, and ends the run once nothing is in flight.
    pub async fn halt<T>(&self, failure: Failure) -> T {
        self.backend.halt(failure).await
    }

    /// The time, which is not stored. Pass it through [`Self::memoize`] if a prompt or a choice depends on it.
    pub fn now(&self) -> jiff::ZonedDateTime {
        self.backend.now()
    }

    /// Runs `work` against the deadline at `step`. Work that was dropped at its deadline before is not done again.
    pub async fn within<T>(&self, step: Step<'_>, limit: Duration, work: impl Future<Output = T>) -> Option<T> {
        if self.has_outcome(step.path) {
            return None;
        }
        let outcome = self.backend.timeout(step.path, limit, work).await;
        if outcome.is_none() {
            self.store_failure(step, Kind::Timeout).await;
        }
        outcome
    }

    /// Notes that the agent gave up after the turn at `step`, so that a resume asks for that turn again.
    pub async fn give_up(&self, step: Step<'_>) {
        let path = step.path.child(Segment::NoAnswer);
        if !self.has_outcome(&path) {
            self.store_failure(Step { path: &path, ..step }, Kind::Code).await;
        }
    }

    async fn store_failure(&self, step: Step<'_>, kind: Kind) {
        let record = Record { failed: true, span: None, ..self.blank_record(step, kind, Duration::ZERO) };
        self.backend.store(step.path, record, Vec::new(), None).await;
    }

    pub fn has_outcome(&self, path: &StepPath) -> bool {
        self.backend.with_log(|log| log.get(path).is_some())
    }

    pub fn has_succeeded(&self, path: &StepPath) -> bool {
        self.backend.with_log(|log| log.get(path).is_some_and(|record| !record.failed))
    }

    /// Passes the request of the model call at `step` by the hooks, unless its reply will be read back.
    pub async fn before_model(&self, step: Step<'_>, request: &mut ModelRequest) -> Result<(), String> {
        if self.has_outcome(step.path) && !self.backend.is_replay() {
            return Ok(());
        }
        self.backend.before_model(step, request).await
    }
}
