//! Runs that go as they should.

use std::process::Command;

use crewtest::{MockModel, Ran, Reply, assert_has, eventually};
use serde_json::{Value, json};

use crate::{Stage, asked, calling, one_task, task};

#[test]
fn a_set_of_crews_gives_the_same_results_in_process_and_on_temporal() {
    let model =
        MockModel::answering(|request| match (request.tools().contains(&"fake_echo"), request.results().first()) {
            (true, None) => Reply::call("fake_echo", json!({ "task": asked(request) })),
            (false, None) => {
                Reply::call("delegate_work_to_coworker", json!({ "coworker": "Worker", "task": asked(request) }))
            }
            (_, Some(result)) => Reply::say(&format!("{result} after {}", request.prompt().len())),
        });
    let stage = Stage::new(&[], model);
    let (plain, beside) = (|name| task(name, json!({})), |name| task(name, json!({ "async_execution": true })));
    let items = json!({ "items": Vec::from_iter(0..100) });
    let crews = [
        json!({ "name": "sequential", "limits": { "max_execution_time": 600 }, "tasks": { "a": plain("A"), "b": task("B", json!({ "output_file": "b.md" })) } }),
        json!({ "name": "async", "tasks": { "a": beside("A"), "b": beside("B"), "c": plain("C") } }),
        json!({ "name": "each", "inputs": items, "tasks": { "a": task("{item}", json!({ "for_each": "inputs.items" })), "b": plain("B") } }),
        json!({ "name": "hierarchical", "process": "hierarchical", "tasks": { "a": plain("A"), "b": plain("B") } }),
        json!({ "name": "approval", "tasks": { "a": task("A", json!({ "human_input": true })) } }),
    ];
    for crew in crews {
        let pauses = crew["name"] == "approval";
        stage.declare(crew, json!({ "require_approval": pauses }));
        let _worker = stage.worker();
        let locally = |arguments: &[&str]| {
            Ran::of(stage.project.command(env!("CARGO_BIN_EXE_crew")).args(arguments).envs(stage.model.variables()))
        };

        let outputs = [&locally as &dyn Fn(&[&str]) -> Ran, &|arguments| stage.crew(arguments)].map(|crew| {
            let mut ran = crew(&["run", "--json", "--events", "events.jsonl"]);
            let kinds = stage
                .project
                .read("events.jsonl")
                .lines()
                .map(|line| serde_json::from_str::<Value>(line).unwrap()["type"].to_string())
                .collect::<Vec<_>>();
            let mut questions = Vec::new();
            while ran.code == Some(3) {
                questions.push(ran.json()["questions"].take());
                ran = crew(&[
                    "resume",
                    ran.json()["run_id"].as_str().unwrap(),
                    "--approve",
                    "--json",
                    "--events",
                    "events.jsonl",
                ]);
            }
            let mut output = ran.exits(0).json();
            let events = stage.project.read("events.jsonl");
            let text_of = |line| Some(serde_json::from_str::<Value>(line).unwrap()["text"].as_str()?.len());
            let bytes_of_text: usize = events.lines().filter_map(text_of).sum();
            // Only a local pause restarts the servers.
            (output["run_id"], output["warnings"]) =
                (Value::Null, if pauses { Value::Null } else { output["warnings"].take() });
            // The two runs are answered at different moments.
            for decision in output["decisions"].as_array_mut().unwrap() {
                assert!(decision["time"].take().is_string());
            }
            let mut kinds: Vec<_> = kinds.into_iter().filter(|kind| kind != "\"text\"").collect();
            kinds.sort();
            (output, questions, kinds, bytes_of_text)
        });

        assert_eq!(outputs[0], outputs[1]);
        assert_eq!(outputs[1].1.len(), if pauses { 2 } else { 0 });
        stage.project.assert_stopped("fake");
    }
}

#[test]
fn a_detached_run_waits_for_a_worker_keeps_its_session_over_a_pause_and_is_listed() {
    let stage =
        Stage::new(&[], calling(vec![("fake_count", json!({})), ("fake_echo", json!({})), ("fake_count", json!({}))]));
    stage.declare(one_task(), json!({ "require_approval": "echo" }));
    let run_id = stage.detach();
    let _workers = [stage.worker(), stage.worker()];

    eventually("it is listed as paused", || stage.crew(&["runs", "--json"]).json()[0]["status"] == "paused");
    assert_has(
        stage.crew(&["show"]).exits(0).stdout,
        &[&run_id, "needs approval to call `fake_echo`", "--temporal 127.0.0.1:"],
    );
    stage.crew(&["resume", "--skip"]).exits(2);

    assert_has(stage.crew(&["resume", "--deny", "not now"]).exits(0).stdout, &["1+", "not now", "+2\n"]);
    assert_eq!(stage.crew(&["show", &run_id, "--json"]).exits(0).json()["status"], "completed");
    assert_eq!(stage.project.logged("fake", "start").len(), 1);
}

