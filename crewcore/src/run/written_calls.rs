//! Tool calls that a model wrote as text, because its server did not recognise them.

use lazy_regex::{Regex, regex};
use serde_json::{Map, Value};

use crate::base::json;
use crate::base::text::{has_unpaired_fence, unfenced};
use crate::values::model::ToolCall;
use crate::values::tools::ToolDefinition;

const OPENING_TAG: &str = "<tool_call>";
const CLOSING_TAG: &str = "</tool_call>";

/// Where a call starts, in the formats that open models are trained on.
const MARKERS: &[&str] = &[
    OPENING_TAG,
    "<tool_calls>",
    "<function=",
    "<function_call",
    "<invoke name=",
    ":tool_call>",
    "[TOOL_CALLS]",
    "<|python_tag|>",
    "<|tool_call",
    "<｜tool▁call",
    "<｜DSML｜",
    "to=functions.",
    "```tool_c",
];

/// The calls in a reply that consists of nothing else.
pub(super) fn in_whole(text: &str, tools: &[ToolDefinition]) -> Option<Vec<ToolCall>> {
    let text = unfenced(text);
    if let Some(blocks) = text.strip_prefix(OPENING_TAG) {
        let mut calls = Vec::new();
        for block in blocks.split(OPENING_TAG) {
            let (body, after) = block.split_once(CLOSING_TAG).unwrap_or((block, ""));
            if !after.trim().is_empty() {
                return None;
            }
            // The tags leave no doubt that a call was meant, so a broken one is answered with an error.
            calls.extend(in_json(body).unwrap_or_else(|| vec![ToolCall::new("tool_call", body.trim())]));
        }
        return Some(calls);
    }
    let text = ["[TOOL_CALLS]", "<|python_tag|>"].iter().find_map(|mark| text.strip_prefix(mark)).unwrap_or(text);
    in_json(text).filter(|calls| are_offered(calls, tools))
}

/// The text before the first marked call, and the calls that stand together there.
///
/// Whatever follows them is dropped: the model has not seen their results, so it can only have made those up.
pub(super) fn after_text<'a>(text: &'a str, tools: &[ToolDefinition]) -> Option<(&'a str, Vec<ToolCall>)> {
    let (before, mut rest) = text.split_at(first_marker(text)?);
    if has_unpaired_fence(before) {
        return None;
    }
    let mut calls = Vec::new();
    while let Some((more, after)) = next_calls(rest) {
        calls.extend(more);
        rest = after;
    }
    (!calls.is_empty() && are_offered(&calls, tools)).then_some((before.trim(), calls))
}

/// The text before the first line that starts a call in bare JSON, and that call.
pub(super) fn on_own_line<'a>(text: &'a str, tools: &[ToolDefinition]) -> Option<(&'a str, Vec<ToolCall>)> {
    let (before, rest) = text.split_at(text.find("\n{")?);
    let calls = in_json(leading_json(rest)?.0).filter(|calls| are_offered(calls, tools))?;
    let before =
        before.rsplit_once("```").filter(|(_, language)| !language.contains(' ')).map_or(before, |(prose, _)| prose);
    Some((before.trim(), calls))
}

/// Where the first call starts. A marker within backticks is only being talked about.
pub(super) fn first_marker(text: &str) -> Option<usize> {
    let is_quoted = |at: &usize| text[..*at].ends_with('`') && !text[..*at].ends_with("```");
    let first = |marker: &&str| text.match_indices(marker).map(|(at, _)| at).find(|at| !is_quoted(at));
    // Most answers have no marker, which `contains` finds out sooner than `match_indices`.
    let at = MARKERS.iter().filter(|marker| text.contains(*marker)).filter_map(first).min()?;
    // A tag such as `<minimax:tool_call>` starts before its marker.
    if text[at..].starts_with(':') { text[..at].rfind('<') } else { Some(at) }
}

/// The calls that `text` starts with, and what follows them.
fn next_calls(text: &str) -> Option<(Vec<ToolCall>, &str)> {
    let wrappers = regex!(r"(?-u)^(\s|</?(\w+:)?(tool|function)_calls?>|\[TOOL_CALLS\]|<\|python_tag\|>)*");
    let text = &text[wrappers.find(text)?.end()..];
    if text.starts_with(['{', '[']) {
        let (body, after) = leading_json(text)?;
        return Some((in_json(body)?, after));
    }
    if let Some(named) = regex!(r"(?-u)^(?:<function=([\w.-]+)>\s*|([\w.-]+)(?:\[ARGS\])?)\{").captures(text) {
        let (arguments, after) = leading_json(&text[named[0].len() - 1..])?;
        let name = named.get(1).or(named.get(2))?.as_str();
        return Some((vec![ToolCall::new(name, arguments)], after.trim_start().trim_start_matches("</function>")));
    }
    let formats: [(&Regex, &Regex); 3] = [
        (regex!(r"(?s)^<function=([^>]+)>(.*?)</function>"), regex!(r"(?s)\s*<parameter=([^>]+)>(.*?)</parameter>\s*")),
        (
            regex!(r#"(?s)^<invoke name="([^"]+)">(.*?)</invoke>"#),
            regex!(r#"(?s)\s*<parameter name="([^"]+)">(.*?)</parameter>\s*"#),
        ),
        (
            regex!(r"(?s)^([A-Za-z0-9_.-]+)(\s*<arg_key>.*?)</tool_call>"),
            regex!(r"(?s)\s*<arg_key>([^<]+)</arg_key>\s*<arg_value>(.*?)</arg_value>\s*"),
        ),
    ];
    formats.into_iter().find_map(|(call, parameter)| {
        let call = call.captures(text)?;
        let arguments = in_tags(&call[2], parameter)?;
        Some((vec![ToolCall::new(call[1].trim(), arguments)], &text[call[0].len()..]))
    })
}

/// Each value is a string, which the tool's schema then converts. `None` if `body` holds anything else.
fn in_tags(body: &str, parameter: &Regex) -> Option<Map<String, Value>> {
    let field = |found: lazy_regex::Captures| {
        let value = found[2].strip_prefix('\n').unwrap_or(&found[2]);
        (found[1].trim().to_owned(), value.strip_suffix('\n').unwrap_or(value).into())
    };
    parameter.replace_all(body, "").trim().is_empty().then(|| parameter.captures_iter(body).map(field).collect())
}

fn leading_json(text: &str) -> Option<(&str, &str)> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<serde::de::IgnoredAny>();
    values.next()?.ok()?;
    Some(text.split_at(values.byte_offset()))
}

fn in_json(text: &str) -> Option<Vec<ToolCall>> {
    let call = |value: &Value| {
        let value = value.get("function").filter(|function| function.is_object()).unwrap_or(value);
        let arguments = value.get("arguments").or_else(|| value.get("parameters"));
        let is_bare_name = value.as_object()?.len() == 1;
        Some(ToolCall::new(value["name"].as_str()?, arguments.cloned().or(is_bare_name.then_some(Value::Null))?))
    };
    match json::parse(text).ok()? {
        Value::Array(items) if !items.is_empty() => items.iter().map(call).collect(),
        single => Some(vec![call(&single)?]),
    }
}

fn are_offered(calls: &[ToolCall], tools: &[ToolDefinition]) -> bool {
    calls.iter().all(|call| tools.iter().any(|tool| tool.name() == call.name))
}
