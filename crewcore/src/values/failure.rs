//! Why a run stopped.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use similar::TextDiff;

use crate::values::model::ModelError;
use crate::values::question::Question;

/// Why a run stopped before its last task was done.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Failure {
    /// A model request failed, and retrying did not or could not help.
    #[error("task `{task}`: {error}")]
    #[non_exhaustive]
    Model {
        /// The task's name.
        task: String,
        /// What went wrong.
        error: ModelError,
    },
    /// A `required` server could not be reached.
    #[error("the required MCP server `{server}` is unavailable: {reason}")]
    #[non_exhaustive]
    ServerUnavailable {
        /// The server's name.
        server: String,
        /// The cause and the fix.
        reason: String,
    },
    /// A server's tools differ from `crew.lock`, and the crew is locked.
    #[error(
        "the tools of the MCP server `{server}` differ from crew.lock; if you trust the change, run `crew mcp lock`{changes}"
    )]
    #[non_exhaustive]
    ToolsChanged {
        /// The server's name.
        server: String,
        /// What differs, as indented lines.
        changes: String,
    },
    /// The prompt that describes a task could not be had from its server.
    #[error("task `{task}`: its prompt cannot be read: {reason}")]
    #[non_exhaustive]
    Prompt {
        /// The task's name.
        task: String,
        /// The cause and the fix.
        reason: String,
    },
    /// A task took longer than its agent's `max_execution_time`.
    #[error(
        "task `{task}` did not finish within its agent's max_execution_time of {limit:?}; raise it, or simplify the task"
    )]
    #[non_exhaustive]
    TimedOut {
        /// The task's name.
        task: String,
        /// The time that it had.
        limit: Duration,
    },
    /// The model gave no answer, even when told to.
    #[error(
        "task `{task}`: the model gave no answer, even when told to; raise max_tokens or max_iter, or try another model"
    )]
    #[non_exhaustive]
    NoAnswer {
        /// The task's name.
        task: String,
    },
    /// The model's answer did not match the task's schema, however often it was asked again.
    #[error("task `{task}`: the answer does not match its schema: {reason}; describe the fields, or try another model")]
    #[non_exhaustive]
    InvalidAnswer {
        /// The task's name.
        task: String,
        /// What is wrong with the last answer.
        reason: String,
        /// That answer.
        answer: String,
    },
    /// An answer did not pass a check, however often it was sent back. It is in the output's unfinished tasks.
    #[error(
        "task `{task}`: the answer did not pass its `{check}`: {reason}; reword the task, or raise `{}`",
        if check == "review" { "max_rounds" } else { "guardrail_max_retries" }
    )]
    #[non_exhaustive]
    Rejected {
        /// The task's name.
        task: String,
        /// The setting, such as `guardrail` or `require_tool_use`.
        check: String,
        /// What is wrong with the last answer.
        reason: String,
    },
    /// A task has `human_input`, and nobody answered. Its answer is in the output's unfinished tasks.
    #[error(
        "task `{task}` has `human_input`, and there is nobody to ask; run it at a terminal, or give the crew a journal or a `Person`"
    )]
    #[non_exhaustive]
    Unanswered {
        /// The task's name.
        task: String,
    },
    /// A task's setting, such as `condition`, `for_each` or `cite_sources`, could not be applied.
    #[error("task `{task}`: its `{setting}` cannot be applied: {reason}")]
    #[non_exhaustive]
    Inapplicable {
        /// The task's name.
        task: String,
        /// The setting.
        setting: String,
        /// Why.
        reason: String,
    },
    /// A method of a flow failed, with no retry left and no `on_error`. So does a flow whose `output` fails.
    #[error("{}{reason}", method.iter().map(|name| format!("method `{name}`: ")).collect::<String>())]
    #[non_exhaustive]
    Flow {
        /// The method's name, unless the flow's own `output` failed.
        method: Option<String>,
        /// The cause and the fix.
        reason: String,
        /// The failure of its agent or crew, if that is what failed.
        cause: Option<Box<Failure>>,
    },
    /// The run reached one of its `limits`.
    #[error("the run reached its limit `{limit}` of {value}; raise it under `limits`")]
    #[non_exhaustive]
    LimitReached {
        /// Its key, such as `max_requests`.
        limit: String,
        /// What it is set to.
        value: f64,
    },
    /// A hook refused to let the run go on.
    #[error("a hook refused {what}: {reason}")]
    #[non_exhaustive]
    Refused {
        /// What it refused, such as a task or a model's reply.
        what: String,
        /// The hook's error.
        reason: String,
    },
    /// A task's `output_file` could not be written. Its answer is in the output.
    #[error("cannot write {}: {reason}; check `output_file` and the folder's permissions", path.display())]
    #[non_exhaustive]
    OutputFile {
        /// The file.
        path: PathBuf,
        /// What the system said.
        reason: String,
    },
    /// The run waits in its journal for a person. Resume it with a decision.
    #[error("the run is paused{}", questions.iter().map(|question| format!("\n- {question}")).collect::<String>())]
    #[non_exhaustive]
    Paused {
        /// What it asks.
        questions: Vec<Question>,
    },
    /// The journal or the recording could not be written, so the run went no further.
    #[error("{reason}")]
    #[non_exhaustive]
    Journal {
        /// The cause and the fix.
        reason: String,
    },
    /// The crew asked for something other than what its recording or its journal holds.
    #[error("task `{task}` differs from what was recorded, at {step}:\n{diff}")]
    #[non_exhaustive]
    Diverged {
        /// The task's name.
        task: String,
        /// The step's path within the run.
        step: String,
        /// A unified diff, from what was recorded to what is asked now.
        diff: String,
    },
    /// Temporal could not carry the run, as when a payload is too large for it.
    #[error("{reason}")]
    #[non_exhaustive]
    Temporal {
        /// The cause and the fix.
        reason: String,
    },
    /// The caller cancelled the run.
    #[error("the run was cancelled")]
    Cancelled,
}

