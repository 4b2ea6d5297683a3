//! What a person decides, and the outcome that this gives the step which asked.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::log::{Kind, Record};
use crate::prompts;
use crate::values::question::{Approval, DecisionKind, DecisionRecord, Question, QuestionKind, Review};
use crate::values::tools::{ToolResult, conform};

#[derive(Debug, Clone, Serialize)]
pub enum Decision {
    Approve,
    Edit(Map<String, Value>),
    Deny(String),
    /// Feedback on an answer, which accepts the answer if it is empty.
    Feedback(String),
    Retry,
    Skip,
    Result(String),
}

/// A decision that fits its question.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Answer {
    /// `None` if the call is to be sent again.
    pub outcome: Option<Value>,
    /// `None` in an answer that the first release gave.
    pub decision: Option<DecisionRecord>,
}

/// An answer that waits for its run to go on. Jobs store this: only add to it, with defaults.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct QueuedAnswer {
    pub question_id: String,
    pub answer: Answer,
    /// How many decisions the question had had. A call that is sent again may be asked about again.
    pub earlier: usize,
}

impl QueuedAnswer {
    /// Itself and its question, unless an attempt that crashed has acted on it already.
    pub fn unless_given(&self, open: &[Question], decisions: &[DecisionRecord]) -> Option<(Question, Answer)> {
        let decided = decisions.iter().filter(|decision| decision.question_id == self.question_id).count();
        let question = open.iter().find(|question| question.id == self.question_id && decided == self.earlier)?;
        Some((question.clone(), self.answer.clone()))
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the edited arguments do not fit the tool `{tool}`: {faults}")]
pub struct InvalidArguments {
    tool: String,
    faults: String,
}

impl Decision {
    pub fn of_approval(approval: Approval) -> Option<Self> {
        match approval {
            Approval::Approve => Some(Self::Approve),
            Approval::Edit(arguments) => Some(Self::Edit(arguments)),
            Approval::Deny(reason) => Some(Self::Deny(reason)),
            Approval::Unanswered => None,
        }
    }

    pub fn of_review(review: Review) -> Option<Self> {
        match review {
            Review::Approve => Some(Self::Approve),
            Review::Revise(feedback) => Some(Self::Deny(feedback)),
            Review::Unanswered => None,
        }
    }

    /// `None` if this is no decision for that kind of question. `by` is who made it.
    pub fn answer(
        &self,
        question: &Question,
        by: Option<String>,
        time: jiff::Timestamp,
    ) -> Result<Option<Answer>, InvalidArguments> {
        let (decision, outcome) = match (question.kind, self) {
            (QuestionKind::Approval, Self::Approve) => (DecisionKind::Approved, json!(Approval::Approve)),
            (QuestionKind::Approval, Self::Edit(arguments)) => {
                (DecisionKind::Edited, json!(Approval::Edit(checked(arguments, question)?)))
            }
            (QuestionKind::Approval, Self::Deny(reason)) => {
                (DecisionKind::Denied, json!(Approval::Deny(reason.clone())))
            }
            (QuestionKind::Review, Self::Approve) => (DecisionKind::Approved, json!(Review::Approve)),
            (QuestionKind::Review, Self::Feedback(text)) if text.trim().is_empty() => {
                (DecisionKind::Approved, json!(Review::Approve))
            }
            (QuestionKind::Review, Self::Feedback(text) | Self::Deny(text)) => {
                (DecisionKind::SentBack, json!(Review::Revise(text.clone())))
            }
            (QuestionKind::Feedback, Self::Approve) => (DecisionKind::Answered, json!("")),
            (QuestionKind::Feedback, Self::Feedback(text)) => (DecisionKind::Answered, json!(text)),
            (QuestionKind::UnknownOutcome, Self::Retry) => (DecisionKind::Retried, Value::Null),
            (QuestionKind::UnknownOutcome, Self::Skip) => {
                (DecisionKind::Skipped, json!(ToolResult::error(prompts::CALL_SKIPPED)))
            }
            (QuestionKind::UnknownOutcome, Self::Result(text)) => {
                (DecisionKind::ResultGiven, json!(ToolResult::success(text)))
            }
            _ => return Ok(None),
        };
        let record = DecisionRecord {
            question_id: question.id.clone(),
            kind: question.kind,
            task: question.task.clone(),
            tool: question.tool.clone(),
            decision,
            by,
            time: format!("{time:.0}"),
            digest: None,
        };
        Ok(Some(Answer { outcome: (decision != DecisionKind::Retried).then_some(outcome), decision: Some(record) }))
    }
}

/// Edited arguments are held to the tool's schema, as the model's own are.
fn checked(arguments: &Map<String, Value>, question: &Question) -> Result<Map<String, Value>, InvalidArguments> {
    let mut arguments = Value::Object(arguments.clone());
    let tool = question.tool.clone().unwrap_or_default();
    conform(&mut arguments, &question.parameters).map_err(|faults| InvalidArguments { tool, faults })?;
    Ok(arguments.as_object().cloned().unwrap_or_default())
}

impl Record {
    /// The record of a question that was given this outcome.
    pub fn of_answer(question: &Question, outcome: Value) -> Self {
        let kind = match question.kind {
            QuestionKind::Approval => Kind::Approval,
            QuestionKind::Review | QuestionKind::Feedback => Kind::Review,
            QuestionKind::UnknownOutcome => Kind::Tool,
        };
        let task = question.task.clone();
        let agent = question.agent.clone();
        Self { kind, task, agent, request: subject_of(question), outcome, ..Self::default() }
    }
}

/// What a question is about. A decision holds for nothing else.
pub fn subject_of(question: &Question) -> Value {
    match &question.answer {
        Some(answer) => json!({ "answer": answer }),
        None => json!({ "tool": question.tool, "arguments": question.arguments }),
    }
}
