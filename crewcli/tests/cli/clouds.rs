//! Bedrock, Vertex and Entra with a ready token, Claude's rules, and a history that moves between providers.

use crewtest::{MockModel, Project, Ran, Reply, assert_has};
use serde_json::{Value, json};

use crate::{crew, solo, with};

/// Runs one task on `llm`, at the mock's address.
fn converse(llm: Value, variables: &[(&str, &str)], model: &MockModel) -> Ran {
    let project = Project::empty();
    let llm = with(json!({ "base_url": model.origin }), llm);
    solo(&project, json!({ "llm": llm, "mcps": [project.server("fake", json!({ "tools": ["echo"] }))] }));
    Ran::of(crew(&project, &["run", "--json"]).envs(variables.iter().copied()))
}

fn claude_says(content: Value, stop_reason: &str) -> Reply {
    Reply::json(200, json!({ "type": "message", "content": content, "stop_reason": stop_reason }))
}

fn claude_answers() -> Reply {
    claude_says(json!([{ "type": "text", "text": "It works" }]), "end_turn")
}

fn gemini_answers() -> Reply {
    Reply::json(
        200,
        json!({ "candidates": [{ "content": { "parts": [{ "text": "It works" }] }, "finishReason": "STOP" }] }),
    )
}

const BEDROCK: [(&str, &str); 1] = [("AWS_BEARER_TOKEN_BEDROCK", "the-token")];

#[test]
fn bedrock_streams_in_binary_and_gets_its_reasoning_back() {
    let delta = |index: u32, delta: Value| ("contentBlockDelta", json!({ "contentBlockIndex": index, "delta": delta }));
    let start =
        json!({ "contentBlockIndex": 1, "start": { "toolUse": { "toolUseId": "use_1", "name": "fake_echo" } } });
    let call = Reply::amazon_events([
        delta(0, json!({ "reasoningContent": { "text": "Hmm." } })),
        delta(0, json!({ "reasoningContent": { "signature": "c2ln" } })),
        ("contentBlockStart", start),
        delta(1, json!({ "toolUse": { "input": "{\"a\":" } })),
        delta(1, json!({ "toolUse": { "input": "1}" } })),
        ("messageStop", json!({ "stopReason": "tool_use" })),
        (
            "metadata",
            json!({ "usage": { "inputTokens": 1, "cacheReadInputTokens": 2, "cacheWriteInputTokens": 4, "outputTokens": 5 } }),
        ),
    ]);
    let throttled = Reply::amazon_events([("throttlingException", json!({ "message": "Too many requests" }))]);
    let answer = Reply::amazon_events([
        delta(0, json!({ "text": "It works" })),
        ("messageStop", json!({ "stopReason": "end_turn" })),
    ]);
    let model = MockModel::new([call.byte_by_byte(), throttled, answer]);

    let output = converse(json!({ "model": "bedrock/us.anthropic.claude-haiku-4-5-20251001-v1:0" }), &BEDROCK, &model)
        .exits(0)
        .json();

    let request = model.last();
    assert_eq!(request.target, "/model/us.anthropic.claude-haiku-4-5-20251001-v1%3A0/converse-stream");
    assert_eq!(request.header("authorization"), "Bearer the-token");
    assert_eq!(
        (&output["raw"], &output["usage"]["prompt_tokens"], &output["usage"]["cache_write_tokens"]),
        (&json!("It works"), &json!(7), &json!(4))
    );
    insta::assert_snapshot!(format!("{:#}", request.body));
}

#[test]
fn vertex_serves_gemini_and_claude_each_in_its_own_format() {
    let variables = [("GOOGLE_OAUTH_ACCESS_TOKEN", "the-token"), ("GOOGLE_CLOUD_PROJECT", "ours")];
    for (llm, reply, target) in [
        (
            json!({ "model": "vertex_ai/gemini-3.8-flash" }),
            gemini_answers(),
            "global/publishers/google/models/gemini-3.8-flash:streamGenerateContent?alt=sse",
        ),
        (
            json!({ "model": "vertex_ai/claude-haiku-5-5", "location": "us-east5", "stream": false }),
            claude_answers(),
            "us-east5/publishers/anthropic/models/claude-haiku-5-5:rawPredict",
        ),
    ] {
        let model = MockModel::new([reply]);

        converse(llm, &variables, &model).exits(0);

        let request = model.last();
        assert_eq!(request.target, format!("/v1/projects/ours/locations/{target}"));
        assert_eq!((request.header("authorization"), request.body.get("model")), ("Bearer the-token", None));
        assert_eq!(request.body["anthropic_version"].is_string(), target.contains("claude"));
    }
}

#[test]
fn azure_takes_a_ready_entra_token() {
    let model = MockModel::new([Reply::say("It works")]);

    converse(json!({ "model": "azure/mine" }), &[("AZURE_OPENAI_AD_TOKEN", "the-token")], &model).exits(0);

    assert_eq!((model.last().header("authorization"), model.last().header("api-key")), ("Bearer the-token", ""));
}

#[test]
#[cfg(not(feature = "aws"))]
fn a_cloud_with_no_token_names_the_variable_and_the_feature() {
    let project = Project::empty();
    solo(&project, json!({ "llm": { "model": "bedrock/some-model", "region": "eu-west-1" } }));

    assert_has(Ran::of(&mut crew(&project, &["run"])).exits(2).stderr, &["AWS_BEARER_TOKEN_BEDROCK", "feature `aws`"]);
}

