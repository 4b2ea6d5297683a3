//! Flows, from their files.

mod actions;
mod cases;
mod commands;
mod expressions;
mod failures;
mod feedback;
mod loading;
mod resuming;
mod scheduling;
mod stored;

use crewtest::{MockModel, Project, Ran};
use serde_json::{Value, json};

use crate::{agent, each, rounds, run, with};

/// Writes `flow.yaml`, with a fake server called `fake`.
fn declare(project: &Project, methods: Value, settings: Value) {
    let servers = json!({ "fake": project.server("fake", json!({})) });
    let flow = with(json!({ "name": "trial", "mcp_servers": servers, "methods": methods }), settings);
    project.write("flow.yaml", serde_json::to_string_pretty(&flow).unwrap());
}

fn flow(methods: Value, settings: Value) -> Project {
    let project = Project::empty();
    declare(&project, methods, settings);
    project
}

/// A method that gives the value of `cel`.
fn gives(cel: &str, more: Value) -> Value {
    with(json!({ "do": { "call": "expression", "expr": cel } }), more)
}

/// A method that calls a tool of the fake server.
fn calls(tool: &str, arguments: Value, more: Value) -> Value {
    with(json!({ "do": { "call": "tool", "ref": format!("fake/{tool}"), "with": arguments } }), more)
}

/// A method that asks an agent.
fn asks(input: &str, more: Value) -> Value {
    with(json!({ "do": { "call": "agent", "with": agent("Clerk", json!({ "input": input })) } }), more)
}

fn start() -> Value {
    json!({ "start": true })
}

fn after(condition: impl Into<Value>) -> Value {
    json!({ "listen": condition.into() })
}

fn state(default: Value) -> Value {
    json!({ "state": { "type": "dict", "default": default } })
}

/// The arguments that make the tool `raw` fail.
fn an_error(text: &str) -> Value {
    json!({ "result": { "isError": true, "content": [{ "type": "text", "text": text }] } })
}

/// Runs a flow that needs no model.
fn ran(project: &Project) -> Ran {
    run(project, &MockModel::new([]), &["--json"])
}

/// The methods of a run, in the order in which they finished.
fn path(output: &Value) -> Value {
    each(&output["methods"], "name")
}

fn result(output: &Value) -> &Value {
    if output["json"].is_null() { &output["raw"] } else { &output["json"] }
}
