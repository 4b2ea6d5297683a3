//! Which method runs when.

use crewtest::{assert_has, assert_lacks};
use serde_json::{Value, json};

use super::{after, an_error, calls, flow, gives, path, ran, result, start, state};
use crate::{each, with};

fn routes(cel: &str, condition: impl Into<Value>) -> Value {
    gives(cel, with(after(condition), json!({ "router": true })))
}

fn output_of(methods: Value) -> Value {
    ran(&flow(methods, json!({}))).exits(0).json()
}

#[test]
fn routers_run_first_then_listeners_with_all_that_follows_and_then_the_labels() {
    let output = output_of(json!({
        "first": gives("1", start()),
        "labelled": gives("'last'", after("go")),
        "listener": gives("1", after("first")),
        "follower": calls("sleep", json!({ "ms": 20 }), after("listener")),
        "router": routes("'go'", "first"),
    }));

    assert_eq!(path(&output), json!(["first", "router", "listener", "follower", "labelled"]));
    assert_eq!((&output["raw"], &output["methods"][1]["label"]), (&json!("last"), &json!("go")));
}

#[test]
fn branches_run_together_on_one_connection() {
    let meets = || calls("meet", json!({}), start());
    let both = gives("[outputs.left, outputs.right]", after(json!({ "and": ["left", "right"] })));
    let project = flow(json!({ "left": meets(), "right": meets(), "both": both }), json!({}));

    assert_eq!(ran(&project).exits(0).json()["json"], json!(["slept 0", "slept 0"]));
    assert_eq!(project.logged("fake", "start").len(), 1);
    project.assert_stopped("fake");
}

#[test]
fn the_loser_of_an_or_finishes_and_is_not_the_result_and_its_error_counts() {
    let race = |slow: Value| {
        let either = gives("'winner'", after(json!({ "or": ["quick", "slow"] })));
        let methods = json!({ "first": gives("1", start()), "quick": gives("1", after("first")), "slow": slow, "either": either });
        ran(&flow(methods, json!({})))
    };

    let output = race(calls("sleep", json!({}), after("first"))).exits(0).json();
    assert_eq!((path(&output), &output["raw"]), (json!(["first", "quick", "either", "slow"]), &json!("winner")));
    assert_has(race(calls("raw", an_error("no luck"), after("first"))).exits(1).stderr, &["`slow`", "no luck"]);
}

#[test]
fn an_and_that_is_left_half_met_is_named() {
    let output = output_of(json!({
        "first": gives("1", start()),
        "router": with(routes("'left'", "first"), json!({ "emit": ["left", "right"] })),
        "both": gives("1", after(json!({ "and": ["first", "right"] }))),
    }));

    assert_has(&output["warnings"], &["`both` was left waiting", "had `first`", "lacked `right`"]);
}

#[test]
fn a_label_is_trimmed_and_must_be_in_emit() {
    let routed = |label: Value| {
        let router = gives("state.label", json!({ "start": true, "router": true, "emit": ["yes", "True"] }));
        let methods =
            json!({ "router": router, "agreed": gives("1", after("yes")), "flagged": gives("2", after("true")) });
        ran(&flow(methods, state(json!({ "label": label }))))
    };

    assert_eq!(routed(json!("yes\n")).exits(0).json()["json"], 1);
    assert_eq!(routed(json!(true)).exits(0).json()["json"], 2);
    assert_eq!(path(&routed(Value::Null).exits(0).json()), json!(["router"]));
    assert_has(routed(json!("yess")).exits(1).stderr, &["`router`", "\"yess\"", "not in its `emit`", "`yes`"]);
}

#[test]
fn a_start_that_names_a_method_runs_beside_a_plain_one() {
    let output = output_of(json!({ "first": gives("1", start()), "second": gives("2", json!({ "start": "first" })) }));

    assert_eq!(path(&output), json!(["first", "second"]));
}

#[test]
fn the_labels_of_two_routers_both_reach_further_routers() {
    let output = output_of(json!({
        "first": gives("1", start()),
        "one": routes("'a'", "first"),
        "other": routes("'b'", "first"),
        "after_a": routes("'x'", "a"),
        "after_b": routes("'y'", "b"),
    }));

    assert_eq!(path(&output), json!(["first", "one", "other", "after_a", "after_b"]));
}

fn laps(count: u32, limit: u32) -> crewtest::Ran {
    let lap = gives("state.laps + 1", json!({ "start": true, "listen": "again", "set": { "laps": "${outputs.lap}" } }));
    let methods = json!({ "lap": lap, "decide": routes(&format!("state.laps < {count} ? 'again' : 'stop'"), "lap") });
    let project = flow(methods, with(state(json!({ "laps": 0 })), json!({ "config": { "max_method_calls": limit } })));
    crate::run(&project, &crewtest::MockModel::new([]), &["--json", "--quiet", "--no-journal"])
}

#[test]
fn a_loop_counts_its_visits_and_fails_past_its_limit_with_what_it_finished() {
    let output = laps(2, 2).exits(0).json();
    assert_eq!((each(&output["methods"], "visit"), result(&output)), (json!([1, 1, 2, 2]), &json!("stop")));

    let output = laps(3, 2).exits(1).json();
    assert_has(&output["error"], &["`decide`", "`max_method_calls`"]);
    assert_eq!((output["methods"].as_array().unwrap().len(), &output["state"]["laps"]), (5, &json!(3)));
}

#[test]
fn ten_thousand_laps_need_no_more_stack() {
    let ran = laps(10_000, 10_000).exits(0);

    assert_eq!(ran.json()["state"]["laps"], 10_000);
    assert_lacks(ran.stderr, "warning");
}
