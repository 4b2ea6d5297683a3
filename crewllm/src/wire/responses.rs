//! OpenAI's Responses API, with nothing stored there: each request carries the whole conversation.

use crewcore::base::json;
use crewcore::base::text::digest;
use crewcore::prompts::BRIDGE;
use crewcore::values::model::{ModelReply, TextStream, ToolCall, ToolMessage};
use crewcore::values::tools::{Image, ToolDefinition};
use serde_json::{Value, json};

use super::turns::{Images, Turn};
use super::{Conversation, Ending, Transcript, Wire, compact, data_url, is_unchanged, items, openai_usage, text};
use crate::draft::Draft;
use crate::schema;

const FORMAT: &str = "responses";

#[derive(Default)]
pub(crate) struct Responses {
    reply: ModelReply,
    /// The finished items of the output, in order.
    items: Vec<Value>,
    /// The ids of the messages that are talk on the way, and not the answer.
    commentary: Vec<Value>,
    ending: Ending,
}

impl Wire for Responses {
    fn declare(tools: &[ToolDefinition]) -> Value {
        let declare = |tool: &ToolDefinition| {
            let parameters = schema::parameters(tool.parameters());
            json!({ "type": "function", "name": tool.name(), "description": tool.description(), "parameters": parameters, "strict": false })
        };
        tools.iter().map(declare).collect()
    }

    fn fields(draft: &Draft<'_>) -> Value {
        let wanted = draft.request.output_schema.as_ref().filter(|wanted| wanted["type"] == "object");
        let format = wanted.map(|wanted| {
            let strict = schema::strict(wanted);
            json!({ "type": "json_schema", "name": "answer", "strict": strict.is_some(), "schema": strict.as_ref().unwrap_or(wanted) })
        });
        compact(json!({
            "model": draft.settings.model,
            "store": false,
            "include": ["reasoning.encrypted_content"],
            "temperature": draft.temperature,
            "top_p": draft.top_p,
            "max_output_tokens": draft.max_tokens,
            "reasoning": draft.reasoning_effort.map(|effort| json!({ "effort": effort })),
            "text": format.map(|format| json!({ "format": format })),
            "tool_choice": draft.forbids_calls().then_some("none"),
            "prompt_cache_key": draft.is_at("openai").then(|| digest(&draft.request.system)),
            "stream": draft.is_streamed,
        }))
    }

    fn conversation<'t>(draft: &Draft<'_>, transcript: &'t mut Transcript) -> Conversation<'t> {
        let written = transcript.advance(&draft.request, Images::InResults, |turn| match turn {
            Turn::User(text) => vec![json!({ "role": "user", "content": text })],
            Turn::Assistant(reply) => said(draft, reply),
            Turn::Bridge => vec![message(BRIDGE)],
            Turn::Tool(tool) => vec![result(draft, tool)],
            Turn::Images(words, images) => vec![json!({ "role": "user", "content": with_images(words, images) })],
        });
        Some(("input", written))
    }

    fn read(&mut self, mut frame: Value, stream: &TextStream<'_>) {
        match text(&frame["type"]) {
            "response.output_item.added" if frame["item"]["phase"] == "commentary" => {
                self.commentary.push(frame["item"]["id"].take());
            }
            "response.output_text.delta" | "response.refusal.delta" if !self.commentary.contains(&frame["item_id"]) => {
                stream.send(text(&frame["delta"]));
            }
            // In `.added`, an item's encrypted content may be partial.
            "response.output_item.done" => self.items.push(frame["item"].take()),
            "response.completed" | "response.incomplete" | "response.failed" | "response.done" => {
                let status = text(&frame["type"]).trim_start_matches("response.").to_owned();
                self.read_response(frame["response"].take(), &status);
            }
            "" if frame["output"].is_array() => self.read_response(frame, "completed"),
            _ => {}
        }
    }

    fn finish(mut self) -> (ModelReply, Ending) {
        self.items.retain(|item| ["reasoning", "message", "function_call"].contains(&text(&item["type"])));
        self.reply.text = self.items.iter().flat_map(answer_in).collect();
        for call in self.items.iter_mut().filter(|item| item["type"] == "function_call") {
            // The reply's own calls hold these, and a hook may change them there.
            let arguments = call["arguments"].take();
            self.reply.tool_calls.push(ToolCall::new(text(&call["name"]), arguments).with_id(text(&call["call_id"])));
            *call = compact(json!({ "type": "function_call", "id": call["id"] }));
        }
        let has_more_to_keep = self.items.iter().any(|item| item["type"] == "reasoning" || item["phase"].is_string());
        self.reply.provider_data = has_more_to_keep.then(|| json!({ FORMAT: self.items }));
        (self.reply, self.ending)
    }
}

