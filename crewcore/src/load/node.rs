//! A parsed file: a tree that keeps each value's line and spelling.

use serde_json::Value;

use crate::base::problem::{Located, Place};

pub(super) struct Node {
    pub place: Place,
    pub shape: Shape,
}

pub(super) enum Shape {
    Null,
    /// The text is kept as written, so that `1.10`, `010` and `NO` can mean what they say.
    Scalar {
        text: String,
        typed: Option<Value>,
    },
    List(Vec<Node>),
    Map(Vec<(Located<String>, Node)>),
}

impl Node {
    /// What this is, for a message. Never the value itself, which may be a secret.
    pub fn kind(&self) -> &'static str {
        match self.shape {
            Shape::Null => "empty",
            Shape::Scalar { .. } => "a single value",
            Shape::List(_) => "a list",
            Shape::Map(_) => "a map",
        }
    }

    pub fn text(&self) -> Option<&str> {
        match &self.shape {
            Shape::Scalar { text, .. } => Some(text),
            _ => None,
        }
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        let Shape::Map(entries) = &self.shape else { return None };
        entries.iter().find(|(name, _)| name.value == key).map(|(_, node)| node)
    }

    /// As [`Self::to_json`], but `minimum: 0.50` is a number and `additionalProperties: no` is false.
    pub fn to_schema(&self) -> Value {
        let field = |key: &str, node: &Self| match (key, node.text().map(str::to_lowercase).as_deref()) {
            ("additionalProperties" | "uniqueItems", Some("yes" | "on")) => true.into(),
            ("additionalProperties" | "uniqueItems", Some("no" | "off")) => false.into(),
            ("title" | "description" | "pattern", Some(_)) => node.text().into(),
            _ => node.to_schema(),
        };
        match &self.shape {
            Shape::Scalar { typed: Some(typed), .. } => typed.clone(),
            Shape::List(items) => items.iter().map(Self::to_schema).collect(),
            Shape::Map(entries) => entries.iter().map(|(key, node)| (key.value.clone(), field(key, node))).collect(),
            _ => self.to_json(),
        }
    }

    pub fn to_json(&self) -> Value {
        match &self.shape {
            Shape::Null => Value::Null,
            Shape::Scalar { text, typed } => {
                let keeps_its_spelling = |typed: &Value| typed.to_string().eq_ignore_ascii_case(text);
                typed.clone().filter(keeps_its_spelling).unwrap_or_else(|| text.as_str().into())
            }
            Shape::List(items) => items.iter().map(Self::to_json).collect(),
            Shape::Map(entries) => entries.iter().map(|(key, node)| (key.value.clone(), node.to_json())).collect(),
        }
    }
}
