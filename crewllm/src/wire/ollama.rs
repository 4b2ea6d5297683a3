//! Ollama's own chat API, which unlike its OpenAI-compatible one takes model options.

use crewcore::prompts::BRIDGE;
use crewcore::values::model::{ModelReply, TextStream, ToolCall};
use crewcore::values::tools::{Image, ToolDefinition};
use crewcore::values::usage::Usage;
use serde_json::{Value, json};

use super::turns::{Images, Turn};
use super::{Conversation, Ending, Transcript, Wire, compact, count, function_tool, items, text};
use crate::draft::Draft;
use crate::schema;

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

    fn fields(draft: &Draft<'_>) -> Value {
        compact(json!({
            "model": draft.settings.model,
            "options": compact(json!({
                "temperature": draft.temperature,
                "top_p": draft.top_p,
                "num_ctx": draft.settings.context_window,
                "num_predict": draft.max_tokens,
            })),
            "think": draft.reasoning_effort.map(|effort| if effort == "none" { json!(false) } else { json!(effort) }),
            "format": draft.request.output_schema,
            "stream": draft.is_streamed,
        }))
    }

    fn conversation<'t>(draft: &Draft<'_>, transcript: &'t mut Transcript) -> Conversation<'t> {
        Some(("messages", transcript.advance(&draft.request, Images::AfterResults, |turn| [message(draft, turn)])))
    }

    fn read(&mut self, frame: Value, stream: &TextStream<'_>) {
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
            self.reply.model = frame["model"].as_str().map(str::to_owned);
            self.ending = Ending::of(text(&frame["done_reason"]));
        }
    }

    fn finish(mut self) -> (ModelReply, Ending) {
        self.reply.provider_data = (!self.thinking.is_empty()).then(|| json!({ FORMAT: self.thinking }));
        (self.reply, self.ending)
    }
}

fn message(draft: &Draft<'_>, turn: Turn<'_>) -> Value {
    match turn {
        Turn::Bridge => json!({ "role": "assistant", "content": BRIDGE }),
        Turn::User(text) => json!({ "role": "user", "content": text }),
        Turn::Tool(tool) => json!({ "role": "tool", "tool_name": tool.name, "content": tool.result.text() }),
        Turn::Assistant(reply) => {
            let calls = reply
                .tool_calls
                .iter()
                .map(|call| json!({ "function": { "name": call.name, "arguments": call.arguments } }));
            let calls: Value = calls.collect();
            compact(
                json!({ "role": "assistant", "content": reply.text, "thinking": draft.kept(reply, FORMAT), "tool_calls": calls }),
            )
        }
        Turn::Images(words, images) => {
            json!({ "role": "user", "content": words, "images": images.into_iter().map(Image::base64).collect::<Value>() })
        }
    }
}
