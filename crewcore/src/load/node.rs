//! A parsed file: a tree that keeps each value's line and spelling.

use lazy_regex::regex_is_match;
use serde_json::Value;

use super::yaml::boolean_word;
use crate::base::problem::{Located, Place};

#[derive(Clone)]
pub struct Node {
    pub place: Place,
    pub shape: Shape,
}

#[derive(Clone)]
pub enum Shape {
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
    pub fn of_text(text: impl Into<String>, place: &Place) -> Self {
        Self { place: place.clone(), shape: Shape::Scalar { text: text.into(), typed: None } }
    }

    /// Every part of it is at `place`.
    pub fn of_json(value: &Value, place: &Place) -> Self {
        let shape = match value {
            Value::Null => Shape::Null,
            Value::String(text) => Shape::Scalar { text: text.clone(), typed: None },
            Value::Bool(_) | Value::Number(_) => Shape::Scalar { text: value.to_string(), typed: Some(value.clone()) },
            Value::Array(items) => Shape::List(items.iter().map(|item| Self::of_json(item, place)).collect()),
            Value::Object(fields) => {
                let key = |name: &String| Located { value: name.clone(), place: place.clone() };
                Shape::Map(fields.iter().map(|(name, field)| (key(name), Self::of_json(field, place))).collect())
            }
        };
        Self { place: place.clone(), shape }
    }

    /// A single item stands for a list of one.
    pub fn items(&self) -> &[Self] {
        match &self.shape {
            Shape::List(items) => items,
            Shape::Null => &[],
            _ => std::slice::from_ref(self),
        }
    }

    /// None unless it is a map.
    pub fn entries(&self) -> &[(Located<String>, Self)] {
        if let Shape::Map(entries) = &self.shape { entries } else { &[] }
    }

    pub(super) fn entries_mut(&mut self) -> Option<&mut Vec<(Located<String>, Self)>> {
        if let Shape::Map(entries) = &mut self.shape { Some(entries) } else { None }
    }

    pub(super) fn get_mut(&mut self, key: &str) -> Option<&mut Self> {
        self.entries_mut()?.iter_mut().find(|(name, _)| name.value == key).map(|(_, node)| node)
    }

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
        self.entries().iter().find(|(name, _)| name.value == key).map(|(_, node)| node)
    }

    /// As [`Self::to_json`], but `minimum: 0.50` is a number and `additionalProperties: no` is false.
    pub fn to_schema(&self) -> Value {
        let field = |key: &str, node: &Self| match (key, node.text().map(str::to_lowercase).as_deref()) {
            ("additionalProperties" | "uniqueItems" | "required", Some("yes" | "on")) => true.into(),
            ("additionalProperties" | "uniqueItems" | "required", Some("no" | "off")) => false.into(),
            ("title" | "description" | "pattern", Some(_)) => node.text().into(),
            _ => node.to_schema(),
        };
        match &self.shape {
            Shape::Scalar { text, typed: Some(typed) } if boolean_word(text).is_none() => typed.clone(),
            Shape::List(items) => items.iter().map(Self::to_schema).collect(),
            Shape::Map(entries) => entries.iter().map(|(key, node)| (key.value.clone(), field(key, node))).collect(),
            _ => self.to_json(),
        }
    }

    /// As [`Self::to_json`], for values that are computed with: `2.50` is a number, and `yes` is true. `010` stays text.
    pub fn to_data(&self) -> Value {
        match &self.shape {
            Shape::Scalar { text, .. } if regex_is_match!(r"^[-+]?0[0-9]", text) => text.as_str().into(),
            Shape::Scalar { typed: Some(typed), .. } => typed.clone(),
            Shape::List(items) => items.iter().map(Self::to_data).collect(),
            Shape::Map(entries) => entries.iter().map(|(key, node)| (key.value.clone(), node.to_data())).collect(),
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
