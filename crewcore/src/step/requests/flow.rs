//! A flow's steps in Rust.
//!
//! Such a step is a function that the loop cannot run itself, since it may do anything. The live code runs it until
//! it makes named calls. The loop carries those out as steps of their own, and sends their answers back. A process
//! that does not have the waiting function starts it from its top, and its calls then have their answers at once.

use std::borrow::Cow;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::step::{Kind, Live, Request, Retry, SideEffect, Step, StepPath};
use crate::values::model::ToolCall;
use crate::values::question::{QuestionKind, about_call};
use crate::values::scope::Scope;
use crate::values::tools::ToolResult;

/// All that it takes to bring a step to where it stands.
#[derive(Clone, Serialize, Deserialize)]
pub struct Invocation {
    /// The name that its function was registered under.
    pub function: String,
    pub path: StepPath,
    pub state: IndexMap<String, Arc<Value>>,
    pub outputs: IndexMap<String, Arc<Value>>,
    pub arguments: Value,
    pub item: Option<Arc<Value>>,
    /// Those of its calls so far, by name.
    pub answers: IndexMap<String, Value>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NamedCall {
    Kickoff { crew: String, inputs: Map<String, Value> },
    Ask { message: String, subject: String },
    Once,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepOutcome {
    Calls(Vec<(String, NamedCall)>),
    Done { output: Value, changes: Map<String, Value> },
    Failed(String),
}

#[derive(Serialize, Deserialize)]
pub struct RunStep<'a>(pub Cow<'a, Invocation>);

impl Request for RunStep<'_> {
    type Outcome = StepOutcome;

    const KIND: Kind = Kind::Code;

    async fn perform(&self, live: &impl Live, step: Step<'_>) -> StepOutcome {
        live.run_step(step, &self.0).await
    }

    fn summary(&self, _: Scope<'_>) -> String {
        format!("run {}", self.0.function)
    }

    fn has_failed(outcome: &StepOutcome) -> bool {
        matches!(outcome, StepOutcome::Failed(_))
    }

    fn retry(&self) -> Retry {
        Retry::Always
    }
}

/// It changes the world as a tool does, and is stored, counted and settled as a tool call is.
#[derive(Serialize, Deserialize)]
pub struct RunOnce<'a> {
    pub invocation: Cow<'a, Invocation>,
    pub name: Cow<'a, str>,
    /// In a dry run, what it gives without being run.
    #[serde(skip)]
    pub stub: Option<&'a Value>,
}

impl Request for RunOnce<'_> {
    type Outcome = ToolResult;

    const KIND: Kind = Kind::Tool;

    async fn perform(&self, live: &impl Live, step: Step<'_>) -> ToolResult {
        live.run_once(step, &self.invocation, &self.name).await
    }

    fn summary(&self, _: Scope<'_>) -> String {
        format!("run {} once", self.name)
    }

    fn has_failed(_: &ToolResult) -> bool {
        false
    }

    fn identity(&self) -> Value {
        json!({ "tool": self.name, "arguments": {} })
    }

    fn stub(&self) -> Option<(&str, ToolResult)> {
        Some((&self.name, ToolResult::success(crate::base::json::to_text(self.stub?))))
    }

    fn side_effect(&self, step: Step<'_>) -> Option<SideEffect> {
        let call = ToolCall::new(&*self.name, json!({}));
        let question = about_call(step.question(QuestionKind::UnknownOutcome), &call);
        Some(SideEffect { question, safe_to_repeat: false })
    }

    fn error_outcome(message: &str) -> Option<ToolResult> {
        Some(ToolResult::error(message))
    }
}

/// A step whose attempt has failed is never answered, and must let go of what it holds.
#[derive(Serialize, Deserialize)]
pub struct DropSteps<'a>(pub Cow<'a, StepPath>);

impl Request for DropSteps<'_> {
    type Outcome = ();

    const KIND: Kind = Kind::Code;

    async fn perform(&self, live: &impl Live, _: Step<'_>) {
        live.drop_steps(&self.0);
    }

    fn summary(&self, _: Scope<'_>) -> String {
        "drop its failed attempt".to_owned()
    }

    fn has_failed((): &()) -> bool {
        false
    }
}
