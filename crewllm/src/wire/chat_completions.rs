//! OpenAI's Chat Completions, and the many servers that speak it.

use std::collections::BTreeMap;

use crewcore::model::{Message, ModelReply, ModelRequest, TextStream, ToolCall};
use crewcore::output::Usage;
use crewcore::prompts::IMAGES_FOLLOW;
use crewcore::tools::{Image, ToolDefinition};
use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json};

use super::{Ending, Transcript, Wire, append, compact, count, function_tool, items, kept, text, with_images};
use crate::schema;
use crate::settings::Settings;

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

    fn body(settings: &Settings, request: &ModelRequest, transcript: &mut Transcript) -> impl Serialize {
        let is_old_azure = settings.api_version.as_deref().is_some_and(|version| version < "2024-09");
        // OpenAI's reasoning models refuse `max_tokens`, and many compatible servers know nothing else.
        let is_openai = settings.url.host_str() == Some("api.openai.com") || settings.provider.name() == "azure";
        let limit = if is_openai && !is_old_azure { "max_completion_tokens" } else { "max_tokens" };
        let rest = json!({
            "model": settings.model,
            "temperature": settings.temperature,
            "top_p": settings.top_p,
            limit: settings.max_tokens(request),
            "response_format": request.output_schema.as_ref().and_then(|schema| response_format(settings, schema)),
            "stream": true,
            "stream_options": (!is_old_azure).then(|| json!({ "include_usage": true })),
        });
        transcript.body(compact(rest), request, |messages| with_images(messages, message, images))
    }

    fn read(&mut self, frame: &Value, stream: &TextStream<'_>) {
        if let Some(usage) = [&frame["usage"], &frame["x_groq"]["usage"]].into_iter().find(|usage| usage.is_object()) {
            self.reply.usage = Usage::of_request(count(&usage["prompt_tokens"]), count(&usage["completion_tokens"]));
            self.reply.usage.cached_prompt_tokens =
                count(&usage["prompt_tokens_details"]["cached_tokens"]).max(count(&usage["prompt_cache_hit_tokens"]));
        }
        let choice = &frame["choices"][0];
        let is_whole = !choice["delta"].is_object() && choice["message"].is_object();
        let delta = &choice[if is_whole { "message" } else { "delta" }];
        let parts = items(&delta["content"]).iter().map(|part| &part["text"]);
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
            "" if !is_whole => {}
            "length" => self.ending = Ending::OutputLimit,
            "content_filter" => self.ending = Ending::Blocked("content_filter".into()),
            _ => self.ending = Ending::Complete,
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
        let (id, name, index) = (text(&delta["id"]), text(&delta["function"]["name"]), count(&delta["index"]));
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
enum Turn<'a> {
    User {
        content: &'a str,
    },
    #[serde(rename = "user")]
    Images {
        content: Value,
    },
    Tool {
        tool_call_id: &'a str,
        content: &'a str,
    },
    Assistant {
        content: &'a str,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<Call<'a>>,
        #[serde(skip_serializing_if = "Value::is_null")]
        reasoning_content: &'a Value,
        #[serde(skip_serializing_if = "Value::is_null")]
        reasoning_details: &'a Value,
    },
}

#[derive(Serialize)]
struct Call<'a> {
    id: &'a str,
    r#type: &'a str,
    function: Function<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<&'a Value>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    #[serde(serialize_with = "as_text")]
    arguments: &'a Value,
}

fn as_text<S: Serializer>(json: &Value, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&serde_json::to_string(json).map_err(serde::ser::Error::custom)?)
}

fn message(message: &Message) -> Option<Turn<'_>> {
    Some(match message {
        Message::User(content) => Turn::User { content },
        Message::Tool(tool) => Turn::Tool { tool_call_id: &tool.call_id, content: tool.result.text() },
        Message::Assistant(reply) => {
            let data = kept(reply, FORMAT);
            let calls = reply.tool_calls.iter().enumerate().map(|(position, call)| Call {
                id: &call.id,
                r#type: "function",
                function: Function { name: &call.name, arguments: &call.arguments },
                extra_content: data.get("extra_content").and_then(|extra| extra.get(position.to_string())),
            });
            Turn::Assistant {
                content: &reply.text,
                tool_calls: calls.collect(),
                reasoning_content: &data["reasoning_content"],
                reasoning_details: &data["reasoning_details"],
            }
        }
        _ => return None,
    })
}

fn images<'a>(images: Vec<&Image>) -> Turn<'a> {
    let parts = images.into_iter().map(|image| {
        json!({ "type": "image_url", "image_url": { "url": format!("data:{};base64,{}", image.media_type(), image.base64()) } })
    });
    Turn::Images { content: [json!({ "type": "text", "text": IMAGES_FOLLOW })].into_iter().chain(parts).collect() }
}

fn response_format(settings: &Settings, wanted: &Value) -> Option<Value> {
    if wanted["type"] != "object" {
        return None;
    }
    if settings.provider.name() == "deepseek" || settings.url.host_str() == Some("api.deepseek.com") {
        return Some(json!({ "type": "json_object" }));
    }
    let strict = schema::strict(wanted);
    let format = json!({ "name": "answer", "strict": strict.is_some(), "schema": strict.as_ref().unwrap_or(wanted) });
    Some(json!({ "type": "json_schema", "json_schema": format }))
}
