//! People in a flow.

use crewtest::{MockModel, Project, Reply, assert_has};
use serde_json::{Value, json};

use super::{after, calls, declare, flow, gives, path, ran, start};
use crate::{resume, run, with};

fn reviewed(more: Value) -> Project {
    let feedback = with(json!({ "message": "Send it?", "emit": ["send", "drop"] }), more);
    let methods = json!({
        "draft": gives("'Dear Ann'", json!({ "start": true, "human_feedback": feedback })),
        "sent": gives("['sent', outputs.draft.output, outputs.draft.feedback]", after("send")),
        "dropped": gives("['dropped', outputs.draft.feedback]", after("drop")),
    });
    flow(methods, json!({}))
}

#[test]
fn a_flow_pauses_with_its_question_and_a_label_costs_no_request() {
    let (project, model) = (reviewed(json!({})), MockModel::new([]));

    let question = &run(&project, &model, &["--json"]).exits(3).json()["questions"][0];
    let shown = ["kind", "message", "answer", "options"].map(|field| &question[field]);
    assert_eq!(json!(shown), json!(["feedback", "Send it?", "Dear Ann", ["send", "drop"]]));

    assert_eq!(resume(&project, &model, &["--answer", "Drop"]).exits(0).json(), json!(["dropped", "Drop"]));
    assert_eq!(model.requests().len(), 0);
}

#[test]
fn an_empty_answer_is_the_default_outcome_or_else_the_first() {
    for (more, expected) in
        [(json!({}), json!(["sent", "Dear Ann", ""])), (json!({ "default_outcome": "drop" }), json!(["dropped", ""]))]
    {
        let project = reviewed(more);
        ran(&project).exits(3);
        assert_eq!(resume(&project, &MockModel::new([]), &["--approve"]).exits(0).json(), expected);
    }
}

#[test]
fn other_words_are_read_by_the_model_and_asked_for_again_if_it_cannot() {
    let project = reviewed(json!({}));
    ran(&project).exits(3);

    let puzzled = MockModel::answering(|_| Reply::say("Who knows?"));
    assert_has(resume(&project, &puzzled, &["--answer", "Hmm"]).exits(3).stderr, &["no label fits"]);

    let model = MockModel::new([Reply::say("drop")]);
    assert_eq!(resume(&project, &model, &["--answer", "Bin it"]).exits(0).json(), json!(["dropped", "Bin it"]));
    assert_has(model.last().prompt(), &["Send it?", "Bin it"]);
}

#[test]
fn every_branch_goes_on_after_feedback() {
    let methods = json!({
        "asked": gives("1", json!({ "start": true, "human_feedback": { "message": "Well?" } })),
        "beside": calls("count", json!({}), start()),
        "both": gives("[outputs.asked.feedback, outputs.beside]", after(json!({ "and": ["asked", "beside"] }))),
    });
    let project = flow(methods, json!({}));

    assert_eq!(path(&ran(&project).exits(3).json()), json!(["beside"]));
    assert_eq!(resume(&project, &MockModel::new([]), &["--answer", "Fine"]).exits(0).json(), json!(["Fine", "1"]));
    assert_eq!(project.logged("fake", "call").len(), 1);
}

#[test]
fn with_nobody_to_ask_and_no_journal_it_fails() {
    let ran = run(&reviewed(json!({})), &MockModel::new([]), &["--no-journal"]);

    assert_ne!(ran.code, Some(0));
    assert_has(ran.stderr, &["draft", "nobody to ask"]);
}

#[test]
fn a_tool_step_waits_for_its_servers_approval() {
    for (decision, code, made) in [(&["--approve"][..], 0, 1), (&["--deny", "too much"], 1, 0)] {
        let project = Project::empty();
        let rule = json!({ "require_approval": [{ "tool": "echo", "when": "amount > 50" }] });
        let servers = json!({ "fake": with(project.server("fake", json!({})), rule) });
        let methods = json!({ "pay": calls("echo", json!({ "amount": 80 }), start()) });
        declare(&project, methods, json!({ "mcp_servers": servers }));

        assert_eq!(ran(&project).exits(3).json()["questions"][0]["arguments"], json!({ "amount": 80 }));
        resume(&project, &MockModel::new([]), decision).exits(code);
        assert_eq!(project.logged("fake", "call").len(), made);
    }
}
