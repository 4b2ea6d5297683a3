//! Workers and servers that die, differ or are not there.

use std::collections::BTreeSet;
use std::process::Command;

use crewtest::{MockModel, Project, Ran, Reply, assert_has, closed_port, eventually};
use serde_json::json;

use crate::{Stage, asked, calling, one_task, task};

#[test]
fn with_no_server_it_says_so() {
    let (project, address) = (Project::empty(), closed_port().replace("http://", ""));
    Ran::of(project.command(env!("CARGO_BIN_EXE_crew")).args(["new", "."])).exits(0);
    for verb in ["run", "worker", "runs"] {
        let ran = Ran::of(project.command(env!("CARGO_BIN_EXE_crew")).args([verb, "--temporal", &address]));
        assert_has(ran.exits(1).stderr, &["no Temporal server answers at", &address]);
    }
}

#[test]
fn a_worker_with_another_crew_refuses_by_name_and_a_run_under_way_waits_for_the_right_one() {
    let stage = Stage::new(&[], calling(vec![("fake_count", json!({}))]));
    stage.declare(one_task(), json!({ "require_approval": true }));
    let (worker, original) = (stage.worker(), stage.project.read("crew.yaml"));
    let run_id = stage.crew(&["run", "--json"]).exits(3).json()["run_id"].as_str().unwrap().to_owned();

    stage.project.write("crew.yaml", original.replace("Work.", "Play."));
    assert_has(
        stage.crew(&["run"]).exits(2).stderr,
        &["the worker's crew `crew` differs from the run's in the task `work`"],
    );

    drop(worker);
    let stranger = stage.worker();
    assert_has(stage.crew(&["show", &run_id]).exits(1).stderr, &["no worker answered for the run"]);
    drop(stranger);
    stage.project.write("crew.yaml", original);
    let _worker = stage.worker();
    assert_eq!(stage.crew(&["resume", &run_id, "--approve"]).exits(0).stdout, "1\n");
}

#[test]
fn when_a_worker_dies_in_a_call_another_takes_over_and_repeats_it_only_if_that_is_safe() {
    for is_safe in [false, true] {
        let stage = Stage::new(
            &[],
            calling(vec![("fake_count", json!({})), ("fake_sleep", json!({ "ms": 2000 })), ("fake_count", json!({}))]),
        );
        stage.declare(one_task(), json!({ "safe_to_repeat": is_safe }));
        let (first, run) = (stage.worker(), stage.command(&["run", "--json"]).spawn().unwrap());
        eventually("the slow call is made", || stage.calls() == 2);

        drop(first);
        let _second = stage.worker();

        let mut ran = Ran::from(run.wait_with_output().unwrap());
        if !is_safe {
            let paused = ran.exits(3).json();
            assert_eq!(paused["questions"][0]["kind"], "unknown_outcome");
            ran = stage.crew(&["resume", paused["run_id"].as_str().unwrap(), "--result", "slept 2000", "--json"]);
        }
        let output = ran.exits(0).json();
        assert_eq!((&output["raw"], stage.calls()), (&json!("1+slept 2000+1"), 3 + usize::from(is_safe)));
        assert_has(&output["warnings"], &["`fake` was restarted on the worker that took over"]);
    }
}

#[test]
fn a_worker_that_is_told_to_stop_finishes_its_call_and_a_run_that_vanishes_is_reaped() {
    let stage = Stage::new(
        &[],
        calling(vec![("fake_sleep", json!({ "ms": 2000 })), ("fake_echo", json!({})), ("fake_count", json!({}))]),
    );
    stage.declare(one_task(), json!({ "require_approval": "count" }));
    let (mut first, run_id) = (stage.worker(), stage.detach());
    eventually("the slow call is made", || stage.calls() == 1);

    Command::new("kill").arg(first.0.id().to_string()).status().unwrap();
    assert!(first.0.wait().unwrap().success());
    stage.project.assert_stopped("fake");
    let _second = stage.worker();
    assert_eq!(stage.crew(&["resume", &run_id, "--json"]).exits(3).json()["questions"][0]["kind"], "approval");

    stage.server.cli(&["workflow", "terminate", "--workflow-id", &run_id]).exits(0);
    stage.project.assert_stopped("fake");
    assert_eq!((stage.project.logged("fake", "start").len(), stage.calls()), (2, 2));
}

