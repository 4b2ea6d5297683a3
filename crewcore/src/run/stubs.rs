//! What stands in for a call in a dry run.

use serde_json::{Map, Value};

use super::job::Job;
use crate::base::json;
use crate::base::typos::probably_means;
use crate::plan::OfferedTool;
use crate::prompts;
use crate::spec::NameLists;
use crate::step::Backend;
use crate::values::tools::ToolResult;

impl<B: Backend> Job<'_, B> {
    /// `None` if the call is to be sent.
    pub(super) fn stub_for(&self, tool: &OfferedTool) -> Option<ToolResult> {
        let trial = self.steps.trial().filter(|trial| trial.is_dry)?;
        let is_safe = self.run.crew.wiring.sources.get(tool.source).is_some_and(|it| it.may_repeat(&tool.own_name));
        let is_its_own = |name: &str| name == tool.definition.name() || name == tool.own_name;
        // A glob, or the name of a whole toolset, is not meant for the tools that only look.
        let covers_it = |name: &str| !is_safe && tool.names().any(|own| NameLists::matches(name, own));
        let among = |stubs: &Map<String, Value>| {
            let exact = stubs.iter().find(|(name, _)| is_its_own(name));
            exact.or_else(|| stubs.iter().find(|(name, _)| covers_it(name))).map(|(_, stub)| result_of(stub))
        };
        let all = [&trial.stubs, &self.run.crew.plan.stubs];
        let stub = all.into_iter().find_map(among);
        if stub.is_some() || is_safe {
            return stub;
        }
        for name in all.into_iter().flat_map(Map::keys).filter(|name| probably_means(name, &tool.own_name)) {
            self.steps.report.warn(format!("the stub `{name}` is not used for `{}`; is it misspelt?", tool.own_name));
        }
        Some(ToolResult::success(prompts::NOT_SENT))
    }
}

fn result_of(stub: &Value) -> ToolResult {
    match stub {
        Value::String(text) => ToolResult::success(text),
        other => ToolResult::success(json::to_text(other)).with_json(other.clone()),
    }
}
