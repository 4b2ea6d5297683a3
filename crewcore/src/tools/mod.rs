//! Tools, wherever they come from. Filtering and naming are written here once, for every toolset.

mod arguments;
mod filter;
mod naming;
mod nulls;
mod offer;
mod result;
mod search;
pub mod typed;

use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use arguments::conform;
pub use filter::FilterContext;
pub use naming::ToolNames;
pub use nulls::drop_unwanted_nulls;
pub use offer::{Instructions, Listing, Offer, OfferedTool, Unavailable, hidden_text_warning};
pub use result::{Image, ToolResult, scrub_result};
pub use search::ToolIndex;

use crate::BoxError;
use crate::context::RunContext;
use crate::failure::Failure;
use crate::plan::server::Server;
use crate::spec::Material;

/// A set of tools that can be listed and called. An MCP server is one; implement it to bring your own.
#[async_trait]
pub trait Toolset: Send + Sync {
    /// The tools in the set. An error becomes a warning, and the agent goes on without them.
    async fn list(&self) -> Result<Vec<ToolDefinition>, BoxError>;

    /// Runs the tool called `name`. `arguments` is always a JSON object.
    async fn call(&self, name: &str, arguments: Value, context: &RunContext) -> ToolResult;

    /// A number that grows whenever the list changes, so that it is fetched again before the next turn.
    fn revision(&self) -> u64 {
        0
    }
}

/// Turns MCP servers into toolsets, for one kickoff.
#[async_trait]
pub trait Connector: Send + Sync {
    /// The server's tools. Nothing is connected until they are listed or called.
    fn toolset(&self, server: Server) -> Arc<dyn Toolset>;

    /// The text of a prompt or a resource. It is an error result unless a `required` server is down.
    async fn read(&self, server: Server, material: Material<'_>, context: &RunContext) -> Result<ToolResult, Failure>;

    /// What a server that has been listed says of how to use it.
    fn instructions(&self, server: &Server) -> Option<String>;

    /// Fails once a locked server has been found to differ from its pins.
    fn verdict(&self) -> Result<(), Failure>;

    /// Closes every connection that this kickoff owns. Dropping the connector stops its processes too.
    async fn shutdown(&self);
}

/// The hints of a tool that changes nothing.
pub fn read_only() -> Value {
    serde_json::json!({ "readOnlyHint": true })
}

/// What a model is told about a tool.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolDefinition {
    name: String,
    description: String,
    parameters: Arc<Value>,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    annotations: Value,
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
