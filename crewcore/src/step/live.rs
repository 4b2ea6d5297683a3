//! What a process that has the crew's models, servers and code can do for a run.

use serde_json::{Map, Value, from_value, json};

use super::path::StepPath;
use super::request::{Objection, Step};
use super::requests::{CallTool, Invocation, StepOutcome, ToolOutcome, WriteOutput};
use crate::base::ranking::Scores;
use crate::plan::Offer;
use crate::spec::Material;
use crate::values::condition::ConditionContext;
use crate::values::failure::Failure;
use crate::values::knowledge::{Attachment, NewMemory, Retrieved};
use crate::values::model::{ModelError, ModelReply, ModelRequest, ToolCall};
use crate::values::output::{CrewOutput, TaskOutput};
use crate::values::scope::TaskBrief;
use crate::values::tools::ToolResult;
use crate::values::verdict::Verdict;

/// Nothing here knows of storing or resuming.
#[allow(async_fn_in_trait)]
pub trait Live {
    type Knowledge: LiveKnowledge;

    async fn list_tools(&self, step: Step<'_>, sources: &[usize]) -> Result<Offer, Failure>;

    /// The text of a server's prompt or resource. It is an error result if the run can go on without that server.
    async fn read_material(&self, step: Step<'_>, source: usize, material: Material<'_>)
    -> Result<ToolResult, Failure>;

    /// One model turn, with its retries. Streamed text goes straight to the listeners.
    async fn call_model(&self, step: Step<'_>, request: &ModelRequest) -> Result<ModelReply, ModelError>;

    /// Holds a call to this process's filters and guards.
    async fn check_call(&self, step: Step<'_>, call: &CallTool<'_>) -> Result<(), Objection<ToolOutcome>>;

    async fn call_tool(&self, step: Step<'_>, call: &CallTool<'_>) -> ToolOutcome;

    /// Lets `result` stand in for later calls like this one, if its agent has a `cache`.
    fn cache_result(&self, step: Step<'_>, call: &CallTool<'_>, result: &ToolResult);

    /// Lets the crew's hooks see and change what `hook` holds. An error is their reason for refusing.
    async fn run_hook(&self, step: Step<'_>, hook: Hook<'_>) -> Result<(), String>;

    /// Runs the function or the command that is the task's guardrail at `index`.
    async fn run_guardrail(&self, step: Step<'_>, index: usize, draft: &TaskOutput) -> Verdict;

    /// Runs the function that is the task's condition.
    async fn run_condition(&self, step: Step<'_>, context: &ConditionContext<'_>) -> Result<bool, String>;

    /// Replaces a file, all at once.
    async fn write_output(&self, step: Step<'_>, request: &WriteOutput<'_>) -> Result<(), String>;

    /// Runs a flow's step in Rust until it ends or makes named calls.
    async fn run_step(&self, step: Step<'_>, invocation: &Invocation) -> StepOutcome;

    /// Runs the future that such a step gave to its `once` of this name.
    async fn run_once(&self, step: Step<'_>, invocation: &Invocation, name: &str) -> ToolResult;

    /// Drops the steps in Rust that still wait within this path.
    fn drop_steps(&self, within: &StepPath);

    /// That of the crew whose step this is.
    fn knowledge(&self, step: Step<'_>) -> &Self::Knowledge;
}

/// A crew's knowledge, memory, skills and files, as the step's agent has them.
#[allow(async_fn_in_trait)]
pub trait LiveKnowledge {
    async fn retrieve(&self, step: Step<'_>, query: &str, memory_scope: Option<&str>) -> Result<Retrieved, Failure>;

    /// However often one step is sent, it saves once.
    async fn remember(&self, step: Step<'_>, scope: &str, memories: &[NewMemory]) -> Result<(), Failure>;

    async fn read_input_file(&self, step: Step<'_>, path: &str) -> Result<Attachment, Failure>;

    /// The positions of the texts that are nearest to `query` in meaning.
    async fn rank(&self, step: Step<'_>, query: &str, texts: &[String]) -> Result<Scores, Failure>;
}

/// A point in the loop at which user code may step in, with what that code may change.
#[derive(Debug)]
pub enum Hook<'a> {
    /// This and the next are steps only for a crew within a flow.
    BeforeKickoff(&'a mut Map<String, Value>),
    AfterKickoff(&'a mut CrewOutput),
    BeforeTask(&'a mut TaskBrief),
    AfterTask(&'a mut String),
    BeforeModel(&'a mut ModelRequest),
    AfterModel(&'a mut ModelReply),
    /// The tool's name, and the arguments.
    BeforeTool(&'a str, &'a mut Value),
    AfterTool(&'a ToolCall, &'a mut ToolResult),
}

impl Hook<'_> {
    pub fn reborrow(&mut self) -> Hook<'_> {
        match self {
            Self::BeforeKickoff(inputs) => Hook::BeforeKickoff(inputs),
            Self::AfterKickoff(output) => Hook::AfterKickoff(output),
            Self::BeforeTask(brief) => Hook::BeforeTask(brief),
            Self::AfterTask(answer) => Hook::AfterTask(answer),
            Self::BeforeModel(request) => Hook::BeforeModel(request),
            Self::AfterModel(reply) => Hook::AfterModel(reply),
            Self::BeforeTool(name, arguments) => Hook::BeforeTool(name, arguments),
            Self::AfterTool(call, result) => Hook::AfterTool(call, result),
        }
    }

    /// What the hook may change.
    pub fn subject(&self) -> Value {
        match self {
            Self::BeforeKickoff(inputs) => json!(inputs),
            Self::AfterKickoff(output) => json!(output),
            Self::BeforeTask(brief) => json!(brief),
            Self::AfterTask(answer) => json!(answer),
            Self::BeforeModel(request) => json!(request),
            Self::AfterModel(reply) => json!(reply),
            Self::BeforeTool(_, arguments) => json!(arguments),
            Self::AfterTool(_, result) => json!(result),
        }
    }

    pub fn replace_subject(self, subject: Value) -> serde_json::Result<()> {
        match self {
            Self::BeforeKickoff(inputs) => *inputs = from_value(subject)?,
            Self::AfterKickoff(output) => *output = from_value(subject)?,
            Self::BeforeTask(brief) => *brief = from_value(subject)?,
            Self::AfterTask(answer) => *answer = from_value(subject)?,
            Self::BeforeModel(request) => *request = from_value(subject)?,
            Self::AfterModel(reply) => *reply = from_value(subject)?,
            Self::BeforeTool(_, arguments) => *arguments = subject,
            Self::AfterTool(_, result) => *result = from_value(subject)?,
        }
        Ok(())
    }
}
