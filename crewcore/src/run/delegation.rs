//! The two tools with which an agent hands work to a coworker.

use serde_json::Value;

use super::job::Job;
use crate::prompts::{self, ASK_COWORKER, DELEGATE};
use crate::step::{Backend, Segment, StepPath};
use crate::values::failure::Failure;
use crate::values::model::ToolCall;
use crate::values::tools::{ToolDefinition, ToolResult};

impl<B: Backend> Job<'_, B> {
    pub(super) fn delegation_tools(&self) -> Vec<ToolDefinition> {
        let coworkers = self.coworkers_and_goals();
        if coworkers.is_empty() { Vec::new() } else { prompts::delegation_tools(&coworkers).into() }
    }

    pub(super) fn coworkers_and_goals(&self) -> Vec<(String, &str)> {
        let goals = self.coworkers.iter().map(|(index, _)| self.plan.agents[*index].spec.goal.as_str());
        self.coworker_labels().into_iter().zip(goals).collect()
    }

    pub(super) fn is_delegation(&self, call: &ToolCall) -> bool {
        !self.coworkers.is_empty() && [DELEGATE, ASK_COWORKER].contains(&call.name.as_str())
    }

    /// The coworker's answer, and the names of the tools that it used.
    pub(super) async fn delegate(
        &self,
        path: &StepPath,
        call: &ToolCall,
    ) -> Result<(ToolResult, Vec<String>), Failure> {
        let text = |key: &str| match &call.arguments[key] {
            Value::String(text) => text.trim().to_owned(),
            Value::Null => String::new(),
            other => crate::base::json::to_text(other),
        };
        let key = if call.name == DELEGATE { "task" } else { "question" };
        let labels = self.coworker_labels();
        let wanted = plain(&text("coworker"));
        let by_name = || self.coworkers.iter().position(|(index, _)| plain(&self.plan.agents[*index].name) == wanted);
        let refusal = match labels.iter().position(|label| plain(label) == wanted).or_else(by_name) {
            None => prompts::unknown_coworker(&labels),
            Some(_) if text(key).is_empty() => prompts::missing_argument(key),
            Some(position) => {
                let (coworker, sources) = self.coworkers[position];
                let job = Job { sources, ..self.hand_to(path.child(Segment::Coworker), coworker) };
                let request = prompts::from_coworker(self.scope.role, &text(key), &text("context"));
                match Box::pin(job.consult(&text(key), request)).await {
                    Ok(advice) => return Ok((ToolResult::success(advice.answer), advice.used_tools)),
                    // The agent may do without this coworker. Nothing gets round a limit, a hook or a required server.
                    Err(failure @ (Failure::Model { .. } | Failure::NoAnswer { .. } | Failure::TimedOut { .. })) => {
                        self.warn(format!("the coworker {} failed: {failure}", labels[position]));
                        failure.to_string()
                    }
                    Err(failure) => return Err(failure),
                }
            }
        };
        Ok((ToolResult::error(refusal), Vec::new()))
    }

    /// Each coworker's role on one line, with its name too if another has the same role.
    fn coworker_labels(&self) -> Vec<String> {
        let agents = || self.coworkers.iter().map(|(index, _)| &self.plan.agents[*index]);
        let label = |agent: &crate::plan::PlannedAgent| {
            let role = agent.role().split_whitespace().collect::<Vec<_>>().join(" ");
            let is_shared = agents().any(|other| other.name != agent.name && plain(other.role()) == plain(&role));
            if is_shared { format!("{role} ({})", agent.name) } else { role }
        };
        agents().map(label).collect()
    }
}

/// A role without the case, quotes and spacing in which models differ.
fn plain(role: &str) -> String {
    role.replace(['"', '\'', '`', '[', ']'], "")
        .replace('_', " ")
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
        .to_lowercase()
}
