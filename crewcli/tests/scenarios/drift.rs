//! Limits, guards, labels and decisions, which must hold alike on every back end when a run is resumed.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use crewkit::prelude::*;
use crewkit::{Approval, CrewBuilder, DecisionKind, Error, Person, QuestionKind, Resume, Status, ToolCall};
use crewtest::{MockModel, Project, Reply, assert_has};

use super::trap::{Trap, Traps};
use crate::back_end::BackEnd;

/// One agent with a fake server. `crew` and `entry` are laid over the settings of the crew and of that server.
fn declared(project: &Project, model: &MockModel, crew: Value, entry: Value) -> CrewBuilder {
    let laid_over = |mut base: Value, more: Value| {
        base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        base
    };
    let refund = json!({ "name": "refund", "inputSchema": { "type": "object", "properties": { "cents": { "type": "integer" } } } });
    let server = laid_over(project.server("fake", json!({ "tools": ["echo", "ask", refund] })), entry);
    let base = json!({
        "llm": { "model": "openai/mock", "base_url": model.origin, "price": { "input": 1000, "output": 2000 } },
        "agents": { "worker": { "role": "Worker", "goal": "G", "backstory": "B", "mcps": [server], "parallel_tool_calls": true } },
        "tasks": { "work": { "description": "Work.", "expected_output": "E" } },
    });
    Crew::from_dir(project.write("crew.yaml", laid_over(base, crew).to_string()).path())
}

