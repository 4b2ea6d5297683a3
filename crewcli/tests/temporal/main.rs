//! The built binary against a real Temporal server. `scripts/full` installs that, and runs this.

#![allow(clippy::unwrap_used, clippy::panic)]

mod back_end;
mod faults;
mod flows;
mod history;
mod knowledge;
mod library;
#[path = "../cli/fixtures/flow/rounds.rs"]
mod rounds;
mod runs;
#[path = "../scenarios/mod.rs"]
mod scenarios;
mod service;

use std::process::{Command, Stdio};

use crewtest::{MockModel, Project, Ran, Reply, Request, Running, TemporalServer};
use serde_json::{Value, json};

/// A project, a scripted model and a server of their own.
struct Stage {
    server: TemporalServer,
    project: Project,
    model: MockModel,
}

impl Stage {
    fn new(settings: &[&str], model: MockModel) -> Self {
        Self { server: TemporalServer::start(settings), project: Project::empty(), model }
    }

    /// Declares `crew`, with a `worker` that has a fake server. `entry` is laid over that server's settings.
    fn declare(&self, mut crew: Value, entry: Value) {
        let mut server = self.project.server("fake", json!({}));
        server.as_object_mut().unwrap().extend(entry.as_object().unwrap().clone());
        crew["agents"]["worker"] =
            json!({ "role": "Worker", "goal": "G", "backstory": "B", "max_iter": 1000, "mcps": [server] });
        self.project.write("crew.yaml", crew.to_string());
    }

    /// Without the model, which only workers have.
    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.project.command(env!("CARGO_BIN_EXE_crew"));
        command.args(arguments).args(["--temporal", &self.server.address]);
        command
    }

    fn crew(&self, arguments: &[&str]) -> Ran {
        Ran::of(&mut self.command(arguments))
    }

    fn worker(&self) -> Running {
        Running::start(self.command(&["worker"]).envs(self.model.variables()).stderr(Stdio::null()))
    }

    fn detach(&self) -> String {
        self.crew(&["run", "--detach"]).exits(0).stdout.trim().to_owned()
    }

    fn calls(&self) -> usize {
        self.project.logged("fake", "call").len()
    }
}

fn task(description: &str, mut more: Value) -> Value {
    (more["description"], more["expected_output"]) = (json!(description), json!("E"));
    more
}

fn one_task() -> Value {
    json!({ "tasks": { "work": task("Work.", json!({})) } })
}

fn asked(request: &Request) -> &str {
    request.prompt().rsplit("Your task: ").next().unwrap().lines().next().unwrap()
}

/// Makes these calls one after another in each task, and then answers with their results.
fn calling(calls: Vec<(&'static str, Value)>) -> MockModel {
    MockModel::answering(move |request| match calls.get(request.results().len()) {
        Some((tool, arguments)) => Reply::call(tool, arguments.clone()),
        None => Reply::say(&request.results().join("+")),
    })
}
