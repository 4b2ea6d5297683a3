//! Evening out the ways in which models write calls and answers.

use std::collections::BTreeSet;

use lazy_regex::regex;
use serde_json::{Map, Value};

use super::{unfinished, written_calls};
use crate::base::json;
use crate::values::edition::{Edition, Rule};
use crate::values::model::{ModelReply, ModelRequest, ToolCall};

/// Recovers calls written as text, and parses arguments.
pub(super) fn normalize(reply: &mut ModelReply, request: &ModelRequest, edition: Edition) {
    if reply.tool_calls.is_empty() && !request.tools.is_empty() {
        let marked = edition.has(Rule::FinishCalls).then(|| calls_after_text(reply.text.trim(), request)).flatten();
        let whole = || written_calls::in_whole(&reply.text, &request.tools).map(|calls| ("", calls));
        if let Some((before, calls)) = marked.or_else(whole) {
            reply.text = before.to_owned();
            reply.tool_calls = calls;
            reply.provider_data = None;
        }
    }
    for call in &mut reply.tool_calls {
        match &call.arguments {
            Value::Null => call.arguments = Map::new().into(),
            Value::String(text) if ["", "null"].contains(&text.trim()) => call.arguments = Map::new().into(),
            Value::String(text) => {
                if let Some(fields) = json::parse(text).ok().filter(|_| text.trim_start().starts_with('{')) {
                    call.arguments = fields;
                }
            }
            _ => {}
        }
        if !edition.has(Rule::CheckArguments) {
            call.arguments = json::rounded(&call.arguments);
        }
        if edition.has(Rule::LimitNesting) && json::is_too_deep(&call.arguments) {
            call.arguments = call.arguments.to_string().into();
        }
    }
}

/// Bare JSON may be only an example, so it is a call only after words that announce one.
fn calls_after_text<'a>(text: &'a str, request: &ModelRequest) -> Option<(&'a str, Vec<ToolCall>)> {
    let tools = &request.tools;
    let announced =
        || written_calls::on_own_line(text, tools).filter(|(before, _)| unfinished::announces_a_call(before, tools));
    let (before, calls) = written_calls::after_text(text, tools).or_else(announced)?;
    (!unfinished::is_quoted(&text[before.len()..], request)).then_some((before, calls))
}

/// Replaces each id that is empty or among `used_ids`.
pub(super) fn assign_ids(reply: &mut ModelReply, used_ids: &mut BTreeSet<String>) {
    for call in &mut reply.tool_calls {
        // Nine letters and digits is the one form of id that every provider accepts.
        let mut spare_ids = (used_ids.len()..).map(|count| format!("call{count:05}"));
        while call.id.is_empty() || !used_ids.insert(call.id.clone()) {
            call.id = spare_ids.next().unwrap_or_default();
        }
    }
}

/// An answer without the tags that the model copied from our prompts. Tags that `task` may have asked for stay.
pub(super) fn without_markup(answer: &str, task: &str) -> String {
    if !answer.contains('<') {
        return answer.to_owned();
    }
    let task = task.to_lowercase();
    let is_asked_for = |name: &str| task.contains("xml") || task.contains(&format!("<{name}"));
    let mut answer = answer.to_owned();
    if answer.contains("<result task=") && !task.contains("<result task=") {
        answer = regex!(r"<result task=[^>\n]*>\n?|\n?</result>").replace_all(&answer, "").trim().to_owned();
    }
    for name in ["result", "answer"].into_iter().filter(|name| !is_asked_for(name)) {
        let opening = format!("<{name}>");
        let closing = format!("</{name}>");
        let inside = answer.strip_prefix(&opening).unwrap_or(&answer);
        let inside = inside.strip_suffix(&closing).unwrap_or(inside);
        if !inside.contains(&opening) && !inside.contains(&closing) {
            answer = inside.trim().to_owned();
        }
    }
    answer
}
