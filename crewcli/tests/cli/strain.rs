//! Runs when the disk, the reader or the input is larger, slower or shorter than is usual.

use std::io::{BufRead, BufReader};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use crewtest::{MockModel, Project, Ran, Reply, assert_has, assert_lacks, eventually};
use serde_json::{Value, json};

use crate::{agent, asked, crew, declare, obliging, request_for, resume, run, task, with_tasks};

/// A crew with no server, and a file of this many lines.
fn batch_of(lines: usize) -> Project {
    let project = Project::empty();
    declare(
        &project,
        json!({ "agents": { "a": agent("A", json!({})) }, "tasks": { "work": task("Line {n}", json!({})) } }),
    );
    project.write("in.jsonl", (1..=lines).map(|n| format!("{{\"n\": {n}}}\n")).collect::<String>());
    project
}

fn under_limits(project: &Project, model: &MockModel, limits: &str, arguments: &str) -> Command {
    let mut shell = project.command("sh");
    shell.args(["-c", &format!("trap '' XFSZ; ulimit {limits}; exec \"$0\" {arguments}"), env!("CARGO_BIN_EXE_crew")]);
    shell.envs(model.variables());
    shell
}

#[test]
fn a_batch_stops_when_its_journal_cannot_grow_and_prints_all_that_it_paid_for() {
    let (project, model) = (batch_of(300), obliging(|_, _| None));

    let ran = Ran::of(&mut under_limits(&project, &model, "-f 400", "run --each in.jsonl")).exits(1);

    assert_has(ran.stderr, &["the batch stopped, because its journal can keep no more"]);
    assert!(model.requests().len() < 50);
    assert_eq!(ran.stdout.lines().filter(|line| line.contains("did Line")).count(), model.requests().len());
    assert_eq!(resume(&project, &model, &[]).exits(0).stdout.lines().count(), 300);
}

#[test]
fn nothing_is_paid_for_if_the_journal_or_the_recording_cannot_be_written() {
    let (project, model) = (batch_of(0), obliging(|_, _| None));
    project.write("taken", "");
    assert_has(
        run(&project, &model, &["-i", "n=1", "--record", "taken/run.jsonl"]).exits(2).stderr,
        &["cannot write the recording"],
    );
    let project = batch_of(0);
    project.write(".crew/journal.db", "no database at all, but long enough to be taken for a damaged one");
    run(&project, &model, &["-i", "n=1"]).exits(1);

    assert!(model.requests().is_empty());
}

#[test]
fn a_batch_stops_when_its_reader_has_gone() {
    for flags in [&[][..], &["--no-journal"]] {
        let (project, model) =
            (batch_of(300), MockModel::answering(|_| Reply::say("ok").after(Duration::from_millis(20))));
        let mut child =
            crew(&project, &["run", "--each", "in.jsonl"]).args(flags).envs(model.variables()).spawn().unwrap();

        BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();

        assert_has(Ran::from(child.wait_with_output().unwrap()).exits(1).stderr, &["nothing takes its results"]);
        assert!(model.requests().len() < 150);
    }
}

#[test]
fn a_signal_stops_a_batch_or_a_run_whose_reader_is_stuck() {
    for flags in [["--each", "in.jsonl"], ["-i", "n=1"]] {
        let (project, model) = (batch_of(300), MockModel::answering(|_| Reply::say(&"x".repeat(200_000))));
        let mut child = crew(&project, &["run", "-q"]).args(flags).envs(model.variables()).spawn().unwrap();
        let mut unread = BufReader::new(child.stdout.take().unwrap());
        unread.fill_buf().unwrap();

        Command::new("kill").args(["-TERM", &child.id().to_string()]).status().unwrap();

        eventually("it has ended", || !crewtest::is_running(&child.id().to_string()));
        assert_eq!(child.wait().unwrap().code(), Some(130));
        assert!(model.requests().len() < 50);
    }
}

#[test]
fn one_slow_line_holds_up_no_other() {
    let (project, answered) = (batch_of(100), Arc::new(AtomicUsize::new(0)));
    // The first line is told to try again until every other has been answered.
    let model = MockModel::answering(move |request| match asked(request) {
        "Line 1" if answered.load(Ordering::SeqCst) < 99 => Reply::refusal(429, "wait").header("retry-after", "1"),
        line => Reply::say(&format!("{line} {}", answered.fetch_add(1, Ordering::SeqCst))),
    });

    let ran = run(&project, &model, &["--each", "in.jsonl"]).exits(0);

    assert_has(ran.stdout.lines().next().unwrap(), &["Line 1 99"]);
}

