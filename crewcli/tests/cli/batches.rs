//! `crew run --each`.

use std::io::Write;
use std::process::Stdio;

use crewtest::{Project, Ran, Reply, assert_has, assert_lacks, desk, eventually};
use serde_json::{Value, json};

use crate::{agent, crew, declare, each, obliging, resume, run, task, with_tasks};

fn greeter() -> Project {
    with_tasks(json!({ "greet": task("{word} {name}", json!({})) }), json!({}))
}

pub(crate) fn results(ran: &Ran) -> Value {
    ran.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect()
}

#[test]
fn results_come_in_input_order_and_a_bad_line_or_run_fails_alone() {
    let project = greeter();
    let lines = [
        r#"{"name": "Slow"}"#,
        "{sesame",
        "",
        r#"{"name": "Poison"}"#,
        "[1]",
        "{}",
        r#"{"name": "李", "word": "Hello"}"#,
    ];
    project.write("in.jsonl", format!("\u{feff}{}", lines.join("\r\n")));
    let model = obliging(|task, request| match task {
        "Hi Slow" if request.results().is_empty() => Some(Reply::call("fake_sleep", json!({ "ms": 200 }))),
        "Hi Poison" => Some(Reply::refusal(400, "no way")),
        _ => None,
    });

    let ran = run(&project, &model, &["--each", "in.jsonl", "--json", "-i", "word=Hi"]).exits(1);

    let results = results(&ran);
    assert_eq!(each(&results, "raw"), json!(["did Hi Slow", "", "", "", "", "did Hello 李"]));
    assert_eq!(each(&results, "status"), json!(["completed", "failed", "failed", "failed", "failed", "completed"]));
    assert_has(each(&results, "error"), &["in.jsonl:2", "no way", "in.jsonl:5", "the input `name` has no value"]);
    assert_has(&ran.stderr, &["6 runs, of which 4 did not complete"]);
    assert_lacks(ran.stdout + &ran.stderr, "sesame");
    project.assert_stopped("fake");
}

