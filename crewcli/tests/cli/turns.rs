//! The agent's loop within one task.

use crewtest::{MockModel, Project, Reply, assert_has};
use serde_json::json;

use crate::{run, solo, with_server};

#[test]
fn calls_that_run_together_answer_in_order() {
    let project = crewtest::Project::empty();
    crate::solo(&project, json!({ "mcps": [project.server("fake", json!({}))], "parallel_tool_calls": true }));
    let model = MockModel::new([
        Reply::calls([("fake_meet", json!({ "ms": 100 })), ("fake_meet", json!({ "ms": 0 }))]),
        Reply::say("Done"),
    ]);

    let output = run(&project, &model, &["--json"]).exits(0).json();

    assert_eq!(model.last().results(), ["slept 100", "slept 0"]);
    assert_eq!(
        output["tasks"][0]["tool_calls"][0],
        json!({ "name": "fake_meet", "arguments": { "ms": 100 }, "ok": true })
    );
}

#[test]
fn a_tool_is_not_run_again_when_the_next_request_fails() {
    let project = with_server(json!({}), json!({}));
    let busy = Reply::refusal(503, "busy").header("retry-after", "0");
    let model = MockModel::new([Reply::call("fake_count", json!({})), busy, Reply::refusal(400, "no")]);

    let output = run(&project, &model, &["--json"]).exits(1).json();

    assert_eq!(project.logged("fake", "call"), ["count"]);
    assert_eq!(output["unfinished_tasks"][0]["tool_calls"][0]["ok"], true);
}

#[test]
fn tool_results_are_cached_only_when_asked() {
    for (cache, second) in [(json!(null), "2"), (json!(true), "1")] {
        let project = Project::empty();
        solo(&project, json!({ "cache": cache, "mcps": [project.server("fake", json!({}))] }));
        let count = Reply::call("fake_count", json!({}));
        let model = MockModel::new([count.clone(), count, Reply::say("Done")]);

        run(&project, &model, &[]).exits(0);

        assert_eq!(model.last().results(), ["1", second]);
    }
}

fn calling_while_it_can(tool: &'static str) -> MockModel {
    MockModel::answering(move |request| {
        if request.tools().is_empty() { Reply::say("Best effort") } else { Reply::call(tool, json!({})) }
    })
}

#[test]
fn the_same_call_with_the_same_result_is_nudged_and_then_stopped() {
    let (project, model) = (with_server(json!({}), json!({})), calling_while_it_can("fake_echo"));

    let ran = run(&project, &model, &[]).exits(0);

    assert_has(model.request(3).said_by("user")[1], &["Do not repeat it"]);
    assert_eq!(project.logged("fake", "call").len(), 5);
    assert_has(ran.stderr, &["warning", "kept repeating"]);
}

#[test]
fn polling_goes_on_until_max_iter_and_then_one_turn_has_no_tools() {
    let (project, model) = (Project::empty(), calling_while_it_can("fake_count"));
    solo(&project, json!({ "max_iter": 8, "mcps": [project.server("fake", json!({}))] }));

    let output = run(&project, &model, &["--json"]).exits(0).json();

    assert_eq!((project.logged("fake", "call").len(), model.requests().len()), (8, 9));
    assert_eq!(output["raw"], "Best effort");
    assert_has(&output["warnings"], &["max_iter"]);
}

#[test]
fn a_model_that_only_gives_empty_replies_fails_the_task() {
    let (project, model) = (Project::empty(), MockModel::answering(|_| Reply::say(" ")));
    solo(&project, json!({}));

    assert_has(run(&project, &model, &[]).exits(1).stderr, &["no answer"]);
    assert_eq!(model.requests().len(), 3);
}
