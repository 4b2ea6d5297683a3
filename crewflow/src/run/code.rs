//! A step in Rust. The live code runs it, and each of its named calls is carried out here.

use std::borrow::Cow;

use crewcore::base::json;
use crewcore::run::join_in_order;
use crewcore::step::requests::{Invocation, NamedCall, RunOnce, RunStep, StepOutcome};
use crewcore::step::{Backend, Segment};
use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::action::{Fault, Work};
use super::feedback::nobody_to_ask;
use crate::data::Snapshot;
use crate::spec::CodeAction;

impl<B: Backend> Work<'_, B> {
    pub(super) async fn code(
        &self,
        code: &CodeAction,
        snapshot: &Snapshot,
        changes: &mut Map<String, Value>,
    ) -> Result<Value, Fault> {
        let mut invocation = Invocation {
            function: code.function.clone(),
            path: self.path.clone(),
            state: snapshot.state.shared(),
            outputs: snapshot.all_outputs().shared(),
            arguments: code.with.render(snapshot, &self.report.secrets)?,
            item: snapshot.item.as_ref().map(|item| item.json.clone()),
            answers: IndexMap::new(),
        };
        let mut round = 0;
        loop {
            round += 1;
            let path = self.path.child(Segment::Turn(round)).named("run");
            let calls = match self.run.steps.run(self.step(&path), &RunStep(Cow::Borrowed(&invocation))).await {
                StepOutcome::Calls(calls) => calls,
                StepOutcome::Failed(reason) => return Err(reason.into()),
                StepOutcome::Done { output, changes: made } => {
                    *changes = made;
                    return Ok(output);
                }
            };
            let answers = calls.iter().map(|(name, call)| self.answer(&invocation, name, call));
            for ((name, _), answer) in calls.iter().zip(join_in_order(answers).await) {
                invocation
                    .answers
                    .insert(name.clone(), answer.map_err(|fault| fault.within(&format!("its call `{name}`")))?);
            }
        }
    }

    async fn answer(&self, invocation: &Invocation, name: &str, call: &NamedCall) -> Result<Value, Fault> {
        let path = self.path.child(Segment::Step(name.into()));
        let steps = self.run.steps;
        match call {
            NamedCall::Kickoff { crew, inputs } => {
                let work = self.at(path.child(Segment::Crew(crew.as_str().into())));
                Ok(json!(Box::pin(work.kickoff(inputs.clone())).await?.0))
            }
            NamedCall::Ask { message, subject } => {
                let answer =
                    steps.ask_feedback(self.step(&path.child(Segment::Feedback(1))), message, subject, &[]).await;
                Ok(answer.ok_or_else(|| Fault::Fatal(nobody_to_ask(&self.path)))?.into())
            }
            NamedCall::Once => {
                let dry_run = steps.trial().filter(|trial| trial.is_dry);
                let stubs = &self.run.flow.plan.stubs;
                let stub = dry_run.map(|trial| trial.stubs.get(name).or(stubs.get(name)).unwrap_or(&Value::Null));
                let request = RunOnce { invocation: Cow::Borrowed(invocation), name: name.into(), stub };
                let result = steps.run(self.step(&path.child(Segment::Call(0))), &request).await;
                if result.is_error() {
                    self.give_up(&path).await;
                    return Err(result.text().to_owned().into());
                }
                // A person may have given the result, as plain text.
                Ok(json::parse(result.text()).unwrap_or_else(|_| result.text().into()))
            }
        }
    }
}
