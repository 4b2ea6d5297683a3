//! Anthropic's Messages API, also on Vertex.

use std::collections::BTreeMap;

use crewcore::values::model::{Message, ModelReply, TextStream, ToolCall};
use crewcore::values::tools::{Image, ToolDefinition};
use crewcore::values::usage::Usage;
use serde_json::{Map, Value, json};

use super::turns::alternating;
use super::{Ending, Wire, append, compact, count, is_unchanged, items, text};
use crate::adjustment::Adjustment;
use crate::draft::Draft;
use crate::schema;

const FORMAT: &str = "anthropic";
pub(super) const BINDING_BETA: &str = "thinking-binding-controls-2026-08-01";

#[derive(Default)]
pub(crate) struct Anthropic {
    blocks: BTreeMap<u64, Value>,
    usage: Map<String, Value>,
    model: Option<String>,
    ending: Ending,
}

impl Wire for Anthropic {
    fn declare(tools: &[ToolDefinition]) -> Value {
        let declare = |tool: &ToolDefinition| json!({ "name": tool.name(), "description": tool.description(), "input_schema": schema::parameters(tool.parameters()) });
        tools.iter().map(declare).collect()
    }

    fn fields(draft: &Draft<'_>) -> Value {
        let request = &*draft.request;
        let is_on_vertex = draft.settings.endpoint.provider.is_vertex();
        let format = request.output_schema.as_ref().and_then(schema::strict);
        let effort = draft.reasoning_effort.filter(|effort| *effort != "none");
        let mut body = json!({
            "model": (!is_on_vertex).then_some(&draft.settings.model),
            "anthropic_version": is_on_vertex.then_some("vertex-2023-10-16"),
            "max_tokens": draft.output_limit(),
            "system": (!request.system.is_empty()).then_some(&request.system),
            "tool_choice": draft.forbids_calls().then(|| json!({ "type": "none" })),
            "temperature": draft.temperature,
            "top_p": draft.top_p,
            "thinking": thinking(draft),
            "output_config": compact(json!({
                "format": format.map(|schema| json!({ "type": "json_schema", "schema": schema })),
                "effort": effort.map(|effort| if effort == "minimal" { "low" } else { effort }),
            })),
            "stream": draft.is_streamed,
        });
        body["messages"] =
            alternating(request.messages.iter().filter_map(|message| turn(draft, message)), "content").into();
        // Anthropic caches only up to a mark.
        let last_block =
            body["messages"].as_array_mut().and_then(|turns| turns.last_mut()?["content"].as_array_mut()?.last_mut());
        if let Some(block) = last_block.filter(|_| draft.wants_caching()) {
            block["cache_control"] = json!({ "type": "ephemeral" });
        }
        compact(body)
    }

    fn beta(draft: &Draft<'_>) -> Option<&'static str> {
        draft.has(Adjustment::DropBoundThinking).then_some(BINDING_BETA)
    }

    fn read(&mut self, frame: Value, stream: &TextStream<'_>) {
        let index = count(&frame["index"]);
        let delta = &frame["delta"];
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
                self.read_usage(&frame);
                self.ending.update(Ending::of(text(&delta["stop_reason"])));
            }
            "message" => {
                (0..).zip(items(&frame["content"])).for_each(|(index, block)| self.start_block(index, block, stream));
                self.read_usage(&frame);
                self.ending = Ending::of(text(&frame["stop_reason"]));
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
                // A tool that Anthropic runs itself streams its input too.
                _ => layout.push(with_parsed_input(block)),
            }
        }
        let has_thinking = layout.iter().any(|block| block["type"] != "text" && block["type"] != "tool_use");
        reply.provider_data = has_thinking.then(|| json!({ FORMAT: layout }));
        let tokens = |key: &str| self.usage.get(key).map_or(0, count);
        let read = ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"].map(tokens);
        reply.usage = Usage::of_request(read.into_iter().fold(0, u64::saturating_add), tokens("output_tokens"));
        reply.usage.cached_prompt_tokens = tokens("cache_read_input_tokens");
        reply.usage.cache_write_tokens = tokens("cache_creation_input_tokens");
        reply.model = self.model;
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
        self.model = holder["model"].as_str().map(str::to_owned).or(self.model.take());
    }
}

fn with_parsed_input(mut block: Value) -> Value {
    let streamed = block.as_object_mut().and_then(|fields| fields.shift_remove("partial_json"));
    if let Some(input) = streamed.and_then(|streamed| serde_json::from_str(streamed.as_str()?).ok()) {
        block["input"] = input;
    }
    block
}

/// Claude's `thinking` field, which is sent only where it must differ from the model's own way.
pub(super) fn thinking(draft: &Draft<'_>) -> Option<Value> {
    if draft.has(Adjustment::DropBoundThinking) {
        Some(json!({ "type": "adaptive", "block_binding": { "prefix_mismatch_behavior": "drop_block" } }))
    } else {
        (draft.reasoning_effort == Some("none")).then(|| json!({ "type": "disabled" }))
    }
}

fn turn(draft: &Draft<'_>, message: &Message) -> Option<(&'static str, Vec<Value>)> {
    Some(match message {
        Message::User(text) => ("user", vec![json!({ "type": "text", "text": text })]),
        Message::Images(images) => ("user", images.iter().map(image_block).collect()),
        Message::Tool(tool) => {
            let text = tool.result.text();
            let is_error = tool.result.is_error();
            let images = tool.result.images().iter().map(image_block);
            let content: Value = match images.len() {
                0 => text.into(),
                _ => [json!({ "type": "text", "text": text })].into_iter().chain(images).collect(),
            };
            (
                "user",
                vec![
                    json!({ "type": "tool_result", "tool_use_id": draft.call_id(&tool.call_id), "content": content, "is_error": is_error }),
                ],
            )
        }
        Message::Assistant(reply) => {
            let as_block = |call: &ToolCall| json!({ "type": "tool_use", "id": draft.call_id(&call.id), "name": call.name, "input": call.arguments });
            let mut calls = reply.tool_calls.iter().map(as_block);
            let layout = items(draft.kept(reply, FORMAT));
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

fn image_block(image: &Image) -> Value {
    json!({ "type": "image", "source": { "type": "base64", "media_type": image.media_type(), "data": image.base64() } })
}
