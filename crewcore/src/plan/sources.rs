//! Where each agent's tools come from.

use std::collections::{BTreeMap, BTreeSet};

use super::knowledge::KnowledgeTools;
use super::server_names::ServerNames;
use crate::base::panics::catch_panic_now;
use crate::base::problem::{Located, Place, Problem};
use crate::base::text::suggest;
use crate::spec::{AgentSpec, CrewSpec, McpEntry, NameLists, ServerSpec, TaskSpec, ToolCode, ToolSpec, Wrapped};
use crate::values::tools::{FilterContext, ToolDefinition};

/// One agent's use of one server, or of tools in code.
#[derive(Debug, Clone)]
pub struct Source {
    /// For a server, the prefix of its tools' names. Sources with one name share a connection.
    pub name: String,
    pub origin: Origin,
    /// A tool must pass every one: the server's lists, the role's, and `#tool`.
    pub filters: Vec<NameLists>,
    /// The agent's `mcp_tools`, each of which may be on any of the crew's servers.
    pub picks: Option<Vec<String>>,
    /// The agent's name, and its role as written, so that no input can change what a filter decides.
    pub agent: Option<(String, String)>,
}

#[derive(Debug, Clone)]
pub enum Origin {
    /// With no `#tool` in its URL.
    Server(Box<Located<ServerSpec>>),
    Code(Located<ToolSpec>),
    Knowledge(KnowledgeTools),
}

/// Every source of tools in a crew, and who uses which.
#[derive(Debug, Clone, Default)]
pub struct Wiring {
    pub sources: Vec<Source>,
    by_agent: BTreeMap<String, Vec<usize>>,
    /// Only the tasks that have tools of their own.
    by_task: BTreeMap<String, Vec<usize>>,
}

impl Wiring {
    pub(super) fn new(spec: &CrewSpec, problems: &mut Vec<Problem>) -> Self {
        let mut wiring = Self::default();
        let named_servers =
            || spec.mcp_servers.iter().map(|(name, server)| Source::new(named(name, server), &server.place));
        // Named servers come first, so that they keep their names and can be listed even when no agent uses them.
        wiring.add(named_servers());
        wiring.add(spec.tools.iter().map(|(name, tool)| Source::new(named(name, &tool.0), &tool.place)));
        for (name, agent) in &spec.agents {
            let listed =
                agent.mcps.iter().filter_map(|entry| resolve(spec, entry).map_err(|fault| problems.push(fault)).ok());
            let picked =
                agent.mcp_tools.iter().filter(|picks| !picks.is_empty()).flat_map(|picks| {
                    named_servers().map(|source| Source { picks: Some(picks.value.clone()), ..source })
                });
            let remote = agent.a2a.iter().map(|remote| Source::new(remote.0.clone(), &remote.place));
            let servers = listed.chain(picked).chain(remote).map(|source| source.for_agent(name, &agent.role));
            // A manager is given passages, and leaves the searching to those whom it hands work to.
            let knowledge = KnowledgeTools::of(&spec.knowledge_of(name)).filter(|_| spec.manager() != Some(name));
            let knowledge = knowledge.map(|tools| Source::of_knowledge(tools).for_agent(name, &agent.role));
            let indexes = wiring.add(in_toolbox(&agent.tools, name, agent).chain(servers).chain(knowledge));
            wiring.by_agent.insert(name.clone(), indexes);
        }
        for (name, task) in spec.tasks.iter().filter(|(_, task)| !task.tools.is_empty()) {
            if let Some((agent_name, agent)) =
                spec.agent_of(task).or(spec.manager()).and_then(|name| spec.agents.get_key_value(name))
            {
                let indexes = wiring.add(in_toolbox(&task.tools, agent_name, agent));
                wiring.by_task.insert(name.clone(), indexes);
            }
        }
        ServerNames::assign(&mut wiring.sources, problems);
        wiring
    }

    fn add(&mut self, sources: impl Iterator<Item = Source>) -> Vec<usize> {
        let first = self.sources.len();
        self.sources.extend(sources);
        (first..self.sources.len()).collect()
    }

    /// Indexes into [`Self::sources`].
    pub fn of_agent(&self, agent: &str) -> &[usize] {
        self.by_agent.get(agent).map_or(&[], Vec::as_slice)
    }

    pub fn knowledge_tools_at(&self, source: usize) -> Option<KnowledgeTools> {
        self.sources.get(source)?.knowledge_tools()
    }

    /// The first source of the server called `name`.
    pub fn of_server(&self, name: &str) -> Option<usize> {
        self.sources.iter().position(|source| source.name == name && source.is_mcp_server())
    }

