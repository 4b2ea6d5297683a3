//! One visit to a method: its attempts, each within its `timeout`, and then any feedback.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use crewcore::lock;
use crewcore::step::requests::DropSteps;
use crewcore::step::{Backend, Kind, Segment, StepPath};
use crewcore::values::event::{Event, for_the_output, in_run};
use crewcore::values::failure::{Failure, flow_failure};
use crewcore::values::report::Report;
use crewcore::values::spans;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tracing::{Instrument, Span};

use super::action::{Acted, Fault, Work};
use super::{Pending, Run, result};
use crate::data::Datum;
use crate::spec::MethodSpec;

pub(super) struct Visited {
    pub began: Duration,
    pub outcome: Result<Outcome, Failure>,
}

pub(super) enum Outcome {
    Done {
        output: Arc<Datum>,
        label: Option<String>,
        changes: Map<String, Value>,
    },
    /// It failed for good, and has an `on_error`.
    Caught(String),
}

/// Work that failed, and that the flow went on from. It is never done again, so this holds what it had reported.
///
/// Journals and recordings hold this: only add to it, with defaults.
#[derive(Serialize, Deserialize)]
struct FailedAttempt {
    error: String,
    events: Vec<Event>,
}

impl<'a, B: Backend> Run<'a, B> {
    pub(super) async fn visit(&self, pending: Pending<'a>) -> (Pending<'a>, Visited) {
        let began = self.steps.clock();
        self.report.method_started(pending.name, pending.visit.number);
        let work = async { self.outcome(&pending).await.inspect_err(|_| spans::fail(&Span::current(), "failed")) };
        let outcome = work.instrument(spans::method(pending.name, pending.visit.number)).await;
        (pending, Visited { began, outcome })
    }

    async fn outcome(&self, pending: &Pending<'_>) -> Result<Outcome, Failure> {
        let method = &self.flow.spec.methods[pending.visit.method];
        let mut number = 1;
        let (Acted { output, changes }, label) = loop {
            let path = if number == 1 { pending.path.clone() } else { pending.path.child(Segment::Attempt(number)) };
            let is_last = number > method.retry.times;
            if is_last && method.on_error.is_none() {
                break self
                    .attempt(pending, method, &path, self.report, true)
                    .await
                    .map_err(|fault| fault.of(pending.name))?;
            }
            let attempt = async |report: Arc<Report>| self.attempt(pending, method, &path, &report, false).await;
            let was_tried = self.steps.has_outcome(&mark_of(&path));
            match Box::pin(self.unless_it_failed(pending, &path, attempt)).await? {
                Ok(done) => break done,
                Err(error) if is_last => return Ok(Outcome::Caught(error)),
                Err(error) => {
                    self.report.warn(format!("method `{}` failed, and is tried again: {error}", pending.name))
                }
            }
            if let Some(wait) = method.retry.wait.filter(|_| !was_tried) {
                self.steps.sleep(&path.named("wait"), wait.0).await;
            }
            number += 1;
        };
        let Some(feedback) = &method.human_feedback else { return Ok(Outcome::Done { output, label, changes }) };
        let (output, outcome) = Box::pin(self.feedback(pending, feedback, &output.json)).await?;
        Ok(Outcome::Done { output, label: outcome.or(label), changes })
    }

    async fn attempt(
        &self,
        pending: &Pending<'_>,
        method: &MethodSpec,
        path: &StepPath,
        report: &Arc<Report>,
        is_last_chance: bool,
    ) -> Result<(Acted, Option<String>), Fault> {
        let emit = method.emit.as_deref().filter(|_| method.routes_by_output());
        let work = Work { run: self, report, path: path.clone(), labels: emit.unwrap_or_default(), is_last_chance };
        let acting = work.act(&method.action, &pending.snapshot);
        // A visit that has finished is only read back, and a slow reading must not undo it.
        let acted = match method.timeout.filter(|_| !self.steps.has_outcome(&pending.finish_path())) {
            Some(limit) => {
                let deadline = path.child(Segment::Deadline);
                let late = || format!("it did not finish within its `timeout` of {:?}\n  fix: raise it", limit.0);
                self.steps.within(pending.at(&deadline), limit.0, Box::pin(acting)).await.ok_or_else(late)?
            }
            None => acting.await,
        }?;
        let label = method.routes_by_output().then(|| result::label(&acted.output.json, emit, &report.secrets));
        Ok((acted, label.transpose()?.flatten()))
    }

    /// Does `work` within `path`, unless it failed there before. The inner error is one that the flow can go on from.
    pub(super) async fn unless_it_failed<T, F: Future<Output = Result<T, Fault>>>(
        &self,
        pending: &Pending<'_>,
        path: &StepPath,
        work: impl FnOnce(Arc<Report>) -> F,
    ) -> Result<Result<T, String>, Failure> {
        let mark = mark_of(path);
        if let Some(FailedAttempt { error, events }) = self.steps.recall(pending.at(&mark)).await {
            let events = events.into_iter().filter_map(|event| in_run(event, self.report.run_id()));
            events.for_each(|event| self.report.forward(event));
            return Ok(Err(error));
        }
        let began = self.steps.clock();
        let events = Arc::<Mutex<Vec<Event>>>::default();
        let (heard, outer) = (events.clone(), self.report.clone());
        let report = self.report.nested(Arc::new(move |event| {
            lock(&heard).extend(for_the_output(event));
            outer.forward(event.clone());
        }));
        let error = match work(Arc::new(report)).await {
            Ok(done) => return Ok(Ok(done)),
            Err(Fault::Handleable { reason, .. }) => result::error_text(&reason, &self.report.secrets),
            Err(fatal) => return Err(fatal.of(pending.name)),
        };
        let events = std::mem::take(&mut *lock(&events));
        self.steps
            .note(pending.at(&mark), Kind::FailedAttempt, began, &FailedAttempt { error: error.clone(), events })
            .await;
        if self.flow.spec.methods[pending.visit.method].runs_code() {
            self.steps.run(pending.at(&path.named("drop")), &DropSteps(std::borrow::Cow::Borrowed(path))).await;
        }
        Ok(Err(error))
    }
}

fn mark_of(attempt: &StepPath) -> StepPath {
    attempt.named("failed")
}

impl Fault {
    /// The failure of a run that ends with it.
    pub(super) fn of(self, method: &str) -> Failure {
        match self {
            Self::Handleable { reason, cause } => flow_failure(Some(method), reason, cause.map(|cause| *cause)),
            Self::Fatal(failure) => failure,
        }
    }
}
