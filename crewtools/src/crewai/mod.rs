//! CrewAI's five common tools, under its names and with its arguments, and with the guards of `fetch` and `files`.

mod files;
mod scrape;
mod serper;

use std::sync::Arc;

use async_trait::async_trait;
use crewcore::BoxError;
use crewcore::values::context::RunContext;
use crewcore::values::tools::{ToolDefinition, ToolResult, read_only};
use crewcore::values::toolset::Toolset;
use serde_json::{Value, json};

pub(crate) use files::{DirectoryRead, FileRead, FileWriter};
pub(crate) use scrape::Scrape;
pub(crate) use serper::Serper;

#[async_trait]
pub(crate) trait CrewAiTool: Send + Sync + 'static {
    const CHANGES_NOTHING: bool = true;

    fn description(&self) -> String;

    fn parameters(&self) -> Value;

    async fn run(&self, arguments: Value) -> Result<ToolResult, String>;
}

pub(crate) fn toolset(name: &'static str, tool: impl CrewAiTool) -> Arc<dyn Toolset> {
    Arc::new(Named { name, tool })
}

fn no_parameters() -> Value {
    json!({ "type": "object", "properties": {} })
}

struct Named<T> {
    name: &'static str,
    tool: T,
}

#[async_trait]
impl<T: CrewAiTool> Toolset for Named<T> {
    async fn list(&self) -> Result<Vec<ToolDefinition>, BoxError> {
        let definition = ToolDefinition::new(self.name, self.tool.description(), self.tool.parameters());
        Ok(vec![if T::CHANGES_NOTHING { definition.with_annotations(read_only()) } else { definition }])
    }

    async fn call(&self, _: &str, arguments: Value, _: &RunContext) -> ToolResult {
        self.tool.run(arguments).await.unwrap_or_else(ToolResult::error)
    }
}
