//! A project's own Python, run by CrewAI's classes under `CREW_PYTHON`.

use std::process::Command;

use crewtest::{
    MockModel, Project, Ran, Reply, Running, TemporalServer, assert_has, assert_lacks, eventually, is_running,
};
use serde_json::{Value, json};

const KEY: &str = "key-91f3a7c2d4e5";

fn harbour() -> Project {
    let project = Project::empty();
    project.write("src/harbour/crew.py", include_str!("crew.py")).write(".env", format!("TIDES_KEY={KEY}"));
    project
}

fn crew(project: &Project, model: &MockModel, arguments: &[&str]) -> Command {
    let mut command = project.command(env!("CARGO_BIN_EXE_crew"));
    let python = format!("{}/bin/python", std::env::var("CREWAI_VENV").unwrap());
    command.args(arguments).envs(model.variables()).env("CREW_PYTHON", python);
    command
}

/// Its first answer to each task is one that the project's code refuses.
fn pilot() -> MockModel {
    MockModel::answering(|request| {
        let task = request.prompt().rsplit("Your task: ").next().unwrap();
        match (&task[..4], request.results().len(), request.said_by("user").len()) {
            ("Look", 0, _) => Reply::calls([("tide_table", json!({ "port": "Hull" })), ("sink", json!({}))]),
            ("Look", _, 1) => Reply::say("noon"),
            ("Look", ..) => Reply::say("NOON"),
            ("Plan", _, attempt) => Reply::say(&json!({ "legs": [{ "to": "Goole" }], "hours": attempt }).to_string()),
            _ => Reply::say("Sail."),
        }
    })
}

fn logged(project: &Project) -> Vec<String> {
    let log = project.read("log");
    for process in log.lines().filter_map(|line| line.strip_prefix("start ")) {
        eventually("Python has gone", || !is_running(process));
    }
    log.lines().map(|line| if line.starts_with("start ") { "start" } else { line }.to_owned()).collect()
}

#[track_caller]
fn assert_whole(output: &Value) {
    assert_eq!(output["raw"], "Sail. Seen: ['Hull']");
    assert_eq!((&output["tasks"][0]["raw"], &output["tasks"][1]["json"]["hours"]), (&json!("NOON!"), &json!(2)));
    assert_eq!(output["tasks"][2]["skipped"], true);
}

#[test]
fn tools_guardrails_conditions_and_callbacks_share_one_process() {
    let (project, model) = (harbour(), pilot());

    let flags = ["run", "--json", "-i", "town=hull", "--events", "events", "--record", "run.jsonl"];
    let output = Ran::of(&mut crew(&project, &model, &flags)).exits(0).json();

    assert_whole(&output);
    assert_eq!(output["warnings"], json!([]));
    assert_eq!(logged(&project), ["start", "before", "planned Goole", "exit"]);
    let first = model.request(0);
    assert_eq!(first.tools(), ["tide_table", "sink", "read_a_files_content"]);
    assert_eq!((&first.body["model"], &first.body["temperature"]), (&json!("harbour"), &json!(0.25)));
    assert_has(first.prompt(), &["Look at Hull."]);
    assert_has(
        model.request(1).results().concat(),
        &["noon at Hull, by [hidden:TIDES_KEY]", "RuntimeError: no bottom"],
    );
    assert_has(project.read("events"), &["looking it up", "shout it", "hours must be even"]);
    assert_lacks(project.read("events") + &project.read("run.jsonl"), KEY);

    let replayed = Ran::of(&mut crew(&project, &model, &["replay", "run.jsonl", "--json"])).exits(0).json();
    assert_eq!(replayed["tasks"][0]["raw"], "NOON!");
    assert_eq!(logged(&project)[4..], ["start", "planned Goole", "exit"]);
}

#[test]
fn a_paused_run_needs_its_python_again_and_repeats_none_of_it() {
    let (project, model) = (harbour(), pilot());
    project.write("crew.yaml", "tasks: {plan: {human_input: true}}");
    Ran::of(&mut crew(&project, &model, &["run", "-i", "town=hull"])).exits(3);

    let without = Ran::of(crew(&project, &model, &["resume", "--approve"]).env_remove("CREW_PYTHON")).exits(2);
    let output = Ran::of(&mut crew(&project, &model, &["resume", "--approve", "--json"])).exits(0).json();

    assert_has(without.stderr, &["set CREW_PYTHON, as it was set then"]);
    assert_eq!(output["raw"], "Sail. Seen: []");
    assert_has(&output["warnings"], &["started afresh"]);
    assert_eq!(logged(&project), ["start", "before", "exit", "start", "planned Goole", "exit"]);
}

#[test]
fn each_run_of_a_batch_has_a_process_of_its_own() {
    let (project, model) = (harbour(), pilot());
    project.write("in.jsonl", "{\"town\": \"a\"}\n{\"town\": \"b\"}");

    let ran = Ran::of(&mut crew(&project, &model, &["run", "--json", "--each", "in.jsonl"])).exits(0);

    ran.stdout.lines().for_each(|line| assert_whole(&serde_json::from_str(line).unwrap()));
    assert_eq!(logged(&project).iter().filter(|line| *line == "start").count(), 2);
}

