//! What a run asks of a person, and the answers.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::base::secrets::Secrets;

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

pub fn scrub_question(question: &mut Question, secrets: &Secrets) {
    secrets.scrub_json(&mut question.arguments);
    [&mut question.agent].into_iter().chain(&mut question.answer).for_each(|text| secrets.scrub_in_place(text));
}

/// In full, because what is not shown cannot be decided on.
impl fmt::Display for Question {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self { task, agent, arguments, .. }, tool) = (self, self.tool.as_deref().unwrap_or_default());
        let arguments = crate::base::json::to_text(arguments);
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

/// A person's decision on a tool call.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Approval {
    /// Run it.
    Approve,
    /// Run it with these arguments instead.
    Edit(Map<String, Value>),
    /// Do not run it, and tell the model this.
    #[serde(rename = "Refuse")] // As journals have it.
    Deny(String),
    /// Nobody decided.
    Unanswered,
}

/// A person's decision on an answer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Review {
    /// It will do.
    #[serde(rename = "Accept")] // As journals have it.
    Approve,
    /// Send it back with this feedback.
    Revise(String),
    /// Nobody decided.
    Unanswered,
}
