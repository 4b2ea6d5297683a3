use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::Serialize;

use super::{ApprovalEntry, ApprovalRule, KnowledgeSpec, LlmSpec, McpEntry, RemoteAgentSpec, ToolSpec};
use crate::base::problem::Located;
use crate::values::seconds::Seconds;

/// An agent: a persona, a model and tools.
#[derive(Debug, Clone, Default, PartialEq, Serialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("required" = ["role", "goal", "backstory"]))]
pub struct AgentSpec {
    /// What the agent is, such as `Researcher`.
    pub role: Located<String>,
    /// What it works toward.
    pub goal: Located<String>,
    /// Its experience and manner.
    pub backstory: Located<String>,
    /// Its model. Default: the crew's, else the `MODEL` variable.
    pub llm: Option<Located<LlmSpec>>,
    /// The MCP servers whose tools it may use.
    pub mcps: Vec<Located<McpEntry>>,
    /// Names or globs of tools to take from all of the crew's `mcp_servers`.
    pub mcp_tools: Option<Located<Vec<String>>>,
    /// The built-in `fetch` and `files`, and tools that Rust code registered.
    pub tools: Vec<Located<ToolSpec>>,
    /// Start with a search tool alone, and load the tools that it finds.
    pub tool_search: bool,
    /// Whether the calls of one turn run at once. Default: only those that are known to change nothing.
    pub parallel_tool_calls: Option<bool>,
    /// False puts its persona in the first message, for a model that takes no system prompt. Default: true.
    pub use_system_prompt: Option<bool>,
    /// Let it hand work and questions to the other agents.
    pub allow_delegation: bool,
    /// Agents elsewhere that it may hand work to, over A2A.
    #[schemars(extend("type" = ["array", "string", "object"]))]
    pub a2a: Vec<Located<RemoteAgentSpec>>,
    /// Its model requests in any minute.
    pub max_rpm: Option<NonZeroU32>,
    /// Shorten a conversation that outgrows the model's window. Default: true.
    pub respect_context_window: Option<bool>,
    /// Turns with tools in one task, after which it must answer. Default: 25.
    pub max_iter: Option<NonZeroU32>,
    /// Seconds that one of its tasks may take.
    pub max_execution_time: Option<Seconds>,
    /// The longest reply, in tokens. It overrides the model's setting.
    pub max_tokens: Option<NonZeroU32>,
    /// Tell the agent today's date.
    pub inject_date: bool,
    /// The strftime format of that date. Default: `%Y-%m-%d`.
    pub date_format: Option<Located<String>>,
    /// Show its tool results at the terminal.
    pub verbose: bool,
    /// Answer a repeated tool call from the first one's result. Default: the crew's setting, else false.
    pub cache: Option<bool>,
    /// Names or globs of tools that must not run without a person's approval.
    #[schemars(with = "Vec<ApprovalEntry>", extend("type" = ["array", "string", "boolean", "object"]))]
    pub require_approval: Vec<String>,
    /// The entries of `require_approval` that have a `when`.
    #[schemars(skip)]
    pub approval_rules: Vec<Located<ApprovalRule>>,
    #[serde(flatten)]
    pub knowledge: KnowledgeSpec,
}

impl AgentSpec {
    pub fn max_iter(&self) -> u32 {
        self.max_iter.map_or(25, NonZeroU32::get)
    }

    pub fn date_format(&self) -> &str {
        self.date_format.as_ref().map_or("%Y-%m-%d", |format| format.trim())
    }
}