#[test]
fn a_batch_is_spread_and_printed_in_order() {
    let stage = Stage::new(&[], MockModel::answering(|request| Reply::say(asked(request))));
    stage.declare(json!({ "tasks": { "t": task("{n}", json!({})) } }), json!({}));
    stage.project.write("in.jsonl", "{\"n\": 1}\n{}\n{\"n\": 3}\n");
    let _worker = stage.worker();

    let ran = stage.crew(&["run", "--each", "in.jsonl"]).exits(1);

    let answers: Value =
        ran.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["raw"].take()).collect();
    assert_eq!(answers, json!(["1", "", "3"]));
    assert_has(ran.stderr, &["the input `n` has no value"]);
}

#[test]
fn ctrl_c_cancels_the_call_on_the_server_and_the_run_can_be_resumed() {
    let stage = Stage::new(&[], calling(vec![("fake_count", json!({})), ("fake_sleep", json!({ "ms": 600_000 }))]));
    stage.declare(one_task(), json!({}));
    let (_worker, run) = (stage.worker(), stage.command(&["run", "--json"]).spawn().unwrap());
    eventually("the slow call is made", || stage.calls() == 2);

    Command::new("kill").args(["-INT", &run.id().to_string()]).status().unwrap();

    let output = Ran::from(run.wait_with_output().unwrap()).exits(130).json();
    assert_eq!(output["unfinished_tasks"][0]["tool_calls"][0]["ok"], true);
    assert_eq!(stage.project.logged("fake", "notifications/cancelled").len(), 1);
    stage.project.assert_stopped("fake");
    let run_id = output["run_id"].as_str().unwrap();
    assert_has(stage.crew(&["resume", run_id]).exits(3).stderr, &["its outcome is unknown"]);
    assert_eq!(
        (stage.crew(&["resume", run_id, "--result", "woke"]).exits(0).stdout.as_str(), stage.calls()),
        ("1+woke\n", 2)
    );
}

#[test]
fn a_failed_run_goes_on_from_its_failure_and_limits_hold() {
    let stage = Stage::new(
        &[],
        MockModel::new([
            Reply::call("fake_count", json!({})),
            Reply::refusal(400, "no credit"),
            Reply::hang(),
            Reply::say("Done"),
        ]),
    );
    let mut crew = one_task();
    crew["limits"] = json!({ "max_execution_time": 8 });
    stage.declare(crew, json!({}));
    let _worker = stage.worker();
    let failed = stage.crew(&["run", "--json"]).exits(1).json();
    let run_id = failed["run_id"].as_str().unwrap();
    assert_has(&failed["error"], &["no credit"]);

    assert_has(stage.crew(&["resume", run_id]).exits(1).stderr, &["limit `max_execution_time`"]);

    assert_eq!((stage.crew(&["resume", run_id]).exits(0).stdout.as_str(), stage.calls()), ("Done\n", 1));
}

#[test]
fn a_command_a_python_function_a_rule_and_a_guardrail_command_work_on_a_worker() {
    let calls = vec![("pay", json!({ "amount": 5 })), ("pay", json!({ "amount": 500 })), ("double", json!({ "n": 4 }))];
    let stage = Stage::new(&[], calling(calls));
    let pay = json!({ "description": "Pays.", "command": ["echo", "{amount}"], "parameters": { "amount": "number" }, "require_approval": [{ "when": "amount > 100" }] });
    let work = task("Work.", json!({ "tools": ["pay", "sums"], "guardrail": { "command": ["tee", "checked"] } }));
    stage.declare(
        json!({ "tools": { "pay": pay, "sums": { "python": "sums.py" } }, "tasks": { "work": work } }),
        json!({}),
    );
    stage.project.write("sums.py", "def double(n: int): return 2 * n");
    let _worker = stage.worker();

    let paused = stage.crew(&["run", "--json"]).exits(3).json();
    let resumed = stage.crew(&["resume", paused["run_id"].as_str().unwrap(), "--approve"]).exits(0);

    assert_eq!((resumed.stdout.as_str(), stage.project.read("checked").as_str()), ("5+500+8\n", "5+500+8"));
}

#[test]
fn a_worker_goes_on_with_a_run_that_was_begun_from_a_crewai_projects_yaml_alone() {
    let stage = Stage::new(&[], MockModel::answering(|request| Reply::say(crate::asked(request))));
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/fixtures/crewai-project/project");
    let copy = |file: &str| stage.project.write(file, std::fs::read(format!("{fixture}/{file}")).unwrap());
    copy("src/voyage/config/agents.yaml");
    copy("src/voyage/config/tasks.yaml");
    copy("src/voyage/crew.py");
    let _worker = stage.worker();
    let begin = async {
        let temporal = crewkit::Temporal::builder().address(&stage.server.address).connect().await?;
        temporal
            .start(crewkit::Crew::from_dir_without_python(stage.project.path()).build()?.kickoff([("port", "Hull")]))
            .await
    };
    let run_id = tokio::runtime::Runtime::new().unwrap().block_on(begin).unwrap();
    stage.crew(&["resume", &run_id]).exits(3);

    assert_eq!(stage.crew(&["resume", &run_id, "--approve"]).exits(0).stdout, "Name a second port.\n");
    let new = stage.crew(&["run", "--json", "-i", "port=Hull"]).exits(3).json();
    assert_eq!(new["tasks"][0]["raw"], "Give the spring tides at Hull.");
}
