//! OpenAI's Chat Completions, and the many servers that speak it.

use std::borrow::Cow;
use std::collections::BTreeMap;

use crewcore::base::json;
use crewcore::prompts::BRIDGE;
use crewcore::values::model::{ModelReply, TextStream, ToolCall};
use crewcore::values::tools::ToolDefinition;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::turns::{Images, Turn, turns};
use super::{
    Conversation, Ending, Transcript, Wire, append, compact, count, data_url, function_tool, items, openai_usage, text,
};
use crate::adjustment::Adjustment;
use crate::draft::Draft;
use crate::schema;

const FORMAT: &str = "chat_completions";

#[derive(Default)]
pub(crate) struct ChatCompletions {
    reply: ModelReply,
    /// The position in the reply of the call that each streamed `index` now stands for.
    positions: BTreeMap<u64, usize>,
    /// DeepSeek's reasoning.
    reasoning_content: Option<String>,
    /// OpenRouter's.
    reasoning_details: Vec<Value>,
    /// Gemini's thought signatures, by the position of their call.
    extra_content: Map<String, Value>,
    ending: Ending,
}

impl Wire for ChatCompletions {
    fn declare(tools: &[ToolDefinition]) -> Value {
        tools.iter().map(|tool| function_tool(tool, schema::parameters(tool.parameters()))).collect()
    }

    fn fields(draft: &Draft<'_>) -> Value {
        let is_old_azure = draft.settings.endpoint.api_version.as_deref().is_some_and(|version| version < "2024-09");
        // OpenAI's reasoning models refuse `max_tokens`, and many compatible servers know nothing else.
        let is_openai = (draft.is_at("openai") || draft.is_at("azure")) && !is_old_azure;
        let limit =
            if is_openai != draft.has(Adjustment::OtherTokenField) { "max_completion_tokens" } else { "max_tokens" };
        // Mistral refuses the option, and sends the usage unasked.
        let asks_for_usage = draft.is_streamed && !is_old_azure && !draft.is_at("mistral");
        compact(json!({
            "model": draft.settings.model,
            "temperature": draft.temperature,
            "top_p": draft.top_p,
            limit: draft.max_tokens,
            "reasoning_effort": draft.reasoning_effort,
            "response_format": draft.request.output_schema.as_ref().and_then(|schema| response_format(draft, schema)),
            "tool_choice": draft.forbids_calls().then_some("none"),
            "stream": draft.is_streamed,
            "stream_options": asks_for_usage.then(|| json!({ "include_usage": true })),
            "messages": needs_cache_mark(draft).then(|| with_cache_mark(draft)),
        }))
    }

    fn conversation<'t>(draft: &Draft<'_>, transcript: &'t mut Transcript) -> Conversation<'t> {
        if needs_cache_mark(draft) {
            return None;
        }
        Some(("messages", transcript.advance(&draft.request, Images::AfterResults, |turn| [message(draft, turn)])))
    }

    fn read(&mut self, frame: Value, stream: &TextStream<'_>) {
        if let Some(usage) = [&frame["usage"], &frame["x_groq"]["usage"]].into_iter().find(|usage| usage.is_object()) {
            self.reply.usage = openai_usage(usage, "prompt_tokens", "completion_tokens");
        }
        if self.reply.model.is_none() {
            self.reply.model = frame["model"].as_str().filter(|name| !name.is_empty()).map(str::to_owned);
        }
        let choices = items(&frame["choices"]);
        let choice = choices.iter().find(|choice| count(&choice["index"]) == 0).unwrap_or(&Value::Null);
        // Perplexity sends both: an empty delta in a whole reply, and the text so far in each piece of a stream.
        let has_news =
            !text(&choice["delta"]["content"]).is_empty() || !items(&choice["delta"]["tool_calls"]).is_empty();
        let has_begun = !self.reply.text.is_empty() || !self.reply.tool_calls.is_empty();
        let is_whole = choice["message"].is_object() && !has_news && !has_begun;
        let delta = &choice[if is_whole { "message" } else { "delta" }];
        let spoken =
            items(&delta["content"]).iter().filter(|part| !["thinking", "reasoning"].contains(&text(&part["type"])));
        let parts = spoken.map(|part| &part["text"]);
        for piece in [&delta["content"], &delta["refusal"]].into_iter().chain(parts).map(text) {
            self.reply.text.push_str(piece);
            stream.send(piece);
        }
        if let Some(reasoning) = delta["reasoning_content"].as_str() {
            self.reasoning_content.get_or_insert_default().push_str(reasoning);
        }
        items(&delta["reasoning_details"]).iter().for_each(|detail| self.read_detail(detail));
        items(&delta["tool_calls"]).iter().for_each(|call| self.read_call(call, is_whole));
        match text(&choice["finish_reason"]) {
            "" if !is_whole || choice["delta"].is_object() && self.reply.text.is_empty() => {}
            reason => self.ending.update(Ending::of(reason)),
        }
    }

    fn finish(mut self) -> (ModelReply, Ending) {
        let data = compact(json!({
            "reasoning_content": self.reasoning_content,
            "reasoning_details": self.reasoning_details,
            "extra_content": self.extra_content,
        }));
        self.reply.provider_data = (data != json!({})).then(|| json!({ FORMAT: data }));
        (self.reply, self.ending)
    }
}

