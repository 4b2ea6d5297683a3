//! `timeout`, `retry` and `on_error`.

use crewtest::{MockModel, Reply, assert_has};
use serde_json::json;

use super::{after, an_error, asks, calls, flow, gives, path, ran, start};
use crate::{resume, run};

#[test]
fn a_method_is_tried_again_as_often_as_it_says() {
    let trial = |retry| {
        let project = flow(json!({ "ask": asks("Hello", json!({ "start": true, "retry": retry })) }), json!({}));
        let model = MockModel::new([Reply::refusal(400, "first"), Reply::refusal(400, "second"), Reply::say("Hi")]);
        run(&project, &model, &["--json"])
    };

    let output = trial(json!({ "times": 2, "wait": 0.01 })).exits(0).json();
    assert_eq!(output["raw"], "Hi");
    assert_has(&output["warnings"], &["is tried again", "first", "second"]);
    assert_has(trial(json!(1)).exits(1).stderr, &["`ask`", "second"]);
}

#[test]
fn on_error_fires_in_place_of_the_name_and_is_loud() {
    let methods = json!({
        "pay": calls("raw", an_error("declined"), json!({ "start": true, "retry": 1, "on_error": "unpaid", "set": { "paid": true } })),
        "ship": gives("'shipped'", after("pay")),
        "hold": gives("outputs.pay.error", after("unpaid")),
    });
    let project = flow(methods, json!({}));

    let output = ran(&project).exits(0).json();

    assert_eq!((path(&output), output["state"].get("paid")), (json!(["pay", "hold"]), None));
    assert_has(&output["raw"], &["declined"]);
    assert_has(&output["warnings"], &["went on by its `on_error`"]);
    assert_eq!(project.logged("fake", "call").len(), 2);
}

#[test]
fn a_timeout_is_for_one_attempt() {
    let project = flow(json!({ "ask": asks("Hello", json!({ "start": true, "timeout": 2, "retry": 1 })) }), json!({}));

    let output = run(&project, &MockModel::new([Reply::hang(), Reply::say("Hi")]), &["--json"]).exits(0).json();

    assert_eq!(output["raw"], "Hi");
    assert_has(&output["warnings"], &["`timeout` of 2s"]);
}

#[test]
fn a_failed_flow_reports_its_methods_and_resumes_from_the_step_that_failed() {
    let methods = json!({
        "first": calls("count", json!({}), start()),
        "beside": calls("sleep", json!({ "ms": 50 }), after("first")),
        "ask": asks("Number ${outputs.first}", after("first")),
        "last": gives("outputs.ask.raw", after(json!({ "and": ["ask", "beside"] }))),
    });
    let (project, model) =
        (flow(methods, json!({})), MockModel::new([Reply::refusal(400, "not now"), Reply::say("Hi")]));

    let failed = run(&project, &model, &["--json"]).exits(1).json();
    assert_eq!((&failed["status"], &path(&failed)[0]), (&json!("failed"), &json!("first")));

    assert_eq!(resume(&project, &model, &[]).exits(0).stdout, "Hi\n");
    assert_eq!(project.logged("fake", "call"), ["count", "sleep"]);
}

#[test]
fn a_resume_calls_the_tool_that_failed_again_and_not_one_that_was_handled() {
    let methods = json!({
        "first": calls("raw", an_error("handled"), json!({ "start": true, "on_error": "failed" })),
        "second": calls("raw", an_error("fatal"), after("failed")),
    });
    let (project, model) = (flow(methods, json!({})), MockModel::new([]));
    ran(&project).exits(1);

    assert_has(resume(&project, &model, &[]).exits(1).stderr, &["`second`", "fatal"]);
    assert_eq!(project.logged("fake", "call").len(), 3);
}
