//! What a server returned, as text for a model.

use crewcore::base::json;
use crewcore::prompts;
use crewcore::values::tools::{Image, ToolResult};
use rmcp::ErrorData;
use serde_json::Value;

/// The result of `tools/call`.
pub(crate) fn tool_result(mut result: Value) -> ToolResult {
    let text = describe_all(&result["content"]);
    let outcome = if result["isError"] == true { ToolResult::error(text) } else { ToolResult::success(text) };
    let outcome = with_images(outcome, &result["content"]);
    let Some(data) = result.get_mut("structuredContent").map(Value::take).filter(|data| !data.is_null()) else {
        return outcome;
    };
    // Beside a served crew's answer is the record of its run, which is for programs.
    let is_a_crews = data["run_id"].is_string() && data["raw"].is_string() && data["tasks"].is_array();
    if outcome.text().trim().is_empty() || is_a_crews || is_shown(&data, &result["content"]) {
        return outcome.with_json(data);
    }
    let written = json::to_text(&data);
    let holds_base64 = blocks(&result["content"]).iter().filter_map(base64_of).any(|base64| written.contains(base64));
    let text = if holds_base64 { outcome.text().to_owned() } else { format!("{}\n{written}", outcome.text()) };
    outcome.with_text(text).with_json(data)
}

/// Whether the blocks already are `data`. SDKs wrap what is no object in one field, and give each item of a list a block.
fn is_shown(data: &Value, content: &Value) -> bool {
    let is_block = |data: &Value, block: &Value| {
        let text = block["text"].as_str().unwrap_or_default();
        data == block || data == text || json::parse(text).is_ok_and(|parsed| parsed == *data)
    };
    let blocks = blocks(content);
    let wrapped = data.as_object().filter(|fields| fields.len() == 1).and_then(|fields| fields.values().next());
    [data].into_iter().chain(wrapped).any(|data| {
        let items = data.as_array().filter(|items| items.len() == blocks.len());
        blocks.iter().any(|block| is_block(data, block))
            || items.is_some_and(|items| items.iter().zip(blocks).all(|(item, block)| is_block(item, block)))
    })
}

/// The result of `resources/read`.
pub(crate) fn resource(result: &Value) -> ToolResult {
    with_images(ToolResult::success(describe_all(&result["contents"])), &result["contents"])
}

/// The result of `prompts/get`. Its messages become one text, in which a speaker is named only if there are two.
pub(crate) fn prompt(result: &Value) -> ToolResult {
    let messages = blocks(&result["messages"]);
    let is_a_dialogue = messages.iter().any(|message| message["role"] != "user");
    let text = |message: &Value| match (message["role"].as_str(), describe_all(&message["content"])) {
        (Some(role), text) if is_a_dialogue => format!("{role}: {text}"),
        (_, text) => text,
    };
    ToolResult::success(messages.iter().map(text).collect::<Vec<_>>().join("\n\n"))
}

/// One line for each resource or template.
pub(crate) fn resource_list(resources: &[Value]) -> ToolResult {
    let line = |resource: &Value| {
        let facts = ["uri", "uriTemplate", "name", "mimeType", "description"].map(|key| resource[key].as_str());
        facts.into_iter().flatten().collect::<Vec<_>>().join(" | ")
    };
    let text = resources.iter().map(line).collect::<Vec<_>>().join("\n");
    ToolResult::success(if text.is_empty() { prompts::NO_RESOURCES } else { &text })
}

/// A list of content blocks, or one alone.
fn blocks(content: &Value) -> &[Value] {
    match content {
        Value::Array(blocks) => blocks,
        Value::Null => &[],
        block => std::slice::from_ref(block),
    }
}

fn with_images(result: ToolResult, content: &Value) -> ToolResult {
    let images = blocks(content).iter().filter_map(|block| {
        let content = block.get("resource").unwrap_or(block);
        let media_type = content["mimeType"].as_str().filter(|kind| kind.starts_with("image/"))?;
        Some(Image::new(media_type, base64_of(content)?))
    });
    images.fold(result, ToolResult::with_image)
}

fn base64_of(content: &Value) -> Option<&str> {
    content["data"].as_str().or(content["blob"].as_str())
}

pub(crate) fn describe_all(content: &Value) -> String {
    blocks(content).iter().map(describe).collect::<Vec<_>>().join("\n")
}

/// A call that the server answered with a protocol error, usually for its arguments.
pub(crate) fn refusal(error: &ErrorData) -> ToolResult {
    ToolResult::error(match &error.data {
        Some(data) if !data.is_null() && data != "" => format!("{} {data}", error.message),
        _ => error.message.to_string(),
    })
}

/// A content block's text or, where it has none, a short description. Never its base64.
pub(crate) fn describe(block: &Value) -> String {
    let content = block.get("resource").unwrap_or(block);
    if let Some(text) = content["text"].as_str().or(block.as_str()) {
        return text.to_owned();
    }
    let size = base64_of(content).map(|base64| format!("{} bytes", base64.trim_end_matches('=').len() * 3 / 4));
    let facts = ["name", "uri", "description", "mimeType"].into_iter().filter_map(|key| content[key].as_str());
    let facts: Vec<_> = facts.filter(|fact| !fact.starts_with("data:")).chain(size.as_deref()).collect();
    let kind = block["type"].as_str().unwrap_or("binary");
    if facts.is_empty() { format!("[{kind} content, not shown]") } else { format!("[{kind}: {}]", facts.join(", ")) }
}
