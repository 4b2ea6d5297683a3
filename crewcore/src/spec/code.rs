//! The code that a spec refers to. Only its name is compared, shown or serialized, so a spec stays plain data.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::values::context::StateKey;
use crate::values::tools::{FilterContext, ToolDefinition};
use crate::values::toolset::Toolset;

/// A name and, once it is bound, what it stands for.
#[derive(JsonSchema)]
#[schemars(with = "String", inline, description = "", bound = "")]
pub struct Code<T: ?Sized> {
    pub name: String,
    pub value: Option<Arc<T>>,
}

pub type FilterFn = dyn Fn(&FilterContext, &ToolDefinition) -> bool + Send + Sync;
/// Whether an agent, given by name and role, may have a tool.
pub type AgentFn = dyn Fn(&str, &str) -> bool + Send + Sync;
/// Says why a value is not one of some Rust type.
pub type TypeCheck = dyn Fn(&Value) -> Result<(), String> + Send + Sync;

/// Tools that run in this process, or that are reached by a connection which the crew does not own.
#[derive(Clone)]
pub struct ToolCode {
    pub toolset: Arc<dyn Toolset>,
    pub max_result_chars: usize,
    /// The state that its calls ask for.
    pub needs: Vec<StateKey>,
    pub is_for: Option<Arc<AgentFn>>,
    pub needs_approval: bool,
    /// Expressions over a call's arguments, any of which makes it wait for a person.
    pub approval_conditions: Vec<String>,
    /// Names or globs of its tools.
    pub safe_to_repeat: Vec<String>,
}

impl ToolCode {
    pub fn new(toolset: Arc<dyn Toolset>) -> Self {
        Self {
            toolset,
            max_result_chars: super::ServerSpec::MAX_RESULT_CHARS,
            needs: Vec::new(),
            is_for: None,
            needs_approval: false,
            approval_conditions: Vec::new(),
            safe_to_repeat: Vec::new(),
        }
    }
}

impl<T: ?Sized> Code<T> {
    pub fn new(name: impl Into<String>, value: Arc<T>) -> Self {
        Self { name: name.into(), value: Some(value) }
    }

    pub fn unbound(name: impl Into<String>) -> Self {
        Self { name: name.into(), value: None }
    }
}

impl<T: ?Sized> Clone for Code<T> {
    fn clone(&self) -> Self {
        Self { name: self.name.clone(), value: self.value.clone() }
    }
}

impl<T: ?Sized> PartialEq for Code<T> {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl<T: ?Sized> Eq for Code<T> {}

impl<T: ?Sized> Ord for Code<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.name.cmp(&other.name)
    }
}

impl<T: ?Sized> PartialOrd for Code<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T: ?Sized> fmt::Debug for Code<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name.fmt(f)
    }
}

impl<T: ?Sized> Serialize for Code<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.name)
    }
}
