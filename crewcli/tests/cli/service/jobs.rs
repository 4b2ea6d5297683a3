//! Our own routes for runs.

use crewtest::{MockModel, Project, Ran, Reply, assert_has, assert_lacks, desk, eventually};
use serde_json::json;

use super::{serve, types_of};
use crate::{crew, each, resume};

#[test]
fn a_job_is_a_run_of_the_journal_with_its_metadata_and_its_trace() {
    let project = desk::project();
    let served = serve(&project, &desk::model(), &[]);
    let body = json!({ "inputs": { "message": "look 7" }, "metadata": { "ticket": 12 } });

    let accepted = served.request("POST", "/v1/runs").json(&body).send().unwrap();

    assert_eq!(accepted.status(), 202);
    let place = accepted.headers()["location"].to_str().unwrap();
    let run = served.get(&format!("{place}?wait=25")).1;
    assert_eq!(
        [&run["status"], &run["metadata"], &run["inputs"]],
        [&json!("completed"), &body["metadata"], &body["inputs"]]
    );
    assert_has(&run["raw"], &["fake ran look"]);
    assert_has(served.get(&format!("{place}/trace")).1, &["fake_look"]);
    assert_eq!(Ran::of(&mut crew(&project, &["runs", "--json"])).json()[0]["run_id"], run["run_id"]);
    assert_eq!(served.get("/v1/info").1["inputs"]["required"], json!(["message"]));
}

#[test]
fn the_same_key_gives_the_same_job_however_many_send_it_at_once() {
    let (project, model) = (desk::project(), desk::model());
    let served = serve(&project, &model, &[]);
    let start = |message| {
        served.with("Idempotency-Key", "k").post("/v1/runs?wait=25", json!({ "inputs": { "message": message } }))
    };

    let replies =
        std::thread::scope(|scope| [(); 8].map(|()| scope.spawn(|| start("Hello"))).map(|it| it.join().unwrap()));

    assert_eq!(replies.iter().filter(|(status, _)| *status == 202).count(), 1);
    assert!(replies.iter().all(|(_, run)| run["run_id"] == replies[0].1["run_id"] && run["raw"] == "re: Hello"));
    assert_eq!((start("Hello").0, start("Another").0, model.requests().len()), (200, 409, 1));
}

