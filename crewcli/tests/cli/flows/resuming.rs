//! A flow's file may change between attempts, and a run may be replayed.

use crewtest::{MockModel, Project, Ran, assert_has};
use serde_json::{Value, json};

use super::{after, asks, calls, declare, flow, gives, path, ran, start};
use crate::{crew, kill_when, obliging, resume, run};

fn chain(first: &str, last: &str) -> Value {
    json!({
        "first": calls(first, json!({}), start()),
        "ask": asks("Number ${outputs.first}", after("first")),
        "last": gives(last, after("ask")),
    })
}

#[test]
fn an_expression_that_failed_can_be_mended_and_a_method_that_ran_cannot_change() {
    let (project, model) = (flow(chain("count", "outputs.ask.rwa"), json!({})), obliging(|_, _| None));
    assert_has(run(&project, &model, &[]).exits(1).stderr, &["`last`", "`raw`"]);

    declare(&project, chain("echo", "outputs.ask.raw"), json!({}));
    assert_has(resume(&project, &model, &[]).exits(2).stderr, &["`first`", "--from"]);

    declare(&project, chain("count", "outputs.ask.raw"), json!({}));
    assert_eq!(resume(&project, &model, &[]).exits(0).stdout, "did Number 1\n");
    assert_eq!((model.requests().len(), project.logged("fake", "call").len()), (1, 1));
}

#[test]
fn from_runs_a_method_again_with_all_that_it_led_to() {
    let (project, model) = (flow(chain("count", "outputs.ask.raw"), json!({})), obliging(|_, _| None));
    let first = run(&project, &model, &["--json"]).exits(0).json();
    let run_id = first["run_id"].as_str().unwrap();
    project.write("flow.yaml", project.read("flow.yaml").replace("Number", "Figure"));

    let second = resume(&project, &model, &[run_id, "--from", "ask", "--json"]).exits(0).json();

    assert_eq!((&second["raw"], path(&second)), (&json!("did Figure 1"), path(&first)));
    assert_eq!(project.logged("fake", "call").len(), 1);
    assert_has(resume(&project, &model, &[run_id, "--from", "aks"]).exits(2).stderr, &["`ask`"]);
}

#[test]
fn a_tool_step_that_was_in_flight_has_an_unknown_outcome() {
    let project = flow(json!({ "pay": calls("sleep", json!({ "ms": 60_000 }), start()) }), json!({}));
    let model = MockModel::new([]);
    kill_when(&project, &model, &["run"], || !project.logged("fake", "call").is_empty());

    assert_eq!(resume(&project, &model, &["--json"]).exits(3).json()["questions"][0]["kind"], "unknown_outcome");
    assert_eq!(resume(&project, &model, &["--result", "paid"]).exits(0).stdout, "paid\n");
}

#[test]
fn the_time_and_the_id_are_the_same_after_a_pause() {
    let asked = json!({ "start": true, "human_feedback": { "message": "Well?" } });
    let same = "outputs.first.output == [string(now()), state.id]";
    let project = flow(
        json!({ "first": gives("[string(now()), state.id]", asked), "last": gives(same, after("first")) }),
        json!({}),
    );
    ran(&project).exits(3);

    assert_eq!(resume(&project, &MockModel::new([]), &["--approve"]).exits(0).stdout, "true\n");
}

fn replay(project: &Project) -> Ran {
    Ran::of(&mut crew(project, &["replay", "run.jsonl", "--json"]))
}

#[test]
fn a_recording_replays_with_no_model_or_server_until_the_flow_changes() {
    let project = flow(chain("count", "[outputs.ask.raw, string(now()), state.id]"), json!({}));
    let recorded = run(&project, &obliging(|_, _| None), &["--json", "--record", "run.jsonl"]).exits(0).json();

    assert_eq!(replay(&project).exits(0).json()["methods"], recorded["methods"]);
    assert_eq!(project.logged("fake", "start").len(), 1);

    let yaml = project.read("flow.yaml");
    project.write("flow.yaml", yaml.replace("Number", "Figure"));
    assert_has(replay(&project).exits(1).stderr, &["ask", "Figure"]);
    project.write("flow.yaml", yaml.replace("outputs.ask.raw", "0"));
    assert_eq!(replay(&project).exits(0).json()["json"][0], 0, "expressions are evaluated again");
}

#[test]
fn killed_flows_end_as_if_they_had_not_been() {
    crate::kill_trial::run_trials(&crate::kill_trial::FLOW, 0..4);
}
