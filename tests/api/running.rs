//! Kickoffs, events, cancellation and runtimes.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use crewkit::prelude::*;
use crewkit::testing::ScriptedModel;
use crewkit::{Error, Failure, Model, ModelError, ModelReply, ModelRequest, Status, TextStream};
use crewtest::{Project, RemoteServer, assert_has, is_running};

use crate::{fake, results, solo, worker};

/// Answers with its prompt.
struct Parrot;

#[async_trait]
impl Model for Parrot {
    async fn complete(&self, request: &ModelRequest, _: &TextStream<'_>) -> Result<ModelReply, ModelError> {
        tokio::task::yield_now().await;
        Ok(ModelReply::text(request.messages[0].text()).with_usage(3, 4))
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn kickoffs_run_at_once_on_any_thread_and_share_nothing() {
    let crew = Crew::builder().agent(worker().llm(Parrot)).task(Task::new("Say {n}.", "")).build().unwrap();

    let runs: Vec<_> = (0..50).map(|n| tokio::spawn(crew.kickoff([("n", n)]))).collect();

    for (n, run) in runs.into_iter().enumerate() {
        let output = run.await.unwrap().unwrap();
        assert_eq!((output.raw, output.usage.total_tokens), (format!("Your task: Say {n}."), 7));
    }
}

#[test]
fn inputs_are_pairs_maps_or_structs() {
    #[typed]
    struct Topic {
        n: u8,
    }
    let crew =
        Crew::builder().agent(worker().llm(Parrot)).task(Task::new("Say {n}.", "")).input("n", 1).build().unwrap();

    for kickoff in [
        crew.kickoff(()),
        crew.kickoff(vec![("n", "1")]),
        crew.kickoff(HashMap::from([("n", 1)])),
        crew.kickoff(Topic { n: 1 }),
    ] {
        assert_has(kickoff.wait().unwrap(), &["Say 1."]);
    }
    assert!(matches!(crew.kickoff("bare").wait(), Err(Error::Config(_))));
}

#[tokio::test]
async fn the_event_stream_always_ends_in_the_output() {
    let crew = Crew::builder().agent(worker().llm(Parrot)).task(Task::new("Say {n}.", "")).build().unwrap();
    for (inputs, status, text) in
        [(json!({ "n": 1 }), Status::Completed, "Your task: Say 1."), (json!({}), Status::Failed, "")]
    {
        let (mut events, mut seen, mut streamed) = (crew.kickoff(inputs).events(), Vec::new(), String::new());
        while let Some(event) = events.next().await {
            if let Event::Text { text, .. } = &event {
                streamed += text;
            }
            seen.push(event);
        }

        assert!(matches!(seen.last(), Some(Event::RunFinished { output, .. }) if output.status == status));
        assert_eq!((streamed.as_str(), events.output().await.is_ok()), (text, status == Status::Completed));
    }
}

fn sleeping_in_its_second_task(project: &Project) -> Crew {
    let model = ScriptedModel::new().says("Finished").calls("fake_sleep", json!({ "ms": 600_000 }));
    solo(worker().llm(model).mcp(fake(project, "fake", json!({ "stubborn": true }))))
        .task(Task::new("Sleep.", ""))
        .build()
        .unwrap()
}

#[tokio::test]
async fn dropping_a_run_stops_its_servers() {
    let project = Project::empty();
    let crew = sleeping_in_its_second_task(&project);
    let mut events = crew.kickoff(()).events();
    while !matches!(events.next().await.unwrap(), Event::ToolStarted { .. }) {}

    drop(events);

    project.assert_stopped("fake");
}

#[tokio::test]
async fn cancelling_a_run_keeps_its_finished_work() {
    let (project, stop) = (Project::empty(), Arc::new(tokio::sync::Notify::new()));
    let kickoff = sleeping_in_its_second_task(&project).kickoff(()).cancel_on(stop.clone().notified_owned());

    let error = kickoff
        .on_event(move |event| {
            if matches!(event, Event::ToolStarted { .. }) {
                stop.notify_one()
            }
        })
        .await
        .unwrap_err();

    assert!(matches!(&error, Error::Run { cause, .. } if **cause == Failure::Cancelled));
    assert_eq!((error.output().unwrap().status, error.output().unwrap().raw.as_str()), (Status::Cancelled, "Finished"));
    project.assert_stopped("fake");
}

#[tokio::test]
async fn a_shared_server_lives_as_long_as_the_runtime() {
    let (project, runtime) = (Project::empty(), Runtime::new());
    for count in ["1", "2"] {
        let model = ScriptedModel::new().calls("fake_count", json!({})).says("Done");
        let agent = worker().llm(model.clone()).mcp(fake(&project, "fake", json!({})).shared(true));
        solo(agent).runtime(&runtime).build().unwrap().kickoff(()).await.unwrap();
        assert_eq!(results(&model), [count]);
    }
    assert!(is_running(&project.logged("fake", "start")[0]));

    drop(runtime);

    project.assert_stopped("fake");
}

#[tokio::test]
async fn a_cached_tool_list_spares_later_kickoffs_the_request() {
    for (cache, lists) in [(false, 2), (true, 1)] {
        let server = RemoteServer::new(json!({}));
        let crew = solo(worker().mcp(McpServerHttp::new(server.url()).cache_tools_list(cache))).build().unwrap();
        for count in ["1", "2"] {
            let model = ScriptedModel::new().calls("server_count", json!({})).says("Done");
            crew.kickoff(()).llm(model.clone()).await.unwrap();
            assert_eq!(results(&model), [count]);
        }
        assert_eq!((server.count("initialize"), server.count("tools/list")), (2, lists));
    }
}

#[tokio::test]
async fn a_bearer_token_is_never_read_as_a_variable() {
    let server = RemoteServer::new(json!({}));

    McpAdapter::builder(McpServerHttp::new(server.url()).bearer("a${PATH}")).connect().await.unwrap();

    assert_eq!(server.requests()[0].header("authorization"), "Bearer a${PATH}");

    let remote = crewtest::MockModel::answering(|_| crewtest::Reply::refusal(404, "No card"));
    let agent = Agent::new("R", "G", "B").a2a(crewkit::RemoteAgent::new(&remote.origin).bearer("a${PATH}"));
    let crew = Crew::builder().agent(agent.llm(ScriptedModel::new())).task(Task::new("D", "E")).build().unwrap();
    crew.kickoff(()).await.unwrap_err();
    assert_eq!(remote.request(0).header("authorization"), "Bearer a${PATH}");
}

#[test]
fn a_provider_of_your_own_gets_its_settings() {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let record = seen.clone();
    let runtime = Runtime::builder().provider("acme", move |settings| {
        record.lock().unwrap().push((settings.model.clone(), settings.temperature, settings.max_tokens));
        Ok(Parrot)
    });
    let agent = worker().llm(Llm::new("acme/big").temperature(0.5)).max_tokens(9);

    solo(agent.clone()).runtime(&runtime.build()).build().unwrap().kickoff(()).wait().unwrap();

    assert_eq!(*seen.lock().unwrap(), [("big".to_owned(), Some(0.5), Some(9))]);
    assert_has(solo(agent).build().unwrap_err(), &["no model provider named `acme`"]);
}

#[test]
fn an_answer_must_satisfy_its_rust_type_as_well_as_its_schema() {
    #[typed]
    struct Host {
        address: std::net::Ipv4Addr,
    }
    let model = ScriptedModel::new().says(json!({ "address": "here" })).says(json!({ "address": "127.0.0.1" }));
    let crew = Crew::builder()
        .agent(worker().llm(model.clone()))
        .task(Task::new("Where?", "").output::<Host>())
        .build()
        .unwrap();

    let output = crew.kickoff(()).wait().unwrap();

    assert!(output.parse::<Host>().unwrap().address.is_loopback() && output.parse::<u8>().is_err());
    assert_has(model.transcript(), &["address: invalid IPv4"]);
    assert!(model.requests()[0].output_schema.is_some());
}

#[tokio::test(start_paused = true)]
async fn retries_outlast_a_rate_limit_of_a_minute_even_when_it_asks_for_no_wait() {
    let mut limited = crewkit::ModelError::new(crewkit::ModelErrorKind::Transient, "slow down");
    limited.retry_after = Some(std::time::Duration::ZERO);
    let model = (0..8).fold(ScriptedModel::new(), |model, _| model.fails(limited.clone()));
    let began = tokio::time::Instant::now();

    solo(worker().llm(model.clone())).build().unwrap().kickoff(()).await.unwrap_err();

    assert!(began.elapsed().as_secs() >= 90 && model.remaining() == 0);
}

#[test]
fn a_typed_answer_keeps_an_integer_of_128_bits() {
    #[typed]
    struct Parcel {
        id: u128,
    }
    let agent = worker().llm(ScriptedModel::new().says(r#"{"id": 1234567890123456789012345}"#));
    let crew = Crew::builder().agent(agent).task(Task::new("Find.", "").output::<Parcel>()).build().unwrap();

    assert_eq!(crew.kickoff(()).wait().unwrap().parse::<Parcel>().unwrap().id, 1234567890123456789012345);
}
