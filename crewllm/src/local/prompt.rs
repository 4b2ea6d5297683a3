//! A request as tokens, by the model's own chat template.

use crewcore::prompts;
use crewcore::values::model::{Message, ModelReply, ModelRequest, ToolCall};
use crewcore::values::tools::ToolDefinition;
use lazy_regex::regex_replace_all;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Kwargs, Serde};
use minijinja::{Environment, ErrorKind};
use serde_json::{Value, json};

use super::Result;
use super::vocabulary::Vocabulary;
use crate::schema;

/// A noncharacter. It is put inside whatever in a message spells a control token, and the prompt is tokenized in
/// pieces that end at it, so that text from users and tools stays text.
const SEAM: char = '\u{FDD0}';
/// SmolLM3's template obeys these wherever they stand in the system prompt.
const SWITCHES: [&str; 3] = ["/think", "/no_think", "/system_override"];
pub(super) const THINKING_STARTS: &str = "<think>";
pub(super) const THINKING_ENDS: &str = "</think>";
/// Bounds the work of a template, which is a program from whoever made the model.
const FUEL: u64 = 50_000_000;

/// How a model writes a tool call: `opening`, one JSON object, `closing`.
pub(super) struct CallStyle {
    /// What the model's text ends with once it has begun a call.
    pub cue: &'static str,
    pub opening: &'static str,
    pub closing: &'static str,
    pub arguments_key: &'static str,
    /// Whether the template itself shows tools and results.
    is_native: bool,
    /// Whether it shows earlier calls too. If not, they are written into their turn's text.
    shows_calls: bool,
}

impl CallStyle {
    /// A template whose way of calling we cannot hold a model to is treated as one with no place for tools.
    pub fn of(template: &str) -> Self {
        let tagged = Self {
            cue: "<tool_call>",
            opening: "<tool_call>[",
            closing: "]</tool_call>",
            arguments_key: "arguments",
            is_native: false,
            shows_calls: template.contains("tool_calls"),
        };
        match template.contains("tools") {
            true if template.contains("<tool_call>") => {
                Self { opening: "<tool_call>\n", closing: "\n</tool_call>", is_native: true, ..tagged }
            }
            true if template.contains("\"parameters\": ") => Self {
                cue: "{\"name\": \"",
                opening: "",
                closing: "",
                arguments_key: "parameters",
                is_native: true,
                ..tagged
            },
            _ => tagged,
        }
    }

    fn with_calls(&self, reply: &ModelReply) -> String {
        reply.tool_calls.iter().fold(reply.text.clone(), |text, call| text + &self.written(call))
    }

    fn written(&self, call: &ToolCall) -> String {
        format!(
            "{}{}{}",
            self.opening,
            spaced(&json!({ "name": call.name, self.arguments_key: call.arguments })),
            self.closing
        )
    }
}

pub(super) fn can_think(template: &str) -> bool {
    template.contains("enable_thinking")
}

pub(super) fn tokens(
    request: &ModelRequest,
    style: &CallStyle,
    vocabulary: &Vocabulary,
    thinks: bool,
) -> Result<Vec<u32>> {
    let tools: Vec<_> = request.callable_tools().iter().map(declared).collect();
    let mut conversation = match style.is_native {
        true => json!([native_messages(request, style), (!tools.is_empty()).then_some(tools)]),
        false => json!([plain_messages(request, style, &tools), null]),
    };
    let switches = SWITCHES.into_iter().filter(|switch| vocabulary.template.contains(switch)).map(str::to_owned);
    defuse(&mut conversation, &Vec::from_iter(switches.chain(vocabulary.control_tokens())));
    let context = json!({
        "messages": conversation[0],
        "tools": conversation[1],
        "add_generation_prompt": true,
        "enable_thinking": thinks,
        "bos_token": vocabulary.start_token,
        "eos_token": vocabulary.end_token,
    });
    let text = render(&vocabulary.template, &context).map_err(|error| format!("its chat template failed: {error}"))?;
    Ok(text.split(SEAM).map(|piece| vocabulary.encode(piece)).collect::<Result<Vec<_>>>()?.concat())
}

fn declared(tool: &ToolDefinition) -> Value {
    crate::wire::function_tool(tool, schema::flat_parameters(tool.parameters()))
}

