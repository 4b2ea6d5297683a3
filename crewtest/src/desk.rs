//! A refund desk, as a crew to serve. What its scripted model does depends on the first word of the message.

use serde_json::{Value, json};

use crate::{MockModel, Project, Reply, Request};

/// Its tool `fake_refund` needs approval, and `fake_look` and `fake_sleep` do not.
pub fn project() -> Project {
    let project = Project::empty();
    project.write("crew.yaml", crew(&project).to_string());
    project
}

pub fn crew(project: &Project) -> Value {
    let mut server = project.server("fake", json!({ "tools": ["refund", "look", "sleep"], "logs_arguments": true }));
    server["require_approval"] = json!(["refund"]);
    json!({
        "name": "desk",
        "description": "Settles complaints.",
        "agents": { "clerk": { "role": "Clerk", "goal": "G", "backstory": "B", "mcps": [server] } },
        "tasks": { "reply": { "description": "{message}", "expected_output": "A line." } },
    })
}

pub fn model() -> MockModel {
    MockModel::answering(reply)
}

pub fn reply(request: &Request) -> Reply {
    let message = request.prompt().rsplit("Your task: ").next().unwrap().lines().next().unwrap();
    match (message.split_once(' ').unwrap_or((message, "")), request.results().first()) {
        (_, Some(result)) => Reply::say(result),
        (("refund", order), _) => Reply::call("fake_refund", json!({ "order": order })),
        (("look", order), _) => Reply::call("fake_look", json!({ "order": order, "ms": 20 })),
        (("sleep", _), _) => Reply::call("fake_sleep", json!({ "ms": 60_000 })),
        (("hang", _), _) => Reply::hang(),
        (("fail", _), _) => Reply::refusal(400, "Out of order"),
        (("recall", word), _) => Reply::say(if request.prompt().matches(word).count() > 1 { "Yes" } else { "No" }),
        _ => Reply::deltas(["re: ", message].map(|text| json!({ "content": text })), Some("stop")),
    }
}
