//! What the command does for a crew, it does for a flow.

use crewtest::{MockModel, Project, Ran, Reply, assert_has};
use serde_json::{Value, json};

use super::{after, asks, calls, flow, gives, path, start};
use crate::{crew, obliging, resume, run};

fn routed() -> Project {
    let methods = json!({
        "greet": asks("Greet ${state.name}", start()),
        "sort": gives("state.name == 'Ann' ? 'known' : 'new'", json!({ "listen": "greet", "router": true })),
        "note": calls("echo", json!({ "name": "${state.name}" }), after("new")),
        "done": gives("outputs.greet.raw", after(json!({ "or": ["known", "note"] }))),
    });
    flow(methods, super::state(json!({ "name": "Ann" })))
}

fn printed(project: &Project, arguments: &[&str]) -> String {
    Ran::of(&mut crew(project, arguments)).exits(0).stdout
}

#[test]
fn check_prints_the_methods_and_draws_them() {
    let project = routed();
    let server = crewtest::example("fake_server").display().to_string();

    insta::assert_snapshot!(printed(&project, &["check", "--graph"]).replace(&server, "fake_server"));
    assert_has(printed(&project, &["check"]), &["greet", "sort", "known", "fake/echo"]);
    assert_eq!(project.logged("fake", "start").len(), 0);
}

#[test]
fn events_the_terminal_and_show_tell_the_path_that_was_taken() {
    let project = routed();

    let ran = run(&project, &obliging(|_, _| None), &["--events", "events.jsonl"]).exits(0);

    let events: Vec<Value> = project.read("events.jsonl").lines().map(|line| line.parse().unwrap()).collect();
    let count = |kind: &str| events.iter().filter(|event| event["type"] == kind).count();
    assert_eq!(["run_started", "method_started", "method_finished", "run_finished"].map(count), [1, 3, 3, 1]);
    assert_has(ran.stderr, &["greet", "sort", "known"]);
    assert_has(printed(&project, &["show"]), &["greet", "sort", "known", "done"]);
    assert_eq!(path(&printed(&project, &["show", "--json"]).parse().unwrap()), json!(["greet", "sort", "done"]));
}

#[test]
fn on_the_page_an_output_stays_text() {
    let project = routed();
    run(&project, &obliging(|_, _| None), &["-i", "name=<script>alert(1)</script>"]).exits(0);

    let page = printed(&project, &["show", "--html"]);

    assert_has(&page, &["note", "&lt;script&gt;"]);
    crewtest::assert_lacks(&page, "<script>alert");
}

#[test]
fn a_batch_runs_the_flow_for_each_line() {
    let project = routed();
    project.write("in.jsonl", "{\"name\": \"Bo\"}\n{}\n");

    let ran = run(&project, &obliging(|_, _| None), &["--each", "in.jsonl"]).exits(0);

    let answers: Value = ran.stdout.lines().map(|line| line.parse::<Value>().unwrap()["raw"].take()).collect();
    assert_eq!(answers, json!(["did Greet Bo", "did Greet Ann"]));
}

#[test]
fn a_served_flow_is_a_tool_whose_arguments_are_its_state() {
    let (served, model) = (routed(), obliging(|_, _| None));
    let server = json!({
        "command": env!("CARGO_BIN_EXE_crew"), "args": ["serve", served.path()],
        "env": Value::from_iter(model.variables()),
    });
    let call = json!({ "call": "tool", "ref": "inner/trial", "with": { "name": "Bo" } });
    let caller = flow(json!({ "it": { "start": true, "do": call } }), json!({ "mcp_servers": { "inner": server } }));

    assert_has(run(&caller, &model, &[]).exits(0).stdout, &["did Greet Bo"]);
    assert_eq!(served.logged("fake", "call"), ["echo"]);
}

#[test]
fn a_lockfile_pins_the_flows_servers() {
    let project = routed();
    printed(&project, &["mcp", "lock"]);
    let model = obliging(|_, _| None);
    run(&project, &model, &["--locked", "-i", "name=Bo"]).exits(0);

    project.write(
        "flow.yaml",
        project.read("flow.yaml").replace(r#"{\"log\""#, r#"{\"tools\":[\"echo\",\"new\"],\"log\""#),
    );

    assert_has(run(&project, &model, &["--locked", "-i", "name=Bo"]).exits(1).stderr, &["crew.lock"]);
}

#[test]
fn the_schema_accepts_the_cases_and_no_unknown_key() {
    let schema: Value = printed(&Project::empty(), &["schema", "flow"]).parse().unwrap();
    let validator = jsonschema::validator_for(&schema).unwrap();
    let cases = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/flows/cases")).unwrap();
    let files = cases.map(|case| case.unwrap().path()).filter(|path| path.extension().unwrap() == "yaml");
    let texts = files.map(|path| std::fs::read_to_string(path).unwrap());

    for text in texts.chain([include_str!("../../../templates/flow/flow.yaml").replace("@@name@@", "triage")]) {
        let faults = Vec::from_iter(
            validator.iter_errors(&serde_saphyr::from_str(&text).unwrap()).map(|fault| fault.to_string()),
        );
        assert_eq!(faults, [""; 0], "in:\n{text}");
        assert!(!validator.is_valid(&serde_saphyr::from_str(&text.replacen("start:", "strat:", 1)).unwrap()));
    }
}

#[test]
fn the_template_refunds_with_approval_and_drafts_until_it_is_accepted() {
    let project = Project::empty();
    printed(&project, &["new", "triage", "--template", "flow"]);
    let model = MockModel::new(["refund", "Paid.", "revise", "Sorry. Paid."].map(Reply::say));
    let decide = |flags: &[&str]| resume(&project, &model, &[&["--dir", "triage"], flags].concat());

    let inputs = ["triage", "-i", "order=A-2", "-i", "message=Broken"];
    assert_has(run(&project, &model, &inputs).exits(3).stderr, &["refund", "80"]);
    assert_has(decide(&["--approve"]).exits(3).stderr, &["Send this reply?", "Paid."]);
    decide(&["--answer", "Say sorry"]).exits(3);

    assert_eq!(decide(&["--answer", "accept"]).exits(0).stdout, "Sorry. Paid.\n");
    assert_has(model.last().prompt(), &["refunded 80 euros", "Say sorry"]);
    assert_eq!(project.read("triage/shop.log"), "refunded 80 euros for A-2\nsent for A-2: Sorry. Paid.\n");
}