#[test]
fn a_gateways_own_name_for_a_model_is_still_sent_whole() {
    let model = MockModel::answering(|_| Reply::say("It works"));
    for (name, variables, sent) in [
        ("mistral/large", &[][..], "mistral/large"),
        ("bedrock/claude", &[("OPENAI_API_KEY", "k")], "bedrock/claude"),
        ("mistral/large", &[("MISTRAL_API_KEY", "k")], "large"),
    ] {
        converse(json!({ "model": name }), variables, &model).exits(0);
        assert_eq!(model.last().body["model"], sent);
    }
}

#[test]
fn claude_gets_its_own_output_limit_and_no_setting_that_it_refuses() {
    for (name, limit, temperature, top_p) in [
        ("claude-haiku-4-5", 64_000, json!(0.5), Value::Null),
        ("claude-opus-4-8", 128_000, Value::Null, Value::Null),
        ("claude-lyric-9", 128_000, Value::Null, Value::Null),
    ] {
        let model = MockModel::new([
            claude_says(json!([{ "type": "text", "text": "{" }]), "schema_enforcement_failed"),
            claude_answers(),
        ]);

        let output = converse(
            json!({ "model": name, "temperature": 0.5, "top_p": 0.5, "reasoning_effort": "max" }),
            &[],
            &model,
        )
        .exits(0)
        .json();

        let body = model.last().body;
        assert_eq!((&body["max_tokens"], &body["temperature"], &body["top_p"]), (&json!(limit), &temperature, &top_p));
        assert_eq!((&body["output_config"]["effort"], &output["raw"]), (&json!("max"), &json!("It works")));
        assert_has(&output["warnings"], &["would refuse `top_p`"]);
    }
    let model = MockModel::new([
        Reply::refusal(400, "max_tokens: 128000 > 32000, which is the maximum for claude-x-20270101"),
        claude_answers(),
    ]);
    converse(json!({ "model": "claude-x" }), &[], &model).exits(0);
    assert_eq!(model.last().body["max_tokens"], 32_000);
}

#[test]
fn thinking_that_is_bound_to_another_conversation_is_dropped_from_then_on() {
    let call = || {
        claude_says(
            json!([{ "type": "thinking", "thinking": "", "signature": "c2ln" }, { "type": "tool_use", "id": "t", "name": "fake_echo", "input": {} }]),
            "tool_use",
        )
    };
    let bound = Reply::refusal(400, "messages.1.content.0: the thinking block is bound to a different conversation");
    let model = MockModel::new([call(), bound, call(), claude_answers()]);

    converse(json!({ "model": "claude-sonnet-5-6", "headers": { "anthropic-beta": "ours" } }), &[], &model).exits(0);

    for request in &model.requests()[2..] {
        assert_eq!(request.header("anthropic-beta"), "ours,thinking-binding-controls-2026-08-01");
        assert_eq!(request.body["thinking"]["block_binding"]["prefix_mismatch_behavior"], "drop_block");
    }
}

#[test]
fn claude_is_asked_to_cache_through_openrouter_and_gemini_is_not() {
    for (name, is_marked) in [("anthropic/claude-haiku-5.5", true), ("google/gemini-3.8-flash", false)] {
        let model = MockModel::new([Reply::call("fake_echo", json!({})), Reply::say("It works")]);

        let output = converse(json!({ "model": format!("openrouter/{name}") }), &[], &model).exits(0).json();

        assert_eq!(model.last().body["messages"][3]["content"][0]["cache_control"].is_object(), is_marked);
        assert!(output["usage"]["cost"].as_f64().unwrap() > 0.0);
    }
}

#[test]
fn a_fallback_gets_a_history_that_it_accepts() {
    let history_for = |fallback: &str, reply: Reply| {
        let call = json!({ "index": 0, "id": "functions.fake_echo:0", "function": { "name": "fake_echo", "arguments": "{}" } });
        let first = Reply::deltas([json!({ "reasoning_content": "Hmm.", "tool_calls": [call] })], Some("tool_calls"));
        let model = MockModel::new([first, Reply::refusal(503, "down"), reply]);
        let fallback = json!({ "model": fallback, "base_url": model.origin });
        converse(
            json!({ "model": "openai/kimi", "max_retries": 0, "fallback": [fallback] }),
            &[("MISTRAL_API_KEY", "k")],
            &model,
        )
        .exits(0);
        model.last().body
    };

    let gemini = history_for("gemini/gemini-3.8-flash", gemini_answers());
    assert_eq!(gemini["contents"][1]["parts"][0]["thoughtSignature"], "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I=");
    assert_eq!(history_for("deepseek/deepseek-flash", Reply::say("It works"))["messages"][2]["reasoning_content"], "");

    let mistral = history_for("mistral/mistral-small-latest", Reply::say("It works"));
    let (turn, result) = (&mistral["messages"][2], &mistral["messages"][3]);
    let id = turn["tool_calls"][0]["id"].as_str().unwrap();
    assert!(id.len() == 9 && id.chars().all(|c| c.is_ascii_alphanumeric()));
    assert_eq!((&result["tool_call_id"], turn.get("reasoning_content")), (&json!(id), None));

    let claude = history_for("anthropic/claude-haiku-5-5", claude_answers());
    assert_eq!(claude["messages"][1]["content"][0]["id"], id);
    assert_eq!(claude["messages"][2]["content"][0]["tool_use_id"], id);
}
