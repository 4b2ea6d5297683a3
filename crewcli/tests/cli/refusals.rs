//! What a provider's refusal leads to: a wait, a shorter prompt, a changed request, or a stop.

use crewtest::{MockModel, Project, Reply, assert_has};
use serde_json::{Value, json};

use crate::{agent, declare, run, task, with};

/// Two agents on one model, with a task each.
fn pair(llm: Value, tools: Value, settings: Value) -> Project {
    let project = Project::empty();
    let worker = agent("Worker", json!({ "mcps": [project.server("fake", json!({ "tools": tools }))] }));
    let tasks = json!({ "one": task("One.", json!({ "agent": "a" })), "two": task("Two.", json!({ "agent": "b" })) });
    let llm = with(json!({ "model": "openai/mock" }), llm);
    declare(&project, with(json!({ "llm": llm, "agents": { "a": worker, "b": worker }, "tasks": tasks }), settings));
    project
}

fn plain(llm: Value) -> Project {
    pair(llm, json!(["repeat"]), json!({}))
}

fn refusing(is_refused: impl Fn(&Value) -> bool + Send + Sync + 'static, refusal: Reply) -> MockModel {
    MockModel::answering(move |request| if is_refused(&request.body) { refusal.clone() } else { Reply::say("Done") })
}

#[test]
fn a_refused_parameter_is_dropped_or_renamed_once_with_one_warning_for_all_agents() {
    let extra = json!({ "detail": [{ "type": "extra_forbidden", "loc": ["body", "stream_options"] }] });
    for (field, refusal, instead) in [
        ("stream_options", Reply::json(422, extra), None),
        ("temperature", Reply::refusal(400, "Unsupported value: 'temperature' does not support 0.5"), None),
        ("reasoning_effort", Reply::refusal(400, "Unrecognized request argument supplied: reasoning_effort"), None),
        ("max_tokens", Reply::refusal(400, "Use 'max_completion_tokens' instead."), Some("max_completion_tokens")),
    ] {
        let project = plain(json!({ "temperature": 0.5, "max_tokens": 99, "reasoning_effort": "low" }));
        let model = refusing(move |body| body.get(field).is_some(), refusal);

        let output = run(&project, &model, &["--json"]).exits(0).json();

        assert_eq!((model.requests().len(), output["warnings"].as_array().unwrap().len()), (3, 1));
        assert_has(&output["warnings"], &[field]);
        instead.into_iter().for_each(|renamed| assert_eq!(model.last().body[renamed], 99));
    }
}

#[test]
fn a_request_that_is_sent_again_counts_against_the_limits_and_replays() {
    let model =
        || refusing(|body| body.get("stream_options").is_some(), Reply::refusal(400, "what is stream_options?"));
    let limited = pair(json!({}), json!(["echo"]), json!({ "limits": { "max_requests": 2 } }));
    assert_has(run(&limited, &model(), &[]).exits(1).stderr, &["max_requests"]);

    let project = plain(json!({}));
    run(&project, &model(), &["--record", "run.jsonl"]).exits(0);
    crewtest::Ran::of(&mut crate::crew(&project, &["replay", "run.jsonl"])).exits(0);
}

#[test]
fn a_refusal_that_nothing_mends_names_the_setting() {
    for (llm, reason, named) in [
        (json!({ "temperature": 9 }), "Invalid 'temperature': above maximum", "check `temperature`"),
        (json!({ "extra_body": { "top_k": 3 } }), "Unknown parameter: top_k", "`top_k` in `extra_body`"),
        (json!({}), "Model not found: mock", "the model's name"),
        (
            json!({ "reasoning_effort": "high" }),
            "Function tools with reasoning_effort are not supported in /v1/chat/completions. Please use /v1/responses instead.",
            "set `api: responses`",
        ),
    ] {
        let model = MockModel::new([Reply::refusal(400, reason)]);

        assert_has(run(&plain(llm), &model, &[]).exits(1).stderr, &[reason.trim_end_matches('.'), named]);
        assert_eq!(model.requests().len(), 1);
    }
}

#[test]
fn a_model_that_takes_tools_only_without_reasoning_has_it_turned_off() {
    let reason = "Function tools with reasoning_effort are not supported in /v1/chat/completions.";
    let model = refusing(|body| body["reasoning_effort"] != "none", Reply::refusal(400, reason));

    assert_has(run(&plain(json!({})), &model, &[]).exits(0).stderr, &["does not reason", "api: responses"]);
}

#[test]
fn a_description_that_is_too_long_moves_to_the_system_prompt() {
    let description = format!("{} The end.", "Long. ".repeat(500));
    let project =
        pair(json!({}), json!([{ "name": "echo", "description": description, "inputSchema": {} }]), json!({}));
    let reason = "Invalid 'tools[0].function.description': string too long. Expected a string with maximum length 1024, but got a string with length 3009 instead.";
    let is_too_long = |body: &Value| body["tools"][0]["function"]["description"].as_str().unwrap().len() > 1024;
    let model = refusing(is_too_long, Reply::refusal(400, reason));

    run(&project, &model, &[]).exits(0);

    assert_has(model.last().said_by("system")[0], &["The end."]);
}

