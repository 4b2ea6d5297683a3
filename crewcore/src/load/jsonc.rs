//! JSON with comments and trailing commas, to a [`Node`] tree.

use jsonc_parser::ast::Value;
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions};

use super::node::{Node, Shape};
use crate::base::problem::{Located, Place, Problem};

pub(super) fn parse(name: &str, text: &str) -> Result<Node, Problem> {
    let file = Place::file(name);
    // Or `C:\dir` would silently lose its backslash.
    let options = ParseOptions { allow_extended_string_escapes: false, ..ParseOptions::default() };
    let parsed = jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &options);
    let parsed = parsed.map_err(|error| {
        let place = file.at_line(error.line_display() as u64);
        place
            .error(format!("this is not valid JSON: {}", error.kind()), "check the commas, quotes and backslashes here")
    })?;
    let lines = Lines { breaks: text.match_indices('\n').map(|(at, _)| at).collect(), file: file.clone() };
    Ok(parsed.value.map_or(Node { place: file, shape: Shape::Null }, |value| lines.locate(value)))
}

struct Lines {
    file: Place,
    breaks: Vec<usize>,
}

impl Lines {
    fn place(&self, offset: usize) -> Place {
        self.file.at_line(self.breaks.partition_point(|at| *at < offset) as u64 + 1)
    }

    fn locate(&self, value: Value<'_>) -> Node {
        let place = self.place(value.start());
        let typed = |text: String| Shape::Scalar { typed: serde_json::from_str(&text).ok(), text };
        let shape = match value {
            Value::NullKeyword(_) => Shape::Null,
            Value::StringLit(text) => Shape::Scalar { text: text.value.into_owned(), typed: None },
            Value::NumberLit(number) => typed(number.value.to_owned()),
            Value::BooleanLit(flag) => typed(flag.value.to_string()),
            Value::Array(list) => Shape::List(list.elements.into_iter().map(|item| self.locate(item)).collect()),
            Value::Object(object) => {
                let entries = object.properties.into_iter().map(|entry| {
                    let place = self.place(entry.range.start);
                    (Located { value: entry.name.into_string(), place }, self.locate(entry.value))
                });
                Shape::Map(entries.collect())
            }
        };
        Node { place, shape }
    }
}
