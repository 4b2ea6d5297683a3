//! `cite_sources` with files.

use crewtest::documents::pdf;
use crewtest::{MockModel, Project, Reply, assert_has};
use serde_json::{Value, json};

use super::desk;
use crate::{agent, each, run};

fn citing(settings: Value, of_task: Value) -> Project {
    let project = desk(settings, crate::with(json!({ "cite_sources": true, "guardrail_max_retries": 0 }), of_task));
    project.write("knowledge/hr/handbook.pdf", pdf(&["Welcome to the firm.", "You get 28 days of paid vacation."]));
    project
}

#[test]
fn a_quotation_must_stand_on_the_page_that_is_cited() {
    let project = citing(json!({ "knowledge_sources": ["hr"] }), json!({}));
    let answering = |answer: &str| run(&project, &MockModel::new([Reply::say(answer)]), &["--json"]);

    for good in [
        "You get \"28 days of paid vacation\" [hr/handbook.pdf#page=2].",
        "It is \"28 days of paid vacation\" (handbook.pdf, page 2).",
        "See handbook.pdf: \"28 days of paid vacation\".",
        "It is \"28 days of paid vacation\" [1].\n\n[1] hr/handbook.pdf#page=2",
    ] {
        let sources = each(&answering(good).exits(0).json()["sources"], "url");
        assert_eq!(sources, json!(["hr/handbook.pdf#page=1", "hr/handbook.pdf#page=2"]));
    }
    for (bad, objection) in [
        ("You get 28 days.", "cites no source"),
        ("You get \"30 days of paid vacation\" [handbook.pdf#page=2].", "are not in"),
        ("You get \"28 days of paid vacation\" [handbook.pdf#page=1].", "are not in"),
        ("28 days [handbook.pdf#page=9].", "handbook.pdf#page=9 was not read"),
        ("28 days [handbook.pdf#page=2], and a car [perks.docx].", "perks.docx was not read"),
        ("28 days [old-handbook.pdf#page=2].", "old-handbook.pdf#page=2 was not read"),
    ] {
        assert_has(answering(bad).exits(1).stderr, &[objection]);
    }
}

#[test]
fn a_file_that_was_read_or_attached_can_be_cited() {
    let path = "knowledge/hr/handbook.pdf";
    let answer = Reply::say("\"28 days of paid vacation\" [knowledge/hr/handbook.pdf#page=2]");
    let reading = citing(json!({ "agents": { "clerk": agent("Clerk", json!({ "tools": ["files"] })) } }), json!({}));
    let attached = citing(json!({}), json!({ "input_files": [path] }));

    run(&reading, &MockModel::new([answer.clone()]), &[]).exits(1);
    run(&reading, &MockModel::new([Reply::call("read_file", json!({ "path": path })), answer.clone()]), &[]).exits(0);
    run(&attached, &MockModel::new([answer]), &[]).exits(0);
}

#[test]
fn what_was_recalled_can_be_cited_and_is_quoted_word_for_word() {
    let answering = |remembered: Option<&str>, answer: &str| {
        let project = citing(json!({ "knowledge_sources": ["hr"], "memory": true }), json!({}));
        remembered.into_iter().for_each(|text| drop(super::command(&project, &["memory", "add", text]).exits(0)));
        run(&project, &MockModel::new([Reply::say(answer)]), &[])
    };
    let fact = Some("Ann has used nine of her vacation days.");

    answering(fact, r#"You have "used nine of her vacation days" [memory date="2026-01-01"]."#).exits(0);

    assert_has(
        answering(fact, r#"You have "used ten of her vacation days" [memory]."#).exits(1).stderr,
        &["are not in"],
    );
    assert_has(answering(fact, "From memory, it is nine.").exits(1).stderr, &["cites no source"]);
    assert_has(answering(None, "It is nine [memory].").exits(1).stderr, &["cites no source"]);
}
