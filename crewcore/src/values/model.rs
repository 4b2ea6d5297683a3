//! The conversation with a model, in no provider's format.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::values::edition::Edition;
use crate::values::tools::{Image, ToolDefinition, ToolResult};
use crate::values::usage::Usage;

/// A language model. Implement it to bring a provider of your own.
#[async_trait]
pub trait Model: Send + Sync {
    /// Makes one request, passing the reply's text to `stream` as it arrives, if it arrives in pieces.
    ///
    /// Do not retry here: return a [transient](ModelErrorKind::Transient) error and the runtime will.
    async fn complete(&self, request: &ModelRequest, stream: &TextStream<'_>) -> Result<ModelReply, ModelError>;
}

#[async_trait]
impl<M: Model + ?Sized> Model for Arc<M> {
    async fn complete(&self, request: &ModelRequest, stream: &TextStream<'_>) -> Result<ModelReply, ModelError> {
        (**self).complete(request, stream).await
    }
}

#[async_trait]
impl<M: Model + ?Sized> Model for Box<M> {
    async fn complete(&self, request: &ModelRequest, stream: &TextStream<'_>) -> Result<ModelReply, ModelError> {
        (**self).complete(request, stream).await
    }
}

/// Takes a reply's text piece by piece, while the model writes it.
pub struct TextStream<'a> {
    receive: &'a (dyn Fn(&str) + Sync),
    loading: &'a (dyn Fn(&str, u64, u64) + Sync),
    warn: &'a (dyn Fn(&str) + Sync),
}

/// A stream that also hears of loading, and of warnings.
pub fn full_stream<'a>(
    receive: &'a (dyn Fn(&str) + Sync),
    loading: &'a (dyn Fn(&str, u64, u64) + Sync),
    warn: &'a (dyn Fn(&str) + Sync),
) -> TextStream<'a> {
    TextStream { receive, loading, warn }
}

/// Warns the run that `stream` belongs to.
pub fn warn(stream: &TextStream<'_>, message: &str) {
    (stream.warn)(message);
}

impl<'a> TextStream<'a> {
    /// A stream that hands each piece to `receive`.
    pub fn new(receive: &'a (dyn Fn(&str) + Sync)) -> Self {
        Self { receive, loading: &|_, _, _| {}, warn: &|_| {} }
    }

    /// Says how far a slow step of getting the model ready has come, in bytes. It becomes an event.
    pub fn loading(&self, step: &str, done: u64, total: u64) {
        (self.loading)(step, done, total);
    }

    /// Passes on the next piece.
    pub fn send(&self, text: &str) {
        if !text.is_empty() {
            (self.receive)(text);
        }
    }
}

impl fmt::Debug for TextStream<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("TextStream")
    }
}

/// One request to a model.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ModelRequest {
    /// The agent's persona and standing instructions.
    pub system: String,
    /// The conversation so far, starting with the task.
    pub messages: Vec<Message>,
    /// The agent's tools.
    pub tools: Vec<ToolDefinition>,
    /// True when the model must answer now, without calling any of `tools`.
    pub must_answer: bool,
    /// The JSON Schema that the answer must match. It is set only when no tool can be called.
    pub output_schema: Option<Value>,
    /// A limit on this reply, in tokens, where it is lower than the model's own.
    pub max_tokens: Option<u32>,
}

impl ModelRequest {
    /// The tools that the model may call in this turn.
    pub fn callable_tools(&self) -> &[ToolDefinition] {
        if self.must_answer { &[] } else { &self.tools }
    }
}

/// All of `request` but its messages, which is what stays the same from turn to turn.
pub fn setup_of(request: &ModelRequest) -> ModelRequest {
    // Each field is named, so that a new one cannot be left out of what is stored and sent without a compile error.
    let ModelRequest { system, messages: _, tools, must_answer, output_schema, max_tokens } = request;
    ModelRequest {
        system: system.clone(),
        messages: Vec::new(),
        tools: tools.clone(),
        must_answer: *must_answer,
        output_schema: output_schema.clone(),
        max_tokens: *max_tokens,
    }
}

/// The same as text, for a person to read.
pub fn setup_text(request: &ModelRequest) -> String {
    let ModelRequest { system, messages: _, tools, must_answer, output_schema, max_tokens } = request;
    let mut text = format!("{system}\n");
    for tool in tools {
        text += &format!("[tool] {}: {}\n{}\n", tool.name(), tool.description(), tool.parameters());
    }
    text.extend(must_answer.then_some("[must answer]\n"));
    text.extend(output_schema.as_ref().map(|schema| format!("[schema] {schema}\n")));
    text.extend(max_tokens.map(|limit| format!("[max tokens] {limit}\n")));
    text
}

