//! A command as a tool, and as a guardrail.

use crewtest::{MockModel, Project, Ran, Reply, assert_has, assert_lacks, eventually, is_running};
use serde_json::{Value, json};

use crate::{agent, calling, crew, declare, results_of, resume, run, solo, task, with, with_tools};

const SHOW: &str = "for word in \"$@\"; do printf '<%s>' \"$word\"; done; cat";

fn script(body: &str, words: &[&str], more: Value) -> Project {
    let command = [&["sh", "it.sh"], words].concat();
    let tool = json!({ "description": "Does it.", "command": command, "parameters": { "text": "string" } });
    let project = with_tools(json!({ "it": with(tool, more) }));
    project.write("it.sh", body);
    project
}

fn texts(project: &Project, texts: &[&str]) -> (Vec<String>, Value) {
    results_of(project, &texts.iter().map(|text| ("it", json!({ "text": text }))).collect::<Vec<_>>())
}

#[test]
fn a_value_fills_one_argument_and_comes_on_standard_input_too() {
    let project = script(SHOW, &["{text}", "--as={text}!"], json!({}));
    let hostile = "a b; touch made $(touch made) `touch made` ${HOME} {text} 'é\n\"";

    let (results, output) = texts(&project, &[hostile]);

    assert_eq!(results, [format!("<{hostile}><--as={hostile}!>{}", json!({ "text": hostile }))]);
    assert!(!project.path().join("made").exists());
    assert_eq!(output["warnings"], json!([]));
}

#[test]
fn a_value_is_never_a_new_flag_or_a_new_part_of_a_path() {
    let (flags, _) = texts(&script(SHOW, &["{text}"], json!({})), &["--force", "-5"]);
    flags.iter().for_each(|result| assert_has(result, &["was not run", "take it for a flag"]));
    assert_has(&texts(&script(SHOW, &["--", "{text}"], json!({})), &["--force"]).0[0], &["was not run"]);

    let (paths, _) = texts(&script(SHOW, &["notes/{text}"], json!({})), &["../.env", "..", "today"]);
    paths[..2].iter().for_each(|result| assert_has(result, &["was not run", "one part of a path"]));
    assert_has(&paths[2], &["<notes/today>"]);
}

#[test]
fn arguments_are_held_to_the_schema_and_defaults_are_filled() {
    let parameters =
        json!({ "count": { "type": "integer", "maximum": 9 }, "unit": { "type": "string", "default": "kg" } });
    let project = script(SHOW, &["{count}", "{unit}"], json!({ "parameters": parameters }));

    let calls = [json!({ "count": -2 }), json!({ "count": 10 }), json!({ "count": "x" }), json!({})];
    let (results, _) = results_of(&project, &calls.map(|arguments| ("it", arguments)));

    assert_has(&results[0], &["<-2><kg>"]);
    results[1..].iter().for_each(|result| assert_lacks(result, "<kg>"));
    results[1..].iter().for_each(|result| assert_has(result, &["count"]));
}

#[test]
fn a_command_that_would_let_a_model_choose_the_code_does_not_load() {
    let harmless: [&[&str]; 4] = [
        &["sh", "-c", "echo $1", "sh", "{text}"],
        &["python3", "it.py", "-c", "{text}"],
        &["python3", "-m", "calendar", "{text}"],
        &["kubectl", "describe", "node", "{text}"],
    ];
    for command in harmless {
        Ran::of(&mut crew(&script("", &[], json!({ "command": command })), &["check"])).exits(0);
    }
    let harmful: [&[&str]; 6] = [
        &["sh", "-c", "echo {text}"],
        &["{text}"],
        &["sh", "{text}"],
        &["python3", "-W", "ignore", "-c", "print('{text}')"],
        &["bash", "-euo", "pipefail", "-c", "grep {text} log"],
        &["env", "A=b", "/bin/sh", "-ec", "{text}"],
    ];
    for command in harmful {
        let ran = Ran::of(&mut crew(&script("", &[], json!({ "command": command })), &["check"])).exits(2);
        assert_has(ran.stderr, &["crew.yaml:", "would let a model choose what is run"]);
    }
    let ran = Ran::of(&mut crew(&script("", &[], json!({ "command": "sh it.sh" })), &["check"])).exits(2);
    assert_has(ran.stderr, &["no shell is there to split it"]);
}

#[test]
fn one_that_fails_hangs_floods_or_is_missing_is_a_failed_call() {
    let (results, _) = texts(&script("echo no such parcel >&2; exit 3", &[], json!({})), &["x"]);
    assert_has(&results[0], &["failed", "no such parcel"]);

    let hanging = script("sleep 600 & echo $! > child; wait", &[], json!({ "call_timeout": 1 }));
    let (results, output) = texts(&hanging, &["x"]);
    assert_has(&results[0], &["call_timeout"]);
    assert_has(&output["warnings"], &["`it`", "call_timeout"]);
    eventually("its child is gone", || !is_running(hanging.read("child").trim()));

    let (results, output) = texts(&script("yes", &[], json!({})), &["x"]);
    [json!(results), output["warnings"].clone()].iter().for_each(|said| assert_has(said, &["16 MiB"]));

    let (results, output) = texts(&script("", &[], json!({ "command": ["./absent"] })), &["x"]);
    [json!(results), output["warnings"].clone()]
        .iter()
        .for_each(|said| assert_has(said, &["could not be run", "absent"]));
}

