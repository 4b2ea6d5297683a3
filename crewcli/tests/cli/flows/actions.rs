//! Agents, crews, tools and `each`.

use crewtest::{MockModel, Reply, assert_has};
use serde_json::{Value, json};

use super::{after, an_error, asks, calls, flow, gives, path, ran, start, state};
use crate::{agent, asked, obliging, run, task, with};

fn for_each(list: &str, steps: Value, more: Value) -> Value {
    json!({ "start": true, "do": with(json!({ "call": "each", "in": list, "do": steps }), more) })
}

fn step(name: &str, method: Value) -> Value {
    json!({ "name": name, "action": method["do"] })
}

#[test]
fn a_routers_model_is_told_its_labels_and_held_to_them() {
    let router = asks("Sort it", json!({ "start": true, "router": true, "emit": ["refund", "question"] }));
    let project = flow(json!({ "sort": router, "pay": gives("'paid'", after("refund")) }), json!({}));

    let model = MockModel::new([Reply::say("It is hard to say."), Reply::say("Refund.")]);
    assert_eq!(run(&project, &model, &[]).exits(0).stdout, "paid\n");
    assert_has(model.request(0).prompt(), &["refund", "question"]);

    let stubborn = MockModel::answering(|_| Reply::say("Neither."));
    assert_has(run(&project, &stubborn, &[]).exits(1).stderr, &["`sort`", "refund"]);
}

#[test]
fn an_agents_typed_answer_is_under_json() {
    let mut method = asks("Count", start());
    method["do"]["with"]["response_format"] =
        json!({ "type": "object", "properties": { "size": { "type": "integer" } } });
    let read = gives(
        "[outputs.count.json.size, outputs.count.agent_role, outputs.count.usage_metrics.total_tokens]",
        after("count"),
    );
    let project = flow(json!({ "count": method, "read": read }), json!({}));

    let output = run(&project, &MockModel::new([Reply::say(r#"{"size": 3}"#)]), &["--json"]).exits(0).json();

    assert_eq!((&output["json"], &output["usage"]["requests"]), (&json!([3, "Clerk", 15]), &json!(1)));
}

#[test]
fn a_declared_crew_is_checked_with_the_flow_and_shares_its_server() {
    let crew =
        json!({ "call": "crew", "from_declaration": "crews/writers", "inputs": { "topic": "${outputs.first}" } });
    let project = flow(
        json!({ "first": calls("count", json!({}), start()), "write": { "listen": "first", "do": crew } }),
        json!({}),
    );
    let declare = |tasks: Value| {
        let agents = json!({ "writer": agent("Writer", json!({ "mcps": ["fake"] })) });
        project.write("crews/writers/crew.yaml", json!({ "agents": agents, "tasks": tasks }).to_string());
    };
    let model = crate::calling("fake_count", json!({}));

    declare(json!({ "draft": task("Draft {topic}", json!({ "agent": "writre" })) }));
    assert_has(run(&project, &model, &[]).exits(2).stderr, &["crews/writers/crew.yaml", "`writer`"]);
    assert_eq!(project.logged("fake", "start").len(), 0);

    declare(json!({ "draft": task("Draft {topic}", json!({})) }));
    assert_eq!(run(&project, &model, &[]).exits(0).stdout, "Draft 1 2\n");
    assert_eq!(project.logged("fake", "start").len(), 1);
}

#[test]
fn a_tool_gives_its_structured_content_else_its_text() {
    let structured = json!({ "result": { "content": [], "structuredContent": { "total": "${1 + 2}" } } });
    let methods =
        json!({ "data": calls("raw", structured, start()), "text": calls("count", json!({}), after("data")) });

    let output = ran(&flow(methods, json!({ "output": ["${outputs.data.total}", "${outputs.text}"] }))).exits(0).json();

    assert_eq!(output["json"], json!([3, "1"]));
}

#[test]
fn a_tool_that_its_servers_filter_hides_cannot_be_called() {
    let project = crewtest::Project::empty();
    let server = with(project.server("fake", json!({})), json!({ "tool_filter": { "blocked_tool_names": ["count"] } }));
    super::declare(
        &project,
        json!({ "it": calls("count", json!({}), start()) }),
        json!({ "mcp_servers": { "fake": server } }),
    );

    assert_has(ran(&project).exits(1).stderr, &["`it`", "count"]);
    assert_eq!(project.logged("fake", "call").len(), 0);
}

#[test]
fn items_run_together_and_keep_their_order() {
    let steps = json!([step("wait", calls("meet", json!({ "ms": "${item}" }), json!({})))]);
    let project = flow(json!({ "all": for_each("[40, 1, 20, 2]", steps, json!({ "concurrency": 2 })) }), json!({}));

    assert_eq!(ran(&project).exits(0).json()["json"], json!(["slept 40", "slept 1", "slept 20", "slept 2"]));
}

#[test]
fn the_answers_of_an_each_are_cut_down_to_their_text() {
    let project = flow(
        json!({ "all": for_each("['a', 'b']", json!([step("ask", asks("${item}", json!({})))]), json!({})) }),
        json!({}),
    );

    assert_eq!(run(&project, &obliging(|_, _| None), &["--json"]).exits(0).json()["json"], json!(["did a", "did b"]));
}

#[test]
fn an_item_that_fails_is_named_and_no_later_one_starts() {
    let fails = with(step("fail", calls("raw", an_error("out of stock"), json!({}))), json!({ "if": "item == 2" }));
    let steps = json!([step("count", calls("count", json!({}), json!({}))), fails]);
    let project = flow(json!({ "all": for_each("[1, 2, 3]", steps, json!({})) }), json!({}));

    assert_has(ran(&project).exits(1).stderr, &["`all`", "item 2, step `fail`", "out of stock"]);
    assert_eq!(project.logged("fake", "call"), ["count", "count", "raw"]);
}

#[test]
fn an_each_takes_ten_thousand_items_and_nothing_but_a_list() {
    let doubled = |items: Value| {
        let method = for_each("state.items", json!([step("twice", gives("item * 2", json!({})))]), json!({}));
        ran(&flow(json!({ "all": method }), state(json!({ "items": items }))))
    };

    assert_eq!(doubled((0..10_000).collect()).exits(0).json()["json"][9999], 19_998);
    assert_has(doubled(json!("one")).exits(1).stderr, &["`state.items`", "\"one\"", "a list"]);
}

#[test]
fn one_budget_holds_for_all_crews_and_no_on_error_gets_round_it() {
    let methods = json!({
        "a": asks("A", start()),
        "b": asks("B", after("a")),
        "c": asks("C", json!({ "listen": "b", "retry": 2, "on_error": "failed" })),
        "handle": gives("1", after("failed")),
    });
    let model = obliging(|_, _| None);

    let output = run(&flow(methods, json!({ "limits": { "max_requests": 2 } })), &model, &["--json"]).exits(1).json();

    assert_has(&output["error"], &["max_requests"]);
    assert_eq!(path(&output), json!(["a", "b"]));
    assert_eq!(Vec::from_iter(model.requests().iter().map(asked)), ["A", "B"]);
}
