//! `--dry-run` and `--until`.

use crewtest::{MockModel, Project, Ran, Reply, assert_has, assert_lacks};
use serde_json::{Value, json};

use crate::batches::results;
use crate::{agent, asked, crew, declare, each, obliging, resume, run, task, with};

/// Its first task looks, and its second refunds with approval and writes a file.
fn shop(settings: Value) -> Project {
    let project = Project::empty();
    let server = project.server("fake", json!({ "tools": ["refund", "look"] }));
    let server = with(server, json!({ "require_approval": ["refund"], "safe_to_repeat": ["look"] }));
    let tasks = json!({
        "find": task("look", json!({})),
        "pay": task("refund", json!({ "output_file": "paid.md", "require_tool_use": "refund" })),
    });
    declare(
        &project,
        with(json!({ "agents": { "a": agent("A", json!({ "mcps": [server] })) }, "tasks": tasks }), settings),
    );
    project
}

/// Calls the tool that its task names, and answers with the result.
fn model() -> MockModel {
    MockModel::answering(|request| match request.results().first() {
        Some(result) => Reply::say(result),
        None => Reply::call(&format!("fake_{}", asked(request)), json!({})),
    })
}

fn calls(project: &Project) -> [usize; 2] {
    ["call look", "call refund"].map(|call| project.logged("fake", call).len())
}

#[test]
fn a_dry_run_sends_only_what_is_safe_and_writes_nothing() {
    let project = shop(json!({ "memory": true }));

    let output = run(&project, &model(), &["--dry-run", "--json", "--record", "run.jsonl"]).exits(0).json();

    assert_has(&output["raw"], &["dry run"]);
    assert_has(&output["warnings"], &["`fake_refund` was not called"]);
    assert_eq!((calls(&project), &output["dry_run"]), ([1, 0], &json!(true)));
    assert_eq!(Ran::of(&mut crew(&project, &["replay", "run.jsonl", "--json"])).exits(0).json()["raw"], output["raw"]);
    assert!(!project.path().join("paid.md").exists());
    assert_eq!(Ran::of(&mut crew(&project, &["memory", "list", "--json"])).json()["results"], json!([]));
    assert_has(Ran::of(&mut crew(&project, &["runs"])).stdout, &["(dry run)"]);
}

#[test]
fn a_stub_is_named_as_an_approval_is_and_only_its_own_name_stubs_a_safe_tool() {
    for (stubs, answer, looks) in [
        (json!({ "refund": "Paid" }), "Paid", 1),
        (json!({ "*": "Any", "fake_refund": { "id": 7 } }), r#"{"id":7}"#, 1),
        (json!({ "ref*": "Paid", "look": "Seen" }), "Paid", 0),
    ] {
        let project = shop(json!({ "stubs": stubs }));
        assert_eq!(run(&project, &model(), &["--dry-run"]).exits(0).stdout.trim(), answer);
        assert_eq!(calls(&project), [looks, 0]);
    }
    let misspelt = shop(json!({ "stubs": { "refnud": "Paid" } }));
    assert_has(
        run(&misspelt, &model(), &["--dry-run"]).exits(0).stderr,
        &["the stub `refnud` is not used for `refund`"],
    );
    let real = shop(json!({ "stubs": { "refund": "Paid" } }));
    run(&real, &model(), &[]).exits(3);
    assert_lacks(resume(&real, &model(), &["--approve"]).exits(0).stdout, "Paid");
}

#[test]
fn a_dry_run_stays_dry_when_it_is_resumed_or_forked_alone_or_in_a_batch() {
    let project = shop(json!({}));
    project.write("in.jsonl", "{}\n{}\n");

    for flags in [&[][..], &["--each", "in.jsonl"]] {
        run(&project, &model(), &[&["--dry-run", "--until", "find"], flags].concat()).exits(0);
        resume(&project, &model(), &[]).exits(0);
    }
    run(&project, &model(), &["--dry-run"]).exits(0);
    resume(&project, &model(), &["--from", "pay"]).exits(0);

    assert_eq!(calls(&project), [4, 0]);
    assert!(!project.path().join("paid.md").exists());
}

#[test]
fn a_real_run_is_tried_only_as_a_fork_and_is_then_still_the_one_to_resume() {
    let project = shop(json!({}));
    run(&project, &model(), &[]).exits(3);

    assert_has(resume(&project, &model(), &["--dry-run"]).exits(2).stderr, &["is a real one", "--from TASK"]);
    assert_has(resume(&project, &model(), &["--dry-run", "--from", "pay"]).exits(0).stdout, &["dry run"]);
    assert_eq!(calls(&project), [1, 0]);

    resume(&project, &model(), &["--approve"]).exits(0);
    assert_eq!(calls(&project), [1, 1]);
}

#[test]
fn until_stops_after_its_task_and_resume_goes_on() {
    let tasks: Value = ["one", "two", "three"].into_iter().map(|name| (name, task(name, json!({})))).collect();
    let (project, model) = (crate::with_tasks(tasks, json!({})), obliging(|_, _| None));
    assert_has(run(&project, &model, &["--until", "tow"]).exits(2).stderr, &["no task `tow`"]);

    let ran = run(&project, &model, &["--until", "one", "--record", "run.jsonl"]).exits(0);

    assert_eq!((ran.stdout.as_str(), model.requests().len()), ("did one\n", 1));
    assert_has(ran.stderr, &["To go on: `crew resume "]);
    assert_eq!(Ran::of(&mut crew(&project, &["replay", "run.jsonl"])).exits(0).stdout, "did one\n");
    let output = resume(&project, &model, &["--until", "two", "--json"]).exits(0).json();
    assert_eq!(
        [&output["status"], &output["raw"], &output["error"]],
        [&json!("paused"), &json!("did two"), &Value::Null]
    );
    assert_eq!(resume(&project, &model, &["--until", "three", "--json"]).exits(0).json()["status"], "completed");
    assert_eq!(model.requests().len(), 3);

    project.write("in.jsonl", "{}\n{}\n");
    let ran = run(&project, &model, &["--each", "in.jsonl", "--until", "two"]).exits(0);
    assert_eq!(each(&results(&ran), "raw"), json!(["did two", "did two"]));
    assert_has(ran.stderr, &["2 stopped by --until"]);
}

#[test]
fn a_flow_is_tried_with_its_stubs_and_up_to_a_method() {
    let project = Project::empty();
    let tool = |name: &str| json!({ "call": "tool", "ref": format!("fake/{name}") });
    let flow = json!({
        "name": "f",
        "mcp_servers": { "fake": project.server("fake", json!({ "tools": ["refund", "look"] })) },
        "stubs": { "refund": { "paid": 12.5 } },
        "methods": {
            "pay": { "start": true, "do": tool("refund") },
            "double": { "listen": "pay", "do": { "call": "expression", "expr": "outputs.pay.paid * 2.0" } },
        },
    });
    project.write("flow.yaml", flow.to_string());

    let output = run(&project, &model(), &["--dry-run", "--until", "pay", "--json"]).exits(0).json();

    assert_eq!((&output["status"], each(&output["methods"], "name")), (&json!("paused"), json!(["pay"])));
    assert_eq!(resume(&project, &model(), &["--json"]).exits(0).json()["methods"][1]["output"], 25.0);
    assert_eq!(calls(&project), [0, 0]);
}
