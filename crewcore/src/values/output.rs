//! What a run produced.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::values::question::{DecisionRecord, Question};
use crate::values::source::SourceRecord;
use crate::values::usage::Usage;

/// The result of a run. It is also what `crew run --json` prints.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CrewOutput {
    /// Identifies the run.
    pub run_id: String,
    /// How it ended.
    pub status: Status,
    /// The answer of the last task that finished and was not skipped. For a flow, its result.
    pub raw: String,
    /// That answer as JSON, if its task asked for typed output.
    pub json: Option<Value>,
    /// Why the run did not complete.
    pub error: Option<String>,
    /// What a paused run waits for.
    #[serde(default)]
    pub questions: Vec<Question>,
    /// The tasks that finished or were skipped, in the order in which they were declared.
    pub tasks: Vec<TaskOutput>,
    /// The tasks that began and did not finish, with the tool calls that they had made and any answer under review.
    pub unfinished_tasks: Vec<TaskOutput>,
    /// The usage of the whole run.
    pub usage: Usage,
    /// The usage of each agent, by role.
    pub usage_by_agent: BTreeMap<String, Usage>,
    /// The usage of each model that answered, by the name that its provider gave.
    #[serde(default)]
    pub usage_by_model: BTreeMap<String, Usage>,
    /// The questions that people answered, in order.
    #[serde(default)]
    pub decisions: Vec<DecisionRecord>,
    /// The pages that tools returned, listed or failed to read, in the order in which they were met.
    #[serde(default)]
    pub sources: Vec<SourceRecord>,
    /// Everything that went wrong without stopping the run.
    pub warnings: Vec<String>,
    /// True for a dry run, in which no call that may change something was sent.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub dry_run: bool,
    /// A flow's state, as the last method to finish left it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<Map<String, Value>>,
    /// The visits to a flow's methods, in the order in which they finished.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub methods: Option<Vec<MethodOutput>>,
    /// For a session to keep, if this turn had to sum up its start.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chat_summary: Option<crate::values::chat::Summary>,
}

/// What one visit to a method of a flow came to.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MethodOutput {
    /// The method's name.
    pub name: String,
    /// Which of its visits this was, from 1.
    pub visit: u32,
    /// Its output, as expressions see it.
    pub output: Value,
    /// The label that it emitted, as a router or through `on_error`.
    pub label: Option<String>,
}

pub fn method_output(name: &str, visit: u32, output: Value, label: Option<String>) -> MethodOutput {
    MethodOutput { name: name.to_owned(), visit, output, label }
}

impl CrewOutput {
    /// The output of the task called `name`, if it finished.
    pub fn task(&self, name: &str) -> Option<&TaskOutput> {
        self.tasks.iter().find(|task| task.name == name)
    }

    /// The last task's answer, as the type that the task asked for.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, ParseError> {
        parse(self.json.as_ref(), &self.raw)
    }
}

impl fmt::Display for CrewOutput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.raw)
    }
}

/// How a run stands. A kickoff ends in one of the first four, and the rest are seen only from outside it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Status {
    /// Every task finished.
    Completed,
    /// Something stopped the run.
    #[default]
    Failed,
    /// It waits in its journal for a person, or has gone as far as it was told to.
    Paused,
    /// The caller stopped the run.
    Cancelled,
    /// Some process is at work on it.
    Running,
    /// Its process died, or dropped it.
    Interrupted,
    /// It is damaged, or of a later version.
    Unreadable,
}

/// The result of one task.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TaskOutput {
    /// The task's name.
    pub name: String,
    /// The role of the agent that did it.
    pub agent: String,
    /// The answer.
    pub raw: String,
    /// The answer as JSON, if the task asked for typed output.
    pub json: Option<Value>,
    /// The tool calls that the model made, in the order in which it made them.
    pub tool_calls: Vec<ToolCallRecord>,
    /// The usage of this task, with that of any agent that helped with it.
    pub usage: Usage,
    /// The models that answered in it, in the order of their first replies.
    #[serde(default)]
    pub models: Vec<String>,
    /// True if its condition did not hold. Its answer is then empty.
    #[serde(default)]
    pub skipped: bool,
    /// For a `for_each`, the output of each item. The task's own `json` lists their answers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub items: Vec<TaskOutput>,
}

impl TaskOutput {
    /// Each item's output for a `for_each`, and otherwise itself.
    pub(crate) fn answers(&self) -> &[Self] {
        if self.items.is_empty() { std::slice::from_ref(self) } else { &self.items }
    }

    /// Its JSON, or that in its text if it asked for none.
    pub(crate) fn structured(&self) -> Option<Value> {
        self.json.clone().or_else(|| Some(crate::base::embedded_json::json_in(&self.raw).ok()?.1))
    }

    /// The answer, as the type that the task asked for.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, ParseError> {
        parse(self.json.as_ref(), &self.raw)
    }
}

/// An answer is not a value of the type that it was parsed as.
#[derive(Debug, thiserror::Error)]
#[error("the answer is not a `{type_name}`: {cause}; ask for that type with the task's `output::<T>()`")]
pub struct ParseError {
    type_name: &'static str,
    cause: serde_json::Error,
}

fn parse<T: DeserializeOwned>(json: Option<&Value>, raw: &str) -> Result<T, ParseError> {
    serde_json::from_str(&json.map_or_else(|| raw.to_owned(), crate::base::json::to_text))
        .map_err(|cause| ParseError { type_name: std::any::type_name::<T>(), cause })
}

/// A tool call, as the runtime saw it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolCallRecord {
    /// The tool's name, as the model saw it.
    pub name: String,
    /// The arguments.
    pub arguments: Value,
    /// False if the call failed, was refused, or had not returned when the run ended.
    pub ok: bool,
}

/// `output` without the fields that only crewkit itself reads, so that printing it does not promise them.
pub fn published(output: &CrewOutput) -> CrewOutput {
    let mut output = CrewOutput { chat_summary: None, ..output.clone() };
    output.decisions.iter_mut().for_each(|decision| decision.digest = None);
    output
}
