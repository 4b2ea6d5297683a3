//! A plain reference such as `state.ticket.text`.

use std::fmt;

use crewcore::base::text::suggest;
use serde_json::Value;

use crate::data::Snapshot;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Root {
    State,
    Outputs,
    Item,
}

impl Root {
    pub const NAMES: [&str; 3] = ["state", "outputs", "item"];

    pub fn named(name: &str) -> Option<Self> {
        [Self::State, Self::Outputs, Self::Item].into_iter().find(|root| root.name() == name)
    }

    fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Path {
    pub root: Root,
    pub fields: Vec<String>,
}

/// Where a path leads nowhere.
pub(super) struct Gap {
    pub field: String,
    pub reason: String,
}

impl Path {
    /// The field of the state, or the method, that it reads. `None` if it reads them all.
    pub fn head(&self) -> Option<&str> {
        self.fields.first().map(String::as_str)
    }

    /// It needs no CEL, and so a map keeps the order of its keys.
    pub(super) fn follow(&self, snapshot: &Snapshot) -> Result<Value, Gap> {
        let (start, followed) = match (self.root, self.head()) {
            (Root::Item, _) => (snapshot.item.as_ref(), 0),
            (Root::State, None) => return Ok(snapshot.state.to_json().into()),
            (Root::Outputs, None) => return Ok(snapshot.all_outputs().to_json().into()),
            (Root::State, Some(field)) => (snapshot.state.get(field), 1),
            (Root::Outputs, Some(method)) => (snapshot.output(method), 1),
        };
        let mut value = &*start.ok_or_else(|| self.gap_at_the_root(snapshot))?.json;
        for (count, field) in self.fields.iter().enumerate().skip(followed) {
            value = value.get(field).ok_or_else(|| self.gap_within(value, count))?;
        }
        Ok(value.clone())
    }

    fn gap_at_the_root(&self, snapshot: &Snapshot) -> Gap {
        let field = self.head().unwrap_or_default().to_owned();
        let reason = match self.root {
            Root::Outputs => format!("`{field}` has not run yet\n  fix: test for it with has(outputs.{field})"),
            _ => {
                let otherwise = "pass it as an input, or give it a default under `state`";
                let fix = suggest(&field, snapshot.state.iter().map(|(name, _)| name.as_str()), otherwise);
                format!("the state has no `{field}`\n  fix: {fix}")
            }
        };
        Gap { field, reason }
    }

    /// `value` is what the first `count` fields lead to.
    fn gap_within(&self, value: &Value, count: usize) -> Gap {
        let field = self.fields[count].clone();
        let reached = Self { root: self.root, fields: self.fields[..count].to_vec() };
        let otherwise = format!("test for it with has({reached}.{field})");
        let reason = match value {
            Value::Object(fields) => {
                let fix = suggest(&field, fields.keys().map(String::as_str), &otherwise);
                format!("{reached} has no `{field}`\n  fix: {fix}")
            }
            Value::String(text) if text.trim_start().starts_with('{') => {
                format!("{reached} is text, which has no `{field}`\n  fix: read it with from_json({reached}).{field}")
            }
            other => format!("{reached} is {}, which has no `{field}`\n  fix: {otherwise}", kind_of(other)),
        };
        Gap { field, reason }
    }
}

pub fn kind_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "text",
        Value::Array(_) => "a list",
        Value::Object(_) => "a map",
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.root.name())?;
        self.fields.iter().try_for_each(|field| write!(f, ".{field}"))
    }
}
