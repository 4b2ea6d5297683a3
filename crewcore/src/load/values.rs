//! Plain values, read as leniently as people write them: `yes` for true, `"7"` for 7, 42 for "42".

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::time::Duration;

use indexmap::IndexMap;
use serde_json::Value;

use super::fields::entries;
use super::node::{Node, Shape};
use super::replacements;
use crate::base::problem::{Located, Problem};
use crate::base::text::excerpt;
use crate::spec::{Address, Secret};
use crate::values::seconds::Seconds;

pub trait FromNode: Sized {
    /// Reads the value of `key`, or says in `problems` why it cannot.
    fn from_node(key: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<Self>;
}

/// Reads a scalar with `parse`; `wanted` says what it should have been.
pub fn scalar<T>(
    key: &str,
    node: &Node,
    problems: &mut Vec<Problem>,
    wanted: &str,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Option<T> {
    let value = node.text().and_then(|text| parse(text.trim()));
    if value.is_none() {
        let found = node.text().map_or_else(|| node.kind().to_owned(), |text| format!("`{}`", excerpt(text, 40)));
        problems.push(node.place.error(format!("`{key}` cannot be {found}"), format!("write {wanted}")));
    }
    value
}

fn number(text: &str) -> Option<f64> {
    text.replace('_', "").parse().ok().filter(|number: &f64| number.is_finite())
}

fn whole_number(text: &str) -> Option<u32> {
    number(text).filter(|number| number.fract() == 0.0 && (0.0..=u32::MAX.into()).contains(number)).map(|n| n as u32)
}

impl FromNode for String {
    fn from_node(key: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<Self> {
        if node.text().is_none() {
            let fix = match node.shape {
                Shape::Null => "give it a value, or write \"\" for empty text",
                _ => "quote it: YAML reads unquoted text with braces, brackets or a colon as a map or list",
            };
            problems.push(node.place.error(format!("`{key}` must be text, but is {}", node.kind()), fix));
        }
        node.text().map(str::to_owned)
    }
}

impl FromNode for Secret {
    fn from_node(key: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<Self> {
        String::from_node(key, node, problems).map(Self::from)
    }
}

impl FromNode for Address {
    fn from_node(key: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<Self> {
        String::from_node(key, node, problems).map(|text| text.trim().into())
    }
}

impl FromNode for bool {
    fn from_node(key: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<Self> {
        scalar(key, node, problems, "true or false", flag)
    }
}

pub fn flag(text: &str) -> Option<bool> {
    match text.to_lowercase().as_str() {
        "true" | "yes" | "y" | "on" | "1" => Some(true),
        "false" | "no" | "n" | "off" | "0" => Some(false),
        _ => None,
    }
}

impl FromNode for f64 {
    fn from_node(key: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<Self> {
        scalar(key, node, problems, "a number such as 0.7", number)
    }
}

impl FromNode for u32 {
    fn from_node(key: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<Self> {
        scalar(key, node, problems, "a whole number, 0 or more", whole_number)
    }
}

impl FromNode for NonZeroU32 {
    fn from_node(key: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<Self> {
        scalar(key, node, problems, "a whole number, 1 or more", |text| Self::new(whole_number(text)?))
    }
}

impl FromNode for Seconds {
    fn from_node(key: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<Self> {
        scalar(key, node, problems, "a number of seconds above 0, such as 30 or 0.5", |text| {
            Duration::try_from_secs_f64(number(text)?).ok().filter(|time| !time.is_zero()).map(Self)
        })
    }
}

impl FromNode for Value {
    fn from_node(_: &str, node: &Node, _: &mut Vec<Problem>) -> Option<Self> {
        Some(node.to_json())
    }
}

impl<T: FromNode> FromNode for Located<T> {
    fn from_node(key: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<Self> {
        Some(Self { value: T::from_node(key, node, problems)?, place: node.place.clone() })
    }
}

impl<T: FromNode> FromNode for Vec<T> {
    fn from_node(key: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<Self> {
        let read =
            |item| if replacements::is_python(key, item, problems) { None } else { T::from_node(key, item, problems) };
        Some(node.items().iter().filter_map(read).collect())
    }
}

impl<T: FromNode> FromNode for IndexMap<String, T> {
    fn from_node(key: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<Self> {
        let entries = entries(key, node, problems)?.iter();
        Some(
            entries
                .filter_map(|(name, item)| Some((name.value.clone(), T::from_node(name, item, problems)?)))
                .collect(),
        )
    }
}

impl<T: FromNode> FromNode for BTreeMap<String, T> {
    fn from_node(key: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<Self> {
        IndexMap::from_node(key, node, problems).map(|entries| entries.into_iter().collect())
    }
}
