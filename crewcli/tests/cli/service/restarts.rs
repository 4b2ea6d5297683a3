//! A server that is stopped or killed, and the next one.

use std::sync::atomic::{AtomicBool, Ordering};

use crewtest::{MockModel, Reply, assert_has, desk, eventually};
use serde_json::json;

use super::serve;

#[test]
fn a_stop_names_the_unfinished_runs_and_the_next_server_ends_them() {
    let (project, slow) = (desk::project(), MockModel::new([Reply::call("fake_look", json!({})), Reply::hang()]));
    let served = serve(&project, &slow, &["--concurrency", "1"]);
    let [running, queued] = ["One", "Two"].map(|message| served.start_run(message));
    eventually("the first is at work", || slow.requests().len() == 2);

    assert_has(served.terminate(), &["2 runs unfinished", &running, &queued]);

    project.assert_stopped("fake");
    let served = serve(&project, &desk::model(), &[]);
    assert_has(&served.settled(&running)["raw"], &["fake ran look"]);
    assert_eq!((&served.settled(&queued)["raw"], project.logged("fake", "call").len()), (&json!("re: Two"), 1));
}

#[test]
fn after_a_kill_a_call_in_flight_is_asked_about_and_a_pause_still_waits() {
    let (project, model) = (desk::project(), desk::model());
    let served = serve(&project, &model, &[]);
    let paused = served.settled(&served.start_run("refund 7"));
    let cut_off = served.start_run("sleep");
    eventually("the call is in flight", || !project.logged("fake", "call sleep").is_empty());
    drop(served);

    let served = serve(&project, &model, &[]);

    let unsure = served.settled(&cut_off);
    assert_eq!(unsure["questions"][0]["kind"], "unknown_outcome");
    assert_eq!(served.answer(&unsure, json!({ "decision": "result", "text": "Slept" })).1["raw"], "Slept");
    assert_eq!(served.answer(&paused, json!({ "decision": "approve" })).1["status"], "completed");
    assert_eq!(project.logged("fake", "call").len(), 2);
}

#[test]
fn a_job_under_which_three_servers_die_fails_and_can_be_resumed() {
    static IS_WELL: AtomicBool = AtomicBool::new(false);
    let model =
        MockModel::answering(|_| if IS_WELL.load(Ordering::SeqCst) { Reply::say("Done") } else { Reply::hang() });
    let (project, mut id) = (desk::project(), None);
    for life in 1..=3 {
        let served = serve(&project, &model, &[]);
        id.get_or_insert_with(|| served.start_run("Hello"));
        eventually("it is at work", || model.requests().len() == life);
    }
    let (served, id) = (serve(&project, &model, &[]), id.unwrap());

    assert_has(&served.settled(&id)["error"], &["died 3 times"]);

    IS_WELL.store(true, Ordering::SeqCst);
    assert_eq!(served.post(&format!("/v1/runs/{id}/resume?wait=25"), json!({})).1["raw"], "Done");
}

#[test]
fn a_second_server_leaves_alone_the_jobs_of_one_that_lives() {
    let (project, model) = (desk::project(), desk::model());
    let first = serve(&project, &model, &[]);
    let id = first.start_run("hang");
    eventually("it is at work", || model.requests().len() == 1);

    let second = serve(&project, &model, &[]);

    assert_has(second.post(&format!("/v1/runs/{id}/cancel"), json!({})).1, &["another process has the run"]);
    assert_eq!((&second.get(&format!("/v1/runs/{id}")).1["status"], model.requests().len()), (&json!("running"), 1));
}
