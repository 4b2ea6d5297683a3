//! What a model is told about tools.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The hints of a tool that changes nothing.
pub fn read_only() -> Value {
    serde_json::json!({ "readOnlyHint": true })
}

/// What a model is told about a tool.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolDefinition {
    pub(crate) name: String,
    pub(crate) description: String,
    pub(crate) parameters: Arc<Value>,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub(crate) annotations: Value,
}

impl ToolDefinition {
    /// A tool whose arguments are described by the JSON Schema `parameters`.
    pub fn new(name: impl Into<String>, description: impl Into<String>, parameters: Value) -> Self {
        Self {
            name: name.into(),
            description: description.into(),
            parameters: Arc::new(parameters),
            annotations: Value::Null,
        }
    }

    /// Sets MCP's hints on its behaviour, such as `{"readOnlyHint": true}`. Models are not shown them.
    #[must_use]
    pub fn with_annotations(self, annotations: Value) -> Self {
        Self { annotations, ..self }
    }

    /// Those hints, or null. They are only what the tool's server claims.
    pub fn annotations(&self) -> &Value {
        &self.annotations
    }

    /// Whether the hints say that it changes nothing.
    pub fn is_read_only(&self) -> bool {
        self.annotations["readOnlyHint"] == true
    }

    /// The tool's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it does.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// The JSON Schema of its arguments.
    pub fn parameters(&self) -> &Value {
        &self.parameters
    }
}

/// What a server says of how to use its tools.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Instructions {
    pub server: String,
    pub text: String,
}
