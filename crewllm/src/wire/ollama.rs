//! Ollama's own chat API, which unlike its OpenAI-compatible one takes model options.

use crewcore::model::{Message, ModelReply, ModelRequest, TextStream, ToolCall};
use crewcore::output::Usage;
use crewcore::prompts::IMAGES_FOLLOW;
use crewcore::tools::{Image, ToolDefinition};
use serde::Serialize;
use serde_json::{Value, json};

use super::{Ending, Transcript, Wire, compact, count, function_tool, items, kept, text, with_images};
use crate::schema;
use crate::settings::Settings;

const FORMAT: &str = "ollama";

#[derive(Default)]
pub(crate) struct Ollama {
    reply: ModelReply,
    thinking: String,
    ending: Ending,
}

impl Wire for Ollama {
    fn declare(tools: &[ToolDefinition]) -> Value {
        tools.iter().map(|tool| function_tool(tool, schema::flat_parameters(tool.parameters()))).collect()
    }

    fn body(settings: &Settings, request: &ModelRequest, transcript: &mut Transcript) -> impl Serialize {
        let options = json!({ "temperature": settings.temperature, "top_p": settings.top_p, "num_ctx": settings.context_window, "num_predict": settings.max_tokens(request) });
        let rest = json!({
            "model": settings.model,
            "options": compact(options),
            "format": request.output_schema,
            "stream": true,
        });
        transcript.body(compact(rest), request, |messages| with_images(messages, message, images))
    }

    fn read(&mut self, frame: &Value, stream: &TextStream<'_>) {
        let message = &frame["message"];
        self.reply.text.push_str(text(&message["content"]));
        stream.send(text(&message["content"]));
        self.thinking.push_str(text(&message["thinking"]));
        self.reply.tool_calls.extend(items(&message["tool_calls"]).iter().map(|call| {
            ToolCall::new(text(&call["function"]["name"]), call["function"]["arguments"].clone())
                .with_id(text(&call["id"]))
        }));
        if frame["done"] == true {
            self.reply.usage = Usage::of_request(count(&frame["prompt_eval_count"]), count(&frame["eval_count"]));
            self.ending = if frame["done_reason"] == "length" { Ending::OutputLimit } else { Ending::Complete };
        }
    }

    fn finish(mut self) -> (ModelReply, Ending) {
        self.reply.provider_data = (!self.thinking.is_empty()).then(|| json!({ FORMAT: self.thinking }));
        (self.reply, self.ending)
    }
}

fn message(message: &Message) -> Option<Value> {
    Some(match message {
        Message::User(text) => json!({ "role": "user", "content": text }),
        Message::Tool(tool) => json!({ "role": "tool", "tool_name": tool.name, "content": tool.result.text() }),
        Message::Assistant(reply) => {
            let calls = reply
                .tool_calls
                .iter()
                .map(|call| json!({ "function": { "name": call.name, "arguments": call.arguments } }));
            let calls: Value = calls.collect();
            compact(
                json!({ "role": "assistant", "content": reply.text, "thinking": kept(reply, FORMAT), "tool_calls": calls }),
            )
        }
        _ => return None,
    })
}

fn images(images: Vec<&Image>) -> Value {
    json!({ "role": "user", "content": IMAGES_FOLLOW, "images": images.into_iter().map(Image::base64).collect::<Value>() })
}
