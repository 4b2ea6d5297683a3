//! OpenAI's Responses API, on a mock.

use crewtest::{MockModel, Project, Reply, assert_has, assert_lacks};
use serde_json::{Value, json};

use crate::{resume, run, solo, with};

fn project(llm: Value, entry: Value) -> Project {
    let project = Project::empty();
    let llm = with(json!({ "model": "openai/gpt-6-luna", "api": "responses" }), llm);
    solo(&project, json!({ "llm": llm, "mcps": [with(project.server("fake", json!({ "tools": ["echo"] })), entry)] }));
    project
}

fn message(text: &str, phase: &str) -> Value {
    let content = json!([{ "type": "output_text", "text": text, "annotations": [] }]);
    json!({ "type": "message", "id": format!("msg_{phase}"), "role": "assistant", "status": "completed", "phase": phase, "content": content })
}

/// A stream whose last event has no output, as some have.
fn streamed(items: Vec<Value>, ending: &str, response: Value) -> Reply {
    let usage = json!({ "input_tokens": 1000, "output_tokens": 100, "input_tokens_details": { "cached_tokens": 200, "cache_write_tokens": 400 } });
    let response = with(json!({ "status": ending, "error": null, "output": [], "usage": usage }), response);
    let done = items.into_iter().map(|item| json!({ "type": "response.output_item.done", "item": item }));
    Reply::events(done.chain([json!({ "type": format!("response.{ending}"), "response": response })]))
}

fn answer(text: &str) -> Reply {
    streamed(vec![message("Let me see.", "commentary"), message(text, "final_answer")], "completed", json!({}))
}

#[test]
fn reasoning_goes_back_in_its_place_also_after_a_resume_and_nothing_is_stored() {
    let project =
        project(json!({ "reasoning_effort": "low", "temperature": 0.5 }), json!({ "require_approval": true }));
    let reasoning =
        json!({ "type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "opaque", "status": null });
    let call = json!({ "type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "fake_echo", "arguments": "{\"a\":1}" });
    let items =
        vec![reasoning.clone(), message("Looking.", "commentary"), call, json!({ "type": "novelty" }), reasoning];
    let model = MockModel::new([streamed(items, "completed", json!({})), answer("It works")]);

    run(&project, &model, &[]).exits(3);
    let output = resume(&project, &model, &["--approve", "--json"]).exits(0).json();

    assert_eq!((&output["raw"], model.last().target.as_str()), (&json!("It works"), "/v1/responses"));
    assert_has(&output["warnings"], &["would refuse `temperature`"]);
    // Of each request's thousand tokens, 400 are at the usual price, 200 cached and 400 written to the cache.
    let cost = 2.0 * (400.0 * 0.1 + 200.0 * 0.01 + 400.0 * 0.125 + 100.0 * 0.5) / 1e6;
    assert!((output["usage"]["cost"].as_f64().unwrap() - cost).abs() < 1e-12);
    insta::assert_snapshot!(format!("{:#}", model.last().body));
}

#[test]
fn a_response_that_failed_is_retried_and_one_that_is_incomplete_says_why() {
    let failed = streamed(vec![], "failed", json!({ "error": { "code": "server_error", "message": "Oops" } }));
    let incomplete = |reason: &str| {
        streamed(
            vec![message("Half", "final_answer")],
            "incomplete",
            json!({ "incomplete_details": { "reason": reason } }),
        )
    };
    let plain = || project(json!({}), json!({}));

    let model = MockModel::new([failed, incomplete("reasoning_deadline_exceeded"), incomplete("max_output_tokens")]);
    let ran = run(&plain(), &model, &[]).exits(0);
    assert_has(ran.stderr, &["Oops", "reasoning_deadline_exceeded", "raise max_tokens"]);

    let ran = run(&plain(), &MockModel::new([incomplete("content_filter")]), &[]).exits(1);
    assert_has(ran.stderr, &["withheld"]);
    assert_lacks(ran.stdout, "Half");
}

#[test]
fn it_is_the_default_only_at_openais_own_address() {
    let path_of = |llm: Value| {
        let (project, proxy) = (Project::empty(), MockModel::new([]));
        solo(&project, json!({ "llm": with(json!({ "model": "gpt-6-luna", "api_key": "k" }), llm) }));
        // The mock is the proxy, so nothing leaves this machine.
        crewtest::Ran::of(crate::crew(&project, &["run"]).env("HTTP_PROXY", &proxy.origin)).exits(1);
        proxy.last().path()
    };

    assert_eq!(path_of(json!({ "base_url": "http://api.openai.com/v1" })), "/v1/responses");
    assert_eq!(
        path_of(json!({ "base_url": "http://api.openai.com/v1", "api": "completions" })),
        "/v1/chat/completions"
    );
    assert_eq!(path_of(json!({ "base_url": "http://gateway.test/v1" })), "/v1/chat/completions");
}

#[test]
fn a_whole_reply_can_be_asked_for_and_extra_fields_are_merged() {
    let extra = json!({ "reasoning": { "summary": "auto" }, "include": null, "tools": [{ "type": "web_search" }], "user": "${WHO:-me}" });
    let project = project(json!({ "stream": false, "reasoning_effort": "High", "extra_body": extra }), json!({}));
    let model = MockModel::new([Reply::json(
        200,
        json!({ "status": "completed", "output": [message("Whole", "final_answer")] }),
    )]);

    assert_eq!(run(&project, &model, &[]).exits(0).stdout, "Whole\n");

    let body = model.last().body;
    assert_eq!((&body["stream"], &body["user"], body.get("include")), (&json!(false), &json!("me"), None));
    assert_eq!(body["reasoning"], json!({ "effort": "high", "summary": "auto" }));
    assert_eq!(crate::each(&body["tools"], "type"), json!(["function", "web_search"]));
}
