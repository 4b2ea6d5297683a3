use std::panic::Location;
use std::sync::Arc;

use crewcore::base::problem::{Located, Place};
use crewcore::spec::{Code, FilterFn, FilterSpec, NameLists};
use crewcore::values::tools::{FilterContext, ToolDefinition};

use super::strings;

/// Which of a server's tools agents may use. A server may have several filters, and a tool must pass them all.
///
/// Filters see the server's own names for its tools. A tool that is filtered out can be neither seen nor called.
///
/// ```
/// use crewkit::prelude::*;
///
/// let files = McpServerStdio::new("npx")
///     .args(["-y", "@modelcontextprotocol/server-filesystem", "docs"])
///     .tool_filter(ToolFilter::block(["move_*"]))
///     .tool_filter(ToolFilter::allow(["read_file", "list_directory"]).for_role("Reader"))
///     .tool_filter(ToolFilter::from_fn(|ctx, tool| ctx.agent_role() == "Admin" || tool.name() != "write_file"));
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct ToolFilter {
    rule: Rule,
    roles: Vec<String>,
    place: Place,
}

#[derive(Debug, Clone)]
enum Rule {
    Allow(Vec<String>),
    Block(Vec<String>),
    Function(Code<FilterFn>),
}

impl ToolFilter {
    /// Only these tools. `*` and `?` are wildcards, and an empty list allows nothing.
    #[track_caller]
    pub fn allow(names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::of(Rule::Allow(strings(names)))
    }

    /// Never these tools. `*` and `?` are wildcards.
    #[track_caller]
    pub fn block(names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::of(Rule::Block(strings(names)))
    }

    /// The tools for which `admits` is true. It is asked for each agent, whenever the server's list is read.
    #[track_caller]
    pub fn from_fn(admits: impl Fn(&FilterContext, &ToolDefinition) -> bool + Send + Sync + 'static) -> Self {
        Self::of(Rule::Function(Code::new(Location::caller().to_string(), Arc::new(admits) as Arc<FilterFn>)))
    }

    /// Applies the filter only to the agent with this role or name. Call it again for more agents.
    ///
    /// A role that matches no agent of the crew is an error.
    pub fn for_role(mut self, role: impl Into<String>) -> Self {
        self.roles.push(role.into().trim().to_owned());
        self
    }

    #[track_caller]
    fn of(rule: Rule) -> Self {
        Self { rule, roles: Vec::new(), place: Place::caller() }
    }

    pub(super) fn narrow(self, filter: &mut FilterSpec) {
        let mut function = self.roles.is_empty().then(|| self.rule.narrow(&mut filter.lists)).flatten();
        for role in &self.roles {
            let empty = || Located { value: NameLists::default(), place: self.place.clone() };
            function = self.rule.narrow(&mut filter.roles.entry(role.clone()).or_insert_with(empty).value).or(function);
        }
        let Some(Code { name, value: Some(admits) }) = function else { return };
        let scoped = move |context: &FilterContext, tool: &ToolDefinition| {
            let is_named = |role: &String| [context.agent_name(), context.agent_role()].contains(&role.as_str());
            !(self.roles.is_empty() || self.roles.iter().any(is_named)) || admits(context, tool)
        };
        filter.functions.push(Code::new(name, Arc::new(scoped) as Arc<FilterFn>));
    }
}

impl Rule {
    /// Writes the rule into `lists` or, if they cannot express it, returns it as a function.
    fn narrow(&self, lists: &mut NameLists) -> Option<Code<FilterFn>> {
        match self {
            Self::Function(function) => return Some(function.clone()),
            Self::Block(names) => lists.blocked_tool_names.extend_from_slice(names),
            Self::Allow(names) if lists.allowed_tool_names.is_none() => lists.allowed_tool_names = Some(names.clone()),
            Self::Allow(names) => {
                let name = format!("allow {names:?}");
                let names = names.clone();
                let admits =
                    move |_: &FilterContext, tool: &ToolDefinition| NameLists::any_matches(&names, tool.name());
                return Some(Code::new(name, Arc::new(admits) as Arc<FilterFn>));
            }
        }
        None
    }
}
