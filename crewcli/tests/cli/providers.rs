//! Each provider's wire format, on a mock: the address, the key, and a tool round trip with reasoning sent back.

use crewtest::{MockModel, Project, Ran, Reply, assert_has};
use serde_json::{Value, json};

use crate::{crew, solo, with};

/// Runs one task on `llm`, with the mock's origin as `base_url` and `variable` holding the key.
fn converse(llm: Value, variable: &str, replies: impl IntoIterator<Item = Reply>) -> (MockModel, Value) {
    let (project, model) = (Project::empty(), MockModel::new(replies));
    let llm = with(json!({ "base_url": model.origin, "temperature": 0.5, "max_tokens": 99 }), llm);
    solo(&project, json!({ "llm": llm, "mcps": [project.server("fake", json!({ "tools": ["echo"] }))] }));
    let output = Ran::of(crew(&project, &["run", "--json"]).env(variable, "the-key")).exits(0).json();
    assert_eq!(output["raw"], "It works");
    (model, output)
}

#[test]
fn a_compatible_endpoint_works_as_its_documentation_is_typed() {
    let (project, model) = (Project::empty(), MockModel::new([Reply::say("Done")]));
    let llm = format!(
        r#"{{model: openai/deepseek-chat, base_url: "{}/v1", api_key: "${{DEEPSEEK_API_KEY}}", temperature: 0.7}}"#,
        model.origin
    );
    project.write("crew.yaml", format!("llm: {llm}\nagents: {{a: {{role: A, goal: B, backstory: C}}}}\ntasks: {{t: {{description: D, expected_output: E}}}}"));

    Ran::of(crew(&project, &["run"]).env("DEEPSEEK_API_KEY", "the-key")).exits(0);

    let request = model.last();
    assert_eq!((request.target.as_str(), request.header("authorization")), ("/v1/chat/completions", "Bearer the-key"));
    assert_eq!((&request.body["model"], &request.body["temperature"]), (&json!("deepseek-chat"), &json!(0.7)));
}

#[test]
fn agents_on_one_model_each_send_their_own_key() {
    let (project, model) = (Project::empty(), MockModel::answering(|_| Reply::say("Done")));
    let agent = |key: &str| json!({ "role": key, "goal": "G", "backstory": "B", "llm": { "model": "openai/m", "api_key": key } });
    let task = |agent: &str| json!({ "description": "D", "expected_output": "E", "agent": agent });
    let agents = json!({ "a": agent("key-one"), "b": agent("key-two") });
    project.write("crew.yaml", json!({ "agents": agents, "tasks": { "s": task("a"), "t": task("b") } }).to_string());

    Ran::of(crew(&project, &["run"]).envs(model.variables())).exits(0);

    let keys = [0, 1].map(|number| model.request(number).header("authorization").to_owned());
    assert_eq!(keys, ["Bearer key-one", "Bearer key-two"]);
}

#[test]
fn each_chat_completions_provider_reads_its_own_key() {
    for (name, variable, sent) in [
        ("gpt-4.1-mini", "OPENAI_API_KEY", "gpt-4.1-mini"),
        ("groq/llama-3.3-70b", "GROQ_API_KEY", "llama-3.3-70b"),
        ("openrouter/anthropic/claude-sonnet-4", "OPENROUTER_API_KEY", "anthropic/claude-sonnet-4"),
    ] {
        let request = converse(json!({ "model": name }), variable, [Reply::say("It works")]).0.last();
        assert_eq!(
            (request.body["model"].as_str().unwrap(), request.header("authorization")),
            (sent, "Bearer the-key")
        );
    }
}

#[test]
fn a_hosted_provider_without_its_key_is_an_error_that_names_the_variable() {
    let project = Project::empty();
    solo(&project, json!({ "llm": "anthropic/claude-sonnet-4-5" }));

    assert_has(Ran::of(&mut crew(&project, &["check"])).exits(0).stderr, &["needs an API key", "ANTHROPIC_API_KEY"]);
}

#[test]
fn azure_has_a_path_for_each_of_its_apis() {
    for (version, target) in [
        (json!(null), "/openai/v1/chat/completions"),
        (json!("2024-10-21"), "/openai/deployments/mine/chat/completions?api-version=2024-10-21"),
    ] {
        let request = converse(
            json!({ "model": "azure/mine", "api_version": version }),
            "AZURE_API_KEY",
            [Reply::say("It works")],
        )
        .0
        .last();
        assert_eq!((request.target.as_str(), request.header("api-key")), (target, "the-key"));
        assert_eq!(request.body["max_completion_tokens"], 99);
    }
}

