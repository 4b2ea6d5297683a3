//! The wire formats. Each writes a request and folds the frames of a reply; none does I/O.

mod anthropic;
mod bedrock;
mod chat_completions;
mod ending;
mod gemini;
mod ollama;
mod responses;
mod transcript;
mod turns;

use crewcore::values::model::{ModelReply, TextStream};
use crewcore::values::tools::{Image, ToolDefinition};
use crewcore::values::usage::Usage;
use serde_json::value::RawValue;
use serde_json::{Value, json};

pub(crate) use anthropic::Anthropic;
pub(crate) use bedrock::Bedrock;
pub(crate) use chat_completions::ChatCompletions;
pub(crate) use ending::Ending;
pub(crate) use gemini::Gemini;
pub(crate) use ollama::Ollama;
pub(crate) use responses::Responses;
pub(crate) use transcript::Transcript;

use crate::draft::Draft;

/// The name of the body's field that holds the conversation, and its written messages.
type Conversation<'t> = Option<(&'static str, &'t [Box<RawValue>])>;

pub(crate) trait Wire: Default + Send {
    /// The body's field that declares the tools.
    const TOOLS: &str = "tools";

    fn declare(tools: &[ToolDefinition]) -> Value;

    /// The rest of the body, with the conversation unless that comes from [`Self::conversation`].
    fn fields(draft: &Draft<'_>) -> Value;

    /// For a format in which a new message leaves the earlier ones as they were written.
    fn conversation<'t>(_: &Draft<'_>, _: &'t mut Transcript) -> Conversation<'t> {
        None
    }

    /// What the request adds to the header `anthropic-beta`.
    fn beta(_: &Draft<'_>) -> Option<&'static str> {
        None
    }

    fn read(&mut self, frame: Value, stream: &TextStream<'_>);

    fn finish(self) -> (ModelReply, Ending);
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

/// Whether a reply's text is still what the model wrote. A hook may have changed it, or a secret been taken out.
fn is_unchanged<'a>(reply: &ModelReply, pieces: impl Iterator<Item = &'a str>) -> bool {
    pieces.collect::<String>().trim() == reply.text.trim()
}

/// A tool as Chat Completions and Ollama declare one.
pub(crate) fn function_tool(tool: &ToolDefinition, parameters: Value) -> Value {
    json!({ "type": "function", "function": { "name": tool.name(), "description": tool.description(), "parameters": parameters } })
}

fn data_url(image: &Image) -> String {
    format!("data:{};base64,{}", image.media_type(), image.base64())
}

/// Usage in either of OpenAI's formats, which differ in their names for the tokens read and written.
fn openai_usage(usage: &Value, read: &str, written: &str) -> Usage {
    let details = &usage[format!("{read}_details")];
    let read = count(&usage[read]);
    // Some servers count reasoning only in the total.
    let written = count(&usage[written]).max(count(&usage["total_tokens"]).saturating_sub(read));
    let cached = [&details["cached_tokens"], &usage["prompt_cache_hit_tokens"]];
    let mut counted = Usage::of_request(read, written);
    counted.cached_prompt_tokens = cached.into_iter().map(count).max().unwrap_or_default();
    counted.cache_write_tokens = count(&details["cache_write_tokens"]);
    // OpenRouter says what it charged. With the user's own key there, that is only its fee.
    counted.cost = usage["cost"].as_f64().filter(|cost| *cost >= 0.0 && usage["is_byok"] != true);
    counted
}
