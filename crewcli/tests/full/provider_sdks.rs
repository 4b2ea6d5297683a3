//! Our requests, held against the types in each provider's own Python SDK, and the clouds' chains of credentials.

use crewtest::{MockModel, Project, Ran, Reply, Request, assert_lacks};
use serde_json::{Value, json};

const PIXEL: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

fn check(kind: &str, request: &Request) {
    let project = Project::empty();
    let headers: Value = request.headers.keys().map(|name| (name.as_str(), request.header(name.as_str()))).collect();
    project.write(
        "request.json",
        json!({ "target": request.target, "headers": headers, "body": request.text }).to_string(),
    );
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../interop/check_request.py");
    Ran::of(project.command(std::env::var("PROVIDER_SDKS_PYTHON").unwrap()).args([script, kind, "request.json"]))
        .exits(0);
}

fn run(project: &Project, llm: Value, variables: &[(&str, &str)]) -> Ran {
    let worker = json!({ "role": "Worker", "goal": "G", "backstory": "B", "max_iter": 2, "mcps": [project.server("fake", json!({}))] });
    let schema = json!({ "type": "object", "properties": { "n": { "type": "integer" } }, "required": ["n"] });
    let task = json!({ "description": "Work.", "expected_output": "E", "output_json": schema });
    project.write(
        "crew.yaml",
        json!({ "llm": llm, "agents": { "worker": worker }, "tasks": { "work": task } }).to_string(),
    );
    Ran::of(project.command(env!("CARGO_BIN_EXE_crew")).arg("run").envs(variables.iter().copied()))
}

/// A whole reply in `format`: a call with reasoning before it, or an answer.
fn reply(format: &str, call: Option<(&str, Value)>, text: &str) -> Reply {
    let (name, arguments) = call.clone().unwrap_or_default();
    let either = |calling: Value, answering: Value| if call.is_some() { calling } else { answering };
    let message = json!({ "type": "message", "id": "m", "role": "assistant", "status": "completed", "phase": "final_answer", "content": [{ "type": "output_text", "text": text, "annotations": [] }] });
    let reasoning = json!({ "type": "reasoning", "id": "r", "summary": [], "encrypted_content": "c2ln" });
    Reply::json(
        200,
        match format {
            "chat" => return call.map_or_else(|| Reply::say(text), |(name, arguments)| Reply::call(name, arguments)),
            "responses" => {
                json!({ "output": [reasoning, either(json!({ "type": "function_call", "id": "f", "call_id": name, "name": name, "arguments": arguments.to_string() }), message)] })
            }
            "anthropic" => {
                json!({ "type": "message", "content": [{ "type": "thinking", "thinking": "Hmm.", "signature": "c2ln" }, either(json!({ "type": "tool_use", "id": name, "name": name, "input": arguments }), json!({ "type": "text", "text": text }))] })
            }
            "gemini" => {
                json!({ "candidates": [{ "finishReason": "STOP", "content": { "parts": [either(json!({ "functionCall": { "name": name, "args": arguments }, "thoughtSignature": "c2ln" }), json!({ "text": text }))] } }] })
            }
            "bedrock" => {
                json!({ "stopReason": "end_turn", "output": { "message": { "content": [{ "reasoningContent": { "reasoningText": { "text": "Hmm.", "signature": "c2ln" } } }, either(json!({ "toolUse": { "toolUseId": name, "name": name, "input": arguments } }), json!({ "text": text }))] } } })
            }
            _ => {
                json!({ "done": true, "message": either(json!({ "thinking": "Hmm.", "tool_calls": [{ "function": { "name": name, "arguments": arguments } }] }), json!({ "content": text })) })
            }
        },
    )
}

