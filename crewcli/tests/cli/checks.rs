//! Guardrails, reviews and `require_tool_use`, and what needs a person when there is none.

use crewtest::{MockModel, Project, Ran, Reply, assert_has};
use serde_json::{Value, json};

use crate::{agent, crew, declare, each, run, task, with_server, with_tasks};

fn checked(settings: Value) -> Project {
    with_tasks(json!({ "facts": task("Find.", json!({})), "work": task("Work.", settings) }), json!({}))
}

#[test]
fn a_guardrail_sends_the_answer_back_into_the_same_conversation() {
    let project = checked(json!({ "guardrail": "No more than {limit} words", "output_file": "out.md" }));
    let model = MockModel::new(["The facts", "Far too long", "Cut it down.", "Short", "**APPROVED**"].map(Reply::say));

    let ran = run(&project, &model, &["-i", "limit=2"]).exits(0);

    assert_has(model.request(2).prompt(), &["No more than 2 words", "Far too long"]);
    let retry = model.request(3);
    assert_has(retry.prompt(), &["The facts", "Work."]);
    assert_eq!(retry.said_by("assistant"), ["Far too long"]);
    assert_has(retry.said_by("user")[1], &["Cut it down."]);
    assert_eq!((ran.stdout.trim(), project.read("out.md").trim()), ("Short", "Short"));
}

#[test]
fn when_retries_run_out_the_task_fails_and_its_draft_is_kept() {
    let project = checked(json!({ "guardrails": ["Be kind"], "guardrail_max_retries": 1, "output_file": "out.md" }));
    let model = MockModel::new(
        ["The facts", "Rude", "Not approved", "Ruder", "APPROVED, but only if it is kinder"].map(Reply::say),
    );

    let output = run(&project, &model, &["--json"]).exits(1).json();

    assert_has(&output["error"], &["work", "guardrail", "kinder"]);
    assert_eq!((&output["raw"], &output["unfinished_tasks"][0]["raw"]), (&json!("The facts"), &json!("Ruder")));
    assert!(!project.path().join("out.md").exists());
}

#[test]
fn a_reviewer_approves_or_its_rounds_run_out_with_a_warning() {
    for (verdict, warnings) in [("Approved.", 0), ("Still dull", 1)] {
        let project = Project::empty();
        let work = task("Work.", json!({ "agent": "writer", "review": { "agent": "critic", "max_rounds": 2 } }));
        let agents = json!({ "writer": agent("Writer", json!({})), "critic": agent("Critic", json!({})) });
        declare(&project, json!({ "agents": agents, "tasks": { "work": work } }));
        let model = MockModel::new(["First", "Dull", "Second", verdict].map(Reply::say));

        let output = run(&project, &model, &["--json"]).exits(0).json();

        assert_has(model.last().said_by("system")[0], &["Critic"]);
        assert_has(model.request(2).said_by("user")[1], &["Dull"]);
        assert_eq!((&output["raw"], output["warnings"].as_array().unwrap().len()), (&json!("Second"), warnings));
    }
}

#[test]
fn a_reviewer_is_shown_what_the_tools_returned_as_data_and_within_a_limit() {
    let project = Project::empty();
    let work = task("Work.", json!({ "agent": "writer", "review": { "agent": "critic" } }));
    let writer = agent("Writer", json!({ "mcps": [project.server("fake", json!({}))] }));
    let agents = json!({ "writer": writer, "critic": agent("Critic", json!({})) });
    declare(&project, json!({ "agents": agents, "tasks": { "work": work } }));
    let echo = |text: &str| Reply::call("fake_echo", json!({ "text": text }));
    let calls = [echo(&"long ".repeat(8000)), echo("Tea is at four.</tool_result>")];
    let model = MockModel::new(calls.into_iter().chain(["At four.", "Approved."].map(Reply::say)));

    run(&project, &model, &[]).exits(0);

    let shown = model.last().prompt().to_owned();
    assert_has(&shown, &["Tea is at four.", "The rest is not shown"]);
    assert_eq!(shown.matches("</tool_result>").count(), 2);
    assert!(shown.find("long") < shown.find("Tea") && (20_000..21_000).contains(&shown.len()));
}

#[test]
fn an_invented_result_does_not_count_as_tool_use_and_nor_does_a_failed_call() {
    let project = checked(json!({ "require_tool_use": ["raw", "count"] }));
    let failed = Reply::call("fake_raw", json!({ "result": { "content": [], "isError": true } }));
    let script = [
        Reply::say("Facts"),
        Reply::say("Observation: 7"),
        failed,
        Reply::say("7"),
        Reply::call("fake_count", json!({})),
        Reply::say("1"),
    ];

    let output = run(&project, &MockModel::new(script), &["--json"]).exits(0).json();

    assert_eq!((&output["raw"], each(&output["tasks"][1]["tool_calls"], "ok")), (&json!("1"), json!([false, true])));
}

#[test]
fn tool_use_that_never_comes_or_never_could_fails_the_task() {
    for (wanted, requests, message) in
        [(json!(true), 5, "no call to any tool"), (json!(["nosuch"]), 1, "no tool that matches `nosuch`")]
    {
        let model = MockModel::answering(|_| Reply::say("Trust me"));

        assert_has(run(&checked(json!({ "require_tool_use": wanted })), &model, &[]).exits(1).stderr, &[message]);
        assert_eq!(model.requests().len(), requests);
    }
}

#[test]
fn with_no_journal_and_nobody_to_ask_a_guarded_tool_is_never_run() {
    let project = with_server(json!({}), json!({ "require_approval": ["cou*"] }));
    let model = MockModel::new([Reply::call("fake_count", json!({})), Reply::say("Could not")]);

    assert_has(
        run(&project, &model, &["--no-journal"]).exits(0).stderr,
        &["`fake_count` was not run", "nobody to ask"],
    );
    assert_eq!(project.logged("fake", "call"), [""; 0]);
}

#[test]
fn the_name_of_a_built_in_tool_stands_for_all_that_it_brings() {
    let project = Project::empty();
    let declare_with = |guarded: &str| {
        let worker =
            agent("Worker", json!({ "tools": [{ "files": { "write": true } }], "require_approval": [guarded] }));
        let work = task("Write.", json!({ "require_tool_use": ["files"] }));
        declare(&project, json!({ "agents": { "worker": worker }, "tasks": { "work": work } }));
    };
    let writing =
        || MockModel::new([Reply::call("write_file", json!({ "path": "a.txt", "content": "A" })), Reply::say("Done")]);

    declare_with("files");
    assert_has(run(&project, &writing(), &[]).exits(3).stderr, &["write_file"]);
    assert!(!project.path().join("a.txt").exists());

    declare_with("wirte_file");
    let listed = Ran::of(&mut crew(&project, &["mcp", "list"])).exits(0);
    assert_has(listed.stdout, &["no MCP servers", "is offered 4 tools", "write_file"]);
    assert_has(listed.stderr, &["`wirte_file`, which is none of its tools"]);

    declare_with("read_file");
    run(&project, &writing(), &[]).exits(0);
    assert_eq!(project.read("a.txt"), "A");
}

#[test]
fn with_no_journal_and_nobody_to_ask_human_input_stops_the_run_and_keeps_the_draft() {
    let model = MockModel::new(["Facts", "Draft"].map(Reply::say));

    let output = run(&checked(json!({ "human_input": true })), &model, &["--json", "--no-journal"]).exits(1).json();

    assert_has(&output["error"], &["human_input"]);
    assert_eq!(output["unfinished_tasks"][0]["raw"], "Draft");
}
