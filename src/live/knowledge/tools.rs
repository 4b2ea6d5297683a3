//! `search_knowledge`, `search_memory`, `save_memory` and `load_skill`.

use crewcore::base::text::{digest, fits};
use crewcore::prompts::{self, LOAD_SKILL, SAVE_MEMORY, SEARCH_KNOWLEDGE, SEARCH_MEMORY};
use crewcore::step::Step;
use crewcore::step::requests::CallTool;
use crewcore::values::knowledge::NewMemory;
use crewknowledge::memory::MAX_RECORD_CHARS;
use serde_json::json;

use super::{Library, RECALLED};
use crate::ToolResult;

impl Library {
    /// A fault that is not the model's is also a warning, since the model may answer without what it asked for.
    pub async fn call(&self, step: Step<'_>, call: &CallTool<'_>) -> ToolResult {
        self.answer(step, call).await.unwrap_or_else(|reason| {
            self.report.warn(format!("`{}` failed: {reason}", call.name));
            ToolResult::error(reason)
        })
    }

    async fn answer(&self, step: Step<'_>, call: &CallTool<'_>) -> Result<ToolResult, String> {
        let agent = self.of(step)?;
        let text = |name: &str| call.arguments[name].as_str().unwrap_or_default().trim();
        Ok(match (&*call.tool, call.memory_scope.as_deref()) {
            (SEARCH_KNOWLEDGE, _) => match self.scrubbed(self.search(agent).best(text("query")).await?).as_slice() {
                [] => ToolResult::success(prompts::NO_PASSAGE_FOUND),
                found => ToolResult::success(prompts::passages(found)).with_json(json!({ "passages": found })),
            },
            (SEARCH_MEMORY, Some(scope)) => {
                let found = self.recall(agent)?.search(Some(scope), text("query"), RECALLED).await?;
                let found: Vec<_> = found.iter().map(|(record, _)| self.recollection(record, text("query"))).collect();
                let passages = Vec::from_iter(found.iter().map(|memory| memory.as_passage()));
                match found.as_slice() {
                    [] => ToolResult::success(prompts::NO_MEMORY_FOUND),
                    found => ToolResult::success(prompts::memories(found)).with_json(json!({ "passages": passages })),
                }
            }
            (SAVE_MEMORY, _) if text("text").is_empty() || !fits(text("text"), MAX_RECORD_CHARS) => {
                ToolResult::error(format!("`text` must have 1 to {MAX_RECORD_CHARS} characters."))
            }
            (SAVE_MEMORY, Some(scope)) => {
                self.save(step, scope, &[NewMemory { text: text("text").into(), subject: digest(text("text")) }])
                    .await?;
                ToolResult::success(prompts::MEMORY_SAVED)
            }
            (LOAD_SKILL, _) => agent
                .skills
                .load(text("skill_name"), Some(text("file")))
                .map_or_else(ToolResult::error, ToolResult::success),
            _ => ToolResult::error(prompts::TOOL_WITHDRAWN),
        })
    }
}