#[test]
fn it_gets_a_small_environment_and_its_secrets_are_hidden() {
    let project =
        script("echo \"[$TOKEN][$OTHER_KEY][$OPENAI_BASE_URL]\"", &[], json!({ "env": { "TOKEN": "${SHOP_TOKEN}" } }));
    project.write(".env", "SHOP_TOKEN=tok-91f3a7c2d4e5\nOTHER_KEY=key-55aa66bb77cc");

    assert_eq!(texts(&project, &["x"]).0, ["[[hidden:SHOP_TOKEN]][][]"]);
}

#[test]
fn a_finished_call_is_not_made_again_when_the_run_is_resumed() {
    let project = script("echo call >> log; echo ok", &[], json!({}));
    let failing = MockModel::new([Reply::call("it", json!({ "text": "x" })), Reply::refusal(400, "down")]);
    run(&project, &failing, &[]).exits(1);

    assert_eq!(resume(&project, &calling("it", json!({})), &[]).exits(0).stdout, "Work. ok\n");
    assert_eq!(project.read("log"), "call\n");
}

#[test]
fn it_is_checked_listed_called_and_served_and_needs_no_pin() {
    let project = script(SHOW, &["{text}"], json!({ "require_approval": [{ "when": "text == 'big'" }] }));
    let said = |arguments: &[&str]| Ran::of(&mut crew(&project, arguments)).exits(0).stdout;

    assert_has(said(&["check", "--locked"]), &["tool    it: sh it.sh {text}"]);
    assert_has(said(&["mcp", "list"]), &["it  up    1 tool", "is offered 1 tool\n  it"]);
    assert_has(said(&["mcp", "call", "it", "it", r#"{"text": "hi"}"#]), &["<hi>"]);
    assert_lacks(said(&["mcp", "lock"]), "it: 1 tool");

    for names in [&["tools"][..], &["tools", "it"], &["it"]] {
        let client = Project::empty();
        let arguments = [&["mcp", "serve"], names, &["--dir", project.path().to_str().unwrap()]].concat();
        solo(&client, json!({ "mcps": [{ "name": "far", "command": "crew", "args": arguments }] }));
        let (results, _) = results_of(&client, &["small", "big"].map(|text| ("far_it", json!({ "text": text }))));
        assert_has(&results[0], &["<small>"]);
        assert_has(&results[1], &["was not made", "approval"]);
    }
    assert_has(Ran::of(&mut crew(&project, &["mcp", "serve", "fetc"])).exits(2).stderr, &["did you mean `fetch`?"]);
}

fn guarded(guardrail: Value) -> Project {
    let project = Project::empty();
    let work = task("Work.", json!({ "guardrail": guardrail, "guardrail_max_retries": 1 }));
    declare(&project, json!({ "agents": { "worker": agent("Worker", json!({})) }, "tasks": { "work": work } }));
    project.write("check.sh", "grep -q \"$WORD\" || { echo \"say $WORD\"; exit 1; }");
    project
}

#[test]
fn a_guardrail_passes_on_exit_0_and_otherwise_its_output_goes_back() {
    let project = guarded(json!({ "command": ["sh", "check.sh"], "env": { "WORD": "please" } }));
    let model = MockModel::new(["Now", "Now, please"].map(Reply::say));
    assert_eq!(run(&project, &model, &[]).exits(0).stdout, "Now, please\n");
    assert_has(model.last().said_by("user").concat(), &["say please"]);

    let stubborn = MockModel::answering(|_| Reply::say("Now"));
    assert_has(run(&project, &stubborn, &[]).exits(1).stderr, &["did not pass its `guardrail`", "say please"]);
}

#[test]
fn a_guardrail_that_cannot_run_fails_the_run_without_paying_for_another_answer() {
    let broken = [
        (json!({ "command": ["./absent"] }), "absent"),
        (json!({ "command": ["sh", "absent.sh"] }), "there is no file absent.sh"),
        (json!({ "command": ["sleep", "600"], "call_timeout": 0.2 }), "call_timeout"),
    ];
    for (guardrail, cause) in broken {
        let project = guarded(guardrail);
        let model = MockModel::new([Reply::say("Now")]);
        let said = run(&project, &model, &[]).exits(1).stderr;
        assert_has(&said, &["guardrail", cause]);
        assert_lacks(said, "--from");
        assert_eq!(model.requests().len(), 1);
    }
}

#[test]
fn a_guardrail_in_words_that_reads_as_a_command_is_warned_of_and_so_is_an_empty_description() {
    let project = guarded(json!("./check.sh"));
    project.write("crew.yaml", project.read("crew.yaml").replace("Work.", ""));

    let ran = Ran::of(&mut crew(&project, &["check"])).exits(0);

    assert_has(
        ran.stderr,
        &["is not run", "guardrail: { command: [./check.sh] }", "`description` of the task `work` is empty"],
    );
}

#[test]
fn a_script_that_is_missing_or_saved_with_crlf_is_named_with_the_cause() {
    let tool = script("", &[], json!({ "command": ["python3", "absent.py"] }));
    for project in [tool, guarded(json!({ "command": ["./absent.py"] }))] {
        assert_has(Ran::of(&mut crew(&project, &["check"])).exits(0).stderr, &["there is no file", "absent.py"]);
    }

    let project = script("#!/bin/sh\r\necho hi\r\n", &[], json!({ "command": ["./it.sh"] }));
    Ran::of(project.command("chmod").args(["+x", "it.sh"])).exits(0);
    assert_has(&texts(&project, &["x"]).0[0], &["without CRLF"]);
}
