//! How a run is to go on.

use crewcore::base::problem::{Place, Problem};
use crewcore::prompts;
use crewcore::values::question::{Approval, Question, QuestionKind, Review};
use crewcore::values::tools::ToolResult;
use serde::Serialize;
use serde_json::{Value, json};

use super::entry::{Entry, Kind, Step};
use super::history::Open;
use crate::Inputs;

/// Which run [`Crew::resume`](crate::Crew::resume) goes on with, and what a person has decided. A run's id alone
/// converts into one.
///
/// A decision settles the first of the run's [questions](crate::CrewOutput::questions) that it fits.
#[derive(Debug, Clone)]
#[must_use]
pub struct Resume {
    pub(crate) run_id: String,
    pub(crate) from_task: Option<String>,
    pub(crate) inputs: Result<Inputs, Problem>,
    decision: Option<Decision>,
    question: Option<String>,
    settles_all: bool,
}

#[derive(Debug, Clone)]
enum Decision {
    Approve,
    Deny(String),
    Answer(String),
    Retry,
    Skip,
    Result(String),
}

impl Resume {
    /// Goes on with the run that has this id.
    pub fn new(run_id: impl Into<String>) -> Self {
        Self {
            run_id: run_id.into(),
            from_task: None,
            inputs: Ok(Inputs::new()),
            decision: None,
            question: None,
            settles_all: false,
        }
    }

    /// Lets a tool call be made, or accepts an answer.
    pub fn approve(self) -> Self {
        self.decide(Decision::Approve)
    }

    /// Refuses a tool call, or sends an answer back. The agent is told `reason`.
    pub fn deny(self, reason: impl Into<String>) -> Self {
        self.decide(Decision::Deny(reason.into()))
    }

    /// Sends an answer back with what should change. Empty text accepts it.
    pub fn answer(self, feedback: impl Into<String>) -> Self {
        self.decide(Decision::Answer(feedback.into()))
    }

    /// Sends a call whose outcome is unknown again.
    pub fn retry(self) -> Self {
        self.decide(Decision::Retry)
    }

    /// Goes on without a call whose outcome is unknown. The agent is told so.
    pub fn skip(self) -> Self {
        self.decide(Decision::Skip)
    }

    /// Gives the result of a call whose outcome is unknown.
    pub fn result(self, text: impl Into<String>) -> Self {
        self.decide(Decision::Result(text.into()))
    }

    /// Makes the decision settle the [`Question`] with this id, and no other.
    pub fn question(self, id: impl Into<String>) -> Self {
        Self { question: Some(id.into()), ..self }
    }

    /// Makes the decision settle every open question that it fits.
    pub fn all(self, settles_all: bool) -> Self {
        Self { settles_all, ..self }
    }

    /// Starts a new run that keeps the work before `task`, and does that task and those after it again.
    pub fn from_task(self, task: impl Into<String>) -> Self {
        Self { from_task: Some(task.into()), ..self }
    }

    /// Inputs to lay over the run's own, for tasks that it has not begun.
    #[track_caller]
    pub fn inputs(self, inputs: impl Serialize) -> Self {
        Self { inputs: crate::inputs::gather(inputs), ..self }
    }

    #[cfg(feature = "temporal")]
    pub(crate) fn has_decision(&self) -> bool {
        self.decision.is_some()
    }

    fn decide(self, decision: Decision) -> Self {
        Self { decision: Some(decision), ..self }
    }

    /// The entries that stand for the decision. Their texts are as the person gave them.
    pub(crate) fn settle(&self, open: &[Open]) -> Result<Vec<Entry>, Problem> {
        let Some(decision) = &self.decision else { return Ok(Vec::new()) };
        let is_meant =
            |open: &&Open| !open.safe_to_repeat && self.question.as_ref().is_none_or(|id| *id == open.question.id);
        let mut open: Vec<_> = open.iter().filter(is_meant).collect();
        open.sort_by_key(|open| !open.was_shown);
        let fitting = open.iter().filter_map(|open| decision.entry(&open.question));
        let entries: Vec<_> = fitting.take(if self.settles_all { usize::MAX } else { 1 }).collect();
        if entries.is_empty() {
            let fault = format!("the run {} has no open question that this decision fits", self.run_id);
            return Err(Place::default().error(fault, "resume it with no decision, to see what it asks"));
        }
        Ok(entries)
    }
}

impl Decision {
    fn entry(&self, question: &Question) -> Option<Entry> {
        let (kind, outcome) = match (question.kind, self) {
            (QuestionKind::Approval, Self::Approve) => (Kind::Approval, json!(Approval::Approve)),
            (QuestionKind::Approval, Self::Deny(reason)) => (Kind::Approval, json!(Approval::Deny(reason.clone()))),
            (QuestionKind::Review, Self::Approve) => (Kind::Review, json!(Review::Approve)),
            (QuestionKind::Review, Self::Answer(text)) if text.trim().is_empty() => {
                (Kind::Review, json!(Review::Approve))
            }
            (QuestionKind::Review, Self::Answer(text) | Self::Deny(text)) => {
                (Kind::Review, json!(Review::Revise(text.clone())))
            }
            (QuestionKind::UnknownOutcome, Self::Retry) => return Some(Entry::Released(question.id.clone())),
            (QuestionKind::UnknownOutcome, Self::Skip) => (Kind::Tool, json!(ToolResult::error(prompts::CALL_SKIPPED))),
            (QuestionKind::UnknownOutcome, Self::Result(text)) => (Kind::Tool, json!(ToolResult::success(text))),
            _ => return None,
        };
        let Question { id, task, agent, .. } = question.clone();
        Some(Entry::Step(Step { id, kind, task, agent, request: request_of(question), outcome, ..Step::default() }))
    }
}

/// What a decision is about. It holds for nothing else.
pub(super) fn request_of(question: &Question) -> Value {
    match &question.answer {
        Some(answer) => json!({ "answer": answer }),
        None => json!({ "tool": question.tool, "arguments": question.arguments }),
    }
}

impl From<&str> for Resume {
    fn from(run_id: &str) -> Self {
        Self::new(run_id)
    }
}

impl From<&String> for Resume {
    fn from(run_id: &String) -> Self {
        Self::new(run_id)
    }
}

impl From<String> for Resume {
    fn from(run_id: String) -> Self {
        Self::new(run_id)
    }
}
