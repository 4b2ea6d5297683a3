//! Approvals and `human_input`, through a handler in code.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::Duration;

use crewkit::prelude::*;
use crewkit::testing::{ScriptedModel, TestServer};
use crewkit::{Approval, Person, Review, ToolCall};
use crewtest::assert_has;

use crate::{results, solo, worker};

/// Decides by the call's `to`, and gives each piece of feedback once. It takes an hour over each.
struct Boss(Mutex<VecDeque<&'static str>>);

#[async_trait]
impl Person for Boss {
    async fn approve(&self, _: &RunContext, call: &ToolCall) -> Approval {
        tokio::time::sleep(Duration::from_secs(3600)).await;
        match call.arguments["to"].as_str().unwrap() {
            "friend" => Approval::Approve,
            "typo" => Approval::Edit([("to".to_owned(), json!("fixed"))].into_iter().collect()),
            "rival" => Approval::Deny("not to them".to_owned()),
            _ => panic!("undecided"),
        }
    }

    async fn review(&self, context: &RunContext, _: &str) -> Review {
        assert_eq!(context.agent_role(), "Worker");
        tokio::time::sleep(Duration::from_secs(3600)).await;
        self.0.lock().unwrap().pop_front().map_or(Review::Approve, |feedback| Review::Revise(feedback.to_owned()))
    }
}

/// Sends a letter.
#[tool]
async fn send(to: String) -> String {
    format!("sent to {to}")
}

#[tokio::test(start_paused = true)]
async fn a_person_approves_edits_or_refuses_and_their_time_does_not_count() {
    let calls = ["friend", "typo", "rival", "stranger"].map(|to| ToolCall::new("send", json!({ "to": to })));
    let model = ScriptedModel::new().replies(crewkit::ModelReply::calls(calls)).says("Done");
    let agent = worker().tool(send).require_approval(["send"]).max_execution_time(Duration::from_secs(5));
    let crew = solo(agent.llm(model.clone())).limits(Limits::new().max_execution_time(Duration::from_secs(5)));

    let output = crew.person(Boss(Mutex::default())).build().unwrap().kickoff(()).await.unwrap();

    let results = results(&model);
    assert_eq!(results[0], "sent to friend");
    assert_has(&results[1], &["A person changed the arguments", "sent to fixed"]);
    assert_has(&results[2], &["not run", "not to them"]);
    assert_has(&results[3], &["not run"]);
    assert_eq!(output.tasks[0].tool_calls[1].arguments, json!({ "to": "fixed" }));
}

#[tokio::test]
async fn a_coworker_s_guarded_tool_needs_approval_too() {
    let mail = TestServer::new("mail").answers("send", "sent");
    let order = json!({ "task": "Send it", "context": "", "coworker": "Worker" });
    let model = ScriptedModel::new()
        .calls("delegate_work_to_coworker", order)
        .calls("mail_send", json!({}))
        .says("No")
        .says("No");
    let crew = solo(worker().mcp(&mail).require_approval(["send"])).process(Process::Hierarchical).llm(model);

    let output = crew.build().unwrap().kickoff(()).await.unwrap();

    assert!(mail.calls().is_empty());
    assert_has(output.warnings.concat(), &["nobody to ask"]);
}

#[tokio::test(start_paused = true)]
async fn human_input_sends_the_answer_back_as_often_as_the_person_likes() {
    let model = (1..=6).fold(ScriptedModel::new(), |model, draft| model.says(format!("Draft {draft}")));
    let crew = Crew::builder().agent(worker().llm(model.clone())).task(Task::new("Work.", "").human_input(true));

    let output = crew.build().unwrap().kickoff(()).person(Boss(Mutex::new(["Warmer"; 5].into()))).await.unwrap();

    assert_eq!(output.raw, "Draft 6");
    assert_has(model.transcript(), &["Work.", "Draft 1", "Warmer"]);
}
