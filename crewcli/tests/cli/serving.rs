//! `crew serve`.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command};

use crewtest::{MockModel, Project, Ran, Reply, assert_has, assert_lacks, eventually};
use serde_json::{Value, json};

use crate::{agent, crew, declare, obliging, run, solo, task, with_tasks};

const TOKEN: &str = "a-token-of-good-length";

struct Served {
    process: Child,
    url: String,
}

impl Served {
    fn start(command: &mut Command) -> Self {
        let mut process = command.spawn().unwrap();
        let mut lines = BufReader::new(process.stderr.take().unwrap()).lines();
        let greeting = lines.next().unwrap().unwrap();
        std::thread::spawn(|| lines.count());
        Self { process, url: greeting.strip_prefix("Serving MCP at ").unwrap().replace("0.0.0.0", "127.0.0.1") }
    }

    fn call(&self, arguments: Value) -> Ran {
        Ran::of(&mut crew(&Project::empty(), &["mcp", "call", &self.url, "tide_desk", &arguments.to_string()]))
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

fn tide_desk() -> Project {
    let tasks = json!({ "look": task("Look at {port}.", json!({})), "tell": task("Tell {who}.", json!({})) });
    with_tasks(tasks, json!({ "name": "tide desk", "description": "Knows the tides.", "inputs": { "who": "all" } }))
}

#[test]
fn another_crew_is_offered_one_tool_that_takes_the_inputs_and_reports_progress() {
    let (inner, inner_model) = (tide_desk(), obliging(|_, _| None));
    let environment: Value = inner_model.variables().into_iter().collect();
    let outer = Project::empty();
    solo(
        &outer,
        json!({ "mcps": [{ "name": "it", "command": "crew", "args": ["serve", inner.path()], "env": environment }] }),
    );
    let calls =
        [json!({ "port": "Hull" }), json!({}), json!({ "prot": "Hull" })].map(|inputs| ("it_tide_desk", inputs));
    let model = MockModel::new([Reply::calls(calls), Reply::say("Done")]);

    run(&outer, &model, &["--events", "events.jsonl"]).exits(0);

    let tool = &model.request(0).body["tools"][0]["function"];
    assert_eq!((&tool["description"], &tool["parameters"]["required"]), (&json!("Knows the tides."), &json!(["port"])));
    assert_eq!(model.last().results()[0], "did Tell all.");
    assert_has(model.last().results()[1..].concat(), &["`port` is missing", "there is no `prot`"]);
    assert_has(outer.read("events.jsonl"), &[r#""progress":2.0,"total":2.0,"message":"tell: done""#]);
    inner.assert_stopped("fake");
}

#[test]
fn a_call_past_the_bound_is_refused_and_a_cancelled_one_frees_its_place() {
    for version in ["2025-11-25", "2026-07-28"] {
        let (project, model) = (tide_desk(), obliging(|task, _| task.contains("Slow").then(Reply::hang)));
        let served =
            Served::start(crew(&project, &["serve", "--http", "0", "--concurrency", "1"]).envs(model.variables()));
        let caller = Project::empty();
        solo(&caller, json!({ "mcps": [{ "name": "it", "url": served.url, "protocol_version": version }] }));
        let caller_model = MockModel::new([Reply::call("it_tide_desk", json!({ "port": "Slow" }))]);
        let slow = crew(&caller, &["run"]).envs(caller_model.variables()).spawn().unwrap();
        eventually("the served crew is at work", || !model.requests().is_empty());

        let refused = served.call(json!({ "port": "Hull" })).exits(1);
        assert_has(refused.stdout + &refused.stderr, &["is busy", "concurrent runs is 1"]);

        Command::new("kill").args(["-INT", &slow.id().to_string()]).status().unwrap();
        Ran::from(slow.wait_with_output().unwrap()).exits(130);
        project.assert_stopped("fake");
        assert_has(served.call(json!({ "port": "Hull" })).exits(0).stdout, &["did Tell all."]);
    }
}

#[test]
fn a_server_that_is_told_to_stop_leaves_no_process_of_a_run() {
    let (project, model) = (tide_desk(), MockModel::new([Reply::hang()]));
    let served = Served::start(crew(&project, &["serve", "--http", "0"]).envs(model.variables()));
    std::thread::scope(|scope| {
        scope.spawn(|| served.call(json!({ "port": "Hull" })).exits(1));
        eventually("the served crew is at work", || !model.requests().is_empty());
        Command::new("kill").arg(served.process.id().to_string()).status().unwrap();
    });
    project.assert_stopped("fake");
}

#[test]
fn beyond_loopback_it_needs_a_token_and_then_demands_it() {
    let (project, model) = (tide_desk(), obliging(|_, _| None));
    let serve = || crew(&project, &["serve", "--http", "0.0.0.0:0"]);
    assert_has(Ran::of(&mut serve()).exits(2).stderr, &["CREW_SERVE_TOKEN"]);
    assert_has(Ran::of(serve().env("CREW_SERVE_TOKEN", "short")).exits(2).stderr, &["16 or more"]);

    project.write(".env", format!("CREW_SERVE_TOKEN={TOKEN}"));
    let served = Served::start(serve().envs(model.variables()));

    let right = format!("Bearer {TOKEN}");
    for (headers, code, said) in [
        (json!({}), 1, "401"),
        (json!({ "Authorization": "Bearer a-token-of-good-lengtH" }), 1, "401"),
        (json!({ "Authorization": right, "Origin": "https://example.com" }), 1, "403"),
        (json!({ "Authorization": right }), 0, "did Tell all."),
    ] {
        let caller = Project::empty();
        solo(&caller, json!({ "mcps": [{ "name": "it", "url": served.url, "headers": headers }] }));
        let ran = Ran::of(&mut crew(&caller, &["mcp", "call", "it", "tide_desk", r#"{"port": "Hull"}"#])).exits(code);
        assert_has(ran.stdout + &ran.stderr, &[said]);
    }
    assert_eq!(model.requests().len(), 2);
}

#[test]
fn a_crew_that_reaches_itself_stops_at_a_depth_of_three() {
    let model = MockModel::answering(|request| match request.results().first() {
        None => Reply::call("me_crew", json!({})),
        Some(result) => Reply::say(&format!("> {result}")),
    });
    let (project, environment) = (Project::empty(), model.variables().into_iter().collect::<Value>());
    let worker = agent(
        "Worker",
        json!({ "mcps": [{ "name": "me", "command": "crew", "args": ["serve"], "env": environment }] }),
    );
    declare(&project, json!({ "agents": { "worker": worker }, "tasks": { "work": task("Work.", json!({})) } }));

    let answer = run(&project, &model, &[]).exits(0).stdout;

    assert_has(&answer, &["> > > > ", "to a depth of 3"]);
    assert_lacks(answer, "> > > > > ");
}
