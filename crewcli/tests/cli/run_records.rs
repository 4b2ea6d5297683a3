//! What is kept of a run: its labels and decisions, its events and its recording.

use std::collections::BTreeSet;

use crewtest::{MockModel, Project, Ran, Reply, assert_has, assert_lacks};
use serde_json::{Value, json};

use crate::{calling, crew, each, obliging, resume, run, with_server};

fn guarded() -> (Project, MockModel) {
    (with_server(json!({}), json!({ "require_approval": true })), calling("fake_echo", json!({ "cents": 900 })))
}

fn listed(project: &Project, flags: &[&str]) -> Value {
    each(&Ran::of(crew(project, &["runs", "--json"]).args(flags)).exits(0).json(), "run_id")
}

#[test]
fn runs_are_listed_by_status_label_and_number_and_resumed_only_with_their_own_labels() {
    let (project, model) = guarded();
    let [old, bolt, new] = ["tenant=acme", "tenant=bolt", "tenant=acme"]
        .map(|label| run(&project, &model, &["--json", "--label", label]).exits(3).json()["run_id"].take());

    let refused = resume(&project, &model, &[old.as_str().unwrap(), "--approve", "--label", "tenant=bolt"]).exits(2);
    resume(&project, &model, &["--approve", "--label", "tenant=bolt"]).exits(0);

    assert_has(refused.stderr, &["its label `tenant` differs"]);
    assert_eq!(listed(&project, &["--status", "completed"]), json!([bolt]));
    assert_eq!(listed(&project, &["--status", "paused", "--label", "tenant=acme"]), json!([new, old]));
    assert_eq!(listed(&project, &["--limit", "2"]), json!([new, bolt]));
    resume(&project, &model, &[old.as_str().unwrap(), "--approve"]).exits(0);
}

#[test]
fn show_its_page_and_the_events_say_which_model_answered_and_who_decided() {
    let (project, model) = guarded();
    let paused = run(&project, &model, &["--json", "--events", "events"]).exits(3).json();
    let question = paused["questions"][0]["id"].as_str().unwrap();
    assert_has(Ran::of(&mut crew(&project, &["show"])).stdout, &[&format!("id: {question}")]);

    let flags = ["--question", question, "--edit", r#"{"cents": 5}"#, "--by", "Ann", "--events", "events"];
    assert_has(resume(&project, &model, &flags).exits(0).stdout, &[r#"{"cents":5}"#]);

    for flags in [&["show"][..], &["show", "--html"]] {
        assert_has(
            Ran::of(&mut crew(&project, flags)).exits(0).stdout,
            &["Ann edited and approved the call to", "mock"],
        );
    }
    assert_has(project.read("events"), &[r#""decision":"edited","by":"Ann""#, r#""model":"mock""#]);
    assert_has(
        resume(&project, &model, &[paused["run_id"].as_str().unwrap(), "--approve"]).exits(2).stderr,
        &["already answered"],
    );
}

#[test]
fn a_resume_adds_to_the_events_and_gives_none_twice() {
    let (project, model) = guarded();
    let run_id = run(&project, &model, &["--json", "--events", "events"]).exits(3).json()["run_id"].take();
    let before = project.read("events");

    resume(&project, &model, &["--approve", "--events", "events"]).exits(0);
    resume(&project, &model, &[run_id.as_str().unwrap(), "--events", "events"]).exits(0);

    let after = project.read("events");
    assert!(after.starts_with(&before));
    let events: Vec<Value> = after.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let count = |kind: &str| events.iter().filter(|event| event["type"] == kind).count();
    assert_eq!(
        ["run_started", "task_started", "model_replied", "tool_finished", "run_finished"].map(count),
        [1, 1, 2, 1, 2]
    );
    assert_eq!(events.iter().map(|event| event["run_id"].as_str()).collect::<BTreeSet<_>>(), [run_id.as_str()].into());
}

#[test]
fn a_run_that_fails_leaves_a_good_recording_alone() {
    let project = with_server(json!({}), json!({}));
    let refusing = MockModel::answering(|_| Reply::refusal(401, "bad key"));
    run(&project, &refusing, &["--record", "run.jsonl"]).exits(1);
    assert_has(project.read("run.jsonl"), &["bad key"]);
    run(&project, &obliging(|_, _| None), &["--record", "run.jsonl"]).exits(0);

    assert_has(run(&project, &refusing, &["--record", "run.jsonl"]).exits(1).stderr, &["is kept as it was"]);

    assert_lacks(project.read("run.jsonl"), "bad key");
    Ran::of(&mut crew(&project, &["replay", "run.jsonl"])).exits(0);
}

#[test]
fn pruning_needs_little_room_beside_the_journal() {
    let project = with_server(json!({}), json!({}));
    project.write("in.jsonl", "{}\n".repeat(24));
    let model = MockModel::answering(|_| Reply::say(&"x".repeat(250_000)));
    run(&project, &model, &["--each", "in.jsonl"]).exits(0);
    let size = |file: &str| project.path().join(".crew").join(file).metadata().unwrap().len();
    // While another connection is open, the write-ahead log stays at the largest size that it had.
    let reader = rusqlite::Connection::open(project.path().join(".crew/journal.db")).unwrap();
    reader.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
    let before = size("journal.db");

    assert_has(Ran::of(&mut crew(&project, &["prune"])).exits(0).stdout, &["Removed 25 runs"]);

    assert!(
        size("journal.db-wal") < before / 3 && size("journal.db") < before / 50,
        "{} of {before}",
        size("journal.db-wal")
    );
}
