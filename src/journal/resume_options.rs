//! How a run is to go on.

use crewcore::base::problem::{Place, Problem};
use crewcore::step::{Answer, Decision};
use crewcore::values::question::Question;
use serde::Serialize;
use serde_json::Value;

use crate::{Error, Inputs, Result};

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
    /// An error is why the edited arguments are no JSON object.
    decision: Option<Result<Decision, Problem>>,
    by: Option<String>,
    question: Option<String>,
    settles_all: bool,
}

impl Resume {
    /// Goes on with the run that has this id.
    pub fn new(run_id: impl Into<String>) -> Self {
        Self {
            run_id: run_id.into(),
            from_task: None,
            inputs: Ok(Inputs::new()),
            decision: None,
            by: None,
            question: None,
            settles_all: false,
        }
    }

    /// Lets a tool call be made, or accepts an answer.
    pub fn approve(self) -> Self {
        self.decide(Decision::Approve)
    }

    /// Lets a tool call be made with these arguments instead, which are a JSON object or a struct.
    ///
    /// If they do not fit the tool's schema the resume fails, and the question stays open.
    #[track_caller]
    pub fn edit(self, arguments: impl Serialize) -> Self {
        let decision = match serde_json::to_value(arguments) {
            Ok(Value::Object(arguments)) => Ok(Decision::Edit(arguments)),
            _ => Err(Place::caller().error("the edited arguments are not a JSON object", "pass a map or a struct")),
        };
        Self { decision: Some(decision), ..self }
    }

    /// Refuses a tool call, or sends an answer back. The agent is told `reason`.
    pub fn deny(self, reason: impl Into<String>) -> Self {
        self.decide(Decision::Deny(reason.into()))
    }

    /// Sends an answer back with what should change. Empty text accepts it. To a flow, it is the person's feedback.
    pub fn answer(self, feedback: impl Into<String>) -> Self {
        self.decide(Decision::Feedback(feedback.into()))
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

    /// Makes the decision settle the [`Question`] with this id, and no other. Without a decision it is an error.
    pub fn question(self, id: impl Into<String>) -> Self {
        Self { question: Some(id.into()), ..self }
    }

    /// Says who decided, for the run's [record](crate::CrewOutput::decisions).
    pub fn by(self, person: impl Into<String>) -> Self {
        Self { by: Some(person.into()), ..self }
    }

    /// Makes the decision settle every open question that it fits.
    pub fn all(self, settles_all: bool) -> Self {
        Self { settles_all, ..self }
    }

    /// Starts a new run that keeps the work before `task`, and does that task and those after it again.
    ///
    /// In a flow it names a method, which runs again with all that it led to or fed.
    pub fn from_task(self, task: impl Into<String>) -> Self {
        Self { from_task: Some(task.into()), ..self }
    }

    /// Inputs to lay over the run's own, for tasks that it has not begun.
    #[track_caller]
    pub fn inputs(self, inputs: impl Serialize) -> Self {
        Self { inputs: crate::inputs::gather(inputs), ..self }
    }

    pub(crate) fn has_decision(&self) -> bool {
        self.decision.is_some() || self.question.is_some()
    }

    fn decide(self, decision: Decision) -> Self {
        Self { decision: Some(Ok(decision)), ..self }
    }

    /// The `open` questions that the decision settles, each with its answer. `answered` has the ids of the others.
    pub(crate) fn answers(&self, open: Vec<Question>, answered: &[String]) -> Result<Vec<(Question, Answer)>> {
        let nowhere = Place::default();
        let decision = match (self.decision.clone().transpose()?, &self.question) {
            (Some(Decision::Edit(_)), None) if self.settles_all => {
                return Err(nowhere.error("one edit cannot settle every question", "name the one question").into());
            }
            (Some(decision), _) => decision,
            (None, Some(id)) => {
                let fault = format!("the question `{id}` is named, and there is no decision for it");
                return Err(nowhere.error(fault, "approve, edit, deny or answer it").into());
            }
            (None, None) => return Ok(Vec::new()),
        };
        let is_meant = |id: &String| self.question.as_ref().is_none_or(|named| named == id);
        let meant: Vec<_> = open.into_iter().filter(|question| is_meant(&question.id)).collect();
        if meant.is_empty() {
            let run_id = self.run_id.clone();
            match (answered.iter().rfind(|id| is_meant(id)), &self.question) {
                (Some(id), _) => return Err(Error::AlreadyAnswered { run_id, question_id: id.clone() }),
                (None, Some(id)) => return Err(Error::UnknownQuestion { run_id, question_id: id.clone() }),
                (None, None) => {}
            }
        }
        let mut answers = Vec::new();
        for question in meant {
            let answer = decision.answer(&question, self.by.clone(), jiff::Timestamp::now());
            let answer =
                answer.map_err(|invalid| nowhere.error(invalid.to_string(), "correct them, and answer again"))?;
            answers.extend(answer.map(|answer| (question, answer)));
            if !answers.is_empty() && !self.settles_all {
                break;
            }
        }
        if answers.is_empty() {
            let fault = format!("the run {} has no open question that this decision fits", self.run_id);
            return Err(nowhere.error(fault, "read the run, to see what it asks").into());
        }
        Ok(answers)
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
