//! The wire formats. Each writes a request and folds the frames of a reply; none does I/O.

mod anthropic;
mod chat_completions;
mod gemini;
mod ollama;
mod transcript;

use crewcore::model::{Message, ModelReply, ModelRequest, TextStream};
use crewcore::tools::{Image, ToolDefinition};
use serde::Serialize;
use serde_json::{Value, json};

pub(crate) use anthropic::Anthropic;
pub(crate) use chat_completions::ChatCompletions;
pub(crate) use gemini::Gemini;
pub(crate) use ollama::Ollama;
pub(crate) use transcript::Transcript;

use crate::settings::Settings;

pub(crate) trait Wire: Default + Send {
    fn tools(request: &ModelRequest) -> &[ToolDefinition] {
        request.callable_tools()
    }

    /// The body's `tools`.
    fn declare(tools: &[ToolDefinition]) -> Value;

    /// The rest of the body.
    fn body(settings: &Settings, request: &ModelRequest, transcript: &mut Transcript) -> impl Serialize;

    fn read(&mut self, frame: &Value, stream: &TextStream<'_>);

    fn finish(self) -> (ModelReply, Ending);
}

/// How the provider said that a reply ended.
#[derive(Default, PartialEq)]
pub(crate) enum Ending {
    #[default]
    Unknown,
    Complete,
    OutputLimit,
    Blocked(String),
}

/// An object without its null and empty fields, which providers refuse more often than absent ones.
fn compact(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        let is_empty = |value: &Value| value.as_array().is_some_and(Vec::is_empty) || *value == json!({});
        fields.retain(|_, value| !value.is_null() && !is_empty(value));
    }
    object
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

/// Adds streamed text to the string under `key`.
fn append(object: &mut Value, key: &str, more: &str) {
    match object.as_object_mut().map(|fields| fields.entry(key).or_insert(Value::Null)) {
        Some(Value::String(so_far)) => so_far.push_str(more),
        Some(other) => *other = more.into(),
        None => {}
    }
}

/// What `format` kept with a reply. Another provider's data, after a change of model, is of no use to it.
fn kept<'a>(reply: &'a ModelReply, format: &str) -> &'a Value {
    reply.provider_data.as_ref().map_or(&Value::Null, |data| &data[format])
}

/// Whether a reply's text is still what the model wrote. A hook may have changed it, or a secret been taken out.
fn is_unchanged<'a>(reply: &ModelReply, pieces: impl Iterator<Item = &'a str>) -> bool {
    pieces.collect::<String>().trim() == reply.text.trim()
}

/// A tool as Chat Completions and Ollama declare one.
pub(crate) fn function_tool(tool: &ToolDefinition, parameters: Value) -> Value {
    json!({ "type": "function", "function": { "name": tool.name(), "description": tool.description(), "parameters": parameters } })
}

/// Each message, and after each run of tool results one that holds their images, for formats whose results cannot.
fn with_images<'a, T>(
    messages: &'a [Message],
    mut write: impl FnMut(&'a Message) -> Option<T>,
    write_images: impl Fn(Vec<&Image>) -> T,
) -> Vec<T> {
    let mut written = Vec::new();
    for run in messages.chunk_by(|a, b| matches!((a, b), (Message::Tool(_), Message::Tool(_)))) {
        written.extend(run.iter().filter_map(&mut write));
        let images: Vec<_> = run.iter().flat_map(crate::images::of).collect();
        written.extend((!images.is_empty()).then(|| write_images(images)));
    }
    written
}

/// Joins neighbouring turns of one role, for formats that want the roles to alternate.
fn alternating(turns: impl Iterator<Item = (&'static str, Vec<Value>)>, parts_key: &str) -> Vec<Value> {
    let mut joined: Vec<(&str, Vec<Value>)> = Vec::new();
    for (role, parts) in turns {
        match joined.last_mut() {
            Some((last, so_far)) if *last == role => so_far.extend(parts),
            _ => joined.push((role, parts)),
        }
    }
    joined
        .into_iter()
        .map(|(role, parts)| Value::from_iter([("role", role.into()), (parts_key, Value::Array(parts))]))
        .collect()
}
