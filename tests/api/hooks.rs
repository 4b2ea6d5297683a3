//! Hooks that observe, change and refuse.

use crewkit::prelude::*;
use crewkit::testing::{ScriptedModel, TestServer};
use crewkit::{Error, Failure, ModelReply, ModelRequest, TaskBrief, ToolCall, ToolResult};
use crewtest::{assert_has, assert_lacks};

use crate::{results, solo, worker};

/// Changes everything, and refuses at one point.
struct Meddler(&'static str);

impl Meddler {
    fn at(&self, point: &str) -> HookResult {
        if self.0 == point { Err(format!("no {point}").into()) } else { Ok(()) }
    }
}

#[async_trait]
impl Hooks for Meddler {
    async fn before_task(&self, context: &RunContext, brief: &mut TaskBrief) -> HookResult {
        brief.description += &format!(" [{} on {}]", context.agent_name(), context.task_name());
        self.at("before_task")
    }

    async fn after_task(&self, _: &RunContext, answer: &mut String) -> HookResult {
        *answer += " [task]";
        self.at("after_task")
    }

    async fn before_model(&self, _: &RunContext, request: &mut ModelRequest) -> HookResult {
        request.system += " [request]";
        self.at("before_model")
    }

    async fn after_model(&self, _: &RunContext, reply: &mut ModelReply) -> HookResult {
        reply.text += " [reply]";
        self.at("after_model")
    }

    async fn before_tool(&self, _: &RunContext, tool: &str, arguments: &mut Value) -> HookResult {
        arguments["via"] = tool.into();
        self.at("before_tool")
    }

    async fn after_tool(&self, _: &RunContext, call: &ToolCall, result: &mut ToolResult) -> HookResult {
        *result = ToolResult::success(format!("{result} [{}]", call.name));
        self.at("after_tool")
    }
}

fn run(refuse_at: &'static str) -> (crewkit::Result<CrewOutput>, ScriptedModel, TestServer) {
    let (model, server) =
        (ScriptedModel::new().calls("db_get", json!({})).says("Done"), TestServer::new("db").answers("get", "Row"));
    let crew = solo(worker().llm(model.clone()).mcp(&server)).hooks(Meddler(refuse_at)).build().unwrap();
    (crew.kickoff(()).wait(), model, server)
}

#[test]
fn hooks_can_change_every_step() {
    let (output, model, server) = run("nowhere");

    let output = output.unwrap();
    assert_eq!(output.raw, "Done [reply] [task]");
    assert_has(model.transcript(), &[". [request]\n", "Work. [worker on work]", "Row [db_get]"]);
    assert_eq!(
        [&server.calls()[0].arguments, &output.tasks[0].tool_calls[0].arguments],
        [&json!({ "via": "db_get" }); 2]
    );
}

#[test]
fn a_refused_call_or_result_is_told_to_the_model() {
    for (point, calls) in [("before_tool", 0), ("after_tool", 1)] {
        let (output, model, server) = run(point);

        assert!(!output.unwrap().tasks[0].tool_calls[0].ok);
        assert_has(&results(&model)[0], &["Error", point]);
        assert_lacks(model.transcript(), "Row");
        assert_eq!(server.calls().len(), calls);
    }
}

#[test]
fn any_other_refusal_ends_the_run() {
    for (point, requests) in [("before_task", 0), ("before_model", 0), ("after_model", 1), ("after_task", 2)] {
        let (output, model, _) = run(point);

        let Err(Error::Run { cause, .. }) = output else { panic!("{point} did not stop the run") };
        assert!(matches!(*cause, Failure::Refused { reason, .. } if reason == format!("no {point}")));
        assert_eq!(model.requests().len(), requests);
    }
}

struct Redactor;

#[async_trait]
impl Hooks for Redactor {
    async fn before_kickoff(&self, context: &RunContext, inputs: &mut Inputs) -> HookResult {
        inputs.insert("who".to_owned(), json!(*context.state::<&str>().ok_or("no state")?));
        Ok(())
    }

    async fn after_model(&self, _: &RunContext, reply: &mut crewkit::ModelReply) -> HookResult {
        reply.text = reply.text.replace("classified", "[cut]");
        reply.tool_calls.truncate(1);
        Ok(())
    }
}

#[test]
fn a_changed_reply_goes_back_changed_with_its_signatures() {
    let calls = ["kept", "dropped"];
    let gemini = |parts| json!({ "candidates": [{ "content": { "parts": parts }, "finishReason": "STOP" }] });
    let [kept, dropped] = calls.map(|name| json!({ "functionCall": { "name": name }, "thoughtSignature": "sealed" }));
    let of_gemini = [gemini(json!([{ "text": "classified" }, kept, dropped])), gemini(json!([{ "text": "Done" }]))];
    let anthropic = |content| json!({ "type": "message", "content": content, "stop_reason": "end_turn" });
    let [kept, dropped] = calls.map(|name| json!({ "type": "tool_use", "id": name, "name": name, "input": {} }));
    let (thinking, text) =
        (json!({ "type": "thinking", "signature": "sealed" }), |text| json!({ "type": "text", "text": text }));
    let of_anthropic =
        [anthropic(json!([thinking, text("classified"), kept, dropped])), anthropic(json!([text("Done")]))];

    for (name, replies) in [("gemini/x", of_gemini), ("anthropic/x", of_anthropic)] {
        let model = crewtest::MockModel::new(replies.map(|reply| crewtest::Reply::json(200, reply)));
        let llm = Llm::new(name).base_url(&model.variables()[1].1).api_key("none");
        let crew = Crew::builder().agent(worker().llm(llm)).task(Task::new("Greet {who}.", "")).hooks(Redactor);

        crew.build().unwrap().kickoff(()).state("Ann").wait().unwrap();

        let sent = model.last().body.to_string();
        crewtest::assert_has(&sent, &["Greet Ann.", "[cut]", "sealed", "kept"]);
        ["classified", "dropped"].into_iter().for_each(|part| crewtest::assert_lacks(&sent, part));
    }
}

#[test]
fn a_replay_notices_a_hook_or_a_guardrail_that_now_does_something_else() {
    struct Suffix(&'static str, &'static str);

    #[async_trait]
    impl Hooks for Suffix {
        async fn before_model(&self, _: &RunContext, request: &mut ModelRequest) -> HookResult {
            request.system += self.0;
            Ok(())
        }

        async fn after_tool(&self, _: &RunContext, _: &ToolCall, result: &mut ToolResult) -> HookResult {
            *result = ToolResult::success(format!("{result}{}", self.1));
            Ok(())
        }
    }

    let project = crewtest::Project::empty();
    let recording = project.path().join("run.jsonl");
    let crew = |hooks: Suffix, feedback: &'static str| {
        let model = ScriptedModel::new().calls("db_get", json!({})).says("Far too long").says("Short");
        let agent = worker().llm(model).mcp(TestServer::new("db").answers("get", "Row"));
        let task =
            Task::new("Work.", "").guardrail_fn(move |draft| if draft.raw.len() < 6 { Ok(()) } else { Err(feedback) });
        Crew::builder().agent(agent).task(task).hooks(hooks).build().unwrap()
    };
    crew(Suffix("a", "b"), "shorter").kickoff(()).record(&recording).wait().unwrap();
    let replays = |crew: Crew| crewkit::testing::replay(&crew, &recording).wait().is_ok();

    assert!(replays(crew(Suffix("a", "b"), "shorter")));
    assert!(!replays(crew(Suffix("x", "b"), "shorter")));
    assert!(!replays(crew(Suffix("a", "x"), "shorter")));
    assert!(!replays(crew(Suffix("a", "b"), "briefer")));
}
