//! From Rust, with an application's own tools, hooks and people.

use crewkit::prelude::*;
use crewkit::testing::ScriptedModel;
use crewkit::{Approval, ModelRequest, Person, Status, Temporal, ToolCall, ToolResult};
use crewtest::{TemporalServer, assert_has};

/// Greets somebody.
#[tool]
fn greet(name: &str, greeting: State<String>) -> String {
    format!("{}, {name}", *greeting)
}

struct Meddling;

#[async_trait]
impl Hooks for Meddling {
    async fn before_kickoff(&self, _: &RunContext, inputs: &mut Inputs) -> HookResult {
        inputs.insert("who".into(), "Ann".into());
        Ok(())
    }

    async fn before_model(&self, _: &RunContext, request: &mut ModelRequest) -> HookResult {
        request.system += " Be brief.";
        Ok(())
    }

    async fn after_tool(&self, _: &RunContext, _: &ToolCall, result: &mut ToolResult) -> HookResult {
        *result = ToolResult::success(format!("{result}!"));
        Ok(())
    }

    async fn after_kickoff(&self, _: &RunContext, output: &mut CrewOutput) -> HookResult {
        output.raw += " (seen)";
        Ok(())
    }
}

struct Editor;

#[async_trait]
impl Person for Editor {
    async fn approve(&self, _: &RunContext, _: &ToolCall) -> Approval {
        Approval::Edit([("name".to_owned(), json!("Bo"))].into_iter().collect())
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_worker_runs_the_applications_code_and_the_callers_person_is_asked() {
    let server = TemporalServer::start(&[]);
    let model = ScriptedModel::new().calls("greet", json!({ "name": "Ann" })).says("Far too long").says("Short");
    let agent = Agent::new("Host", "Greet", "").tool(greet).require_approval(["greet"]).llm(model.clone());
    let greeting =
        Task::new("Greet {who}.", "E").guardrail_fn(|draft| if draft.raw.len() < 6 { Ok(()) } else { Err("shorter") });
    let never = Task::new("Never.", "E").condition_fn(|context| context.previous().is_none());
    let crew = Crew::builder()
        .agent(agent)
        .task(greeting)
        .task(never)
        .hooks(Meddling)
        .state("Hello".to_owned())
        .build()
        .unwrap();
    let temporal = Temporal::builder().address(&server.address).task_queue("ours").connect().await.unwrap();
    let run_id = temporal.start(crew.kickoff(())).await.unwrap();
    let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
    let worker = tokio::spawn({
        let (temporal, crew) = (temporal.clone(), crew.clone());
        async move { temporal.work(&crew, stopped).await }
    });

    let output = crew.resume(&run_id).on_temporal(&temporal).person(Editor).await.unwrap();

    assert_eq!((output.raw.as_str(), output.tasks[1].skipped), ("Short (seen)", true));
    assert_has(model.transcript(), &["Greet Ann.", "Hello, Bo!", "shorter"]);
    assert_eq!(model.transcript().matches("Be brief.").count(), 1);
    assert_eq!(temporal.output(&run_id).await.unwrap().status, Status::Completed);
    assert_has(crew.kickoff(()).state(1).on_temporal(&temporal).await.unwrap_err(), &["cannot take state of its own"]);
    drop(stop);
    worker.await.unwrap().unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_worker_with_other_rules_or_fewer_guards_refuses_the_run() {
    let crew = |rule: &str, guarded: &[&str]| {
        let server = McpServerStdio::new("unused").name("shop").require_approval(guarded.iter().copied());
        let task = Task::new("Work.", "E").guardrail(rule).guardrail_fn(|_| Ok::<(), String>(()));
        Crew::builder().agent(Agent::new("A", "G", "B").mcp(server).llm(ScriptedModel::new())).task(task)
    };
    let mut back_end = crate::back_end::BackEnd::new();
    back_end.start(crew("It is polite.", &["refund"])).await;

    for (run, part) in [
        (crew("It is true.", &["refund"]), "the task `work`"),
        (crew("It is polite.", &["refund", "pay"]), "its servers"),
    ] {
        assert_has(
            back_end.place(run.build().unwrap().kickoff(())).await.unwrap_err(),
            &["differs from the run's in", part],
        );
    }
}