impl Responses {
    fn read_response(&mut self, mut response: Value, default_status: &str) {
        if !response.is_object() {
            return;
        }
        // A stream's last event may have no output, and some servers send the items nowhere else.
        if let Some(output) = response["output"].as_array_mut().filter(|output| output.len() > self.items.len()) {
            self.items = std::mem::take(output);
        }
        self.reply.usage = openai_usage(&response["usage"], "input_tokens", "output_tokens");
        self.reply.model = response["model"].as_str().map(str::to_owned);
        let status = response["status"].as_str().unwrap_or(default_status);
        self.ending = match (status, Ending::of(text(&response["incomplete_details"]["reason"]))) {
            ("incomplete", ending @ (Ending::OutputLimit | Ending::Blocked(_))) => ending,
            ("incomplete", _) => {
                Ending::Fault(format!("incomplete: {}", text(&response["incomplete_details"]["reason"])))
            }
            ("in_progress", _) => Ending::Fault(status.to_owned()),
            _ => Ending::of(status),
        };
    }
}

/// The pieces of an item that are part of the answer.
fn answer_in(item: &Value) -> impl Iterator<Item = &str> {
    let is_answer = item["type"] == "message" && item["phase"] != "commentary";
    let parts = items(&item["content"]).iter().filter(move |_| is_answer);
    parts.map(|part| match text(&part["type"]) {
        "output_text" => text(&part["text"]),
        "refusal" => text(&part["refusal"]),
        _ => "",
    })
}

fn message(text: &str) -> Value {
    json!({ "type": "message", "role": "assistant", "content": text })
}

/// The reply as it stands now, in the items that it came in as far as they still hold.
fn said(draft: &Draft<'_>, reply: &ModelReply) -> Vec<Value> {
    let kept = items(draft.kept(reply, FORMAT));
    let keeps_text = is_unchanged(reply, kept.iter().flat_map(answer_in));
    // Nothing is stored, so reasoning is of use only with its content. An id refers to the reasoning before it.
    let has_content = |item: &Value| item["encrypted_content"].is_string() || !items(&item["content"]).is_empty();
    let keeps_ids = kept.iter().all(|item| item["type"] != "reasoning" || has_content(item));
    let mut new_text = Some(reply.text.as_str()).filter(|text| !keeps_text && !text.trim().is_empty());
    let mut calls = reply.tool_calls.iter();
    let call = |call: &ToolCall, id: &Value| {
        let arguments = json::to_text(&call.arguments);
        compact(
            json!({ "type": "function_call", "id": id, "call_id": draft.call_id(&call.id), "name": call.name, "arguments": arguments }),
        )
    };

    let mut said: Vec<Value> = Vec::new();
    for item in kept {
        let mut item = without_nulls(item);
        match text(&item["type"]) {
            "reasoning" if !keeps_ids => {}
            "reasoning" => said.push(item),
            "function_call" => {
                said.extend(calls.next().map(|next| call(next, if keeps_ids { &item["id"] } else { &Value::Null })))
            }
            _ => {
                if !keeps_text && item["phase"] != "commentary" {
                    let Some(text) = new_text.take() else { continue };
                    item["content"] = json!([{ "type": "output_text", "text": text, "annotations": [] }]);
                }
                if !keeps_ids {
                    let whole: String = items(&item["content"]).iter().map(|part| text(&part["text"])).collect();
                    item = without_nulls(
                        &json!({ "type": "message", "role": "assistant", "content": whole, "phase": item["phase"] }),
                    );
                }
                said.push(item);
            }
        }
    }
    // Reasoning is refused without the item that followed it.
    while said.pop_if(|item| item["type"] == "reasoning").is_some() {}
    said.extend(new_text.map(message));
    said.extend(calls.map(|next| call(next, &Value::Null)));
    said
}

fn without_nulls(item: &Value) -> Value {
    item.as_object()
        .into_iter()
        .flatten()
        .filter(|(_, field)| !field.is_null())
        .map(|(name, field)| (name, field.clone()))
        .collect()
}

fn with_images<'a>(words: &str, images: impl IntoIterator<Item = &'a Image>) -> Value {
    let part = |image| json!({ "type": "input_image", "image_url": data_url(image), "detail": "auto" });
    [json!({ "type": "input_text", "text": words })].into_iter().chain(images.into_iter().map(part)).collect()
}

fn result(draft: &Draft<'_>, tool: &ToolMessage) -> Value {
    let output = match tool.result.images() {
        [] => tool.result.text().into(),
        images => with_images(tool.result.text(), images),
    };
    Value::from_iter([
        ("type", "function_call_output".into()),
        ("call_id", draft.call_id(&tool.call_id).into()),
        ("output", output),
    ])
}
