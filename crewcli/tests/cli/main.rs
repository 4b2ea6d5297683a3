//! The built `crew` binary, against a mock model and fake MCP servers, through real processes and sockets.

#![allow(clippy::unwrap_used, clippy::panic)]

mod approval_rules;
mod arguments;
mod back_end;
mod batches;
mod budgets;
mod builtin_tools;
mod catalogue;
mod checks;
mod clouds;
mod command_tools;
mod commands;
mod concurrency;
mod crewai_projects;
mod crewai_python;
mod crewai_tools;
mod delegation;
mod diagnosis;
mod docs;
mod downstream;
#[cfg(feature = "local")]
mod embedded_model;
mod evaluation;
mod first_release;
mod flows;
mod guards;
mod images;
mod journal;
mod kill_trial;
mod knowledge;
mod loading;
mod local_servers;
mod lockfile;
mod markdown;
mod mcp_config;
mod model_faults;
mod oauth;
mod openapi_tools;
#[cfg(feature = "otel")]
mod otlp;
mod pausing;
mod protocol;
mod providers;
mod python_tools;
mod recipes;
mod refusals;
mod remote_servers;
mod replaying;
mod research;
mod responses;
mod resuming;
#[path = "fixtures/flow/rounds.rs"]
mod rounds;
mod run_records;
mod scaffolds;
#[path = "../scenarios/mod.rs"]
mod scenarios;
mod secrets;
mod server_quirks;
mod service;
mod sheets;
mod strain;
mod surface;
mod tasks;
mod thinking;
mod tool_offers;
mod tool_results;
mod trials;
mod turns;
mod tutorials;
mod typed_output;
mod unfinished_replies;

use std::process::Command;

use crewtest::{MockModel, Project, Ran, Reply, Request};
use serde_json::{Value, json};

fn crew(project: &Project, arguments: &[&str]) -> Command {
    let mut command = project.command(env!("CARGO_BIN_EXE_crew"));
    command.args(arguments);
    command
}

fn run(project: &Project, model: &MockModel, flags: &[&str]) -> Ran {
    Ran::of(crew(project, &["run"]).args(flags).envs(model.variables()))
}

fn resume(project: &Project, model: &MockModel, flags: &[&str]) -> Ran {
    Ran::of(crew(project, &["resume"]).args(flags).envs(model.variables()))
}

/// Runs `crew` until `is_time`, and then kills it with SIGKILL.
fn kill_when(project: &Project, model: &MockModel, arguments: &[&str], is_time: impl Fn() -> bool) {
    let mut child = crew(project, arguments).envs(model.variables()).spawn().unwrap();
    crewtest::eventually("it is time to kill the run", is_time);
    child.kill().and_then(|()| child.wait()).unwrap();
}

/// Calls `tool` once in each task, and then answers with the task and the result.
fn calling(tool: &'static str, arguments: Value) -> MockModel {
    MockModel::answering(move |request| match request.results().first() {
        None => Reply::call(tool, arguments.clone()),
        Some(result) => Reply::say(&format!("{} {result}", asked(request))),
    })
}

/// `base`, with the keys of `more` laid over it.
fn with(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

fn agent(role: &str, more: Value) -> Value {
    with(json!({ "role": role, "goal": "Do well", "backstory": "Careful." }), more)
}

fn task(description: &str, more: Value) -> Value {
    with(json!({ "description": description, "expected_output": "A line." }), more)
}

/// Writes `crew.yaml`. JSON is YAML.
fn declare(project: &Project, crew: Value) {
    project.write("crew.yaml", serde_json::to_string_pretty(&crew).unwrap());
}

/// Declares one agent with `settings`, and one task.
fn solo(project: &Project, settings: Value) {
    declare(
        project,
        json!({ "agents": { "worker": agent("Worker", settings) }, "tasks": { "work": task("Work.", json!({})) } }),
    );
}

/// A project whose one agent has one fake server, called `fake`.
fn with_server(settings: Value, entry: Value) -> Project {
    let project = Project::empty();
    solo(&project, json!({ "mcps": [with(project.server("fake", settings), entry)] }));
    project
}

/// A project whose one agent has a fake server, with these tasks and settings of the crew.
fn with_tasks(tasks: Value, settings: Value) -> Project {
    let project = Project::empty();
    let worker = agent("Worker", json!({ "mcps": [project.server("fake", json!({}))] }));
    declare(&project, with(json!({ "agents": { "worker": worker }, "tasks": tasks }), settings));
    project
}

/// A project whose one agent has all of these `tools`.
fn with_tools(tools: Value) -> Project {
    let project = Project::empty();
    let names: Vec<_> = tools.as_object().unwrap().keys().collect();
    let agents = json!({ "worker": agent("Worker", json!({ "tools": names })) });
    declare(&project, json!({ "tools": tools, "agents": agents, "tasks": { "work": task("Work.", json!({})) } }));
    project
}

/// Runs a crew whose model makes these calls one after another. Returns their results, and the run's output.
fn results_of(project: &Project, calls: &[(&'static str, Value)]) -> (Vec<String>, Value) {
    let calls = calls.to_vec();
    let model = MockModel::answering(move |request| match calls.get(request.results().len()) {
        Some((tool, arguments)) => Reply::call(tool, arguments.clone()),
        None => Reply::say("Done"),
    });
    let output = run(project, &model, &["--json"]).exits(0).json();
    (model.last().results().into_iter().map(str::to_owned).collect(), output)
}

/// The first line of the task in a request.
fn asked(request: &Request) -> &str {
    request.prompt().rsplit("Your task: ").next().unwrap().lines().next().unwrap()
}

/// Answers each task with "did TASK", unless `special` has a reply.
fn obliging(special: impl Fn(&str, &Request) -> Option<Reply> + Send + Sync + 'static) -> MockModel {
    MockModel::answering(move |request| {
        special(asked(request), request).unwrap_or_else(|| Reply::say(&format!("did {}", asked(request))))
    })
}

/// The first request for `task`.
fn request_for(model: &MockModel, task: &str) -> Request {
    model.requests().into_iter().find(|request| asked(request) == task).unwrap()
}

/// One field of each task in a list.
fn each(tasks: &Value, field: &str) -> Value {
    tasks.as_array().unwrap().iter().map(|task| task[field].clone()).collect()
}
