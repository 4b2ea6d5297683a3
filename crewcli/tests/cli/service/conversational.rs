//! A flow's `conversational` block.

use crewtest::{MockModel, Project, Ran, Reply, assert_has};
use serde_json::{Value, json};

use super::chat::chat;
use super::serve;
use crate::{crew, run};

fn shop(conversational: Value) -> Project {
    let project = Project::empty();
    let order = json!({
        "description": "Where a parcel is",
        "listen": "order",
        "do": { "call": "expression", "expr": "'Shipped: ' + state.current_user_message" },
        "set": { "lookups": "${state.lookups + 1}" },
    });
    let state = json!({ "type": "dict", "default": { "lookups": 0 } });
    project.write(
        "flow.yaml",
        json!({ "name": "shop", "conversational": conversational, "state": state, "methods": { "find": order } })
            .to_string(),
    );
    project
}

#[test]
fn each_turn_takes_one_route_and_the_state_is_kept_between_turns() {
    let project = shop(json!({ "system_prompt": "Be brief." }));
    let model =
        MockModel::new(["order", r#"{"intent": "order"}"#, "no such route", "You asked twice."].map(Reply::say));
    let served = serve(&project, &model, &[]);
    let session = served.new_session();

    let replies = ["${1 + 1}", "And B?", "How often?"].map(|text| served.say(&session, text).1["raw"].take());

    assert_eq!(replies, ["Shipped: ${1 + 1}", "Shipped: And B?", "You asked twice."]);
    assert_has(&model.request(0).body, &["order: Where a parcel is", "converse", "end"]);
    assert_has(&model.last().body, &["Be brief.", "Shipped: And B?"]);
    let state = served.get(&format!("/v1/sessions/{session}")).1["state"].take();
    assert_eq!([&state["lookups"], &state["last_intent"]], [&json!(2), &json!("converse")]);
}

#[test]
fn the_route_end_ends_the_chat() {
    let (project, model) = (shop(json!({})), MockModel::new(["order", "end"].map(Reply::say)));

    let ran = chat(&project, &model, &[], "A?\nBye\nNever read\n").exits(0);

    assert_eq!(ran.stdout, "Shipped: A?\nThe conversation has ended.\n");
}

#[test]
fn one_turn_is_a_run_that_can_be_recorded_and_replayed() {
    let (project, model) = (shop(json!({})), MockModel::new([Reply::say("order")]));
    assert_has(run(&project, &model, &[]).exits(2).stderr, &["crew chat", "-i message"]);

    run(&project, &model, &["-i", "message=A?", "--record", "turn.jsonl"]).exits(0);

    assert_eq!(Ran::of(&mut crew(&project, &["replay", "turn.jsonl"])).exits(0).stdout, "Shipped: A?\n");
}

#[test]
fn a_route_that_leads_nowhere_is_an_error_and_a_key_with_no_effect_a_warning() {
    let project = shop(
        json!({ "visible_agent_outputs": "all", "router": { "routes": ["order", "refund"], "fallback_intent": "ordr" } }),
    );

    let ran = Ran::of(crew(&project, &["check"]).env("MODEL", "openai/mock")).exits(2);

    assert_has(ran.stderr, &["no method listens for the route `refund`", "`ordr`", "`visible_agent_outputs`"]);
}
