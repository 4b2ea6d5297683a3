//! `tracing` spans, named by OpenTelemetry's conventions for generative AI and for MCP.

use serde_json::{Value, json};
use tracing::field::Empty;
use tracing::{Level, Span, info_span};

use crate::base::secrets::Secrets;
use crate::base::text::counted;
use crate::values::model::{Message, ModelReply, ModelRequest, ToolCall};
use crate::values::tools::ToolResult;

/// Prompts, replies, arguments and results go into spans only for a subscriber that takes this target at `TRACE`.
pub const CONTENT: &str = "gen_ai_content";

pub fn kickoff(crew: &str) -> Span {
    info_span!(
        "kickoff",
        otel.name = format!("invoke_workflow {crew}"),
        gen_ai.operation.name = "invoke_workflow",
        gen_ai.workflow.name = crew,
        crewkit.run.id = Empty,
        otel.status_code = Empty,
        "error.type" = Empty,
    )
}

pub fn name_run(run_id: &str) {
    Span::current().record("crewkit.run.id", run_id);
}

pub fn method(name: &str, visit: u32) -> Span {
    info_span!(
        "method",
        otel.name = format!("method {name}"),
        crewkit.method.name = name,
        crewkit.method.visit = visit,
        otel.status_code = Empty,
        "error.type" = Empty,
    )
}

/// `agent` is its name, since its role may hold an input.
pub fn agent(task: &str, agent: &str) -> Span {
    info_span!(
        "task",
        otel.name = format!("invoke_agent {agent}"),
        gen_ai.operation.name = "invoke_agent",
        gen_ai.agent.name = agent,
        crewkit.task.name = task,
        otel.status_code = Empty,
        "error.type" = Empty,
    )
}

/// `provider` is its first prefix.
pub fn model(provider: &str, name: &str) -> Span {
    let provider = match provider {
        "gemini" => "gcp.gemini",
        "vertex_ai" => "gcp.vertex_ai",
        "bedrock" => "aws.bedrock",
        "azure" => "azure.ai.openai",
        "mistral" => "mistral_ai",
        "xai" => "x_ai",
        other => other,
    };
    info_span!(
        "model",
        otel.name = format!("chat {name}"),
        otel.kind = "client",
        gen_ai.operation.name = "chat",
        gen_ai.provider.name = provider,
        gen_ai.request.model = name,
        gen_ai.usage.input_tokens = Empty,
        gen_ai.usage.output_tokens = Empty,
        gen_ai.usage.cache_read.input_tokens = Empty,
        gen_ai.usage.cache_creation.input_tokens = Empty,
        gen_ai.response.model = Empty,
        gen_ai.system_instructions = Empty,
        gen_ai.input.messages = Empty,
        gen_ai.output.messages = Empty,
        otel.status_code = Empty,
        "error.type" = Empty,
    )
}

pub fn replied(span: &Span, request: &ModelRequest, reply: &ModelReply, secrets: &Secrets) {
    span.record("gen_ai.usage.input_tokens", reply.usage.prompt_tokens as i64);
    span.record("gen_ai.usage.output_tokens", reply.usage.completion_tokens as i64);
    span.record("gen_ai.usage.cache_read.input_tokens", reply.usage.cached_prompt_tokens as i64);
    span.record("gen_ai.usage.cache_creation.input_tokens", reply.usage.cache_write_tokens as i64);
    span.record("gen_ai.response.model", reply.model.as_deref());
    content(span, "gen_ai.system_instructions", secrets, || json!([text(&request.system)]));
    content(span, "gen_ai.input.messages", secrets, || request.messages.iter().map(message).collect());
    content(span, "gen_ai.output.messages", secrets, || {
        let mut said = message(&Message::Assistant(reply.clone()));
        said["finish_reason"] = json!(if reply.truncated {
            "length"
        } else if reply.tool_calls.is_empty() {
            "stop"
        } else {
            "tool_call"
        });
        json!([said])
    });
}

pub fn tool(call: &ToolCall) -> Span {
    info_span!(
        "tool",
        otel.name = format!("execute_tool {}", call.name),
        gen_ai.operation.name = "execute_tool",
        gen_ai.tool.name = call.name,
        gen_ai.tool.call.id = call.id,
        gen_ai.tool.call.arguments = Empty,
        gen_ai.tool.call.result = Empty,
        otel.status_code = Empty,
        "error.type" = Empty,
    )
}

/// Adds to the span of the tool call in hand.
pub fn tool_returned(arguments: &Value, result: &ToolResult, secrets: &Secrets) {
    content(&Span::current(), "gen_ai.tool.call.arguments", secrets, || arguments.clone());
    content(&Span::current(), "gen_ai.tool.call.result", secrets, || result.text().into());
}

pub fn mcp_request(method: &str, name: Option<&str>, protocol_version: &str, is_stdio: bool) -> Span {
    info_span!(
        "mcp",
        otel.name = [method].into_iter().chain(name).collect::<Vec<_>>().join(" "),
        otel.kind = "client",
        mcp.method.name = method,
        mcp.protocol.version = protocol_version,
        network.transport = if is_stdio { "pipe" } else { "tcp" },
        gen_ai.tool.name = name.filter(|_| method == "tools/call"),
        gen_ai.prompt.name = name.filter(|_| method == "prompts/get"),
        otel.status_code = Empty,
        "error.type" = Empty,
    )
}

/// `kind` is a word, and never a message, which could quote a prompt.
pub fn fail(span: &Span, kind: &str) {
    span.record("otel.status_code", "error").record("error.type", kind);
}

fn content(span: &Span, field: &str, secrets: &Secrets, make: impl FnOnce() -> Value) {
    if tracing::enabled!(target: CONTENT, Level::TRACE) {
        let mut content = make();
        secrets.scrub_json(&mut content);
        span.record(field, content.to_string());
    }
}

fn text(content: &str) -> Value {
    json!({ "type": "text", "content": content })
}

fn message(message: &Message) -> Value {
    match message {
        Message::User(said) => json!({ "role": "user", "parts": [text(said)] }),
        Message::Assistant(reply) => {
            let call = |call: &ToolCall| json!({ "type": "tool_call", "id": call.id, "name": call.name, "arguments": call.arguments });
            let said = (!reply.text.is_empty()).then(|| text(&reply.text));
            json!({ "role": "assistant", "parts": said.into_iter().chain(reply.tool_calls.iter().map(call)).collect::<Value>() })
        }
        Message::Images(images) => json!({ "role": "user", "parts": [text(&counted(images.len(), "image"))] }),
        Message::Tool(tool) => {
            json!({ "role": "tool", "parts": [{ "type": "tool_call_response", "id": tool.call_id, "response": tool.result.text() }] })
        }
    }
}
