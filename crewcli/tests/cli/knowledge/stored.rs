//! What users stored: runs from when these keys were ignored, runs that used them, and `memory.db`.

use crewtest::{MockModel, Project, Ran, Reply, assert_has};
use serde_json::json;

use super::{command, remembered};
use crate::{crew, resume, run};

fn with_ignored_keys() -> Project {
    let project = Project::empty();
    project.write("crew.yaml", include_str!("../fixtures/ignored-keys/crew.yaml"));
    project
}

#[test]
fn a_recording_that_ignored_these_keys_replays_though_they_would_stop_a_new_run() {
    let project = with_ignored_keys();
    project.write("run.jsonl", include_str!("../fixtures/ignored-keys/recording-v1.jsonl"));

    assert_eq!(Ran::of(&mut crew(&project, &["replay", "run.jsonl"])).exits(0).stdout, "Done\n");
    assert_has(
        run(&project, &MockModel::new([]), &[]).exits(2).stderr,
        &["gone.pdf", "`wiki`", "`colour`", "`many`", "`scan`"],
    );
}

#[test]
fn a_run_that_ignored_them_goes_on_without_them_however_often_it_is_resumed() {
    let (project, model) = (with_ignored_keys(), MockModel::new(["Again", "Sent"].map(Reply::say)));
    project.write(".crew/journal.db", include_bytes!("../fixtures/ignored-keys/journal-v1.db"));

    assert_has(resume(&project, &model, &["--answer", "Shorter"]).exits(3).stderr, &["goes on without them"]);

    assert_eq!(
        (resume(&project, &model, &["--approve"]).exits(0).stdout.as_str(), model.last().tools().len()),
        ("Sent\n", 0)
    );
    assert!(!project.path().join(".crew/memory.db").exists());
}

#[test]
fn a_recording_with_each_step_of_knowledge_replays() {
    let project = Project::empty();
    project.write("crew.yaml", include_str!("../fixtures/knowledge/crew.yaml"));
    project.write("run.jsonl", include_str!("../fixtures/knowledge/recording-v1.jsonl"));

    assert_eq!(
        Ran::of(&mut crew(&project, &["replay", "run.jsonl"])).exits(0).stdout,
        "Dogs stay outside [rules.txt]\n"
    );
}

#[test]
fn a_memory_of_version_1_opens_whole_and_a_later_one_is_left_alone() {
    let project = Project::empty();
    project.write(".crew/memory.db", include_bytes!("../fixtures/knowledge/memory-v1.db"));

    let all = command(&project, &["memory", "list"]).exits(0).json();

    assert_eq!(all, include_str!("../fixtures/knowledge/memory.json").parse::<serde_json::Value>().unwrap());
    assert_eq!(remembered(&project, &["search", "犬", "--scope", "customer/7"]), json!(["犬の名前はレックスです。"]));
    let store = rusqlite::Connection::open(project.path().join(".crew/memory.db")).unwrap();
    store.pragma_update(None, "user_version", 2).unwrap();
    assert_has(command(&project, &["memory", "forget", "--all"]).exits(1).stderr, &["version 2", "upgrade"]);
}