#[test]
fn no_more_runs_than_asked_for_are_in_flight() {
    let project = greeter();
    project.write("in.jsonl", "{\"word\": \"Hi\", \"name\": 1}\n".repeat(12));

    let flags = ["--each", "in.jsonl", "--concurrency", "3", "--events", "events.jsonl"];
    let ran = run(&project, &obliging(|_, _| None), &flags).exits(0);

    assert_eq!(each(&results(&ran), "raw"), json!(vec!["did Hi 1"; 12]));
    let events = project.read("events.jsonl");
    let in_flight = events.lines().scan(0, |count, line| {
        *count += i32::from(line.starts_with(r#"{"type":"run_started"#))
            - i32::from(line.starts_with(r#"{"type":"run_finished"#));
        Some(*count)
    });
    assert_eq!(in_flight.max(), Some(3));
}

#[test]
fn a_line_from_a_pipe_is_answered_before_the_next_one_comes() {
    let (project, model) = (greeter(), obliging(|_, _| None));
    let mut command = crew(&project, &["run", "--each", "/dev/stdin"]);
    let mut child = command.envs(model.variables()).stdin(Stdio::piped()).spawn().unwrap();
    let mut pipe = child.stdin.take().unwrap();

    writeln!(pipe, r#"{{"word": "Hi", "name": "Ann"}}"#).unwrap();
    eventually("the first run reaches its model", || model.requests().len() == 1);

    drop(pipe);
    assert_eq!(each(&results(&Ran::from(child.wait_with_output().unwrap()).exits(0)), "raw"), json!(["did Hi Ann"]));
}

#[test]
fn a_file_that_cannot_be_read_is_bad_usage() {
    for path in ["missing.jsonl", "."] {
        assert_has(
            run(&greeter(), &obliging(|_, _| None), &["--each", path]).exits(2).stderr,
            &["cannot read", "--each"],
        );
    }
}

fn refunds(project: &Project) -> usize {
    project.logged("fake", "call refund").len()
}

#[test]
fn what_waits_is_listed_and_one_decision_for_many_names_each_and_warns() {
    let (project, model) = (desk::project(), desk::model());
    project.write("in.csv", "message\nrefund A\nhello\nrefund B\nrefund C\n");

    let ran = run(&project, &model, &["--each", "in.csv"]).exits(3);

    let first = results(&ran)[0]["run_id"].as_str().unwrap().to_owned();
    let batch = first.strip_suffix("-1").unwrap();
    let hint = format!("To go on: `crew resume {first}` with --approve");
    assert_has(&ran.stderr, &["3 waiting for a person", "4 model requests, 60 tokens", r#"{"order":"C"}"#, &hint]);
    assert_has(resume(&project, &model, &[&first, "--approve"]).exits(0).stderr, &[&format!("`crew resume {batch}`")]);
    assert_has(resume(&project, &model, &["--retry"]).exits(2).stderr, &["no run of the batch has an open question"]);
    assert_eq!(refunds(&project), 1);

    let stderr = resume(&project, &model, &["--approve"]).exits(0).stderr;

    assert_has(&stderr, &[&format!("{batch}-3  task"), &format!("{batch}-4  task"), "settles 2 runs", "--all"]);
    assert_lacks(stderr, &format!("{first}  task"));
    assert_eq!(refunds(&project), 3);
    run(&project, &model, &["--each", "in.csv"]).exits(3);
    assert_lacks(resume(&project, &model, &["--approve", "--all"]).exits(0).stderr, "warning: this one decision");
}

#[test]
fn a_finished_run_refuses_other_inputs() {
    let (project, model) = (greeter(), obliging(|_, _| None));
    let output = run(&project, &model, &["--inputs", r#"{"word": "Hi", "name": 7}"#, "--json"]).exits(0).json();
    let id = output["run_id"].as_str().unwrap();

    assert_has(resume(&project, &model, &[id, "-i", "word=Bye"]).exits(2).stderr, &["the input `word`", "--from"]);

    assert_eq!(resume(&project, &model, &[id, "-i", "name=7"]).exits(0).stdout, "did Hi 7\n");
    assert_eq!(resume(&project, &model, &[id, "-i", "word=Bye", "--from", "greet"]).exits(0).stdout, "did Bye 7\n");
}

#[test]
fn a_row_that_failed_runs_again_within_its_batch_from_what_has_changed() {
    let project = Project::empty();
    let word = |second: &str| {
        let tasks = json!({ "first": task("Pay {id}", json!({})), "second": task(second, json!({})) });
        declare(&project, json!({ "agents": { "a": agent("A", json!({})) }, "tasks": tasks }));
    };
    word("Say {text}");
    project.write("in.csv", "id,text\n1,fine\n2,poison\n3,venom\n");
    let model = obliging(|task, _| {
        ["Say poison", "Say venom", "Tell venom"].contains(&task).then(|| Reply::refusal(400, "no"))
    });
    run(&project, &model, &["--each", "in.csv", "--out", "out.csv"]).exits(1);

    word("Tell {text}");
    assert_has(
        resume(&project, &model, &[]).exits(1).stderr,
        &["run 2: `second` and what follows from it are done again"],
    );
    project.write("in.csv", "id,text\n1,changed\n2,poison\n3,honey\n");
    assert_has(resume(&project, &model, &[]).exits(2).stderr, &["has changed since the batch began, at run 1"]);
    project.write("in.csv", "id,text\n1,fine\n2,poison\n3,honey\n");
    let last = results(&resume(&project, &model, &["--json"]).exits(0));

    assert_eq!(each(&last, "raw"), json!(["did Say fine", "did Tell poison", "did Tell honey"]));
    assert_has(project.read("out.csv"), &["3,honey,completed,,did Tell honey"]);
    assert_eq!(model.requests().iter().filter(|request| crate::asked(request).starts_with("Pay")).count(), 3);
    let batch = last[2]["run_id"].as_str().unwrap().strip_suffix("-3").unwrap();
    assert_eq!(results(&resume(&project, &model, &[batch, "--json"]).exits(0)), last);
}

#[test]
fn from_does_the_unfinished_rows_of_a_batch_again_and_a_flows_row_may_be_corrected() {
    let (project, model) = (desk::project(), desk::model());
    project.write("in.csv", "message\nhello\nrefund A\n");
    run(&project, &model, &["--each", "in.csv"]).exits(3);
    assert_has(resume(&project, &model, &["--from", "repl"]).exits(2).stderr, &["did you mean `reply`?"]);
    resume(&project, &model, &["--from", "reply"]).exits(3);
    assert_eq!(model.requests().len(), 3);

    let flow = Project::empty();
    let method = json!({ "start": true, "do": { "call": "expression", "expr": "12 / state.n" } });
    let state = json!({ "type": "dict", "default": { "n": 1 } });
    flow.write("flow.yaml", json!({ "name": "f", "state": state, "methods": { "it": method } }).to_string());
    flow.write("in.csv", "N,note\n4,\n0,\n,blank\n");
    run(&flow, &model, &["--each", "in.csv"]).exits(1);
    flow.write("in.csv", "N,note\n4,\n2,\n,blank\n");
    assert_eq!(each(&results(&resume(&flow, &model, &[]).exits(0)), "raw"), json!(["3", "6", "12"]));
}

#[test]
fn a_batch_shows_the_sum_of_its_runs() {
    let model = obliging(|_, _| None);
    let llm = json!({ "model": "openai/mock", "price": { "input": 1000, "output": 2000 } });
    let project = Project::empty();
    crate::solo(&project, json!({ "llm": llm }));
    project.write("in.jsonl", "{}\n".repeat(300));
    let ran = run(&project, &model, &["--each", "in.jsonl"]).exits(0);
    let batch = results(&ran)[0]["run_id"].as_str().unwrap().strip_suffix("-1").unwrap().to_owned();
    let shown = |flags: &[&str]| Ran::of(crew(&project, &["show", &batch]).args(flags)).exits(0);

    for text in [ran.stderr, shown(&[]).stdout] {
        assert_has(text, &["300 model requests, 4500 tokens, cost 6.0000"]);
    }
    assert_eq!(shown(&["--json"]).json()["usage"]["requests"], 300);
    assert_has(shown(&["--html"]).stdout, &["model requests: 300"]);
}

#[test]
fn a_name_with_spaces_is_filled_and_a_path_is_warned_of() {
    let tasks = json!({ "one": task("{Ticket ID} {Größe} {not an input}", json!({})), "two": task("{tasks.one.json.id}", json!({})) });
    let (project, model) = (with_tasks(tasks, json!({})), obliging(|_, _| None));

    let output = run(&project, &model, &["-i", "Ticket ID={Größe}", "-i", "Größe=XL", "--json"]).exits(0).json();

    assert_eq!(output["tasks"][0]["raw"], "did {Größe} XL {not an input}");
    assert_has(&output["warnings"], &["`{tasks.one.json.id}` is not filled in", "`context`"]);
}
