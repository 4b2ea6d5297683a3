//! The served crew as an MCP tool.

use std::process::Command;

use crewtest::{MockModel, Project, Ran, Reply, Served, assert_has, assert_lacks, eventually};
use serde_json::{Value, json};

use super::{TOKEN, serve};
use crate::{agent, crew, declare, obliging, run, solo, task, with_tasks};

fn mcp_url(served: &Served) -> String {
    format!("{}/mcp", served.url)
}

fn call(served: &Served, arguments: Value) -> Ran {
    Ran::of(&mut crew(&Project::empty(), &["mcp", "call", &mcp_url(served), "tide_desk", &arguments.to_string()]))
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
fn a_call_past_the_queue_is_refused_and_a_cancelled_one_frees_its_place() {
    for version in ["2025-11-25", "2026-07-28"] {
        let (project, model) = (tide_desk(), obliging(|task, _| task.contains("Slow").then(Reply::hang)));
        let served = serve(&project, &model, &["--concurrency", "1", "--queue", "0"]);
        let caller = Project::empty();
        solo(&caller, json!({ "mcps": [{ "name": "it", "url": mcp_url(&served), "protocol_version": version }] }));
        let caller_model = MockModel::new([Reply::call("it_tide_desk", json!({ "port": "Slow" }))]);
        let slow = crew(&caller, &["run"]).envs(caller_model.variables()).spawn().unwrap();
        eventually("the served crew is at work", || !model.requests().is_empty());

        let refused = call(&served, json!({ "port": "Hull" })).exits(1);
        assert_has(refused.stdout + &refused.stderr, &["is busy", "the queue is full"]);

        Command::new("kill").args(["-INT", &slow.id().to_string()]).status().unwrap();
        Ran::from(slow.wait_with_output().unwrap()).exits(130);
        project.assert_stopped("fake");
        eventually("its run is cancelled", || served.get("/v1/runs").1["runs"][0]["status"] == "cancelled");
        assert_has(call(&served, json!({ "port": "Hull" })).exits(0).stdout, &["did Tell all."]);
    }
}

#[test]
fn a_server_that_is_told_to_stop_leaves_no_process_of_a_run() {
    let (project, model) = (tide_desk(), MockModel::new([Reply::hang()]));
    let served = serve(&project, &model, &[]);
    std::thread::scope(|scope| {
        scope.spawn(|| call(&served, json!({ "port": "Hull" })).exits(1));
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
        solo(&caller, json!({ "mcps": [{ "name": "it", "url": mcp_url(&served), "headers": headers }] }));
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

#[test]
fn a_call_that_pauses_with_nobody_to_ask_is_a_job_in_the_inbox() {
    let project = crewtest::desk::project();
    let served = serve(&project, &crewtest::desk::model(), &[]);

    let ran = Ran::of(&mut crew(&project, &["mcp", "call", &mcp_url(&served), "desk", r#"{"message": "refund 7"}"#]));

    let paused = served.get("/v1/runs?status=paused").1["runs"][0].take();
    assert_has(ran.stdout + &ran.stderr, &[paused["run_id"].as_str().unwrap(), "needs approval"]);
    assert_eq!(served.answer(&paused, json!({ "decision": "approve" })).1["status"], "completed");
}

#[test]
fn a_client_that_ends_its_session_has_its_run_cancelled() {
    let (project, model) = (tide_desk(), MockModel::new([Reply::hang()]));
    let served = serve(&project, &model, &[]);
    let client = served.with("Accept", "application/json, text/event-stream");
    let hello =
        json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": { "name": "it", "version": "1" } });
    let initialize = json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello });
    let greeting = client.request("POST", "/mcp").json(&initialize).send().unwrap();
    let client = client.with("Mcp-Session-Id", greeting.headers()["mcp-session-id"].to_str().unwrap());
    client.post("/mcp", json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
    let params = json!({ "name": "tide_desk", "arguments": { "port": "Hull" } });
    let call = json!({ "jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": params });
    let _open = client.request("POST", "/mcp").json(&call).send().unwrap();
    eventually("the served crew is at work", || !model.requests().is_empty());

    client.request("DELETE", "/mcp").send().unwrap();

    eventually("its run is cancelled", || served.get("/v1/runs").1["runs"][0]["status"] == "cancelled");
}
