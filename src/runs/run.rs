//! One run, read without resuming it.

use crewcore::base::secrets::without_nonces;
use crewcore::step::Kind;
use crewcore::values::chat::without_chat;
use crewcore::values::output::method_output;
use serde::Deserialize;
use serde::Serialize;
use serde_json::json;

use crate::journal::History;
use crate::{CrewOutput, Inputs, Question, RunSummary, Status, TaskOutput};

/// A run as it stands, without its secrets.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Run {
    /// Its id, status and labels.
    pub summary: RunSummary,
    /// The inputs that it has.
    pub inputs: Inputs,
    /// What it has done so far, and what it asks.
    pub output: CrewOutput,
}

impl Run {
    /// What it needs a person to decide. [`Resume::question`](crate::Resume::question) answers one by its id.
    pub fn questions(&self) -> &[Question] {
        &self.output.questions
    }

    pub(crate) fn new(summary: RunSummary, inputs: Inputs, mut output: CrewOutput) -> Self {
        output.status = summary.status;
        output.dry_run = summary.dry_run;
        let run = Self { summary, inputs: without_chat(inputs), output };
        let shown =
            without_nonces(&json!(run).to_string()).and_then(|text| crewcore::base::json::parse_stored(&text).ok());
        shown.unwrap_or(run)
    }

    pub(crate) fn of(summary: RunSummary, history: &History) -> Self {
        let output = history.output().unwrap_or_else(|| pieced_together(&summary, history));
        Self::new(summary, history.start.inputs.clone(), output)
    }
}

/// As much of the output of a run that has not ended as its steps tell.
fn pieced_together(run: &RunSummary, history: &History) -> CrewOutput {
    let mut output = CrewOutput::default();
    output.run_id.clone_from(&run.run_id);
    output.tasks = history.finished.iter().filter_map(|task| TaskOutput::deserialize(task).ok()).collect();
    output.questions = history.open_questions(run.status == Status::Running);
    output.decisions.clone_from(&history.log.state.decisions);
    output.warnings.clone_from(&history.warnings);
    let replies = history.log.records().filter_map(|(_, record)| record.spending());
    for spending in replies.chain(history.log.state.extra_spending.values().flatten().cloned()) {
        output.usage += spending.usage;
        if let Some(model) = spending.model {
            *output.usage_by_model.entry(model).or_default() += spending.usage;
        }
    }
    add_visits(&mut output, history);
    output
}

fn add_visits(output: &mut CrewOutput, history: &History) {
    for (path, record) in history.log.records() {
        let Some((method, visit)) = path.visit() else { continue };
        let state = output.state.get_or_insert_with(|| without_chat(history.start.inputs.clone()));
        let methods = output.methods.get_or_insert_default();
        if record.kind == Kind::Finish {
            let finish = &record.outcome;
            state.extend(finish["changes"].as_object().cloned().unwrap_or_default());
            methods.push(method_output(
                method,
                visit,
                finish["output"].clone(),
                finish["label"].as_str().map(str::to_owned),
            ));
        }
    }
}
