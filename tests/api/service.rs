//! What a Rust service needs: one agent to ask, a tenant's secrets and state, and the routes in its own server.

use std::io::{BufRead, BufReader};

use crewkit::prelude::*;
use crewkit::testing::ScriptedModel;
use crewkit::{ChatMessage, TaskOutput};
use crewtest::{Client, MockModel, Project, RemoteServer, Reply, Running, assert_has, assert_lacks, desk, example};

use crate::{solo, worker};

const KEY: &str = "key-with-${HOME}-in-it";

fn llm_at(model: &MockModel) -> Llm {
    Llm::new("openai/mock").base_url(&model.origin)
}

#[typed]
#[derive(PartialEq)]
struct Damage {
    is_broken: bool,
}

#[tokio::test]
async fn one_agent_is_asked_with_history_and_an_image_for_a_typed_answer() {
    let model = MockModel::new(["Broken, I think", r#"{"is_broken": true}"#].map(Reply::say));
    let inspector = Agent::new("Inspector", "Judge {goods}", "Exact.").llm(llm_at(&model).vision(true));
    let asking = inspector.ask("Is {it} whole?").history([ChatMessage::user("I ordered a blue mug.")]);

    let damage: Damage = asking.image("image/png", b"PNG").typed().await.unwrap();

    assert!(damage == Damage { is_broken: true });
    assert_has(
        &model.request(0).body,
        &["Judge {goods}", "Is {it} whole?", "a blue mug", "data:image/png;base64,UE5H"],
    );
}

#[test]
fn a_literal_key_and_a_kickoffs_secrets_are_sent_as_they_are_and_never_shown() {
    let (model, server) = (MockModel::answering(|_| Reply::say(KEY)), RemoteServer::new(json!({})));
    let shelf = McpServerHttp::new(server.url()).header("X-Key", "${SHELF_KEY}");
    let crew = solo(worker().llm(llm_at(&model).literal_api_key(KEY)).mcp(shelf)).build().unwrap();

    for secret in ["first-${PATH}-secret", "second-secret-value"] {
        let output = crew.kickoff(Inputs::new()).secret("SHELF_KEY", secret).wait().unwrap();

        assert_eq!(model.last().header("authorization"), format!("Bearer {KEY}"));
        assert_eq!(server.requests().last().unwrap().header("x-key"), secret);
        assert_lacks(output.raw, KEY);
    }
}

#[test]
fn a_server_that_is_replaced_keeps_its_headers() {
    let stand_in = RemoteServer::new(json!({}));
    let shelf = McpServerHttp::new("https://example.com/mcp").name("shelf").header("X-Tenant", "acme");
    let crew = solo(worker().mcp(shelf)).replace_mcp_server("shelf", stand_in.url().as_str()).build().unwrap();

    crew.kickoff(Inputs::new()).llm(ScriptedModel::new().says("Done")).wait().unwrap();

    assert_eq!(stand_in.requests()[0].header("x-tenant"), "acme");
}

struct Orders(Vec<&'static str>);

#[test]
fn a_guardrail_awaits_with_the_runs_state_and_its_panic_is_never_feedback() {
    let check = async |draft: TaskOutput, context: RunContext| {
        tokio::task::yield_now().await;
        assert_ne!(draft.raw, "boom");
        context.state::<Orders>().unwrap().0.contains(&draft.raw.as_str()).then_some(()).ok_or("no such order")
    };
    let crew = Crew::builder()
        .agent(worker())
        .task(Task::new("Find it.", "A number.").guardrail_async(check))
        .build()
        .unwrap();
    let run = |model: &ScriptedModel| crew.kickoff(Inputs::new()).state(Orders(vec!["7"])).llm(model.clone()).wait();
    let [mending, exploding] = ["8", "boom"].map(|first| ScriptedModel::new().says(first).says("7"));

    assert_eq!(run(&mending).unwrap().raw, "7");
    assert_has(run(&exploding).unwrap_err(), &["panicked"]);

    assert_has(mending.transcript(), &["no such order"]);
    assert_eq!(exploding.remaining(), 1);
}

/// Counts the orders.
#[tool]
fn count_orders(orders: State<Orders>) -> usize {
    orders.0.len()
}

#[tokio::test]
async fn a_tool_that_takes_state_can_be_called_in_a_test() {
    assert_eq!(Tool::from(count_orders).state(Orders(vec!["7", "8"])).call(json!({})).await.unwrap().text(), "2");
}

#[test]
fn in_the_example_each_tenant_has_its_own_token_key_orders_and_runs() {
    let model = MockModel::answering(|request| match request.results().first() {
        _ if request.body.to_string().contains("image/jpeg") => {
            Reply::say(r#"{"is_damaged": true, "what_is_seen": "A crack"}"#)
        }
        None => Reply::call("refund", json!({ "order": "A-1", "cents": 2000 })),
        Some(_) => desk::reply(request),
    });
    let project = Project::empty();
    let mut service = Running(
        project
            .command(example("tenants"))
            .arg("0")
            .envs(model.variables())
            .env("MODEL", "openai/gpt-4o")
            .spawn()
            .unwrap(),
    );
    let url = BufReader::new(service.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let client = |path, name| {
        Client::new(format!("{url}/{path}")).with("Authorization", &format!("Bearer {name}-token-0123456789"))
    };
    let (acme, bolt) = (client("acme/crew", "acme"), client("bolt/crew", "bolt"));

    for (tenant, key, result) in [(&acme, "acme", "2000 cents were refunded"), (&bolt, "bolt", "no such order")] {
        let paused = tenant.settled(&tenant.start_run("My mug is broken"));
        assert_has(&tenant.answer(&paused, json!({ "decision": "approve" })).1["raw"], &[result]);
        assert_eq!(model.last().header("authorization"), format!("Bearer the-key-of-{key}"));
    }

    let runs = acme.get("/v1/runs").1["runs"].take();
    assert_eq!(runs.as_array().unwrap().len(), 1);
    for route in ["", "/events", "/trace"] {
        assert_eq!(bolt.get(&format!("/v1/runs/{}{route}", runs[0]["run_id"].as_str().unwrap())).0, 404);
    }
    assert_eq!(bolt.get(&format!("/v1/sessions/{}", acme.new_session())).0, 404);
    assert_eq!(client("acme/crew", "bolt").get("/v1/runs").0, 401);
    assert_eq!(acme.get("/.well-known/agent-card.json").1["url"], format!("{url}/acme/crew/a2a"));
    let photo = client("acme", "acme").request("POST", "/inspect").header("content-type", "image/jpeg").body("JPEG");
    assert_eq!(Client::send(photo).1["what_is_seen"], "A crack");
}
