//! The routes of `crew serve --http`, each with its real client, and our client with a real A2A server.

use crewtest::{MockModel, Project, Ran, Reply, Served, assert_has, desk};
use serde_json::json;

use crate::{Listening, crew, installed, ours};

const TOKEN: &str = "a-token-of-good-length";

fn serve(project: &Project, token: Option<&str>) -> Served {
    let token = token.map(|token| ("CREW_SERVE_TOKEN", token));
    Served::start(crew(project, &["serve", "--http", "0"]).envs(desk::model().variables()).envs(token))
}

fn python(script: &str, arguments: &[&str]) -> String {
    Ran::of(Project::empty().command(installed("venv/bin/python")).arg(ours(script)).args(arguments)).exits(0).stdout
}

fn node(protocol: &str, project: &Project) -> String {
    let served = serve(project, None);
    Ran::of(project.command("node").arg(installed("service_clients.ts")).args([protocol, &served.url])).exits(0).stdout
}

#[test]
fn the_python_a2a_client_sends_streams_answers_cancels_and_lists() {
    let project = desk::project();

    let said = python("a2a_client.py", &[&serve(&project, Some(TOKEN)).url, TOKEN]);

    let round = r#"asked: TASK_STATE_INPUT_REQUIRED
approved: TASK_STATE_COMPLETED fake ran refund with {"order":"A-7"}
recalled: TASK_STATE_COMPLETED Yes
failed: TASK_STATE_FAILED
cancelled: TASK_STATE_CANCELED
listed: 2
"#;
    assert_eq!(said, round.repeat(2));
}

