//! What scripts and editors are written against. A snapshot here may gain lines, and must never lose one.

use std::collections::BTreeSet;

use crewtest::{Project, Ran, assert_has};
use serde_json::{Value, json};

use crate::{calling, crew, resume, run, with_server};

fn printed(project: &Project, arguments: &[&str]) -> String {
    Ran::of(&mut crew(project, arguments)).exits(0).stdout
}

/// The help of a command, and of each one below it.
fn help(project: &Project, command: &[&str]) -> String {
    let own = printed(project, &[command, &["--help"]].concat());
    let listed =
        own.lines().skip_while(|line| *line != "Commands:").skip(1).map_while(|line| line.split_whitespace().next());
    let below: String =
        listed.filter(|verb| *verb != "help").map(|verb| help(project, &[command, &[verb]].concat())).collect();
    format!("$ {} --help\n{own}\n{below}", [&["crew"], command].concat().join(" "))
}

/// A line for each field, with its type, or its value if that is one of a fixed few.
fn fields(path: &str, value: &Value) -> BTreeSet<String> {
    let kind = match value {
        Value::Object(named) => {
            return named.iter().flat_map(|(key, field)| fields(&format!("{path}.{key}"), field)).collect();
        }
        Value::Array(items) if !items.is_empty() => {
            return items.iter().flat_map(|item| fields(&format!("{path}[]"), item)).collect();
        }
        Value::String(_) if ![".status", ".state", ".kind"].iter().any(|key| path.ends_with(key)) => {
            "string".to_owned()
        }
        Value::Number(_) => "number".to_owned(),
        Value::Bool(_) => "boolean".to_owned(),
        other => other.to_string(),
    };
    BTreeSet::from([format!("{path}: {kind}\n")])
}

#[test]
fn commands_and_flags() {
    insta::assert_snapshot!(help(&Project::empty(), &[]));
}

#[test]
fn yaml_keys() {
    insta::assert_snapshot!(printed(&Project::empty(), &["schema"]));
}

#[test]
fn yaml_keys_of_a_flow() {
    insta::assert_snapshot!(printed(&Project::empty(), &["schema", "flow"]));
}

#[test]
fn yaml_keys_of_an_evaluation() {
    insta::assert_snapshot!(printed(&Project::empty(), &["schema", "evals"]));
}

#[test]
fn json_fields_of_a_report() {
    let (project, model) = (crewtest::desk::project(), crewtest::desk::model());
    project.write("evals.yaml", "cases: { a: { inputs: { message: x }, expect: [contains: y] } }");
    project.write("before.json", include_str!("fixtures/report-v1.json"));
    let arguments = ["eval", "--json", "--model", "openai/a", "--model", "openai/b", "--against", "before.json"];

    let report = Ran::of(crew(&project, &arguments).envs(model.variables())).exits(1).json();

    insta::assert_snapshot!(String::from_iter(fields("eval", &report)));
}

#[test]
fn json_fields_of_a_flow() {
    let project = Project::empty();
    let feedback = json!({ "message": "Well?", "emit": ["fine"] });
    let method = json!({ "start": true, "do": { "call": "expression", "expr": "1" }, "human_feedback": feedback });
    project.write("flow.yaml", json!({ "name": "trial", "methods": { "it": method } }).to_string());
    let model = crewtest::MockModel::new([]);

    let mut all = fields("run", &run(&project, &model, &["--json"]).exits(3).json());
    all.extend(fields(
        "run",
        &resume(&project, &model, &["--approve", "--json", "--events", "events"]).exits(0).json(),
    ));
    all.extend(fields_of_events(&project.read("events")));

    insta::assert_snapshot!(String::from_iter(all));
}

#[test]
fn routes_and_their_json_fields() {
    let (project, model) = (crewtest::desk::project(), crewtest::desk::model());
    let server = crewtest::Served::start(crew(&project, &["serve", "--http", "0"]).envs(model.variables()));
    let paused = server.settled(&server.start_run("refund 7"));
    let session = server.new_session();
    let document = server.get("/openapi.json").1;

    let replies = [
        ("job", server.answer(&paused, json!({ "decision": "approve" })).1),
        ("job", paused),
        ("job", server.say(&session, "Hello").1),
        ("session", server.get(&format!("/v1/sessions/{session}")).1),
        ("list", server.get("/v1/runs?limit=1").1),
        ("info", server.get("/v1/info").1),
        ("error", server.get("/v1/runs/none").1),
    ];

    let mut all: BTreeSet<_> = replies.iter().flat_map(|(name, reply)| fields(name, reply)).collect();
    for (path, operations) in document["paths"].as_object().unwrap() {
        all.extend(operations.as_object().unwrap().keys().map(|method| format!("route {path} {method}\n")));
    }
    insta::assert_snapshot!(String::from_iter(all));
}

#[test]
fn json_fields_of_knowledge_and_memory() {
    let project = Project::empty();
    crate::solo(
        project.write("rules.md", "# Dogs\n\nDogs stay outside."),
        json!({ "knowledge_sources": ["rules.md"], "memory": true }),
    );
    let commands: [&[&str]; 5] = [
        &["knowledge", "index"],
        &["knowledge", "search", "dogs"],
        &["memory", "add", "Rex is a dog."],
        &["memory", "search", "dog"],
        &["memory", "forget", "--all"],
    ];

    let fields_of = |command: &[&str]| {
        fields(&command[..2].join(" "), &Ran::of(crew(&project, command).arg("--json")).exits(0).json())
    };

    insta::assert_snapshot!(String::from_iter(commands.into_iter().flat_map(fields_of)));
}

fn fields_of_events(lines: &str) -> BTreeSet<String> {
    let events = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    events.flat_map(|event| fields(&format!("event {}", event["type"].as_str().unwrap()), &event)).collect()
}

#[test]
fn json_fields() {
    let project = with_server(json!({}), json!({ "require_approval": true }));
    let model = calling("fake_echo", json!({ "text": "See https://example.com/page" }));
    let json = |arguments: &[&str]| Ran::of(crew(&project, arguments).arg("--json")).exits(0).json();

    let outputs = [
        ("run", run(&project, &model, &["--json"]).exits(3).json()),
        ("run", resume(&project, &model, &["--approve", "--json", "--events", "events.jsonl"]).exits(0).json()),
        ("runs", json(&["runs"])),
        ("mcp list", json(&["mcp", "list"])),
    ];

    assert_eq!(json(&["show"]), outputs[1].1);
    let mut all: BTreeSet<_> = outputs.iter().flat_map(|(command, output)| fields(command, output)).collect();
    all.extend(fields_of_events(&project.read("events.jsonl")));
    insta::assert_snapshot!(String::from_iter(all));
}

#[test]
fn bash_completes_verbs_and_flags() {
    let project = Project::empty();
    project.write("crew.bash", printed(&project, &["completions", "bash"]));
    let script =
        "source crew.bash; COMP_WORDS=(crew run --no-j); COMP_CWORD=2; _crew crew --no-j run; echo ${COMPREPLY[@]}";

    assert_eq!(Ran::of(project.command("bash").args(["-c", script])).exits(0).stdout, "--no-journal\n");
    assert_has(printed(&project, &["completions", "fish"]), &["complete -c crew", "resume"]);
}
