//! What users stored: `jobs.db` with its sessions, and a run from when `a2a` was ignored.

use crewtest::{MockModel, Project, Ran, Reply, assert_has, desk};
use serde_json::json;

use super::{serve, types_of};
use crate::{crew, each, resume};

#[test]
fn jobs_and_sessions_of_version_1_go_on() {
    let project = Project::empty();
    project.write("crew.yaml", include_str!("../fixtures/service/crew.yaml"));
    project.write(".crew/journal.db", include_bytes!("../fixtures/service/journal-v1.db"));
    project.write(".crew/jobs.db", include_bytes!("../fixtures/service/jobs-v1.db"));
    let served = serve(&project, &desk::model(), &[]);

    let runs = served.get("/v1/runs").1["runs"].take();

    assert_eq!(each(&runs, "message"), json!([null, null, "And a refund", "I am Zoë"]));
    let id = |index: usize| runs[index]["run_id"].as_str().unwrap();
    assert_eq!(
        [0, 1, 2, 3].map(|index| served.settled(id(index))["status"].take()),
        ["paused", "paused", "paused", "completed"]
    );
    assert_eq!(types_of(&served.events(id(3), 0)).iter().filter(|it| **it == "run_finished").count(), 2);
    let repeat = json!({ "inputs": { "message": "Queued" }, "metadata": { "ticket": 7 } });
    assert_eq!(served.with("Idempotency-Key", "kept").post("/v1/runs", repeat).1["run_id"], id(0));
    assert_eq!(served.answer(&runs[2], json!({ "decision": "approve" })).1["status"], "completed");
    let session = runs[2]["session_id"].as_str().unwrap();
    assert_eq!(served.say(session, "recall Zoë").1["questions"][0]["answer"], "Yes");

    drop(served);
    rusqlite::Connection::open(project.path().join(".crew/jobs.db"))
        .unwrap()
        .pragma_update(None, "user_version", 2)
        .unwrap();
    assert_has(Ran::of(&mut crew(&project, &["serve", "--http", "0"])).stderr, &["version 2", "upgrade"]);
}

#[test]
fn a_run_that_ignored_a2a_replays_and_goes_on_without_it() {
    let (project, model) = (Project::empty(), MockModel::new(["Again", "Sent"].map(Reply::say)));
    project.write("crew.yaml", include_str!("../fixtures/ignored-a2a/crew.yaml"));
    project.write("run.jsonl", include_str!("../fixtures/ignored-a2a/recording-v1.jsonl"));
    project.write(".crew/journal.db", include_bytes!("../fixtures/ignored-a2a/journal-v1.db"));

    assert_eq!(Ran::of(&mut crew(&project, &["replay", "run.jsonl"])).exits(0).stdout, "Done\n");

    resume(&project, &model, &["--answer", "Shorter"]).exits(3);
    assert_eq!(
        (resume(&project, &model, &["--approve"]).exits(0).stdout.as_str(), model.last().tools().len()),
        ("Sent\n", 0)
    );
}
