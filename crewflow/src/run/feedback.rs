//! A person's feedback on an output, and the label that it stands for.

use std::sync::Arc;

use crewcore::base::text::quoted;
use crewcore::prompts;
use crewcore::run::label_in;
use crewcore::step::{Backend, Segment, StepPath};
use crewcore::values::failure::{Failure, flow_failure};
use crewcore::values::report::Report;
use serde_json::{Value, json};

use super::action::Work;
use super::{Pending, Run, result};
use crate::crews::name_of_reader;
use crate::data::Datum;
use crate::spec::FeedbackSpec;

/// How often, without a pause between, a person is asked while their words fit no label.
const MAX_ASKINGS: u32 = 3;

impl<B: Backend> Run<'_, B> {
    /// The method's output after feedback, and any label that was chosen.
    pub(super) async fn feedback(
        &self,
        pending: &Pending<'_>,
        spec: &FeedbackSpec,
        output: &Value,
    ) -> Result<(Arc<Datum>, Option<String>), Failure> {
        let failure = |reason| flow_failure(Some(pending.name), reason, None);
        let subject = result::of(output).0;
        let mut askings = 0;
        let mut round = 0;
        let (feedback, outcome) = loop {
            round += 1;
            let path = pending.path.child(Segment::Feedback(round));
            askings += u32::from(!self.steps.has_outcome(&path));
            let answer = self.steps.ask_feedback(pending.at(&path), &spec.message, &subject, &spec.emit).await;
            let feedback = answer.ok_or_else(|| nobody_to_ask(&path))?;
            let fix = format!("answer with one of {}", quoted(&spec.emit));
            match self.label_of(pending, spec, &path, &feedback).await? {
                Ok(outcome) => break (feedback, outcome),
                Err(error) if askings == MAX_ASKINGS => {
                    return Err(failure(format!("no label fits the feedback: {error}\n  fix: {fix}")));
                }
                Err(error) => self
                    .report
                    .warn(format!("method `{}`: no label fits the feedback: {error}\n  fix: {fix}", pending.name)),
            }
        };
        let now = self.steps.now().timestamp().to_string();
        let timestamp = self.steps.memoize(pending.at(&pending.path.named("time")), now).await;
        let reviewed = json!({
            "output": output, "feedback": feedback, "outcome": outcome, "method_name": pending.name,
            "metadata": spec.metadata, "timestamp": timestamp,
        });
        Ok((Datum::within_limits(reviewed, "its output").map_err(failure)?, outcome))
    }

    /// Only text that is neither empty nor a label costs a model request.
    async fn label_of(
        &self,
        pending: &Pending<'_>,
        spec: &FeedbackSpec,
        asking: &StepPath,
        feedback: &str,
    ) -> Result<Result<Option<String>, String>, Failure> {
        if spec.emit.is_empty() || feedback.trim().is_empty() {
            return Ok(Ok(spec.default_outcome.as_ref().or(spec.emit.first()).cloned()));
        }
        if let Some(label) = label_in(feedback, &spec.emit) {
            return Ok(Ok(Some(label.to_owned())));
        }
        let path = asking.child(Segment::Crew(name_of_reader(pending.name).into()));
        let reading = |report: Arc<Report>| {
            let path = path.clone();
            async move {
                let work = Work { run: self, report: &report, path, labels: &spec.emit, is_last_chance: false };
                let answer = work.agent(prompts::read_feedback(&spec.message, feedback).into()).await?;
                Ok(result::label(&answer, Some(&spec.emit), &report.secrets)?)
            }
        };
        self.unless_it_failed(pending, &path, reading).await
    }
}

pub(super) fn nobody_to_ask(path: &StepPath) -> Failure {
    let fault = "it asks for feedback, and there is nobody to ask";
    let fix = "run it at a terminal, or give the flow a journal or a `Person`";
    flow_failure(path.visit().map(|(method, _)| method), format!("{fault}\n  fix: {fix}"), None)
}