#[test]
fn the_requests_of_each_format_fit_the_types_of_its_sdk() {
    let image = json!({ "result": { "content": [{ "type": "image", "mimeType": "image/png", "data": PIXEL }] } });
    for (format, provider, model) in [
        ("chat", "openai", "gpt-5.4"),
        ("responses", "openai", "gpt-6-luna"),
        ("anthropic", "anthropic", "claude-sonnet-4-6"),
        ("gemini", "gemini", "gemini-3.8-flash"),
        ("bedrock", "bedrock", "us.anthropic.claude-sonnet-4-6"),
        ("ollama", "ollama", "llava"),
    ] {
        let server = MockModel::new([
            reply(format, Some(("fake_raw", image.clone())), ""),
            reply(format, Some(("no_such_tool", json!({}))), ""),
            reply(format, None, "Not JSON"),
            reply(format, None, r#"{"n": 1}"#),
        ]);
        let api = (format == "responses").then_some(format);
        // Anthropic's SDK has dropped the setting, which only its older models take.
        let temperature = (format != "anthropic").then_some(0.5);
        let llm = json!({ "provider": provider, "model": model, "api": api, "base_url": server.origin, "api_key": "k", "temperature": temperature, "max_tokens": 99, "reasoning_effort": "low" });

        run(&Project::empty(), llm, &[]).exits(0);

        // One request that may call a tool, and the last, which has all the history and a schema.
        check(format, &server.request(1));
        check(format, &server.last());
    }
}

#[test]
#[cfg(feature = "aws")]
fn a_request_to_bedrock_is_signed_as_botocore_signs_it() {
    let (project, server) = (Project::empty(), MockModel::new([reply("bedrock", None, r#"{"n": 1}"#)]));
    project.write(
        ".env",
        "AWS_ACCESS_KEY_ID=AKIDEXAMPLE\nAWS_SECRET_ACCESS_KEY=the-secret-key\nAWS_SESSION_TOKEN=the-session",
    );
    let llm = json!({ "model": "bedrock/arn:aws:bedrock:eu-west-1:1:profile/nova-v1:0", "region": "eu-west-1", "base_url": server.origin });

    run(&project, llm, &[("AWS_EC2_METADATA_DISABLED", "true")]).exits(0);

    check("sigv4", &server.last());
}

#[test]
#[cfg(feature = "gcp")]
fn the_key_of_a_service_account_is_exchanged_for_a_token_that_is_never_shown() {
    let project = Project::empty();
    let issuer = MockModel::new([Reply::json(200, json!({ "access_token": "the-fetched-token", "expires_in": 3600 }))]);
    let key = Ran::of(project.command("openssl").args(["genpkey", "-algorithm", "RSA"])).exits(0).stdout;
    project.write(
        "key.json",
        json!({ "private_key": key, "client_email": "a@example.com", "token_uri": issuer.origin }).to_string(),
    );
    let server =
        MockModel::new([reply("gemini", None, "Not JSON"), Reply::refusal(401, "the-fetched-token is no good")]);
    let llm = json!({ "model": "vertex_ai/gemini-3.8-flash", "project": "ours", "base_url": server.origin });

    assert_lacks(
        run(&project, llm, &[("GOOGLE_APPLICATION_CREDENTIALS", "key.json")]).exits(1).stderr,
        "the-fetched-token",
    );

    assert_eq!((server.last().header("authorization"), issuer.requests().len()), ("Bearer the-fetched-token", 1));
}

#[test]
#[cfg(feature = "azure")]
fn a_managed_identity_gives_a_token_for_azure() {
    let token = json!({ "access_token": "the-fetched-token", "expires_on": "4102444800", "token_type": "Bearer", "resource": "r" });
    let (issuer, server) = (MockModel::new([Reply::json(200, token)]), MockModel::new([Reply::say(r#"{"n": 1}"#)]));
    let variables = [("IDENTITY_ENDPOINT", issuer.origin.as_str()), ("IDENTITY_HEADER", "ours")];

    run(&Project::empty(), json!({ "model": "azure/mine", "base_url": server.origin }), &variables).exits(0);

    assert_eq!(server.last().header("authorization"), "Bearer the-fetched-token");
    assert!(issuer.last().target.contains("cognitiveservices.azure.com"));
}
