//! Google's Gemini API, also on Vertex.

use std::collections::BTreeSet;

use crewcore::base::text::excerpt;
use crewcore::prompts::BRIDGE;
use crewcore::values::model::{ModelReply, TextStream, ToolCall};
use crewcore::values::tools::{Image, ToolDefinition};
use crewcore::values::usage::Usage;
use serde_json::{Value, json};

use super::turns::{Images, Turn, alternating, turns};
use super::{Ending, Wire, append, compact, count, is_unchanged, items, text};
use crate::draft::Draft;
use crate::schema;

const FORMAT: &str = "gemini";
/// The base64 of `skip_thought_signature_validator`, which Gemini takes on a call that it did not make itself.
const NO_SIGNATURE: &str = "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I=";

#[derive(Default)]
pub(crate) struct Gemini {
    reply: ModelReply,
    /// As they came, because a thought signature must go back on the very part that carried it.
    parts: Vec<Value>,
    ending: Ending,
}

impl Wire for Gemini {
    fn declare(tools: &[ToolDefinition]) -> Value {
        let declare = |tool: &ToolDefinition| {
            let parameters = schema::flat_parameters(tool.parameters());
            json!({ "name": tool.name(), "description": tool.description(), "parametersJsonSchema": parameters })
        };
        json!([{ "functionDeclarations": tools.iter().map(declare).collect::<Value>() }])
    }

    fn fields(draft: &Draft<'_>) -> Value {
        let request = &*draft.request;
        let thinking = draft.reasoning_effort.map(|effort| match effort {
            "none" => json!({ "thinkingBudget": 0 }),
            level => json!({ "thinkingLevel": level.to_uppercase() }),
        });
        let mut body = json!({
            "systemInstruction": (!request.system.is_empty()).then(|| json!({ "parts": [{ "text": request.system }] })),
            "generationConfig": compact(json!({
                "temperature": draft.temperature,
                "topP": draft.top_p,
                "maxOutputTokens": draft.max_tokens,
                "thinkingConfig": thinking,
                "responseMimeType": request.output_schema.as_ref().map(|_| "application/json"),
                "responseJsonSchema": request.output_schema.as_ref().map(schema::inlined),
            })),
            "toolConfig": draft.forbids_calls().then(|| json!({ "functionCallingConfig": { "mode": "NONE" } })),
        });
        let mut own_ids = BTreeSet::new();
        let turns = turns(&request.messages, 0, Images::AfterResults).into_iter();
        body["contents"] = alternating(turns.map(|turn| content(draft, turn, &mut own_ids)), "parts").into();
        compact(body)
    }

    fn read(&mut self, frame: Value, stream: &TextStream<'_>) {
        let candidate = &frame["candidates"][0];
        let usage = &frame["usageMetadata"];
        if usage["promptTokenCount"].is_u64() {
            let sum = |keys: [&str; 2]| count(&usage[keys[0]]).saturating_add(count(&usage[keys[1]]));
            let read = sum(["promptTokenCount", "toolUsePromptTokenCount"]);
            self.reply.usage = Usage::of_request(read, sum(["candidatesTokenCount", "thoughtsTokenCount"]));
            self.reply.usage.cached_prompt_tokens = count(&usage["cachedContentTokenCount"]);
        }
        self.reply.model = frame["modelVersion"].as_str().map(str::to_owned).or(self.reply.model.take());
        for part in items(&candidate["content"]["parts"]) {
            if let Some(call) = part.get("functionCall") {
                self.reply
                    .tool_calls
                    .push(ToolCall::new(text(&call["name"]), call["args"].clone()).with_id(text(&call["id"])));
            } else if part["thought"] != true {
                self.reply.text.push_str(text(&part["text"]));
                stream.send(text(&part["text"]));
            }
            let is_plain_text =
                |part: &Value| part["text"].is_string() && part.as_object().is_some_and(|fields| fields.len() == 1);
            match self.parts.last_mut() {
                Some(last) if is_plain_text(last) && is_plain_text(part) => append(last, "text", text(&part["text"])),
                _ if *part == json!({ "text": "" }) => {}
                _ => self.parts.push(part.clone()),
            }
        }
        match (text(&candidate["finishReason"]), text(&frame["promptFeedback"]["blockReason"])) {
            ("", "") => {}
            ("", reason) => self.ending = Ending::Blocked(reason.to_owned()),
            // The loop answers a call to a tool that was not declared.
            ("UNEXPECTED_TOOL_CALL", _) if !self.reply.tool_calls.is_empty() => self.ending = Ending::Complete,
            (reason @ ("MALFORMED_FUNCTION_CALL" | "UNEXPECTED_TOOL_CALL"), _) => {
                self.ending = Ending::BadCall(excerpt(candidate["finishMessage"].as_str().unwrap_or(reason), 1000));
            }
            (reason, _) => self.ending.update(match Ending::of(reason) {
                // Each of Gemini's many other reasons is a filter.
                Ending::Complete if reason != "STOP" => Ending::Blocked(reason.to_owned()),
                ending => ending,
            }),
        }
    }