#[test]
fn the_javascript_a2a_client_answers_a_question() {
    assert_has(node("a2a", &desk::project()), &["needs approval", r#"answer: fake ran refund with {"order":"A-7"}"#]);
}

#[test]
fn the_ag_ui_client_edits_a_call_and_goes_on_with_its_thread() {
    let project = desk::project();

    let said = node("agUi", &project);

    assert_has(
        said,
        &["interrupt: tool_call", "recalled: Yes", "roles: user assistant tool assistant user", "error: failed"],
    );
    assert_eq!(project.logged("fake", "call refund"), [r#"{"order":"B-8"}"#]);
}

#[test]
fn an_event_source_hears_each_event_once_and_stops_by_itself() {
    assert_eq!(node("events", &desk::project()), "run_finished paused\ntool_finished \nrun_finished completed\n");
}

#[test]
fn openais_client_chats_and_sends_no_failed_run_again() {
    let project = desk::project();
    let served = serve(&project, Some(TOKEN));

    let said = python("openai_client.py", &[&served.url, TOKEN]);

    for way in ["whole", "streamed"] {
        assert_has(
            &said,
            &[&format!("desk {way}: Yes\n"), &format!("{way}: The run "), &format!("{way} raised: run_failed")],
        );
    }
    let runs = served.with("Authorization", &format!("Bearer {TOKEN}")).get("/v1/runs").1;
    assert_eq!(runs["runs"].as_array().unwrap().len(), 6);
}

#[test]
fn the_mcp_client_approves_in_a_form_on_both_revisions() {
    let project = desk::project();
    let served = serve(&project, None);
    for mode in ["legacy", "auto"] {
        assert_has(
            python("elicited_client.py", &[&format!("{}/mcp", served.url), mode]),
            &["needs approval", "fake ran refund"],
        );
    }
    assert_eq!(
        (project.logged("fake", "call").len(), served.get("/v1/runs").1["runs"].as_array().unwrap().len()),
        (2, 2)
    );
}

#[test]
fn crewai_calls_it_as_a_hosted_crew_and_delegates_to_it() {
    let project = desk::project();
    let served = serve(&project, Some(TOKEN));
    let choice = json!({ "a2a_ids": [format!("{}/.well-known/agent-card.json", served.url)], "message": "Hello", "is_a2a": true });
    let reply = json!({ "index": 0, "message": { "role": "assistant", "content": choice.to_string() }, "finish_reason": "stop" });
    let shopper = MockModel::answering(move |_| Reply::json(200, json!({ "id": "1", "choices": [reply] })));
    let mut client = project.command(installed("crewai/bin/python"));
    client
        .arg(ours("crewai_client.py"))
        .args([&served.url, TOKEN])
        .envs(shopper.variables())
        .env("OPENAI_API_KEY", "none");
    let silence =
        ["CREWAI_DISABLE_TELEMETRY", "CREWAI_DISABLE_VERSION_CHECK", "OTEL_SDK_DISABLED"].map(|name| (name, "true"));

    let said = Ran::of(client.envs(silence).env("CREWAI_TRACING_ENABLED", "false")).exits(0).stdout;

    assert_has(&said, &["hosted: re: Hello\n", "hosted: Error: Crew task failed", "delegated: re: "]);
    for way in ["StreamingConfig", "PollingConfig"] {
        assert_has(&said, &[&format!("{way}: input-required completed fake ran refund with {{\"order\":\"A-7\"}}\n")]);
    }
}

#[test]
fn an_agent_delegates_to_the_official_server_in_both_versions_and_answers_its_question() {
    for version in ["1.0", "0.3"] {
        let project = Project::empty();
        let remote =
            Listening::start(project.command(installed("venv/bin/python")).arg(ours("a2a_server.py")).arg(version));
        let agent =
            json!({ "role": "R", "goal": "G", "backstory": "B", "a2a": { "name": "sky", "endpoint": remote.origin } });
        let tasks = json!({ "t": { "description": "D", "expected_output": "E" } });
        project.write("crew.yaml", json!({ "agents": { "a": agent }, "tasks": tasks }).to_string());
        let model = MockModel::answering(|request| match request.results()[..] {
            [] => Reply::call("sky_delegate", json!({ "message": "The weather?" })),
            [question] => {
                let id = question.split(|c: char| !c.is_ascii_hexdigit() && c != '-').find(|word| word.len() == 36);
                Reply::call("sky_delegate", json!({ "message": "Hull", "task_id": id }))
            }
            _ => Reply::say(&request.results().join(" ")),
        });

        assert_has(
            Ran::of(crew(&project, &["run"]).envs(model.variables())).exits(0).stdout,
            &["Which city?", "Rain in Hull"],
        );
    }
}

#[test]
fn the_openapi_document_is_valid_and_says_what_a_run_is() {
    let project = desk::project();
    let served = serve(&project, None);
    let mut document = served.get("/openapi.json").1;
    project.write("openapi.json", document.to_string());

    Ran::of(project.command(installed("venv/bin/openapi-spec-validator")).arg("openapi.json")).exits(0);

    let schema = json!({ "$ref": "#/components/schemas/Run", "components": document["components"].take() });
    for message in ["look 7", "refund 7", "fail"] {
        jsonschema::validate(&schema, &served.settled(&served.start_run(message))).unwrap();
    }
}

#[test]
fn the_page_does_each_of_its_jobs_by_keyboard_on_a_phone_and_on_a_desktop() {
    for width in ["375", "1280"] {
        let project = Project::empty();
        let mut desk = desk::crew(&project);
        desk["llm"] = json!({ "model": "openai/mock", "price": { "input": 100, "output": 400 } });
        let served = serve(project.write("crew.yaml", desk.to_string()), Some(TOKEN));
        let mut browser = project.command("node");
        browser.arg(installed("page_in_browser.ts")).args([&served.url, TOKEN, width]).current_dir(installed(""));

        assert_eq!(Ran::of(&mut browser).exits(0).stdout, "title: desk, faults: []\n");

        let calls = project.logged("fake", "call refund");
        assert_eq!((calls[0].as_str(), calls.len()), (r#"{"order":"A-8"}"#, 2));
    }
}