/// A hook's refusal of `what`.
pub fn refusal(what: impl Into<String>, reason: String) -> Failure {
    Failure::Refused { what: what.into(), reason }
}

pub fn flow_failure(method: Option<&str>, reason: String, cause: Option<Failure>) -> Failure {
    Failure::Flow { method: method.map(str::to_owned), reason, cause: cause.map(Box::new) }
}

pub fn tools_changed(server: &str, changes: String) -> Failure {
    Failure::ToolsChanged { server: server.to_owned(), changes }
}

pub fn server_unavailable(server: &str, reason: String) -> Failure {
    Failure::ServerUnavailable { server: server.to_owned(), reason }
}

pub fn limit_reached(limit: &str, value: impl Into<f64>) -> Failure {
    Failure::LimitReached { limit: limit.to_owned(), value: value.into() }
}

pub fn paused(questions: Vec<Question>) -> Failure {
    Failure::Paused { questions }
}

/// The end of a run that was to go only so far. It is paused, and asks nothing.
pub fn stopped_early() -> Failure {
    paused(Vec::new())
}

pub fn temporal_failure(reason: String) -> Failure {
    Failure::Temporal { reason }
}

pub fn journal_failure(reason: String) -> Failure {
    Failure::Journal { reason }
}

pub fn diverged(task: &str, step: impl ToString, recorded: &str, now: &str) -> Failure {
    let diff = TextDiff::configure().timeout(Duration::from_secs(2)).diff_lines(recorded, now);
    let diff = diff.unified_diff().header("recorded", "now").missing_newline_hint(false).to_string();
    Failure::Diverged { task: task.to_owned(), step: step.to_string(), diff }
}

pub fn inapplicable(task: &str, setting: &str, reason: String) -> Failure {
    Failure::Inapplicable { task: task.to_owned(), setting: setting.to_owned(), reason }
}