/// One step of a conversation.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Message {
    /// The task, or a later instruction.
    User(String),
    /// What the model said.
    Assistant(ModelReply),
    /// What a tool returned. One follows for each call of the reply before it, in order.
    Tool(ToolMessage),
    /// The images among a task's `input_files`. They belong to the instruction before them.
    Images(Vec<Image>),
}

impl Message {
    /// The text of the instruction, the reply or the result.
    pub fn text(&self) -> &str {
        match self {
            Self::User(text) => text,
            Self::Assistant(reply) => &reply.text,
            Self::Tool(tool) => tool.result.text(),
            Self::Images(_) => "",
        }
    }
}

/// The result of one tool call, as part of a conversation.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolMessage {
    /// The id of the call that this answers.
    pub call_id: String,
    /// The tool's name, as the model called it.
    pub name: String,
    /// What the tool returned.
    pub result: ToolResult,
}

/// What a model said in one turn.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ModelReply {
    /// Its text, without any reasoning.
    pub text: String,
    /// The tools that it asked for.
    pub tool_calls: Vec<ToolCall>,
    /// True if the output limit ended the reply.
    pub truncated: bool,
    /// The tokens that the request used.
    pub usage: Usage,
    /// Whatever the provider needs to see again in the next turn, such as signed reasoning.
    pub provider_data: Option<Value>,
    /// The model that answered, as its provider names it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// Why the provider could not read the call that the model wrote.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) refused_call: Option<String>,
    #[serde(default, skip_serializing_if = "Edition::is_first")]
    pub(crate) edition: Edition,
}

/// Marks a reply whose call the provider could not read. The model is told `reason`.
pub fn refuse_call(reply: &mut ModelReply, reason: String) {
    reply.refused_call = Some(reason);
}

/// Marks a reply that has just come from a model.
pub fn stamp(reply: &mut ModelReply) {
    reply.edition = Edition::CURRENT;
}

impl ModelReply {
    /// A reply that is only text.
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// A reply that only calls tools.
    pub fn calls(calls: impl IntoIterator<Item = ToolCall>) -> Self {
        Self { tool_calls: calls.into_iter().collect(), ..Self::default() }
    }

    /// Sets the tokens that the request used.
    pub fn with_usage(mut self, prompt_tokens: u64, completion_tokens: u64) -> Self {
        self.usage = Usage::of_request(prompt_tokens, completion_tokens);
        self
    }
}

/// A model's request to run a tool.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolCall {
    /// The provider's id for the call. The runtime replaces one that is empty or repeated.
    pub id: String,
    /// The tool's name, as the model saw it.
    pub name: String,
    /// A JSON object, or the text of one. An integer past 64 bits stands in it as `{"$integer": "DIGITS"}`.
    pub arguments: Value,
}

impl ToolCall {
    /// A call to `name`. `arguments` is a JSON object, or a string that holds one.
    pub fn new(name: impl Into<String>, arguments: impl Into<Value>) -> Self {
        Self { id: String::new(), name: name.into(), arguments: arguments.into() }
    }

    /// Sets the provider's id for the call.
    pub fn with_id(mut self, id: impl Into<String>) -> Self {
        self.id = id.into();
        self
    }
}

/// Why a model request failed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct ModelError {
    /// What kind of failure it was.
    pub kind: ModelErrorKind,
    /// The cause and, where there is one, the fix.
    pub message: String,
    /// How long the provider asked us to wait.
    pub retry_after: Option<Duration>,
}

impl ModelError {
    /// An error of the given kind.
    pub fn new(kind: ModelErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), retry_after: None }
    }
}

/// The kinds of [`ModelError`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ModelErrorKind {
    /// A rate limit, an outage or a broken connection. The request is sent again.
    Transient,
    /// The key is missing, wrong, or not allowed to do this.
    Unauthorized,
    /// The prompt is larger than the model's window. The conversation is shortened, and sent again.
    ContextOverflow,
    /// The provider refused the request as it stands.
    Rejected,
    /// The reply could not be used: too large, or not in the provider's format.
    BadReply,
    /// The account's credit or quota is used up, so waiting does not help. A fallback takes over, if there is one.
    QuotaExceeded,
    /// The provider refused a setting that the model now leaves out or changes. The request is sent again at once.
    Adjusted,
}
