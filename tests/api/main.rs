//! The library, as a Rust program uses it.

#![allow(clippy::unwrap_used, clippy::panic)]

mod adapter;
mod citations;
mod defining;
mod examples;
#[cfg(feature = "tools")]
mod fetch;
#[cfg(feature = "tools")]
mod files;
#[cfg(feature = "flow")]
mod flow_properties;
#[cfg(all(feature = "flow", feature = "journal"))]
mod flows;
mod hooks;
mod journal;
#[cfg(feature = "knowledge")]
mod knowledge;
mod layers;
mod orchestration;
mod people;
mod properties;
mod reply_properties;
mod running;
mod secret_guess;
#[cfg(feature = "serve")]
mod service;
mod sessions;
mod steps;
mod tool_search;
mod tools;
mod trials;
mod wire_properties;
mod wrapped;

use crewkit::prelude::*;
use crewkit::testing::ScriptedModel;
use crewtest::Project;

fn worker() -> Agent {
    Agent::new("Worker", "Do well", "Careful.")
}

/// A crew of one agent and one task.
fn solo(agent: Agent) -> crewkit::CrewBuilder {
    Crew::builder().agent(agent).task(Task::new("Work.", "A line."))
}

/// A fake server called `name`, which keeps its log in `project`.
fn fake(project: &Project, name: &str, settings: Value) -> McpServerStdio {
    let entry = project.server(name, settings);
    McpServerStdio::new(entry["command"].as_str().unwrap()).arg(entry["args"][0].as_str().unwrap()).name(name)
}

fn offered(model: &ScriptedModel, request: usize) -> Vec<String> {
    model.requests()[request].tools.iter().map(|tool| tool.name().to_owned()).collect()
}

/// The tool results in the last request.
fn results(model: &ScriptedModel) -> Vec<String> {
    let messages = model.requests().pop().unwrap().messages;
    messages
        .iter()
        .filter(|message| matches!(message, crewkit::Message::Tool(_)))
        .map(|message| message.text().to_owned())
        .collect()
}