    /// The servers that a task reads its prompt and resources from.
    pub fn of_materials(&self, task: &TaskSpec) -> impl Iterator<Item = usize> {
        task.materials().filter_map(|material| self.of_server(material.server()))
    }

    /// One source for each server.
    pub fn distinct_servers(&self) -> impl Iterator<Item = usize> {
        let mut seen = BTreeSet::new();
        let is_first = move |(_, source): &(_, &Source)| source.server().is_some() && seen.insert(source.name.clone());
        self.sources.iter().enumerate().filter(is_first).map(|(index, _)| index)
    }

    /// Those of the task's agent, or else of the manager. A task's own `tools` replace the agent's, and the rest stay.
    pub fn of_task(&self, spec: &CrewSpec, task: &str) -> Vec<usize> {
        let agent = spec.tasks.get(task).and_then(|task| spec.agent_of(task)).or(spec.manager()).unwrap_or_default();
        let own = self.by_task.get(task);
        let stays = |source: &Source| {
            let is_remote = source.server().is_some_and(|server| server.endpoint.wraps == Some(Wrapped::Agent));
            own.is_none() || source.is_mcp_server() || is_remote || source.knowledge_tools().is_some()
        };
        let kept = self.of_agent(agent).iter().filter(|index| stays(&self.sources[**index]));
        own.into_iter().flatten().chain(kept).copied().collect()
    }
}

impl Source {
    /// The source has no name until [`Self::name_all`] gives it one.
    pub fn new(mut server: ServerSpec, place: &Place) -> Self {
        let mut filters = vec![server.tool_filter.lists.clone()];
        if let Some(url) = server.endpoint.url.take_if(|_| server.endpoint.wraps.is_none()) {
            let (address, tool) = url.split_tool();
            filters.extend(tool.map(only));
            server.endpoint.url = Some(address);
        }
        let origin = Origin::Server(Box::new(Located { value: server, place: place.clone() }));
        Self { name: String::new(), origin, filters, picks: None, agent: None }
    }

    fn of_knowledge(tools: KnowledgeTools) -> Self {
        let name = tools.source_name().to_owned();
        Self { name, origin: Origin::Knowledge(tools), filters: Vec::new(), picks: None, agent: None }
    }

    pub fn knowledge_tools(&self) -> Option<KnowledgeTools> {
        if let Origin::Knowledge(tools) = self.origin { Some(tools) } else { None }
    }

    /// Names servers that belong to no crew.
    pub fn name_all(sources: &mut [Self], problems: &mut Vec<Problem>) {
        ServerNames::assign(sources, problems);
    }

    pub fn for_agent(mut self, name: &str, role: &str) -> Self {
        let roles = self.server().into_iter().flat_map(|server| &server.tool_filter.roles);
        let own = roles.filter(|(key, _)| [name, role.trim()].contains(&key.trim()));
        let own: Vec<_> = own.map(|(_, lists)| lists.value.clone()).collect();
        self.filters.extend(own);
        Self { agent: Some((name.to_owned(), role.trim().to_owned())), ..self }
    }

    pub fn server(&self) -> Option<&Located<ServerSpec>> {
        match &self.origin {
            Origin::Server(server) => Some(server),
            Origin::Code(_) | Origin::Knowledge(_) => None,
        }
    }

    /// False for a server that only stands around one of the crew's `tools`.
    pub fn is_mcp_server(&self) -> bool {
        self.server().is_some_and(|server| server.endpoint.wraps.is_none())
    }

    /// What the names of its tools start with. A command and a function are known by their own names.
    pub fn prefix(&self) -> &str {
        match self.server().map(|server| &server.endpoint.wraps) {
            Some(None | Some(Wrapped::OpenApi { .. } | Wrapped::Agent)) => &self.name,
            _ => "",
        }
    }

    pub fn code(&self) -> Option<&ToolCode> {
        match &self.origin {
            Origin::Server(_) | Origin::Knowledge(_) => None,
            Origin::Code(code) => code.code.value.as_deref(),
        }
    }

    /// Whether `tool` passes the lists and, once there is an agent to decide for, the functions. Fails if one panics.
    pub fn admits(&self, tool: &ToolDefinition) -> Result<bool, String> {
        let is_listed = self.filters.iter().all(|lists| lists.admits(tool.name()))
            && (tool.is_read_only() || !self.server().is_some_and(|server| server.read_only));
        let functions = self.server().map_or(&[][..], |server| &server.tool_filter.functions);
        let Some((agent_name, agent_role)) = self.agent.clone().filter(|_| is_listed && !functions.is_empty()) else {
            return Ok(is_listed);
        };
        let context = FilterContext { agent_name, agent_role, server_name: self.name.clone() };
        catch_panic_now(|| {
            functions.iter().all(|code| code.value.as_ref().is_some_and(|admits| admits(&context, tool)))
        })
    }

