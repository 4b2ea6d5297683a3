//! Where runs are kept, and what a paused one asks.

use std::fmt;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::BoxError;
use crate::effects::{EffectId, Scope};
use crate::secrets::Secrets;

/// Keeps each run as a list of entries that only grows. Implement it to keep runs in a store of your own.
///
/// An entry is one line of JSON, with its secrets removed. Give it back as it was given.
#[async_trait]
pub trait Journal: Send + Sync {
    /// Takes a run, which may be a new one, until the log is dropped. It must fail while anyone else has that run.
    async fn claim(&self, run_id: &str) -> Result<Box<dyn RunLog>, BoxError>;
}

/// One run of a [`Journal`].
#[async_trait]
pub trait RunLog: Send {
    /// All its entries, in order.
    async fn read(&mut self) -> Result<Vec<String>, BoxError>;

    /// Adds all of `entries`, or none. They must then outlive this process and, with `sync`, a power cut, as must
    /// all before them.
    async fn append(&mut self, entries: Vec<String>, sync: bool) -> Result<(), BoxError>;
}

/// What a paused run needs a person to decide.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Question {
    /// Identifies it within the run.
    pub id: String,
    /// What is asked.
    pub kind: QuestionKind,
    /// The task's name.
    pub task: String,
    /// The agent's role.
    pub agent: String,
    /// The tool, for an approval or an unknown outcome.
    pub tool: Option<String>,
    /// Its arguments, or null.
    pub arguments: Value,
    /// The answer, for a review.
    pub answer: Option<String>,
}

/// The kinds of [`Question`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum QuestionKind {
    /// May this call be made? Approve it or deny it.
    Approval,
    /// Will this answer do? Approve it, or answer with what should change.
    Review,
    /// This call was in flight when the run stopped. Retry it, skip it, or give its result.
    UnknownOutcome,
}

pub fn about_call(id: &EffectId, kind: QuestionKind, scope: Scope<'_>, tool: &str, arguments: &Value) -> Question {
    Question { tool: Some(tool.to_owned()), arguments: arguments.clone(), ..question(id, kind, scope) }
}

pub fn about_answer(id: &EffectId, scope: Scope<'_>, answer: &str) -> Question {
    Question { answer: Some(answer.to_owned()), ..question(id, QuestionKind::Review, scope) }
}

fn question(id: &EffectId, kind: QuestionKind, scope: Scope<'_>) -> Question {
    let (id, task, agent) = (id.as_str().to_owned(), scope.task.to_owned(), scope.role.to_owned());
    Question { id, kind, task, agent, tool: None, arguments: Value::Null, answer: None }
}

pub fn scrub_question(question: &mut Question, secrets: &Secrets) {
    secrets.scrub_json(&mut question.arguments);
    [&mut question.agent].into_iter().chain(&mut question.answer).for_each(|text| secrets.scrub_in_place(text));
}

/// In full, because what is not shown cannot be decided on.
impl fmt::Display for Question {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self { task, agent, arguments, .. }, tool) = (self, self.tool.as_deref().unwrap_or_default());
        let arguments = crate::json::to_text(arguments);
        match self.kind {
            QuestionKind::Approval => {
                write!(f, "task `{task}`: {agent} needs approval to call `{tool}` with {arguments}")
            }
            QuestionKind::Review => {
                write!(f, "task `{task}`: this answer needs a review:\n{}", self.answer.as_deref().unwrap_or_default())
            }
            QuestionKind::UnknownOutcome => write!(
                f,
                "task `{task}`: the call to `{tool}` with {arguments} was in flight when the run stopped, so its outcome is unknown"
            ),
        }
    }
}
