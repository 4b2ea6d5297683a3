//! The one description of a crew, as plain data. Files, builders and macros all produce it.
//!
//! The doc comments on the fields are what editors show, through `crew schema`.

mod agent;
mod checks;
mod code;
mod crewai_tools;
mod knowledge;
mod limits;
mod llm;
mod material;
mod remote_agent;
mod server;
mod setting;
mod task;
mod team;
mod terms;
mod tool;
mod wrapped;

use std::num::NonZeroU32;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value};

pub use agent::AgentSpec;
pub use checks::{
    ApprovalEntry, ApprovalRule, CommandCheck, Condition, ConditionFn, Guardrail, GuardrailCode, GuardrailFn, OnReject,
    ReviewSpec,
};
pub use code::{AgentFn, Code, FilterFn, ToolCode, TypeCheck};
pub use crewai_tools::{DirectoryReadSpec, FileReadSpec, FileWriterSpec, ScrapeSpec, SearchType, SerperSpec};
pub use knowledge::{InputFile, KnowledgeConfig, KnowledgeSource, KnowledgeSpec, MemorySpec, SourceContent};
pub use limits::Limits;
pub use llm::{Api, LlmSpec, NameOrModel, Price};
pub use material::{Material, PromptSpec, ResourceSpec};
pub use remote_agent::RemoteAgentSpec;
pub use server::{Endpoint, ExpectedTools, FilterSpec, McpEntry, NameLists, ServerSpec, Transport};
pub use setting::{Address, Secret};
pub use task::{FocusSpec, OutputSchema, OutputSpec, TaskSpec};
pub use team::{MANAGER, PLANNER};
pub use terms::{Grant, OAuthSpec, PROTOCOL_VERSIONS, SIGNING_ALGORITHMS, Terms};
pub use tool::{Builtin, FetchSpec, FilesSpec, ToolSpec};
pub use wrapped::{Wrapped, WrappedSpec};

use crate::base::problem::{Located, Place, Problem};
use crate::values::reading::Reading;

/// A crew: its agents, its tasks and what they share.
#[derive(Debug, Clone, Default, PartialEq, Serialize, JsonSchema)]
#[serde(default)]
pub struct CrewSpec {
    /// The crew's name.
    pub name: Option<String>,
    /// What it does, for the clients of `crew serve`.
    pub description: Option<String>,
    /// How tasks are given out.
    pub process: Process,
    /// The name of the agent that manages a hierarchical crew. Default: a manager is appointed.
    pub manager_agent: Option<Located<String>>,
    /// The appointed manager's model. Default: the crew's.
    pub manager_llm: Option<Located<LlmSpec>>,
    /// Draft a plan first, and give each task its part.
    pub planning: bool,
    /// The planner's model. Default: the crew's.
    pub planning_llm: Option<Located<LlmSpec>>,
    /// What one run may use.
    pub limits: Limits,
    /// Model requests in any minute, by all agents together.
    pub max_rpm: Option<NonZeroU32>,
    /// Tasks and items in flight at once. Default: 16.
    pub max_concurrency: Option<NonZeroU32>,
    /// The model of every agent that names none.
    pub llm: Option<Located<LlmSpec>>,
    /// Default values for `{placeholders}`.
    pub inputs: Map<String, Value>,
    /// In a dry run, what each tool returns in place of being called. Tools are named as in `require_approval`.
    pub stubs: Map<String, Value>,
    /// MCP servers that agents refer to by name.
    pub mcp_servers: IndexMap<String, Located<ServerSpec>>,
    /// Commands, Python files and OpenAPI documents that agents and tasks take by name, in their `tools`.
    pub tools: IndexMap<String, Located<WrappedSpec>>,
    /// Files in which editors keep MCP servers, such as `.mcp.json`. Their servers join `mcp_servers`.
    #[schemars(extend("type" = ["array", "string"]))]
    pub mcp_config: Vec<Located<String>>,
    /// Names of variables and settings whose values are secrets, however they read.
    #[schemars(extend("type" = ["array", "string"]))]
    pub secrets: Vec<String>,
    /// Names of variables and settings whose values are no secrets, however they read.
    #[schemars(extend("type" = ["array", "string"]))]
    pub not_secret: Vec<String>,
    /// Show every agent's tool results and text on standard error.
    pub verbose: bool,
    /// Answer a repeated tool call from the first one's result, for every agent.
    pub cache: bool,
    #[serde(flatten)]
    pub knowledge: KnowledgeSpec,
    /// The agents, by name.
    pub agents: IndexMap<String, Located<AgentSpec>>,
    /// The tasks, by name, in the order in which they run.
    pub tasks: IndexMap<String, Located<TaskSpec>>,
    /// The tasks to run, in order. Default: all of them, as they are written.
    pub task_order: Vec<Located<String>>,
    /// The files that the tasks' schemas were read from.
    #[serde(skip)]
    pub schema_files: Vec<String>,
    /// Whether the files are a CrewAI project's, some of whose names stand for Python.
    #[serde(skip)]
    pub is_from_crewai: bool,
    /// For a run of the first release, which left a placeholder such as `{Ticket ID}` as it was.
    #[serde(skip)]
    pub fills_plain_names_only: bool,
    #[serde(skip)]
    pub reading: Reading,
    #[serde(skip)]
    pub place: Place,
}

impl CrewSpec {
    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or("crew")
    }

    /// Every server that is declared, by name or in an agent's `mcps`.
    pub fn servers_mut(&mut self) -> impl Iterator<Item = &mut ServerSpec> {
        let entries = self.agents.values_mut().flat_map(|agent| &mut agent.value.mcps);
        let inline = entries.filter_map(|entry| match &mut entry.value {
            McpEntry::Inline(server) => Some(&mut **server),
            McpEntry::Named(_) => None,
        });
        self.mcp_servers.values_mut().map(|server| &mut server.value).chain(inline)
    }

    /// Removes a CrewAI project's servers that are on that platform, with a warning for each.
    pub fn drop_hosted_servers(&mut self) -> Vec<Problem> {
        let Self { agents, mcp_servers, is_from_crewai: true, .. } = self else { return Vec::new() };
        let is_hosted = |entry: &mut Located<McpEntry>| match &entry.value {
            McpEntry::Inline(server) => server.endpoint.url.iter().any(|url| url.expose().starts_with("crewai-amp:")),
            named => named.server_name().is_some_and(|name| !mcp_servers.contains_key(name)),
        };
        let hosted = agents.values_mut().flat_map(|agent| agent.value.mcps.extract_if(.., is_hosted));
        let fault = "this names a server on CrewAI's platform, so the agent goes without it";
        hosted.map(|entry| entry.place.warning(fault, "write the server's URL")).collect()
    }

    /// The `tools` of each agent and task.
    pub fn toolboxes_mut(&mut self) -> impl Iterator<Item = &mut Vec<Located<ToolSpec>>> {
        let of_agents = self.agents.values_mut().map(|agent| &mut agent.value.tools);
        of_agents.chain(self.tasks.values_mut().map(|task| &mut task.value.tools))
    }
}

/// How tasks are given out.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Process {
    /// Each task is done by its own agent, in order.
    #[default]
    Sequential,
    /// A manager takes each task, in order, and delegates to the agents.
    Hierarchical,
}
