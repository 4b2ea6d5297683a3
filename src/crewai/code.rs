//! A project's own tools, guardrails, conditions and callbacks, each as a call to the run's Python process.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use crewcore::BoxError;
use crewcore::base::problem::{Located, Place};
use crewcore::base::text::quoted;
use crewcore::load::Section;
use crewcore::spec::{Code, ConditionFn, GuardrailCode, GuardrailFn, ToolCode};
use crewcore::values::report::split_item_name;
use crewcore::values::verdict::Verdict;
use serde_json::{Value, json};

use super::bridge::{Described, Session};
use crate::{ConditionContext, CrewBuilder, CrewOutput, HookResult, Hooks, Inputs, RunContext, TaskOutput};
use crate::{ToolCall, ToolDefinition, ToolResult, Toolset};

/// Gives each name in the described crew its code.
pub(super) fn register(mut builder: CrewBuilder, described: Described, place: &Place) -> CrewBuilder {
    let tasks = Arc::new(Positions::of(&described, Section::Tasks));
    let agents = Positions::of(&described, Section::Agents);
    for (key, tool) in described.tools {
        let definition = ToolDefinition::new(tool.name, tool.description, tool.parameters);
        let code = ToolCode::new(Arc::new(PythonTool { key: key.clone(), definition }));
        let tool = Located { value: Code::new(key, Arc::new(code)).into(), place: place.clone() };
        builder.registry.add_tool(tool, &mut builder.faults.0);
    }
    for name in described.guardrails {
        let code = GuardrailCode::Function(Box::new(PythonGuardrail(name.clone())));
        builder.registry.guardrails.push(Code::new(name, Arc::new(code)));
    }
    for name in described.conditions {
        let code: Arc<dyn ConditionFn> = Arc::new(PythonCondition { name: name.clone(), tasks: tasks.clone() });
        builder.registry.conditions.push(Code::new(name, code));
    }
    builder.hooks(Callbacks { tasks, agents, has_step_callback: described.has_step_callback })
}

/// Where each agent or task is among the bridge's, by its name or by the key in the YAML that an overlay may use.
struct Positions(BTreeMap<String, usize>);

impl Positions {
    fn of(described: &Described, section: Section) -> Self {
        let mut positions: BTreeMap<_, _> = described.names(section).into_iter().zip(0..).collect();
        for (_, key, name) in described.config_keys.iter().filter(|(own, ..)| *own == section) {
            if let Some(position) = positions.get(name).copied() {
                positions.entry(key.clone()).or_insert(position);
            }
        }
        Self(positions)
    }

    fn get(&self, name: &str) -> Option<usize> {
        self.0.get(name).or_else(|| self.0.get(split_item_name(name)?.0)).copied()
    }
}

struct PythonTool {
    key: String,
    definition: ToolDefinition,
}

#[async_trait]
impl Toolset for PythonTool {
    async fn list(&self) -> Result<Vec<ToolDefinition>, BoxError> {
        Ok(vec![self.definition.clone()])
    }

    async fn call(&self, _: &str, arguments: Value, context: &RunContext) -> ToolResult {
        let call = json!({ "tool": self.key, "arguments": arguments });
        Session::call_in::<String>(context, "call_tool", call).await.map_or_else(ToolResult::error, ToolResult::success)
    }
}

struct PythonGuardrail(String);

#[async_trait]
impl GuardrailFn for PythonGuardrail {
    async fn check(&self, draft: &TaskOutput, context: &RunContext) -> Verdict {
        let call = json!({ "name": self.0, "answer": draft.raw });
        Session::call_in(context, "guardrail", call).await.unwrap_or_else(Verdict::Broken)
    }
}

struct PythonCondition {
    name: String,
    tasks: Arc<Positions>,
}

#[async_trait]
impl ConditionFn for PythonCondition {
    async fn holds(&self, facts: &ConditionContext<'_>, context: &RunContext) -> Result<bool, String> {
        let previous = facts.previous();
        let position = previous.and_then(|task| self.tasks.get(&task.name));
        let call = json!({ "name": self.name, "previous": position, "answer": previous.map(|task| &task.raw) });
        Session::call_in(context, "condition", call).await
    }
}

struct Callbacks {
    tasks: Arc<Positions>,
    agents: Positions,
    has_step_callback: bool,
}

#[async_trait]
impl Hooks for Callbacks {
    async fn before_kickoff(&self, context: &RunContext, inputs: &mut Inputs) -> HookResult {
        let changed: Vec<String>;
        (*inputs, changed) = Session::call_in(context, "before_kickoff", json!({ "inputs": inputs })).await?;
        if !changed.is_empty() {
            Session::warn_in(
                context,
                format!(
                    "@before_kickoff changed {}, which has no effect, because the crew was read before it ran; write a {{placeholder}} there and return its value among the inputs",
                    quoted(&changed)
                ),
            );
        }
        Ok(())
    }

    async fn after_tool(&self, context: &RunContext, call: &ToolCall, result: &mut ToolResult) -> HookResult {
        if !self.has_step_callback {
            return Ok(());
        }
        let agent = self.agents.get(context.agent_name());
        let step = json!({ "agent": agent, "tool": call.name, "arguments": call.arguments, "result": result.text() });
        Ok(Session::call_in(context, "after_tool", step).await?)
    }

    async fn after_task(&self, context: &RunContext, answer: &mut String) -> HookResult {
        let Some(task) = self.tasks.get(context.task_name()) else { return Ok(()) };
        let finished = json!({ "task": task, "agent": self.agents.get(context.agent_name()), "answer": answer });
        *answer = Session::call_in(context, "after_task", finished).await?;
        Ok(())
    }

    async fn after_kickoff(&self, context: &RunContext, output: &mut CrewOutput) -> HookResult {
        let done = output.tasks.iter().filter(|task| !task.skipped);
        let answers: Vec<_> = done.filter_map(|task| Some((self.tasks.get(&task.name)?, &task.raw))).collect();
        let usage = json!({
            "prompt_tokens": output.usage.prompt_tokens,
            "completion_tokens": output.usage.completion_tokens,
            "total_tokens": output.usage.total_tokens,
            "successful_requests": output.usage.requests,
        });
        let call = json!({ "answers": answers, "usage": usage });
        if let Some(answer) = Session::call_in(context, "after_kickoff", call).await? {
            output.raw = answer;
        }
        Ok(())
    }
}