#[test]
fn it_runs_on_a_temporal_worker() {
    let (project, model, server) = (harbour(), pilot(), TemporalServer::start(&[]));
    let _worker = Running::start(&mut crew(&project, &model, &["worker", "--temporal", &server.address]));

    let ran =
        Ran::of(&mut crew(&project, &model, &["run", "--json", "-i", "town=hull", "--temporal", &server.address]));

    assert_whole(&ran.exits(0).json());
}

#[test]
fn a_project_that_fails_to_import_or_whose_callback_raises_fails_with_the_cause() {
    let (project, model) = (harbour(), pilot());
    assert_has(Ran::of(&mut crew(&project, &model, &["run"])).exits(1).stderr, &["crew.py:74: KeyError: 'town'"]);

    project.write("src/harbour/crew.py", format!("\nimport absent_module\n{}", include_str!("crew.py")));
    assert_has(Ran::of(&mut crew(&project, &model, &["run"])).exits(2).stderr, &["crew.py:2: ModuleNotFoundError"]);
    assert!(model.requests().is_empty());
}

#[test]
fn the_parser_makes_of_a_class_the_schema_that_pydantic_does() {
    fn untitled(schema: &Value) -> Value {
        match schema {
            Value::Object(fields) => fields
                .iter()
                .filter(|(key, _)| *key != "title")
                .map(|(key, field)| (key.clone(), untitled(field)))
                .collect(),
            other => other.clone(),
        }
    }
    let schemas = [true, false].map(|is_bridged| {
        let (project, model) = (harbour(), pilot());
        let mut command = crew(&project, &model, &["run", "-i", "town=a", "-i", "port=a"]);
        Ran::of(if is_bridged { &mut command } else { command.env_remove("CREW_PYTHON") }).exits(0);
        let request =
            model.requests().into_iter().find(|request| request.prompt().contains("Your task: Plan")).unwrap();
        let shown = request.prompt().lines().find(|line| line.contains("\"properties\"")).unwrap().to_owned();
        untitled(&serde_json::from_str(&shown[shown.find('{').unwrap()..]).unwrap())
    });

    assert_eq!(schemas[0], schemas[1]);
}

#[test]
fn a_jsonc_project_has_its_custom_tools_and_the_code_that_it_names() {
    let (project, model) = (Project::empty(), pilot());
    let tool = "from crewai.tools import BaseTool\nclass Tides(BaseTool):\n    name: str = 'tide_table'\n    description: str = 'D'\n    def _run(self, port: str): return 'noon at ' + port";
    let checks = "def is_loud(output): return (output.raw.isupper(), output.raw + '!')\ndef done(output): open('log', 'w').write(output.raw)";
    let server = project.server("fake", json!({ "tools": ["echo"] }));
    let mcps = json!([{ "command": server["command"], "args": server["args"] }]);
    let agent = json!({ "role": "P", "goal": "G", "backstory": "B", "llm": "openai/harbour", "tools": ["custom:tides", "FileReadTool"], "mcps": mcps });
    let code = |name: &str| json!({ "python": format!("checks.{name}") });
    let task = json!({ "description": "Look at {port}.", "expected_output": "E", "agent": "pilot", "guardrail": code("is_loud"), "callback": code("done") });
    project
        .write("crew.jsonc", json!({ "agents": ["pilot"], "tasks": [task], "inputs": { "port": "Hull" } }).to_string());
    project.write("agents/pilot.jsonc", agent.to_string()).write("tools/tides.py", tool).write("checks.py", checks);
    project.write("crew.yaml", "agents: {pilot: {role: Pilot}}");
    let unbridged = Ran::of(crew(&project, &model, &["check"]).env_remove("CREW_PYTHON")).exits(0).stderr;
    assert_eq!(unbridged.matches("set CREW_PYTHON").count(), 3, "{unbridged}");

    let output = Ran::of(&mut crew(&project, &model, &["run", "--json"])).exits(0).json();

    assert_eq!(
        (&output["raw"], &output["tasks"][0]["agent"], &output["warnings"]),
        (&json!("NOON!"), &json!("Pilot"), &json!([]))
    );
    assert_eq!((model.last().results()[0], model.last().tools().len()), ("noon at Hull", 3));
    assert_eq!((project.read("log").as_str(), &model.last().body["model"]), ("NOON!", &json!("harbour")));
}

#[test]
fn a_callback_may_change_an_answer_and_a_hook_that_changes_the_crew_is_warned_of() {
    let (project, model) = (harbour(), pilot());
    let source = include_str!("crew.py")
        .replace(r#"note("before")"#, r#"self.tell().output_file = "told.md""#)
        .replace("guardrail=is_loud", "callback=lambda output: setattr(output, 'raw', output.description)");
    project.write("src/harbour/crew.py", source);

    let output = Ran::of(&mut crew(&project, &model, &["run", "--json", "-i", "town=hull"])).exits(0).json();

    assert_eq!(output["tasks"][0]["raw"], "Look at Hull.");
    assert_has(&output["warnings"], &["changed `tasks.tell.output_file`, which has no effect"]);
}
