//! Tasks in order: context, inputs, usage, files and events.

use crewtest::{MockModel, Project, Ran, Reply, assert_has, assert_lacks};
use serde_json::{Value, json};

use crate::{agent, crew, declare, run, solo, task};

fn with_tasks(tasks: Value) -> Project {
    let project = Project::empty();
    declare(&project, json!({ "agents": { "worker": agent("Worker", json!({})) }, "tasks": tasks }));
    project
}

#[test]
fn a_task_sees_every_earlier_answer_unless_its_context_says_otherwise() {
    let project = with_tasks(json!({
        "first": task("One.", json!({})),
        "second": task("Two.", json!({})),
        "third": task("Three.", json!({})),
        "picky": task("Four.", json!({ "context": ["second"] })),
        "alone": task("Five.", json!({ "context": [] })),
    }));
    let model = MockModel::new(["ALPHA", "BETA", "GAMMA", "DELTA", "OMEGA"].map(Reply::say));

    assert_eq!(run(&project, &model, &[]).exits(0).stdout, "OMEGA\n");
    assert_has(model.request(2).prompt(), &["task=\"first\">\nALPHA", "task=\"second\">\nBETA"]);
    assert_has(model.request(3).prompt(), &["BETA"]);
    assert_lacks(model.request(3).prompt(), "ALPHA");
    assert_lacks(model.request(4).prompt(), "result");
}

#[test]
fn prompts_read_as_intended() {
    let project = Project::empty();
    let settings =
        json!({ "inject_date": true, "date_format": "some day", "mcps": [{ "command": "no-such-program" }] });
    let tasks = json!({
        "facts": task("Find facts.", json!({ "output_json": { "type": "array" } })),
        "post": task("Write a post.", json!({ "markdown": true })),
    });
    declare(&project, json!({ "agents": { "worker": agent("Writer", settings) }, "tasks": tasks }));
    let model = MockModel::new(["{}", "[1]", "", "Done"].map(Reply::say));

    run(&project, &model, &[]).exits(0);

    let conversation = |index| {
        let request = model.request(index);
        [request.said_by("system"), request.said_by("user")].concat().join("\n----\n")
    };
    insta::assert_snapshot!(format!("{}\n\n========\n\n{}", conversation(1), conversation(3)));
}

