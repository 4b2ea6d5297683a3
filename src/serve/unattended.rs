//! Tools that are served where no person can approve a call.

use async_trait::async_trait;
use crewcore::BoxError;
use crewcore::plan::approval;
use crewcore::values::context::RunContext;
use crewcore::values::tools::{ToolDefinition, ToolResult};
use crewcore::values::toolset::Toolset;
use serde_json::Value;

use crate::Tools;

pub(super) struct Unattended(pub Tools);

#[async_trait]
impl Toolset for Unattended {
    async fn list(&self) -> Result<Vec<ToolDefinition>, BoxError> {
        Ok(self.0.iter().map(|tool| tool.definition_as(tool.name())).collect())
    }

    async fn call(&self, name: &str, arguments: Value, context: &RunContext) -> ToolResult {
        let tool = match self.0.named(name) {
            Ok(tool) => tool,
            Err(error) => return ToolResult::error(error.to_string()),
        };
        let holds = |when: &String| approval::is_needed(when, &arguments, tool.parameters());
        if tool.needs_approval || tool.approval_conditions.iter().any(holds) {
            return ToolResult::error(
                "this call was not made: it needs a person's approval, and this server has nobody to ask",
            );
        }
        tool.run(arguments, context).await
    }
}