#[test]
fn a_schema_or_a_system_prompt_is_never_given_up_in_silence() {
    let project = Project::empty();
    let typed = task("Count.", json!({ "output_json": { "type": "object" } }));
    declare(&project, json!({ "agents": { "a": agent("Worker", json!({})) }, "tasks": { "count": typed } }));
    let model = MockModel::new([
        Reply::refusal(400, "Unsupported value: 'messages[0].role' does not support 'system' with this model."),
        Reply::refusal(400, "Bad request"),
        Reply::say("{}"),
    ]);

    assert_has(run(&project, &model, &[]).exits(0).stderr, &["refused a system prompt", "structured output"]);

    let last = model.last();
    assert!(last.said_by("system").is_empty() && last.body.get("response_format").is_none());
    assert_has(last.prompt(), &["Your role: Worker", "JSON Schema"]);
}

#[test]
fn a_spent_quota_is_never_retried_and_a_fallback_takes_over() {
    let per_day = json!({ "violations": [{ "quotaId": "GenerateRequestsPerDayPerProjectPerModel" }] });
    for refusal in [
        Reply::refusal(402, "Pay up"),
        Reply::json(429, json!({ "error": { "message": "Spent", "type": "usage_limit_reached" } })),
        Reply::json(429, json!({ "error": { "message": "Spent", "details": [per_day] } })),
        Reply::json(400, json!({ "message": "Spent" })).header("x-amzn-errortype", "ServiceQuotaExceededException:x"),
        Reply::refusal(400, "Your credit balance is too low"),
    ] {
        let model = refusing(|body| body["model"] == "mock", refusal);
        assert_has(run(&plain(json!({})), &model, &[]).exits(1).stderr, &["credit and quota"]);
        assert_eq!(model.requests().len(), 1);

        run(&plain(json!({ "fallback": ["openai/spare"] })), &model, &[]).exits(0);
    }
}

#[test]
fn a_request_that_is_larger_than_a_minutes_allowance_is_shortened() {
    let quota = json!({ "violations": [{ "quotaId": "InputTokensPerModelPerMinute", "quotaValue": "3000" }] });
    for refusal in [
        Reply::refusal(429, "Request too large for mock on tokens per min (TPM): Limit 3000, Requested 5000."),
        Reply::refusal(429, "This would exceed your rate limit of 3,000 input tokens per minute."),
        Reply::refusal(429, "Rate limit exceeded").header("x-ratelimit-limit-tokens", "3000"),
        Reply::json(429, json!({ "error": { "message": "Quota exceeded", "details": [quota] } })),
        Reply::refusal(413, "Too much"),
    ] {
        let model = MockModel::answering(move |request| match request.results().first() {
            None => Reply::call("fake_repeat", json!({ "text": "long ", "times": 4000 })),
            Some(result) if result.len() > 15_000 => refusal.clone(),
            Some(_) => Reply::say("Done"),
        });

        let stderr = run(&plain(json!({ "max_retries": 0 })), &model, &[]).exits(0).stderr;

        assert_has(stderr, &["shortened and sent again"]);
    }
}

#[test]
fn an_ending_that_means_a_fault_never_completes_an_answer() {
    for reason in ["error", "insufficient_system_resource", "abort", "network_error"] {
        let broken = Reply::deltas([json!({ "content": "Half a sen" })], Some(reason));
        let model = MockModel::new([broken, Reply::say("Whole"), Reply::say("Done")]);

        assert_eq!(run(&plain(json!({})), &model, &["--json"]).exits(0).json()["tasks"][0]["raw"], "Whole");
    }
}

#[test]
fn the_provider_may_say_whether_to_retry() {
    let told = |status, should: &str| Reply::refusal(status, "Hmm").header("x-should-retry", should);
    let model = MockModel::new([told(400, "true"), told(500, "false")]);

    run(&plain(json!({})), &model, &[]).exits(1);

    assert_eq!(model.requests().len(), 2);
}

#[test]
fn every_request_is_valid_for_an_endpoint_whose_roles_must_alternate() {
    let project = Project::empty();
    let worker = agent(
        "Worker",
        json!({ "mcps": [project.server("fake", json!({}))], "max_iter": 5, "use_system_prompt": false }),
    );
    let typed = task("Count.", json!({ "output_json": { "type": "object" } }));
    declare(&project, json!({ "agents": { "a": worker }, "tasks": { "count": typed } }));
    let repeated = || Reply::call("fake_echo", json!({}));
    let model = MockModel::new([
        Reply::say(""),
        repeated(),
        repeated(),
        repeated(),
        repeated(),
        Reply::say("None"),
        Reply::say("{}"),
    ]);

    run(&project, &model, &[]).exits(0);

    let last = model.last();
    let roles: Vec<_> = last.body["messages"].as_array().unwrap().iter().map(|message| &message["role"]).collect();
    assert_eq!(roles[0], "user");
    assert!(roles.windows(2).all(|pair| pair[1] != "user" || pair[0] == "assistant"), "{roles:?}");
    assert_has(last.prompt(), &["Your role: Worker"]);
}
