//! Anthropic's Messages API.

use std::collections::BTreeMap;

use crewcore::model::{Message, ModelReply, ModelRequest, TextStream, ToolCall};
use crewcore::output::Usage;
use crewcore::tools::ToolDefinition;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{Ending, Transcript, Wire, alternating, append, compact, count, is_unchanged, items, kept, text};
use crate::schema;
use crate::settings::Settings;

const FORMAT: &str = "anthropic";
/// The API demands a limit. Every current model allows this one.
const DEFAULT_MAX_TOKENS: u32 = 8192;

#[derive(Default)]
pub(crate) struct Anthropic {
    blocks: BTreeMap<u64, Value>,
    usage: Map<String, Value>,
    ending: Ending,
}

impl Wire for Anthropic {
    /// A history that holds calls needs their tools declared, even when no more may be made.
    fn tools(request: &ModelRequest) -> &[ToolDefinition] {
        &request.tools
    }

    fn declare(tools: &[ToolDefinition]) -> Value {
        let declare = |tool: &ToolDefinition| json!({ "name": tool.name(), "description": tool.description(), "input_schema": schema::parameters(tool.parameters()) });
        tools.iter().map(declare).collect()
    }

    fn body(settings: &Settings, request: &ModelRequest, _: &mut Transcript) -> impl Serialize {
        let format = request.output_schema.as_ref().and_then(schema::strict);
        let mut body = json!({
            "model": settings.model,
            "max_tokens": settings.max_tokens(request).unwrap_or(DEFAULT_MAX_TOKENS),
            "system": request.system,
            "tool_choice": (request.must_answer && !request.tools.is_empty()).then(|| json!({ "type": "none" })),
            "temperature": settings.temperature,
            "top_p": settings.top_p,
            "output_config": format.map(|schema| json!({ "format": { "type": "json_schema", "schema": schema } })),
            "stream": true,
        });
        body["messages"] = alternating(request.messages.iter().filter_map(turn), "content").into();
        // Anthropic caches only up to a mark. Writing to its cache costs extra, which pays only if turns will follow.
        let last_block =
            body["messages"].as_array_mut().and_then(|turns| turns.last_mut()?["content"].as_array_mut()?.last_mut());
        if let Some(block) = last_block.filter(|_| !request.callable_tools().is_empty()) {
            block["cache_control"] = json!({ "type": "ephemeral" });
        }
        compact(body)
    }

    fn read(&mut self, frame: &Value, stream: &TextStream<'_>) {
        let (index, delta) = (count(&frame["index"]), &frame["delta"]);
        match text(&frame["type"]) {
            "message_start" => self.read_usage(&frame["message"]),
            "content_block_start" => self.start_block(index, &frame["content_block"], stream),
            "content_block_delta" => {
                stream.send(text(&delta["text"]));
                for key in ["text", "thinking", "signature", "partial_json"] {
                    if let Some((block, more)) = self.blocks.get_mut(&index).zip(delta[key].as_str()) {
                        append(block, key, more);
                    }
                }
            }
            "message_delta" => {
                self.read_usage(frame);
                self.ending = ending(&delta["stop_reason"]);
            }
            "message" => {
                (0..).zip(items(&frame["content"])).for_each(|(index, block)| self.start_block(index, block, stream));
                self.read_usage(frame);
                self.ending = ending(&frame["stop_reason"]);
            }
            _ => {}
        }
    }

    fn finish(self) -> (ModelReply, Ending) {
        let mut reply = ModelReply::default();
        // Thinking must go back unchanged and in its place, so the order of the blocks is kept.
        let mut layout = Vec::new();
        for block in self.blocks.into_values() {
            match text(&block["type"]) {
                "tool_use" => {
                    let arguments = block.get("partial_json").unwrap_or(&block["input"]).clone();
                    reply.tool_calls.push(ToolCall::new(text(&block["name"]), arguments).with_id(text(&block["id"])));
                    layout.push(json!({ "type": "tool_use" }));
                }
                "text" if text(&block["text"]).trim().is_empty() => reply.text.push_str(text(&block["text"])),
                "text" => {
                    reply.text.push_str(text(&block["text"]));
                    layout.push(json!({ "type": "text", "text": block["text"] }));
                }
                _ => layout.push(block),
            }
        }
        let has_thinking = layout.iter().any(|block| block["type"] != "text" && block["type"] != "tool_use");
        reply.provider_data = has_thinking.then(|| json!({ FORMAT: layout }));
        let tokens = |key: &str| self.usage.get(key).map_or(0, count);
        let read = ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"].map(tokens);
        reply.usage = Usage::of_request(read.into_iter().fold(0, u64::saturating_add), tokens("output_tokens"));
        reply.usage.cached_prompt_tokens = tokens("cache_read_input_tokens");
        (reply, self.ending)
    }
}

impl Anthropic {
    fn start_block(&mut self, index: u64, block: &Value, stream: &TextStream<'_>) {
        stream.send(text(&block["text"]));
        self.blocks.insert(index, block.clone());
    }

    /// Counts are running totals, and a later frame may leave some out.
    fn read_usage(&mut self, holder: &Value) {
        let given = holder["usage"].as_object().into_iter().flatten().filter(|(_, tokens)| tokens.is_u64());
        self.usage.extend(given.map(|(key, tokens)| (key.clone(), tokens.clone())));
    }
}

fn ending(stop_reason: &Value) -> Ending {
    match text(stop_reason) {
        "max_tokens" | "model_context_window_exceeded" => Ending::OutputLimit,
        "refusal" => Ending::Blocked("refusal".into()),
        _ => Ending::Complete,
    }
}

fn turn(message: &Message) -> Option<(&'static str, Vec<Value>)> {
    Some(match message {
        Message::User(text) => ("user", vec![json!({ "type": "text", "text": text })]),
        Message::Tool(tool) => {
            let (text, is_error) = (tool.result.text(), tool.result.is_error());
            let images = tool.result.images().iter().map(|image| {
                json!({ "type": "image", "source": { "type": "base64", "media_type": image.media_type(), "data": image.base64() } })
            });
            let content: Value = match images.len() {
                0 => text.into(),
                _ => [json!({ "type": "text", "text": text })].into_iter().chain(images).collect(),
            };
            (
                "user",
                vec![
                    json!({ "type": "tool_result", "tool_use_id": tool.call_id, "content": content, "is_error": is_error }),
                ],
            )
        }
        Message::Assistant(reply) => {
            let as_block = |call: &ToolCall| json!({ "type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments });
            let mut calls = reply.tool_calls.iter().map(as_block);
            let layout = items(kept(reply, FORMAT));
            let keeps_text = is_unchanged(reply, layout.iter().map(|block| text(&block["text"])));
            let block = |block: &Value| match text(&block["type"]) {
                "tool_use" => keeps_text.then(|| calls.next()).flatten(),
                "text" if !keeps_text => None,
                _ => Some(block.clone()),
            };
            let mut blocks: Vec<_> = layout.iter().filter_map(block).collect();
            if !keeps_text && !reply.text.trim().is_empty() {
                blocks.push(json!({ "type": "text", "text": reply.text }));
            }
            blocks.extend(calls);
            ("assistant", blocks)
        }
        _ => return None,
    })
}
