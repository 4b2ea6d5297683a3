//! The checks that need the whole crew. Files, builders and macros all pass through them.

use super::sources::Wiring;
use super::validate_server::{check_filter, check_server, check_url};
use super::validate_task::check_task;
use super::{approval, knowledge, template};
use crate::base::problem::{Located, Problem};
use crate::base::text::suggest;
use crate::spec::{AgentSpec, CrewSpec, LlmSpec, McpEntry};

/// Checks structure and names, and resolves each agent's tools. Reads neither files nor the environment.
pub fn validate(spec: &CrewSpec, problems: &mut Vec<Problem>) -> Wiring {
    check_staff(spec, problems);
    problems.extend(knowledge::check(&spec.knowledge));
    problems.extend([&spec.llm, &spec.manager_llm, &spec.planning_llm].into_iter().flatten().flat_map(check_llm));
    for agent in spec.agents.values() {
        check_agent(agent, problems);
        problems.extend(agent.mcp_tools.iter().filter_map(|names| check_mcp_tools(spec, names)));
    }
    for (index, (name, task)) in spec.tasks.iter().enumerate() {
        check_task(spec, index, name, task, problems);
        problems.extend([&task.description, &task.expected_output].into_iter().flat_map(check_paths));
    }
    let named = spec.mcp_servers.values().map(|server| (&server.value, &server.place));
    let inline = spec.agents.values().flat_map(|agent| &agent.mcps).filter_map(|entry| match &entry.value {
        McpEntry::Inline(server) => Some((&**server, &entry.place)),
        McpEntry::Named(_) => None,
    });
    // An entry that could not be read has a fault of its own.
    let declared =
        spec.tools.values().filter(|tool| tool.0.endpoint.wraps.is_some()).map(|tool| (&tool.0, &tool.place));
    let toolboxes = spec.agents.values().map(|agent| &agent.tools).chain(spec.tasks.values().map(|task| &task.tools));
    let given =
        toolboxes.flatten().filter_map(|tool| tool.wrapped.as_deref()).filter(|server| server.endpoint.wraps.is_some());
    let given = given.map(|server| (&server.value, &server.place));
    for (server, place) in named.chain(inline).chain(declared).chain(given) {
        problems.extend(check_server(server, place));
        check_filter(spec, server, place, problems);
    }
    let wiring = Wiring::new(spec, problems);
    for material in spec.tasks.values().flat_map(|task| task.materials()) {
        let name = material.server();
        if wiring.of_server(name).is_none() {
            let servers = wiring.distinct_servers().map(|index| wiring.sources[index].name.as_str());
            let fix = suggest(name, servers, "declare it under `mcp_servers`");
            problems.push(material.place.error(format!("there is no MCP server named `{name}`"), fix));
        }
    }
    wiring
}

/// Apart from [`validate`], because a project with only servers can still have them listed and called.
pub fn check_has_tasks(spec: &CrewSpec) -> Option<Problem> {
    let fix = "add one with a description, an expected_output and an agent";
    spec.tasks.is_empty().then(|| spec.place.error("the crew has no tasks", fix))
}

/// A path in braces looks as if it would be filled, as it would in a `condition`.
fn check_paths(text: &Located<String>) -> impl Iterator<Item = Problem> {
    let fix = |path: &str| match path.split_once('.')?.0 {
        "tasks" | "previous" | "outputs" => Some("remove it: a task is given the answers that its `context` names"),
        "inputs" | "state" => Some("write only the input's name in the braces"),
        "item" => Some("write `{item}`, which is the whole item"),
        _ => None,
    };
    let fault = |path| format!("`{{{path}}}` is not filled in, so the model gets it as it is written");
    template::loose_names(text).filter_map(move |path| Some(text.place.warning(fault(path), fix(path)?)))
}

fn check_agent(agent: &AgentSpec, problems: &mut Vec<Problem>) {
    problems.extend([&agent.role, &agent.goal, &agent.backstory].into_iter().flat_map(check_paths));
    problems.extend(agent.llm.iter().flat_map(check_llm));
    problems.extend(knowledge::check(&agent.knowledge));
    problems.extend(agent.approval_rules.iter().filter_map(approval::check));
    if let Some(format) = &agent.date_format
        && let Err(error) = jiff::fmt::strtime::format(agent.date_format(), &jiff::ZonedDateTime::default())
    {
        problems.push(format.place.error(format!("`date_format` is not valid: {error}"), "write one such as %Y-%m-%d"));
    }
}

fn check_mcp_tools(spec: &CrewSpec, names: &Located<Vec<String>>) -> Option<Problem> {
    if spec.mcp_servers.is_empty() {
        let fix = "declare a server under `mcp_servers`, or in a `#[mcp_servers]` method";
        return Some(names.place.error("`mcp_tools` takes tools from the crew's servers, and it has none", fix));
    }
    let fix = "name the tools to take, or write \"*\" for all";
    names.is_empty().then(|| names.place.warning("`mcp_tools` is empty, which takes no tool", fix))
}

fn check_llm(Located { value: llm, place }: &Located<LlmSpec>) -> Option<Problem> {
    llm.chain().into_iter().find_map(|llm| {
        let mut prices = llm
            .price
            .iter()
            .flat_map(|price| [Some(price.input), Some(price.output), price.cached_input, price.cache_write])
            .flatten();
        let conversation = ["messages", "input", "contents"].into_iter().find(|key| llm.extra_body.contains_key(*key));
        if llm.model.trim().is_empty() {
            Some(place.error("`llm` names no model", "set `model`, such as openai/gpt-6-luna"))
        } else if prices.any(|price| !price.is_finite() || price < 0.0) {
            Some(place.error("a `price` must be 0 or more", "write what a million tokens cost"))
        } else if let Some(key) = conversation {
            Some(place.error(format!("`extra_body` cannot replace `{key}`, which is the conversation"), "remove it"))
        } else {
            check_url(llm.base_url.as_ref()?, place)
        }
    })
}

fn check_staff(spec: &CrewSpec, problems: &mut Vec<Problem>) {
    let is_managed = spec.manager().is_some();
    let place = &spec.place;
    if let Some(name) = spec.manager_agent.as_ref().filter(|name| !spec.agents.contains_key(&name.value)) {
        let fix = suggest(name, spec.agents.keys().map(String::as_str), "declare that agent");
        problems.push(name.place.error(format!("`manager_agent` names `{}`, which does not exist", name.value), fix));
    }
    if is_managed && spec.workers().next().is_none() {
        problems.push(place.error("the manager has no agent to delegate to", "declare one"));
    }
    let idle = [
        (spec.manager_agent.is_some() && !is_managed, "`manager_agent`", "set `process: hierarchical`"),
        (spec.manager_llm.is_some() && !is_managed, "`manager_llm`", "set `process: hierarchical`"),
        (
            spec.manager_llm.is_some() && spec.manager_agent.is_some(),
            "`manager_llm`",
            "set `llm` on the `manager_agent`",
        ),
        (spec.planning_llm.is_some() && !spec.planning, "`planning_llm`", "set `planning: true`"),
    ];
    let idle = idle.into_iter().filter(|(applies, ..)| *applies);
    problems.extend(
        idle.map(|(_, key, fix)| place.warning(format!("{key} has no effect"), format!("{fix}, or remove it"))),
    );
    if spec.limits.max_cost.is_some_and(|cost| cost.is_nan() || cost <= 0.0) {
        problems.push(place.error("`max_cost` must be above 0", "raise it, or remove it"));
    }
}