#[test]
fn deepseek_gets_its_reasoning_back() {
    let piece = |function: Value| json!({ "tool_calls": [{ "index": 0, "function": function }] });
    let deltas = [
        json!({ "reasoning_content": "Let me " }),
        json!({ "reasoning_content": "think." }),
        json!({ "tool_calls": [{ "index": 0, "id": "call_0", "type": "function", "function": { "name": "fake_echo", "arguments": "" } }] }),
        piece(json!({ "arguments": "{\"a\":" })),
        piece(json!({ "arguments": "1}" })),
    ];
    let replies = [Reply::deltas(deltas, Some("tool_calls")), Reply::say("It works")];

    let (model, _) = converse(json!({ "model": "deepseek/deepseek-reasoner" }), "DEEPSEEK_API_KEY", replies);

    insta::assert_snapshot!(format!("{:#}", model.last().body));
}

#[test]
fn anthropic_gets_its_thinking_blocks_back() {
    let start =
        |index: u32, block: Value| json!({ "type": "content_block_start", "index": index, "content_block": block });
    let delta = |index: u32, delta: Value| json!({ "type": "content_block_delta", "index": index, "delta": delta });
    let message = |blocks: Vec<Value>, stop_reason: &str| {
        let opening = json!({ "type": "message_start", "message": { "usage": { "input_tokens": 7, "cache_read_input_tokens": 3, "output_tokens": 1 } } });
        let closing = json!({ "type": "message_delta", "delta": { "stop_reason": stop_reason }, "usage": { "output_tokens": 5 } });
        Reply::events(
            [vec![opening, json!({ "type": "ping" })], blocks, vec![closing, json!({ "type": "message_stop" })]]
                .concat(),
        )
    };
    let call = vec![
        start(0, json!({ "type": "thinking", "thinking": "" })),
        delta(0, json!({ "type": "thinking_delta", "thinking": "Hmm." })),
        delta(0, json!({ "type": "signature_delta", "signature": "c2ln" })),
        start(1, json!({ "type": "redacted_thinking", "data": "opaque" })),
        start(2, json!({ "type": "tool_use", "id": "toolu_1", "name": "fake_echo", "input": {} })),
        delta(2, json!({ "type": "input_json_delta", "partial_json": "{\"a\":" })),
        delta(2, json!({ "type": "input_json_delta", "partial_json": "1}" })),
    ];
    let answer = vec![
        start(0, json!({ "type": "text", "text": "" })),
        delta(0, json!({ "type": "text_delta", "text": "It works" })),
    ];
    let overloaded =
        Reply::events([json!({ "type": "error", "error": { "type": "overloaded_error", "message": "Overloaded" } })]);

    let replies = [message(call, "tool_use"), overloaded, message(answer, "end_turn")];
    let (model, output) = converse(json!({ "model": "anthropic/claude-sonnet-4-5" }), "ANTHROPIC_API_KEY", replies);

    let request = model.last();
    assert_eq!(
        [request.target.as_str(), request.header("x-api-key"), request.header("anthropic-version")],
        ["/v1/messages", "the-key", "2023-06-01"]
    );
    assert_eq!((&output["usage"]["prompt_tokens"], &output["usage"]["completion_tokens"]), (&json!(20), &json!(10)));
    insta::assert_snapshot!(format!("{:#}", request.body));
}

#[test]
fn gemini_gets_its_thought_signatures_back() {
    let reply = |part: Value| {
        let usage = json!({ "promptTokenCount": 10, "candidatesTokenCount": 3, "thoughtsTokenCount": 2 });
        Reply::events([
            json!({ "candidates": [{ "content": { "role": "model", "parts": [part] }, "finishReason": "STOP" }], "usageMetadata": usage }),
        ])
    };
    let call = json!({ "functionCall": { "name": "fake_echo", "args": { "a": 1 } }, "thoughtSignature": "c2ln" });

    let (model, output) = converse(
        json!({ "model": "gemini/gemini-2.5-flash" }),
        "GEMINI_API_KEY",
        [reply(call), reply(json!({ "text": "It works" }))],
    );

    let request = model.last();
    assert_eq!(
        (request.target.as_str(), request.header("x-goog-api-key")),
        ("/v1beta/models/gemini-2.5-flash:streamGenerateContent?alt=sse", "the-key")
    );
    assert_eq!(output["usage"]["total_tokens"], 30);
    insta::assert_snapshot!(format!("{:#}", request.body));
}

#[test]
fn ollama_is_spoken_to_in_its_own_format() {
    let reply = |message: Value| {
        let closing = json!({ "message": { "content": "" }, "done": true, "done_reason": "stop", "prompt_eval_count": 10, "eval_count": 5 });
        Reply::raw(
            200,
            "application/x-ndjson",
            [json!({ "message": message, "done": false }), closing].map(|line| format!("{line}\n")),
        )
    };
    let call = json!({ "content": "", "thinking": "Hmm.", "tool_calls": [{ "function": { "name": "fake_echo", "arguments": { "a": 1 } } }] });

    let (model, output) = converse(
        json!({ "model": "ollama/qwen3:8b" }),
        "UNUSED",
        [reply(call), reply(json!({ "content": "It works" }))],
    );

    assert_eq!((model.last().target.as_str(), &output["usage"]["total_tokens"]), ("/api/chat", &json!(30)));
    insta::assert_snapshot!(format!("{:#}", model.last().body));
}
