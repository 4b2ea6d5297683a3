//! A source of tools.

use async_trait::async_trait;
use serde_json::Value;

use super::context::RunContext;
use super::tools::{ToolDefinition, ToolResult};
use crate::BoxError;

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
