//! The seam between the loop and the world.
//!
//! The loop does no I/O, reads no clock and spawns nothing: it asks for each of those here, with a request and an
//! outcome that can be serialized and an id that is the same on every run of the same plan. So a back end can run
//! effects in process, record them, read them back, or hand them to another machine, and the loop stays as it is.

use std::fmt;
use std::path::Path;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, from_value, json};

use crate::plan::Offer;
use crate::spec::Material;
use crate::step::authored::Authored;
use crate::values::condition::ConditionContext;
use crate::values::event::Event;
use crate::values::failure::Failure;
use crate::values::model::{ModelError, ModelReply, ModelRequest, ToolCall};
use crate::values::output::TaskOutput;
use crate::values::question::{Approval, Question, QuestionKind, Review};
use crate::values::scope::{Scope, TaskBrief};
use crate::values::tools::ToolResult;

/// Everything that the loop needs from outside itself.
///
/// There is no `Send` bound, because a workflow engine's context has none; a back end that is `Sync` still yields a
/// loop that is `Send`.
#[allow(async_fn_in_trait)]
pub trait Effects {
    /// The tools on offer to an agent, or `None` if they are still those of `request.known_revision`.
    async fn list_tools(&self, id: &EffectId, request: &ListTools<'_>) -> Result<Option<Offer>, Failure>;

    /// The text of a server's prompt or resource. It is an error result if the run can go on without that server.
    async fn read_material(&self, id: &EffectId, request: &ReadMaterial<'_>) -> Result<ToolResult, Failure>;

    /// One model turn, retried if need be. Streamed text goes straight to the listeners.
    async fn call_model(&self, id: &EffectId, request: &CallModel<'_>) -> Result<ModelReply, ModelError>;

    /// One tool call. It is sent again only if it is `safe_to_repeat`, or a person says so.
    async fn call_tool(&self, id: &EffectId, request: &CallTool<'_>) -> ToolOutcome;

    /// Lets the crew's hooks see and change what `hook` holds. An error is a refusal.
    async fn run_hook(&self, id: &EffectId, scope: Scope<'_>, hook: Hook<'_>) -> Result<(), String>;

    /// Says why `answer` is not what the task's `output_json` asks for.
    async fn check_answer(&self, id: &EffectId, task: &str, answer: &Value) -> Result<(), String>;

    /// Runs the function that is the task's guardrail at `index`.
    async fn run_guardrail(&self, id: &EffectId, task: &str, index: usize, draft: &TaskOutput) -> Result<(), String>;

    /// Runs the function that is the task's condition.
    async fn run_condition(&self, id: &EffectId, task: &str, context: &ConditionContext<'_>) -> Result<bool, String>;

    async fn ask_approval(&self, id: &EffectId, scope: Scope<'_>, call: &ToolCall) -> Approval;

    async fn ask_review(&self, id: &EffectId, scope: Scope<'_>, answer: &str) -> Review;

    /// Takes one request or call from the run's limits, or says which is used up.
    async fn draw(&self, id: &EffectId, what: Draw) -> Result<(), Failure>;

    /// Replaces a file, all at once.
    async fn write_output(&self, id: &EffectId, request: &WriteOutput<'_>) -> Result<(), String>;

    /// The local date and time.
    async fn now(&self, id: &EffectId) -> jiff::ZonedDateTime;

    /// `value`, or what it was the first time. It is for what depends on how far concurrent tasks have come.
    async fn settle<T: Serialize + DeserializeOwned>(&self, id: &EffectId, value: T) -> T;

    /// Runs `work`, and drops it if it takes longer than `limit`. Time spent waiting for a person does not count.
    async fn within<T>(&self, id: &EffectId, limit: Duration, work: impl Future<Output = T>) -> Option<T>;

    fn emit(&self, event: Event);
}

/// The path of an effect within a run, such as `task:summarize/turn:2/call:0`.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct EffectId(String);

impl EffectId {
    pub fn child(&self, kind: &str, name: impl fmt::Display) -> Self {
        // Escaped, so that no task's name can spell another effect's path.
        self.step(&format!("{kind}:{}", name.to_string().replace('%', "%25").replace('/', "%2F")))
    }

    pub fn step(&self, step: &str) -> Self {
        Self(if self.0.is_empty() { step.to_owned() } else { format!("{}/{step}", self.0) })
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// The turn or the call that the step with this id prepares for.
pub fn parent_of(id: &str) -> &str {
    id.rsplit_once('/').map_or("", |(parent, _)| parent)
}

/// Whether the turn or the call that the step with this id prepares for is among the steps that were made.
pub fn has_passed(id: &str, was_made: impl Fn(&str) -> bool) -> bool {
    was_made(parent_of(id)) || was_made(&format!("{}/model", parent_of(id)))
}

/// Whether a model answered to the list of tools with this id. If not it is fetched again: a server may have been mended.
pub fn was_answered(list: &str, was_made: impl Fn(&str) -> bool) -> bool {
    ["model", "turn:1/model"].iter().any(|turn| was_made(&format!("{}/{turn}", parent_of(list))))
}

/// The task, or the item of one, that the step with this id belongs to.
pub fn unit_of(id: &str) -> &str {
    let depth = if id.split('/').nth(1).is_some_and(|step| step.starts_with("item:")) { 1 } else { 0 };
    id.match_indices('/').nth(depth).map_or(id, |(end, _)| &id[..end])
}

/// The path of the conversation that the model call with this id is a turn of.
pub fn conversation_of(mut id: &str) -> &str {
    let is_within =
        |step: &str| ["model", "halved:", "adjusted:", "turn:", "attempt:"].iter().any(|kind| step.starts_with(kind));
    while let Some((parent, _)) = id.rsplit_once('/').filter(|(_, step)| is_within(step)) {
        id = parent;
    }
    id
}

#[derive(Debug, Clone, Copy, Serialize)]
pub enum Draw {
    Request,
    ToolCall,
}

#[derive(Debug, Serialize)]
pub struct ListTools<'a> {
    pub scope: Scope<'a>,
    /// Indexes into the crew's sources.
    pub sources: &'a [usize],
    pub known_revision: Option<u64>,
}

#[derive(Debug, Serialize)]
pub struct ReadMaterial<'a> {
    pub scope: Scope<'a>,
    pub source: usize,
    pub material: Material<'a>,
}

#[derive(Debug, Serialize)]
pub struct CallModel<'a> {
    pub scope: Scope<'a>,
    pub request: &'a ModelRequest,
    pub authored: &'a Authored,
}

#[derive(Debug, Clone, Copy, Serialize)]
pub struct CallTool<'a> {
    pub scope: Scope<'a>,
    pub source: usize,
    /// The tool's name, as the model saw it.
    pub name: &'a str,
    /// The source's own name for it.
    pub tool: &'a str,
    pub arguments: &'a Value,
    /// Whether an earlier success of the same call may stand in.
    pub cacheable: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ToolOutcome {
    pub result: ToolResult,
    pub elapsed: Duration,
}

impl From<ToolResult> for ToolOutcome {
    /// The outcome of a call that never left the loop.
    fn from(result: ToolResult) -> Self {
        Self { result, elapsed: Duration::ZERO }
    }
}

#[derive(Debug, Serialize)]
pub struct WriteOutput<'a> {
    pub path: &'a Path,
    pub text: &'a str,
    pub create_directory: bool,
}

/// A point in the loop at which user code may step in.
#[derive(Debug, Serialize)]
pub enum Hook<'a> {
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
