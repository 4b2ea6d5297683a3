//! An agent's `a2a`, with a served crew at the other end.

use crewtest::{MockModel, Project, Ran, Reply, assert_has, assert_lacks, closed_port, desk, eventually};
use serde_json::{Value, json};

use super::{TOKEN, serve};
use crate::{calling, crew, run, solo};

fn delegating_to(remote: Value) -> Project {
    let project = Project::empty();
    solo(&project, json!({ "a2a": remote }));
    project
}

#[test]
fn an_agent_delegates_with_its_token_and_a_replay_needs_no_server() {
    let remote = desk::project();
    remote.write(".env", format!("CREW_SERVE_TOKEN={TOKEN}"));
    let served = serve(&remote, &desk::model(), &[]);
    let card = format!("{}/.well-known/agent-card.json", served.url);
    let project = delegating_to(json!({ "name": "desk", "endpoint": card, "auth": { "token": "${DESK_TOKEN}" } }));
    project.write(".env", format!("DESK_TOKEN={TOKEN}"));
    let model = calling("desk_delegate", json!({ "message": "Hello" }));

    assert_eq!(run(&project, &model, &["--record", "run.jsonl"]).exits(0).stdout, "Work. re: Hello\n");

    assert_has(&model.request(0).body["tools"], &["Settles complaints."]);
    assert_lacks(project.read("run.jsonl"), TOKEN);
    drop(served);
    assert_eq!(Ran::of(&mut crew(&project, &["replay", "run.jsonl"])).exits(0).stdout, "Work. re: Hello\n");
}

#[test]
fn a_remote_task_that_fails_or_takes_too_long_is_an_error_and_is_not_left_at_work() {
    let remote = desk::project();
    let served = serve(&remote, &desk::model(), &[]);
    let project = delegating_to(json!([{ "name": "desk", "endpoint": served.url, "timeout": 3 }]));
    let calls = ["fail", "hang"].map(|message| Reply::call("desk_delegate", json!({ "message": message })));
    let model =
        MockModel::new(calls.into_iter().chain([Reply::say("Done").after(std::time::Duration::from_millis(300))]));

    run(&project, &model, &[]).exits(0);

    assert_has(model.last().results()[0], &["`failed`", "Out of order"]);
    eventually("the remote task is cancelled", || served.get("/v1/runs").1["runs"][0]["status"] == "cancelled");
}

#[test]
fn an_agent_that_cannot_be_reached_fails_the_run_unless_fail_fast_is_off() {
    let model = MockModel::new([Reply::say("Alone")]);

    assert_has(run(&delegating_to(json!(closed_port())), &model, &[]).exits(1).stderr, &["card"]);

    let lenient = delegating_to(json!({ "endpoint": closed_port(), "fail_fast": false }));
    assert_has(run(&lenient, &model, &[]).exits(0).stderr, &["warning", "card"]);
}

#[test]
fn a_card_cannot_send_our_requests_to_another_host() {
    let elsewhere = MockModel::new([]);
    let card = json!({ "name": "It", "url": elsewhere.origin });
    let remote = MockModel::answering(move |_| Reply::json(200, card.clone()));

    assert_has(
        run(&delegating_to(json!(remote.origin)), &MockModel::new([]), &[]).exits(1).stderr,
        &["on another host"],
    );

    assert!(elsewhere.requests().is_empty());
}
