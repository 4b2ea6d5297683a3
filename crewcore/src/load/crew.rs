use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::declare;
use super::fields::{Fields, entries};
use super::node::Node;
use super::task::trimmed;
use super::values::{FromNode, scalar};
use crate::base::problem::{Located, Problem};
use crate::spec::{CrewSpec, Limits, Process};

#[rustfmt::skip]
pub(super) const UNSUPPORTED: &[&str] = &[
    "after_kickoff_callbacks", "before_kickoff_callbacks", "chat_llm", "checkpoint", "config",
    "function_calling_llm", "output_log_file", "prompt_file",
    "share_crew", "step_callback", "stream", "task_callback", "tool_failure_policy", "tracing",
    "trained_agents_file",
];

pub(super) fn read(node: &Node, spec: &mut CrewSpec, problems: &mut Vec<Problem>) {
    let Some(mut fields) = Fields::of("a crew", "crew.yaml", node, problems) else { return };
    spec.name = fields.optional::<String>("name").map(|name| name.trim().to_owned());
    spec.description = fields.optional("description").map(|text| trimmed(text).value);
    spec.process = fields.or_default("process");
    spec.llm = fields.optional("llm");
    spec.inputs = fields.or_default::<IndexMap<String, Value>>("inputs").into_iter().collect();
    spec.stubs = stubs(&mut fields);
    spec.mcp_config = fields.or_default("mcp_config");
    spec.manager_agent = fields.optional("manager_agent").map(trimmed);
    spec.manager_llm = fields.optional("manager_llm");
    spec.planning = fields.or_default("planning");
    spec.planning_llm = fields.optional("planning_llm");
    spec.limits = fields.or_default("limits");
    spec.max_rpm = fields.optional("max_rpm");
    spec.max_concurrency = fields.optional("max_concurrency");
    spec.task_order = fields.or_default::<Vec<_>>("task_order").into_iter().map(trimmed).collect();
    spec.secrets = fields.or_default("secrets");
    spec.not_secret = fields.or_default("not_secret");
    spec.verbose = fields.or_default("verbose");
    spec.cache = fields.or_default("cache");
    spec.knowledge = super::knowledge::read(&mut fields);
    if let Some(servers) = fields.node("mcp_servers") {
        read_named("server", servers, &mut spec.mcp_servers, fields.problems);
    }
    if let Some(tools) = fields.node("tools") {
        read_named("tool", tools, &mut spec.tools, fields.problems);
    }
    if let Some(agents) = fields.node("agents") {
        read_named("agent", agents, &mut spec.agents, fields.problems);
    }
    if let Some(tasks) = fields.node("tasks") {
        read_named("task", tasks, &mut spec.tasks, fields.problems);
    }
    fields.finish(UNSUPPORTED);
}

/// A flow computes with a tool's result, so `2.50` in one is a number.
pub fn stubs(fields: &mut Fields<'_>) -> Map<String, Value> {
    let written = fields.node("stubs").and_then(|stubs| entries("stubs", stubs, fields.problems)).unwrap_or_default();
    let result = |node: &Node| if node.text().is_some() { node.to_json() } else { node.to_data() };
    written.iter().map(|(tool, node)| (tool.trim().to_owned(), result(node))).collect()
}

fn read_named<T: FromNode + Default>(
    kind: &str,
    node: &Node,
    items: &mut IndexMap<String, Located<T>>,
    problems: &mut Vec<Problem>,
) {
    for (name, item) in entries(&format!("{kind}s"), node, problems).unwrap_or_default() {
        // An unreadable item keeps its name, so that references to it are not reported too.
        let value = T::from_node(name, item, problems).unwrap_or_default();
        declare(kind, name.trim().to_owned(), Located { value, place: name.place.clone() }, items, problems);
    }
}

#[doc(hidden)]
impl FromNode for Process {
    fn from_node(key: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<Self> {
        scalar(key, node, problems, "`sequential` or `hierarchical`", |text| match text.to_lowercase().as_str() {
            "sequential" => Some(Self::Sequential),
            "hierarchical" => Some(Self::Hierarchical),
            _ => None,
        })
    }
}

impl FromNode for Limits {
    fn from_node(key: &str, node: &Node, problems: &mut Vec<Problem>) -> Option<Self> {
        let mut fields = Fields::of("`limits`", key, node, problems)?;
        let limits = Self {
            max_total_tokens: fields.optional("max_total_tokens"),
            max_requests: fields.optional("max_requests"),
            max_tool_calls: fields.optional("max_tool_calls"),
            max_execution_time: fields.optional("max_execution_time"),
            max_cost: fields.optional("max_cost"),
        };
        fields.finish(&[]);
        Some(limits)
    }
}
