//! What a CrewAI project's `crew.py` sets and its YAML does not. Nothing is taken from it: each piece is only named.

use super::files::SourceFile;
use super::replacements;
use crate::base::problem::{Place, Problem};
use crate::base::text::quoted;
use crate::spec::{CrewSpec, Process};

/// Arguments that only tie a method to its YAML, or change what is printed.
const HARMLESS: [&str; 4] = ["config", "agents", "tasks", "verbose"];
const HOOKS: [&str; 5] = ["before_kickoff", "after_kickoff", "llm", "tool", "callback"];

struct Method<'a> {
    decorator: &'a str,
    name: &'a str,
    place: Place,
    /// The keyword arguments of the `Agent(…)`, `Task(…)` or `Crew(…)` that it makes, with the start of each value.
    arguments: Vec<(&'a str, &'a str, Place)>,
}

pub(super) fn missing_pieces(file: &SourceFile, spec: &CrewSpec) -> Vec<Problem> {
    let methods = methods(file);
    let mut problems: Vec<_> = methods.iter().flat_map(|method| method.missing_pieces(spec)).collect();
    let tasks: Vec<_> = methods.iter().filter(|method| method.decorator == "task").collect();
    let order = || tasks.iter().map(|method| method.name).filter(|name| spec.tasks.contains_key(*name));
    if let Some(first) = tasks.first().filter(|_| spec.task_order.is_empty() && !order().eq(spec.tasks.keys())) {
        let fault =
            format!("CrewAI runs {} in that order, and here every task in the YAML runs, as written", quoted(order()));
        problems.push(first.place.warning(fault, "list the tasks to run under `task_order` in crew.yaml"));
    }
    if let Some(line) = file.text.lines().position(|line| line.trim_start().starts_with("mcp_server_params"))
        && spec.mcp_servers.is_empty()
    {
        let fix = "declare them under `mcp_servers` in crew.yaml, and name them in each agent's `mcps`";
        problems
            .push(Place::file(&file.name).at_line(line as u64 + 1).warning("these MCP servers are set in Python", fix));
    }
    problems
}

impl Method<'_> {
    fn missing_pieces(&self, spec: &CrewSpec) -> Vec<Problem> {
        let Self { decorator, name, .. } = *self;
        let (entry, section) = match decorator {
            "agent" => (spec.agents.get(name).map(|agent| serde_json::json!(agent)), "agents"),
            "task" => (spec.tasks.get(name).map(|task| serde_json::json!(task)), "tasks"),
            "crew" => (Some(serde_json::json!(spec)), ""),
            _ if HOOKS.contains(&decorator) => {
                let fix = match decorator {
                    "llm" => "write the model's settings as `llm` in crew.yaml",
                    "tool" => replacements::of_tool(name),
                    _ => replacements::of_key("callback"),
                };
                return vec![
                    self.place
                        .warning(format!("the @{decorator} method `{name}` is Python, and does not run here"), fix),
                ];
            }
            _ => return Vec::new(),
        };
        let Some(entry) = entry else {
            let fault = format!(
                "the {decorator} `{name}` has no entry of that name in the YAML, so what Python sets for it is missing"
            );
            return vec![self.place.warning(fault, format!("declare it under `{section}` in crew.yaml"))];
        };
        let is_missing = |(key, value, _): &&(&str, &str, Place)| match *key {
            _ if HARMLESS.contains(key) || ["False", "None", "[]"].iter().any(|nothing| value.starts_with(nothing)) => {
                false
            }
            "process" => value.contains("hierarchical") && spec.process != Process::Hierarchical,
            "tools" if !entry["mcps"].as_array().is_none_or(Vec::is_empty) => false,
            key => is_unset(&entry[own_key(key)]),
        };
        let problem = |(key, value, place): &(&str, &str, Place)| {
            let path = if section.is_empty() { String::new() } else { format!(" under `{section}: {name}:`") };
            let fix = match (entry.get(own_key(key)), *key) {
                (_, "tools") => format!("{}{path} in crew.yaml", replacements::of_tool(value)),
                (Some(_), _) => format!("set `{}`{path} in crew.yaml", own_key(key)),
                (None, _) => replacements::of_key(key).replace("remove it", "there is nothing like it here"),
            };
            place.warning(format!("`{key}` of the {decorator} `{name}` is set in Python, so it is missing here"), fix)
        };
        self.arguments.iter().filter(is_missing).map(problem).collect()
    }
}

fn own_key(key: &str) -> &str {
    match key {
        "output_pydantic" | "response_model" => "output_json",
        "guardrail" => "guardrails",
        same => same,
    }
}

fn is_unset(value: &serde_json::Value) -> bool {
    value.is_null() || *value == false || value.as_array().is_some_and(Vec::is_empty)
}

/// The decorated methods, as far as a reading of names and brackets shows them.
fn methods(file: &SourceFile) -> Vec<Method<'_>> {
    let mut methods = Vec::<Method<'_>>::new();
    let mut decorator = "";
    let mut depth = 0usize;
    for (number, line) in (1..).zip(file.text.lines()) {
        let place = Place::file(&file.name).at_line(number);
        let code = line.split('#').next().unwrap_or_default().trim();
        if let Some(name) = code.strip_prefix('@') {
            decorator = name;
        } else if let Some((name, _)) = code.strip_prefix("def ").and_then(|rest| rest.split_once('(')) {
            methods.push(Method {
                decorator: std::mem::take(&mut decorator),
                name: name.trim(),
                place,
                arguments: Vec::new(),
            });
            depth = 0;
        } else if let Some(method) = methods.last_mut() {
            for (at, mark) in code.match_indices(['(', '[', '{', ')', ']', '}', '=']) {
                let before = code[..at].trim_end();
                let after = code[at + 1..].trim_start();
                let word = before.rsplit(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default();
                match mark {
                    "=" if depth == 1 && !word.is_empty() && !after.starts_with('=') => {
                        method.arguments.push((word, after, place.clone()))
                    }
                    "(" | "[" | "{" if depth > 0 || ["Agent", "Task", "ConditionalTask", "Crew"].contains(&word) => {
                        depth += 1
                    }
                    ")" | "]" | "}" => depth = depth.saturating_sub(1),
                    _ => {}
                }
            }
        }
    }
    methods
}
