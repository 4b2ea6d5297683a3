//! What to use here in place of something of CrewAI's.

use super::node::Node;
use crate::base::problem::{Problem, ProblemKind, with_kind};
use crate::base::text::excerpt;

pub const SET_CREW_PYTHON: &str =
    "set CREW_PYTHON to the project's interpreter, such as .venv/bin/python, to run its own code";

/// The fix for a key that has no effect, or for one that refers to Python.
pub(super) fn of_key(key: &str) -> &'static str {
    match key {
        "memory" | "embedder" | "knowledge" | "knowledge_sources" | "knowledge_config" | "input_files" | "skills"
        | "a2a" => "write it as plain settings in crew.yaml",
        "callback"
        | "callbacks"
        | "step_callback"
        | "task_callback"
        | "before_kickoff_callbacks"
        | "after_kickoff_callbacks" => "use `Hooks` in Rust, or follow the events of the run",
        "checkpoint" => "remove it: every run is journalled, and `crew resume` goes on with one",
        "output_log_file" | "tracing" | "stream" => "follow the events of the run",
        "allow_code_execution" | "code_execution_mode" | "apps" => "add an MCP server that does its job to `mcps`",
        "frequency_penalty" | "logit_bias" | "presence_penalty" | "seed" | "stop" | "thinking" | "top_k" => {
            "put it under `extra_body`, as the provider's API names it"
        }
        "multimodal" => "set `vision` on the model",
        "reasoning" | "planning" | "planning_config" | "max_reasoning_attempts" => "set `planning: true` on the crew",
        "max_retry_limit" => "set `max_retries` on the model: requests are retried here, and never whole tasks",
        "output_json" | "output_pydantic" | "response_model" => "give the task `output_json`, with a JSON Schema",
        "guardrail" | "guardrails" => "give the task a `guardrail` in plain language, or register a function in Rust",
        "condition" => "give the task a `condition` that is an expression; until then it always runs",
        _ => "remove it",
    }
}

/// The fix for a tool that is Python.
pub fn of_tool(name: &str) -> &'static str {
    let name = name.to_lowercase().replace('_', "");
    let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    if has(&["scrape", "websitesearch", "crawl"]) {
        "use the built-in `fetch` in `tools`"
    } else if has(&["fileread", "filewrite", "directory"]) {
        "use the built-in `files` in `tools`"
    } else if has(&["serper", "tavily", "exasearch", "bravesearch"]) {
        "use the built-in `SerperDevTool` in `tools`, or add a search server to `mcps`"
    } else {
        "declare a `python` file or a `command` under `tools` in crew.yaml, or add an MCP server that does its job to `mcps`"
    }
}

/// Warns if `node` is `{"python": "module.name"}`.
pub(super) fn is_python(key: &str, node: &Node, problems: &mut Vec<Problem>) -> bool {
    let is_users_map = ["env", "headers", "inputs", "arguments", "roles"].contains(&key);
    let Some(code) = node.get("python").and_then(Node::text).filter(|_| !is_users_map) else { return false };
    // Without its filter, a server would offer more than was meant.
    let fault = format!("`{key}` is the Python `{}`, which does not run here", excerpt(code, 80));
    problems.push(match key {
        "tool_filter" => node.place.error(fault, "write it as `allowed_tool_names` and `blocked_tool_names`"),
        _ => with_kind(node.place.warning(fault + ", so it is left out", of_key(key)), ProblemKind::PythonCode),
    });
    true
}
