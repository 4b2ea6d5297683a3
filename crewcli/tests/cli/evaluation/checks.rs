//! What a case can expect, in YAML and in a spreadsheet.

use crewtest::{MockModel, Project, Ran, Reply, assert_has, assert_lacks, desk};
use serde_json::{Value, json};

use super::{case, eval, outcomes};
use crate::{agent, crew, declare, each, obliging, task, with};

/// Each row is a message, a check, and the outcome that it must have.
#[track_caller]
fn assert_marks(project: &Project, model: &MockModel, settings: Value, rows: &[(&str, Value, &str)]) -> Value {
    let cases: Value = rows
        .iter()
        .zip(0..)
        .map(|((message, check, _), number)| (format!("c{number}"), case(message, json!([check]))))
        .collect();
    project.write("evals.yaml", with(json!({ "cases": cases }), settings).to_string());
    let report = eval(project, model, &["--json"]).json();
    assert_eq!(outcomes(&report), rows.iter().map(|(_, _, outcome)| *outcome).collect::<Value>(), "{report:#}");
    report
}

#[test]
fn each_check_passes_and_fails() {
    let typed = r#"{"total": 12.0, "tags": ["a"]}"#;
    let report = assert_marks(
        &desk::project(),
        &desk::model(),
        json!({}),
        &[
            ("30 days", json!({ "contains": [30, "days"] }), "passed"),
            ("30 Days", json!({ "contains": "days" }), "failed"),
            ("no", json!({ "not_contains": "yes" }), "passed"),
            ("yes", json!({ "not_contains": "yes" }), "failed"),
            ("007", json!({ "equals": "re: 007" }), "passed"),
            ("007", json!({ "equals": "007" }), "failed"),
            (typed, json!({ "equals": { "tags": ["a"], "total": 12 } }), "passed"),
            (typed, json!({ "equals": { "total": 12 } }), "failed"),
            ("x", json!({ "not_equals": "re: x" }), "failed"),
            ("Äb1", json!({ "matches": r"(?i)äB\d$" }), "passed"),
            ("Äb", json!({ "matches": r"\d" }), "failed"),
            (typed, json!({ "check": "tasks.reply.json.total == 12 and inputs.message in raw" }), "passed"),
            (typed, json!({ "check": "not json.missing" }), "failed"),
            (
                "look A",
                json!({ "tool_called": ["look", "fake_l*", { "tool": "fake", "arguments": { "order": "A" }, "times": 1 }] }),
                "passed",
            ),
            ("look A", json!({ "tool_called": { "tool": "look", "arguments": { "order": "B" } } }), "failed"),
            ("look A", json!({ "tool_not_called": "refund" }), "passed"),
            ("look A", json!({ "tool_not_called": "look" }), "failed"),
            ("look A", json!({ "max_requests": 2, "max_total_tokens": 30 }), "passed"),
            ("look A", json!({ "max_requests": 1 }), "failed"),
            ("x", json!({ "max_cost": 1 }), "error"),
            ("x", json!({ "command": ["grep", "-q", "re: x"] }), "passed"),
            ("x", json!({ "command": ["sh", "-c", "echo too short; exit 1"] }), "failed"),
            ("x", json!({ "command": ["./not-there"] }), "error"),
            ("refund A", json!({ "status": "paused" }), "passed"),
            ("x", json!({ "status": "paused" }), "failed"),
            ("refund A", json!({ "not_contains": "x" }), "error"),
            ("fail", json!({ "status": "failed" }), "error"),
        ],
    );
    assert_has(&report, &["too short", "the calls were fake_look", "make it a dry run"]);
    assert_eq!(report["models"][0]["errors"], 4);
}

