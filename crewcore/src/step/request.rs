//! What the loop may ask for. Each kind of request names its outcome and its own policy.

use std::borrow::Cow;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::live::Live;
use super::log::Kind;
use super::path::StepPath;
use super::requests::{CallModel, Listed};
use crate::values::failure::Failure;
use crate::values::question::{self, Question, QuestionKind};
use crate::values::scope::Scope;
use crate::values::usage::Usage;

/// Where in the run a request is made, and for whom.
#[derive(Debug, Clone, Copy)]
pub struct Step<'a> {
    pub path: &'a StepPath,
    pub scope: Scope<'a>,
}

impl Step<'_> {
    /// Its task's name, as it is shown.
    pub fn task_name(&self) -> Cow<'_, str> {
        self.path.name_of_task(self.scope.task)
    }

    /// A question at this step, which has yet to be told what it is about.
    pub fn question(&self, kind: QuestionKind) -> Question {
        question::blank(self.path, kind, Scope { task: &self.task_name(), ..self.scope })
    }
}

/// When a step that failed is tried again on resuming.
#[derive(PartialEq)]
pub enum Retry {
    /// Only if its task got no further. Otherwise the failure was handled, and later steps depend on it.
    IfLast,
    /// Always, because its failure ends the run.
    Always,
}

/// What is known of a step that changes the world, and so must not silently be sent twice.
pub struct SideEffect {
    /// What a person is asked if the step is sent and nothing more is heard of it.
    pub question: Question,
    pub safe_to_repeat: bool,
}

/// Why the process that should carry a step out will not.
pub enum Objection<T> {
    /// The step has this outcome without being sent.
    Outcome(T),
    NeedsApproval,
    /// The step stays unsent, and the run stops.
    Halt(Failure),
}

/// A request is serialized whole when another process is to carry it out.
#[allow(async_fn_in_trait)]
pub trait Request: Listed + Serialize {
    type Outcome: Serialize + DeserializeOwned;

    const KIND: Kind;

    /// Whether a resume compares [`Self::identity`]. A replay always does.
    const IS_COMPARED_ON_RESUME: bool = true;

    /// Carries it out.
    async fn perform(&self, live: &impl Live, step: Step<'_>) -> Self::Outcome;

    /// What it does, in a few words, for Temporal's UI.
    fn summary(&self, scope: Scope<'_>) -> String;

    fn has_failed(outcome: &Self::Outcome) -> bool;

    /// The tokens that it used.
    fn usage(_: &Self::Outcome) -> Option<Usage> {
        None
    }

    fn retry(&self) -> Retry {
        Retry::IfLast
    }

    /// What must be as it was for a stored outcome to stand in for this request.
    fn identity(&self) -> Value {
        Value::Null
    }

    /// In a dry run, the name of the call that is not to be sent, and the outcome that it has instead.
    fn stub(&self) -> Option<(&str, Self::Outcome)> {
        None
    }

    /// A request without one is simply sent again if its outcome is lost.
    fn side_effect(&self, _: Step<'_>) -> Option<SideEffect> {
        None
    }

    /// The sources of tools that it reaches.
    fn sources(&self) -> &[usize] {
        &[]
    }

    /// Holds it to the settings of a process that may not be the one in which it was first asked for.
    async fn check(&self, _: &impl Live, _: Step<'_>) -> Result<(), Objection<Self::Outcome>> {
        Ok(())
    }

    /// Brings back what carrying it out had left in the process, when it is read back instead.
    fn restore(&self, _: &impl Live, _: Step<'_>, _: &Self::Outcome) {}

    /// The outcome that stands for one which cannot be stored. Without one the run stops.
    fn error_outcome(_: &str) -> Option<Self::Outcome> {
        None
    }

    fn to_stored(outcome: &Self::Outcome) -> Value {
        json!(outcome)
    }

    fn from_stored(stored: Value) -> serde_json::Result<Self::Outcome> {
        serde_json::from_value(stored)
    }

    /// A conversation grows with each turn, so back ends store and send a model call as a difference.
    fn as_model_call(&self) -> Option<&CallModel<'_>> {
        None
    }
}
