//! Listing tools, and calling one.

use std::borrow::Cow;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::plan::{Offer, Source, Wiring};
use crate::step::{Kind, Live, Objection, Request, SideEffect, Step};
use crate::values::failure::Failure;
use crate::values::model::ToolCall;
use crate::values::question::{QuestionKind, about_call};
use crate::values::scope::Scope;
use crate::values::tools::ToolResult;

#[derive(Serialize, Deserialize)]
pub struct ListTools<'a> {
    /// Indexes into the crew's sources.
    sources: Cow<'a, [usize]>,
    #[serde(skip)]
    wiring: Option<&'a Wiring>,
}

impl<'a> ListTools<'a> {
    pub fn new(wiring: &'a Wiring, sources: &'a [usize]) -> Self {
        Self { sources: sources.into(), wiring: Some(wiring) }
    }
}

impl Request for ListTools<'_> {
    type Outcome = Result<Offer, Failure>;

    const KIND: Kind = Kind::ToolList;
    /// Filters may be changed to mend a run. What was read back stays as it was, and what is live obeys them.
    const IS_COMPARED_ON_RESUME: bool = false;

    async fn perform(&self, live: &impl Live, step: Step<'_>) -> Self::Outcome {
        live.list_tools(step, &self.sources).await
    }

    fn summary(&self, scope: Scope<'_>) -> String {
        format!("list the tools of {}", scope.agent)
    }

    fn has_failed(outcome: &Self::Outcome) -> bool {
        outcome.is_err()
    }

    fn identity(&self) -> Value {
        self.sources.iter().filter_map(|index| self.wiring?.sources.get(*index)).map(identity_of).collect()
    }

    fn sources(&self) -> &[usize] {
        &self.sources
    }
}

fn identity_of(source: &Source) -> Value {
    let mut identity = json!({ "from": source.name, "filters": source.filters, "only": source.picks });
    if let Some(server) = source.server().filter(|server| !server.require_approval.is_empty()) {
        identity["require_approval"] = json!(server.require_approval);
    }
    identity
}

#[derive(Serialize, Deserialize)]
pub struct CallTool<'a> {
    pub source: usize,
    /// The tool's name, as the model saw it.
    pub name: Cow<'a, str>,
    /// The source's own name for it.
    pub tool: Cow<'a, str>,
    pub arguments: Cow<'a, Value>,
    /// Whether an earlier success of the same call may stand in.
    pub cacheable: bool,
    /// Whether no person has approved it.
    #[serde(default)]
    pub lacks_approval: bool,
    /// For a tool of memory. It is the plan's, so that no model can choose it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memory_scope: Option<Cow<'a, str>>,
    #[serde(skip)]
    pub safe_to_repeat: bool,
    /// The arguments that the loop asked for, if a late approval changed them.
    #[serde(skip)]
    pub unedited: Option<Cow<'a, Value>>,
    #[serde(skip)]
    pub stub: Option<ToolResult>,
}

impl CallTool<'_> {
    fn asked_arguments(&self) -> &Value {
        self.unedited.as_ref().unwrap_or(&self.arguments)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ToolOutcome {
    pub result: ToolResult,
    pub elapsed: Duration,
}

impl From<ToolResult> for ToolOutcome {
    /// The outcome of a call that was not sent just now.
    fn from(result: ToolResult) -> Self {
        Self { result, elapsed: Duration::ZERO }
    }
}

impl Request for CallTool<'_> {
    type Outcome = ToolOutcome;

    const KIND: Kind = Kind::Tool;

    async fn perform(&self, live: &impl Live, step: Step<'_>) -> ToolOutcome {
        live.call_tool(step, self).await
    }

    fn summary(&self, scope: Scope<'_>) -> String {
        format!("{} calls {}", scope.agent, self.name)
    }

    /// A call that failed may still have had its effect, so a resume never sends it again.
    fn has_failed(_: &ToolOutcome) -> bool {
        false
    }

    fn identity(&self) -> Value {
        json!({ "tool": self.name, "arguments": self.asked_arguments() })
    }

    fn stub(&self) -> Option<(&str, ToolOutcome)> {
        Some((&self.name, self.stub.clone()?.into()))
    }

    fn side_effect(&self, step: Step<'_>) -> Option<SideEffect> {
        let call = ToolCall::new(&*self.name, self.asked_arguments().clone());
        let question = about_call(step.question(QuestionKind::UnknownOutcome), &call);
        Some(SideEffect { question, safe_to_repeat: self.safe_to_repeat })
    }

    fn sources(&self) -> &[usize] {
        std::slice::from_ref(&self.source)
    }

    async fn check(&self, live: &impl Live, step: Step<'_>) -> Result<(), Objection<ToolOutcome>> {
        live.check_call(step, self).await
    }

    fn restore(&self, live: &impl Live, step: Step<'_>, outcome: &ToolOutcome) {
        live.cache_result(step, self, &outcome.result);
    }

    fn error_outcome(message: &str) -> Option<ToolOutcome> {
        Some(ToolResult::error(message).into())
    }

    /// The time that it took is left out, so that a recording is the same each time that it is made.
    fn to_stored(outcome: &ToolOutcome) -> Value {
        json!(outcome.result)
    }

    fn from_stored(stored: Value) -> serde_json::Result<ToolOutcome> {
        serde_json::from_value::<ToolResult>(stored).map(ToolOutcome::from)
    }
}
