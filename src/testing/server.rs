use std::fmt;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use crewcore::spec::{Code, ServerSpec};
use crewcore::values::context::RunContext;
use crewcore::values::model::ToolCall;
use crewcore::values::tools::{ToolDefinition, ToolResult};
use crewcore::values::toolset::Toolset;
use crewcore::{BoxError, lock};
use futures::FutureExt;
use serde_json::{Value, json};

use crate::tool::Bundle;
use crate::{McpServer, Tool};

/// An MCP server for tests, which runs in this process and is spoken to in real MCP over a pipe in memory.
///
/// Pass a reference to it wherever a server goes, or to [`replace_mcp_server`](crate::CrewBuilder::replace_mcp_server)
/// to stand in for a real one. Clones share the tools and the record of calls.
#[derive(Clone)]
#[must_use]
pub struct TestServer {
    name: String,
    recorder: Arc<Recorder>,
}

#[derive(Default)]
struct Recorder {
    tools: Mutex<Vec<Tool>>,
    calls: Mutex<Vec<ToolCall>>,
}

impl TestServer {
    /// A server with no tools yet. `name` is the prefix that the model sees.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), recorder: Arc::default() }
    }

    /// Serves a `#[tool]` function.
    pub fn tool(self, tool: impl Into<Tool>) -> Self {
        lock(&self.recorder.tools).push(tool.into());
        self
    }

    /// Serves a tool that takes any arguments and always returns `text`.
    pub fn answers(self, tool: impl Into<String>, text: impl Into<String>) -> Self {
        let definition = ToolDefinition::new(tool, "", json!({ "type": "object" }));
        let result = ToolResult::success(text);
        self.tool(Tool::of(definition, move |_, _| std::future::ready(result.clone()).boxed()))
    }

    /// The calls that have reached it, under its own names for its tools.
    pub fn calls(&self) -> Vec<ToolCall> {
        lock(&self.recorder.calls).clone()
    }
}

#[async_trait]
impl Toolset for Recorder {
    async fn list(&self) -> Result<Vec<ToolDefinition>, BoxError> {
        let tools = Bundle(lock(&self.tools).clone());
        tools.list().await
    }

    async fn call(&self, name: &str, arguments: Value, context: &RunContext) -> ToolResult {
        lock(&self.calls).push(ToolCall::new(name, arguments.clone()));
        let tools = Bundle(lock(&self.tools).clone());
        tools.call(name, arguments, context).await
    }
}

impl From<&TestServer> for McpServer {
    fn from(server: &TestServer) -> Self {
        let mut spec = ServerSpec { name: Some(server.name.clone()), ..ServerSpec::default() };
        spec.endpoint.in_process = Some(Code::new(&server.name, server.recorder.clone() as Arc<dyn Toolset>));
        Self::of(spec)
    }
}

impl From<TestServer> for McpServer {
    fn from(server: TestServer) -> Self {
        Self::from(&server)
    }
}

impl fmt::Debug for TestServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TestServer").field(&self.name).finish()
    }
}
