//! Data in which strings, at any depth, may hold `${CEL}`.

use std::io;

use crewcore::base::json;
use crewcore::base::problem::{Place, Problem};
use crewcore::base::secrets::Secrets;
use crewcore::base::text::excerpt;
use crewcore::load::{Node, Shape};
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::ser::Formatter;
use serde_json::{Map, Value};

use super::Expression;
use crate::data::{Snapshot, check_size, size_of};

/// Fingerprints are made of its serialized form, so that never changes.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Template {
    Literal(Value),
    /// An expression alone, whose value keeps its type.
    Value(Expression),
    /// Parts that are each written as text.
    Text(Vec<Template>),
    List(Vec<Template>),
    Map(IndexMap<String, Template>),
}

impl Default for Template {
    fn default() -> Self {
        Self::Map(IndexMap::new())
    }
}

impl Template {
    pub fn of_node(node: &Node, problems: &mut Vec<Problem>) -> Self {
        match &node.shape {
            Shape::List(items) => Self::List(items.iter().map(|item| Self::of_node(item, problems)).collect()),
            Shape::Map(entries) => Self::Map(
                entries.iter().map(|(key, field)| (key.value.clone(), Self::of_node(field, problems))).collect(),
            ),
            Shape::Scalar { text, .. } if text.contains("${") => Self::of_text(text, &node.place, problems),
            _ => Self::Literal(node.to_data()),
        }
    }

    fn of_text(text: &str, place: &Place, problems: &mut Vec<Problem>) -> Self {
        if let Some(expression) = sole_expression(text) {
            return Self::Value(Expression::parse_bare(expression, place, problems));
        }
        let mut parts = Vec::new();
        let mut rest = text;
        while let Some((before, after)) = rest.split_once("${") {
            let Some(end) = closing_brace(after) else {
                let fault = format!("`${{{}` is never closed", excerpt(after, 40));
                problems
                    .push(place.error(fault, "close it with `}`; for the two characters themselves, write ${'${'}"));
                break;
            };
            parts.push(Self::Literal(before.into()));
            parts.push(Self::Value(Expression::parse_bare(&after[..end], place, problems)));
            rest = &after[end + 1..];
        }
        parts.push(Self::Literal(rest.into()));
        Self::Text(parts)
    }

    pub fn expressions(&self) -> Vec<&Expression> {
        match self {
            Self::Literal(_) => Vec::new(),
            Self::Value(expression) => vec![expression],
            Self::Text(parts) | Self::List(parts) => parts.iter().flat_map(Self::expressions).collect(),
            Self::Map(fields) => fields.values().flat_map(Self::expressions).collect(),
        }
    }

    pub(crate) fn render(&self, snapshot: &Snapshot, secrets: &Secrets) -> Result<Value, String> {
        self.render_counting(snapshot, secrets, &mut 0)
    }

    fn render_counting(&self, snapshot: &Snapshot, secrets: &Secrets, bytes: &mut usize) -> Result<Value, String> {
        let mut render = |part: &Self| part.render_counting(snapshot, secrets, bytes);
        match self {
            Self::Literal(value) => Ok(value.clone()),
            Self::Text(parts) => {
                parts.iter().map(|part| Ok(as_text(&render(part)?))).collect::<Result<String, _>>().map(Value::from)
            }
            Self::List(items) => items.iter().map(render).collect(),
            Self::Map(fields) => {
                let field = |(key, field): (&String, &Self)| Ok((key.clone(), render(field)?));
                fields.iter().map(field).collect::<Result<Map<_, _>, _>>().map(Value::from)
            }
            Self::Value(expression) => {
                let value = expression.evaluate(snapshot, secrets)?;
                *bytes += size_of(&value);
                check_size(*bytes, "what a template gives").map(|()| value)
            }
        }
    }
}

/// The CEL in `text`, if that is one `${}` with nothing but spaces around it.
pub(super) fn sole_expression(text: &str) -> Option<&str> {
    let inside = text.trim().strip_prefix("${")?;
    closing_brace(inside).filter(|end| end + 1 == inside.len()).map(|end| &inside[..end])
}

/// Where the expression that `text` starts with ends. Braces within CEL's strings and maps do not count.
fn closing_brace(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    let mut depth = 0_usize;
    let mut position = 0;
    loop {
        match *bytes.get(position)? {
            b'}' if depth == 0 => return Some(position),
            b'}' => depth -= 1,
            b'{' => depth += 1,
            b'\'' | b'"' => position = closing_quote(bytes, position)?,
            _ => {}
        }
        position += 1;
    }
}

/// The last byte of the string that opens at `start`.
fn closing_quote(bytes: &[u8], start: usize) -> Option<usize> {
    let is_raw = matches!(bytes[..start], [.., b'r' | b'R']);
    let triple = [bytes[start]; 3];
    let quote = if bytes[start..].starts_with(&triple) { &triple[..] } else { &triple[..1] };
    let mut position = start + quote.len();
    while !bytes.get(position..)?.starts_with(quote) {
        position += if *bytes.get(position)? == b'\\' && !is_raw { 2 } else { 1 };
    }
    Some(position + quote.len() - 1)
}

/// A value among other text, as CrewAI writes it.
pub fn as_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => {
            let mut writer = serde_json::Serializer::with_formatter(Vec::new(), Spaced);
            // Writing a `Value` to memory cannot fail.
            let _ = other.serialize(&mut writer);
            json::with_plain_integers(String::from_utf8_lossy(&writer.into_inner()).into_owned())
        }
    }
}

/// JSON on one line, with a space after each comma and colon.
struct Spaced;

impl Formatter for Spaced {
    fn begin_array_value<W: io::Write + ?Sized>(&mut self, writer: &mut W, is_first: bool) -> io::Result<()> {
        if is_first { Ok(()) } else { writer.write_all(b", ") }
    }

    fn begin_object_key<W: io::Write + ?Sized>(&mut self, writer: &mut W, is_first: bool) -> io::Result<()> {
        self.begin_array_value(writer, is_first)
    }

    fn begin_object_value<W: io::Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        writer.write_all(b": ")
    }
}
