//! A flow that is wrong never starts.

use crewtest::{Project, Ran, assert_has, assert_lacks};
use serde_json::json;

use super::{after, flow, gives, ran, start};
use crate::crew;

fn check(yaml: &str) -> Ran {
    Ran::of(&mut crew(Project::empty().write("flow.yaml", yaml), &["check"]))
}

const BEGINNING: &str = "name: trial\nmethods:\n  first:\n    start: true\n    do: {call: expression, expr: '1'}\n";

/// The method `second`, from line 6.
fn check_second(keys: &[&str]) -> Ran {
    check(&format!("{BEGINNING}  second:\n    {}\n", keys.join("\n    ")))
}

#[test]
fn every_fault_is_reported_together_with_its_line_and_the_nearest_name() {
    let yaml = "\
name: trial
descripton: A flow
state:
  type: json_schema
  json_schema: {type: object, properties: {count: {type: integer}}}
methods:
  first:
    start: true
    do: {call: expression, expr: state.cuont + 1}
    set: {conut: 1}
  second:
    lisen: first
    do: {call: expression, expr: outputs.frist}
  third:
    listen: [first, second]
    do: {call: script, code: print(1)}
  fourth:
    listen: fourth
    do: {call: expression, expr: count +}
  fifth:
    listen: first
    do: {ref: 'shop:pay'}
";
    insta::assert_snapshot!(check(yaml).exits(2).stderr);
}

#[test]
fn what_is_waited_for_must_be_a_method_or_a_label() {
    let one = "do: {call: expression, expr: '1'}";
    assert_has(check_second(&["listen: frist", one]).exits(2).stderr, &["flow.yaml:7", "`frist`", "`first`"]);

    let routing = |cel: &str| {
        let router = format!("  router: {{listen: first, router: true, do: {{call: expression, expr: \"{cel}\"}}}}\n");
        check(&format!("{BEGINNING}{router}  last: {{listen: hihg, {one}}}\n"))
    };
    assert_has(routing("outputs.first > 0 ? 'high' : 'low'").exits(2).stderr, &["flow.yaml:7", "`hihg`", "`high`"]);
    assert_has(routing("string(outputs.first)").exits(0).stderr, &["no label that is known", "an `emit`"]);
}

#[test]
fn an_expression_sees_only_what_there_is() {
    for (cel, fault) in [
        ("item", "only a step of an `each`"),
        ("first", "write outputs.first"),
        ("env.HOME", "which an expression cannot see"),
        ("length('a')", "`length`, which is no function"),
        ("outputs['frist']", "`first`"),
    ] {
        let action = format!("do: {{call: expression, expr: \"{cel}\"}}");
        assert_has(check_second(&["listen: first", &action]).exits(2).stderr, &["flow.yaml:8", fault]);
    }
}

#[test]
fn a_flow_needs_a_start_and_a_cycle_needs_a_router() {
    let unstarted = flow(json!({ "a": gives("1", after("b")), "b": gives("1", after("a")) }), json!({}));
    assert_has(ran(&unstarted).exits(2).stderr, &["no method starts the flow"]);

    let again = json!({ "start": true, "listen": "b" });
    let endless = flow(json!({ "a": gives("1", again), "b": gives("1", after("a")) }), json!({}));
    assert_has(ran(&endless).exits(2).stderr, &["a cycle that no router's label can end"]);
}

#[test]
fn the_agents_crews_and_tools_within_are_checked_too() {
    for (action, fault) in [
        ("{call: agent, with: {role: R, goal: G, backstory: B}}", "needs `input`"),
        ("{call: agent, with: {role: R, goal: G, backstory: B, input: I, max_itre: 2}}", "`max_iter`"),
        ("{call: crew, from_declaration: missing}", "missing"),
        ("{call: crew, from_declaration: ../outside}", "outside"),
        ("{call: tool, ref: nowhere/pay}", "`nowhere`"),
        ("{call: each, in: '[1]', do: []}", "has no steps"),
        ("{call: expresion, expr: '1'}", "`expression`"),
    ] {
        assert_has(check_second(&["listen: first", &format!("do: {action}")]).exits(2).stderr, &["flow.yaml:8", fault]);
    }
}

#[test]
fn a_setting_that_has_no_effect_is_named() {
    let stderr = check(&format!("{BEGINNING}config: {{tracing: true, stream: false}}\n")).exits(0).stderr;

    assert_has(&stderr, &["flow.yaml:6", "`tracing` is not supported"]);
    assert_lacks(&stderr, "stream");
}

#[test]
fn two_last_methods_that_can_both_run_call_for_an_output() {
    let methods = json!({ "a": gives("1", start()), "b": gives("2", after("a")), "c": gives("3", after("a")) });
    let checked = |settings| Ran::of(&mut crew(&flow(methods.clone(), settings), &["check"])).exits(0).stderr;

    assert_has(checked(json!({})), &["`b` and `c` can both run", "output: ${outputs.c}"]);
    assert_lacks(checked(json!({ "output": "${outputs.b}" })), "can both run");
}

#[test]
fn past_a_limit_it_is_refused_at_once() {
    let many = (0..1001).map(|number| (format!("m{number}"), gives("1", start()))).collect();
    assert_has(ran(&flow(many, json!({}))).exits(2).stderr, &["limit of 1000 methods"]);

    for (cel, fault) in [
        (format!("'{}'", "x".repeat(17_000)), "limit of 16 KiB"),
        (format!("{}1{}", "(".repeat(5000), ")".repeat(5000)), "cannot be read"),
        (format!("1{}", "+1".repeat(5000)), "cannot be read"),
    ] {
        assert_has(ran(&flow(json!({ "a": gives(&cel, start()) }), json!({}))).exits(2).stderr, &[fault]);
    }
}

#[test]
fn a_flow_is_found_as_crewai_finds_it() {
    let project = Project::empty();
    project.write("src/shop/flow.yml", BEGINNING);
    assert_eq!(ran(&project).exits(0).json()["json"], 1);

    project.write("src/shop/other.yaml", BEGINNING.replace("'1'", "'2'"));
    project.write("pyproject.toml", "[tool.crewai]\ntype = 'flow'\ndefinition = 'src/shop/other.yaml'");
    assert_eq!(ran(&project).exits(0).json()["json"], 2);

    project.write("pyproject.toml", "[tool.crewai]\ntype = 'flow'\ndefinition = '../flow.yaml'");
    assert_has(ran(&project).exits(2).stderr, &["pyproject.toml", "`definition`"]);

    project.write("pyproject.toml", "[tool.crewai]\ntype = 'flow'");
    assert_has(ran(&project).exits(2).stderr, &["written in Python"]);
}

#[test]
fn a_folder_with_a_crew_still_runs_that_crew() {
    let (project, model) = (Project::empty(), crate::obliging(|_, _| None));
    crate::solo(project.write("flow.yaml", BEGINNING), json!({}));

    assert_eq!(crate::run(&project, &model, &[]).exits(0).stdout, "did Work.\n");
    assert_eq!(crate::run(&project, &model, &["flow.yaml"]).exits(0).stdout, "1\n");
}