impl ChatCompletions {
    fn read_call(&mut self, delta: &Value, is_whole: bool) {
        let calls = &mut self.reply.tool_calls;
        let id = text(&delta["id"]);
        let name = text(&delta["function"]["name"]);
        let index = count(&delta["index"]);
        // Some servers give every call the same index, or none, and some repeat the name in every piece.
        let continues = |position: &usize| {
            let call = &calls[*position];
            let has_other_id = !id.is_empty() && !call.id.is_empty() && id != call.id;
            let brings_arguments =
                delta["function"]["arguments"].is_object() || !text(&delta["function"]["arguments"]).is_empty();
            let so_far = text(&call.arguments).trim_end();
            let is_finished = || {
                call.arguments.is_object()
                    || (so_far.ends_with('}') && serde_json::from_str::<Map<_, _>>(so_far).is_ok())
            };
            let is_another =
                !call.name.is_empty() && (has_other_id || name != call.name || (brings_arguments && is_finished()));
            !is_whole && (name.is_empty() || !is_another)
        };
        let position = self.positions.get(&index).copied().filter(continues).unwrap_or_else(|| {
            calls.push(ToolCall::new("", ""));
            calls.len() - 1
        });
        self.positions.insert(index, position);
        let call = &mut calls[position];
        for (field, given) in [(&mut call.id, id), (&mut call.name, name)] {
            if field.is_empty() {
                given.clone_into(field);
            }
        }
        match (&mut call.arguments, &delta["function"]["arguments"]) {
            (Value::String(so_far), Value::String(more)) => so_far.push_str(more),
            (_, Value::Null | Value::String(_)) => {}
            (arguments, whole) => *arguments = whole.clone(),
        }
        if delta["extra_content"].is_object() {
            self.extra_content.insert(position.to_string(), delta["extra_content"].clone());
        }
    }

    /// Text and summaries stream in pieces, which must go back as the one block that was signed.
    fn read_detail(&mut self, detail: &Value) {
        let same_block = |last: &&mut Value| {
            last["type"] == detail["type"] && last["index"] == detail["index"] && detail.get("data").is_none()
        };
        let Some(block) = self.reasoning_details.last_mut().filter(same_block) else {
            return self.reasoning_details.push(detail.clone());
        };
        for key in ["text", "summary", "signature"] {
            detail[key].as_str().into_iter().for_each(|more| append(block, key, more));
        }
    }
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "lowercase")]
enum Message<'a> {
    User {
        content: &'a str,
    },
    #[serde(rename = "user")]
    Images {
        content: Value,
    },
    Tool {
        tool_call_id: Cow<'a, str>,
        content: &'a str,
    },
    Assistant {
        content: &'a str,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<Call<'a>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        reasoning_content: Option<&'a str>,
        #[serde(skip_serializing_if = "Value::is_null")]
        reasoning_details: &'a Value,
    },
}

#[derive(Serialize)]
struct Call<'a> {
    id: Cow<'a, str>,
    r#type: &'a str,
    function: Function<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<&'a Value>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    arguments: String,
}

fn message<'a>(draft: &Draft<'_>, turn: Turn<'a>) -> Message<'a> {
    // DeepSeek refuses a turn without it, as one from another provider is.
    let blank_reasoning = || (draft.is_at("deepseek") || draft.has(Adjustment::BlankReasoning)).then_some("");
    match turn {
        Turn::User(content) => Message::User { content },
        Turn::Tool(tool) => Message::Tool { tool_call_id: draft.call_id(&tool.call_id), content: tool.result.text() },
        Turn::Bridge => Message::Assistant {
            content: BRIDGE,
            tool_calls: Vec::new(),
            reasoning_content: blank_reasoning(),
            reasoning_details: &Value::Null,
        },
        Turn::Assistant(reply) => {
            let data = draft.kept(reply, FORMAT);
            let calls = reply.tool_calls.iter().enumerate().map(|(position, call)| Call {
                id: draft.call_id(&call.id),
                r#type: "function",
                function: Function { name: &call.name, arguments: json::to_text(&call.arguments) },
                extra_content: data.get("extra_content").and_then(|extra| extra.get(position.to_string())),
            });
            Message::Assistant {
                content: &reply.text,
                tool_calls: calls.collect(),
                reasoning_content: data["reasoning_content"].as_str().or_else(blank_reasoning),
                reasoning_details: &data["reasoning_details"],
            }
        }
        Turn::Images(words, images) => {
            let parts =
                images.into_iter().map(|image| json!({ "type": "image_url", "image_url": { "url": data_url(image) } }));
            Message::Images { content: [json!({ "type": "text", "text": words })].into_iter().chain(parts).collect() }
        }
    }
}

/// Through OpenRouter, Claude caches only up to a mark. On its Gemini routes one would be billed twice.
fn needs_cache_mark(draft: &Draft<'_>) -> bool {
    draft.settings.model.trim_start_matches('~').starts_with("anthropic/")
        && draft.is_at("openrouter")
        && draft.wants_caching()
}

fn with_cache_mark(draft: &Draft<'_>) -> Vec<Value> {
    let request = &*draft.request;
    let system = (!request.system.is_empty()).then(|| json!({ "role": "system", "content": request.system }));
    let turns = turns(&request.messages, 0, Images::AfterResults).into_iter().map(|turn| json!(message(draft, turn)));
    let mut messages: Vec<_> = system.into_iter().chain(turns).collect();
    if let Some(last) = messages.iter_mut().rfind(|message| message["content"].is_string()) {
        last["content"] =
            json!([{ "type": "text", "text": last["content"], "cache_control": { "type": "ephemeral" } }]);
    }
    messages
}

fn response_format(draft: &Draft<'_>, wanted: &Value) -> Option<Value> {
    if wanted["type"] != "object" {
        return None;
    }
    if draft.is_at("deepseek") {
        return Some(json!({ "type": "json_object" }));
    }
    let strict = schema::strict(wanted);
    let format = json!({ "name": "answer", "strict": strict.is_some(), "schema": strict.as_ref().unwrap_or(wanted) });
    Some(json!({ "type": "json_schema", "json_schema": format }))
}
