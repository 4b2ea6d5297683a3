//! Amazon Bedrock's Converse API.

use std::collections::{BTreeMap, BTreeSet};

use crewcore::prompts::BRIDGE;
use crewcore::values::model::{Message, ModelReply, TextStream, ToolCall, ToolMessage};
use crewcore::values::tools::{Image, ToolDefinition};
use crewcore::values::usage::Usage;
use serde_json::{Value, json};

use super::anthropic::{BINDING_BETA, thinking};
use super::turns::{Images, Turn, alternating, turns};
use super::{Ending, Wire, append, compact, count, is_unchanged, items, text};
use crate::adjustment::Adjustment;
use crate::draft::Draft;
use crate::{families, schema};

const FORMAT: &str = "bedrock";

#[derive(Default)]
pub(crate) struct Bedrock {
    /// In the form that they have in a whole reply, but for a streamed call's input, which is text.
    blocks: BTreeMap<u64, Value>,
    usage: Usage,
    ending: Ending,
}

impl Wire for Bedrock {
    const TOOLS: &str = "toolConfig";

    fn declare(tools: &[ToolDefinition]) -> Value {
        let declare = |tool: &ToolDefinition| {
            let description = Some(tool.description()).filter(|text| !text.trim().is_empty());
            let schema = json!({ "json": schema::flat_parameters(tool.parameters()) });
            json!({ "toolSpec": compact(json!({ "name": tool.name(), "description": description, "inputSchema": schema })) })
        };
        json!({ "tools": tools.iter().map(declare).collect::<Value>() })
    }

    fn fields(draft: &Draft<'_>) -> Value {
        let request = &*draft.request;
        let is_claude = families::is_claude(&draft.settings.model);
        let format = request.output_schema.as_ref().and_then(schema::strict).map(|schema| {
            json!({ "type": "json_schema", "structure": { "jsonSchema": { "name": "answer", "schema": schema.to_string() } } })
        });
        let mut messages = turns(&request.messages, 0, Images::InResults);
        if !matches!(messages.first(), Some(Turn::User(_) | Turn::Images(..))) {
            messages.insert(0, Turn::User(BRIDGE));
        }
        let mut messages = alternating(messages.into_iter().map(|turn| self::turn(draft, turn)), "content");
        let has_cache = is_claude || draft.settings.model.contains("nova");
        let last = messages.last_mut().and_then(|message| message["content"].as_array_mut());
        // Nova takes no cache point after a result.
        if let Some(blocks) = last.filter(|blocks| is_claude || blocks.iter().all(|block| block["text"].is_string())) {
            blocks.extend((has_cache && draft.wants_caching()).then(|| json!({ "cachePoint": { "type": "default" } })));
        }
        compact(json!({
            "system": (!request.system.trim().is_empty()).then(|| json!([{ "text": request.system }])),
            "messages": messages,
            "inferenceConfig": compact(json!({
                "maxTokens": if is_claude { Some(draft.output_limit()) } else { draft.max_tokens },
                "temperature": draft.temperature,
                "topP": draft.top_p,
            })),
            "outputConfig": compact(json!({
                "textFormat": format,
                "effort": draft.reasoning_effort.filter(|effort| *effort != "none"),
            })),
            "additionalModelRequestFields": compact(json!({
                "thinking": thinking(draft).filter(|_| is_claude),
                "anthropic_beta": draft.has(Adjustment::DropBoundThinking).then_some([BINDING_BETA]),
            })),
            Self::TOOLS: draft.tools().is_empty().then(|| former_tools(&request.messages)),
        }))
    }

    fn read(&mut self, frame: Value, stream: &TextStream<'_>) {
        for (index, block) in (0..).zip(items(&frame["output"]["message"]["content"])) {
            texts_in(block).for_each(|piece| stream.send(piece));
            self.blocks.insert(index, block.clone());
        }
        if let Some(start) = frame.get("contentBlockStart") {
            self.blocks.insert(count(&start["contentBlockIndex"]), start["start"].clone());
        }
        if let Some(event) = frame.get("contentBlockDelta") {
            self.read_delta(count(&event["contentBlockIndex"]), &event["delta"], stream);
        }
        if let Some(reason) = frame.get("messageStop").unwrap_or(&frame)["stopReason"].as_str() {
            self.ending = Ending::of(reason);
        }
        if let Some(usage) = frame.get("metadata").unwrap_or(&frame).get("usage") {
            let cached = count(&usage["cacheReadInputTokens"]);
            let written = count(&usage["cacheWriteInputTokens"]);
            let read = count(&usage["inputTokens"]).saturating_add(cached).saturating_add(written);
            self.usage = Usage::of_request(read, count(&usage["outputTokens"]));
            self.usage.cached_prompt_tokens = cached;
            self.usage.cache_write_tokens = written;
        }
    }

