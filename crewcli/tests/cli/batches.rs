//! `crew run --each`.

use std::io::Write;
use std::process::Stdio;

use crewtest::{Project, Ran, Reply, assert_has, assert_lacks, eventually};
use serde_json::{Value, json};

use crate::{crew, each, obliging, run, task, with_tasks};

fn greeter() -> Project {
    with_tasks(json!({ "greet": task("{word} {name}", json!({})) }), json!({}))
}

fn results(ran: &Ran) -> Value {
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