#[test]
fn an_answer_that_is_sent_twice_acts_once_and_cannot_be_changed() {
    let project = desk::project();
    let served = serve(&project, &desk::model(), &[]);
    let paused = served.settled(&served.start_run("refund 7"));
    assert_eq!([&paused["status"], &paused["questions"][0]["kind"]], ["paused", "approval"]);
    assert_eq!(served.answer(&paused, json!({ "decision": "retry" })).0, 422);
    let edit = || served.answer(&paused, json!({ "decision": "approve", "arguments": { "order": "8" }, "by": "Ann" }));

    let replies = std::thread::scope(|scope| [(); 6].map(|()| scope.spawn(edit)).map(|it| it.join().unwrap()));

    for (status, run) in replies.into_iter().chain([edit()]) {
        assert_eq!((status, &run["status"], each(&run["decisions"], "by")), (200, &json!("completed"), json!(["Ann"])));
    }
    assert_eq!(served.answer(&paused, json!({ "decision": "deny" })).0, 409);
    assert_eq!(project.logged("fake", "call"), [r#"refund {"order":"8"}"#]);
}

#[test]
fn events_keep_their_numbers_over_a_pause_and_can_be_picked_up_anywhere() {
    let project = desk::project();
    let served = serve(&project, &desk::model(), &[]);
    let id = served.start_run("refund 7");
    let before = served.events(&id, 0);
    served.answer(&served.settled(&id), json!({ "decision": "approve" }));

    let all = served.events(&id, 0);

    assert_eq!(all[..before.len()], before);
    assert!(all.iter().map(|(number, _)| *number).eq(1..=all.len() as u64));
    let count = |kind| types_of(&all).into_iter().filter(|it| *it == kind).count();
    assert_eq!(["task_started", "tool_finished", "text", "run_finished"].map(count), [1, 1, 0, 2]);
    assert_lacks(json!(all), "digest");
    assert_eq!(served.with("Last-Event-ID", "3").events(&id, 1), all[3..]);
    assert_eq!(served.get(&format!("/v1/runs/{id}/events?after={}", all.len())).0, 204);
}

#[test]
fn jobs_queue_up_to_the_limit_and_a_paused_one_holds_no_place() {
    let (project, model) = (desk::project(), desk::model());
    let served = serve(&project, &model, &["--concurrency", "1", "--queue", "2"]);
    assert_eq!(served.settled(&served.start_run("refund 7"))["status"], "paused");
    let running = served.start_run("hang");
    eventually("it runs", || model.requests().len() == 2);
    let [dropped, kept] = ["One", "Two"].map(|message| served.start_run(message));

    let refused = served.request("POST", "/v1/runs").json(&json!({ "inputs": { "message": "Three" } })).send().unwrap();

    assert_eq!((refused.status().as_u16(), refused.headers().contains_key("retry-after")), (429, true));
    assert_eq!(each(&served.get("/v1/runs").1["runs"], "status"), json!(["queued", "queued", "running", "paused"]));
    for id in [&dropped, &running, &running] {
        assert_eq!(served.post(&format!("/v1/runs/{id}/cancel"), json!({})).1["status"], "cancelled");
    }
    assert_eq!((&served.settled(&kept)["raw"], model.requests().len()), (&json!("re: Two"), 3));
    assert_eq!(served.post(&format!("/v1/runs/{kept}/cancel"), json!({})).0, 409);
}

#[test]
fn a_paused_job_that_is_cancelled_takes_no_answer() {
    let project = desk::project();
    let served = serve(&project, &desk::model(), &[]);
    let id = served.start_run("refund 7");
    let paused = served.settled(&id);

    served.post(&format!("/v1/runs/{id}/cancel"), json!({}));

    assert_eq!(served.answer(&paused, json!({ "decision": "approve" })).0, 409);
    assert_eq!(Ran::of(&mut crew(&project, &["runs", "--json"])).json()[0]["status"], "cancelled");
    assert_eq!(project.logged("fake", "call"), [""; 0]);
}

#[test]
fn a_failed_job_goes_on_from_the_step_that_failed() {
    let project = desk::project();
    let model = MockModel::new([Reply::call("fake_look", json!({})), Reply::refusal(400, "Down"), Reply::say("Done")]);
    let served = serve(&project, &model, &[]);
    let id = served.start_run("Hello");
    assert_has(&served.settled(&id)["error"], &["Down"]);

    let (_, run) = served.post(&format!("/v1/runs/{id}/resume?wait=25"), json!({}));

    assert_eq!((&run["raw"], project.logged("fake", "call").len()), (&json!("Done"), 1));
    assert_eq!(served.post(&format!("/v1/runs/{id}/resume"), json!({})).0, 409);
}

#[test]
fn a_job_that_was_answered_in_a_shell_is_known_to_have_ended_and_goes_when_it_is_pruned() {
    let (project, model) = (desk::project(), desk::model());
    let served = serve(&project, &model, &[]);
    let id = served.start_run("refund 7");
    served.settled(&id);

    resume(&project, &model, &[&id, "--approve"]).exits(0);

    assert_eq!(served.settled(&id)["status"], "completed");
    assert_eq!(served.get("/v1/runs?status=paused").1["runs"], json!([]));
    Ran::of(&mut crew(&project, &["prune"])).exits(0);
    assert_eq!(served.get(&format!("/v1/runs/{id}")).0, 404);
}

#[test]
fn runs_are_listed_newest_first_a_page_at_a_time() {
    let project = desk::project();
    let served = serve(&project, &desk::model(), &[]);
    ["1", "2", "fail", "3"].into_iter().for_each(|message| drop(served.settled(&served.start_run(message))));

    let first = served.get("/v1/runs?status=completed&limit=2").1;
    let second =
        served.get(&format!("/v1/runs?status=completed&limit=2&cursor={}", first["next_cursor"].as_str().unwrap())).1;

    assert_eq!(
        [each(&first["runs"], "raw"), each(&second["runs"], "raw")],
        [json!(["re: 3", "re: 2"]), json!(["re: 1"])]
    );
    assert!(second["next_cursor"].is_null());
}

#[test]
fn a_flow_is_served_with_its_state_for_inputs_and_asks_for_feedback() {
    let project = Project::empty();
    let draft = json!({ "start": true, "do": { "call": "expression", "expr": "state.sum * 2" }, "human_feedback": { "message": "Right?" } });
    let flow =
        json!({ "name": "sums", "state": { "type": "dict", "default": { "sum": 1 } }, "methods": { "draft": draft } });
    project.write("flow.yaml", flow.to_string());
    let served = serve(&project, &MockModel::new([]), &[]);

    let paused = served.post("/v1/runs?wait=25", json!({ "inputs": { "sum": 21 } })).1;

    assert_eq!([&paused["questions"][0]["message"], &paused["questions"][0]["answer"]], ["Right?", "42"]);
    assert_eq!(served.answer(&paused, json!({ "decision": "answer", "text": "Yes" })).1["status"], "completed");
}

#[test]
fn a_secret_in_an_input_reaches_the_run_and_is_neither_stored_nor_shown() {
    let (project, model, key) = (desk::project(), desk::model(), "sk-a-very-secret-key-0123456789");
    project.write(".env", format!("OPENAI_API_KEY={key}"));
    let served = serve(&project, &model, &[]);
    let session = served.new_session();

    let run = served.say(&session, &format!("My key is {key}")).1;

    assert_has(model.last().prompt(), &[key]);
    let events = served.events(run["run_id"].as_str().unwrap(), 0);
    assert_lacks(json!([run, events, served.get(&format!("/v1/sessions/{session}")).1]), key);
    for file in
        project.path().join(".crew").read_dir().unwrap().map(|entry| entry.unwrap().path()).filter(|it| it.is_file())
    {
        assert_lacks(String::from_utf8_lossy(&std::fs::read(file).unwrap()), key);
    }
}
