//! Thinking that a model writes into its text.

use std::time::Duration;

use crewtest::{MockModel, Project, Reply, assert_has, assert_lacks};
use serde_json::{Value, json};

use crate::{run, task, with_tasks};

fn letter_by_letter(text: &str) -> Reply {
    Reply::deltas(text.chars().map(|letter| json!({ "content": letter })), Some("stop"))
}

fn events(project: &Project) -> Vec<Value> {
    project.read("events").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn streamed(project: &Project) -> String {
    events(project).iter().filter_map(|event| event["text"].as_str()).collect()
}

fn one_task(settings: Value) -> Project {
    with_tasks(json!({ "work": task("Work.", json!({})) }), settings)
}

#[test]
fn it_is_in_no_answer_file_stream_or_context_and_nothing_in_it_is_run() {
    let call = r#"<tool_call>{"name": "fake_count", "arguments": {}}</tool_call>"#;
    for reply in [
        "<think>It may be 3.</think>The total is 4.".to_owned(),
        "It may be \"3\"</think>\n\nThe total is 4.".to_owned(),
        "\n<THINKING>It may be 3.</THINKING> <think>Or 3.</think>The total is 4.".to_owned(),
        "[THINK]It may be 3.[/THINK]The total is 4.".to_owned(),
        "The total <think>may be 3</think>is 4.".to_owned(),
        "The total is 4.\n<think>Or it may be 3".to_owned(),
        format!("<think>{call} 3</think>The total is 4."),
    ] {
        let tasks =
            json!({ "sum": task("Sum.", json!({ "output_file": "sum.txt" })), "tell": task("Tell.", json!({})) });
        let project = with_tasks(tasks, json!({}));
        let model = MockModel::new([letter_by_letter(&reply), Reply::say("Told")]);

        let output = run(&project, &model, &["--json", "--events", "events"]).exits(0).json();

        assert_eq!(output["tasks"][0]["raw"], "The total is 4.", "{reply}");
        assert_eq!(project.read("sum.txt").trim(), "The total is 4.");
        assert_lacks(model.last().prompt(), "3");
        let events = events(&project);
        let standing = events.rsplit(|event| event["type"] == "text_withdrawn").next().unwrap();
        let text: String = standing.iter().filter_map(|event| event["text"].as_str()).collect();
        assert_eq!(text.replace('\n', ""), "The total is 4.Told");
        assert!(project.logged("fake", "call").is_empty());
    }
}

#[test]
fn a_tag_that_an_answer_quotes_stays() {
    for answer in [
        "Models write `<think>` and then `</think>`.",
        "Like this:\n```\n<think>Hmm.</think>\n```",
        r#"{"template": "say <think>this</think> first"}"#,
        "The <think> tag opens it.",
    ] {
        let (project, model) = (one_task(json!({})), MockModel::new([letter_by_letter(answer)]));

        assert_eq!(run(&project, &model, &["--events", "events"]).exits(0).stdout.trim(), answer);
        assert_eq!(streamed(&project), answer);
    }
}

#[test]
fn a_reply_that_is_all_thinking_is_no_answer() {
    let cut_off = || Reply::deltas([json!({ "content": "<think>The answer is surely" })], Some("length"));
    let model = MockModel::answering(move |_| cut_off());

    assert_has(run(&one_task(json!({})), &model, &[]).exits(1).stderr, &["no answer", "max_tokens"]);
}

#[test]
fn slow_thinking_with_no_opening_tag_is_withdrawn_unless_the_model_is_known_for_it() {
    let slow = || Reply::say("Maybe 3. </think>Four.").paced(Duration::from_millis(700));
    let project = one_task(json!({}));
    run(&project, &MockModel::new([slow()]), &["--events", "events"]).exits(0);
    let after_withdrawal = events(&project).into_iter().skip_while(|event| event["type"] != "text_withdrawn");
    assert_eq!(after_withdrawal.filter_map(|event| event.get("text").cloned()).collect::<Vec<_>>(), ["Four."]);

    let project = one_task(json!({ "llm": "openai/qwen3-4b" }));
    run(&project, &MockModel::new([slow()]), &["--events", "events"]).exits(0);
    assert_eq!(streamed(&project), "Four.");
}