fn native_messages(request: &ModelRequest, style: &CallStyle) -> Vec<Value> {
    let call = |call: &ToolCall| json!({ "id": call.id, "type": "function", "function": { "name": call.name, "arguments": call.arguments } });
    let message = |message: &Message| match message {
        Message::Assistant(reply) if style.shows_calls && !reply.tool_calls.is_empty() => {
            json!({ "role": "assistant", "content": reply.text, "tool_calls": reply.tool_calls.iter().map(call).collect::<Value>() })
        }
        Message::Assistant(reply) => json!({ "role": "assistant", "content": style.with_calls(reply) }),
        Message::Tool(tool) => {
            json!({ "role": "tool", "tool_call_id": tool.call_id, "name": tool.name, "content": tool.result.text() })
        }
        other => json!({ "role": "user", "content": other.text() }),
    };
    (!request.system.is_empty())
        .then(|| json!({ "role": "system", "content": request.system }))
        .into_iter()
        .chain(request.messages.iter().map(message))
        .collect()
}

/// The conversation in the three roles that every template has, alternating as some demand.
fn plain_messages(request: &ModelRequest, style: &CallStyle, tools: &[Value]) -> Vec<Value> {
    let listed: Vec<_> = tools.iter().map(|tool| spaced(&tool["function"])).collect();
    let mut turns = vec![("system", request.system.clone() + &prompts::tools_in_text(&listed))];
    if request.system.is_empty() {
        turns[0].0 = "user";
        turns.retain(|(_, text)| !text.is_empty());
    }
    for message in &request.messages {
        let (role, text) = match message {
            Message::Assistant(reply) => ("assistant", style.with_calls(reply)),
            Message::Tool(tool) => ("user", prompts::result_in_text(&tool.result)),
            other => ("user", other.text().to_owned()),
        };
        match turns.last_mut().filter(|(last, _)| *last == role) {
            Some((_, so_far)) => *so_far += &format!("\n\n{text}"),
            None => turns.push((role, text)),
        }
    }
    turns.into_iter().map(|(role, content)| json!({ "role": role, "content": content })).collect()
}

fn defuse(value: &mut Value, control_tokens: &[String]) {
    let defused = |text: &str| {
        control_tokens.iter().fold(text.to_owned(), |text, token| {
            let (first, rest) = token.split_at(token.ceil_char_boundary(1));
            if text.contains(token) { text.replace(token, &format!("{first}{SEAM}{rest}")) } else { text }
        })
    };
    match value {
        Value::String(text) => *text = defused(text),
        Value::Array(items) => items.iter_mut().for_each(|item| defuse(item, control_tokens)),
        Value::Object(fields) => {
            fields.values_mut().for_each(|field| defuse(field, control_tokens));
            *fields = std::mem::take(fields).into_iter().map(|(key, field)| (defused(&key), field)).collect();
        }
        _ => {}
    }
}

/// With the settings and functions that templates are written against.
fn render(template: &str, context: &Value) -> Result<String, minijinja::Error> {
    let mut jinja = Environment::new();
    jinja.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
    jinja.set_fuel(Some(FUEL));
    jinja.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    jinja.add_function("raise_exception", |reason: String| {
        Err::<(), _>(minijinja::Error::new(ErrorKind::InvalidOperation, reason))
    });
    jinja.add_function("strftime_now", |format: &str| {
        jiff::fmt::strtime::format(format, &jiff::ZonedDateTime::now()).unwrap_or_default()
    });
    jinja.add_filter("tojson", |value: minijinja::Value, _: Kwargs| {
        spaced(&serde_json::to_value(value).unwrap_or_default())
    });
    // Hugging Face's `generation` block only marks text for training.
    let template = regex_replace_all!(r"(\{%[-+]?\s*(?:end)?)generation\b", template, "${1}with");
    jinja.render_str(&template, Serde(context))
}

/// JSON as Python writes it, which is how models saw it in training.
fn spaced(value: &Value) -> String {
    match value {
        long if crewcore::base::json::long_integer(long).is_some() => crewcore::base::json::to_text(long),
        Value::Array(items) => format!("[{}]", items.iter().map(spaced).collect::<Vec<_>>().join(", ")),
        Value::Object(fields) => {
            format!(
                "{{{}}}",
                fields
                    .iter()
                    .map(|(key, field)| format!("{}: {}", json!(key), spaced(field)))
                    .collect::<Vec<_>>()
                    .join(", ")
            )
        }
        scalar => scalar.to_string(),
    }
}