#[test]
fn a_judge_that_fails_is_an_error_and_its_cost_is_apart() {
    let model = MockModel::answering(|request| match request.body["model"].as_str().unwrap() {
        "judge" if request.prompt().contains("Is kind") => Reply::say(r#"{"reason": "It is.", "verdict": "yes"}"#),
        "judge" if request.prompt().contains("Is rude") => Reply::say(r#"{"reason": "Far from it.", "verdict": "no"}"#),
        "judge" if request.prompt().contains("Is down") => Reply::refusal(400, "Down"),
        "judge" => Reply::say("Well, yes and no."),
        _ => desk::reply(request),
    });
    let rows = ["kind", "rude", "down", "odd"].map(|word| json!({ "judge": format!("Is {word} {{message}}") }));
    let rows: Vec<_> = rows
        .into_iter()
        .zip(["passed", "failed", "error", "error"])
        .map(|(check, outcome)| ("hi", check, outcome))
        .collect();
    let project = desk::project();

    let report = assert_marks(&project, &model, json!({ "judge": "openai/judge" }), &rows);

    assert_eq!([&report["models"][0]["usage"]["requests"], &report["judge_usage"]["requests"]], [4, 4]);
    assert_eq!(report["models"][0]["pass_rate"], 0.5);
    assert_has(&report, &["Far from it."]);
    assert_has(eval(&project, &model, &["--min-pass", "0"]).exits(1).stderr, &["2 trials could not be marked"]);
    eval(&project, &model, &["--case", "c0"]).exits(0);
}

#[test]
fn a_server_that_is_down_is_an_error_and_never_a_pass() {
    let (project, model) = (Project::empty(), desk::model());
    crate::solo(&project, json!({ "mcps": [{ "command": "./not-there" }] }));

    assert_marks(&project, &model, json!({}), &[("x", json!({ "tool_not_called": "refund" }), "error")]);

    assert!(model.requests().is_empty());
}

#[test]
fn a_trial_has_an_empty_memory_writes_no_file_and_says_what_it_retrieved() {
    let project = Project::empty();
    let tasks = json!({ "t": task("{message}", json!({ "output_file": "out.md" })) });
    declare(
        &project,
        json!({ "memory": true, "knowledge_sources": ["policies"], "agents": { "a": agent("A", json!({})) }, "tasks": tasks }),
    );
    project.write("knowledge/policies/refunds.md", "Refunds take 30 days.");
    Ran::of(&mut crew(&project, &["memory", "add", "The dog is called Rex."])).exits(0);
    let model = obliging(|_, _| None);

    assert_marks(
        &project,
        &model,
        json!({}),
        &[
            (
                "dog",
                json!({ "retrieved": ["policies/refunds.md", "refunds.md", "knowledge/policies/refunds.md"] }),
                "passed",
            ),
            ("dog", json!({ "retrieved": "funds.md" }), "failed"),
        ],
    );

    assert!(model.requests().iter().all(|request| !request.body.to_string().contains("Rex")));
    assert_eq!(
        each(&Ran::of(&mut crew(&project, &["memory", "list", "--json"])).json()["results"], "text"),
        json!(["The dog is called Rex."])
    );
    assert!(!project.path().join("out.md").exists());
}

#[test]
fn a_dry_run_pays_nothing_and_a_cases_stub_holds_over_the_files() {
    let (project, model) = (desk::project(), desk::model());
    let own = with(case("refund A", json!({ "equals": "Own" })), json!({ "stubs": { "ref*": "Own" } }));
    let cases = json!({ "own": own, "shared": case("refund B", json!({ "equals": "Shared" })) });
    project.write(
        "evals.yaml",
        json!({ "stubs": { "*": "Shared" }, "expect": { "tool_called": "refund" }, "cases": cases }).to_string(),
    );

    eval(&project, &model, &["--dry-run"]).exits(0);

    assert_has(eval(&project, &model, &[]).exits(1).stderr, &["`stubs` hold only in a dry run", "--dry-run"]);
    assert!(project.logged("fake", "call refund").is_empty());
}

#[test]
fn cases_in_a_spreadsheet() {
    let (project, model) = (desk::project(), desk::model());
    let sheet = "Our cases;;;;\r\nCase;Message;Contains;Expected Is Urgent;Owner\r\nfirst;007;007;;me\r\n;\"{\"\"is_urgent\"\": true}\";;YES;\r\nfirst;{};;no;\r\n";
    project.write("cases/in.csv", sheet).write("cases/evals.yaml", "cases: in.csv\nexpect: [max_requests: 0]\n");

    let report = eval(&project, &model, &["cases/in.csv", "--json"]).exits(1).json();

    assert_eq!(outcomes(&report), json!(["passed", "passed", "failed"]));
    assert_eq!(
        each(&report["models"][0]["cases"], "name"),
        json!(["first", r#"{"is_urgent": true}"#, "first (row 5)"])
    );
    assert_eq!(outcomes(&eval(&project, &model, &["cases/evals.yaml", "--json"]).json()), json!(vec!["failed"; 3]));
    project.write("cases/in.csv", "message,contians\na,b\n");
    assert_has(
        eval(&project, &model, &["cases/in.csv"]).exits(2).stderr,
        &["did you mean `contains`?", "no column says"],
    );
}

#[test]
fn every_fault_is_reported_with_its_line_before_any_model_is_asked() {
    let (project, model) = (desk::project(), desk::model());
    assert_has(eval(&project, &model, &[]).exits(2).stderr, &["no evals.yaml", "crew eval add"]);
    let text = "cases:\n  a:\n    inputs: { mesage: x }\n    expect:\n      - contians: x\n      - matches: (\n      - check: tasks.replies.raw\n      - check: answer == 1\n      - contains:\n      - it is kind\n  b:\n    expected: x\nrepeats: 2\n";
    project.write("evals.yaml", text);

    insta::assert_snapshot!(eval(&project, &model, &["--case", "*", "--case", "c", "--until", "repl"]).exits(2).stderr);

    project
        .write("evals.yaml", json!({ "cases": { "a": case("x", json!([])), "b": case("y", json!([])) } }).to_string());
    let stderr = eval(&project, &model, &["--model", "openai/mock", "--model", "anthropic/x"]).exits(2).stderr;
    assert_eq!(stderr.matches("error:").count(), 1, "{stderr}");
    assert_has(eval(&project, &model, &["--against", "crew.yaml"]).exits(2).stderr, &["this is no report"]);
    assert!(model.requests().is_empty());
}

#[test]
fn each_scaffold_has_cases_that_its_schema_accepts_and_the_flows_pay_nothing() {
    let model = MockModel::answering(|request| match request.prompt() {
        prompt if prompt.contains("Write the reply") => Reply::say("It comes on Friday."),
        prompt => Reply::say(if prompt.contains("money back") { "refund" } else { "question" }),
    });
    for template in ["basic", "research", "reflection", "knowledge", "flow"] {
        let project = Project::empty();
        Ran::of(&mut crew(&project, &["new", "it", "--template", template])).exits(0);
        let validator =
            jsonschema::validator_for(&serde_json::from_str(&project.read("it/.schemas/evals.json")).unwrap()).unwrap();
        assert!(validator.is_valid(&serde_saphyr::from_str(&project.read("it/evals.yaml")).unwrap()), "{template}");

        let ran = eval(&project, &model, &["it"]).exits(i32::from(template != "flow"));

        assert_has(ran.stdout, &["pass rate"]);
        assert_lacks(ran.stderr, "warning");
        assert!(!project.path().join("it/shop.log").exists());
    }
}
