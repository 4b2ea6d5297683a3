//! The state, the outputs and the result of a run, which change only when a visit finishes.

use std::sync::Arc;

use crewcore::step::{Backend, Kind};
use crewcore::values::chat::ChatMessage;
use crewcore::values::failure::{Failure, flow_failure};
use crewcore::values::output::method_output;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::schedule::{Fired, Schedule, Visit};
use super::visit::{Outcome, Visited};
use super::{Pending, Run, result};
use crate::chat::MESSAGES;
use crate::data::{Datum, Snapshot, check_size, size_of};
use crate::limits::MAX_KEPT_BYTES;
use crate::spec::MethodSpec;
use crate::state::ID;

/// What a visit came to. Journals and recordings hold this: only add to it, with defaults.
#[derive(Serialize, Deserialize)]
pub(super) struct Finish {
    pub output: Arc<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub changes: Map<String, Value>,
    /// Whether its label is that of its `on_error`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_failed: bool,
}

pub(super) struct Progress<'a, B> {
    run: &'a Run<'a, B>,
    present: Snapshot,
    kept_bytes: usize,
}

impl<'a, B: Backend> Progress<'a, B> {
    pub fn new(run: &'a Run<'a, B>, first: Snapshot) -> Self {
        run.report.change_state(first.state.to_json());
        Self { run, present: first, kept_bytes: 0 }
    }

    pub fn snapshot(&self) -> Snapshot {
        self.present.clone()
    }

    /// Applies what a visit came to, and returns the visits that follow.
    pub async fn finish(
        &mut self,
        pending: &Pending<'_>,
        visited: Visited,
        schedule: &mut Schedule<'_>,
    ) -> Result<Vec<Visit>, Failure> {
        let Run { steps, report, flow, .. } = *self.run;
        let path = pending.finish_path();
        let stored = steps.recall::<Finish>(pending.at(&path)).await.filter(|_| !steps.is_replay());
        let is_new = stored.is_none();
        let finish = match stored {
            Some(stored) => stored,
            None => self.settle(pending, &flow.spec.methods[pending.visit.method], visited.outcome?)?,
        };
        let output = Datum::shared(finish.output.clone());
        self.kept_bytes += output.bytes + finish.changes.values().map(size_of).sum::<usize>();
        if self.kept_bytes > MAX_KEPT_BYTES {
            let fault = format!("the run's outputs and changes have passed the limit of {} MiB", MAX_KEPT_BYTES >> 20);
            return Err(flow_failure(Some(pending.name), format!("{fault}\n  fix: split it into several runs"), None));
        }
        if is_new {
            steps.note(pending.at(&path), Kind::Finish, visited.began, &finish).await;
        }
        if let Some(error) = finish.output["error"].as_str().filter(|_| finish.has_failed) {
            report.warn(format!("method `{}` failed, and the flow went on by its `on_error`: {error}", pending.name));
        }
        self.present.outputs.insert(pending.name, output);
        if !finish.changes.is_empty() {
            report.change_state(finish.changes.clone());
            self.present.state.extend(finish.changes);
        }
        let shown = Value::clone(&finish.output);
        report.method_finished(method_output(pending.name, pending.visit.number, shown, finish.label.clone()));
        let next = schedule.finish(pending.visit, Fired { name: !finish.has_failed, label: finish.label.as_deref() });
        if !next.as_ref().is_ok_and(|next| next.was_ignored) {
            let (raw, json) = result::of(&finish.output);
            report.set_result(raw, json);
        }
        Ok(next?.visits)
    }

    fn settle(&self, pending: &Pending<'_>, method: &MethodSpec, outcome: Outcome) -> Result<Finish, Failure> {
        let error = match outcome {
            Outcome::Done { output, label, changes } => match self.changes(pending, method, &output, changes) {
                Ok(changes) => return Ok(Finish { output: output.json.clone(), label, changes, has_failed: false }),
                Err(reason) if method.on_error.is_none() => return Err(flow_failure(Some(pending.name), reason, None)),
                Err(reason) => result::error_text(&reason, &self.run.report.secrets),
            },
            Outcome::Caught(error) => error,
        };
        let output = Arc::new(serde_json::json!({ "error": error }));
        Ok(Finish { output, label: method.on_error.clone(), changes: Map::new(), has_failed: true })
    }

    /// Those that its code made, and then its `set`, which sees the state as it is now.
    fn changes(
        &self,
        pending: &Pending<'_>,
        method: &MethodSpec,
        output: &Arc<Datum>,
        mut changes: Map<String, Value>,
    ) -> Result<Map<String, Value>, String> {
        if changes.is_empty() && method.set.is_empty() {
            return Ok(changes);
        }
        let Run { report, flow, .. } = self.run;
        let state = &flow.spec.state;
        for field in changes.keys() {
            if let Some(fix) = state.objection_to(field).or((field == ID).then(|| "use another field".to_owned())) {
                return Err(format!("its step cannot change `{field}` of the state\n  fix: {fix}"));
            }
            if self.present.state.get(field).map(Arc::as_ptr) != pending.snapshot.state.get(field).map(Arc::as_ptr) {
                report.warn(format!(
                    "method `{}` replaced `{field}`, which another branch had changed meanwhile; give each branch a field of its own, or use `set`",
                    pending.name
                ));
            }
        }
        let mut seen = self.snapshot();
        seen.steps.insert(pending.name, output.clone());
        seen.state.extend(changes.clone());
        for (field, template) in &method.set {
            let value = template.render(&seen, &report.secrets).map_err(|reason| format!("in `set`, {reason}"))?;
            changes.insert(field.clone(), value);
        }
        let mut checked = if state.is_checked_by_field() { Map::new() } else { self.present.state.to_json() };
        checked.extend(changes.clone());
        let mut fitted =
            state.fitted(checked, flow.check_state).map_err(|reason| format!("{reason}\n  fix: correct its `set`"))?;
        fitted.retain(|field, _| changes.contains_key(field));
        let mut bytes = self.present.state.bytes();
        for (field, value) in &fitted {
            bytes += Datum::measure(value, &format!("the field `{field}`"))?;
            bytes -= self.present.state.get(field).map_or(0, |old| old.bytes);
        }
        check_size(bytes, "the state").map(|()| fitted)
    }

    /// Settles the result, which in a chat is also the last of the state's messages.
    pub fn conclude(&self) -> Result<(), Failure> {
        let Run { report, flow, .. } = self.run;
        self.apply_output()?;
        if flow.spec.conversational.is_some() {
            let earlier = self.present.state.get(MESSAGES).and_then(|messages| messages.json.as_array().cloned());
            let reply = serde_json::json!(ChatMessage::assistant(report.conclude(None).raw));
            report.change_state(Map::from_iter([(
                MESSAGES.to_owned(),
                earlier.into_iter().flatten().chain([reply]).collect(),
            )]));
        }
        Ok(())
    }

    fn apply_output(&self) -> Result<(), Failure> {
        let Run { report, flow, .. } = self.run;
        let Some(template) = &flow.spec.output else { return Ok(()) };
        let output =
            template.render(&self.present, &report.secrets).and_then(|output| Datum::within_limits(output, "it"));
        let output = output
            .map_err(|reason| flow_failure(None, format!("the flow's `output` cannot be made: {reason}"), None))?;
        let (raw, json) = result::of(&output.json);
        report.set_result(raw, json);
        Ok(())
    }
}
