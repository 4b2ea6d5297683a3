use super::checks::approvals;
use super::fields::Fields;
use super::node::Node;
use super::values::FromNode;
use crate::base::problem::{Located, Problem};
use crate::spec::AgentSpec;

#[rustfmt::skip]
pub(super) const UNSUPPORTED: &[&str] = &[
    "agent_executor", "allow_code_execution", "apps", "cache_handler", "callbacks", "checkpoint",
    "code_execution_mode", "config", "entity_type", "executor_class", "from_repository",
    "function_calling_llm", "guardrail", "guardrail_max_retries", "i18n",
    "max_reasoning_attempts", "max_retry_limit", "multimodal", "planning", "planning_config",
    "prompt_template", "reasoning", "response_template", "security_config", "step_callback",
    "system_template", "tool_failure_policy", "type", "use_better_compaction",
];

impl FromNode for AgentSpec {
    fn from_node(key: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<Self> {
        let mut fields = Fields::of("an agent", key, node, problems)?;
        let (require_approval, approval_rules) = approvals(&mut fields);
        let agent = Self {
            role: fields.required("role"),
            goal: fields.required("goal"),
            backstory: fields.required("backstory"),
            llm: fields.optional("llm"),
            mcps: fields.or_default("mcps"),
            // Like a filter it fails closed: a list whose items were all commented out takes nothing.
            mcp_tools: fields
                .node("mcp_tools")
                .and_then(|names| Located::from_node("mcp_tools", names, fields.problems)),
            tools: fields.or_default("tools"),
            tool_search: fields.or_default("tool_search"),
            parallel_tool_calls: fields.optional("parallel_tool_calls"),
            use_system_prompt: fields.optional("use_system_prompt"),
            allow_delegation: fields.or_default("allow_delegation"),
            a2a: super::remote_agent::read(&mut fields),
            max_rpm: fields.optional("max_rpm"),
            respect_context_window: fields.optional("respect_context_window"),
            max_iter: fields.optional("max_iter"),
            max_execution_time: fields.optional("max_execution_time"),
            max_tokens: fields.optional("max_tokens"),
            inject_date: fields.or_default("inject_date"),
            date_format: fields.optional("date_format"),
            verbose: fields.or_default("verbose"),
            cache: fields.optional("cache"),
            require_approval,
            approval_rules,
            knowledge: super::knowledge::read(&mut fields),
        };
        fields.finish(UNSUPPORTED);
        Some(agent)
    }
}
