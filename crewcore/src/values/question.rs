//! What a run asks of a person, and the answers.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::base::secrets::Secrets;
use crate::values::model::ToolCall;
use crate::values::scope::Scope;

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
    /// The agent's name.
    #[serde(default)]
    pub agent_name: String,
    /// The tool, for an approval or an unknown outcome.
    pub tool: Option<String>,
    /// Its arguments, or null.
    pub arguments: Value,
    /// The JSON Schema that edited arguments must fit, for an approval. Otherwise null.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub parameters: Value,
    /// The provider's id for the call, for an approval.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub call_id: String,
    /// The answer, for a review. The method's output, for feedback.
    pub answer: Option<String>,
    /// What the person is asked, for feedback.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// The labels that feedback chooses between. With none, it is only text.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub options: Vec<String>,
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
    /// What do you say to this output of a flow's method? Answer with any text, or approve it, which is empty text.
    Feedback,
}

pub fn about_call(question: Question, call: &ToolCall) -> Question {
    let ToolCall { id: call_id, name, arguments } = call.clone();
    Question { tool: Some(name), arguments, call_id, ..question }
}

/// `id` is the path of the step that asks.
pub fn blank(id: impl ToString, kind: QuestionKind, scope: Scope<'_>) -> Question {
    Question {
        id: id.to_string(),
        kind,
        task: scope.task.to_owned(),
        agent: scope.role.to_owned(),
        agent_name: scope.agent.to_owned(),
        tool: None,
        arguments: Value::Null,
        parameters: Value::Null,
        call_id: String::new(),
        answer: None,
        message: None,
        options: Vec::new(),
    }
}

pub fn scrub_question(question: &mut Question, secrets: &Secrets) {
    secrets.scrub_json(&mut question.arguments);
    let texts = [&mut question.agent].into_iter().chain(&mut question.answer).chain(&mut question.message);
    texts.for_each(|text| secrets.scrub_in_place(text));
}

/// In full, because what is not shown cannot be decided on.
impl fmt::Display for Question {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { task, agent, arguments, .. } = self;
        let tool = self.tool.as_deref().unwrap_or_default();
        let arguments = crate::base::json::to_text(arguments);
        match self.kind {
            QuestionKind::Approval => {
                write!(f, "task `{task}`: {agent} needs approval to call `{tool}` with {arguments}")
            }
            QuestionKind::Review => {
                write!(f, "task `{task}`: this answer needs a review:\n{}", self.answer.as_deref().unwrap_or_default())
            }
            QuestionKind::Feedback => {
                write!(f, "method `{task}`: {}", self.message.as_deref().unwrap_or_default())?;
                if !self.options.is_empty() {
                    write!(f, " ({})", self.options.join(", "))?;
                }
                write!(f, "\n{}", self.answer.as_deref().unwrap_or_default())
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

/// A question that a person answered.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DecisionRecord {
    /// The [`Question`]'s id.
    pub question_id: String,
    /// What was asked.
    pub kind: QuestionKind,
    /// The task's name.
    pub task: String,
    /// The tool, for an approval or an unknown outcome.
    pub tool: Option<String>,
    /// What was decided.
    pub decision: DecisionKind,
    /// Who decided, as the caller named them.
    pub by: Option<String>,
    /// When, in RFC 3339.
    pub time: String,
    /// For a job, what tells this decision from another without holding its words.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
}

/// What a person decided.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum DecisionKind {
    /// The call may be made, or the answer will do.
    Approved,
    /// The call may be made with other arguments.
    Edited,
    /// The call must not be made.
    Denied,
    /// The answer went back with feedback.
    SentBack,
    /// A call of unknown outcome was sent again.
    Retried,
    /// The run went on without such a call.
    Skipped,
    /// The person gave such a call's result.
    ResultGiven,
    /// The person gave feedback on a method's output.
    Answered,
}

impl fmt::Display for DecisionRecord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = match self.decision {
            DecisionKind::Approved => "approved",
            DecisionKind::Edited => "edited and approved",
            DecisionKind::Denied => "denied",
            DecisionKind::SentBack => "sent back",
            DecisionKind::Retried => "retried",
            DecisionKind::Skipped => "skipped",
            DecisionKind::ResultGiven => "gave the result of",
            DecisionKind::Answered => "gave feedback on",
        };
        let person = self.by.as_deref().unwrap_or("a person");
        let subject =
            self.tool.as_ref().map_or_else(|| "the answer".to_owned(), |tool| format!("the call to `{tool}`"));
        write!(f, "task `{}`: {person} {verb} {subject} at {}", self.task, self.time)
    }
}
