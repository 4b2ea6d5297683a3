//! What other people's clients do not show of their protocols. `tests/interop` has those clients.

use std::io::Read;

use crewtest::{Client, MockModel, Project, Reply, assert_has, assert_lacks, desk, eventually};
use serde_json::{Value, json};

use super::serve;

fn rpc(client: &Client, method: &str, params: Value) -> Value {
    client.post("/a2a", json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params })).1
}

fn message(id: &str, part: Value, task: &Value) -> Value {
    json!({ "message": { "messageId": id, "role": "user", "parts": [part], "taskId": task } })
}

#[test]
fn crewais_routes_report_a_pause_and_resume_it_by_the_tasks_name() {
    let project = desk::project();
    let served = serve(&project, &desk::model(), &[]);
    assert_eq!(served.get("/inputs").1, json!({ "inputs": ["message"] }));
    let id =
        served.post("/kickoff", json!({ "inputs": { "message": "refund 7" }, "crewWebhookUrl": "" })).1["kickoff_id"]
            .take();
    let status =
        || served.get(&format!("/status/{}", served.settled(id.as_str().unwrap())["run_id"].as_str().unwrap())).1;
    let resume = || served.post("/resume", json!({ "execution_id": id, "task_id": "reply", "is_approve": true }));
    assert_eq!(["state", "status", "current_task"].map(|field| status()[field].take()), ["PAUSED", "running", "reply"]);

    assert_eq!(resume().1["status"], "resumed");

    assert_eq!(["state", "status"].map(|field| status()[field].take()), ["SUCCESS", "completed"]);
    assert_eq!((status()["progress"].take(), resume().0), (json!({ "completed_tasks": 1, "total_tasks": 1 }), 400));
}

#[test]
fn over_a2a_only_the_one_word_approves_and_each_fault_has_its_code() {
    let project = desk::project();
    let served = serve(&project, &desk::model(), &[]);
    let task = rpc(&served, "message/send", message("1", json!({ "text": "refund 7" }), &Value::Null))["result"].take();
    assert_eq!(task["status"]["state"], "input-required");

    let ended = rpc(&served, "message/send", message("2", json!({ "text": "I would approve" }), &task["id"]));

    assert_eq!((&ended["result"]["status"]["state"], project.logged("fake", "call").len()), (&json!("completed"), 0));
    for (method, params, code) in [
        ("GetTask", json!({ "id": "1" }), -32001),
        ("CancelTask", json!({ "id": task["id"] }), -32002),
        ("tasks/pushNotificationConfig/set", json!({}), -32003),
        ("SubscribeToTask", json!({ "id": task["id"] }), -32004),
        ("SendMessage", message("3", json!({ "text": "approve" }), &task["id"]), -32004),
        ("SendMessage", message("4", json!({ "url": "https://example.com/a.pdf" }), &Value::Null), -32005),
        ("SendMessage", message("5", json!({ "data": { "mesage": 1 } }), &Value::Null), -32602),
        ("Dance", json!({}), -32601),
    ] {
        assert_eq!(rpc(&served, method, params)["error"]["code"], code, "{method}");
    }
    assert_eq!(rpc(&served.with("A2A-Version", "2.0"), "GetTask", json!({}))["error"]["code"], -32009);
}

#[test]
fn an_idle_stream_has_a_heartbeat_and_hanging_up_on_a_completion_cancels_it() {
    let project = desk::project();
    let served = serve(&project, &desk::model(), &[]);
    let body = json!({ "model": "desk", "stream": true, "messages": [{ "role": "user", "content": "hang" }] });
    let mut stream = served.request("POST", "/v1/chat/completions").json(&body).send().unwrap();
    let mut heard = Vec::new();
    while !heard.ends_with(b"\n\n:\n\n") {
        assert_eq!(stream.by_ref().take(1).read_to_end(&mut heard).unwrap(), 1);
    }

    drop(stream);

    eventually("it is cancelled", || served.get("/v1/runs").1["runs"][0]["status"] == "cancelled");
}

#[test]
fn text_that_a_check_may_undo_is_not_streamed() {
    let project = Project::empty();
    let mut crew = desk::crew(&project);
    crew["tasks"]["reply"]["output_json"] = json!({ "type": "object" });
    project.write("crew.yaml", crew.to_string());
    let served = serve(&project, &MockModel::new(["A first draft", r#"{"is_final": true}"#].map(Reply::say)), &[]);

    let (_, stream) = served
        .post("/v1/chat/completions", json!({ "stream": true, "messages": [{ "role": "user", "content": "Hi" }] }));

    assert_has(&stream, &["is_final", "[DONE]"]);
    assert_lacks(stream, "draft");
}
