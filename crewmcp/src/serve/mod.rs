//! A toolset as an MCP server.

mod asker;
mod http;
mod progress;

use std::collections::BTreeMap;
use std::sync::Arc;

use crewcore::base::panics::catch_panic;
use crewcore::values::context::{Depth, RunContext, with_state};
use crewcore::values::tools::{ToolDefinition, ToolResult};
use crewcore::values::toolset::Toolset;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncWrite};

pub use asker::Asker;
pub use progress::Progress;

pub(crate) use crewcore::values::context::DEPTH_KEY;

#[derive(Clone)]
pub struct ToolServer {
    pub name: String,
    pub tools: Arc<dyn Toolset>,
    /// What each call is told of its caller.
    pub context: RunContext,
    /// By tool name.
    pub output_schemas: Arc<BTreeMap<String, Value>>,
}

impl ToolServer {
    /// Serves one client on a pair of byte streams, until its input ends.
    pub async fn serve_on(
        self,
        input: impl AsyncRead + Send + Unpin + 'static,
        output: impl AsyncWrite + Send + Unpin + 'static,
    ) -> Result<(), String> {
        let service = match self.serve((input, output)).await {
            Err(ServerInitializeError::ConnectionClosed(_)) => return Ok(()),
            service => service.map_err(|error| error.to_string())?,
        };
        service.waiting().await.map(drop).map_err(|error| error.to_string())
    }

    fn declared(&self, tool: &ToolDefinition) -> Tool {
        let schema = tool.parameters().as_object().cloned().unwrap_or_default();
        let mut declared = Tool::new(tool.name().to_owned(), tool.description().to_owned(), schema);
        declared.annotations = serde_json::from_value(tool.annotations().clone()).ok();
        declared.output_schema = self.output_schemas.get(tool.name()).and_then(Value::as_object).cloned().map(Arc::new);
        declared
    }
}

impl ServerHandler for ToolServer {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new(&self.name, env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = self.tools.list().await.map_err(|error| ErrorData::internal_error(error.to_string(), None))?;
        Ok(ListToolsResult::with_all_items(tools.iter().map(|tool| self.declared(tool)).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let depth = Depth(context.meta.0.0.get(DEPTH_KEY).and_then(Value::as_u64).unwrap_or_default());
        let asker = Asker::new(&request, &context);
        let caller = with_state(with_state(self.context.clone(), depth), asker.clone());
        let call = progress::relayed(&context, |progress| async move {
            let caller = with_state(caller, progress);
            catch_panic(self.tools.call(&request.name, request.arguments.unwrap_or_default().into(), &caller)).await
        });
        let outcome = context.ct.run_until_cancelled(call).await;
        if let Some(question) = asker.pending() {
            return Ok(question.into());
        }
        let result = outcome.unwrap_or_else(|| Err("the call was cancelled".into())).unwrap_or_else(ToolResult::error);
        let images = result.images().iter().map(|image| ContentBlock::image(image.base64(), image.media_type()));
        let content = [ContentBlock::text(result.text())].into_iter().chain(images).collect();
        let mut answer =
            if result.is_error() { CallToolResult::error(content) } else { CallToolResult::success(content) };
        // Older revisions allow only an object here.
        answer.structured_content = result.json().filter(|json| json.is_object()).cloned();
        Ok(answer.into())
    }
}
