//! `crew serve --temporal`: servers that keep nothing, in front of a worker.

use crewtest::{Client, Served, assert_has, desk, eventually};
use serde_json::json;

use crate::Stage;

fn stage() -> Stage {
    let stage = Stage::new(&[], desk::model());
    stage.project.write("crew.yaml", desk::crew(&stage.project).to_string());
    stage
}

fn serve(stage: &Stage) -> Served {
    Served::start(&mut stage.command(&["serve", "--http", "0"]))
}

#[test]
fn a_job_that_one_server_took_is_followed_and_answered_at_another() {
    let stage = stage();
    let (first, second) = (serve(&stage), serve(&stage));
    let start = |server: &Served, message| {
        server.with("Idempotency-Key", "k").post("/v1/runs", json!({ "inputs": { "message": message } }))
    };
    let (status, run) = start(&first, "refund 7");
    let id = run["run_id"].as_str().unwrap();
    drop(first);
    assert_eq!((status, start(&second, "refund 7").0, start(&second, "Other").0), (202, 200, 409));
    let _worker = stage.worker();
    let paused = second.settled(id);
    assert_eq!(paused["status"], "paused", "{paused}");
    eventually("it is listed as paused", || second.get("/v1/runs?status=paused").1["runs"][0]["run_id"] == id);

    for _ in 0..2 {
        assert_has(&second.answer(&paused, json!({ "decision": "approve" })).1["raw"], &["fake ran refund"]);
    }

    assert_eq!((second.answer(&paused, json!({ "decision": "deny" })).0, stage.calls()), (409, 1));
    let events = second.events(id, 0);
    assert_has(json!(events), &["task_started", "tool_finished", "run_finished"]);
    assert_eq!(serve(&stage).events(id, events[1].0), events[2..]);
    assert!(!stage.project.path().join(".crew/jobs.db").exists());
}

#[test]
fn a_session_goes_on_at_any_server_and_a_job_can_be_cancelled_there() {
    let stage = stage();
    let (first, second, _worker) = (serve(&stage), serve(&stage), stage.worker());
    let session = first.new_session();

    assert_eq!(first.say(&session, "I am Zoë").1["raw"], "re: I am Zoë");
    assert_eq!(second.say(&session, "recall Zoë").1["raw"], "Yes");

    let path = format!("/v1/sessions/{session}");
    assert_eq!((Client::send(first.request("DELETE", &path)).0, second.get(&path).0), (204, 404));
    let completion = json!({ "stream": true, "messages": [{ "role": "user", "content": "Hello" }] });
    assert_has(first.post("/v1/chat/completions", completion).1, &["Hello", "[DONE]"]);
    let id = first.start_run("hang");
    eventually("it is at work", || stage.model.requests().len() == 4);
    assert_eq!(second.post(&format!("/v1/runs/{id}/cancel?wait=25"), json!({})).1["status"], "cancelled");
    assert_eq!(second.get("/v1/runs/none").0, 404);
}

/// It leaves today's history in `target/tmp`, to be committed beside the first if a session's workflow ever changes.
#[tokio::test(flavor = "multi_thread")]
async fn the_history_of_a_long_session_replays_and_so_does_a_committed_one() {
    let stage = stage();
    let first = tokio::task::block_in_place(|| {
        let (server, _worker) = (serve(&stage), stage.worker());
        let session = server.new_session();
        (0..11).for_each(|turn| assert_eq!(server.say(&session, &format!("Turn {turn}")).1["status"], "completed"));
        let query = "WorkflowType='crewkit-session' AND ExecutionStatus='ContinuedAsNew'";
        let list = || stage.server.cli(&["workflow", "list", "--query", query, "--output", "json"]).json();
        eventually("the session has continued as new", || list()[0].is_object());
        list()[0]["execution"].take()
    });
    let [id, execution] = ["workflowId", "runId"].map(|key| first[key].as_str().unwrap());
    let temporal = crewkit::Temporal::builder().address(&stage.server.address).connect().await.unwrap();
    let today = crewkit::internal::temporal::history(&temporal, id, Some(execution)).await.unwrap();
    std::fs::write(concat!(env!("CARGO_TARGET_TMPDIR"), "/session-history.json"), &today).unwrap();
    let committed = std::fs::read("tests/cli/fixtures/service/session-history-v1.json").unwrap();
    let crew = crewkit::Crew::from_dir(stage.project.path()).build().unwrap();

    for history in [today, committed] {
        crewkit::internal::temporal::replay(&crew, &history).await.unwrap();
    }
}
