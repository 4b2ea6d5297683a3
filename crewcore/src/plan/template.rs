//! `{placeholder}`: filled in one pass, so that an input is only ever text.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use crate::base::json;

/// Fills the placeholders in `text`, and returns the names that `lookup` does not know.
///
/// An unknown `${NAME}` is left alone: it is a shell snippet or a price more often than a forgotten input.
pub fn fill<'t, 'v>(text: &'t str, lookup: impl Fn(&str) -> Option<&'v Value>) -> (String, Vec<&'t str>) {
    fill_escaped(text, lookup, |value| value)
}

pub(super) fn fill_escaped<'t, 'v>(
    text: &'t str,
    lookup: impl Fn(&str) -> Option<&'v Value>,
    escape: fn(String) -> String,
) -> (String, Vec<&'t str>) {
    fill_names(text, plain_name, lookup, escape)
}

/// Also fills a name such as `{Ticket ID}`. That may be only text in braces, so it is never missing.
pub(super) fn fill_any_name<'t, 'v>(
    text: &'t str,
    lookup: impl Fn(&str) -> Option<&'v Value>,
    escape: fn(String) -> String,
) -> (String, Vec<&'t str>) {
    fill_names(text, any_name, lookup, escape)
}

/// The texts in braces that read as names, and that are not plain ones.
pub(super) fn loose_names(text: &str) -> impl Iterator<Item = &str> {
    let opened = text.match_indices('{').filter(|(start, _)| !text[..*start].ends_with(['$', '{']));
    let rests = opened.map(|(start, _)| &text[start + 1..]).filter(|rest| plain_name(rest).is_none());
    let is_of_a_name = |character: char| character.is_alphanumeric() || " _-.#/()".contains(character);
    rests
        .filter_map(any_name)
        .filter(move |name| name.starts_with(char::is_alphabetic) && name.chars().all(is_of_a_name))
}

fn fill_names<'t, 'v>(
    text: &'t str,
    name_at: fn(&str) -> Option<&str>,
    lookup: impl Fn(&str) -> Option<&'v Value>,
    escape: fn(String) -> String,
) -> (String, Vec<&'t str>) {
    let mut filled = String::with_capacity(text.len());
    let mut missing = Vec::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('{') {
        filled.push_str(before);
        match name_at(after).and_then(|name| Some((name, lookup(name)?))) {
            Some((name, value)) => {
                filled.push_str(&escape(render(value)));
                rest = &after[name.len() + 1..];
            }
            None => {
                missing.extend(plain_name(after).filter(|_| !before.ends_with('$')));
                filled.push('{');
                rest = after;
            }
        }
    }
    filled.push_str(rest);
    (filled, missing)
}

/// As a URI template expands a value, and with `..` made harmless too.
pub(super) fn uri_component(text: String) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    if text.chars().all(|c| c == '.') {
        "%252E".repeat(text.len())
    } else {
        utf8_percent_encode(&text, RESERVED).to_string()
    }
}

/// The name at the start of `text`, if a closing brace follows it.
fn plain_name(text: &str) -> Option<&str> {
    let end = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-')?;
    let starts_well = text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
    (starts_well && text[end..].starts_with('}')).then(|| &text[..end])
}

fn any_name(text: &str) -> Option<&str> {
    let end = text.find(['{', '}', '\n'])?;
    (end > 0 && text[end..].starts_with('}')).then(|| &text[..end])
}

/// A value as CrewAI writes it into a prompt, which is Python's `str`.
fn render(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        other => literal(other),
    }
}

fn literal(value: &Value) -> String {
    match value {
        Value::Null => "None".to_owned(),
        Value::Bool(true) => "True".to_owned(),
        Value::Bool(false) => "False".to_owned(),
        Value::Number(number) => number.to_string(),
        Value::String(text) => string_literal(text),
        Value::Array(items) => format!("[{}]", items.iter().map(literal).collect::<Vec<_>>().join(", ")),
        Value::Object(_) if json::long_integer(value).is_some() => json::to_text(value),
        Value::Object(fields) => {
            let field = |(key, value): (&String, _)| format!("{}: {}", string_literal(key), literal(value));
            format!("{{{}}}", fields.iter().map(field).collect::<Vec<_>>().join(", "))
        }
    }
}

fn string_literal(text: &str) -> String {
    let escaped = text.replace('\\', "\\\\").replace('\n', "\\n").replace('\r', "\\r").replace('\t', "\\t");
    if text.contains('\'') && !text.contains('"') {
        format!("\"{escaped}\"")
    } else {
        format!("'{}'", escaped.replace('\'', "\\'"))
    }
}
