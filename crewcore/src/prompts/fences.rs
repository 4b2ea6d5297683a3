//! Marking text as data in a prompt.

use lazy_regex::regex_replace_all;
use serde_json::json;

/// The text cannot close its own tag, or open another of ours.
pub(super) fn fenced(tag: &str, attributes: &str, text: &str) -> String {
    let text = regex_replace_all!(r"(?i-u)<(\s*/?\s*(?:passage|memory|file|skill|tool_result)\b)", text, "<\\$1");
    format!("<{tag} {attributes}>\n{text}\n</{tag}>")
}

pub(super) fn attribute(name: &str, value: &str) -> String {
    format!("{name}={}", json!(value.replace('<', "‹").replace('>', "›")))
}