#[test]
fn inputs_are_filled_in_one_pass_and_json_braces_stay() {
    let project =
        with_tasks(json!({ "work": task("Give {\"n\": 1} about {topic} for {who}, not ${HOME}", json!({})) }));
    let model = MockModel::new([Reply::say("Done")]);

    run(&project, &model, &["--inputs", r#"{"topic": "lost", "who": 7, "x": "no"}"#, "-i", "topic={x}=${PATH}"])
        .exits(0);

    assert_has(model.last().prompt(), &["Give {\"n\": 1} about {x}=${PATH} for 7, not ${HOME}"]);
}

#[test]
fn every_missing_input_and_variable_is_named_before_any_request() {
    let project = Project::empty();
    let worker = agent(
        "{role}",
        json!({ "mcps": ["http://127.0.0.1/mcp?key=${SERVER_KEY}"], "llm": { "model": "openai/x", "api_key": "${MODEL_KEY}" } }),
    );
    declare(&project, json!({ "agents": { "worker": worker }, "tasks": { "work": task("On {topic}", json!({})) } }));
    let model = MockModel::new([]);

    let ran = run(&project, &model, &["--json"]).exits(2);

    assert_has(&ran.stderr, &["`role`", "`topic`", "SERVER_KEY", "MODEL_KEY"]);
    assert_eq!(ran.json()["status"], "failed");
    assert!(model.requests().is_empty());
}

#[test]
fn an_input_cannot_steer_the_output_file_out_of_its_folder() {
    let project = with_tasks(json!({ "work": task("Work.", json!({ "output_file": "{name}.md" })) }));
    let model = MockModel::new([]);
    let elsewhere = Project::empty();

    for name in ["../escape", "a/../../escape", "..\\escape", &format!("{}/escape", elsewhere.path().display())] {
        assert_has(run(&project, &model, &["-i", &format!("name={name}")]).exits(2).stderr, &["`output_file`"]);
    }
}

#[test]
fn a_failed_run_reports_and_writes_the_tasks_that_finished() {
    let project = with_tasks(json!({
        "first": task("One.", json!({ "output_file": "out/deep/first.md" })),
        "second": task("Two.", json!({ "output_file": "second.md" })),
    }));
    project.write("second.md", "from an earlier run");
    let script = || MockModel::new([Reply::say("Kept answer"), Reply::refusal(400, "no")]);

    let output = run(&project, &script(), &["--json"]).exits(1).json();
    let plain = run(&project, &script(), &["--quiet"]).exits(1);

    assert_eq!((&output["status"], &output["tasks"][0]["raw"]), (&json!("failed"), &json!("Kept answer")));
    assert_has(&output["error"], &["`second`", "400"]);
    assert_eq!(
        (project.read("out/deep/first.md"), project.read("second.md")),
        ("Kept answer".into(), "from an earlier run".into())
    );
    assert_has(plain.stderr, &["Kept answer"]);
    assert_eq!(plain.stdout, "");
}

#[test]
fn an_answer_survives_an_output_file_that_cannot_be_written() {
    let project = with_tasks(
        json!({ "work": task("Work.", json!({ "output_file": "missing/out.md", "create_directory": false })) }),
    );

    let output = run(&project, &MockModel::new([Reply::say("Precious")]), &["--json"]).exits(1).json();

    assert_eq!(output["raw"], "Precious");
    assert_has(&output["error"], &["missing/out.md"]);
}

#[test]
fn usage_is_counted_once_by_task_and_agent_and_never_carries_over() {
    let project = Project::empty();
    declare(
        &project,
        json!({
            "agents": { "a": agent("Ann", json!({})), "b": agent("Bob", json!({})) },
            "tasks": { "one": task("1", json!({ "agent": "a" })), "two": task("2", json!({ "agent": "b" })), "three": task("3", json!({ "agent": "a" })) },
        }),
    );
    let model = MockModel::answering(|_| Reply::say("Done"));

    for _ in 0..2 {
        let output = run(&project, &model, &["--json"]).exits(0).json();
        assert_eq!((&output["usage"]["total_tokens"], &output["usage"]["requests"]), (&json!(45), &json!(3)));
        assert_eq!(output["tasks"][2]["usage"]["prompt_tokens"], 10);
        assert_eq!(
            (&output["usage_by_agent"]["Ann"]["requests"], &output["usage_by_agent"]["Bob"]["requests"]),
            (&json!(2), &json!(1))
        );
    }
    assert_eq!(model.last().body["messages"].as_array().unwrap().len(), 2);
}

#[test]
fn events_tell_the_run_in_order_with_text_as_it_streams() {
    let project = crate::with_server(json!({}), json!({}));
    let model = MockModel::new([Reply::call("fake_count", json!({})), Reply::say("It is one")]);

    let ran = run(&project, &model, &["--events", "logs/events.jsonl", "--quiet"]).exits(0);

    let events: Vec<Value> =
        project.read("logs/events.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let kinds: Vec<_> = events.iter().map(|event| event["type"].as_str().unwrap()).collect();
    assert_eq!(
        kinds.join(" "),
        "run_started task_started server_connected model_replied tool_started tool_finished text text text model_replied task_finished run_finished"
    );
    assert_eq!((ran.stdout.as_str(), ran.stderr.as_str()), ("It is one\n", ""));
}

#[test]
fn the_model_is_the_flag_then_the_agent_then_the_crew_then_the_variable() {
    let project = Project::empty();
    let model = MockModel::answering(|_| Reply::say("Done"));
    let model_used = |crew_llm: Value, agent_llm: Value, flags: &[&str]| {
        let agents = json!({ "worker": agent("Worker", json!({ "llm": agent_llm })) });
        declare(&project, json!({ "llm": crew_llm, "agents": agents, "tasks": { "work": task("Work.", json!({})) } }));
        run(&project, &model, flags).exits(0);
        model.last().body["model"].clone()
    };

    assert_eq!(model_used(json!("openai/crew"), json!("openai/agent"), &["--model", "openai/flag"]), "flag");
    assert_eq!(model_used(json!("openai/crew"), json!("openai/agent"), &[]), "agent");
    assert_eq!(model_used(json!("openai/crew"), Value::Null, &[]), "crew");
    assert_eq!(model_used(Value::Null, Value::Null, &[]), "mock");
    assert_has(Ran::of(&mut crew(&project, &["run"])).exits(2).stderr, &["has no model", "MODEL", "--model"]);
}

#[test]
fn a_task_that_outlasts_max_execution_time_fails() {
    let project = Project::empty();
    solo(&project, json!({ "max_execution_time": 0.2 }));

    assert_has(run(&project, &MockModel::new([Reply::hang()]), &[]).exits(1).stderr, &["max_execution_time"]);
}

#[test]
fn spans_are_logged_when_asked_for() {
    let project = crate::with_server(json!({}), json!({}));
    let model = MockModel::new([Reply::call("fake_count", json!({})), Reply::say("Done")]);

    let ran = Ran::of(crew(&project, &["run", "--quiet"]).envs(model.variables()).env("CREW_LOG", "debug")).exits(0);

    assert_has(
        ran.stderr,
        &["kickoff{", "crewkit.task.name=\"work\"", ":connect{", ":model{", "gen_ai.tool.name=\"fake_count\""],
    );
}

#[test]
fn an_input_that_is_almost_one_of_the_crew_s_is_warned_of() {
    let tasks = json!({ "work": task("Study {topic}.", json!({})) });
    let project = crate::with_tasks(tasks, json!({ "inputs": { "topic": "ants" } }));

    let ran = run(&project, &MockModel::new([Reply::say("Done")]), &["-i", "topc=bees", "-i", "ticket=7"]).exits(0);

    assert_has(&ran.stderr, &["`topc` fills nothing; did you mean `topic`?"]);
    assert_lacks(ran.stderr, "ticket");
}