fn calling(calls: Vec<(&'static str, Value)>) -> MockModel {
    MockModel::answering(move |request| match request.results().as_slice() {
        [] => Reply::calls(calls.clone()),
        results => Reply::say(&results.join("+")),
    })
}

async fn stopped(kickoff: crewkit::Kickoff) -> CrewOutput {
    let error = kickoff.await.unwrap_err();
    error.output().cloned().unwrap_or_else(|| panic!("{error}"))
}

#[tokio::test(flavor = "multi_thread")]
async fn once_one_task_has_used_up_the_tokens_no_resume_lets_the_others_spend_more() {
    let (mut back_end, project) = (BackEnd::new(), Project::empty());
    let model = MockModel::answering(|request| match request.prompt().contains("Spend") {
        true => Reply::call("fake_echo", json!({ "turn": request.results().len() })),
        false => Reply::refusal(400, "not now"),
    });
    let task = |description| json!({ "description": description, "expected_output": "E", "async_execution": true });
    let tasks: Value =
        (1..=9).map(|number| (format!("t{number}"), task(if number == 9 { "Spend." } else { "Fail." }))).collect();
    let crew = declared(&project, &model, json!({ "tasks": tasks, "limits": { "max_total_tokens": 60 } }), json!({}));
    let crew = back_end.start(crew).await;
    let run_id = stopped(back_end.place(crew.kickoff(()))).await.run_id;
    let requests = model.requests().len();

    for _ in 0..3 {
        let output = stopped(back_end.place(crew.resume(&run_id))).await;
        assert_has(output.error.unwrap(), &["max_total_tokens"]);
        assert_eq!((model.requests().len(), output.usage.total_tokens), (requests, 60));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn what_a_server_spent_by_sampling_still_counts_after_a_resume() {
    let (mut back_end, project) = (BackEnd::new(), Project::empty());
    let params =
        json!({ "messages": [{ "role": "user", "content": { "type": "text", "text": "Sample." } }], "maxTokens": 9 });
    let model = MockModel::answering(move |request| match request.prompt().contains("Sample.") {
        true => Reply::say("Sampled"),
        false => Reply::call("fake_ask", json!({ "method": "sampling/createMessage", "params": params })),
    });
    let crew = declared(&project, &model, json!({ "limits": { "max_total_tokens": 30 } }), json!({ "sampling": true }));
    let crew = back_end.start(crew).await;

    let first = stopped(back_end.place(crew.kickoff(()))).await;
    let second = stopped(back_end.place(crew.resume(&first.run_id))).await;

    assert_eq!((first.usage.total_tokens, second.usage, model.requests().len()), (30, first.usage, 2));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_guard_that_is_new_holds_for_a_call_that_was_already_asked_for() {
    let (mut back_end, project) = (BackEnd::new(), Project::empty());
    let model = calling(vec![("fake_refund", json!({ "cents": 900 }))]);
    let limited =
        back_end.start(declared(&project, &model, json!({ "limits": { "max_tool_calls": 0 } }), json!({}))).await;
    let run_id = stopped(back_end.place(limited.kickoff(()))).await.run_id;
    let guarded =
        back_end.start(declared(&project, &model, json!({}), json!({ "require_approval": ["refund"] }))).await;

    let paused = stopped(back_end.place(guarded.resume(&run_id))).await;
    assert_eq!((paused.status, project.logged("fake", "call").len()), (Status::Paused, 0));
    let output = back_end.place(guarded.resume(Resume::new(&run_id).edit(json!({ "cents": 5 })))).await.unwrap();

    assert_has(output.raw, &[r#"ran refund with {"cents":5}"#]);
}

#[tokio::test(flavor = "multi_thread")]
async fn one_of_two_questions_is_answered_by_its_id_with_edits_that_are_checked_first() {
    let (mut back_end, project) = (BackEnd::new(), Project::empty());
    let model = calling(vec![("fake_refund", json!({ "cents": 100 })), ("fake_refund", json!({ "cents": 200 }))]);
    let crew = back_end.start(declared(&project, &model, json!({}), json!({ "require_approval": true }))).await;
    let paused = stopped(back_end.place(crew.kickoff(()))).await;
    let (first, second) = (&paused.questions[0].id, &paused.questions[1].id);
    let resume = |resume: fn(Resume) -> Resume, id: &str| {
        back_end.place(crew.resume(resume(Resume::new(&paused.run_id).question(id))))
    };

    let unfit = resume(|it| it.edit(json!({ "cents": "lots" })), second).await.unwrap_err();
    let undecided = resume(|it| it, second).await.unwrap_err();
    let unknown = resume(Resume::approve, "no such id").await.unwrap_err();
    assert_has(format!("{unfit} {undecided}"), &["`cents` must be of type integer", "there is no decision for it"]);
    assert!(matches!(unknown, Error::UnknownQuestion { .. }), "{unknown}");
    assert_eq!(back_end.get(&crew, &paused.run_id).await.questions(), paused.questions);
    assert!(project.logged("fake", "call").is_empty());

    let still_paused = stopped(resume(|it| it.edit(json!({ "cents": "150" })).by("Ann"), second)).await;
    assert_eq!(still_paused.questions, paused.questions[..1]);
    assert!(matches!(resume(Resume::approve, second).await, Err(Error::AlreadyAnswered { .. })));
    let output = resume(|it| it.deny("no").by("Bo"), first).await.unwrap();

    assert_has(&output.raw, &[r#"ran refund with {"cents":150}"#]);
    let decisions: Vec<_> = output.decisions.iter().map(|it| (it.by.as_deref().unwrap(), it.decision)).collect();
    assert_eq!(decisions, [("Ann", DecisionKind::Edited), ("Bo", DecisionKind::Denied)]);
    assert_eq!((output.usage_by_model["mock"].cost, &output.tasks[0].models[0][..]), (Some(0.04), "mock"));
    assert!(matches!(resume(Resume::approve, first).await, Err(Error::AlreadyAnswered { .. })));
    assert!(matches!(back_end.place(crew.resume("no-such-run")).await, Err(Error::UnknownRun { .. })));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_task_that_ran_out_of_time_during_a_call_gets_another_try() {
    let (mut back_end, project, traps) = (BackEnd::new(), Project::empty(), Traps::at("tool", Trap::Overrun));
    let model = calling(vec![("send", json!({}))]);
    let slow = |agent: Agent| agent.toolset("letters", traps.clone()).max_execution_time(Duration::from_secs(4));
    let crew = back_end.start(declared(&project, &model, json!({}), json!({})).edit_agent("worker", slow)).await;
    let run_id = stopped(back_end.place(crew.kickoff(()))).await.run_id;

    let paused = stopped(back_end.place(crew.resume(&run_id))).await;
    let output = back_end.place(crew.resume(Resume::new(&run_id).retry())).await.unwrap();

    assert_eq!((paused.questions[0].kind, output.raw.as_str()), (QuestionKind::UnknownOutcome, "sent"));
}

/// Edits badly once, and notes what it is told.
#[derive(Clone, Default)]
struct Clerk(Arc<Mutex<Vec<String>>>);

#[async_trait]
impl Person for Clerk {
    fn name(&self) -> Option<String> {
        Some("the clerk".to_owned())
    }

    async fn approve(&self, context: &RunContext, _: &ToolCall) -> Approval {
        let mut told = self.0.lock().unwrap();
        told.push(format!("{} {}", context.agent_name(), context.question_id().unwrap()));
        Approval::Edit(
            [("cents".to_owned(), if told.len() == 1 { json!("lots") } else { json!(7) })].into_iter().collect(),
        )
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_person_is_told_the_agent_and_the_question_and_is_asked_again_after_an_edit_that_does_not_fit() {
    let (mut back_end, project, clerk) = (BackEnd::new(), Project::empty(), Clerk::default());
    let model = calling(vec![("fake_refund", json!({ "cents": 100 }))]);
    let crew = back_end.start(declared(&project, &model, json!({}), json!({ "require_approval": true }))).await;

    let mut events = back_end.place(crew.kickoff(())).person(clerk.clone()).events();
    let mut heard = Vec::new();
    while let Some(event) = events.next().await {
        heard.push(event);
    }
    let output = events.output().await.unwrap();

    assert_eq!(*clerk.0.lock().unwrap(), ["worker task:work/turn:1/call:0/approval"; 2]);
    assert_has(&output.raw, &[r#"{"cents":7}"#]);
    assert_has(json!(heard), &[r#""by":"the clerk""#, r#""model":"mock""#, "must be of type integer"]);
    assert!(heard.iter().all(|event| event.run_id() == output.run_id));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_is_refused_to_a_resume_with_other_labels() {
    let (mut back_end, project) = (BackEnd::new(), Project::empty());
    let model = calling(vec![("fake_refund", json!({}))]);
    let crew = back_end.start(declared(&project, &model, json!({}), json!({ "require_approval": true }))).await;
    let run_id = stopped(back_end.place(crew.kickoff(()).label("tenant", "acme"))).await.run_id;
    let approve = || back_end.place(crew.resume(Resume::new(&run_id).approve()));

    for stranger in [approve(), approve().label("tenant", "bolt"), approve().label("tenant", "acme").label("a", "b")] {
        assert!(matches!(stranger.await, Err(Error::LabelsDiffer { .. })));
    }
    assert!(project.logged("fake", "call").is_empty());
    approve().label("tenant", "acme").await.unwrap();

    assert_eq!(back_end.get(&crew, &run_id).await.summary.labels["tenant"], "acme");
    assert!(matches!(back_end.place(crew.resume(&run_id)).await, Err(Error::LabelsDiffer { .. })));
}
