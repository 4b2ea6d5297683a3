use std::time::Duration;

use crewcore::base::problem::Located;
use crewcore::spec::AgentSpec;
use crewcore::values::toolset::Toolset;

use super::{Faults, Llm, McpServer, slug, strings};
use crate::ToolRef;

/// A persona, a model and tools.
///
/// ```
/// use crewkit::prelude::*;
///
/// let reader = Agent::new("Reader", "Answer questions on {topic}", "Careful and brief.")
///     .llm("deepseek/deepseek-flash")
///     .mcp("https://weather.example.com/mcp#get_forecast");
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Agent {
    pub(super) name: String,
    pub(crate) spec: Located<AgentSpec>,
    pub(crate) faults: Faults,
}

impl Agent {
    /// An agent named after its role. All three texts may hold `{placeholders}`.
    #[track_caller]
    pub fn new(role: impl Into<String>, goal: impl Into<String>, backstory: impl Into<String>) -> Self {
        let role = Located::here(role.into());
        let goal = Located::here(goal.into());
        let backstory = Located::here(backstory.into());
        let name = slug(&role);
        Self {
            name,
            spec: Located::here(AgentSpec { role, goal, backstory, ..AgentSpec::default() }),
            faults: Faults::default(),
        }
    }

    /// The name by which tasks and filters know it. Default: its role in snake case.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Replaces its role. Its name stays.
    #[track_caller]
    pub fn role(mut self, role: impl Into<String>) -> Self {
        self.spec.value.role = Located::here(role.into());
        self
    }

    /// Replaces its goal.
    #[track_caller]
    pub fn goal(mut self, goal: impl Into<String>) -> Self {
        self.spec.value.goal = Located::here(goal.into());
        self
    }

    /// Replaces its backstory.
    #[track_caller]
    pub fn backstory(mut self, backstory: impl Into<String>) -> Self {
        self.spec.value.backstory = Located::here(backstory.into());
        self
    }

    /// Its model: a name, an [`Llm`] or a [`Model`](crate::Model). Default: the crew's.
    #[track_caller]
    pub fn llm(mut self, llm: impl Into<Llm>) -> Self {
        self.spec.value.llm = Some(llm.into().declare(&mut self.faults));
        self
    }

    /// Adds an MCP server: a URL, the name of one of the crew's servers, or a server with settings.
    ///
    /// `#tool` after a URL or a name picks one tool.
    #[track_caller]
    pub fn mcp(mut self, server: impl Into<McpServer>) -> Self {
        self.spec.value.mcps.push(server.into().declare(&mut self.faults));
        self
    }

    /// Adds several MCP servers, as [`mcp`](Self::mcp) does.
    #[track_caller]
    pub fn mcps(mut self, servers: impl IntoIterator<Item = impl Into<McpServer>>) -> Self {
        for server in servers {
            self = self.mcp(server);
        }
        self
    }

    /// Takes tools, by name or glob, from whichever of the crew's own servers has them.
    #[track_caller]
    pub fn mcp_tools(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.spec.value.mcp_tools.get_or_insert(Located::here(Vec::new())).value.extend(strings(names));
        self
    }

    /// Takes every tool of the crew's own servers.
    #[track_caller]
    pub fn all_mcp_tools(self) -> Self {
        self.mcp_tools(["*"])
    }

    /// Adds a `#[tool]` function, or any other [tool](ToolRef).
    #[track_caller]
    pub fn tool(mut self, tool: impl Into<ToolRef>) -> Self {
        self.spec.value.tools.push(tool.into().declare(&mut self.faults));
        self
    }

    /// Adds several tools, such as those of an [`McpAdapter`](crate::McpAdapter).
    #[track_caller]
    pub fn tools(mut self, tools: impl IntoIterator<Item = impl Into<ToolRef>>) -> Self {
        for tool in tools {
            self = self.tool(tool);
        }
        self
    }

    /// Adds every tool of a toolset. `name` is what messages call the set.
    #[track_caller]
    pub fn toolset(self, name: impl Into<String>, toolset: impl Toolset + 'static) -> Self {
        self.tool(ToolRef::of_toolset(name, toolset))
    }

    /// Starts it with a search tool alone, and loads the tools that it finds. For toolboxes too large to show.
    pub fn tool_search(mut self, search: bool) -> Self {
        self.spec.value.tool_search = search;
        self
    }

    /// Whether the calls of one turn run at once. Default: only those that are known to change nothing.
    pub fn parallel_tool_calls(mut self, at_once: bool) -> Self {
        self.spec.value.parallel_tool_calls = Some(at_once);
        self
    }

    /// False puts its persona in the first message, for a model that takes no system prompt. Default: true.
    pub fn use_system_prompt(mut self, has_one: bool) -> Self {
        self.spec.value.use_system_prompt = Some(has_one);
        self
    }

    /// Turns with tools in one task, after which it must answer. Default: 25.
    #[track_caller]
    pub fn max_iter(mut self, turns: u32) -> Self {
        self.spec.value.max_iter = self.faults.count("max_iter", turns);
        self
    }

    /// How long one of its tasks may take.
    #[track_caller]
    pub fn max_execution_time(mut self, limit: Duration) -> Self {
        self.spec.value.max_execution_time = self.faults.time("max_execution_time", limit);
        self
    }

    /// The longest reply, in tokens. It overrides the model's setting.
    #[track_caller]
    pub fn max_tokens(mut self, tokens: u32) -> Self {
        self.spec.value.max_tokens = self.faults.count("max_tokens", tokens);
        self
    }

    /// Tells the agent today's date.
    pub fn inject_date(mut self, inject: bool) -> Self {
        self.spec.value.inject_date = inject;
        self
    }

    /// The strftime format of that date. Default: `%Y-%m-%d`.
    #[track_caller]
    pub fn date_format(mut self, format: impl Into<String>) -> Self {
        self.spec.value.date_format = Some(Located::here(format.into()));
        self
    }

    /// Answers a repeated tool call from the first one's result. Default: the crew's setting.
    pub fn cache(mut self, cache: bool) -> Self {
        self.spec.value.cache = Some(cache);
        self
    }
}