#[test]
fn the_soft_limit_on_open_files_is_raised_and_a_hard_one_is_named() {
    let project = with_tasks(json!({ "work": task("Line {n}", json!({})) }), json!({}));
    project.write("in.jsonl", "{\"n\": 1}\n".repeat(30));
    let model = MockModel::answering(|_| Reply::say("ok").after(Duration::from_millis(500)));
    let batch = "run --each in.jsonl --concurrency 30 --no-journal";

    assert_lacks(Ran::of(&mut under_limits(&project, &model, "-Sn 64", batch)).exits(0).stderr, "warning");
    assert_has(
        Ran::of(&mut under_limits(&project, &model, "-n 64", batch)).stderr,
        &["limit on open files (`ulimit -n`)"],
    );
}

#[test]
fn an_item_sees_neither_the_list_nor_the_answers_to_other_items_unless_its_context_names_them() {
    let tasks = json!({
        "plan": task("Plan.", json!({})),
        "read": task("Read {item}.", json!({ "for_each": "plan.ports" })),
        "rate": task("Rate {item}.", json!({ "for_each": "plan.ports" })),
        "rank": task("Rank {item}.", json!({ "for_each": "plan.ports", "context": ["plan", "read"] })),
        "sum": task("Sum.", json!({})),
    });
    let model = obliging(|task, _| {
        (task == "Plan.").then(|| Reply::say(r#"Here: {"topic": "tides", "ports": ["Hull", "Oslo"]}"#))
    });

    run(&with_tasks(tasks, json!({})), &model, &[]).exits(0);

    assert_has(request_for(&model, "Read Hull.").prompt(), &[r#"Here: {"topic":"tides"}"#]);
    assert_has(request_for(&model, "Rate Hull.").prompt(), &["did Read Hull."]);
    ["Read Hull.", "Rate Hull."].iter().for_each(|task| assert_lacks(request_for(&model, task).prompt(), "Oslo"));
    assert_has(request_for(&model, "Rank Hull.").prompt(), &[r#"["Hull", "Oslo"]"#, "did Read Oslo."]);
    assert_has(request_for(&model, "Sum.").prompt(), &[r#"["Hull", "Oslo"]"#, "did Read Oslo.", "did Rate Hull."]);
}

#[test]
fn the_bytes_that_a_for_each_sends_grow_as_its_list_does() {
    let [short, long] = [20, 200].map(|count| {
        let tasks =
            json!({ "list": task("List.", json!({})), "each": task("Do {item}.", json!({ "for_each": "list" })) });
        let list: Value = (0..count).map(|number| format!("item number {number:03}")).collect();
        let model = obliging(move |task, _| (task == "List.").then(|| Reply::say(&list.to_string())));
        run(&with_tasks(tasks, json!({})), &model, &["--no-journal"]).exits(0);
        model.requests().iter().map(|request| request.body.to_string().len()).sum::<usize>()
    });
    assert!(long <= short * 10, "{short} and {long}");
}

fn nested(depth: usize) -> String {
    format!("{}{}", "[".repeat(depth), "]".repeat(depth))
}

#[test]
fn what_nests_too_deeply_to_be_stored_is_refused_and_the_run_stays_readable() {
    let project =
        with_tasks(json!({ "work": task("Work.", json!({ "output_json": { "type": "array" } })) }), json!({}));
    let arguments: Value = serde_json::from_str(&format!("{{\"a\": {}}}", nested(120))).unwrap();
    let replies = [Reply::call("fake_echo", arguments), Reply::say(&nested(126)), Reply::say(&nested(100))];
    let model = MockModel::new(replies);

    let output = run(&project, &model, &["--json"]).exits(0).json();

    assert_has(&model.last().body, &["they nest more than 100 levels deep", "it nests more than 100 levels deep"]);
    assert_eq!(Ran::of(&mut crew(&project, &["show", "--json"])).exits(0).json(), output);
    let inputs = format!("{{\"a\": {}}}", nested(101));
    assert_has(run(&project, &model, &["--inputs", &inputs]).exits(2).stderr, &["the input `a` nests more than 100"]);
}
