//! Google's Gemini API.

use std::collections::BTreeSet;

use crewcore::model::{Message, ModelReply, ModelRequest, TextStream, ToolCall};
use crewcore::output::Usage;
use crewcore::prompts::IMAGES_FOLLOW;
use crewcore::tools::{Image, ToolDefinition};
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    Ending, Transcript, Wire, alternating, append, compact, count, is_unchanged, items, kept, text, with_images,
};
use crate::schema;
use crate::settings::Settings;

const FORMAT: &str = "gemini";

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

    fn body(settings: &Settings, request: &ModelRequest, _: &mut Transcript) -> impl Serialize {
        let mut body = json!({
            "systemInstruction": { "parts": [{ "text": request.system }] },
            "generationConfig": compact(json!({
                "temperature": settings.temperature,
                "topP": settings.top_p,
                "maxOutputTokens": settings.max_tokens(request),
                "responseMimeType": request.output_schema.as_ref().map(|_| "application/json"),
                "responseJsonSchema": request.output_schema.as_ref().map(schema::inlined),
            })),
        });
        let mut own_ids = BTreeSet::new();
        let turns = with_images(&request.messages, |message| turn(message, &mut own_ids), images);
        body["contents"] = alternating(turns.into_iter(), "parts").into();
        compact(body)
    }

    fn read(&mut self, frame: &Value, stream: &TextStream<'_>) {
        let (candidate, usage) = (&frame["candidates"][0], &frame["usageMetadata"]);
        if usage.is_object() {
            let written = count(&usage["candidatesTokenCount"]).saturating_add(count(&usage["thoughtsTokenCount"]));
            self.reply.usage = Usage::of_request(count(&usage["promptTokenCount"]), written);
            self.reply.usage.cached_prompt_tokens = count(&usage["cachedContentTokenCount"]);
        }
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
            ("MAX_TOKENS", _) => self.ending = Ending::OutputLimit,
            // A call that Gemini could not parse leaves an empty reply, and the loop asks again.
            ("STOP" | "OTHER" | "MALFORMED_FUNCTION_CALL" | "UNEXPECTED_TOOL_CALL", _) => {
                self.ending = Ending::Complete
            }
            ("", reason) | (reason, _) => self.ending = Ending::Blocked(reason.to_owned()),
        }
    }

    fn finish(mut self) -> (ModelReply, Ending) {
        self.reply.provider_data = Some(json!({ FORMAT: self.parts }));
        (self.reply, self.ending)
    }
}

/// `own_ids` collects the ids that Gemini gave its calls. Those that the runtime made up are not sent.
fn turn<'a>(message: &'a Message, own_ids: &mut BTreeSet<&'a str>) -> Option<(&'static str, Vec<Value>)> {
    Some(match message {
        Message::User(text) => ("user", vec![json!({ "text": text })]),
        Message::Tool(tool) => {
            let response = json!({ if tool.result.is_error() { "error" } else { "output" }: tool.result.text() });
            let id = own_ids.get(tool.call_id.as_str());
            (
                "user",
                vec![
                    json!({ "functionResponse": compact(json!({ "id": id, "name": tool.name, "response": response })) }),
                ],
            )
        }
        Message::Assistant(reply) => {
            let parts = items(kept(reply, FORMAT));
            own_ids.extend(parts.iter().filter_map(|part| part["functionCall"]["id"].as_str()));
            ("model", said(reply, parts))
        }
        _ => return None,
    })
}

/// The reply as it stands now, in the parts that it came in as far as they still hold.
fn said(reply: &ModelReply, parts: &[Value]) -> Vec<Value> {
    let is_answer = |part: &&Value| part["text"].is_string() && part["thought"] != true;
    let keeps_text = is_unchanged(reply, parts.iter().filter(is_answer).map(|part| text(&part["text"])));
    let mut calls = reply.tool_calls.iter();
    let with_call = |mut part: Value, call: &ToolCall| {
        (part["functionCall"]["name"], part["functionCall"]["args"]) = (json!(call.name), call.arguments.clone());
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

fn images(images: Vec<&Image>) -> (&'static str, Vec<Value>) {
    let parts = images
        .into_iter()
        .map(|image| json!({ "inlineData": { "mimeType": image.media_type(), "data": image.base64() } }));
    ("user", [json!({ "text": IMAGES_FOLLOW })].into_iter().chain(parts).collect())
}
