//! How the servers of a plan become toolsets.

use std::sync::Arc;

use async_trait::async_trait;

use super::server::Server;
use crate::spec::Material;
use crate::values::context::RunContext;
use crate::values::failure::Failure;
use crate::values::tools::ToolResult;
use crate::values::toolset::Toolset;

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
    fn check_pins(&self) -> Result<(), Failure>;

    /// Closes every connection that this kickoff owns. Dropping the connector stops its processes too.
    async fn shutdown(&self);
}
