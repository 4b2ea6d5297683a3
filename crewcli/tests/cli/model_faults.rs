//! Models and providers that misbehave.

use crewtest::{MockModel, Project, Reply, assert_has};
use serde_json::{Value, json};

use crate::{run, solo, with_server};

fn raw_call(index: Value, id: &str, arguments: Value) -> Value {
    json!({ "tool_calls": [{ "index": index, "id": id, "function": { "name": "fake_echo", "arguments": arguments } }] })
}

fn plain() -> Project {
    let project = Project::empty();
    solo(&project, json!({}));
    project
}

#[test]
fn arguments_in_any_form_are_accepted_and_ids_are_made_unique() {
    let calls = [
        raw_call(json!(0), "", json!("{\"a\":1}")),
        raw_call(json!(1), "same", json!({ "b": 2 })),
        raw_call(json!(2), "same", json!("")),
        raw_call(json!(3), "", json!(null)),
        raw_call(json!(null), "other", json!("{\"c\":3}")),
    ];
    let (project, model) =
        (with_server(json!({}), json!({})), MockModel::new([Reply::deltas(calls, None), Reply::say("Done")]));

    run(&project, &model, &[]).exits(0);

    let last = model.last();
    assert_eq!(last.results(), [r#"{"a":1}"#, r#"{"b":2}"#, "{}", "{}", r#"{"c":3}"#]);
    let messages = last.body["messages"].as_array().unwrap();
    let ids: Vec<_> = messages[3..].iter().map(|message| message["tool_call_id"].as_str().unwrap()).collect();
    assert_eq!(
        ids,
        messages[2]["tool_calls"]
            .as_array()
            .unwrap()
            .iter()
            .map(|call| call["id"].as_str().unwrap())
            .collect::<Vec<_>>()
    );
    assert_eq!(ids.iter().filter(|id| !id.is_empty()).collect::<std::collections::BTreeSet<_>>().len(), 5);
}

#[test]
fn broken_or_cut_arguments_are_never_run_and_the_model_is_told_why() {
    let project = with_server(json!({}), json!({}));
    let model = MockModel::new([
        Reply::deltas([raw_call(json!(0), "a", json!("{'path': 1,}"))], Some("tool_calls")),
        Reply::deltas([raw_call(json!(0), "b", json!("{\"path\": \"/ho"))], Some("length")),
        Reply::say("Done"),
    ]);

    run(&project, &model, &[]).exits(0);

    assert_has(model.last().results()[0], &["not a valid JSON object"]);
    assert_has(model.last().results()[1], &["output limit"]);
    assert!(project.logged("fake", "call").is_empty());
}

#[test]
fn a_call_written_as_text_is_recovered_unless_it_is_only_mentioned() {
    let call = |number: u32| json!({ "name": "fake_echo", "arguments": { "n": number } });
    let prose = format!("You could call {}", call(4));
    let replies = [
        call(1).to_string(),
        format!("```json\n{}\n```", call(2)),
        format!("<tool_call>\n{}\n</tool_call>", call(3)),
        prose.clone(),
    ];
    let (project, model) = (with_server(json!({}), json!({})), MockModel::new(replies.map(|text| Reply::say(&text))));

    assert_eq!(run(&project, &model, &[]).exits(0).stdout.trim(), prose);
    assert_eq!(model.last().results(), [r#"{"n":1}"#, r#"{"n":2}"#, r#"{"n":3}"#]);
}

#[test]
fn passing_faults_are_retried_and_counted_once() {
    let cut_short = Reply::events([json!({ "choices": [{ "delta": { "content": "Half an ans" } }] })]);
    let limited = Reply::refusal(429, "slow down").header("retry-after", "1.5");
    let (project, model) =
        (plain(), MockModel::new([limited, cut_short, Reply::refusal(500, "oops"), Reply::say("Whole")]));

    let output = run(&project, &model, &["--json", "--events", "events"]).exits(0).json();

    assert_eq!((&output["raw"], &output["usage"]["requests"]), (&json!("Whole"), &json!(1)));
    assert_has(project.read("events"), &["cut short", "\"wait\":1.5"]);
}

#[test]
fn retries_are_bounded() {
    let (project, model) =
        (Project::empty(), MockModel::answering(|_| Reply::refusal(503, "down").header("retry-after", "0")));
    solo(&project, json!({ "llm": { "model": "openai/x", "max_retries": 2 } }));

    assert_has(run(&project, &model, &[]).exits(1).stderr, &["503", "down"]);
    assert_eq!(model.requests().len(), 3);
}

#[test]
fn a_refusal_is_not_retried_and_names_the_reason_and_the_setting() {
    for (status, reason, setting) in [
        (401, "Incorrect key", "OPENAI_API_KEY"),
        (400, "temperature is too high", "`temperature`"),
        (404, "no such model", "OPENAI_BASE_URL"),
    ] {
        let model = MockModel::new([Reply::refusal(status, reason)]);

        assert_has(run(&plain(), &model, &[]).exits(1).stderr, &[reason, setting]);
        assert_eq!(model.requests().len(), 1);
    }
}

#[test]
fn a_whole_reply_with_an_empty_delta_beside_its_message_is_kept() {
    let choice = json!({ "delta": { "content": "" }, "message": { "content": "Whole" }, "finish_reason": "stop" });

    assert_eq!(
        run(&plain(), &MockModel::new([Reply::json(200, json!({ "choices": [choice] }))]), &[]).exits(0).stdout,
        "Whole\n"
    );
}

#[test]
fn text_that_arrives_one_byte_at_a_time_is_intact() {
    let model = MockModel::new([Reply::say("你好, 世界 🦀👩‍🔬").byte_by_byte()]);

    assert_eq!(run(&plain(), &model, &[]).exits(0).stdout, "你好, 世界 🦀👩‍🔬\n");
}

#[test]
fn a_reply_past_the_limit_is_refused() {
    let model = MockModel::new([Reply::raw(200, "application/json", vec![" ".repeat(1 << 20); 65])]);

    assert_has(run(&plain(), &model, &[]).exits(1).stderr, &["64 MiB"]);
}