    pub fn is_builtin(&self) -> bool {
        matches!(&self.origin, Origin::Code(tool) if tool.builtin.is_some())
    }

    /// Whether the source itself guards `tool`, by its own name for it.
    pub fn requires_approval(&self, tool: &str) -> bool {
        let names = [tool, &format!("{}_{tool}", self.name)];
        let is_named = |guards: &[String]| names.iter().any(|name| NameLists::any_matches(guards, name));
        self.server().is_some_and(|server| is_named(&server.require_approval))
            || self.code().is_some_and(|code| code.needs_approval)
    }

    /// The expressions under which the source itself guards `tool`.
    pub fn approval_conditions(&self, tool: &str) -> Vec<String> {
        let names = [tool, &format!("{}_{tool}", self.name)];
        let rules = self.server().into_iter().flat_map(|server| &server.approval_rules);
        let own = rules.filter(|rule| names.iter().any(|name| NameLists::matches(&rule.tool, name)));
        let of_code = self.code().into_iter().flat_map(|code| &code.approval_conditions);
        own.map(|rule| &rule.when).chain(of_code).cloned().collect()
    }

    /// Whether a call to `tool`, by the source's own name for it, may be sent twice.
    pub fn may_repeat(&self, tool: &str) -> bool {
        let marked =
            self.server().map(|server| &server.safe_to_repeat).or(self.code().map(|code| &code.safe_to_repeat));
        let names = [tool, &format!("{}_{tool}", self.name)];
        // A memory is saved under the id of its step, so it is saved once however often it is sent.
        self.knowledge_tools().is_some()
            || marked.is_some_and(|marked| names.iter().any(|name| NameLists::any_matches(marked, name)))
    }

    pub fn max_result_chars(&self) -> usize {
        let of_code = self.code().map_or(ServerSpec::MAX_RESULT_CHARS, |code| code.max_result_chars);
        self.server().map_or(of_code, |server| server.max_result_chars())
    }

    /// How messages name it.
    pub fn label(&self) -> String {
        format!("the {} `{}`", if self.is_mcp_server() { "MCP server" } else { "toolset" }, self.name)
    }
}

fn in_toolbox<'a>(
    tools: &'a [Located<ToolSpec>],
    agent_name: &'a str,
    agent: &'a AgentSpec,
) -> impl Iterator<Item = Source> + 'a {
    let is_for_agent = move |tool: &&Located<ToolSpec>| {
        let is_for = tool.code.value.as_ref().and_then(|code| code.is_for.as_ref());
        is_for.is_none_or(|is_for| is_for(agent_name, agent.role.trim()))
    };
    tools.iter().filter(is_for_agent).map(move |tool| match &tool.wrapped {
        Some(server) => {
            let (name, pick) = split_pick(&tool.code.name);
            let mut source = Source::new(named(name, server), &server.place).for_agent(agent_name, &agent.role);
            source.filters.extend(pick.map(only));
            source
        }
        None => Source {
            name: tool.code.name.clone(),
            origin: Origin::Code(tool.clone()),
            filters: Vec::new(),
            picks: None,
            agent: None,
        },
    })
}

/// A name, and the one tool that a `#` after it picks.
pub fn split_pick(reference: &str) -> (&str, Option<&str>) {
    reference.split_once('#').map_or((reference, None), |(name, tool)| (name.trim(), Some(tool)))
}

fn named(key: &str, server: &ServerSpec) -> ServerSpec {
    ServerSpec { name: server.name.clone().or_else(|| Some(key.to_owned())), ..server.clone() }
}

fn only(tool: &str) -> NameLists {
    NameLists { allowed_tool_names: Some(vec![tool.trim().to_owned()]), blocked_tool_names: Vec::new() }
}

fn resolve(spec: &CrewSpec, entry: &Located<McpEntry>) -> Result<Source, Problem> {
    let reference = match &entry.value {
        McpEntry::Inline(server) => return Ok(Source::new((**server).clone(), &entry.place)),
        McpEntry::Named(reference) => reference,
    };
    let (name, tool) = split_pick(reference);
    let Some(server) = spec.mcp_servers.get(name.trim()) else {
        let otherwise = "declare it under `mcp_servers` in crew.yaml, or write a URL or a map with `command`";
        let fix = suggest(name, spec.mcp_servers.keys().map(String::as_str), otherwise);
        let first_word = name.split_whitespace().next().unwrap_or_default();
        return Err(entry.place.error(format!("there is no MCP server named `{first_word}`"), fix));
    };
    let mut source = Source::new(named(name.trim(), server), &server.place);
    source.filters.extend(tool.map(only));
    Ok(source)
}
