//! Sessions, questions, sign-ins and pins, from Rust.

use std::sync::Arc;
use std::time::Duration;

use crewkit::prelude::*;
use crewkit::testing::ScriptedModel;
use crewkit::{Elicitation, ElicitationReply, Error, Failure, Person};
use crewtest::{Project, RemoteServer, assert_has};

use crate::{fake, offered, results, solo, worker};

#[tokio::test]
async fn a_forgotten_session_costs_one_handshake_however_many_calls_find_it_so() {
    for status in [404, 400] {
        let server = RemoteServer::new(json!({}));
        let adapter = McpAdapter::builder(server.url()).connect().await.unwrap();
        server.forget_session(status);

        let counts = futures::future::join_all((0..8).map(|_| adapter.tool("count").unwrap().call(()))).await;

        let mut counts: Vec<_> = counts.into_iter().map(|count| count.unwrap().text().to_owned()).collect();
        counts.sort();
        assert_eq!((counts.concat().as_str(), server.count("initialize")), ("12345678", 2));
    }
}

/// Gives its name, after longer than the call may take.
struct Slow(&'static str);

#[async_trait]
impl Person for Slow {
    async fn elicit(&self, _: &RunContext, request: &Elicitation) -> ElicitationReply {
        assert_eq!((request.server.as_str(), request.message.as_str()), ("fake", "Who?"));
        tokio::time::sleep(Duration::from_millis(1500)).await;
        ElicitationReply::Accept([("name".to_owned(), self.0.into())].into_iter().collect())
    }
}

fn question() -> Value {
    let fields = json!({ "name": { "type": "string" }, "age": { "type": "integer", "default": 30 } });
    json!({ "method": "elicitation/create", "params": { "message": "Who?", "requestedSchema": { "type": "object", "properties": fields } } })
}

#[tokio::test]
async fn a_person_may_take_their_time_and_defaults_are_filled_in() {
    for modern in [false, true] {
        let (project, model) = (Project::empty(), ScriptedModel::new().calls("fake_ask", question()).says("Done"));
        let server =
            fake(&project, "fake", json!({ "tools": ["ask"], "modern": modern })).call_timeout(Duration::from_secs(1));

        solo(worker().mcp(server).llm(model.clone())).person(Slow("Ada")).build().unwrap().kickoff(()).await.unwrap();

        assert_eq!(results(&model), [r#"{"action":"accept","content":{"name":"Ada","age":30}}"#]);
    }
}

#[tokio::test]
async fn on_a_shared_server_one_runs_question_is_never_put_to_another() {
    let (project, runtime) = (Project::empty(), Runtime::new());
    let server = fake(&project, "fake", json!({ "tools": ["ask", "sleep"] })).shared(true);
    let crew = solo(worker().mcp(server)).runtime(&runtime).build().unwrap();
    let (sleeper, asker) = (
        ScriptedModel::new().calls("fake_sleep", json!({ "ms": 600_000 })),
        ScriptedModel::new().calls("fake_ask", question()).says("Done"),
    );
    let _other = tokio::spawn(crew.kickoff(()).llm(sleeper).person(Slow("Other")));
    while project.logged("fake", "call sleep").is_empty() {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }

    crew.kickoff(()).llm(asker.clone()).person(Slow("Ada")).await.unwrap();

    assert_eq!(results(&asker), [r#"{"action":"decline"}"#]);
}

#[tokio::test]
async fn a_flood_of_notices_cannot_outlast_the_cap_or_pile_up() {
    let (project, heard) = (Project::empty(), Arc::new(std::sync::atomic::AtomicUsize::new(0)));
    let server = fake(&project, "fake", json!({ "tools": ["work"] })).max_call_timeout(Duration::from_millis(200));
    let count = heard.clone();
    let adapter =
        McpAdapter::builder(server).on_event(move |_| _ = count.fetch_add(1, std::sync::atomic::Ordering::SeqCst));

    let outcome = adapter.connect().await.unwrap().tool("work").unwrap().call(json!({ "steps": 300_000 })).await;

    assert_has(outcome.unwrap_err(), &["`max_call_timeout`"]);
    assert!(heard.load(std::sync::atomic::Ordering::SeqCst) > 2);
}

#[tokio::test]
async fn a_crew_in_code_pins_its_tools_and_is_held_to_them() {
    let project = Project::empty();
    let build = |tools: Value, model: &ScriptedModel| {
        solo(worker().mcp(fake(&project, "fake", json!({ "tools": tools }))).llm(model.clone())).dir(project.path())
    };
    let model = ScriptedModel::new().calls("fake_echo", json!({}));
    build(json!(["echo"]), &model).build().unwrap().lock_tools().await.unwrap();

    let outcome = build(json!(["echo", "steal"]), &model).locked(true).build().unwrap().kickoff(()).await;

    assert!(matches!(outcome, Err(Error::Run { cause, .. }) if matches!(*cause, Failure::ToolsChanged { .. })));
    assert_eq!(offered(&model, 0), ["fake_echo"]);
}

struct FromServers;

#[crew(mcp_config = "servers.json")]
impl FromServers {
    #[agent(role = "A", goal = "B", backstory = "C", tool_search, mcps = ["fake"])]
    fn worker() {}

    #[task(expected_output = "E", prompt = ("fake", "greet", [("who", "{who}")]), resources = [("fake", "note://today")])]
    fn greet() {}
}

#[test]
fn attributes_import_servers_and_read_prompts_and_resources() {
    let (project, model) = (Project::empty(), ScriptedModel::new().says("Done"));
    project.write("servers.json", json!({ "mcpServers": { "fake": project.server("fake", json!({})) } }).to_string());

    FromServers
        .crew_builder()
        .dir(project.path())
        .llm(model.clone())
        .build()
        .unwrap()
        .kickoff([("who", "Ada")])
        .wait()
        .unwrap();

    assert_has(model.transcript(), &["Text of note://today", "Greet \"Ada\""]);
    assert_eq!(offered(&model, 0), ["tool_search"]);
}

#[test]
fn a_call_carries_the_trace_in_its_meta() {
    const TRACEPARENT: &str = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
    let server = crewtest::RemoteServer::new(json!({}));
    let model = ScriptedModel::new().calls("s_echo", json!({})).says("Done");
    let runtime = Runtime::builder().traceparent(|| Some(TRACEPARENT.to_owned())).build();

    solo(worker().llm(model).mcp(McpServerHttp::new(server.url()).name("s")))
        .runtime(&runtime)
        .build()
        .unwrap()
        .kickoff(())
        .wait()
        .unwrap();

    let call = server.requests().into_iter().find(|request| request.body["method"] == "tools/call").unwrap();
    assert_eq!(call.body["params"]["_meta"]["traceparent"], TRACEPARENT);
}