    fn finish(mut self) -> (ModelReply, Ending) {
        self.reply.provider_data = Some(json!({ FORMAT: self.parts }));
        (self.reply, self.ending)
    }
}

/// `own_ids` collects the ids that Gemini gave its calls. Those that the runtime made up are not sent.
fn content<'a>(draft: &Draft<'_>, turn: Turn<'a>, own_ids: &mut BTreeSet<&'a str>) -> (&'static str, Vec<Value>) {
    match turn {
        Turn::User(text) => ("user", vec![json!({ "text": text })]),
        Turn::Bridge => ("model", vec![json!({ "text": BRIDGE })]),
        Turn::Images(words, shown) => images(words, shown),
        Turn::Tool(tool) => {
            let response = json!({ if tool.result.is_error() { "error" } else { "output" }: tool.result.text() });
            let id = own_ids.get(tool.call_id.as_str());
            let response = compact(json!({ "id": id, "name": tool.name, "response": response }));
            ("user", vec![json!({ "functionResponse": response })])
        }
        Turn::Assistant(reply) => {
            let parts = items(draft.kept(reply, FORMAT));
            own_ids.extend(parts.iter().filter_map(|part| part["functionCall"]["id"].as_str()));
            let mut said = said(reply, parts);
            let is_its_own = parts.iter().any(|part| part["functionCall"].is_object());
            if let Some(first) = said.iter_mut().find(|part| part["functionCall"].is_object() && !is_its_own) {
                first["thoughtSignature"] = NO_SIGNATURE.into();
            }
            ("model", said)
        }
    }
}

/// The reply as it stands now, in the parts that it came in as far as they still hold.
fn said(reply: &ModelReply, parts: &[Value]) -> Vec<Value> {
    let is_answer = |part: &&Value| part["text"].is_string() && part["thought"] != true;
    let keeps_text = is_unchanged(reply, parts.iter().filter(is_answer).map(|part| text(&part["text"])));
    let mut calls = reply.tool_calls.iter();
    let with_call = |mut part: Value, call: &ToolCall| {
        part["functionCall"]["name"] = json!(call.name);
        part["functionCall"]["args"] = call.arguments.clone();
        part
    };
    let mut said = Vec::from_iter((!keeps_text && !reply.text.is_empty()).then(|| json!({ "text": reply.text })));
    for part in parts.iter().filter(|part| keeps_text || !is_answer(part)) {
        match part.get("functionCall") {
            Some(Value::Object(_)) => said.extend(calls.next().map(|call| with_call(part.clone(), call))),
            _ => said.push(part.clone()),
        }
    }
    said.extend(calls.map(|call| with_call(Value::Null, call)));
    said
}

fn images(words: &str, images: Vec<&Image>) -> (&'static str, Vec<Value>) {
    let parts = images
        .into_iter()
        .map(|image| json!({ "inlineData": { "mimeType": image.media_type(), "data": image.base64() } }));
    ("user", [json!({ "text": words })].into_iter().chain(parts).collect())
}