#[test]
fn two_hundred_runs_on_three_workers_outlive_a_killed_worker_and_a_restarted_server() {
    const RUNS: usize = 200;
    let model = MockModel::answering(|request| match request.results().len() {
        2 => Reply::say(&format!("did {}", asked(request))),
        step => Reply::call(&format!("fake_r{}s{step}", asked(request)), json!({ "ms": 100 })),
    });
    let mut stage = Stage::new(&[], model);
    let tools: Vec<_> = (0..RUNS).flat_map(|run| [0, 1].map(|step| format!("r{run}s{step}"))).collect();
    stage.declare(
        json!({ "tasks": { "t": task("{n}", json!({})) } }),
        stage.project.server("fake", json!({ "tools": tools })),
    );
    stage.project.write("in.jsonl", (0..RUNS).map(|n| format!("{{\"n\": {n}}}\n")).collect::<String>());
    let [doomed, _second, _third] = [0, 1, 2].map(|_| stage.worker());
    let run_ids = stage.crew(&["run", "--each", "in.jsonl", "--detach"]).exits(0).stdout;

    eventually("the runs are under way", || stage.calls() > 40);
    drop(doomed);
    eventually("more are under way", || stage.calls() > 120);
    stage.server.restart();
    assert!(stage.calls() < 2 * RUNS, "the faults came too late to matter");

    let mut pauses = 0;
    for (n, run_id) in run_ids.lines().enumerate() {
        let mut ran = stage.crew(&["resume", run_id, "--json", "--quiet"]);
        while ran.code == Some(3) {
            let tool = ran.json()["questions"][0]["tool"].as_str().unwrap().replace("fake_", "");
            let decision: &[&str] =
                if stage.project.logged("fake", "call").contains(&tool) { &["--result", "done"] } else { &["--retry"] };
            (ran, pauses) = (stage.crew(&[&["resume", run_id, "--json", "--quiet"], decision].concat()), pauses + 1);
        }
        assert_eq!(ran.exits(0).json()["raw"], format!("did {n}"));
    }
    let calls = stage.project.logged("fake", "call");
    assert_eq!((run_ids.lines().count(), calls.len(), BTreeSet::from_iter(&calls).len()), (RUNS, 2 * RUNS, 2 * RUNS));
    stage.project.assert_stopped("fake");
    println!("{RUNS} runs finished, with {pauses} pauses on an unknown outcome");
}

#[test]
fn a_resume_that_is_ended_before_it_has_begun_loses_nothing_and_a_decision_keeps_its_secret() {
    let replies = [
        Reply::call("fake_count", json!({})),
        Reply::refusal(400, "no credit"),
        Reply::call("fake_echo", json!({})),
        Reply::say("Done"),
    ];
    let stage = Stage::new(&[], MockModel::new(replies));
    stage.declare(one_task(), json!({ "require_approval": "echo", "env": { "KEY": "open-sesame" } }));
    let (worker, original) = (stage.worker(), stage.project.read("crew.yaml"));
    let run_id = stage.crew(&["run", "--json"]).exits(1).json()["run_id"].as_str().unwrap().to_owned();
    drop(worker);

    stage.project.write("crew.yaml", original.replace("Work.", "Play."));
    let waiting = stage.command(&["resume", &run_id]).spawn().unwrap();
    eventually("it waits for a worker", || stage.crew(&["runs", "--json"]).json()[0]["status"] == "running");
    stage.server.cli(&["workflow", "terminate", "--workflow-id", &run_id]).exits(0);
    assert_has(Ran::from(waiting.wait_with_output().unwrap()).exits(1).stderr, &["not as it was when the run began"]);
    stage.project.write("crew.yaml", original);
    let _worker = stage.worker();
    stage.crew(&["resume", &run_id]).exits(3);

    assert_eq!(stage.crew(&["resume", &run_id, "--deny", "not with open-sesame"]).exits(0).stdout, "Done\n");
    assert_eq!(stage.calls(), 1);
    let history = stage.server.cli(&["workflow", "show", "--workflow-id", &run_id, "--detailed"]).exits(0).stdout;
    assert_has(&history, &["not with [hidden:"]);
    crewtest::assert_lacks(history, "open-sesame");
}
