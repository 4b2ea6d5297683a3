//! What a history holds, how it grows, and that an old one still replays.

use crewtest::{MockModel, Reply, assert_has, assert_lacks};
use serde_json::{Value, json};

use crate::{Stage, calling, one_task, task};

/// With its payloads decoded.
fn history(stage: &Stage, run_id: &str) -> String {
    stage.server.cli(&["workflow", "show", "--workflow-id", run_id, "--detailed"]).exits(0).stdout
}

#[test]
fn it_holds_no_secret_and_no_command() {
    const SECRET: &str = "a-secret-of-the-server";
    let stage =
        Stage::new(&[], calling(vec![("fake_env", json!({ "name": "KEY" })), ("fake_echo", json!({ "key": SECRET }))]));
    stage.declare(json!({ "tasks": { "work": task("Use {key}.", json!({})) } }), json!({ "env": { "KEY": "${KEY}" } }));
    stage.project.write(".env", format!("KEY={SECRET}"));
    let _worker = stage.worker();
    // The caller's own settings for a server count for nothing.
    stage.crew(&["run", "-i", "key=first"]).exits(0);
    stage.project.write("crew.yaml", stage.project.read("crew.yaml").replace("fake_server", "another_program"));

    let output = stage.crew(&["run", "--json", "-i", &format!("key={SECRET}")]).exits(0).json();

    assert_eq!(output["raw"], r#"[hidden:KEY]+{"key":"[hidden:KEY]"}"#);
    assert_has(stage.model.last().prompt(), &[SECRET]);
    let history = history(&stage, output["run_id"].as_str().unwrap());
    assert_has(&history, &["[hidden:KEY]", "work: worker calls fake_env", "work: worker asks its model"]);
    [SECRET, "fake_server", "another_program", &stage.model.origin]
        .into_iter()
        .for_each(|text| assert_lacks(&history, text));
}

fn turns(count: usize) -> MockModel {
    MockModel::answering(move |request| match request.results().len() {
        turn if turn == count => Reply::say("Done"),
        turn => Reply::call("fake_repeat", json!({ "text": format!("{turn:03} "), "times": 500 })),
    })
}

#[test]
fn it_grows_with_a_runs_length_and_not_with_its_square() {
    let [short, long] = [15, 60].map(|count| {
        let stage = Stage::new(&[], turns(count));
        stage.declare(one_task(), json!({}));
        let _worker = stage.worker();
        history(&stage, stage.crew(&["run", "--json"]).exits(0).json()["run_id"].as_str().unwrap()).len() as f64
    });
    assert!((3.0..4.2).contains(&(long / short)), "{short} and {long}");
}

#[test]
fn a_long_run_continues_as_new_with_its_session_and_repeats_nothing() {
    let stage = Stage::new(&["limit.historyCount.suggestContinueAsNew=100", "limit.historyCount.error=600"], turns(80));
    stage.declare(one_task(), json!({}));
    let _worker = stage.worker();

    let ran = stage.crew(&["run", "--json"]).exits(0);

    let output = ran.json();
    assert_eq!(
        (&output["raw"], &output["usage"]["requests"], &output["warnings"]),
        (&json!("Done"), &json!(81), &json!([]))
    );
    assert_eq!((stage.model.requests().len(), stage.calls(), stage.project.logged("fake", "start").len()), (81, 80, 1));
    assert_eq!(ran.stderr.matches("✓ fake_repeat").count(), 80);
    assert_has(history(&stage, output["run_id"].as_str().unwrap()), &["continuedExecutionRunId"]);
}

#[test]
fn a_payload_that_cannot_fit_is_named() {
    let huge = "x".repeat(2_100_000);
    let stage = Stage::new(
        &[],
        MockModel::new([Reply::call("fake_repeat", json!({ "text": "x", "times": huge.len() })), Reply::say(&huge)]),
    );
    stage.declare(one_task(), json!({}));
    let _worker = stage.worker();

    let ran = stage.crew(&["run"]).exits(1);

    assert_has(
        ran.stderr,
        &[
            "the call to `fake_repeat` was made, but its result is",
            "the outcome of the step task:work/turn:2/model is",
            "at most 2000000",
        ],
    );
    stage.project.write("in.jsonl", json!({ "text": huge }).to_string());
    assert_has(stage.crew(&["run", "--each", "in.jsonl"]).exits(1).stderr, &["the run's input is"]);
}

/// It uses every kind of step that YAML can ask for. Neither it nor its history is ever edited.
fn crew_of_the_fixture() -> Value {
    let tasks = json!({
        "each": task("On {item}.", json!({ "agent": "worker", "for_each": "inputs.ports", "async_execution": true })),
        "beside": task("Beside.", json!({ "agent": "worker", "async_execution": true, "resources": ["fake#note://today"] })),
        "manage": task("Manage.", json!({ "agent": "boss", "review": "worker", "human_input": true, "output_file": "out.md" })),
    });
    let boss = json!({ "role": "Boss", "goal": "G", "backstory": "B", "allow_delegation": true, "inject_date": true, "max_execution_time": 600 });
    let worker = json!({ "role": "Worker", "goal": "G", "backstory": "B", "mcps": ["fake"] });
    json!({ "inputs": { "ports": ["Hull", "Oslo"] }, "mcp_servers": { "fake": { "command": "fake" } }, "agents": { "boss": boss, "worker": worker }, "tasks": tasks })
}

#[tokio::test]
async fn a_committed_history_still_replays_and_would_not_if_the_loop_had_changed() {
    let (project, history) = (crewtest::Project::empty(), include_str!("history-v1.json"));
    project.write("crew.yaml", crew_of_the_fixture().to_string());
    let crew = crewkit::Crew::from_dir(project.path()).build().unwrap();

    crewkit::internal::temporal::replay(&crew, history.as_bytes()).await.unwrap();

    let altered = history.replacen(r#""name":"tool""#, r#""name":"model""#, 1);
    assert!(crewkit::internal::temporal::replay(&crew, altered.as_bytes()).await.is_err());
}

/// It leaves the history in `target/tmp`, to be committed beside the others when the loop gains a kind of step.
#[tokio::test]
async fn a_history_that_is_made_today_replays_too() {
    let model = MockModel::answering(|request| match (crate::asked(request), request.results().len()) {
        ("Manage.", 0) => Reply::call("delegate_work_to_coworker", json!({ "coworker": "Worker", "task": "Help." })),
        (task, _) if task.starts_with("review") => Reply::say("APPROVED"),
        (_, 0) => Reply::calls([("fake_count", json!({})), ("fake_echo", json!({}))]),
        _ => Reply::say("Done"),
    });
    let (stage, mut crew) = (Stage::new(&[], model), crew_of_the_fixture());
    crew["mcp_servers"]["fake"] = stage.project.server("fake", json!({}));
    stage.project.write("crew.yaml", crew.to_string());
    let _worker = stage.worker();
    let run_id = stage.crew(&["run", "--json"]).exits(3).json()["run_id"].as_str().unwrap().to_owned();
    stage.crew(&["resume", &run_id, "--approve"]).exits(0);

    let temporal = crewkit::Temporal::builder().address(&stage.server.address).connect().await.unwrap();
    let history = crewkit::internal::temporal::history(&temporal, &run_id, None).await.unwrap();

    std::fs::write(concat!(env!("CARGO_TARGET_TMPDIR"), "/history.json"), &history).unwrap();
    let crew = crewkit::Crew::from_dir(stage.project.path()).build().unwrap();
    crewkit::internal::temporal::replay(&crew, &history).await.unwrap();
}

#[path = "../cli/fixtures/every-step/crew.rs"]
mod every_step;

#[tokio::test]
async fn a_history_of_the_first_release_with_every_kind_of_step_still_replays() {
    let project = crewtest::Project::empty();
    let crew = every_step::crew(&project, every_step::YAML).build().unwrap();

    crewkit::internal::temporal::replay(&crew, include_bytes!("../cli/fixtures/every-step/history-v1.json"))
        .await
        .unwrap();
}