    fn finish(self) -> (ModelReply, Ending) {
        let mut reply = ModelReply::default();
        // Reasoning must go back unchanged and in its place, so the order of the blocks is kept.
        let mut layout = Vec::new();
        for block in self.blocks.into_values() {
            let call = &block["toolUse"];
            let said: String = texts_in(&block).collect();
            reply.text.push_str(&said);
            if call.is_object() && call["type"] != "server_tool_use" {
                let call = ToolCall::new(text(&call["name"]), call["input"].clone()).with_id(text(&call["toolUseId"]));
                reply.tool_calls.push(call);
                layout.push(json!({ "toolUse": {} }));
            } else if block["reasoningContent"].is_object() {
                layout.push(block);
            } else if !said.trim().is_empty() {
                layout.push(json!({ "text": said }));
            }
        }
        let has_reasoning = layout.iter().any(|block| block["reasoningContent"].is_object());
        reply.provider_data = has_reasoning.then(|| json!({ FORMAT: layout }));
        reply.usage = self.usage;
        (reply, self.ending)
    }
}

impl Bedrock {
    fn read_delta(&mut self, index: u64, delta: &Value, stream: &TextStream<'_>) {
        let block = self.blocks.entry(index).or_insert_with(|| json!({}));
        if let Some(more) = delta["text"].as_str() {
            append(block, "text", more);
            stream.send(more);
        }
        if let Some((call, more)) = block.get_mut("toolUse").zip(delta["toolUse"]["input"].as_str()) {
            append(call, "input", more);
        }
        let reasoning = &delta["reasoningContent"];
        if reasoning["redactedContent"].is_string() {
            *block = json!({ "reasoningContent": reasoning });
        } else if reasoning.is_object() {
            const PLACE: &str = "/reasoningContent/reasoningText";
            if block.pointer(PLACE).is_none() {
                *block = json!({ "reasoningContent": { "reasoningText": { "text": "" } } });
            }
            for key in ["text", "signature"] {
                if let Some((so_far, more)) = block.pointer_mut(PLACE).zip(reasoning[key].as_str()) {
                    append(so_far, key, more);
                }
            }
        }
    }
}

fn texts_in(block: &Value) -> impl Iterator<Item = &str> {
    [block].into_iter().chain(items(&block["citationsContent"]["content"])).map(|part| text(&part["text"]))
}

/// Calls in the history are refused unless some tool is declared, even when the agent has none left.
fn former_tools(messages: &[Message]) -> Option<Value> {
    let names: BTreeSet<_> = messages
        .iter()
        .filter_map(|message| if let Message::Tool(tool) = message { Some(tool_name(&tool.name)) } else { None })
        .collect();
    let tools: Vec<_> = names.into_iter().map(|name| ToolDefinition::new(name, "", json!({}))).collect();
    (!tools.is_empty()).then(|| Bedrock::declare(&tools))
}

/// A model may have made up a name that Bedrock refuses in a history.
fn tool_name(name: &str) -> &str {
    let is_taken =
        (1..=64).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    if is_taken { name } else { "unknown" }
}

fn turn(draft: &Draft<'_>, turn: Turn<'_>) -> (&'static str, Vec<Value>) {
    match turn {
        Turn::User(text) => ("user", Vec::from_iter(text_block(text))),
        Turn::Assistant(reply) => ("assistant", said(draft, reply)),
        Turn::Bridge => ("assistant", Vec::from_iter(text_block(BRIDGE))),
        Turn::Tool(tool) => ("user", vec![result(draft, tool)]),
        Turn::Images(words, images) => {
            ("user", text_block(words).into_iter().chain(images.into_iter().map(image_block)).collect())
        }
    }
}

fn image_block(image: &Image) -> Value {
    json!({ "image": { "format": image.media_type().trim_start_matches("image/"), "source": { "bytes": image.base64() } } })
}

/// Blank text is refused.
fn text_block(text: &str) -> Option<Value> {
    (!text.trim().is_empty()).then(|| json!({ "text": text }))
}

fn said(draft: &Draft<'_>, reply: &ModelReply) -> Vec<Value> {
    let mut calls = reply.tool_calls.iter().map(|call| {
        json!({ "toolUse": { "toolUseId": draft.call_id(&call.id), "name": tool_name(&call.name), "input": call.arguments } })
    });
    let layout = items(draft.kept(reply, FORMAT));
    let keeps_text = is_unchanged(reply, layout.iter().map(|block| text(&block["text"])));
    let mut blocks = Vec::new();
    for block in layout.iter().filter(|block| keeps_text || block["reasoningContent"].is_object()) {
        blocks.extend(if block["toolUse"].is_object() { calls.next() } else { Some(block.clone()) });
    }
    blocks.extend(text_block(&reply.text).filter(|_| !keeps_text));
    blocks.extend(calls);
    blocks
}

fn result(draft: &Draft<'_>, tool: &ToolMessage) -> Value {
    let images = tool.result.images().iter().map(image_block);
    let content: Value = text_block(tool.result.text()).into_iter().chain(images).collect();
    let mut result = json!({ "toolUseId": draft.call_id(&tool.call_id), "content": content });
    // Only these two take a status. For the others the text says that it is an error.
    if tool.result.is_error() && (families::is_claude(&draft.settings.model) || draft.settings.model.contains("nova")) {
        result["status"] = "error".into();
    }
    json!({ "toolResult": result })
}
